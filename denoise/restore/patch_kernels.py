"""Copy square patches out of planes, and add them back.

A patch is one row: channel after channel, each in reading order, then zeros up to a whole vector. A corner is
the flat offset of a patch's first pixel in one plane. Every array that is read by vectors comes from `zeros`.
"""

import numpy as np

from denoise.parallel.kernel import kernel
from denoise.parallel.simd import LANES, load, replace_lanes, spread, store, zero
from denoise.parallel.tiles import Box

MAX_PATCH = LANES


def grid_corners(box: Box, bounds: Box, size: int, step: int, covered: Box) -> np.ndarray:
    """The corners in `box` of a grid of patches over the image, as offsets into planes that cover `covered`."""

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
                # A whole vector is written; the next row overwrites what is too much.
                store(patches, at, load(planes, start + row * width))
                at += size
        store(patches, at, zero(patches))


@kernel
def scatter(sums: np.ndarray, corners: np.ndarray, size: int, patches: np.ndarray, weights: np.ndarray) -> None:
    """Add weighted patches to sums[:-1], and their weights to sums[-1]."""
    planes, height, width = sums.shape
    nought = zero(sums)
    for i in range(len(corners)):
        weight = replace_lanes(nought, spread(weights, i), 0, size)
        at = i * patches.shape[1]
        for plane in range(planes - 1):
            start = plane * height * width + corners[i]
            for row in range(size):
                store(sums, start + row * width, load(sums, start + row * width) + weight * load(patches, at))
                at += size
        start = (planes - 1) * height * width + corners[i]
        for row in range(size):
            store(sums, start + row * width, load(sums, start + row * width) + weight)
