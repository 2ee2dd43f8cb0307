"""Copy square patches out of planes, and add them back.

A patch is one row: channel after channel, each in reading order, then zeros up to a whole vector. A corner is
the flat offset of a patch's first pixel in one plane. Every array that is read by vectors comes from `zeros`.
"""

import numpy as np

from denoise.parallel.kernel import kernel
from denoise.parallel.simd import HALF, load_half, replace_lanes, spread, store, store_half, zero
from denoise.parallel.tiles import Box


def grid_corners(box: Box, bounds: Box, size: int, step: int, covered: Box) -> np.ndarray:
    """The corners in `box` of a grid of patches over the image, as offsets into planes over `covered`."""

    def positions(start: int, stop: int, length: int) -> np.ndarray:
        last = max(length - size, 0)
        regular = list(range(-(-start // step) * step, min(stop, last), step))
        return np.array(regular + [last] * (start <= last < stop), np.int32)

    rows = positions(box.top, box.bottom, bounds.bottom) - covered.top
    columns = positions(box.left, box.right, bounds.right) - covered.left
    return np.add.outer(rows * covered.shape[1], columns).ravel()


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
