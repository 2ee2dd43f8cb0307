"""Block matching: group each reference patch with those most like it."""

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

    def outside(start: int, stop: int, length: int) -> np.ndarray:
        positions = np.arange(start, stop)
        return np.where((positions < 0) | (positions > max(length - size, 0)), _OUTSIDE, 0)

    costs = (
        np.resize(outside(covered.top, covered.bottom, bounds.bottom), len(plane)),
        outside(covered.left, covered.right, bounds.right),
    )
    return find_nearest(plane, references, shifts, costs, size=size, count=count, radius=radius)
