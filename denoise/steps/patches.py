"""Where patches lie. A corner is the flat offset of a patch's top left pixel in one plane."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise._kernels.patches import grid_of_corners
from denoise._kernels.wiener import filter_groups
from denoise.image.holes import all_within
from denoise.image.region import Region
from denoise.presets import Round
from denoise.steps.matching import match

PatchDenoiser = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes planes, corners and each patch's `variance_scale`, and gives the denoised patches as rows."""


@dataclass(frozen=True, eq=False)
class Patches:
    """Some patches of one tile. `denoise.frames.tubes.Tubes` extends them through several frames."""

    corners: np.ndarray
    variance_scale: np.ndarray
    """The factors on the noise's variance in luma and in chroma, as (2, patches)."""

    def batches(self, most: int) -> Iterator["Patches"]:
        for start in range(0, len(self.corners), most):
            yield Patches(self.corners[start : start + most], self.variance_scale[:, start : start + most])

    def denoised(self, planes: np.ndarray, size: int, denoiser: PatchDenoiser) -> np.ndarray:
        """A row for each of the `corners`."""
        return denoiser(planes, self.corners, self.variance_scale)

    def groups(self, guide: np.ndarray, covered: Region, bounds: Region, settings: Round) -> np.ndarray:
        """For each patch, the corners of the patches that are most like it in the plane `guide`."""
        no_shifts = np.zeros((len(self.corners), 1), np.int32)
        return match(
            guide, covered, bounds, self.corners[:, None], no_shifts,
            size=settings.patch, count=settings.group, radius=settings.radius,
        )  # fmt: skip

    def filter_groups(self, *arrays: np.ndarray, **settings: Any) -> None:
        """The Wiener filter for those groups. The arguments are those of the kernel `filter_groups`."""
        filter_groups(*arrays, **settings)


def as_tall_planes(planes: np.ndarray, channels: int) -> np.ndarray:
    """One plane for each channel. If a stage holds several frames, they lie one above the other in it."""
    return planes.reshape(channels, -1, planes.shape[-1])


def grid_corners(region: Region, bounds: Region, size: int, step: int, covered: Region) -> np.ndarray:
    """The corners in `region` of a grid of patches over the image, as offsets into planes over `covered`."""

    def positions(start: int, stop: int, last: int, origin: int) -> range:
        regular = range(-(-start // step) * step - origin, min(stop, last) - origin, step)
        return range(regular.start, regular.start + step * (len(regular) + (start <= last < stop)), step)

    last_row, last_column = max(bounds.bottom - size, 0), max(bounds.right - size, 0)
    rows = positions(region.top, region.bottom, last_row, covered.top)
    columns = positions(region.left, region.right, last_column, covered.left)
    return grid_of_corners(
        rows, columns, (last_row - covered.top, last_column - covered.left), covered.shape[1]
    )


def valid_corners(valid: np.ndarray, size: int) -> np.ndarray:
    """The corners of the patches that hold only valid pixels, in windows stacked one above the other."""
    whole = np.zeros_like(valid)
    if min(valid.shape[1:]) >= size:
        whole[:, : 1 - size, : 1 - size] = all_within(valid, (size, size))
    return np.flatnonzero(whole).astype(np.int32)
