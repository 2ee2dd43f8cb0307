"""Joint frames (3-D denoising). The full figures come from scripts/frames.py."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from skimage import data

from denoise import denoise, fit
from denoise.execute import blocks
from denoise.files import windows
from denoise.image import runs
from denoise.noise.synthetic import add_noise
from denoise.presets import PRESETS
from tests.cli.running import run, succeed
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

PAN = np.stack([GREY[30:110, 3 * at : 3 * at + 96] for at in range(8)])
VOLUME = 128 + 70 * np.tanh(60 * gaussian_filter(np.random.default_rng(0).normal(size=(24, 48, 48)), 3))


def both(noisy, **options):
    options = {"channel_axis": None, "sigma": 25} | options
    return [denoise(noisy, frames=frames, **options) for frames in ("separate", "joint")]


def gain(clean, noisy, **options):
    separate, joint = both(noisy, **options)
    return decibels(clean, joint) - decibels(clean, separate)


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(runs, "_LONGEST", 10)


@pytest.mark.parametrize("preset", ["paper", "fast", "balanced"])
def test_a_pan_is_followed(preset):
    assert gain(PAN, with_noise(PAN, 25), preset=preset) > 3


def test_colour_and_correlated_noise_gain_too():
    clean = np.stack([COLOR[2 * at : 2 * at + 80, :96] for at in range(5)])
    assert gain(clean, with_noise(clean, 25), channel_axis=-1) > 2.5
    grainy = np.stack([add_noise(frame, 12, kind="correlated", seed=at) for at, frame in enumerate(clean)])
    assert gain(clean, grainy, channel_axis=-1, sigma=None) > 2


@pytest.mark.parametrize("depth_axis", [None, 0])
def test_unrelated_pictures_lose_nothing(depth_axis):
    pictures = data.camera()[100:], data.coins(), data.brick(), data.text(), data.moon()[40:, 90:]
    clean = np.stack([each[20:132, 150:262] for each in pictures])
    assert gain(clean, with_noise(clean, 25), depth_axis=depth_axis) > -0.1


@pytest.mark.parametrize("width", [0.3, 1, 2])
@pytest.mark.parametrize("contrast", [0, 0.3])
def test_a_flash_stays_in_its_frame(width, contrast):
    rows, columns = np.indices((96, 96)) % 32 - 16
    spots, near = (
        80 * np.exp(-(rows**2 + columns**2) / 2 / width**2),
        np.hypot(rows, columns) <= 3 * width + 1,
    )
    noisy = with_noise(np.repeat([contrast * GREY[:96, :96]], 7, axis=0), 10)
    model = fit(noisy, sigma=10, channel_axis=None, frames="joint")
    dark = model.apply(noisy)
    noisy[3] += spots
    shares = (model.apply(noisy) - dark)[:, near].sum(axis=1) / spots.sum()
    assert shares[3] > 0.85
    assert np.abs(np.delete(shares, 3)).max() < 0.05


def test_a_noisy_frame_is_helped_and_spoils_no_other():
    sigma = np.broadcast_to(np.array([5, 5, 5, 60, 5, 5, 60, 5])[:, None, None], PAN.shape)
    separate, joint = both(with_noise(PAN, sigma), sigma=sigma)
    gains = [
        decibels(*pair) - decibels(pair[0], alone) for *pair, alone in zip(PAN, joint, separate, strict=True)
    ]
    assert min(gains) > 1.5
    assert gains[3] > 5


def test_flicker_is_kept():
    clean = PAN + np.array([0, 9, -6, 2, 0, 1, -1, 0])[:, None, None]
    noisy = with_noise(clean, 25)
    result = both(noisy)[1]
    np.testing.assert_allclose(result.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), atol=0.5)


def test_missing_pixels_stay_and_do_not_reach_other_frames():
    noisy = with_noise(PAN, 25)
    noisy[3, 20:60, 30:70] = noisy[6] = np.nan
    valid = ~np.isnan(noisy)
    separate, joint = both(noisy)
    assert np.array_equal(np.isnan(joint), ~valid)
    assert decibels(PAN[2, 20:60, 30:70], joint[2, 20:60, 30:70]) > decibels(
        PAN[2, 20:60, 30:70], separate[2, 20:60, 30:70]
    )
    masked = denoise(np.where(valid, noisy, 999), mask=valid, sigma=25, channel_axis=None, frames="joint")
    assert np.array_equal(masked[valid], joint[valid])


@pytest.mark.parametrize("kind", ["copies", "interpolated", "fixed pattern"])
def test_noise_that_frames_share_is_not_taken_for_the_picture(kind):
    clean, noise = np.repeat(PAN[:1], 8, axis=0), with_noise(np.zeros(PAN.shape), 1)
    shared = {
        "copies": noise[::2].repeat(2, axis=0),
        "interpolated": gaussian_filter1d(noise, 0.8, axis=0, mode="wrap"),
        "fixed pattern": noise + noise[0].T.reshape(noise[0].shape),
    }[kind]
    assert gain(clean, clean + 25 * shared / shared.std()) > -0.1


def test_a_volume_is_joint_by_default_along_any_axis_and_has_no_streaks(short_runs):
    noisy = with_noise(VOLUME, 20)
    result = denoise(noisy, sigma=20, depth_axis=0)
    assert decibels(VOLUME, result) > decibels(VOLUME, denoise(noisy, sigma=20, channel_axis=None)) + 2
    assert np.array_equal(
        denoise(noisy.transpose(1, 2, 0), sigma=20, depth_axis=-1), result.transpose(1, 2, 0)
    )
    # A streak is an error that changes more from slice to slice than within one.
    across, within = ((np.diff(result - VOLUME, axis=axis) ** 2).mean(axis=(1, 2)) for axis in (0, 1))
    assert across.max() < 2 * within.mean()


def test_a_model_of_a_volume_serves_one_slice():
    noisy = with_noise(VOLUME[:6], 20)
    joint, separate = (fit(noisy, sigma=20, depth_axis=0, frames=each) for each in ("auto", "separate"))
    assert np.array_equal(joint.apply(noisy[2]), separate.apply(noisy)[2])


def test_of_time_and_depth_only_depth_is_mixed_unless_asked():
    noisy = with_noise(np.repeat([VOLUME[:5]], 4, axis=0), 20)
    models = [
        fit(noisy, sigma=20, channel_axis=None, depth_axis=1, frames=each) for each in ("auto", "joint")
    ]
    assert np.array_equal(models[0].apply(noisy)[1], models[0].apply(noisy[1]))
    scores = [decibels(VOLUME[:5], model.apply(noisy)[1]) for model in models]
    assert scores[1] > scores[0]


def test_threads_crops_and_dask_give_the_same_pixels(short_runs, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 100)
    scene = np.tile(GREY[40:64], 7)
    noisy = as_bytes(with_noise([scene[:, 5 * at : 5 * at + 1200] // 8 for at in range(13)], 3))
    model = fit(noisy, sigma=3, channel_axis=None, frames="joint", preset="fast")
    whole = model.apply(noisy, workers=1)
    assert np.array_equal(model.apply(noisy, crop=(490, 3, 41, 9), workers=3), whole[:, 3:12, 490:531])
    lazy = model.apply(da.from_array(noisy, (3, 10, 333)))
    assert min(lazy.numblocks[0], lazy.numblocks[2]) > 1
    assert np.array_equal(lazy.compute(), whole)


def test_the_command_joins_depth_streamed_or_not(tmp_path, short_runs, monkeypatch):
    source = tmp_path / "cells.tif"
    noisy = as_bytes(with_noise(np.stack([VOLUME[:14], 255 - VOLUME[:14]], axis=1), 20))
    tifffile.imwrite(source, noisy, imagej=True, metadata={"axes": "ZCYX"})
    assert "frames joint" in succeed(source, "--sigma", 20).stdout
    whole = tifffile.imread(tmp_path / "cells.denoised.tif")
    assert np.array_equal(whole[:, 0], denoise(noisy[:, 0], sigma=20, depth_axis=0))
    monkeypatch.setattr(windows, "LARGE", 0)
    assert succeed(source, "--sigma", 20, "--overwrite", "--json").records[0]["joint"]
    assert np.array_equal(tifffile.imread(tmp_path / "cells.denoised.tif"), whole)


@pytest.mark.parametrize("is_alike", [True, False])
def test_the_summary_points_to_joint_where_frames_are_alike(tmp_path, is_alike):
    clean = PAN[:3] if is_alike else [PAN[0], data.brick()[:80, :96], data.text()[:80, :96]]
    np.save(tmp_path / "a.npy", with_noise(clean, 10))
    summary = succeed(tmp_path / "a.npy", "--axes", "TYX", "--sigma", 10).stdout
    assert "frames joint" not in summary.splitlines()[0]
    assert ("--frames joint" in summary) == is_alike


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": "all"}, "auto, joint or separate"),
        ({"depth_axis": 3}, "depth_axis=3 does not fit"),
        ({"depth_axis": 0, "channel_axis": -1}, "beside rows, columns and channels"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        denoise(np.zeros((4, 8, 3)), **options)


@pytest.mark.parametrize("sigma", [20, None])
def test_magnitudes_lose_their_bias(sigma):
    clean = np.repeat([np.repeat([0, 30, 60, 200], 24) * np.ones((64, 1))], 6, axis=0)
    noisy = np.hypot(with_noise(clean, 20), with_noise(0 * clean, 20, seed=1))
    means = (
        denoise(noisy, sigma=sigma, depth_axis=0, rician=True).reshape(-1, 4, 24)[..., 4:-4].mean(axis=(0, 2))
    )
    assert noisy[..., :24].mean() > 24
    np.testing.assert_allclose(means, [0, 30, 60, 200], atol=2)


def test_signed_values_are_not_magnitudes(tmp_path):
    np.save(tmp_path / "a.npy", with_noise(np.zeros((40, 40)), 1))
    result = run(tmp_path / "a.npy", "--rician")
    assert result.status == 1
    assert "leave out --rician" in result.stderr


def test_still_repeats_that_flicker_come_close_to_their_mean():
    """Neither motion that is not there nor each frame's own coarse noise may be left in them."""
    gains = np.array([0.9, 1.1, 0.95, 1.05])[:, None, None]
    scene = GREY[:128, :128] / 2
    noisy = with_noise(gains * scene, 25)
    of_mean = gains * denoise(noisy.mean(axis=0), sigma=12.5)
    assert decibels(gains * scene, both(noisy)[1]) > decibels(gains * scene, of_mean) - 0.6


@pytest.mark.parametrize("speed", [0, 2])
def test_a_faint_pan_is_not_taken_for_a_still_scene(speed):
    noisy = with_noise([GREY[:96, speed * at :][:, :96] / 3 for at in range(4)], 25)
    recipe = fit(noisy, sigma=25, channel_axis=None, frames="joint")._denoiser.pipelines[0].joint.recipe
    assert (recipe == PRESETS["balanced"].repeats) == bool(speed)


def test_a_faint_broad_flash_is_kept():
    flash = 6 * np.exp(-((np.indices((96, 96)) - 48) ** 2).sum(axis=0) / 2 / 8**2)
    noisy = with_noise(np.zeros((6, 96, 96)), 10)
    model = fit(noisy, sigma=10, channel_axis=None, frames="joint")
    change = model.apply(noisy + np.eye(6)[3, :, None, None] * flash) - model.apply(noisy)
    assert change[3, 28:68, 28:68].sum() > 0.75 * flash.sum()


def test_a_burst_that_shifts_far_is_lined_up():
    scene, corners = data.camera()[40:240, 150:390], [(0, 0), (30, 5), (8, 41), (38, 37), (20, 22)]
    clean = np.array([scene[top : top + 150, left : left + 180] for top, left in corners])
    noisy = with_noise(clean, 25)
    model = fit(noisy, axes="TYX", frames="joint")
    joint = model.apply(noisy)
    assert decibels(clean, joint) > decibels(clean, denoise(noisy, axes="TYX")) + 1.5
    assert np.array_equal(model.apply(noisy, crop=(100, 60, 40, 30)), joint[:, 60:90, 100:140])


@pytest.mark.parametrize("tails", [1, 1.6], ids=["gaussian", "heavy"])
def test_peaks_of_blotchy_noise_do_not_come_back_as_spots(tails):
    blotches = gaussian_filter(with_noise(np.zeros((6, 128, 128)), 1), (0, 1, 1))
    blotches = np.sign(blotches) * np.abs(blotches) ** tails
    noisy = GREY[:128, :128] + 10 * blotches / blotches.std()
    joint, separate = (
        denoise(noisy, axes="TYX", frames=each) - GREY[:128, :128] for each in ("joint", "separate")
    )
    assert np.sum(np.abs(joint) > 25) <= np.sum(np.abs(separate) > 25)
