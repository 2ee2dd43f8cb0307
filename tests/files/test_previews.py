"""What shows or describes the old pixels does not outlive them."""

import base64
import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise.files import read_image
from denoise.files.conversion import plan_conversion
from denoise.files.crops import crop_picture
from denoise.files.reading import ImageFile
from denoise.image.region import Region
from tests.files.samples import (
    XMP,
    camera_exif,
    chunk,
    convert,
    error,
    exiftool,
    insert,
    noisy,
    save,
    scene,
    segment,
)


def jpeg_of(pixels, **options):
    coded = io.BytesIO()
    Image.fromarray(pixels).save(coded, "JPEG", **options)
    return coded.getvalue()


OLD = jpeg_of(noisy(scene()[::-1], 40))
TRACE = OLD[-60:-20]


def exif_with_thumbnail(content, tags=(513, 514)):
    first = struct.pack("<HHHIII", 1, 274, 3, 1, 1, 26)
    second = struct.pack("<HHHIIHHIII", 2, tags[0], 4, 1, 56, tags[1], 4, 1, len(content), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + second + content


def crop(source, target):
    image = read_image(source)
    pictures = [crop_picture(each, Region.from_crop(4, 4, 20, 10), image.format) for each in image.pictures]
    conversion = plan_conversion(ImageFile(image.format, tuple(pictures)), target, image.format)
    conversion.write(pictures)
    return conversion.losses


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".heic", ".tif"])
def test_the_exif_thumbnail_is_drawn_again(tmp_path, suffix):
    source = save(tmp_path / "a.jpg", scene(), exif=exif_with_thumbnail(OLD))
    losses = convert(source, output := tmp_path / f"b{suffix}")
    assert TRACE not in output.read_bytes()
    assert losses == (["thumbnail"] if suffix == ".tif" else [])
    if not losses:
        thumbnail = base64.b64decode(exiftool(output)["IFD1:ThumbnailImage"].removeprefix("base64:"))
        assert error(Image.open(io.BytesIO(thumbnail)), scene()) < 4


def test_an_uncompressed_thumbnail_is_erased_and_unlinked(tmp_path):
    source = save(tmp_path / "a.jpg", scene(), exif=exif_with_thumbnail(TRACE, (273, 279)))
    assert convert(source, tmp_path / "b.jpg") == ["thumbnail"]
    assert TRACE not in (tmp_path / "b.jpg").read_bytes()
    assert not [tag for tag in exiftool(tmp_path / "b.jpg") if tag.startswith("IFD1")]


@pytest.mark.parametrize(
    "preview",
    [OLD, b"\2" + OLD[1:], OLD[:2] + segment(0xE1, OLD) + OLD[2:]],
    ids=["plain", "Minolta's", "nested"],
)
def test_a_preview_in_a_maker_note_is_drawn_again_where_it_lies(tmp_path, preview):
    convert(save(tmp_path / "a.jpg", scene(), exif=camera_exif() + preview + b"more"), tmp_path / "b.jpg")
    with Image.open(tmp_path / "b.jpg") as image:
        before, new, after = np.split(np.frombuffer(image.info["exif"], "u1"), [len(camera_exif()), -4])
    assert (before.tobytes(), len(new), after.tobytes()) == (camera_exif(), len(preview), b"more")
    assert TRACE not in new.tobytes()
    assert error(Image.open(io.BytesIO(new)), scene()) < 4


def test_numbers_in_a_maker_note_that_begin_like_a_jpeg_stay(tmp_path):
    start = camera_exif() + np.array([-1, -40, -27, 3, 0, 7], "<i2").tobytes() + bytes(range(99)) * 700
    convert(save(tmp_path / "a.png", scene(), exif=start + OLD), tmp_path / "b.png")
    assert start[6:] in (tmp_path / "b.png").read_bytes()
    assert TRACE not in (tmp_path / "b.png").read_bytes()


def test_pictures_under_unknown_names_go_too(tmp_path):
    text = base64.b64encode(OLD)
    xmp = XMP.replace(b"/></rdf:RDF>", b' xmlns:my="mine" my:Before="%b"/></rdf:RDF>' % text)
    assert convert(save(tmp_path / "a.webp", scene(), xmp=xmp), tmp_path / "b.webp") == [
        "pictures inside XMP"
    ]
    assert text not in (tmp_path / "b.webp").read_bytes()
    assert exiftool(tmp_path / "b.webp")["XMP-xmp:Rating"] == 4

    raw = b"Raw profile type 8bim\0\0" + zlib.compress(
        b"\n8bim\n%d\n%b" % (len(OLD), OLD.hex("\n", 36).encode())
    )
    source = insert(
        save(tmp_path / "a.png", scene()), 33, chunk(b"zTXt", raw) + chunk(b"tEXt", b"Title\0Mine")
    )
    assert convert(source, tmp_path / "b.png") == ["text field Raw profile type 8bim, which holds a picture"]
    with Image.open(tmp_path / "b.png") as image:
        assert image.info == {"Title": "Mine"}


def test_a_heic_thumbnail_is_drawn_again(tmp_path):
    source = save(tmp_path / "a.heic", scene(96, 128), thumbnails=[64])
    assert convert(source, tmp_path / "b.heic") == []
    assert pytest.importorskip("pillow_heif").open_heif(tmp_path / "b.heic").info["thumbnails"] == [64]
    assert convert(source, tmp_path / "b.png") == ["thumbnail"]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kept", [{}, {"Labels": ["mine"], "Info": "notes"}])
def test_a_crop_loses_imagej_overlays_and_keeps_the_rest(tmp_path, order, kept):
    metadata = {"Overlays": [b"Iout" + TRACE] * 2, "ROI": b"Iout" + TRACE, "xorigin": 3, "unit": "um", **kept}
    source = save(tmp_path / "a.tif", scene(), imagej=True, byteorder=order, metadata=metadata)
    assert crop(source, tmp_path / "b.tif") == ["ImageJ overlays, selection and origin"]
    assert TRACE not in (tmp_path / "b.tif").read_bytes()
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(tmp_path / "b.tif") as after:
        gone = "Overlays", "ROI", "xorigin"
        assert after.imagej_metadata == {k: v for k, v in before.imagej_metadata.items() if k not in gone}


def test_a_crop_names_the_places_that_it_loses(tmp_path):
    source = save(tmp_path / "a.tif", scene(), extratags=[(33922, 12, 6, (0.0,) * 6)])
    assert crop(source, tmp_path / "b.tif") == ["georeferencing"]
    assert "IFD0:ModelTiePoint" in exiftool(source).keys() - exiftool(tmp_path / "b.tif").keys()

    zarr = pytest.importorskip("zarr")
    zarr.create_array(
        tmp_path / "a.zarr", data=scene(), attributes={"GeoTransform": "0 1 0 0 0 -1", "units": "K"}
    )
    assert crop(tmp_path / "a.zarr", tmp_path / "b.zarr") == ["attribute GeoTransform"]
    assert zarr.open(tmp_path / "b.zarr").attrs.asdict() == {"units": "K"}


def test_a_crop_has_its_own_size_in_exif_and_no_marked_faces(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0xA002: 64, 0xA003: 48})
    xmp = XMP.replace(b"/></rdf:RDF>", b"><mwg-rs:Regions>Ann</mwg-rs:Regions></rdf:Description></rdf:RDF>")
    source = save(tmp_path / "a.jpg", scene(), exif=exif, xmp=xmp)
    assert crop(source, tmp_path / "b.jpg") == ["regions marked in XMP"]
    tags = exiftool(tmp_path / "b.jpg")
    assert (tags["ExifIFD:ExifImageWidth"], tags["ExifIFD:ExifImageHeight"], tags["XMP-xmp:Rating"]) == (
        20,
        10,
        4,
    )
    assert b"Ann" not in (tmp_path / "b.jpg").read_bytes()


def test_an_array_taken_from_its_group_points_to_no_neighbour(tmp_path):
    zarr = pytest.importorskip("zarr")
    group = zarr.create_group(tmp_path / "group")
    group.create_array("crs", shape=(), dtype="i4")
    group.create_array("a", data=scene(), attributes={"grid_mapping": "crs"})
    for target, attributes in (("b.zarr", {}), ("group/b.zarr", {"grid_mapping": "crs"})):
        assert convert(tmp_path / "group/a", tmp_path / target) == ["the Zarr group around it"]
        assert zarr.open(tmp_path / target).attrs.asdict() == attributes
