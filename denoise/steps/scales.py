"""Halve an image, and let a coarser result replace the lowest frequencies of a finer one."""

from dataclasses import replace
from functools import partial

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.image.region import Region

HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3], np.float32) / 256
"""The cubic filter that halves an image. It leaves white noise nearly white, at half the deviation."""


def halve(fine: Stage) -> Stage:
    def compute(region: Region, planes: np.ndarray) -> np.ndarray:
        shorter = correlate(planes, HALVING[:, None], row_step=2)
        return correlate(shorter, HALVING[None, :])[:, :, ::2]

    return Stage(fine.bounds.coarser(), compute, (fine,), margin=len(HALVING) // 2 - 1, rescale=Region.finer)


def merge(fine: Stage, coarse: Stage) -> Stage:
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


def from_cells(cells: Stage, bounds: Region, side: int) -> Stage:
    """Interpolate linearly between the middles of squares of `side` pixels."""
    offsets = (np.arange(side) + 0.5) / side - 0.5
    taps = (1 - np.abs(offsets[:, None] - [-1, 0, 1])).clip(0)

    def enlarge(region: Region, planes: np.ndarray) -> np.ndarray:
        wider = np.stack([correlate(planes, each[None, :]) for each in taps], axis=3)
        wider = wider.reshape(*planes.shape[:2], -1)
        taller = np.stack([correlate(wider, each[:, None]) for each in taps], axis=2)
        return taller.reshape(len(planes), -1, wider.shape[2])[:, *region.inside(region.aligned(side))]

    return Stage(
        bounds, enlarge, (cells,), margin=1, kept=False, rescale=partial(Region.coarser, factor=side)
    )


def cell_means(planes: np.ndarray, side: int) -> np.ndarray:
    """The means of squares that tile the planes."""
    rows = correlate(planes, np.full((side, 1), 1 / side**2), row_step=side)
    return np.einsum("crij->cri", rows.reshape(*rows.shape[:2], -1, side))
