"""The layers of a small convolutional network.

Planes are flat here, so that one loop serves a whole image. A 3×3 layer leaves the length of the rows as it
is. It moves the result up and left by one pixel, and the last two columns of each row then hold no meaning.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, empty
from denoise._kernels.compiling import kernel
from denoise._kernels.simd import SUMS, load, maximum, repeated, splat, spread, store, store_four

_OUTPUTS = 8
"""Outputs come in groups of this many, which share each load."""


class FlatPlanes(NamedTuple):
    values: np.ndarray
    """(planes, room). Each starts with `rows` × `width` numbers, and what follows has no meaning."""
    rows: int
    width: int

    @classmethod
    def empty(cls, planes: int, rows: int, width: int) -> "FlatPlanes":
        # An odd number of vectors keeps the planes from competing for the same cache sets.
        vectors = (rows * width // LANES + 4) | 1
        return cls(empty((planes, vectors * LANES)), rows, width)

    @property
    def image(self) -> np.ndarray:
        """A view as (planes, rows, width)."""
        return self.values[:, : self.rows * self.width].reshape(len(self.values), self.rows, self.width)


class Layer(NamedTuple):
    """It reads a run of planes and writes another. Each run is named by the index of its first plane."""

    weights: np.ndarray
    """(outputs, inputs, side, side), with a multiple of 8 outputs."""
    biases: np.ndarray
    source: int
    target: int
    rectified: bool = False
    plus: int = -1
    """Any planes that are added at the end: their middle, where they have more rows than the result."""


_FIELDS = "source", "inputs", "target", "outputs", "side", "rectified", "plus", "inset", "lost_rows", "first"


class Layers:
    """Layers that run one after the other in a single call of the kernel, on one stack of planes."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        lost_rows, records = defaultdict[int, int](int), []
        numbers: list[np.ndarray] = []
        for weights, biases, source, target, rectified, plus in layers:
            outputs, inputs, side, _ = weights.shape
            lost = lost_rows[target] = lost_rows[source] + side - 1
            inset, first = (lost - lost_rows[plus]) // 2, sum(map(len, numbers))
            records.append((source, inputs, target, outputs, side, rectified, plus, inset, lost, first))
            numbers += [biases, weights.reshape(-1, _OUTPUTS, inputs * side**2).swapaxes(1, 2).ravel()]
        self._records = np.array(records, [(name, np.int64) for name in _FIELDS])
        self._numbers, self._taps = (
            aligned_copy(np.concatenate(numbers)),
            max(each.weights[0].size for each in layers),
        )

    def run(self, planes: FlatPlanes) -> None:
        _convolve(*planes, self._records, self._numbers, np.empty(self._taps, np.int64))


@kernel
def _convolve(
    planes: np.ndarray, rows: int, width: int, layers: np.ndarray, numbers: np.ndarray, offsets: np.ndarray
) -> None:
    # With many registers, eight outputs are summed at two vectors of pixels. With few, four are summed at
    # one, and the sums that are not stored are compiled away.
    room = planes.shape[1]
    for index in range(len(layers)):
        layer, taps = layers[index], 0
        for plane in range(layer.source, layer.source + layer.inputs):
            for row in range(layer.side):
                for column in range(layer.side):
                    offsets[taps] = plane * room + row * width + column
                    taps += 1
        biases, outputs, target, plus = layer.first, layer.outputs, layer.target * room, layer.plus * room
        floor, middle = splat(np.float32(0 if layer.rectified else -np.inf)), layer.inset * (width + 1)
        for pixel in range(0, (rows - layer.lost_rows) * width, LANES * SUMS // 4):
            for first in range(0, outputs, SUMS):
                a0 = b0 = spread(numbers, biases + first)
                a1 = b1 = spread(numbers, biases + first + 1)
                a2 = b2 = spread(numbers, biases + first + 2)
                a3 = b3 = spread(numbers, biases + first + 3)
                a4 = b4 = spread(numbers, biases + first + 4)
                a5 = b5 = spread(numbers, biases + first + 5)
                a6 = b6 = spread(numbers, biases + first + 6)
                a7 = b7 = spread(numbers, biases + first + 7)
                at = biases + outputs + first // _OUTPUTS * taps * _OUTPUTS + first % _OUTPUTS
                for tap in range(taps):
                    a, b = load(planes, pixel + offsets[tap]), load(planes, pixel + offsets[tap] + LANES)
                    w0, w1 = spread(numbers, at), spread(numbers, at + 1)
                    a0, b0, a1, b1 = a0 + w0 * a, b0 + w0 * b, a1 + w1 * a, b1 + w1 * b
                    w2, w3 = spread(numbers, at + 2), spread(numbers, at + 3)
                    a2, b2, a3, b3 = a2 + w2 * a, b2 + w2 * b, a3 + w3 * a, b3 + w3 * b
                    w4, w5 = spread(numbers, at + 4), spread(numbers, at + 5)
                    a4, b4, a5, b5 = a4 + w4 * a, b4 + w4 * b, a5 + w5 * a, b5 + w5 * b
                    w6, w7 = spread(numbers, at + 6), spread(numbers, at + 7)
                    a6, b6, a7, b7 = a6 + w6 * a, b6 + w6 * b, a7 + w7 * a, b7 + w7 * b
                    at += _OUTPUTS
                at = target + first * room + pixel
                store_four(planes, at, room, a0, a1, a2, a3)
                if SUMS == 8:
                    store_four(planes, at + LANES, room, b0, b1, b2, b3)
                    store_four(planes, at + 4 * room, room, a4, a5, a6, a7)
                    store_four(planes, at + 4 * room + LANES, room, b4, b5, b6, b7)
            for start in range(pixel, outputs * room, room):
                for at in range(start, start + LANES * SUMS // 4, LANES):
                    sums = maximum(load(planes, target + at), floor)
                    if plus >= 0:
                        sums += load(planes, plus + middle + at)
                    store(planes, target + at, sums)


def double(coarse: FlatPlanes, fine: FlatPlanes, target: int, start: int) -> None:
    """Repeat each pixel on both axes, and put that from row and column `start` on into the
    `target` planes."""
    _double(fine.values[target:], fine.rows, fine.width, coarse.values, coarse.width, start)


@kernel
def _double(
    fine: np.ndarray, rows: int, width: int, coarse: np.ndarray, coarse_width: int, start: int
) -> None:
    for plane in range(len(coarse)):
        for row in range(rows):
            at, source = (
                plane * fine.shape[1] + row * width,
                plane * coarse.shape[1] + (row + start) // 2 * coarse_width,
            )
            for column in range(0, width, LANES):
                first = column + start
                store(fine, at + column, repeated(load(coarse, source + first // 2), first % 2))
