"""Bad input gets one line, before any progress is reported, and nothing is written."""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given

from denoise.files import read_image
from tests.cli.running import finish, names, run, start, succeed
from tests.files.damage import MAKERS, damaged
from tests.files.samples import noisy, save, scene


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo = save(Path("photo.jpg"), noisy(scene()))
    Path("cut.jpg").write_bytes(photo.read_bytes()[:-300])
    Path("empty.png").touch()
    Path("notes.png").write_text("not an image")
    Path("notes.npz").write_text("not a dictionary")
    Path("shot.NEF").write_bytes(save(Path("stack.tif"), np.zeros((2, 16, 16), np.uint8)).read_bytes())
    save(Path("line.npy"), np.zeros(9))
    save(Path("cube.npy"), np.zeros((9, 9, 9)))
    save(Path("small.png"), scene(20, 30))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("missing.jpg", "missing.jpg: no such file"),
        ("*.gif", "*.gif: no such file"),
        ("empty.png", "empty.png: is empty"),
        ("cut.jpg", "cut.jpg: is damaged or cut short"),
        ("notes.png", "notes.png: is not an image"),
        ("shot.NEF", "is not a raw file that LibRaw"),
        ("line.npy", "line.npy: has the shape (9,)"),
        ("cube.npy", "--axes ZYX"),
        ("cube.npy --axes YX", "--axes names 2 axes"),
        ("cube.npy --axes ZZZ", "--axes ZZZ is not valid"),
        ("photo.jpg -o nowhere/out.jpg", "there is no folder nowhere"),
        ("photo.jpg -o empty.png/out.jpg", "there is no folder empty.png"),
        ("photo.jpg -o out.xyz", "out.xyz: has no image suffix"),
        ("photo.jpg -o small.png", "small.png: already exists; pass --overwrite"),
        ("photo.jpg -o out.jpg --dtype float32", "JPEG cannot hold float32"),
        ("stack.tif -o out.jpg", "JPEG holds one frame"),
        ("photo.jpg --sigma -1", "--sigma must be"),
        ("photo.jpg --sigma nan", "--sigma must be"),
        ("photo.jpg --sigma inf", "--sigma must be"),
        ("photo.jpg --strength -1", "--strength must be"),
        ("photo.jpg --workers 0", "--workers must be"),
        ("photo.jpg --quality 101", "--quality must be"),
        ("photo.jpg --preset slow", "--preset"),
        ("photo.jpg --sgima 3", "--sgima"),
        ("photo.jpg --crop 1,2,3", "give X,Y,W,H"),
        ("photo.jpg --crop 60,0,10,10", "64 wide and 48 high"),
        ("photo.jpg --reference small.png", "small.png: is 30×20 colour, but the image is 64×48 colour"),
        ("photo.jpg --dictionary notes.npz", "notes.npz"),
        ("photo.jpg --report nowhere/page.html", "there is no folder nowhere"),
        ("photo.jpg --report photo.jpg --overwrite", "end its name in .html"),
        ("photo.jpg --max-megapixels 0.001", "--max-megapixels"),
        ("photo.jpg small.png -o out.png", "give -o a folder"),
        ("photo.jpg small.png --report nowhere/page.html", "there is no folder nowhere"),
        ("learn photo.jpg -o photo.jpg --overwrite", "end its name in .npz"),
        ("learn photo.jpg -o notes.npz", "already exists"),
        ("learn cut.jpg -o new.npz", "cut.jpg: is damaged"),
    ],
)
def test_bad_input_gets_one_clear_line(arguments, expected):
    before = {name: Path(name).read_bytes() for name in names(Path())}
    assert expected in run(*arguments.split()).refusal()
    assert {name: Path(name).read_bytes() for name in names(Path())} == before


def test_heic_without_its_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    Path("phone.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    assert 'pip install ".[heic]"' in run("phone.heic").refusal()
    assert 'pip install ".[heic]"' in run("photo.jpg", "-o", "out.heic").refusal()


@pytest.mark.parametrize("name", MAKERS)
def test_a_damaged_file_gives_a_result_or_a_clear_line(name):
    source, output = Path(f"damaged-{name}"), Path(f"out-{name}")
    MAKERS[name](source)

    @given(damaged(source.read_bytes()))
    def check(data):
        source.write_bytes(data)
        output.unlink(missing_ok=True)
        result = run(source, "-o", output, "--strength", 0, "--sigma", 1, "--quiet", "--max-megapixels", 0.1)
        if result.status:
            assert name in result.refusal()
            assert not output.exists()
        else:
            assert read_image(output).pictures

    check()


def claim_size(name, width, height):
    """Write a small file whose header claims another size."""
    path = Path(f"claim-{name}")
    MAKERS[name](path)
    data = bytearray(path.read_bytes())
    match path.suffix:
        case ".jpg":
            struct.pack_into(">HH", data, data.rindex(b"\xff\xc0\0\x11") + 5, height, width)
        case ".png":
            struct.pack_into(">II", data, 16, width, height)
            struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
        case ".webp":
            data[24:30] = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
        case ".avif" | ".heic":
            struct.pack_into(">II", data, data.index(b"ispe") + 8, width, height)
        case ".bmp":
            struct.pack_into("<II", data, 18, width, height)
        case ".gif":
            struct.pack_into("<HH", data, 6, width, height)
        case ".ppm":
            data = data.replace(b"24 16", b"%d %d" % (width, height), 1)
        case ".npy":
            data = data.replace(b"(16, 24, 3), }      ", b"(%d, %d, 3), }" % (height, width), 1)
    path.write_bytes(data)
    if path.suffix == ".tif":
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags["ImageWidth"].overwrite(width)
            file.pages[0].tags["ImageLength"].overwrite(height)
    return path


EACH_FORMAT = [name for name in MAKERS if name.startswith("photo")] + ["moving.gif", "array.npy"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
def test_huge_claims_are_refused_under_a_memory_cap():
    paths = [claim_size(name, 60_000, 60_000) for name in EACH_FORMAT]
    cap = "import os, resource; os.environ['OPENBLAS_NUM_THREADS'] = '1'; "
    cap += "resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))"
    result = finish(start(*paths, "--json", before=cap))
    assert len(result.records) == len(paths)
    assert all("--max-megapixels" in record["error"] for record in result.records), result.stderr


@pytest.mark.parametrize("name", ["photo.png", "photo.tif", "photo.webp", "photo.bmp", "photo.ppm"])
def test_200_megapixels_are_within_the_limit(name):
    """These files get past the limit, and only then turn out to lack the pixels."""
    assert "cut short" in run(claim_size(name, 16_320, 12_240)).refusal()


def test_the_limit_counts_every_frame():
    assert "--max-megapixels" in run("stack.tif", "--max-megapixels", 500e-6).refusal()
    succeed("stack.tif", "--max-megapixels", 520e-6, "--strength", 0)
