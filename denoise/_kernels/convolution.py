"""The layers of a small convolutional network.

Planes are flat here, so that one loop serves a whole image. A 3×3 layer leaves the length of the rows as it
is. It moves the result up and left by one pixel, and the last two columns of each row then hold no meaning.
"""

from typing import NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, empty
from denoise._kernels.compiling import kernel
from denoise._kernels.simd import SUMS, load, maximum, repeated, splat, spread, store, store_four

_OUTPUTS = 8
"""Outputs come in groups of this many, which share each load."""


class FlatPlanes(NamedTuple):
    values: np.ndarray
    """(planes, room). Each starts with `rows` × `width` numbers."""
    rows: int
    width: int

    @classmethod
    def empty(cls, planes: int, rows: int, width: int) -> "FlatPlanes":
        # An odd number of vectors keeps the planes from competing for the same cache sets.
        vectors = (rows * width // LANES + 4) | 1
        values = empty((planes, vectors * LANES))
        values[:, rows * width :] = 0
        return cls(values, rows, width)

    @property
    def image(self) -> np.ndarray:
        """A view as (planes, rows, width)."""
        return self.values[:, : self.rows * self.width].reshape(len(self.values), self.rows, self.width)


class Layer:
    def __init__(self, weights: np.ndarray, biases: np.ndarray) -> None:
        """`weights` are (outputs, inputs, side, side), with a multiple of 8 outputs."""
        self._outputs, inputs, self.side, _ = weights.shape
        self._weights = aligned_copy(weights.reshape(-1, _OUTPUTS, inputs * self.side**2).swapaxes(1, 2))
        self._biases, self._taps = aligned_copy(biases), np.indices(weights.shape[1:]).reshape(3, -1)

    def __call__(
        self, source: FlatPlanes, *, rectified: bool = False, plus: FlatPlanes | None = None
    ) -> FlatPlanes:
        """`plus` has rows of the same width.

        Its middle is added, where it has more of them than the result.
        """
        result = FlatPlanes.empty(self._outputs, source.rows - self.side + 1, source.width)
        planes, rows, columns = self._taps
        offsets = planes * source.values.shape[1] + rows * source.width + columns
        start = -1 if plus is None else (plus.rows - result.rows) // 2 * (plus.width + 1)
        _convolve(
            result.values, result.rows * result.width, source.values, offsets, self._weights, self._biases,
            np.float32(0 if rectified else -np.inf), (plus or source).values, start,
        )  # fmt: skip
        return result


@kernel
def _convolve(
    result: np.ndarray, length: int, source: np.ndarray, offsets: np.ndarray,
    weights: np.ndarray, biases: np.ndarray, lowest: float, plus: np.ndarray, start: int,
) -> None:  # fmt: skip
    # With many registers, eight outputs are summed at two vectors of pixels. With few, four are summed at
    # one, and the sums that are not stored are compiled away.
    room, taps, floor = result.shape[1], len(offsets), splat(lowest)
    for pixel in range(0, length, LANES * SUMS // 4):
        for first in range(0, len(result), SUMS):
            a0 = b0 = spread(biases, first)
            a1 = b1 = spread(biases, first + 1)
            a2 = b2 = spread(biases, first + 2)
            a3 = b3 = spread(biases, first + 3)
            a4 = b4 = spread(biases, first + 4)
            a5 = b5 = spread(biases, first + 5)
            a6 = b6 = spread(biases, first + 6)
            a7 = b7 = spread(biases, first + 7)
            at = first // _OUTPUTS * taps * _OUTPUTS + first % _OUTPUTS
            for tap in range(taps):
                a, b = load(source, pixel + offsets[tap]), load(source, pixel + offsets[tap] + LANES)
                w0, w1 = spread(weights, at), spread(weights, at + 1)
                a0, b0, a1, b1 = a0 + w0 * a, b0 + w0 * b, a1 + w1 * a, b1 + w1 * b
                w2, w3 = spread(weights, at + 2), spread(weights, at + 3)
                a2, b2, a3, b3 = a2 + w2 * a, b2 + w2 * b, a3 + w3 * a, b3 + w3 * b
                w4, w5 = spread(weights, at + 4), spread(weights, at + 5)
                a4, b4, a5, b5 = a4 + w4 * a, b4 + w4 * b, a5 + w5 * a, b5 + w5 * b
                w6, w7 = spread(weights, at + 6), spread(weights, at + 7)
                a6, b6, a7, b7 = a6 + w6 * a, b6 + w6 * b, a7 + w7 * a, b7 + w7 * b
                at += _OUTPUTS
            at = first * room + pixel
            store_four(result, at, room, a0, a1, a2, a3)
            if SUMS == 8:
                store_four(result, at + LANES, room, b0, b1, b2, b3)
                store_four(result, at + 4 * room, room, a4, a5, a6, a7)
                store_four(result, at + 4 * room + LANES, room, b4, b5, b6, b7)
        for plane in range(len(result)):
            for at in range(pixel, pixel + LANES * SUMS // 4, LANES):
                sums = maximum(load(result, plane * room + at), floor)
                if start >= 0:
                    sums += load(plus, plane * plus.shape[1] + start + at)
                store(result, plane * room + at, sums)


def doubled(coarse: FlatPlanes, rows: int, width: int, start: int) -> FlatPlanes:
    """Repeat each pixel on both axes, and give `rows` and `width` of that, from row and column `start` on."""
    fine = FlatPlanes.empty(len(coarse.values), rows, width)
    _double(fine.values, rows, width, coarse.values, coarse.width, start)
    return fine


@kernel
def _double(
    fine: np.ndarray, rows: int, width: int, coarse: np.ndarray, coarse_width: int, start: int
) -> None:
    for plane in range(len(fine)):
        for row in range(rows):
            at, source = (
                plane * fine.shape[1] + row * width,
                plane * coarse.shape[1] + (row + start) // 2 * coarse_width,
            )
            for column in range(0, width, LANES):
                first = column + start
                store(fine, at + column, repeated(load(coarse, source + first // 2), first % 2))
