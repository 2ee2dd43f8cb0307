"""Noise with a direction, areas without noise, and a sensor's noise under busy texture."""

import json
import warnings

import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, rotate
from skimage import data

from denoise import InputError, NoiseModel, denoise, estimate_noise, fit
from denoise.image.layout import Layout
from denoise.noise.curves import BrightnessCurve
from denoise.noise.line import fit_line
from denoise.noise.model import FullSpectrumNoise
from denoise.noise.sampling import take_sample
from tests.scenes import as_bytes, decibels, with_noise

SCENE = data.coins()[:256, 64:320].astype(float)
FADING = np.exp(-np.arange(16) / 3)
KERNELS = {"rows": 7 * FADING[None], "columns": 7 * FADING[:, None], "diagonal": 7 * np.diag(FADING)}
DISC = np.hypot(*(np.indices(SCENE.shape) - 128)) < 96


def through(gains, image):
    return np.fft.ifft2(np.fft.fft2(image) * gains).real


def smeared(direction, seed=0):
    """Noise, and the gain by which it was made from white noise at each frequency."""
    gains = np.abs(np.fft.fft2(KERNELS[direction], SCENE.shape))
    return through(gains, with_noise(np.zeros(SCENE.shape), 1, seed)), gains


def has_direction(model):
    return isinstance(model.parts[0], FullSpectrumNoise)


@pytest.mark.parametrize("direction", KERNELS)
def test_smeared_noise_is_removed_nearly_as_if_its_spectrum_were_known(direction):
    noise, gains = smeared(direction)
    noisy = SCENE + noise
    known = decibels(SCENE, through(gains, denoise(through(1 / gains, noisy), sigma=1)))
    assert (
        decibels(SCENE, denoise(noisy, noise=NoiseModel.from_sample(smeared(direction, 1)[0]))) > known - 0.3
    )
    model = fit(noisy)
    assert has_direction(model.noise)
    assert decibels(SCENE, model.apply(noisy)) > known - 1


def test_directional_noise_gives_the_same_pixels_in_crops_threads_and_dask():
    noisy = SCENE + smeared("rows")[0]
    model = fit(noisy, preset="fast")
    whole = model.apply(noisy, workers=1)
    assert np.array_equal(model.apply(noisy, crop=(130, 70, 50, 40), workers=2), whole[70:110, 130:180])
    assert np.array_equal(model.apply(da.from_array(noisy, 128)).compute(), whole)


def fibres(angle):
    streaks = gaussian_filter(np.random.default_rng(1).normal(size=(400, 400)), (14, 0.9))
    return 120 + 20 * rotate(streaks / streaks.std(), angle, reshape=False)[72:328, 72:328]


@pytest.mark.parametrize(
    "clean", [data.text()[:, :256], data.grass()[:256, :256], data.brick()[:256, :256], fibres(0),
    fibres(40)],
    ids=["text", "grass", "brick", "fibres", "slanted fibres"],
)  # fmt: skip
def test_texture_with_a_direction_is_not_taken_for_noise(clean):
    noisy = with_noise(clean, 6)
    model = fit(noisy)
    assert not has_direction(model.noise)
    assert decibels(clean, model.apply(noisy)) > decibels(clean, noisy)


def test_a_sample_of_noise_keeps_coarse_blotches_and_ignores_its_mean():
    blotches = gaussian_filter(with_noise(np.zeros((2, 256, 256)), 1), (0, 5, 5), mode="wrap")
    first, second = 12 * blotches / blotches.std() + with_noise(np.zeros((2, 256, 256)), 2, seed=1)
    model = NoiseModel.from_sample(first + 1000)
    assert model.sigma == pytest.approx(12.2, rel=0.15)
    clean = np.full((256, 256), 100.0)
    assert np.std(denoise(clean + second, noise=model, value_range=(0, 255))) < 0.6 * second.std()


@pytest.mark.parametrize(
    "sample", [np.zeros((64, 64)), with_noise(np.zeros((3, 3)), 1)], ids=["constant", "tiny"]
)
def test_a_sample_that_shows_no_noise_is_refused(sample):
    with pytest.raises(InputError):
        NoiseModel.from_sample(sample)


def test_a_full_spectrum_is_saved_whole_and_only_it_needs_format_2(tmp_path):
    noise = smeared("diagonal")[0]
    for version, model in enumerate([estimate_noise(with_noise(SCENE, 9)), NoiseModel.from_sample(noise)], 1):
        model.save(path := tmp_path / f"{version}.json")
        assert json.loads(path.read_text(encoding="utf-8"))["version"] == version
    first, second = (denoise(SCENE + noise, noise=each, preset="fast") for each in (model, path))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("value", [0, 16, 255])
@pytest.mark.parametrize(
    "inside", [DISC, np.indices(SCENE.shape)[0] // 40 % 6 > 0], ids=["mask", "letterbox"]
)
def test_an_area_without_noise_stays_as_it_is_and_does_not_count(inside, value):
    noisy = np.where(inside, as_bytes(with_noise(0.6 * SCENE + 50, 10)), np.uint8(value))
    model = fit(noisy)
    result = model.apply(noisy)
    assert (result[~inside] == value).all()
    assert model.noise.sigma == pytest.approx(10, rel=0.1)
    clean = (0.6 * SCENE + 50)[inside]
    assert decibels(clean, result[inside]) > decibels(clean, denoise(noisy, mask=inside)[inside]) - 0.3


def test_zeros_among_photon_counts_are_data():
    light = 0.15 + SCENE / 200
    counts = np.random.default_rng(0).poisson(light).astype(np.float32)
    result = denoise(counts)
    assert (result[counts == 0] > 0).mean() > 0.99
    assert result.mean() == pytest.approx(light.mean(), rel=0.02)


@pytest.mark.parametrize("texture", [data.gravel, data.grass, data.camera])
def test_texture_does_not_lift_a_sensors_line(texture):
    random, light = np.random.default_rng(0), 20 + 2000 * (gaussian_filter(texture() / 255, 0.8)) ** 2.2
    shot = random.normal(8 * random.poisson(light / 8), 12)
    line = fit_line(take_sample(Layout.of(shot, "auto", "auto").image(shot), slice(0, 1), 0))
    values = np.quantile(light, [0.1, 0.5, 0.9])
    np.testing.assert_allclose(np.sqrt(line.variances(values)), np.sqrt(8 * values + 144), rtol=0.12)


def test_fitting_smeared_noise_warns_of_nothing():
    with warnings.catch_warnings(action="error"):
        assert estimate_noise(SCENE + smeared("columns")[0]).sigma == pytest.approx(10, rel=0.2)


def test_a_noise_model_far_below_the_pictures_contrast_is_set_aside(monkeypatch):
    rounding_errors = BrightnessCurve(np.array([0.0, 255.0]), np.array([1e-10, 1e-8]))
    monkeypatch.setattr("denoise.noise.fit._physical_model", lambda found, is_clipped: rounding_errors)
    assert estimate_noise(with_noise(SCENE, 10)).sigma == pytest.approx(10, rel=0.1)
