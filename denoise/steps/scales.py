"""Halve an image, and let a coarser result replace the lowest frequencies of a finer one."""

from dataclasses import replace

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.noise.sample import HALVING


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

    def double(region: Region, planes: np.ndarray) -> np.ndarray:
        covered = region.coarser().finer()
        doubled = np.empty((len(planes), *covered.shape), np.float32)
        # Linear interpolation: fine pixels lie a quarter of a coarse pixel to either side of its centre.
        sides = np.array([[1, 3, 0], [0, 3, 1]]) / 4
        for row, column in np.ndindex(2, 2):
            doubled[:, row::2, column::2] = correlate(planes, np.outer(sides[row], sides[column]))
        return doubled[:, *region.inside(covered)]

    def add(region: Region, planes: np.ndarray, correction: np.ndarray) -> np.ndarray:
        planes += correction
        return planes

    change = Stage(
        coarse.bounds, difference, (coarse, replace(halve(fine), kept=False)), margin=1, kept=False
    )
    doubled = Stage(fine.bounds, double, (change,), margin=1, kept=False, rescale=Region.coarser)
    return Stage(fine.bounds, add, (fine, doubled), kept=False)
