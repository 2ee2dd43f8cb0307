"""Block matching: group each reference patch with those most like it."""

from functools import lru_cache

import numpy as np

from denoise._kernels.matching import find_nearest
from denoise.image.region import Region

_OUTSIDE = 1e30
"""Added to the distance of a patch that leaves the image, so that it is taken only for want of others."""


def match(
    plane: np.ndarray,
    covered: Region,
    bounds: Region,
    references: np.ndarray,
    shifts: np.ndarray,
    *,
    size: int,
    count: int,
    radius: int,
) -> np.ndarray:
    """The corners of each group's patches, in a `plane` that holds the part `covered` of each frame.

    Candidates are compared over all frames of the reference's tube, and move as its `shifts` say.
    """
    costs = (
        _costs(covered.top, covered.bottom, bounds.bottom - size, len(plane)),
        _costs(covered.left, covered.right, bounds.right - size, plane.shape[1]),
    )
    return find_nearest(plane, references, shifts, costs, size=size, count=count, radius=radius)


@lru_cache(maxsize=256)
def _costs(start: int, stop: int, last: int, length: int) -> np.ndarray:
    """For the corners from `start` to `stop` along an axis, repeated for each frame up to `length`."""
    positions = np.arange(start, stop)
    return np.resize(
        np.where((positions < 0) | (positions > max(last, 0)), np.float32(_OUTSIDE), np.float32(0)), length
    )
