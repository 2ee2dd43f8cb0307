"""Bounds, strength, rounding and the brightness of developed photos."""

import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from denoise import denoise, fit
from denoise.steps import bias
from tests.scenes import COLOR, GREY, as_bytes, with_noise

pytestmark = pytest.mark.filterwarnings("ignore:the values are so small")


@pytest.mark.parametrize("sigma", [None, 0.08])
def test_results_stop_where_the_input_piles_up(sigma):
    result = denoise(with_noise(COLOR / 180 - 0.1, 0.08).clip(0, 1), sigma=sigma)
    assert (result.min(), result.max()) == (0, 1)


@pytest.mark.parametrize(
    "image",
    [as_bytes(with_noise(GREY, 50)), np.random.default_rng(0).poisson(GREY / 100)],
    ids=["clipped", "counts"],
)
def test_the_change_goes_to_zero_with_the_strength(image):
    full, faint = (denoise(image, strength=strength, dtype=float) - image for strength in (1, 0.001))
    np.testing.assert_allclose(faint, 0.001 * full, atol=1e-9)
    assert np.array_equal(denoise(image, strength=0.001), image)


def test_luma_strength_zero_keeps_the_brightness():
    noisy = with_noise(COLOR, 15)
    result = denoise(noisy, luma_strength=0)
    np.testing.assert_allclose(result.mean(axis=2), noisy.mean(axis=2), atol=1e-9)
    assert np.std(np.diff(result - COLOR)) < 0.3 * np.std(np.diff(noisy - COLOR))


def test_only_blocks_whose_mean_would_move_are_dithered():
    light = np.where(np.arange(256) < 128, 0.3, 80.3) * np.ones((128, 1))
    counts = np.random.default_rng(0).poisson(light).astype(np.uint16)
    model = fit(counts)
    whole, exact = model.apply(counts), model.apply(counts, dtype=float)
    assert np.array_equal(whole[:, 128:], exact[:, 128:].round())
    assert whole[:, :96].mean() == pytest.approx(exact[:, :96].mean(), rel=0.01)
    assert np.abs(whole - exact).max() < 1
    assert np.array_equal(model.apply(counts, crop=(13, 7, 40, 50)), whole[7:57, 13:53])


def test_the_dither_keeps_each_pixels_mean_over_time_on_dask_too():
    counts = np.random.default_rng(0).poisson(0.3, (20, 32, 32)).astype(np.uint8)
    model = fit(counts, channel_axis=None, preset="fast")
    result = model.apply(counts)
    assert result.mean(axis=0).std() < counts.mean(axis=0).std()
    assert np.array_equal(model.apply(da.from_array(counts)).compute(), result)


def developed(light):
    light = light.clip(0, 1)
    return np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)


@pytest.mark.parametrize("light", [0.01, 0.05, 0.3, 0.9])
@pytest.mark.parametrize("sigma", [0.003, 0.02, 0.06])
def test_the_table_finds_the_true_value(light, sigma):
    shown = developed(np.random.default_rng(0).normal(light, sigma, 200_000))
    shift = bias._look_up(shown.mean(keepdims=True), shown.std(keepdims=True))[0]
    assert shown.mean() + shift == pytest.approx(developed(np.array(light)), abs=0.01)


def test_a_developed_photo_gets_its_brightness_back():
    light = 0.02 + 0.15 * (COLOR / 255) ** 2
    # Demosaicing leaves colour noise coarser than that of brightness.
    draws = np.random.default_rng(0).normal(size=(2, *light.shape))
    noise = gaussian_filter(draws[0], (0.9, 0.9, 0)) * 2.2 + 0.6 * gaussian_filter(
        draws[1][..., :1], (0.5, 0.5, 0)
    )
    photo, truth = as_bytes(255 * developed(light + 0.2 * np.sqrt(light) * noise)), 255 * developed(light)
    assert photo.mean() < truth.mean() - 3
    assert denoise(photo).mean() == pytest.approx(truth.mean(), abs=1)
