"""Halve an image, and let a coarser result replace the lowest frequencies of a finer one."""

from dataclasses import replace

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.cells import from_cells
from denoise.execute.stages import Stage, as_frames
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.noise.map import MAP_SCALES

HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3], np.float32) / 256
"""The cubic filter that halves an image. It leaves white noise nearly white, at half the deviation."""


def halve(fine: Stage) -> Stage:
    def compute(region: Region, planes: np.ndarray) -> np.ndarray:
        shorter = correlate(planes, HALVING[:, None], row_step=2)
        return correlate(shorter, HALVING[None, :])[:, :, ::2]

    return Stage(fine.bounds.coarser(), compute, (fine,), margin=len(HALVING) // 2 - 1, rescale=Region.finer)


def merge_scales(fine: Stage, coarse: Stage) -> Stage:
    """`fine`, with its lowest frequencies from `coarse`."""
    # A denoiser rings near the top of its band, so only the lower part of the coarse band is trusted.
    blur = np.full((3, 3), 1 / 9)

    def difference(region: Region, wanted: np.ndarray, present: np.ndarray) -> np.ndarray:
        wanted -= present
        return correlate(wanted, blur)

    def add(region: Region, planes: np.ndarray, correction: np.ndarray) -> np.ndarray:
        planes += correction
        return planes

    change = Stage(
        coarse.bounds, difference, (coarse, replace(halve(fine), kept=False)), margin=1, kept=False
    )
    return Stage(fine.bounds, add, (fine, from_cells(change, fine.bounds, 2)), kept=False)


def variance_cells_at(noise_cells: list[Stage], bounds: Region, scale: int) -> Stage:
    """As `variance_scale_at` for several frames, but by cells while those are larger than a pixel."""
    if (side := CELL >> scale) <= 1:
        return as_frames([variance_scale_at(cells, bounds, scale) for cells in noise_cells])
    first = 2 * min(scale, MAP_SCALES - 1)
    return replace(as_frames([cells.part(slice(first, first + 2)) for cells in noise_cells]), cell=side)


def variance_scale_at(noise_cells: Stage, bounds: Region, scale: int) -> Stage:
    """The noise map's two factors at each pixel of an image that was halved `scale` times to `bounds`."""
    side = 2**scale

    def under(region: Region) -> Region:
        return region.finer(side).coarser(CELL).clip(noise_cells.bounds)

    def look_up(region: Region, cells: np.ndarray) -> np.ndarray:
        covered, first = under(region), 2 * min(scale, MAP_SCALES - 1)
        rows = np.arange(region.top, region.bottom) * side // CELL - covered.top
        columns = np.arange(region.left, region.right) * side // CELL - covered.left
        return cells[first : first + 2].take(columns, axis=2).take(rows, axis=1)

    return Stage(bounds, look_up, (noise_cells,), kept=False, rescale=under)
