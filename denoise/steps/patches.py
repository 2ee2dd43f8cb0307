"""Where patches lie. A corner is the flat offset of a patch's top left pixel in one plane."""

import numpy as np

from denoise.image.region import Region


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
        whole[:, : 1 - size, : 1 - size] = _all_within(valid, size)
    return np.flatnonzero(whole).astype(np.int32)


def _all_within(flags: np.ndarray, size: int) -> np.ndarray:
    """Whether the size×size square whose top left corner is at each position is true throughout."""
    for _ in range(2):
        covered = 1
        while covered < size:
            step = min(covered, size - covered)
            flags, covered = flags[..., :-step] & flags[..., step:], covered + step
        flags = flags.swapaxes(-1, -2)
    return flags
