"""No run destroys a file that it reads, shares a private picture, or passes off other pixels as a result."""

import base64
import io
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise import denoise_file
from tests.cli.running import finish, names, run, start, succeed
from tests.files.samples import PROPHOTO, error, in_srgb, noisy, save, scene

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and descriptors")
COPY = "--strength", 0, "--sigma", 1
FAST = "--preset", "fast", "--sigma", 15
WAVELET = "--methods", "wavelet", "--levels", 10


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(Path("noisy/a.png"), noisy(scene()))


@pytest.mark.parametrize(
    "arguments",
    [
        ("noisy", "-o", "clean"),
        ("noisy/a.png", "-o", "clean/"),
        ("noisy/a.png", "-o", "noisy/../clean/a.png"),
    ],
)
def test_no_output_replaces_the_reference(arguments):
    before = save(Path("clean/a.png"), scene()).read_bytes()
    assert "--reference" in run(*arguments, "--reference", "clean/a.png", "--overwrite").refusal()
    assert Path("clean/a.png").read_bytes() == before


def test_nor_a_dictionary_or_a_reference_inside_an_array(photo):
    succeed("learn", photo, "-o", "atoms.npz", *FAST)
    Path("atoms.npz").rename("atoms.npy")
    with pytest.raises(ValueError, match="dictionary, and an output would replace it"):
        denoise_file(photo, "atoms.npy", dictionary="atoms.npy", overwrite=True)
    succeed(photo, "-o", "out.zarr", *COPY)
    reference = save(Path("out.zarr/clean.png"), scene())
    assert "--reference" in run(photo, "-o", "out.zarr", "--reference", reference, "--overwrite").refusal()
    assert "--report" in run(photo.rename("a.html"), "--report", "a.html", "--overwrite").refusal()


@pytest.mark.parametrize(
    ("output", "crop", "whole"),
    [
        ((), "noisy/a.crop.denoised.png", "noisy/a.denoised.png"),
        (("-o", "out/"), "out/a.crop.png", "out/a.png"),
    ],
)
def test_a_trial_crop_does_not_pass_for_the_finished_photo(photo, output, crop, whole):
    succeed(photo, *output, "--crop", "0,0,20,10", *COPY)
    assert [record["status"] for record in succeed("noisy", *output, "--json", *COPY).records] == ["done"]
    with Image.open(crop) as part, Image.open(whole) as image:
        assert (part.size, image.size) == ((20, 10), (64, 48))


def test_nor_does_an_empty_file():
    Path("noisy/a.denoised.png").touch()
    assert [record["status"] for record in run("noisy", "--json", *COPY).records] == ["failed"]


@posix_only
def test_all_that_is_made_from_a_private_photo_is_private(photo):
    photo.chmod(0o600)
    succeed(photo, "-o", "out/", "--report", "out/page.html", *FAST)
    succeed("learn", photo, "-o", "out/atoms.npz", *FAST)
    succeed("compare", photo, "-o", "out/compared", *WAVELET)
    succeed("analyze", photo, "-o", "out/analysed", *FAST)
    assert len(names(Path("out"))) > 15
    assert {Path("out", name).stat().st_mode & 0o777 for name in names(Path("out"))} == {0o600}


def embedded(page):
    coded = re.findall(r"image/png;base64,([\w+/=]+)", Path(page).read_text(encoding="utf-8"))
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in coded]


def test_pages_show_the_colours_that_the_profile_means():
    pixels = noisy(scene(), 3)
    pixels[30, 40] = 255
    source, expected = save(Path("a.tif"), pixels, iccprofile=PROPHOTO), in_srgb(pixels, PROPHOTO)
    succeed(source, "--report", "page.html", *FAST)
    succeed("compare", source, "-o", "compared", *WAVELET)
    succeed("analyze", source, "-o", "analysed", "--preset", "fast")
    close_up = np.s_[23:38, 33:48]
    for page, part in ("page.html", ...), ("compared/report.html", ...), ("analysed/report.html", close_up):
        shown = [picture for picture in embedded(page) if picture.shape == expected[part].shape]
        assert (
            min(error(picture, expected[part]) for picture in shown)
            < 1
            < 10
            < error(pixels[part], expected[part])
        )


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_no_valid_pixel_becomes_a_gap(dtype):
    pixels = np.random.default_rng(0).choice([-2, -1, 1, 2], (48, 64)).astype(dtype)
    pixels[24:] += 9
    pixels[:9, :9], pixels[-9:, -9:] = 0, 99
    succeed(
        save(Path("a.tif"), pixels, extratags=[(42113, 2, 0, "0")]),
        "--nodata",
        99,
        "--preset",
        "fast",
        "--sigma",
        2,
    )
    result = tifffile.imread("a.denoised.tif")
    assert (result != pixels).any()
    np.testing.assert_array_equal([result == 0, result == 99], [pixels == 0, pixels == 99])


@pytest.mark.parametrize("offset", [2**60, -(2**60)])
def test_integers_that_floats_cannot_tell_apart_are_refused(offset):
    source = save(Path("a.npy"), noisy(scene(channels=1)).astype(np.int64) + offset)
    assert "subtract their offset" in run(source, "--quiet").refusal()


def test_large_integers_below_that_are_denoised_around_a_huge_no_data_value():
    clean = scene(channels=1).astype(np.int64)
    pixels = noisy(scene(channels=1)).astype(np.int64) + 2**50
    pixels[:20] = -(2**63)
    succeed(save(Path("a.tif"), pixels, extratags=[(42113, 2, 0, str(-(2**63)))]), *FAST)
    result = tifffile.imread("a.denoised.tif")
    assert (result[:20] == -(2**63)).all()
    assert error(result[20:] - 2**50, clean[20:]) < 5


@posix_only
@pytest.mark.parametrize(
    "arguments",
    [
        ("noisy",),
        ("noisy/a.png",),
        ("noisy", "noisy/a.png"),
        ("compare", "noisy"),
        ("analyze", "noisy/a.png"),
    ],
)
@pytest.mark.parametrize("output", ["loop", "loop/", "loop/below/"])
def test_an_output_folder_that_is_a_loop_of_links(arguments, output):
    Path("loop").symlink_to("loop")
    assert "loop of symbolic links" in run(*arguments, "-o", output).refusal()


@posix_only
def test_without_stdout_the_work_is_done(photo):
    result = finish(start(photo, "--json", "--quiet", *COPY, preexec_fn=lambda: os.close(1)))
    (line,) = result.stderr.splitlines()
    assert (result.status, "standard output is closed" in line) == (0, True)
    assert Path("noisy/a.denoised.png").exists()


@posix_only
def test_a_pipe_that_nobody_reads(photo):
    reader, writer = os.pipe()
    os.close(reader)
    result = finish(start(photo, "--json", "--quiet", *COPY, stdout=writer))
    os.close(writer)
    assert "standard output cannot be written" in result.refusal()


@posix_only
@pytest.mark.parametrize("module", ["concurrent.futures", "cyclopts", "numpy"])
def test_ctrl_c_while_a_module_loads(photo, module):
    interrupter = f"""
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def hook(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)
sys.addaudithook(hook)
"""
    result = finish(start(photo, "--quiet", before=interrupter))
    assert (result.status, result.stderr) == (130, "Stopped. No unfinished file was kept.\n")


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's count of peak memory")
def test_an_ome_file_that_claims_a_hundred_million_frames_is_refused_in_little_memory():
    source = save(Path("a.ome.tif"), np.stack([scene(channels=1)] * 2), metadata={"axes": "TYX"})
    tifffile.tiffcomment(source, tifffile.tiffcomment(source).replace('SizeT="2"', 'SizeT="100000000"'))
    result = finish(start(source, after="print(open('/proc/self/status').read())"))
    assert "100,000,000 planes" in result.refusal()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", result.stdout)[1]) < 300_000
