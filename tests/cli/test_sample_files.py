"""Real files through the command, read back by other decoders than those that the package reads with."""

import json
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

from tests.cli.running import succeed
from tests.files.samples import error, exiftool, save, scene

MANIFEST = Path(__file__).resolve().parents[3] / "shared" / "data" / "files" / "manifest.json"
ENTRIES = json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [{"path": "no reference data"}]
LOSSY = {"jpeg", "avif", "heic"}
# Pixels are denoised up to this size; larger files are only carried through, to keep the tests quick.
MOST_PIXELS = 70_000
COPY = ("--strength", 0, "--sigma", 1)  # a given sigma spares the estimate


def decode(path, kind):
    """Return frames of shape (height, width, channels), as stored."""
    data = path.read_bytes()
    if kind == "heic":
        heif = pytest.importorskip("pillow_heif")  # the only decoder there is; exiftool checks the header
        frames = [np.asarray(heif.open_heif(data, convert_hdr_to_8bit=False))]
    elif kind == "tiff":
        with tifffile.TiffFile(path) as file:
            pages = list(file.pages)
            frames = [
                imagecodecs.tiff_decode(data, index)
                if page.bitspersample != 12 and page.compression != 7
                else page.asarray()
                for index, page in enumerate(pages)
            ]
            if pages[0].planarconfig == 2:
                frames = [np.moveaxis(frame, 0, -1) for frame in frames]
            if pages[0].photometric == 3:
                frames = [pages[0].colormap.T[frame] for frame in frames]
    elif kind == "png":
        # Pillow cuts 16-bit colour short, so that goes to the animation decoder.
        with Image.open(path) as image:
            mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
            frames = [imagecodecs.apng_decode(data) if data[24] == 16 else np.asarray(image.convert(mode))]
    elif kind == "pnm":
        with Image.open(path) as image:
            shape, deep = (image.height, image.width, len(image.getbands())), b"65535" in data[:160]
        frames = [np.frombuffer(data[-np.prod(shape) * (1 + deep) :], ">u2" if deep else "u1").reshape(shape)]
    elif kind == "avif":
        frames = [imagecodecs.avif_decode(data)]
    elif kind == "jpeg":
        starts = [0, exiftool(path)["MPImage2:MPImageStart"]] if path.suffix == ".mpo" else [0]
        frames = [imagecodecs.jpeg8_decode(data[start:]) for start in starts]
    else:
        with Image.open(path) as image:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            frames = [np.array(frame.convert(mode)) for frame in ImageSequence.Iterator(image)]
    return [np.atleast_3d(frame) for frame in frames]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["path"])
def test_every_sample_comes_back_with_its_properties(reference_data, tmp_path, entry):
    source, kind = reference_data / "files" / entry["path"], entry["path"].split("/")[0]
    output = tmp_path / source.name
    small = entry["height"] * entry["width"] * entry["frames"] <= MOST_PIXELS
    # Two of the TIFFs hold small counts, which get floats by default.
    result = succeed(source, "-o", output, *(("--preset", "fast", "--dtype", "same") if small else COPY))
    assert ("gain map" in result.stderr) == (entry.get("gain_map", False) and kind != "jpeg")

    frames, tags = decode(output, kind), exiftool(output)
    values = {name.split(":")[1]: value for name, value in reversed(tags.items())}
    sizes = entry.get("frame_sizes", [[entry["height"], entry["width"]]] * entry["frames"])
    turned = kind == "heic" and entry["orientation"] > 4  # libheif turns the pixels itself
    assert [list(frame.shape[:2])[:: -1 if turned else 1] for frame in frames] == sizes
    assert frames[0].shape[2] == entry["channels"]
    assert frames[0].dtype.kind.replace("b", "u") == entry["sample_type"][0]
    bits = values.get("BitDepthLuma") or int(
        str(values.get("BitsPerSample", frames[0].itemsize * 8)).split()[0]
    )
    if kind == "avif":
        bits = int(str(values["ImagePixelDepth"]).split()[0])
    assert bits >= entry["bits"] if entry.get("palette") or entry["bits"] < 8 else bits == entry["bits"]
    assert ("ProfileVersion" in values) == entry["has_icc"]
    assert values.get("Orientation", 1) == entry["orientation"]
    if kind == "tiff":
        with tifffile.TiffFile(output) as file:
            assert ("ExifTag" in file.pages[0].tags) == entry["has_exif"]
            assert (file.pages[0].photometric == 0 and entry["bits"] < 32) == entry.get("min_is_white", False)
            assert "axes" not in entry or file.series[0].axes == entry["axes"]
    elif entry["orientation"] == 1 or kind != "avif":  # a turned AVIF gains an EXIF block that says so
        assert ("ExifByteOrder" in values) == entry["has_exif"]

    originals = decode(source, kind)
    if entry["has_alpha"]:
        np.testing.assert_equal([frame[..., -1] for frame in frames], [frame[..., -1] for frame in originals])
    if small:
        succeed(source, "-o", output, *COPY, "--overwrite")
        frames = decode(output, kind)
    for frame, original in zip(frames, originals, strict=True):
        if kind in LOSSY:
            assert error(frame, original) < 0.01 * (65535 if original.max() > 1023 else 2 ** entry["bits"])
        else:
            np.testing.assert_array_equal(frame, original)


@pytest.mark.parametrize("name", ["Canon5D2_bicyc_Real.JPG", "Canon5D2_plug_Real.JPG"])
def test_a_camera_jpeg_keeps_every_tag(reference_data, tmp_path, name):
    source = reference_data / "photos" / name
    succeed(source, "-o", tmp_path / name, *COPY)
    before, after = exiftool(source), exiftool(tmp_path / name)
    del before["File:YCbCrSubSampling"], after["File:YCbCrSubSampling"]
    assert after.pop("IFD1:ThumbnailImage") != before.pop("IFD1:ThumbnailImage")
    assert after.pop("XMP-denoise:MadeWith").endswith("--strength 0")
    assert after.pop("XMP-denoise:MadeFrom").startswith("denoised from")
    assert sum(tag.startswith("Canon") for tag in before) > 200
    assert after == before


@pytest.mark.parametrize("name", ["deep.tif", "phone.heic"])
def test_date_lens_and_position_survive(tmp_path, name):
    exiftool(
        source := save(tmp_path / name, scene().astype(np.uint16) * 257 if name == "deep.tif" else scene())
    )
    tags = {
        "ExifIFD:DateTimeOriginal": "2021:03:04 05:06:07",
        "ExifIFD:LensModel": "50mm",
        "GPS:GPSLatitude": 48.5,
    }
    subprocess.run(
        ["exiftool", "-q", *(f"-{tag}={value}" for tag, value in tags.items()), source], check=True
    )
    succeed(source, "-o", tmp_path / f"out-{name}", "--preset", "fast", "--sigma", 3)
    after = exiftool(tmp_path / f"out-{name}")
    assert {tag: after[tag] for tag in tags} == tags
