import numpy as np
import pytest
import tifffile
from PIL import Image

from denoise.execute import blocks
from denoise.files import read_image, read_picture, windows
from denoise.image.region import Region
from denoise.notices import no_progress
from denoise.options import Options
from denoise.pictures.fitting import fit_picture
from denoise.report.strength_previews import StrengthPreviews
from scripts.defective import with_impulses
from tests.cli.running import run, succeed
from tests.scenes import GREY, as_bytes, decibels, with_noise

CLEAN = GREY[:96, :128]
NOISY = as_bytes(with_noise(CLEAN, 6))
HOT = np.zeros(CLEAN.shape, bool)
HOT[70:90:8, 4:40:9] = True
SCRATCH = np.zeros(CLEAN.shape, bool)
SCRATCH[10:80, 100:103] = True
OFFSETS = np.random.default_rng(0).normal(0, 6, (len(CLEAN), 1))


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, pixels, turned=False):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels) if turned else pixels).save(name, **{"exif": exif} if turned else {})
    return name


def test_the_summary_names_repair_and_then_counts_its_work():
    assert "seem" not in succeed(save("sound.png", NOISY)).stdout
    assert "--repair replaces" in succeed(save("hot.png", np.where(HOT, 255, NOISY))).stdout
    summary = succeed("hot.png", "--repair", "--overwrite").stdout
    assert f"{HOT.sum()} pixels repaired" in summary
    assert "seem" not in summary
    repaired, sound = (read_picture(f"{name}.denoised.png").astype(int) - CLEAN for name in ("hot", "sound"))
    assert np.abs(repaired[HOT]).max() < np.abs(sound[HOT]).max() + 6  # The noise's deviation.


@pytest.mark.parametrize("turned", [False, True])
def test_rows_and_holes_are_those_of_the_upright_picture(turned):
    save("in.png", np.where(SCRATCH, 255, as_bytes(NOISY + OFFSETS)), turned)
    assert "--destripe rows removes" in succeed("in.png", "-o", "plain.png").stdout
    (record,) = succeed(
        "in.png", "--destripe", "rows", "--holes", save("mask.png", SCRATCH), "--json"
    ).records
    assert (record["filled"], record["hints"]) == (SCRATCH.sum(), [])
    assert decibels(CLEAN, read_picture("in.denoised.png")) > 34


def test_the_mask_of_an_analysis_serves_as_holes():
    succeed("analyze", save("hot.png", np.where(HOT, 255, NOISY)), "-o", "analysis")
    succeed("hot.png", "--holes", "analysis/defects.png", "--strength", 0)
    assert np.array_equal(read_picture("hot.denoised.png") != read_picture("hot.png"), HOT)


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("mask.jpg", SCRATCH * np.uint8(255)),
        ("red.png", SCRATCH[..., None] * np.uint8([1, 0, 0])),
        ("layer.png", SCRATCH[..., None] * np.uint8([0, 0, 0, 255])),
        ("flags.npy", SCRATCH.astype(np.uint8)),
    ],
)
def test_masks_are_read_as_people_save_them(name, mask):
    (np.save if name.endswith("npy") else save)(name, mask)
    (record,) = succeed(save("in.png", NOISY), "--holes", name, "--strength", 0, "--json").records
    assert record["filled"] == SCRATCH.sum()


@pytest.mark.parametrize(
    ("mask", "words"),
    [(SCRATCH[:50], "is 128×50, but the image is 128×96"), (SCRATCH | True, "marks every pixel")],
)
def test_a_mask_that_cannot_serve_gets_one_line(tmp_path, mask, words):
    assert f"mask.png: {words}" in run(save("in.png", NOISY), "--holes", save("mask.png", mask)).refusal()
    assert not (tmp_path / "in.denoised.png").exists()


def test_the_mask_is_never_overwritten():
    run(
        save("in.png", NOISY), "--holes", save("mask.png", SCRATCH), "-o", "mask.png", "--overwrite"
    ).refusal()
    assert np.array_equal(read_picture("mask.png") > 0, SCRATCH)


def test_a_streamed_stack_gets_the_same_pixels_and_counts(monkeypatch):
    stack = with_impulses(with_noise([CLEAN + OFFSETS + 500] * 3, 6), 0.003, (0, 4000)).astype(np.uint16)
    stack[1, 20:50, 50:80] = 0
    tifffile.imwrite("in.tif", stack, photometric="minisblack", tile=(32, 32))
    options = "--repair", "--fill", "--nodata", 0, "--destripe", "rows", "--preset", "fast", "--json"
    (whole,) = succeed("in.tif", "-o", "whole.tif", *options).records
    monkeypatch.setattr(windows, "LARGE", 0)
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 100)
    (streamed,) = succeed("in.tif", "-o", "streamed.tif", *options).records
    assert np.array_equal(tifffile.imread("whole.tif"), tifffile.imread("streamed.tif"))
    assert all(whole[key] and whole[key] == streamed[key] for key in ("repaired", "filled", "warnings"))
    assert (tifffile.imread("whole.tif") == 0).sum() == pytest.approx(900, abs=5)


def test_the_reports_previews_are_those_of_the_command():
    options = Options(repair=True, destripe="rows", preset="fast")
    (picture,) = read_image(save("in.png", np.where(HOT, 255, as_bytes(NOISY + OFFSETS)))).pictures
    denoisers = fit_picture(picture, options, no_progress, print)
    previews = StrengthPreviews(picture, denoisers, options, picture.pixels.dtype)
    succeed("in.png", "--repair", "--destripe", "rows", "--preset", "fast", "--luma-strength", 0.5)
    drawn = previews.draw(0.5, 1, Region(64, 0, 96, 64)).pixels[..., 0]
    assert np.array_equal(drawn, read_picture("in.denoised.png")[64:, :64])
