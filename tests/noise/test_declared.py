"""Noise that the user knows, and the map of the noise that is assumed."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest

from denoise import PRESETS, NoiseModel, denoise, denoise_file, estimate_noise, fit
from denoise.execute import blocks
from tests.scenes import COLOR, GREY, decibels, with_noise

RAMP = np.broadcast_to(np.linspace(3, 40, GREY.shape[1]), GREY.shape)
UNEVEN = with_noise(GREY, RAMP)
SENSOR = {"gain": 2.5, "offset": 100, "read_noise": 3}


def shot(photons):
    random = np.random.default_rng(0)
    return 2.5 * random.poisson(photons) + random.normal(100, 3, photons.shape)


def test_an_array_of_deviations_beats_any_one_sigma():
    single = max(decibels(GREY, denoise(UNEVEN, sigma=sigma)) for sigma in (20, 25, 30))
    assert decibels(GREY, denoise(UNEVEN, sigma=RAMP)) > single + 1


def test_an_even_array_is_like_its_number():
    noisy = with_noise(COLOR, 20)
    assert decibels(denoise(noisy, sigma=20), denoise(noisy, sigma=np.full(GREY.shape, 20))) > 60


def test_an_array_serves_crops_and_dask(monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_SIDE", 64)
    noisy, ramp = np.tile(UNEVEN[:40], 5), np.tile(RAMP[:40], 5)
    model = fit(noisy, sigma=ramp, preset="fast")
    whole, lazy = model.apply(noisy), denoise(da.from_array(noisy), sigma=da.from_array(ramp), preset="fast")
    assert np.array_equal(model.apply(noisy, crop=(501, 3, 50, 20)), whole[3:23, 501:551])
    assert lazy.numblocks[1] > 1
    assert np.array_equal(lazy.compute(), whole)


@pytest.mark.parametrize(("sigma", "cause"), [(RAMP[1:], "sigma must have the shape"), (-RAMP, "0 or more")])
def test_a_wrong_array_is_refused(sigma, cause):
    with pytest.raises(ValueError, match=cause):
        denoise(UNEVEN, sigma=sigma)


@pytest.mark.parametrize("clean", [GREY, COLOR], ids=["grey", "colour"])
@pytest.mark.parametrize("peak", [2, 60])
def test_a_sensors_law_beats_one_sigma_and_keeps_the_mean(clean, peak):
    photons = clean * (peak / 255)
    noisy = shot(photons)
    # With the detail step, one σ does as well in colour at two photons, and hides what stabilisation earns.
    preset = replace(PRESETS["balanced"], detail=0 if peak < 5 else 1)
    declared, single = (
        (denoise(noisy, preset=preset, **given) - 100) / 2.5
        for given in ({"noise": NoiseModel.from_sensor(**SENSOR)}, {"sigma": np.std(noisy - 2.5 * photons)})
    )
    assert decibels(photons, declared) > decibels(photons, single)
    assert declared.mean() == pytest.approx((noisy.mean() - 100) / 2.5, rel=0.003)


def test_files_take_the_same_sensor(tmp_path):
    np.save(tmp_path / "shot.npy", noisy := shot(GREY / 10))
    result = np.load(denoise_file(tmp_path / "shot.npy", **SENSOR).output)
    assert np.array_equal(result, denoise(noisy, noise=NoiseModel.from_sensor(**SENSOR)))
    for wrong, cause in (
        ({"offset": 3}, "give its gain"),
        ({"gain": 1, "sigma": 2}, "not both"),
        ({"gain": -1}, "0 or more"),
    ):
        with pytest.raises(ValueError, match=cause):
            denoise_file(tmp_path / "shot.npy", overwrite=True, **wrong)


def test_the_map_follows_the_noise_and_a_summary_replaces_it():
    found = fit(UNEVEN, strength=0).noise_map(UNEVEN)
    assert found.shape == UNEVEN.shape
    assert np.median(np.abs(found / RAMP - 1)) < 0.1
    np.testing.assert_allclose(fit(UNEVEN, sigma=RAMP).noise_map(UNEVEN)[:, 8:-8], RAMP[:, 8:-8], rtol=0.02)
    even = estimate_noise(with_noise(GREY, 20))
    np.testing.assert_allclose(fit(UNEVEN, noise=even).noise_map(UNEVEN), even.sigma, rtol=1e-5)


@pytest.mark.parametrize("noise", [None, NoiseModel.from_sensor(**SENSOR)], ids=["read", "declared"])
def test_the_map_includes_the_brightness_curve(noise):
    photons = np.broadcast_to(np.linspace(2, 200, 256), (128, 256))
    model = fit(shot(photons), noise=noise, strength=0)
    found = model.noise_map(shot(photons))
    np.testing.assert_allclose(found.mean(axis=0)[16:], np.sqrt(2.5**2 * photons[0, 16:] + 9), rtol=0.08)
    assert np.array_equal(model.noise_map(da.from_array(shot(photons))).compute(), found)
