"""Small dense linear algebra for kernels.

Each result is summed in one fixed order, whatever else is in the batch. BLAS does not promise that, and
OMP and block matching would turn its last-digit differences into different choices.
"""

import numpy as np
from numpy.typing import DTypeLike

from denoise._kernels.buffers import LANES, aligned_copy, empty, for_kernel, padded, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import (
    SUMS,
    load,
    maximum,
    replace_lanes,
    splat,
    spread,
    store,
    store_four,
    transpose_block,
    zero,
)

_BATCH = 16
_IN_ORDER = np.empty((0, 1), np.int64)


@subroutine
def multiply(
    product: np.ndarray, left: np.ndarray, right: np.ndarray, rows: int, depth: int, columns: int
) -> None:
    """Set product[:rows, :columns] = left[:rows, :depth] @ right[:depth, :columns].

    The arrays must have room for `rows` rounded up to 8 and `columns` rounded up to 16.
    """
    left_stride, right_stride, stride = left.shape[1], right.shape[1], product.shape[1]
    for row in range(0, rows, SUMS):
        for column in range(0, columns, LANES):
            # Independent sums hide the latency of a multiply-add. Those not stored are compiled away.
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero(product)
            for k in range(depth):
                vector = load(right, k * right_stride + column)
                at = row * left_stride + k
                s0 += spread(left, at) * vector
                s1 += spread(left, at + left_stride) * vector
                s2 += spread(left, at + 2 * left_stride) * vector
                s3 += spread(left, at + 3 * left_stride) * vector
                s4 += spread(left, at + 4 * left_stride) * vector
                s5 += spread(left, at + 5 * left_stride) * vector
                s6 += spread(left, at + 6 * left_stride) * vector
                s7 += spread(left, at + 7 * left_stride) * vector
            at = row * stride + column
            store_four(product, at, stride, s0, s1, s2, s3)
            if SUMS == 8:
                store_four(product, at + 4 * stride, stride, s4, s5, s6, s7)


class Dense:
    """A matrix and any biases, laid out to multiply rows on the calling thread alone."""

    def __init__(
        self, matrix: np.ndarray, biases: np.ndarray | None = None, dtype: DTypeLike = np.float32
    ) -> None:
        depth, self._columns = matrix.shape
        self._numbers = aligned_copy(matrix, (depth + 1, padded(self._columns)), dtype)
        if biases is not None:
            self._numbers[depth, : self._columns] = biases

    def __call__(
        self, rows: np.ndarray, picks: np.ndarray | None = None, *, rectified: bool = False
    ) -> np.ndarray:
        """rows @ matrix + biases. With `picks`, row i is rows[picks[i]], laid end to end."""
        (depth, columns), dtype = self._numbers.shape, self._numbers.dtype
        count = len(rows if picks is None else picks)
        result, batch = empty((padded(count), columns), dtype), np.empty((_BATCH, depth - 1), dtype)
        picks = _IN_ORDER if picks is None else picks
        _apply_dense(result, count, for_kernel(rows, dtype), picks, self._numbers, rectified, batch)
        return result[:count, : self._columns]


@kernel
def _apply_dense(
    result: np.ndarray, count: int, rows: np.ndarray, picks: np.ndarray, numbers: np.ndarray, rectified: bool,
    batch: np.ndarray,
) -> None:  # fmt: skip
    depth, columns, length = batch.shape[1], result.shape[1], rows.shape[1]
    for start in range(0, count, _BATCH):
        some = min(_BATCH, count - start)
        for i in range(some):
            for part in range(picks.shape[1]):
                row = rows[picks[start + i, part] if len(picks) else start + i]
                for j in range(length):
                    batch[i, np.uint64(part * length + j)] = row[j]
        multiply(result[start:], batch, numbers, some, depth, columns)
        for i in range(start, start + some):
            for j in range(0, columns, LANES):
                sums = load(result, i * columns + j) + load(numbers, depth * columns + j)
                store(result, i * columns + j, maximum(zero(result), sums) if rectified else sums)


def product(left: np.ndarray, right: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    return Dense(right, dtype=dtype)(left)


def stacked_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right for stacks of small matrices, in float32. A stack of one serves all of the other."""
    (_, rows, depth), columns = left.shape, right.shape[2]
    result = zeros((max(len(left), len(right)), rows + -rows % 8, padded(columns)))
    left = aligned_copy(left, (len(left), result.shape[1], depth))
    _multiply_each(result, left, aligned_copy(right, (len(right), depth, padded(columns))))
    return result[:, :rows, :columns]


@kernel
def _multiply_each(products: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    _, rows, columns = products.shape
    for i in range(len(products)):
        multiply(products[i], left[i % len(left)], right[i % len(right)], rows, left.shape[2], columns)


@subroutine
def transpose(target: np.ndarray, source: np.ndarray, rows: int, columns: int) -> None:
    """Set target[:columns, :rows] = source[:rows, :columns].T, in whole blocks of 16."""
    stride, step = target.shape[1], source.shape[1]
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            transpose_block(target, column * stride + row, stride, source, row * step + column, step)


@subroutine
def negated_inverse(matrix: np.ndarray, saved: np.ndarray) -> None:
    """Replace a positive definite matrix by minus its inverse, sweeping four pivots at a time.

    Its size must be a multiple of 16. `saved` is scratch space for four rows.
    """
    size = matrix.shape[1]
    nought, minus_one = zero(matrix), splat(np.float32(-1))
    for first in range(0, size, 4):
        top = first * size
        for at in range(0, 4 * size, LANES):
            store(saved, at, load(matrix, top + at))
        for pivot in range(first, first + 4):
            # The other three rows of the block, and their entries in the pivot's column.
            a, b, c = (pivot ^ 1) * size, (pivot ^ 2) * size, (pivot ^ 3) * size
            fa, fb, fc = spread(matrix, a + pivot), spread(matrix, b + pivot), spread(matrix, c + pivot)
            scale = splat(np.float32(1) / matrix[pivot, pivot])
            for column in range(0, size, LANES):
                lane = pivot - column
                row = replace_lanes(load(matrix, pivot * size + column), minus_one, lane, 1) * scale
                store(matrix, pivot * size + column, row)
                store(matrix, a + column, replace_lanes(load(matrix, a + column), nought, lane, 1) - fa * row)
                store(matrix, b + column, replace_lanes(load(matrix, b + column), nought, lane, 1) - fb * row)
                store(matrix, c + column, replace_lanes(load(matrix, c + column), nought, lane, 1) - fc * row)
        for column in range(0, size, LANES):
            at = top + column
            p0, p1 = load(matrix, at), load(matrix, at + size)
            p2, p3 = load(matrix, at + 2 * size), load(matrix, at + 3 * size)
            for other in range(size):
                value = replace_lanes(load(matrix, other * size + column), nought, first - column, 4)
                value = value - spread(saved, other) * p0 - spread(saved, size + other) * p1
                value = value - spread(saved, 2 * size + other) * p2 - spread(saved, 3 * size + other) * p3
                store(matrix, other * size + column, value)
            # Putting the pivot rows back is cheaper than skipping them in the loop.
            store(matrix, at, p0)
            store(matrix, at + size, p1)
            store(matrix, at + 2 * size, p2)
            store(matrix, at + 3 * size, p3)
