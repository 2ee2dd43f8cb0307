"""Give luma back the parts of what was removed that were not noise."""

from collections.abc import Callable

import numpy as np

from denoise.parallel.simd import aligned_copy
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.restore.filters import correlate

_RADIUS = 5
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_GAUSSIAN = np.exp(-(_OFFSETS**2) / 8)
_LOW_PASS = np.sinc(2 * 0.22 * _OFFSETS) * np.cos(np.pi * _OFFSETS / (2 * _RADIUS + 2))
_CONTRAST = 0.4
"""The mean squared slope, in noise variances, at which half of the removed mean goes back."""


def restore_flux(noisy: Stage, estimate: Stage, variance: float) -> Stage:
    """Add back the local mean, which averaging takes from the wings of small peaks.

    In flat areas that mean is only noise, and would show as blotches.
    """

    def correction(removed: np.ndarray, luma: np.ndarray) -> np.ndarray:
        down, across = np.gradient(luma)
        mean, contrast = _smooth(np.stack([removed, down**2 + across**2])[:, 1:-1, 1:-1], _GAUSSIAN)
        return mean * contrast / (contrast + np.float32(_CONTRAST * variance))

    return _corrected(noisy, estimate, correction, margin=_RADIUS + 1)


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
