"""Where patches lie. A corner is the flat offset of a patch's top left pixel in one plane."""

import numpy as np

from denoise.image.region import Region
from denoise.noise.sample import all_within


def grid_corners(region: Region, bounds: Region, size: int, step: int, covered: Region) -> np.ndarray:
    """The corners in `region` of a grid of patches over the image, as offsets into planes over `covered`."""

    def positions(start: int, stop: int, length: int) -> np.ndarray:
        last = max(length - size, 0)
        regular = list(range(-(-start // step) * step, min(stop, last), step))
        return np.array(regular + [last] * (start <= last < stop), np.int32)

    rows = positions(region.top, region.bottom, bounds.bottom) - covered.top
    columns = positions(region.left, region.right, bounds.right) - covered.left
    return np.add.outer(rows * covered.shape[1], columns).ravel()


def valid_corners(valid: np.ndarray, size: int) -> np.ndarray:
    """The corners of the patches that hold only valid pixels, in windows stacked one above the other."""
    whole = np.zeros_like(valid)
    if min(valid.shape[1:]) >= size:
        whole[:, : 1 - size, : 1 - size] = all_within(valid, size)
    return np.flatnonzero(whole).astype(np.int32)
