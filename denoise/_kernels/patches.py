"""Lay out square patches, copy them out of planes, and add them back.

A patch is one row: channel after channel, each in reading order, then zeros up to a whole vector. A corner is
the flat offset of a patch's first pixel in one plane.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, empty, for_kernel, padded, scratch, with_room, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import multiply
from denoise._kernels.simd import (
    HALF,
    load,
    load_half,
    replace_lanes,
    splat,
    spread,
    store,
    store_half,
    total,
    zero,
)

_BATCH = 32
_ALIKE = np.ones(1, np.float32)


class PatchTransform:
    """Multiplies each channel of a patch by a matrix of its own, of shape (pixels, coefficients).

    A row of the result holds the channels' coefficients in equal runs, each of which ends in zeros.
    """

    def __init__(self, matrices: np.ndarray) -> None:
        self._size, self._run = math.isqrt(matrices.shape[1]), padded(matrices.shape[2])
        self.matrices = aligned_copy(matrices, (*matrices.shape[:2], self._run))

    def __call__(
        self, planes: np.ndarray, corners: np.ndarray, divisors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the patches at `corners`, over each channel's divisor; and each one's mean."""
        planes = with_room(planes, end_of_patches(planes, corners, self._size))
        rows, means = empty((len(corners), len(planes) * self._run)), np.empty(divisors.shape, np.float32)
        room = scratch((_BATCH, padded(self._size**2)), (_BATCH, self._run))
        _transform(planes, corners, self._size, self.matrices, for_kernel(divisors), rows, means, *room)
        return rows, means


@kernel
def _transform(
    planes: np.ndarray, corners: np.ndarray, size: int, matrices: np.ndarray, divisors: np.ndarray,
    rows: np.ndarray, means: np.ndarray, patches: np.ndarray, coefficients: np.ndarray,
) -> None:  # fmt: skip
    length, run = patches.shape[1], coefficients.shape[1]
    for start in range(0, len(corners), _BATCH):
        some = corners[start : start + _BATCH]
        for channel in range(len(planes)):
            gather(planes[channel : channel + 1], some, size, patches)
            multiply(coefficients, patches, matrices[channel], len(some), size * size, run)
            for i in range(len(some)):
                sums, at = zero(patches), (start + i) * len(planes) + channel
                for j in range(0, length, LANES):
                    sums += load(patches, i * length + j)
                means[start + i, channel] = total(sums) / (size * size)
                gain = splat(np.float32(1) / divisors[start + i, channel])
                for j in range(0, run, LANES):
                    store(rows, at * run + j, gain * load(coefficients, i * run + j))


def take_patches(planes: np.ndarray, corners: np.ndarray, size: int) -> np.ndarray:
    patches = zeros((len(corners), padded(len(planes) * size**2)))
    gather(with_room(planes, end_of_patches(planes, corners, size)), corners, size, patches)
    return patches


def add_patches(sums: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray) -> None:
    """Add the patches to sums[:-1], and count them in sums[-1]."""
    end = (len(corners) - 1) * patches.shape[1] + (len(sums) - 1) * size**2 + -size % HALF
    with adding_to(sums, corners, size) as target:
        scatter(target, corners, size, with_room(patches, end), _ALIKE)


@contextmanager
def adding_to(sums: np.ndarray, corners: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Give `sums` in a form that `scatter` may write to."""
    target = with_room(sums, end_of_patches(sums, corners, size))
    yield target
    if target is not sums:
        sums[...] = target


def end_of_patches(planes: np.ndarray, corners: np.ndarray, size: int) -> int:
    """The flat offset behind the last that `gather` or `scatter` touches."""
    last_row = (
        planes.size - planes.size // len(planes) + int(corners.max(initial=0)) + (size - 1) * planes.shape[2]
    )
    return last_row + size + -size % HALF


def grid_of_corners(rows: range, columns: range, last: tuple[int, int], width: int) -> np.ndarray:
    """The corners in these rows and columns, which have one step. None goes past the `last` row or column."""
    corners = np.empty(len(rows) * len(columns), np.int32)
    _fill_grid(corners, len(columns), rows.start, columns.start, rows.step, *last, width)
    return corners


@kernel
def _fill_grid(
    corners: np.ndarray, across: int, top: int, left: int, step: int,
    last_row: int, last_column: int, width: int,
) -> None:  # fmt: skip
    for i in range(len(corners)):
        row, column = top + i // across * step, left + i % across * step
        corners[i] = min(row, last_row) * width + min(column, last_column)


def cells_at(
    cells: np.ndarray, cell: int, corners: np.ndarray, shape: tuple[int, int], offset: tuple[int, int]
) -> np.ndarray:
    """The values at an `offset` from each corner, in frames of `shape` that lie one above the other.

    `cells` are (planes, frames, rows, columns), with one value for each square of `cell` pixels.
    """
    values = np.empty((len(cells), corners.size), np.float32)
    _read_cells(values, cells, cell, corners.ravel(), *shape, *offset)
    return values.reshape(len(cells), *corners.shape)


@kernel
def _read_cells(
    values: np.ndarray, cells: np.ndarray, cell: int, corners: np.ndarray,
    height: int, width: int, down: int, across: int,
) -> None:  # fmt: skip
    for i in range(len(corners)):
        line, column = divmod(corners[i], width)
        frame, row = divmod(line, height)
        for plane in range(len(cells)):
            values[plane, i] = cells[plane, frame, (row + down) // cell, (column + across) // cell]


@kernel
def gather(planes: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray) -> None:
    """Fill patches[i] from corners[i]. Up to a vector behind the last patch is overwritten."""
    channels, height, width = planes.shape
    for i in range(len(corners)):
        if not 0 <= corners[i] <= (height - size + 1) * width - size:
            raise IndexError("a patch lies outside its planes")
        at = i * patches.shape[1]
        for channel in range(channels):
            start = channel * height * width + corners[i]
            # Eight or sixteen pixels at a time are written; the next row overwrites what is too much.
            if size > HALF:
                for row in range(size):
                    store(patches, at + row * size, load(planes, start + row * width))
            else:
                for row in range(size):
                    store_half(patches, at + row * size, load_half(planes, start + row * width))
            at += size * size
        store(patches, at, zero(patches))


@kernel
def scatter(
    sums: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray, weights: np.ndarray
) -> None:
    """Add weighted patches to sums[:-1], and their weights to sums[-1]. One weight may serve all."""
    planes, height, width = sums.shape
    for i in range(len(corners)):
        weight = replace_lanes(zero(sums), spread(weights, min(i, len(weights) - 1)), 0, size)
        for plane in range(planes):
            pixel, at = plane * height * width + corners[i], i * patches.shape[1] + plane * size * size
            for _ in range(size):
                if size > HALF:
                    added = weight * load(patches, at) if plane < planes - 1 else weight
                    store(sums, pixel, load(sums, pixel) + added)
                else:
                    added = weight * load_half(patches, at) if plane < planes - 1 else weight
                    store_half(sums, pixel, load_half(sums, pixel) + added)
                pixel, at = pixel + width, at + size
