import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise._kernels.buffers import aligned_copy, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import Dense, negated_inverse, product, stacked_product, transpose

sides = st.integers(1, 70)


@pytest.mark.usefixtures("either_processor")
@given(sides, sides, sides, st.sampled_from([np.float32, np.float64]))
def test_product_is_numpys(rows, depth, columns, dtype):
    random = np.random.default_rng(rows)
    left, right = random.normal(size=(rows, depth)), random.normal(size=(depth, columns))
    np.testing.assert_allclose(product(left, right, dtype), left @ right, atol=200 * np.finfo(dtype).eps)


@given(sides, sides, sides, st.sampled_from([(3, 3), (1, 3), (3, 1)]))
def test_stacked_products_are_numpys(rows, depth, columns, counts):
    random = np.random.default_rng(rows)
    left, right = (
        random.normal(size=(counts[0], rows, depth)),
        random.normal(size=(counts[1], depth, columns)),
    )
    np.testing.assert_allclose(stacked_product(left, right), left @ right, atol=1e-4)


@given(sides, sides, sides, st.integers(1, 3))
def test_picked_rows_get_biases_and_are_rectified(count, length, columns, parts):
    random = np.random.default_rng(count)
    rows, matrix, biases = (
        random.normal(size=size) for size in [(9, length), (parts * length, columns), columns]
    )
    picks = random.integers(9, size=(count, parts))
    wanted = (rows[picks].reshape(count, -1) @ matrix + biases).clip(0)
    np.testing.assert_allclose(Dense(matrix, biases)(rows, picks, rectified=True), wanted, atol=1e-4)


def test_a_rows_product_does_not_depend_on_its_batch():
    left, right = np.random.default_rng(0).normal(size=(2, 50, 50))
    assert np.array_equal(product(left, right)[13:16], product(left[13:16], right))


@kernel
def invert_and_transpose(matrix, scratch, target, source):
    negated_inverse(matrix, scratch)
    transpose(target, source, source.shape[0], source.shape[1])


@pytest.mark.parametrize("size", [16, 32, 48])
def test_inverse_and_transpose_are_numpys(size):
    rows = aligned_copy(np.random.default_rng(size).normal(size=(size, 64)))
    gram = rows @ rows.T + np.eye(size)
    matrix, transposed = aligned_copy(gram), zeros((64, size))
    invert_and_transpose(matrix, zeros((4, size)), transposed, rows)
    np.testing.assert_allclose(-matrix, np.linalg.inv(gram), atol=1e-6)
    assert np.array_equal(transposed, rows.T)
