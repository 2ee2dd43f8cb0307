"""Halve an image, and let a coarser result replace the lowest frequencies of a finer one."""

from dataclasses import replace

import numpy as np

from denoise.noise.sample import HALVING
from denoise.parallel.simd import zeros
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.restore.filters import correlate


def halve(fine: Stage) -> Stage:
    def compute(box: Box, planes: np.ndarray) -> np.ndarray:
        shorter = correlate(planes, HALVING[:, None], row_step=2)
        return correlate(shorter, HALVING[None, :])[:, :, ::2]

    return Stage(fine.bounds.coarser(), compute, (fine,), margin=len(HALVING) // 2 - 1, rescale=Box.finer)


def merge(fine: Stage, coarse: Stage) -> Stage:
    """`fine`, with its lowest frequencies from `coarse`."""
    # A denoiser rings near the top of its band, so only the lower part of the coarse band is trusted.
    blur = np.full((3, 3), 1 / 9)

    def difference(box: Box, wanted: np.ndarray, present: np.ndarray) -> np.ndarray:
        wanted -= present
        return correlate(wanted, blur)

    def double(box: Box, planes: np.ndarray) -> np.ndarray:
        covered = box.coarser().finer()
        doubled = zeros((len(planes), *covered.shape))
        # Linear interpolation: fine pixels lie a quarter of a coarse pixel to either side of its centre.
        sides = np.array([[1, 3, 0], [0, 3, 1]]) / 4
        for row, column in np.ndindex(2, 2):
            doubled[:, row::2, column::2] = correlate(planes, np.outer(sides[row], sides[column]))
        return doubled[:, *box.inside(covered)]

    def add(box: Box, planes: np.ndarray, correction: np.ndarray) -> np.ndarray:
        planes += correction
        return planes

    change = Stage(
        coarse.bounds, difference, (coarse, replace(halve(fine), kept=False)), margin=1, kept=False
    )
    doubled = Stage(fine.bounds, double, (change,), margin=1, kept=False, rescale=Box.coarser)
    return Stage(fine.bounds, add, (fine, doubled), kept=False)
