"""Pages and crops get shared. They must not carry what the user cannot see in them."""

import base64
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.cli.running import succeed
from tests.files.samples import XMP, exiftool, noisy, save, scene, segment, with_alpha

SECRET = b"WHOLE+PICTURE"
XMP_WITH_THUMBNAIL = XMP.replace(
    b"/></rdf:RDF>",
    b' xmlns:xmpGImg="http://ns.adobe.com/xap/1.0/g/img/"><xmp:Thumbnails><rdf:Alt>'
    b'<rdf:li rdf:parseType="Resource"><xmpGImg:image>%b</xmpGImg:image></rdf:li>'
    b"</rdf:Alt></xmp:Thumbnails></rdf:Description></rdf:RDF>" % SECRET,
)
CROP = "--crop", "4,4,20,20", "--strength", 0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resource(code, content, name=b""):
    label = bytes([len(name)]) + name + bytes(1 - len(name) % 2)
    return (
        b"8BIM"
        + struct.pack(">H", code)
        + label
        + struct.pack(">I", len(content))
        + content
        + bytes(len(content) % 2)
    )


PHOTOSHOP = resource(1036, bytes(28) + SECRET, b"thumb") + resource(
    1028, b"\x1c\x02\x78\x00\x07Caption", b"iptc"
)


def two_cutouts():
    """Files that look the same, and differ under their transparent pixels."""
    pixels = with_alpha(noisy(scene()))
    yield save(Path("one/cutout.png"), pixels)
    pixels[pixels[..., 3] == 0, :3] = 255, 0, 255
    yield save(Path("two/cutout.png"), pixels)


def test_a_report_does_not_depend_on_transparent_pixels():
    pages = []
    for source in two_cutouts():
        succeed(source, "--preset", "fast", "--sigma", 15, "--report", source.with_suffix(".html"))
        pages.append(source.with_suffix(".html").read_bytes().replace(bytes(source), b""))
    assert pages[0] == pages[1]


def test_a_comparison_does_not_depend_on_transparent_pixels():
    sheets, pictures = [], []
    for source in two_cutouts():
        succeed("compare", source, "-o", source.parent / "out", "--methods", "wavelet", "--levels", 10)
        sheets.append(np.asarray(Image.open(source.parent / "out/crops.png")))
        page = (source.parent / "out/report.html").read_text(encoding="utf-8")
        embedded = map(base64.b64decode, re.findall(r"base64,([\w+/=]+)", page))
        # Plots are left out, as one shows the time taken.
        pictures.append({content for content in embedded if b"Matplotlib" not in content})
    np.testing.assert_array_equal(*sheets)
    assert pictures[0] == pictures[1] != set()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif"])
def test_an_output_loses_the_xmp_thumbnail_and_keeps_the_rest(name):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP_WITH_THUMBNAIL.decode())
    options = {
        "a.png": {"pnginfo": text},
        "a.tif": {"extratags": [(700, 1, len(XMP_WITH_THUMBNAIL), XMP_WITH_THUMBNAIL)]},
    }
    source = save(Path(name), scene(), **options.get(name, {"xmp": XMP_WITH_THUMBNAIL}))
    succeed(source, "-o", f"full{source.suffix}", "--strength", 0)
    assert SECRET not in Path(f"full{source.suffix}").read_bytes()
    for output in (f"part{source.suffix}", "converted.jpeg"):
        succeed(source, "-o", output, *CROP)
        assert SECRET not in Path(output).read_bytes()
        assert exiftool(output)["XMP-xmp:Rating"] == 4


def test_a_crop_loses_the_photoshop_thumbnail_and_keeps_the_caption():
    jpeg = save(Path("a.jpg"), scene()).read_bytes()
    halves = (segment(0xED, b"Photoshop 3.0\0" + half) for half in (PHOTOSHOP[:30], PHOTOSHOP[30:]))
    others = (
        segment(0xE0, b"JFXX\0\x10" + SECRET),
        segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(40) + XMP_WITH_THUMBNAIL),
    )
    Path("a.jpg").write_bytes(jpeg[:20] + b"".join([*others, *halves]) + jpeg[20:])
    save(Path("a.tif"), scene(), extratags=[(34377, 1, len(PHOTOSHOP), PHOTOSHOP)])
    for suffix in (".jpg", ".tif"):
        succeed(f"a{suffix}", *CROP)
        output = Path(f"a.crop.denoised{suffix}")
        assert SECRET not in output.read_bytes()
        assert "Caption" in exiftool(output).values()
