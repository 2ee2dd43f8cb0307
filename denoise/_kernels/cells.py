"""Sums over the cells of 8×8 pixels that the noise estimator describes. A cell is a row of 64 numbers."""

from typing import NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, empty, for_kernel, scratch, with_room
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import multiply
from denoise._kernels.patches import gather
from denoise._kernels.simd import below, bit_count, load, maximum, splat, square_root, store, total, zero

CELL = 8
_AREA = CELL**2
_BATCH = 16
_INNER, _SQUARES = (np.pad(np.ones((side, side)), (0, 8 - side)).ravel() for side in (6, 7))
"""Where a filter of 3×3 pixels, and of 2×2, starts that lies inside the cell."""


class Spectra(NamedTuple):
    """Each field starts with the axes (channels, cells)."""

    centred: np.ndarray
    means: np.ndarray
    coefficients: np.ndarray
    energies: np.ndarray
    """Weighted sums of the squared coefficients."""


class CellTransform:
    """Multiplies centred cells by a `basis` of (64, 64), and the squares of that by up to 16 columns of
    `weights`."""

    def __init__(self, basis: np.ndarray, weights: np.ndarray) -> None:
        self._matrices = aligned_copy(basis), aligned_copy(weights, (_AREA, LANES))

    def __call__(self, planes: np.ndarray, corners: np.ndarray) -> Spectra:
        count = len(corners)
        shape = len(planes), count + -count % _BATCH
        found = (
            empty((*shape, _AREA)),
            np.empty(shape, np.float32),
            empty((*shape, _AREA)),
            empty((*shape, LANES)),
        )
        _analyse_cells(for_kernel(planes), corners, *self._matrices, *found, *scratch((_BATCH, _AREA)))
        return Spectra(*[each[:, :count] for each in found])


def centre_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells along the last axis less their means, and those means."""
    centred, means = empty(cells.shape), np.empty(cells.shape[:-1], np.float32)
    _centre(for_kernel(cells).reshape(-1, _AREA), centred.reshape(-1, _AREA), means.reshape(-1))
    return centred, means


def count_pixels(cells: np.ndarray, low: float, high: float) -> np.ndarray:
    """Of (cells, channels, 64): the pixels at or beyond `low` and `high`, in the channel that has most; and
    those of the middle channel that equal the one below, and the one to their right. As (4, cells)."""
    counts = np.zeros((4, len(cells)), np.float32)
    _count(with_room(cells, cells.size), np.float32(low), np.float32(high), counts)
    return counts


def detail_sums(cells: np.ndarray, coefficients: np.ndarray, is_fine: np.ndarray) -> np.ndarray:
    """For each cell, sums over its responses to small filters, as (16, cells).

    First |v|, v² and v⁴ for each of: the Laplacian, the chequer filter, the slope's length, and the cell's
    `coefficients` that are fine. Then the negated Laplacian's v³, and the products of the slopes: down²,
    across², and down × across.
    """
    sums, masks = np.empty((16, len(cells)), np.float32), np.array([_INNER, _SQUARES, is_fine], np.float32)
    cells, coefficients = (with_room(each, each.size) for each in (cells, coefficients))
    _sum_details(cells, coefficients, masks, *scratch((_AREA + 2 * LANES,), (4, _AREA)), sums)
    return sums


@kernel
def _analyse_cells(
    planes: np.ndarray, corners: np.ndarray, basis: np.ndarray, weights: np.ndarray,
    centred: np.ndarray, means: np.ndarray, coefficients: np.ndarray, energies: np.ndarray, room: np.ndarray,
) -> None:  # fmt: skip
    for channel in range(len(planes)):
        for start in range(0, len(corners), _BATCH):
            some = corners[start : start + _BATCH]
            cells, own = centred[channel][start:], coefficients[channel][start:]
            gather(planes[channel : channel + 1], some, CELL, room)
            _centre(room, cells, means[channel][start : start + len(some)])
            multiply(own, cells, basis, len(some), _AREA, _AREA)
            for at in range(0, room.size, LANES):
                store(room, at, load(own, at) * load(own, at))
            multiply(energies[channel][start:], room, weights, len(some), _AREA, LANES)


@kernel
def _centre(cells: np.ndarray, centred: np.ndarray, means: np.ndarray) -> None:
    for i in range(len(means)):
        at = i * _AREA
        sums = load(cells, at) + load(cells, at + 16) + (load(cells, at + 32) + load(cells, at + 48))
        means[i] = total(sums) / _AREA
        for j in range(at, at + _AREA, LANES):
            store(centred, j, load(cells, j) - splat(means[i]))


@kernel
def _count(cells: np.ndarray, low: float, high: float, counts: np.ndarray) -> None:
    number, channels, _ = cells.shape
    for i in range(number):
        for channel in range(channels):
            above = under = 0
            for j in range(0, _AREA, LANES):
                part = load(cells, (i * channels + channel) * _AREA + j)
                above += bit_count(below(splat(low), part))
                under += bit_count(below(part, splat(high)))
            counts[0, i], counts[1, i] = max(counts[0, i], _AREA - above), max(counts[1, i], _AREA - under)
        for row, step, pairs in (2, 8, 2**56 - 1), (3, 1, 0x7F7F7F7F7F7F7F7F):
            unequal = 0
            for j in 0, 16, 32, 48 - step:
                at = (i * channels + channels // 2) * _AREA + j
                first, second = load(cells, at), load(cells, at + step)
                unequal |= (below(first, second) | below(second, first)) << j
            counts[row, i] = bit_count(pairs & ~unequal)


@kernel
def _sum_details(
    cells: np.ndarray, coefficients: np.ndarray, masks: np.ndarray, cell: np.ndarray, responses: np.ndarray,
    sums: np.ndarray,
) -> None:  # fmt: skip
    half, four = splat(np.float32(0.5)), splat(np.float32(4))
    for i in range(len(cells)):
        for j in range(0, _AREA, LANES):
            store(cell, j, load(cells, i * _AREA + j))
        cubes = tall = wide = mixed = zero(cell)
        for j in range(0, _AREA, LANES):
            own, right, under, corner = load(cell, j), load(cell, j + 1), load(cell, j + 8), load(cell, j + 9)
            peak = (four * corner - right - under - load(cell, j + 10) - load(cell, j + 17)) * load(masks, j)
            inside, rising, falling = load(masks, _AREA + j), corner - own, under - right
            down, across = (rising + falling) * half * inside, (rising - falling) * half * inside
            store(responses, j, peak)
            store(responses, _AREA + j, (corner - under - (right - own)) * inside)
            store(responses, 2 * _AREA + j, square_root(down * down + across * across))
            store(responses, 3 * _AREA + j, load(coefficients, i * _AREA + j) * load(masks, 2 * _AREA + j))
            cubes, tall, wide = cubes + peak * peak * peak, tall + down * down, wide + across * across
            mixed += down * across
        for kind in range(4):
            sizes = squares = fourths = zero(cell)
            for j in range(kind * _AREA, (kind + 1) * _AREA, LANES):
                value = load(responses, j)
                square = value * value
                sizes += maximum(value, zero(cell) - value)
                squares, fourths = squares + square, fourths + square * square
            sums[3 * kind, i], sums[3 * kind + 1, i] = total(sizes), total(squares)
            sums[3 * kind + 2, i] = total(fourths)
        sums[12, i], sums[13, i], sums[14, i], sums[15, i] = (
            total(cubes),
            total(tall),
            total(wide),
            total(mixed),
        )
