"""Whatever a file holds is in the output or in the list of losses, also if no reader has heard of it."""

import struct

import numpy as np
import pytest
import tifffile
import tifftools
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from denoise.files import FileError, read_image
from tests.files.damage import MAKERS
from tests.files.samples import XMP, box, camera_exif, chunk, convert, exiftool, insert, save, scene, segment

CODES = st.text("ABCDEFGHIJ", min_size=3, max_size=3).map(lambda letters: b"q" + letters.encode())
CONTENTS = st.binary(max_size=40).map(lambda noise: b"UNHEARD OF" + noise)


def add_segment(path, code, content, draw):
    number = draw(st.integers(0, 15))
    is_last = path.suffix == ".jpg" and draw(st.booleans())
    insert(path, -2 if is_last else 2, segment(0xE0 + number, code + b"\0" + content))
    return f"APP{number} {code.decode()}"


def add_chunk(path, code, content, draw):
    code = draw(st.sampled_from([code, code[:3] + code[3:].lower()]))  # unsafe or safe to copy
    insert(path, draw(st.sampled_from([33, -12])), chunk(code, content))
    return code.decode()


def add_riff_chunk(path, code, content, draw):
    body = path.read_bytes()[8:] + code + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return code.decode()


def add_box(path, code, content, draw):
    code = draw(st.sampled_from([code, b"uuid", b"free"]))
    path.write_bytes(path.read_bytes() + box(code, bytes(16) + content))
    return code.decode()


def add_extension(path, code, content, draw):
    insert(path, -1, b"!\xff\x0b" + code + b"APPS1.0" + bytes([len(content)]) + content + b"\0")
    return code.decode()


def add_tag(path, code, content, draw):
    info, number = tifftools.read_tiff(path), draw(st.integers(60000, 64000))
    draw(st.sampled_from(info["ifds"]))["tags"][number] = {"datatype": 7, "data": content}
    tifftools.write_tiff(info, path.with_name("tagged"), allowExisting=True)
    path.with_name("tagged").replace(path)
    return str(number)


def add_trailer(path, code, content, draw):
    path.write_bytes(path.read_bytes() + content)
    return "bytes after the picture"


PARTS = {".jpg": add_segment, ".mpo": add_segment, ".png": add_chunk, ".webp": add_riff_chunk}
PARTS |= {".avif": add_box, ".heic": add_box, ".gif": add_extension, ".tif": add_tag}


@pytest.mark.parametrize("name", MAKERS)
def test_an_unknown_part_is_in_the_output_or_named(tmp_path, name):
    source = tmp_path / name
    MAKERS[name](source)
    sound, (expected, *_) = source.read_bytes(), read_image(source).pictures
    assert expected.metadata.lost == ()

    for add in filter(None, [add_trailer, PARTS.get(source.suffix)]):

        @settings(max_examples=6)
        @given(st.just(add), CODES, CONTENTS, st.sampled_from([source.suffix, ".tiff"]), st.data())
        def check(add, code, content, suffix, data):
            source.write_bytes(sound)
            label, output = add(source, code, content, data.draw), tmp_path / f"out{suffix}"
            output.unlink(missing_ok=True)
            losses = convert(source, output)
            assert content in output.read_bytes() or any(label in loss for loss in losses)
            np.testing.assert_array_equal(read_image(source).pictures[0].pixels, expected.pixels)

        check()


def test_zarr_attributes_are_kept_or_named_and_stray_files_named(tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.create_array(tmp_path / "a.zarr", data=scene(), attributes={"unheard": 1, "actual_range": [0, 9]})
    (tmp_path / "a.zarr/notes.txt").write_text("mine")
    losses = ["attribute actual_range", "the file notes.txt"]
    assert convert(tmp_path / "a.zarr", tmp_path / "b.zarr") == losses
    assert zarr.open(tmp_path / "b.zarr").attrs.asdict() == {"unheard": 1}
    assert convert(tmp_path / "a.zarr", tmp_path / "b.tif") == [*losses, "Zarr attributes"]


def test_an_unknown_name_cannot_command_the_terminal(tmp_path):
    source = insert(save(tmp_path / "a.jpg", scene()), 2, segment(0xE5, b"\x1b[2J\n\xff"))
    assert convert(source, tmp_path / "b.jpg") == [r"JPEG segment APP5 \x1b[2J\n\xff"]


def test_padding_is_no_loss(tmp_path):
    source = save(tmp_path / "a.jpg", scene())
    source.write_bytes(source.read_bytes() + bytes(500))
    assert convert(source, tmp_path / "b.jpg") == []


@pytest.mark.parametrize(
    ("content", "losses"),
    [
        (b"P2 # by me\n2 1 255\n3 4\n", ["comment"]),
        (b"P2 2 1 255\n3 # mine\n4 more", ["comment", "5 bytes after the picture"]),
        (b"P1 3 1\n011\n", []),
        (b"P4 9 1\n\x01\x80", []),
    ],
)
def test_netpbm_comments_and_remains_are_named(tmp_path, content, losses):
    (tmp_path / "a.pnm").write_bytes(content)
    assert convert(tmp_path / "a.pnm", tmp_path / "b.pnm") == losses


def test_tags_without_a_place_in_the_other_format_are_named(tmp_path):
    source = save(
        tmp_path / "a.tif", scene(), extratags=[(269, 2, 0, "Letter"), (33550, 12, 3, (1.0, 1.0, 0.0))]
    )
    assert convert(source, tmp_path / "b.png") == ["TIFF tag DocumentName", "georeferencing"]
    exif = Image.Exif()
    exif.update({271: "Maker", 61234: "private"})
    assert convert(save(tmp_path / "a.jpg", scene(), exif=exif), tmp_path / "b.tif") == ["EXIF tag 61234"]


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
@pytest.mark.parametrize(
    ("code", "name"),
    [(b"clli", "HDR light levels"), (b"pasp", "pixel aspect ratio"), (b"qqqq", "property qqqq")],
)
def test_an_image_property_is_named(tmp_path, suffix, code, name):
    source = save(tmp_path / f"a{suffix}", scene())
    data = source.read_bytes()
    start = data.index(b"colrnclx") - 4
    # In the place of the 19 bytes of sRGB's colour tags, so that no offset moves.
    source.write_bytes(data[:start] + box(code, b"\0\0\0\2\0\0\0\1\0\0\0") + data[start + 19 :])
    assert convert(source, tmp_path / "b.png") == [name]


def test_a_loop_count_that_avif_lacks_is_named(tmp_path):
    Image.fromarray(scene()).save(
        tmp_path / "a.png", save_all=True, append_images=[Image.new("RGB", (64, 48))], loop=2
    )
    assert convert(tmp_path / "a.png", tmp_path / "b.avif") == ["loop count"]


def test_webp_blocks_are_read_although_the_header_denies_them(tmp_path):
    data = bytearray(save(tmp_path / "a.webp", scene(), exif=camera_exif(), xmp=XMP).read_bytes())
    data[20] = 0
    (tmp_path / "a.webp").write_bytes(data)
    assert convert(tmp_path / "a.webp", tmp_path / "b.webp") == []
    assert {"IFD0:Make": "Maker", "XMP-xmp:Rating": 4}.items() <= exiftool(tmp_path / "b.webp").items()


@pytest.mark.parametrize("metadata", [{}, {"axes": "ZYX", "gain": 2}])
def test_a_description_beside_tifffiles_own_is_kept(tmp_path, metadata):
    pixels = np.stack([scene(channels=1)] * 5)
    source = save(tmp_path / "a.tif", pixels, description="0.5 um", metadata=metadata)
    assert convert(source, tmp_path / "b.tif") == []
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(tmp_path / "b.tif") as after:
        assert (after.pages[0].description, after.shaped_metadata) == ("0.5 um", before.shaped_metadata)
        np.testing.assert_array_equal(after.asarray(), pixels)


def test_the_pages_of_an_ome_stack_keep_tags_of_their_own(tmp_path):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3, 1, 1) + scene(channels=1)
    info = tifftools.read_tiff(save(tmp_path / "plain.ome.tif", pixels, metadata={"axes": "TCYX"}))
    for number, page in enumerate(info["ifds"]):
        page["tags"][285] = {"datatype": 2, "data": f"page {number}"}
    tifftools.write_tiff(info, tmp_path / "a.ome.tif")
    assert convert(tmp_path / "a.ome.tif", tmp_path / "b.ome.tif") == []
    with tifffile.TiffFile(tmp_path / "b.ome.tif") as file:
        assert [page.aspage().tags[285].value for page in file.pages] == [f"page {n}" for n in range(6)]
        np.testing.assert_array_equal(file.asarray(), pixels)


def _patched(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def _compression(code):
    return struct.pack("<HHIH", 259, 3, 1, code)


@pytest.mark.parametrize(
    ("name", "old", "new", "feature"),
    [
        ("a.jpg", b"\xff\xc0\0\x11", b"\xff\xc5\0\x11", "hierarchical"),
        ("a.jpg", b"\xff\xc0\0\x11", b"\xff\xf7\0\x11", "JPEG-LS"),
        ("a.jpg", b"\xff\xc0\0\x11\x08", b"\xff\xc3\0\x11\x10", "16-bit"),
        ("a.png", b"\0\0\0\rIHDR", chunk(b"CgBI", bytes(4)) + b"\0\0\0\rIHDR", "CgBI"),
        ("a.png", chunk(b"IEND", b""), chunk(b"QQQQ", b"") + chunk(b"IEND", b""), "QQQQ"),
        ("a.tif", _compression(1), _compression(9), "JBIG"),
        ("a.tif", _compression(1), _compression(44444), "44444"),
        ("a.bmp", b"\1\0\x18\0\0\0", b"\1\0\x18\0\5\0", "compression"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_variant_that_no_decoder_has_is_not_called_damaged(tmp_path, name, old, new, feature):
    _patched(save(tmp_path / name, scene()), old, new)
    with pytest.raises(FileError, match="not supported") as refusal:
        read_image(tmp_path / name)
    assert feature in str(refusal.value)
    assert "is damaged" not in str(refusal.value)


@pytest.mark.parametrize(("old", "new"), [(b'"zstd"', b'"unheard"'), (b'"uint8"', b'"bfloat16"')])
def test_nor_is_a_zarr_array_of_an_unknown_kind(tmp_path, old, new):
    pytest.importorskip("zarr").create_array(tmp_path / "a.zarr", data=scene())
    _patched(tmp_path / "a.zarr/zarr.json", old, new)
    with pytest.raises(FileError, match="not supported"):
        read_image(tmp_path / "a.zarr")
