import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from denoise._kernels.convolution import FlatPlanes, Layer, doubled

sides = st.integers(5, 40)


def flat(image):
    planes = FlatPlanes.empty(*image.shape)
    planes.image[...] = image
    return planes


def convolved(image, weights, biases):
    return np.array([correlate(image, each, "valid")[0] for each in weights]) + biases[:, None, None]


@pytest.mark.usefixtures("either_processor")
@given(sides, sides, st.integers(1, 9), st.sampled_from([8, 24]), st.sampled_from([1, 3]), st.booleans())
def test_a_layer_is_a_correlation(rows, width, inputs, outputs, side, rectified):
    random = np.random.default_rng(rows)
    image, weights = (
        random.normal(size=(inputs, rows, width)),
        random.normal(size=(outputs, inputs, side, side)),
    )
    biases = random.normal(size=outputs)
    wanted = convolved(image, weights, biases).clip(0 if rectified else -np.inf)
    found = Layer(weights, biases)(flat(image), rectified=rectified).image
    np.testing.assert_allclose(found[..., : wanted.shape[2]], wanted, atol=1e-4)


@given(sides, sides)
def test_a_residual_block_adds_the_middle_of_its_input(rows, width):
    random = np.random.default_rng(rows)
    image, weights, biases = (random.normal(size=shape) for shape in [(8, rows, width), (8, 8, 3, 3), 8])
    layer, planes = Layer(weights, biases), flat(image)
    wanted = convolved(convolved(image, weights, biases), weights, biases) + image[:, 2:-2, 2:-2]
    np.testing.assert_allclose(layer(layer(planes), plus=planes).image[..., :-4], wanted, atol=1e-3)


@given(sides, sides, st.integers(0, 3))
def test_doubling_repeats_each_pixel(rows, width, start):
    image = np.random.default_rng(rows).random((3, rows, width), np.float32)
    wanted = image.repeat(2, axis=1).repeat(2, axis=2)[:, start:-1, start:-3]
    assert np.array_equal(doubled(flat(image), *wanted.shape[1:], start).image, wanted)
