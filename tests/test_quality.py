"""What the results must look like. The full figures come from the scripts."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from denoise import PRESETS, denoise
from tests.scenes import COLOR, GREY, decibels, with_noise

REFINING = ["fast", "balanced", "best"]


def read(path):
    with Image.open(path) as image:
        return np.array(image)


def mean_on(folder, preset, sigma, given=True):
    scores = []
    for seed, clean in enumerate(map(read, sorted(folder.glob("*.png")))):
        result = denoise(with_noise(clean, sigma, seed), sigma=sigma if given else None, preset=preset)
        scores.append(decibels(clean, result.clip(0, 255)))
    return np.mean(scores)


@pytest.mark.parametrize("clean", [GREY, COLOR], ids=["grey", "colour"])
def test_each_preset_is_cleaner_than_the_one_before(clean):
    noisy = with_noise(clean, 25)
    scores = [decibels(clean, denoise(noisy, sigma=25, preset=preset)) for preset in PRESETS]
    assert scores == sorted(scores)
    assert scores[0] > decibels(clean, noisy) + 7


def test_learning_beats_the_fixed_dictionary():
    noisy, fixed = with_noise(GREY, 25), replace(PRESETS["paper"], iterations=0)
    learned, cosines = (decibels(GREY, denoise(noisy, sigma=25, preset=each)) for each in ("paper", fixed))
    assert learned > cosines + 0.3


@pytest.mark.parametrize("preset", PRESETS)
def test_a_constant_image_is_unchanged(preset):
    for image in np.full((40, 50), 0.3), np.full((40, 50, 3), [200, 30, 90], np.uint8):
        np.testing.assert_allclose(denoise(image, sigma=5, preset=preset), image, rtol=1e-6)


@pytest.mark.parametrize("preset", REFINING)
@pytest.mark.parametrize("slope", [0, 0.4])
def test_flat_areas_and_ramps_come_out_smooth_up_to_the_borders(preset, slope):
    clean = 60 + slope * np.add.outer(np.arange(192) / 2, np.arange(192))
    errors = denoise(with_noise(clean, 25), sigma=25, preset=preset, value_range=(0, 255)) - clean
    border = np.pad(np.zeros((184, 184), bool), 4, constant_values=True)
    assert np.sqrt(np.mean(errors**2)) < 25 / 12
    assert np.sqrt(np.mean(errors[border] ** 2)) < 25 / 8
    assert np.abs(errors).max() < 25


@pytest.mark.parametrize(
    ("preset", "sigma", "least"),
    [("fast", 25, 30.05), ("balanced", 15, 32.7), ("balanced", 50, 27.13), ("best", 25, 30.45)],
)
def test_set12(reference_data, preset, sigma, least):
    assert mean_on(reference_data / "set12", preset, sigma) >= least


def test_set12_without_sigma(reference_data):
    given, blind = (mean_on(reference_data / "set12", "balanced", 25, each) for each in (True, False))
    assert blind > given - 0.05 > 30.25


@pytest.mark.parametrize(
    ("name", "least"), [("cc15", 38.08 - 33.41), ("polyu", 38.65 - 36.19), ("sidd", 37.55 - 23.88)]
)
def test_camera_noise_with_no_settings(reference_data, name, least):
    gains = []
    for path in sorted((reference_data / name).glob("*_real.*")):
        shot, mean = read(path), read(path.with_stem(path.stem[:-4] + "mean"))
        gains.append(decibels(mean, denoise(shot)) - decibels(mean, shot))
    assert np.mean(gains) >= least
    assert min(gains) > (4 if name == "sidd" else 0)


def test_fluorescence_with_no_settings(reference_data):
    shots = sorted((reference_data / "fmd").glob("*_1.png"))
    scores = [decibels(read(path.with_stem(path.stem[:-1] + "mean")), denoise(read(path))) for path in shots]
    assert np.mean(scores) >= 33.8


def test_clean_photographs_are_barely_changed(reference_data):
    images = map(read, sorted((reference_data / "kodak24").glob("*.png")))
    scores = [decibels(image, denoise(image)) for image in images]
    assert np.mean(scores) >= 49
    assert min(scores) >= 42
