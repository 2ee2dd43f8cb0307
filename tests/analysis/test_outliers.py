import numpy as np
import pytest
from skimage import data
from sklearn.metrics import roc_auc_score

from denoise.analysis.outliers import find_outliers, pixel_errors
from denoise.analysis.patch_model import fit_patch_model
from denoise.files import read_picture
from scripts.analysis_hot_pixels import detect, plant


def positions(hot_pixels):
    return set(hot_pixels[["x", "y"]].tolist())


def test_convolution_equals_the_mean_error_over_all_covering_patches():
    image = data.camera()[100:230, 200:224, None]  # taller than one strip
    model = fit_patch_model(image, np.random.default_rng(0))
    plane = model.levels.normalize(image[..., 0])
    padded = np.pad(plane, 7, mode="reflect").astype(float)
    total = np.zeros_like(padded)
    for top, left in np.ndindex(len(padded) - 7, padded.shape[1] - 7):
        patch = padded[top : top + 8, left : left + 8].ravel()
        centred = patch - patch.mean() - model.mean
        error = centred - centred @ model.projection @ model.basis.T
        total[top : top + 8, left : left + 8] += error.reshape(8, 8)
    np.testing.assert_allclose(pixel_errors(plane, model, 2), total[7:-7, 7:-7] / 64, atol=1e-5)


@pytest.mark.parametrize("name", ["01", "02", "05"])
def test_map_and_list_find_hot_pixels_under_heavy_noise(reference_data, name):
    clean = read_picture(reference_data / "set12" / f"{name}.png")
    image, hot = plant(clean, 25, 0.005, seed=100)
    outliers, listed = detect(image)
    correct = hot[listed["y"], listed["x"]]
    assert roc_auc_score(hot.ravel(), outliers.ravel()) >= 0.98
    assert correct.mean() > 0.97
    clear_of_the_noise = hot & (clean <= 255 - 7 * 25)
    assert clear_of_the_noise[listed["y"], listed["x"]].sum() > 0.75 * clear_of_the_noise.sum()


@pytest.mark.parametrize(("smear", "recall"), [(False, 0.95), (True, 0.6)])
def test_list_finds_hot_pixels_in_one_channel_of_a_real_shot(reference_data, smear, recall):
    shot = read_picture(reference_data / "cc15" / "d800_iso3200_1_real.png")
    image, hot = plant(shot, 0, 0.0003, seed=100, smear=smear)
    listed = detect(image)[1]
    correct = hot[listed["y"], listed["x"]]
    assert correct.mean() > 0.97
    assert correct.sum() > recall * hot.sum()
    assert (image[listed["y"], listed["x"], listed["channel"]][correct] == 255).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: data.camera(),
        lambda rng: data.grass(),
        lambda rng: data.astronaut(),
        lambda rng: data.camera() + rng.normal(0, 25, (512, 512)),
        lambda rng: rng.normal(0, 25, (400, 400, 3)).clip(0).round(),
        lambda rng: rng.poisson(data.camera() / 25),
        lambda rng: rng.poisson(0.05, (400, 400)),
    ],
    ids=["clean", "texture", "colour", "gaussian", "clipped at black", "photons", "few photons"],
)
def test_list_is_nearly_empty_without_hot_pixels(make):
    outliers, listed = detect(np.atleast_3d(make(np.random.default_rng(0))))
    assert len(listed) < 1e-4 * outliers.size


def test_dark_frame_gives_mild_and_extreme_hot_pixels_even_on_its_borders():
    frame = np.random.default_rng(0).normal(500, 4, (90, 120, 1)).astype(np.uint16)
    planted = {(0, 0): 65535, (119, 40): 9000, (60, 89): 700, (50, 50): 30000, (62, 50): 600}
    for (x, y), value in planted.items():
        frame[y, x] = value
    listed = detect(frame)[1]
    assert positions(listed) == set(planted)
    np.testing.assert_allclose(
        listed["excess"] + 500, sorted(planted.values(), reverse=True), atol=10, rtol=0
    )


def test_speck_on_a_blank_frame_is_found_though_the_sample_misses_it():
    frame = np.zeros((1500, 1500, 1), np.uint8)
    frame[700, 900] = 200
    assert positions(detect(frame)[1]) == {(900, 700)}


def test_pixel_that_is_hot_in_every_channel_is_listed_once_and_a_line_not_at_all():
    image = np.random.default_rng(0).normal(60, 3, (100, 100, 3))
    image[20, 70] = 200, 250, 220
    image[range(40, 90), range(10, 60)] = 250
    listed = find_outliers(image, fit_patch_model(image, np.random.default_rng(0)), 1)[1]
    assert listed[["x", "y", "channel"]].tolist() == [(70, 20, 1)]
