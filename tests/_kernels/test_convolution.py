import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from denoise._kernels.convolution import FlatPlanes, Layer, Layers, double

sides = st.integers(5, 40)


def flat(image, spare=0):
    planes = FlatPlanes.empty(len(image) + spare, *image.shape[1:])
    planes.values[...] = np.nan
    planes.image[: len(image)] = image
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
    Layers([Layer(weights, biases, 0, inputs, rectified)]).run(planes := flat(image, outputs))
    np.testing.assert_allclose(planes.image[inputs:, : wanted.shape[1], : wanted.shape[2]], wanted, atol=1e-4)


@given(sides, sides)
def test_a_residual_block_adds_the_middle_of_its_input(rows, width):
    random = np.random.default_rng(rows)
    image, weights, biases = (random.normal(size=shape) for shape in [(8, rows, width), (8, 8, 3, 3), 8])
    Layers([Layer(weights, biases, 0, 8), Layer(weights, biases, 8, 16, plus=0)]).run(
        planes := flat(image, 16)
    )
    wanted = convolved(convolved(image, weights, biases), weights, biases) + image[:, 2:-2, 2:-2]
    np.testing.assert_allclose(planes.image[16:, :-4, :-4], wanted, atol=1e-3)


@given(sides, sides, st.integers(0, 3))
def test_doubling_repeats_each_pixel(rows, width, start):
    image = np.random.default_rng(rows).random((3, rows, width), np.float32)
    wanted = image.repeat(2, axis=1).repeat(2, axis=2)[:, start:-1, start:-3]
    double(flat(image), fine := flat(0 * wanted, 3), 3, start)
    assert np.array_equal(fine.image, [*0 * wanted, *wanted])
