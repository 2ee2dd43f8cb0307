"""Give back parts of what was removed: those that were not noise, and grain if it is wanted."""

from collections.abc import Callable

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.steps.tuning import Tuning

_RADIUS = 5
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_NARROW, _GAUSSIAN, _WIDE = (np.exp(-((_OFFSETS / width) ** 2) / 2) for width in (1.7, 2, 2.4))


def give_back(noisy: Stage, estimate: Stage, tuning: Tuning) -> Stage:
    noise, preset = tuning.noise, tuning.preset
    if not preset.give_back:
        return estimate
    if noise.is_white:
        return _restore_flux(
            noisy, estimate, preset.peak_curvature * float(tuning.deviations(2, 0)[0, 0, 0]) ** 2
        )
    # Compression leaves far more fine noise at edges than the flat patches show.
    margin = np.interp(noise.hidden, [0, 0.15], preset.detail_margins) * max(tuning.strengths[0], 1)
    return _restore_detail(
        noisy, estimate, margin * noise.dct_deviations(16)[0] / noise.sigma, preset.detail_cutoff
    )


def keep_grain(noisy: Stage, estimate: Stage, strengths: np.ndarray) -> Stage:
    """Below full strength, part of the noise goes back evenly, which looks like natural grain."""
    if strengths.min() >= 1:
        return estimate
    share = (1 - strengths.clip(max=1)).astype(np.float32)[:, None, None]

    def blend(region: Region, clean: np.ndarray, planes: np.ndarray) -> np.ndarray:
        return clean + share * (planes - clean)

    return Stage(noisy.bounds, blend, (estimate, noisy), kept=False)


def _restore_flux(noisy: Stage, estimate: Stage, halfway: float) -> Stage:
    """Add back the local mean around small peaks and pits, which averaging flattens.

    In flat areas and along edges that mean is only noise, and would show as blotches. Half of it goes back
    where the mean squared curvature is `halfway`.
    """

    def correction(removed: np.ndarray, luma: np.ndarray) -> np.ndarray:
        peaked = _smooth(_least_curvature(luma)[None] ** 2, _GAUSSIAN)[0]
        # A plain blur would spread a narrow peak's flux beyond it. This pair has nearly no second moment.
        narrow, wide = (_smooth(removed[None, 2:-2, 2:-2], taps)[0] for taps in (_NARROW, _WIDE))
        return (2 * narrow - wide) * peaked / (peaked + np.float32(halfway))

    return _corrected(noisy, estimate, correction, margin=_RADIUS + 2)


def _least_curvature(plane: np.ndarray) -> np.ndarray:
    """The weaker principal curvature where both have one sign, else 0, for all but a rim of two pixels."""
    twice_centre = 2 * plane[2:-2, 2:-2]
    down = plane[4:, 2:-2] + plane[:-4, 2:-2] - twice_centre
    across = plane[2:-2, 4:] + plane[2:-2, :-4] - twice_centre
    twist = plane[3:-1, 3:-1] + plane[1:-3, 1:-3] - plane[3:-1, 1:-3] - plane[1:-3, 3:-1]
    return np.maximum(np.abs(down + across) - np.sqrt((down - across) ** 2 + 4 * twist**2), 0) / 8


def _restore_detail(noisy: Stage, estimate: Stage, deviations: np.ndarray, cutoff: float) -> Stage:
    """Add back high frequencies where they are stronger than noise with these DCT `deviations` can be.

    The group filter treats all frequencies alike, and correlated noise has few high ones.
    """
    low_pass = np.sinc(2 * cutoff * _OFFSETS) * np.cos(np.pi * _OFFSETS / (2 * _RADIUS + 2))
    angles = np.pi * np.outer(np.arange(len(deviations)) + 0.5, _OFFSETS) / len(deviations)
    response = (np.cos(angles) * low_pass).sum(axis=1) / low_pass.sum()
    variance = np.float32(np.mean((deviations * (1 - np.outer(response, response))) ** 2))

    def correction(removed: np.ndarray, luma: np.ndarray) -> np.ndarray:
        inner = np.s_[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
        high = removed[inner] - _smooth(removed[None], low_pass)[0]
        energy = _smooth(high[None] ** 2, _GAUSSIAN)[0]
        return high[inner] * (1 - variance / np.maximum(energy, variance))

    return _corrected(noisy, estimate, correction, margin=2 * _RADIUS)


def _corrected(
    noisy: Stage, estimate: Stage, correction: Callable[[np.ndarray, np.ndarray], np.ndarray], margin: int
) -> Stage:
    def compute(region: Region, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        result = after[:, margin:-margin, margin:-margin]
        result[0] += correction(before[0] - after[0], after[0])
        return result

    return Stage(noisy.bounds, compute, (noisy, estimate), margin=margin, kept=False)


def _smooth(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    taps = taps / taps.sum()
    return correlate(correlate(planes, taps[:, None]), taps[None, :])
