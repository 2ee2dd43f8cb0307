"""Copy square patches out of planes, and add them back.

A patch is one row: channel after channel, each in reading order, then zeros up to a whole vector. A corner is
the flat offset of a patch's first pixel in one plane.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from denoise._kernels.buffers import aligned_copy, padded, with_room, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import multiply
from denoise._kernels.simd import HALF, load_half, replace_lanes, spread, store, store_half, zero


class PatchTransform:
    """Multiplies each channel of a patch by a matrix of its own, of shape (pixels, coefficients).

    A row of the result holds the channels' coefficients in equal runs, each of which ends in zeros.
    """

    def __init__(self, matrices: np.ndarray) -> None:
        self._size, self._run = math.isqrt(matrices.shape[1]), padded(matrices.shape[2])
        self.matrices = [aligned_copy(matrix, (len(matrix), self._run)) for matrix in matrices]

    def __call__(self, planes: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the patches at `corners`, and the mean of each of their channels."""
        count, area = len(corners), self._size**2
        planes = with_room(planes, end_of_patches(planes, corners, self._size))
        patches = zeros((padded(count), padded(area)))
        rows = zeros((padded(count) + 1, len(planes) * self._run))
        means = np.empty((count, len(planes)), np.float32)
        for channel, matrix in enumerate(self.matrices):
            gather(planes[channel : channel + 1], corners, self._size, patches)
            # The same rows, starting at this channel's columns.
            target = rows.ravel()[channel * self._run :][: rows[1:].size].reshape(rows[1:].shape)
            multiply(target, patches, matrix, count, area, self._run)
            means[:, channel] = np.einsum("ij->i", patches[:count]) / np.float32(area)
        return rows[:count], means


def take_patches(planes: np.ndarray, corners: np.ndarray, size: int) -> np.ndarray:
    patches = zeros((len(corners), padded(len(planes) * size**2)))
    gather(with_room(planes, end_of_patches(planes, corners, size)), corners, size, patches)
    return patches


def add_patches(sums: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray) -> None:
    """Add the patches to sums[:-1], and count them in sums[-1]."""
    end = (len(corners) - 1) * patches.shape[1] + (len(sums) - 1) * size**2 + -size % HALF
    with adding_to(sums, corners, size) as target:
        scatter(target, corners, size, with_room(patches, end), np.ones(len(corners), np.float32))


@contextmanager
def adding_to(sums: np.ndarray, corners: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Give `sums` in a form that `scatter` may write to."""
    target = with_room(sums, end_of_patches(sums, corners, size))
    yield target
    if target is not sums:
        sums[...] = target


def end_of_patches(planes: np.ndarray, corners: np.ndarray, size: int) -> int:
    """The flat offset behind the last that `gather` or `scatter` touches."""
    last_row = planes.size - planes[0].size + int(corners.max(initial=0)) + (size - 1) * planes.shape[2]
    return last_row + size + -size % HALF


@kernel
def gather(planes: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray) -> None:
    """Fill patches[i] from corners[i]. Up to a vector behind the last patch is overwritten."""
    channels, height, width = planes.shape
    for i in range(len(corners)):
        at = i * patches.shape[1]
        for channel in range(channels):
            start = channel * height * width + corners[i]
            for row in range(size):
                # Eight pixels at a time are written; the next row overwrites what is too much.
                store_half(patches, at, load_half(planes, start + row * width))
                if size > HALF:
                    store_half(patches, at + HALF, load_half(planes, start + row * width + HALF))
                at += size
        store(patches, at, zero(patches))


@kernel
def scatter(
    sums: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray, weights: np.ndarray
) -> None:
    """Add weighted patches to sums[:-1], and their weights to sums[-1]."""
    planes, height, width = sums.shape
    for left in range(0, size, HALF):
        for i in range(len(corners)):
            weight = replace_lanes(zero(sums), spread(weights, i), 0, size - left)
            at = i * patches.shape[1] + left
            for plane in range(planes - 1):
                start = plane * height * width + corners[i] + left
                for row in range(size):
                    pixel = start + row * width
                    store_half(sums, pixel, load_half(sums, pixel) + weight * load_half(patches, at))
                    at += size
            start = (planes - 1) * height * width + corners[i] + left
            for row in range(size):
                store_half(sums, start + row * width, load_half(sums, start + row * width) + weight)
