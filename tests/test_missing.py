"""Missing pixels stay where they are, and do not disturb their neighbours."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from denoise import denoise
from tests.scenes import COLOR, GREY, as_bytes, decibels, with_noise

NOISY = with_noise(GREY, 15)
MISSING = np.random.default_rng(1).random(GREY.shape) < 0.002
MISSING[110:150, 100:140] = MISSING[:, :5] = True


def test_neighbours_lose_only_the_context_that_is_missing():
    result, near = (
        denoise(np.where(MISSING, np.nan, NOISY)),
        binary_dilation(MISSING, iterations=3) & ~MISSING,
    )
    assert np.array_equal(np.isnan(result), MISSING)
    whole, far = denoise(NOISY), ~near & ~MISSING
    assert decibels(GREY[near], result[near]) > decibels(GREY[near], whole[near]) - 1.2
    assert decibels(GREY[far], result[far]) > decibels(GREY[far], whole[far]) - 0.1


@pytest.mark.parametrize(
    ("filler", "how"), [(-np.inf, "alone"), (-9999, "mask"), (1e300, "mask"), (0, "masked array")]
)
def test_what_lies_under_a_hole_is_kept_and_never_read(filler, how):
    image = np.where(MISSING, filler, NOISY)
    if how == "masked array":
        result = denoise(np.ma.masked_array(image, MISSING))
        assert np.array_equal(result.mask, MISSING)
    else:
        result = denoise(image, mask=~MISSING if how == "mask" else None)
    expected = np.where(MISSING, filler, denoise(np.where(MISSING, np.nan, NOISY)))
    assert np.array_equal(np.ma.getdata(result), expected)


def test_colour_under_zero_alpha_does_not_bleed():
    noisy, alpha = as_bytes(with_noise(COLOR, 15)), np.where(MISSING, 0, 200).astype(np.uint8)
    painted = np.where(MISSING[..., None], np.uint8([255, 0, 255]), noisy)
    plain, other = (denoise(np.dstack([image, alpha]), channels="rgb") for image in (noisy, painted))
    assert np.array_equal(plain[~MISSING], other[~MISSING])
    assert np.array_equal(plain[..., 3], alpha)


def test_one_wild_value_does_not_spread():
    image = NOISY.astype(np.float32)
    image[50, 50] = -3e38
    result = denoise(image)
    assert result[50, 50] == image[50, 50]
    result[50, 50] = GREY[50, 50]
    assert decibels(GREY, result) > decibels(GREY, denoise(NOISY)) - 0.1


@pytest.mark.parametrize(
    "image", [NOISY[:6, :6], np.full((64, 64), 255, np.uint8), np.full((64, 64), np.nan)]
)
def test_where_noise_cannot_be_estimated_the_input_comes_back_with_a_message(image):
    with pytest.warns(UserWarning, match="cannot be estimated"):
        assert np.array_equal(denoise(image), image, equal_nan=True)
