"""What was removed from linked frames alike.

A filter's bias is the same in each of them, and the noise is not. So the steps that give a bias back read it
from their mean: read from one frame, it would bring much of that frame's noise with it.
"""

from dataclasses import replace

import numpy as np

from denoise._kernels.filters import cell_means, correlate_both_axes
from denoise._kernels.tubes import UNLINKED
from denoise.execute.stages import Stage, as_frames, each_frame
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.steps.bias import cell_moments, with_shifts
from denoise.steps.tuning import Tuning

_FADE = 0.8
"""How much a frame counts, against the one before it."""
_NARROW = np.array([1, 4, 6, 4, 1]) / 16
_WIDE = np.array([1, 2, 3, 3, 3, 3, 3, 3, 3, 2, 1]) / 27
_POOL = np.array([1, 2, 3, 2, 1]) / 9
_LEAST_CHANGE = 1.5
"""The mean square of a frame's own change, in that of noise, from which it is given back; at twice, all."""
_UNMEASURED = 3
"""Correlated noise may go on rising below the lowest frequency that is measured."""


def bias_references(
    noisy: list[Stage], estimates: list[Stage], noise_cells: list[Stage], motion: Stage
) -> list[Stage]:
    """Each frame's estimate, plus the mean of what it and the frames linked to it have lost at that place.

    `noise_cells` are the noise map's. A noisy frame counts for less.
    """
    frames, variance_scale = (
        len(noisy),
        replace(as_frames([each.part(slice(1)) for each in noise_cells]), cell=CELL),
    )

    def compute(
        region: Region, removed: np.ndarray, after: np.ndarray, local: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        def by_pixel(planes: np.ndarray) -> np.ndarray:
            return planes.repeat(CELL, axis=1).repeat(CELL, axis=2)[:, *region.inside(region.aligned(CELL))]

        links = np.float32(_FADE) * (steps[: frames - 1] != UNLINKED)
        removed -= after
        sums = _along(removed.reshape(-1, frames, *region.shape) / by_pixel(local), by_pixel(links))
        sums /= by_pixel(_along(1 / local[None], links)[0])
        after += sums.reshape(after.shape)
        return after

    inputs = as_frames(noisy), as_frames(estimates), variance_scale, motion
    return each_frame(Stage(noisy[0].bounds, compute, inputs), frames)


def restore_flicker(noisy: Stage, estimate: Stage, noise_cells: Stage, tuning: Tuning) -> Stage:
    """Give a frame its own brightness back: over a wide area always, and locally where it is no mere noise.

    `noise_cells` are the noise map's.
    """
    taps = np.outer(*[np.pad(_NARROW, 3)] * 2) - np.outer(_WIDE, _WIDE)
    # Noise this broad is best known from the coarsest scale.
    scale = tuning.recipe.scales - 1
    variances = (tuning.dct_sigmas(8, scale)[:, 0, 0] * 2**scale / CELL) ** 2 * (taps**2).sum()
    variances *= 1 if tuning.noise.is_white else _UNMEASURED
    least = (_LEAST_CHANGE * variances[:, None, None]).astype(np.float32)
    rim = len(_POOL) // 2
    margin = len(_WIDE) // 2 + rim

    def shifts(region: Region, means: np.ndarray, variance_scale: np.ndarray) -> np.ndarray:
        wide = correlate_both_axes(means, _WIDE)
        local = correlate_both_axes(means, np.pad(_NARROW, 3)) - wide
        noise = least * variance_scale[[0, 1, 1, 1][: len(means)], margin:-margin, margin:-margin]
        share = (correlate_both_axes(local**2, _POOL) / noise - 1).clip(0, 1)
        return wide[:, rim:-rim, rim:-rim] + share * local[:, rim:-rim, rim:-rim]

    estimate, means = cell_moments(noisy, estimate, lambda removed, _: cell_means(removed, CELL))
    return with_shifts(
        estimate, Stage(noise_cells.bounds, shifts, (means, noise_cells), margin=margin, kept=False)
    )


def _along(planes: np.ndarray, links: np.ndarray) -> np.ndarray:
    """For each frame, the sum of all, each weighed by the product of the links between the two."""
    forward, backward = planes.copy(), np.zeros_like(planes[:, 0])
    for frame, link in enumerate(links):
        forward[:, frame + 1] += link * forward[:, frame]
    for frame in reversed(range(len(links))):
        backward = links[frame] * (backward + planes[:, frame + 1])
        forward[:, frame] += backward
    return forward
