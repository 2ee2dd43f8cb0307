"""Give luma back the parts of what was removed that were not noise."""

from collections.abc import Callable

import numpy as np

from denoise.parallel.simd import aligned_copy
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.restore.filters import correlate

_RADIUS = 5
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_NARROW, _GAUSSIAN, _WIDE = (np.exp(-((_OFFSETS / width) ** 2) / 2) for width in (1.7, 2, 2.4))
_LOW_PASS = np.sinc(2 * 0.22 * _OFFSETS) * np.cos(np.pi * _OFFSETS / (2 * _RADIUS + 2))
_PEAKED = 0.015
"""The mean squared curvature, in noise variances, at which half of the removed mean goes back."""


def restore_flux(noisy: Stage, estimate: Stage, variance: float) -> Stage:
    """Add back the local mean around small peaks and pits, which averaging flattens.

    In flat areas and along edges that mean is only noise, and would show as blotches.
    """

    def correction(removed: np.ndarray, luma: np.ndarray) -> np.ndarray:
        peaked = _smooth(_least_curvature(luma)[None] ** 2, _GAUSSIAN)[0]
        # A plain blur would spread a narrow peak's flux beyond it. This pair has nearly no second moment.
        narrow, wide = (_smooth(removed[None, 2:-2, 2:-2], taps)[0] for taps in (_NARROW, _WIDE))
        return (2 * narrow - wide) * peaked / (peaked + np.float32(_PEAKED * variance))

    return _corrected(noisy, estimate, correction, margin=_RADIUS + 2)


def _least_curvature(plane: np.ndarray) -> np.ndarray:
    """The weaker principal curvature where both have one sign, else 0, for all but a rim of two pixels."""
    twice_centre = 2 * plane[2:-2, 2:-2]
    down = plane[4:, 2:-2] + plane[:-4, 2:-2] - twice_centre
    across = plane[2:-2, 4:] + plane[2:-2, :-4] - twice_centre
    twist = plane[3:-1, 3:-1] + plane[1:-3, 1:-3] - plane[3:-1, 1:-3] - plane[1:-3, 3:-1]
    return np.maximum(np.abs(down + across) - np.sqrt((down - across) ** 2 + 4 * twist**2), 0) / 8


def restore_detail(noisy: Stage, estimate: Stage, deviations: np.ndarray) -> Stage:
    """Add back high frequencies where they are stronger than noise with these DCT `deviations` can be.

    The group filter treats all frequencies alike, and correlated noise has few high ones.
    """
    angles = np.pi * np.outer(np.arange(len(deviations)) + 0.5, _OFFSETS) / len(deviations)
    response = (np.cos(angles) * _LOW_PASS).sum(axis=1) / _LOW_PASS.sum()
    variance = np.float32(np.mean((deviations * (1 - np.outer(response, response))) ** 2))

    def correction(removed: np.ndarray, luma: np.ndarray) -> np.ndarray:
        inner = np.s_[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
        high = removed[inner] - _smooth(removed[None], _LOW_PASS)[0]
        energy = _smooth(high[None] ** 2, _GAUSSIAN)[0]
        return high[inner] * (1 - variance / np.maximum(energy, variance))

    return _corrected(noisy, estimate, correction, margin=2 * _RADIUS)


def _corrected(
    noisy: Stage, estimate: Stage, correction: Callable[[np.ndarray, np.ndarray], np.ndarray], margin: int
) -> Stage:
    def compute(box: Box, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        result = after[:, margin:-margin, margin:-margin]
        result[0] += correction(before[0] - after[0], after[0])
        return result

    return Stage(noisy.bounds, compute, (noisy, estimate), margin=margin, kept=False)


def _smooth(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    taps = taps / taps.sum()
    return correlate(correlate(aligned_copy(planes), taps[:, None]), taps[None, :])
