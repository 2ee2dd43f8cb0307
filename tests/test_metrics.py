import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from denoise.metrics import default_range, nominal_range, psnr, ssim

WANG = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}


def pair(shape, white=1.0, dtype=np.float64):
    random = np.random.default_rng(0)
    clean = random.uniform(0.1, 0.9, shape)
    return (white * clean).astype(dtype), (white * (clean + random.uniform(-0.1, 0.1, shape))).astype(dtype)


@pytest.mark.parametrize("shape", [(11, 11), (40, 31, 3), (523, 12), (1100, 14)])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float64, 1)])
def test_scores_equal_scikit_image(shape, dtype, white):
    clean, noisy = pair(shape, white, dtype)
    axis = -1 if len(shape) == 3 else None
    assert psnr(clean, noisy) == pytest.approx(peak_signal_noise_ratio(clean, noisy, data_range=white))
    assert ssim(clean, noisy) == pytest.approx(
        structural_similarity(clean, noisy, data_range=white, channel_axis=axis, **WANG)
    )


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0, 20], np.uint8, (0, 255)),
        ([100, 4000], np.uint16, (0, 4095)),
        ([100, 40000], np.uint16, (0, 65535)),
        ([3, 200], np.int64, (0, 255)),
        ([-1000, 3000], np.int16, (-1000, 3000)),
        ([0.1, 0.8, np.nan], np.float32, (0, 1)),
        ([5, 240], np.float64, (0, 255)),
        ([1e-9, 5e-9], np.float64, (1e-9, 5e-9)),
        ([0, 0], np.float64, (0, 1)),
    ],
)
def test_range_follows_type_and_contents(values, dtype, expected):
    assert nominal_range(np.array(values, dtype)) == expected
    assert default_range(np.array(values, dtype)) == expected[1] - expected[0]


def test_identical_images_score_perfectly():
    clean, _ = pair((20, 20))
    assert (psnr(clean, clean), ssim(clean, clean)) == (math.inf, 1)


def test_missing_pixels_are_left_out():
    clean, noisy = pair((40, 30))
    expected = psnr(clean[5:], noisy[5:]), ssim(clean[5:], noisy[5:])
    noisy[:3], clean[3:5] = np.nan, np.inf
    assert (psnr(clean, noisy), ssim(clean, noisy)) == pytest.approx(expected)


def test_ssim_of_a_stack_is_the_mean_of_its_frames():
    clean, noisy = pair((5, 20, 20))
    frames = np.mean([ssim(a, b) for a, b in zip(clean, noisy, strict=True)])
    assert ssim(clean, noisy, channel_axis=None) == pytest.approx(frames)
    with pytest.raises(ValueError, match="channel_axis"):
        ssim(clean, noisy)


@pytest.mark.parametrize("metric", [psnr, ssim])
def test_unusable_input_is_refused(metric):
    clean, noisy = pair((20, 20))
    with pytest.raises(ValueError, match="same size"):
        metric(clean, noisy[:, :1])
    with pytest.raises(ValueError, match="data_range"):
        metric(clean, noisy, data_range=0)
    with pytest.raises(ValueError, match="nothing to score"):
        metric(clean, noisy * np.nan)
