"""Files that are the frames of one stack, and small counts."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise import InputError, denoise, denoise_file, denoise_files
from denoise.execute import blocks
from denoise.files import read_image
from denoise.files.provenance import read_settings
from denoise.image import image as image_module
from denoise.jobs import stacks
from tests.cli.running import names, run, succeed
from tests.files.samples import camera_exif, error, noisy, save, scene

FAST = "--preset", "fast"
CLEAN = scene(40, 56, 1)
FRAMES = noisy(np.stack([CLEAN] * 11))
LIGHT = 0.3 + scene(64, 64, 1) / 200
COUNTS = np.random.default_rng(0).poisson(LIGHT, (3, 64, 64)).astype(np.uint16)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_frames(frames, suffix=".tif", **options):
    return [save(Path(f"in/{number}{suffix}"), frame, **options) for number, frame in enumerate(frames, 1)]


def outputs(count, suffix=".tif"):
    return np.array(
        [read_image(f"out/{at}{suffix}").pictures[0].pixels.squeeze() for at in range(1, count + 1)]
    )


@pytest.mark.parametrize(
    ("frames", "on_files", "on_one"),
    [
        (FRAMES, (), ("--frames", "joint")),
        (noisy(np.stack([CLEAN] * 14)), (), ("--frames", "joint")),
        (FRAMES, ("--axes", "ZYX"), ("--axes", "ZYX")),
        (FRAMES[:3], ("--axes", "CYX"), ("--axes", "CYX")),
        (FRAMES[:3], ("--axes", "CYX", "--channels", "rgb"), ("--axes", "CYX", "--channels", "rgb")),
        (FRAMES[:4], ("--frames", "separate"), ()),
        (FRAMES[:4], ("--crop", "3,5,30,20"), ("--crop", "3,5,30,20", "--frames", "joint")),
        (noisy(np.stack([scene()] * 4)), (), ("--frames", "joint")),
        (FRAMES[:10].reshape(5, 2, 40, 56), ("--axes", "ZCYX"), ("--axes", "ZCYX")),
    ],
)
def test_a_stack_of_files_gives_the_pixels_of_one_tiff(frames, on_files, on_one, monkeypatch):
    kind = {"photometric": "rgb" if frames.shape[-1] == 3 else "minisblack"}
    (expected,) = succeed(save(Path("all.tif"), frames, **kind), *FAST, *on_one, "--json").records
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 32)
    paths = sorted(save_frames(frames, **kind), key=str)
    records = succeed(*paths, "--stack", "-o", "out", *FAST, *on_files, "--json").records
    assert sorted(each["input"] for each in records) == list(map(str, paths))
    suffix = ".crop.tif" if "--crop" in on_files else ".tif"
    np.testing.assert_array_equal(
        outputs(len(frames), suffix), tifffile.imread(expected["output"]), strict=True
    )
    assert {(each["frames"], each["channels"]) for each in records} == {
        (expected["frames"], expected["channels"])
    }


def test_each_file_keeps_its_own_format_and_metadata():
    burst = noisy(np.stack([scene()] * 3))
    save(Path("in/1.png"), burst[0], exif=camera_exif(6))
    save(Path("in/2.tif"), burst[1], description="second")
    save(Path("in/3.webp"), burst[2], lossless=True)
    outcomes = denoise_files("in", "out", stack=True, preset="fast", report="index.html")
    assert [(each.output.name, each.frames) for each in outcomes] == [
        (name, "tubes") for name in ("1.png", "2.tif", "3.webp")
    ]
    with Image.open("out/1.png") as first, Image.open("out/2.tif") as second:
        assert (first.getexif()[274], second.getexif()[270]) == (6, "second")
    assert read_settings(Path("out/2.tif")) == "--preset fast --stack"
    assert Path("index.html").read_text(encoding="utf-8").count("rames joint") == 3
    with pytest.raises(InputError, match="denoise_files"):
        denoise_file("in/1.png", stack=True)


def test_a_stopped_run_keeps_its_files_and_resumes_with_the_same_pixels(monkeypatch):
    save_frames(noisy(np.stack([CLEAN] * 30)))
    monkeypatch.setattr(image_module, "longest_run", lambda *_: 12)
    arguments = "in", "--stack", "--axes", "ZYX", "-o", "out", *FAST, "--json"
    succeed(*arguments)
    whole = outputs(30)
    for path in Path("out").iterdir():
        path.unlink()

    def stop(activity, fraction):
        if activity == "denoising" and fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        denoise_files("in", "out", stack=True, axes="ZYX", preset="fast", progress=stop)
    assert len(names(Path("out"))) == 15
    denoised_windows, seen = stacks.denoised_windows, []
    monkeypatch.setattr(
        stacks,
        "denoised_windows",
        lambda *given: (seen.append(at[0][0]) or at for at in denoised_windows(*given)),
    )
    records = succeed(*arguments).records
    assert [each["status"] for each in records] == ["skipped"] * 15 + ["done"] * 15
    assert min(window.start for window in seen) == 15
    np.testing.assert_array_equal(outputs(30), whole)
    assert {each["settings"] for each in succeed(*arguments).records} == {"same"}


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (FRAMES[0, :30], "is 56×30 grey of uint8, but in/1.tif is 56×40"),
        (FRAMES[0].astype(np.uint16), "of uint16"),
        (scene(40, 56), "colour"),
        (FRAMES[:2], "in 2 frames"),
        (None, "damaged"),
    ],
)
def test_an_unlike_file_is_named_before_any_work(odd, words):
    save_frames(FRAMES)
    path = save(Path("in/9.tif"), FRAMES[0] if odd is None else odd)
    if odd is None:
        path.write_bytes(path.read_bytes()[:1000])
    line = run("in", "--stack", "-o", "out", "--quiet").refusal()
    assert line.startswith("error: in/9.tif: ")
    assert words in line
    assert names(Path("out")) == []


def test_joint_frames_on_single_frames_name_stack():
    paths = save_frames(FRAMES[:2])
    stderr = succeed(*paths, "--frames", "joint", *FAST, "--quiet").stderr
    assert (
        stderr.count("--frames joint had no effect on a single frame; if each file is a frame, give --stack")
        == 2
    )
    assert "--stack had no effect" in succeed(paths[0], "--stack", *FAST, "--overwrite").stderr


def test_what_is_mended_in_a_stack_is_counted_once():
    frames = FRAMES[:4].astype(np.float32)
    frames[1:3, 5:7, 5:8] = np.nan
    records = succeed(*save_frames(frames), "--stack", "--fill", "-o", "out", *FAST, "--json").records
    assert sum(each["filled"] for each in records) == 12
    assert np.isfinite(outputs(4)).all()


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".zarr", ".fits", ".nii"])
def test_small_counts_become_floats_unless_the_type_is_to_stay(suffix):
    succeed(save(Path("counts.npy"), COUNTS[0]), "--strength", 0, "-o", "a" + suffix)
    assert "holds float32; --dtype same keeps" in succeed("a" + suffix, *FAST, "-o", "b" + suffix).stderr
    assert "a dither keeps it" in succeed("a" + suffix, *FAST, "--dtype", "same", "-o", "c" + suffix).stderr
    succeed("a" + suffix, *FAST, "-o", "a" + suffix, "--overwrite")
    floats, same, in_place = (read_image(name + suffix).pictures[0].pixels[..., 0] for name in "bca")
    assert (floats.dtype, same.dtype, in_place.dtype) == (np.float32, np.uint16, np.uint16)
    assert error(floats, LIGHT) < 0.5 * error(same, LIGHT)
    with pytest.warns(UserWarning, match="dither"):
        np.testing.assert_array_equal(same, denoise(COUNTS[0], preset="fast"), strict=True)


def test_colour_and_picture_formats_keep_their_type():
    for path in (
        save(Path("a.tif"), np.moveaxis(COUNTS, 0, -1)),
        save(Path("b.png"), COUNTS[0].astype(np.uint8)),
    ):
        with pytest.warns(UserWarning, match="dither"):
            output = denoise_file(path, preset="fast").output
        assert read_image(output).pictures[0].pixels.dtype.kind == "u"


def test_all_files_of_a_stack_get_one_type():
    save_frames([*COUNTS, COUNTS[0] + 50])
    assert succeed("in", "--stack", "-o", "out", *FAST).stderr.count("float32") == 1
    assert {tifffile.imread(path).dtype.name for path in Path("out").iterdir()} == {"float32"}
