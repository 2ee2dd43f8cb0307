import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

from denoise import average_patches, extract_patches


def test_patches_and_their_average_are_scikit_learns():
    random = np.random.default_rng(0)
    image = random.random((13, 17, 3))
    expected = extract_patches_2d(image, (4, 5))
    assert np.array_equal(extract_patches(image, (4, 5)), expected.reshape(len(expected), -1))
    changed = random.random(expected.shape)
    averaged = average_patches(changed.reshape(len(changed), -1), image.shape, (4, 5))
    np.testing.assert_allclose(averaged, reconstruct_from_patches_2d(changed, image.shape))


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([(), (3,)]), st.integers(1, 8))
def test_averaging_undoes_extraction(height, width, channels, stride):
    image = np.random.default_rng(0).random((height, width, *channels))
    patches = extract_patches(image, 8, stride=stride)
    np.testing.assert_allclose(average_patches(patches, image.shape, 8, stride=stride), image)


def test_mistakes_are_named():
    image = np.zeros((20, 20))
    with pytest.raises(ValueError, match="patch_size and stride that"):
        average_patches(extract_patches(image, 4), image.shape, 5)
    with pytest.raises(ValueError, match="gaps"):
        average_patches(extract_patches(image, 4, stride=6), image.shape, 4, stride=6)
    with pytest.raises(ValueError, match="above 0"):
        extract_patches(image, 0)
