"""Denoising raw files, as a photographer would."""

import os
import subprocess
import sys

import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from denoise import Dictionary, NoiseModel, denoise_file
from denoise.files import FileError, extras, read_image, read_picture
from denoise.files.formats.raw import developing
from denoise.files.options import ReadOptions
from denoise.image.region import Region
from denoise.metrics import psnr
from denoise.notices import no_progress
from denoise.options import Options
from denoise.pictures.fitting import fit_picture
from denoise.report.strength_previews import StrengthPreviews
from tests.cli.running import finish, names, run, start, succeed
from tests.files.makers import X_TRANS
from tests.files.raw_helpers import opcode_list
from tests.negatives import develop, filtered, mosaic_of, save_dng, scene

BLACK, WHITE = np.array([[256, 300], [330, 270]]), 4095
LIGHT = filtered(scene(160, 200))


def shot(path, light=LIGHT, gain=0.002, noise=0.008, **arguments):
    noisy = light + np.sqrt(gain * light + noise**2) * np.random.default_rng(0).standard_normal(light.shape)
    black = np.tile(BLACK, light.shape)[: light.shape[0], : light.shape[1]]
    values = np.rint(black + noisy * (WHITE - BLACK.max())).clip(0, WHITE).astype(np.uint16)
    return save_dng(path, values, black=BLACK, white=WHITE, **arguments)


def gain_on(path, output, light=LIGHT):
    return psnr(light, mosaic_of(output), data_range=1) - psnr(light, mosaic_of(path), data_range=1)


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG"])
def test_a_mosaic_is_denoised_without_a_grid(tmp_path, pattern):
    light = filtered(scene(161, 199), pattern)
    split = np.tile([[0.003], [-0.003]], (81, 199))[:161] * filtered(
        np.tile([0, 1, 0], (161, 199, 1)), pattern
    )
    source = shot(tmp_path / "a.dng", light + split, pattern=pattern)
    succeed(source)
    assert gain_on(source, tmp_path / "a.denoised.dng", light) > 12
    # A maze comes from greens that differ: here by 0.006, under noise of 0.02.
    errors = (mosaic_of(tmp_path / "a.denoised.dng") - light)[110:160, 100:198]
    first, second = (errors[row::2, (row + (pattern == "RGGB")) % 2 :: 2] for row in (0, 1))
    assert abs(np.mean(first - second)) < 0.0005
    assert np.std(first - second) < 0.002


@pytest.mark.parametrize("samples", [1, slice(None)], ids=["monochrome", "linear"])
def test_files_without_a_mosaic_are_denoised(tmp_path, samples):
    light = 200 + 3000 * scene(96, 96)[..., samples]
    noisy = np.random.default_rng(0).normal(light, 50).astype(np.uint16)
    output = denoise_file(save_dng(tmp_path / "a.dng", noisy, pattern=None, black=200)).output
    with rawpy.imread(str(output)) as raw:
        assert np.std(np.atleast_3d(raw.raw_image)[..., : raw.num_colors] / 16 - np.atleast_3d(light)) < 15


def test_x_trans_comes_back_as_a_denoised_linear_dng(tmp_path):
    light = filtered(scene(150, 180), X_TRANS)
    noisy, clean = shot(tmp_path / "a.dng", light, pattern=X_TRANS), tmp_path / "clean.dng"
    truth = read_picture(shot(clean, light, gain=0, noise=0, pattern=X_TRANS))
    output = denoise_file(noisy, preset="fast").output
    assert psnr(truth, develop(output, 16)) > psnr(truth, read_picture(noisy)) + 4.5
    part = denoise_file(noisy, tmp_path / "b.tif", preset="fast", crop=(31, 17, 60, 50)).output
    assert np.array_equal(read_picture(part), develop(output, 16)[17:67, 31:91])


def test_the_reference_x_trans_file_gains_four_and_a_half_decibels(tmp_path, reference_data):
    noisy, clean = (reference_data / "faults" / "raw" / name for name in ("xtrans.dng", "xtrans_clean.dng"))
    truth, output = develop(clean, 16), denoise_file(noisy, tmp_path / "a.dng").output
    assert psnr(truth, develop(output, 16)) > psnr(truth, develop(noisy, 16)) + 4.5


def test_marked_photosites_spoil_neither_the_noise_reading_nor_the_result(tmp_path):
    marked = np.random.default_rng(1).random(LIGHT.shape) < 0.02
    plain = shot(tmp_path / "a.dng")
    source = shot(tmp_path / "b.dng", tags={"OpcodeList1": opcode_list((4, bytes(8)))})
    with tifffile.TiffFile(source) as file:
        start = file.pages[0].dataoffsets[0]
    np.memmap(source, np.uint16, "r+", start, LIGHT.shape)[marked] = 0
    errors = [mosaic_of(denoise_file(each, preset="fast").output) - LIGHT for each in (plain, source)]
    assert errors[1][~marked].std() < 1.05 * errors[0][~marked].std()
    assert np.median(np.abs(errors[1][marked])) < 1.3 * np.median(np.abs(errors[0][marked]))


def test_a_forked_child_reads_a_raw_file_after_its_parent_has(tmp_path):
    script = """
import multiprocessing, sys
from denoise.files import read_picture

expected = read_picture(sys.argv[1])
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert (pool.apply_async(read_picture, [sys.argv[1]]).get(20) == expected).all()
"""
    if not hasattr(os, "fork"):
        pytest.skip("this system does not fork")
    environment = os.environ | {"OMP_NUM_THREADS": "2"}  # With one thread, OpenMP has no workers to lose.
    subprocess.run([sys.executable, "-c", script, shot(tmp_path / "a.dng")], check=True, env=environment)


def test_highlights_stay_white_and_a_dark_frame_keeps_its_mean(tmp_path):
    light = LIGHT.copy()
    light[40:90, 50:120] = 3
    bright = denoise_file(shot(tmp_path / "a.dng", light)).output
    assert (mosaic_of(bright)[40:90, 50:120] >= 1).all()
    assert np.array_equal(develop(bright)[44:86, 54:116], develop(tmp_path / "a.dng")[44:86, 54:116])

    dark = mosaic_of(denoise_file(shot(tmp_path / "b.dng", 0 * LIGHT)).output)
    assert np.abs(dark.reshape(80, 2, 100, 2).mean(axis=(0, 2))).max() < 0.008 / 10
    assert dark.std() < 0.008 / 5


@pytest.mark.parametrize("pattern", ["RGGB", "GRBG", "GBRG", "BGGR", None])
def test_hot_photosites_are_repaired_and_stars_as_sharp_as_a_lens_gives_stay(tmp_path, pattern):
    hot, stars = np.zeros((2, 96, 96))
    hot[0:40:13, 0:96:19], stars[50:90:11, 5:90:13] = np.geomspace(0.15, 2, 6), 0.8
    light = 0.05 + gaussian_filter(stars, 0.55)  # 1.3 photosites wide at half height
    sensor = {"gain": 7.5, "offset": BLACK.mean(), "read_noise": 30}
    outcome = denoise_file(shot(tmp_path / "a.dng", light + hot, pattern=pattern), preset="fast", **sensor)
    assert outcome.repaired == np.count_nonzero(hot)
    with rawpy.imread(str(outcome.output)) as raw:
        result = (np.atleast_3d(raw.raw_image)[..., 0] / 16 - BLACK.mean()) / (WHITE - BLACK.max())
    assert result[hot > 0].max() < 0.08
    assert result[stars > 0].min() > 0.25  # They peak at 0.47, and would be 0.05 if replaced.


def test_a_crowd_of_stars_is_not_taken_for_noise(tmp_path):
    random, stars = np.random.default_rng(0), np.zeros((256, 256))
    stars[*random.integers(256, size=(2, 375))] = 0.14 * 40 ** random.random(375)
    light = 0.05 + gaussian_filter(stars, 1.06)
    source = shot(tmp_path / "a.dng", light)
    assert gain_on(source, denoise_file(source, preset="fast").output, light) > 3


def test_hot_photosites_stay_with_no_repair_or_no_strength(tmp_path):
    hot = np.zeros(LIGHT.shape)
    hot[20:150:31, 10:190:37] = 0.5
    source, output = shot(tmp_path / "a.dng", LIGHT + hot), tmp_path / "b.dng"
    for options in ("--no-repair",), ("--strength", 0), ("--repair",), ():
        (record,) = succeed(source, "-o", output, "--overwrite", "--json", *options).records
        left = (mosaic_of(output) - LIGHT)[hot > 0]
        if options in (("--repair",), ()):
            assert (record["repaired"], left.max() < 0.05) == (pytest.approx(25, abs=2 * len(options)), True)
            assert not record["hints"]
        else:
            assert (record["repaired"], left.min() > 0.25) == (0, True)


def test_another_suffix_develops_and_a_crop_has_the_pixels_of_the_whole(tmp_path):
    hot = np.random.default_rng(1).random(LIGHT.shape) < 0.002
    source = shot(tmp_path / "a.dng", LIGHT + hot, tags={"Orientation": (3, 1, 6)})
    for output in "b.dng", "b.tif":
        succeed(source, "-o", tmp_path / output)
        succeed(source, "--crop", "33,51,64,47", "--format", output[2:])
    whole = read_picture(tmp_path / "b.tif")
    assert np.array_equal(whole, develop(tmp_path / "b.dng", 16))
    assert np.array_equal(whole, read_picture(tmp_path / "b.dng"))
    assert np.array_equal(read_picture(tmp_path / "a.crop.denoised.tif"), whole[51:98, 33:97])
    assert np.array_equal(
        mosaic_of(tmp_path / "a.crop.denoised.dng"), mosaic_of(tmp_path / "b.dng")[62:128, 50:98]
    )
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages[0].tags["Model"].value == "One"


@pytest.mark.parametrize("pattern", ["GBRG", None])
def test_developing_in_bands_gives_the_pixels_of_the_whole(tmp_path, monkeypatch, pattern):
    source = shot(tmp_path / "a.dng", LIGHT[:157], pattern=pattern)
    whole = read_picture(source)
    monkeypatch.setattr(developing, "_BAND", 45)
    assert np.array_equal(read_picture(source), whole)


def test_profiles_dictionaries_and_a_declared_sensor_serve_raw_files(tmp_path):
    source, profile, atoms = shot(tmp_path / "a.dng"), tmp_path / "p.json", tmp_path / "d.npz"
    succeed("measure", source, "-o", profile, "--crop", "0,0,200,128")
    succeed("learn", source, "-o", atoms, "--preset", "fast")
    assert NoiseModel.load(profile).channel_names[-1] == "green-green"
    assert Dictionary.load(atoms).pictures().shape[-1] == 3
    sensor = "--gain", 0.002 * 3800, "--offset", BLACK.mean(), "--read-noise", 0.008 * 3800
    for options in ("--noise", profile), ("--dictionary", atoms), sensor:
        succeed(source, *options, "--overwrite")
        assert gain_on(source, tmp_path / "a.denoised.dng") > 12
    Image.fromarray(develop(source)).save(tmp_path / "a.png")
    assert "Bayer raw" in run(tmp_path / "a.png", "--noise", profile).refusal()


def test_a_report_and_scores_show_the_developed_picture(tmp_path):
    source, clean = shot(tmp_path / "a.dng"), shot(tmp_path / "clean.dng", gain=0, noise=0)
    options = {"crop": (10, 20, 96, 80), "preset": "fast", "report": tmp_path / "r.html", "reference": clean}
    outcome = denoise_file(source, **options)
    assert outcome.scores.psnr_after > outcome.scores.psnr_before + 5
    assert "96×80 pixels" in outcome.report.read_text(encoding="utf-8")


def test_a_look_on_the_page_has_the_pixels_of_its_command(tmp_path):
    hot = np.random.default_rng(1).random(LIGHT.shape) < 0.002
    source, options = shot(tmp_path / "a.dng", LIGHT + hot), Options(preset="fast")
    picture = read_image(source, ReadOptions(sensor=True)).pictures[0]
    looks = StrengthPreviews(
        picture, fit_picture(picture, options, no_progress, print), options, np.dtype(np.float32)
    )
    output = denoise_file(source, tmp_path / "b.tif", preset="fast", luma_strength=0.5).output
    drawn = looks.draw(0.5, 1, Region(32, 64, 96, 128)).pixels
    assert np.abs(drawn.astype(int) - read_picture(output)[32:96, 64:128]).max() < 2**8


def test_a_batch_keeps_pairs_apart_and_goes_on_after_bad_files(tmp_path):
    sound = shot(tmp_path / "a.dng").read_bytes()
    Image.fromarray(develop(tmp_path / "a.dng")).save(tmp_path / "a.JPG")
    (tmp_path / "b.dng").write_bytes(sound[:-999])
    (tmp_path / "c.NEF").write_bytes(sound.replace(b"\x12\xc6", b"\x12\xd6")[:-999])  # no DNG now
    (tmp_path / "d.CR3").write_bytes(bytes(range(256)) * 9)
    shot(tmp_path / "e.dng", pattern=(0, 0, 1, 1) * 2 + (1, 1, 2, 2) * 2)  # This is a Quad Bayer filter.
    before = names(tmp_path)
    result = finish(start(tmp_path, "--strength", 0, "--quiet"))
    *lines, summary = result.stderr.splitlines()
    assert "2 denoised, 4 failed" in summary
    for line, words in zip(lines, ["cut short", "cut short", "not a raw file", "4×4"], strict=True):
        assert words in line
    run(tmp_path, "--strength", 0, "--format", "png", "--report", tmp_path / "index.html")
    new = {"a.denoised.dng", "a.denoised.JPG", "a.denoised.png", "a.dng.denoised.png", "index.html"}
    assert set(names(tmp_path)) - set(before) == new
    assert "other settings" not in run(tmp_path, "--strength", 0).stderr


def test_a_raw_file_is_never_replaced(tmp_path):
    content = (source := shot(tmp_path / "a.dng")).read_bytes()
    (tmp_path / "b.tif").write_bytes(content)
    for path in source, tmp_path / "b.tif":
        with pytest.raises(FileError, match="never replaced"):
            denoise_file(path, path, overwrite=True)
        assert path.read_bytes() == content
    assert ".dng" in run(source, "-o", tmp_path / "a.nef").refusal()
    Image.new("L", (9, 9)).save(tmp_path / "c.png")
    assert "only a camera raw file" in run(tmp_path / "c.png", "-o", source, "--overwrite").refusal()


def test_without_the_extra_raw_files_are_named_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    source = shot(tmp_path / "a.dng")
    Image.new("L", (9, 9)).save(tmp_path / "c.png")
    assert '".[raw]"' in run(source).refusal()
    assert (
        'passed over: 1. To take them, run in the checkout of denoise: pip install ".[raw]"'
        in run(tmp_path).stderr
    )
