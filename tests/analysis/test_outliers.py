import numpy as np
import pytest
from skimage import data
from sklearn.metrics import roc_auc_score

from denoise.analysis import analyze
from denoise.analysis.outliers import pixel_errors
from denoise.analysis.patch_model import fit_patch_model
from denoise.files import read_picture
from scripts.defective import with_impulses
from tests.scenes import with_noise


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
    image = with_impulses(with_noise(clean, 25), 0.005, (255,))
    hot, analysis = image == 255, analyze(image)
    assert roc_auc_score(hot.ravel(), analysis.outliers.ravel()) >= 0.98
    assert hot[analysis.defects].mean() > 0.97
    assert analysis.defects[hot & (clean <= 255 - 7 * 25)].mean() > 0.75


def test_list_gives_each_excess_with_the_largest_first():
    frame = np.random.default_rng(0).normal(500, 4, (90, 120)).astype(np.uint16)
    planted = {(0, 0): 65535, (50, 50): 30000, (119, 40): 9000, (20, 20): 0, (60, 89): 700, (62, 50): 600}
    for (x, y), value in planted.items():
        frame[y, x] = value
    listed = analyze(frame).hot_pixels
    assert listed[["x", "y"]].tolist() == list(planted)
    np.testing.assert_allclose(listed["excess"] + 500, list(planted.values()), atol=10, rtol=0)


def test_speck_on_a_blank_frame_is_found_though_the_sample_misses_it():
    frame = np.zeros((1500, 1500), np.uint8)
    frame[700, 900] = 200
    assert analyze(frame, notify=lambda notice: None).hot_pixels[["x", "y"]].tolist() == [(900, 700)]


def test_pixel_that_is_hot_in_every_channel_is_listed_once_and_a_long_line_not_at_all():
    image = np.random.default_rng(0).normal(60, 3, (100, 100, 3))
    image[20, 70] = 200, 250, 220
    image[range(25, 95), range(10, 80)] = 250
    assert analyze(image).hot_pixels[["x", "y", "channel"]].tolist() == [(70, 20, 1)]
