"""Spectra, long movies and diffusion scans are denoised along their long axis."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

from denoise import PRESETS, InputError, denoise, fit
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

MAPS = (
    np.stack([data.camera()[100:164, 200:280], data.coins()[20:84, 20:100], data.brick()[:64, :80]], -1) / 2
)


def cube(bands=40):
    """Three materials, each with a smooth spectrum."""
    return MAPS @ np.exp(-(((np.linspace(0, 1, bands) - np.array([[0.2], [0.5], [0.8]])) / 0.25) ** 2))


def movie(frames=120):
    """Cells that flash and fade on a still background."""
    random, (rows, columns) = np.random.default_rng(1), np.indices((40, 48))
    cells = np.array([np.hypot(rows - y, columns - x) < 4 for y in (9, 29) for x in (8, 24, 40)])
    ages = np.arange(frames) - random.integers(10, frames - 10, (len(cells), 1))
    return (
        60
        + MAPS[:40, :48, 0] / 3
        + np.tensordot(np.where(ages >= 0, 25 * 0.8 ** ages.clip(0), 0).T, cells, 1)
    )


def spectral(noisy, **options):
    return denoise(noisy, channel_axis=-1, **options)


def test_many_redundant_bands_are_joined_by_default_and_few_are_not():
    noisy = with_noise(cube(), 12)
    joined, alone = (decibels(cube(), spectral(noisy, channels=each)) for each in ("auto", "independent"))
    assert joined > alone + 4
    few = noisy[..., ::5]
    assert np.array_equal(spectral(few), spectral(few, channels="independent"))
    assert decibels(cube()[..., ::5], spectral(few, channels="joint")) > alone + 1


def test_each_band_has_its_own_noise_and_dead_bands_do_no_harm():
    sigmas = np.geomspace(2, 30, 40)[np.random.default_rng(0).permutation(40)]
    noisy = with_noise(cube(), sigmas)
    sound = decibels(cube()[..., 3:], spectral(noisy)[..., 3:])
    noisy[..., 0], noisy[..., 1], noisy[..., 2] = 0, 77, cube()[..., 2]
    result = spectral(noisy)
    assert np.array_equal(result[..., :2], noisy[..., :2])
    assert np.abs(result - cube())[..., 2].mean() < 1
    assert decibels(cube()[..., 3:], result[..., 3:]) > sound - 0.5 > 39


def test_photon_counts_keep_their_sum_in_every_band():
    light = 0.5 + cube() / 30
    counts = np.random.default_rng(0).poisson(light).astype(np.float32)
    result = spectral(counts)
    np.testing.assert_allclose(result.mean(axis=(0, 1)), counts.mean(axis=(0, 1)), rtol=0.05)
    assert np.std(result - light) < 0.15 * np.std(counts - light)


def test_a_spot_in_one_band_is_given_back_and_stays_there():
    spot = np.exp(-(np.hypot(*(np.indices(MAPS.shape[:2]) - 30)) ** 2) / 4)
    noisy = with_noise(cube(), 10)
    change = spectral(noisy + 70 * spot[..., None] * (np.arange(40) == 7)) - spectral(noisy)
    kept = change[spot > 0.02].sum(axis=0) / (70 * spot.sum())
    assert kept[7] > 0.7
    assert abs(np.delete(kept, 7).mean()) < 0.02  # Each band alone varies with the noise that is given back.


@pytest.mark.parametrize(("contrast", "blur"), [(40, 0), (300, 0), (300, 0.8)])
def test_markers_that_share_little_stay_independent(contrast, blur):
    markers = gaussian_filter(with_noise(np.zeros((48, 48, 32)), contrast, seed=3), (2, 2, 0))
    noise = gaussian_filter(with_noise(np.zeros(markers.shape), 1), (blur, blur, 0))
    noisy = markers + cube(32)[:48, :48] + 10 * noise / noise.std()
    assert not fit(noisy, channel_axis=-1, preset=replace(PRESETS["fast"], iterations=0))._denoiser.low_ranks


@pytest.mark.parametrize(
    ("clean", "options"), [(cube(), {"axes": "YXC"}), (movie(), {"axes": "TYX", "frames": "joint"})],
    ids=["cube", "movie"],
)  # fmt: skip
def test_crops_threads_dask_and_missing_pixels(clean, options):
    noisy = with_noise(clean, 10)
    model = fit(noisy, **options)
    assert model._denoiser.low_ranks
    whole = model.apply(noisy, workers=1)
    part = np.s_[10:30, 5:35] if options["axes"] == "YXC" else np.s_[:, 10:30, 5:35]
    assert np.array_equal(model.apply(noisy, crop=(5, 10, 30, 20), workers=2), whole[part])
    assert np.array_equal(model.apply(da.from_array(noisy, 50)).compute(), whole)

    valid = np.random.default_rng(2).random(noisy.shape) > 0.03
    result = denoise(np.where(valid, noisy, np.nan), **options)
    assert np.array_equal(np.isfinite(result), valid)
    assert decibels(clean[valid], result[valid]) > decibels(clean, whole) - 1


def test_a_movie_keeps_its_transients_and_does_not_start_them_early():
    clean = movie()
    noisy = with_noise(clean, 15)
    joint, separate = (denoise(noisy, axes="TYX", frames=each) for each in ("joint", "separate"))
    assert decibels(clean, joint) > decibels(clean, separate) + 5
    starts = np.diff(clean, axis=0) > 20
    assert np.diff(joint, axis=0)[starts].mean() > 0.8 * 25
    assert abs((joint - clean)[:-1][starts].mean()) < 0.08 * 25


def test_a_scan_of_twenty_directions_is_cleaner_jointly():
    random = np.random.default_rng(0)
    fibres, probes = (
        gaussian_filter(random.normal(size=(6, 32, 32, 3)), (3, 3, 3, 0)),
        random.normal(size=(20, 3)),
    )
    fibres, probes = (each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (fibres, probes))
    clean = np.moveaxis((60 + MAPS[:32, :32, :1]) * np.exp(-1.5 * (fibres @ probes.T) ** 2), -1, 0)
    noisy = with_noise(clean, 10)
    joint, default = (denoise(noisy, axes="TZYX", frames=each) for each in ("joint", "auto"))
    assert decibels(clean, joint) > decibels(clean, default) + 1


def test_the_error_for_an_ambiguous_cube_names_what_settles_it():
    with pytest.raises(InputError, match="axes="):
        denoise(cube())


def test_three_stains_stay_apart():
    spots = np.zeros((128, 128))
    spots[8::16, 8::16] = 250
    stains = [gaussian_filter(spots, 1.3), GREY[:128, :128] / 4, data.coins()[:128, :128] / 4]
    counts = np.random.default_rng(0).poisson(20 + np.stack(stains, axis=-1)).astype(np.float32)
    assert np.array_equal(denoise(counts), denoise(counts, channels="independent"))
    assert not np.array_equal(denoise(counts), denoise(counts, channels="rgb"))


@pytest.mark.parametrize("sigma", [3, 25, 90])
@pytest.mark.parametrize("photo", [COLOR, data.coffee()[:200, 100:300], data.colorwheel()[:200, :200]])
def test_a_photo_is_not_taken_for_stains(photo, sigma):
    assert len(fit(as_bytes(with_noise(photo, sigma)), strength=0).noise.parts) == 1
