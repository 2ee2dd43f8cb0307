"""Give small peaks back the light that averaging takes from their wings."""

import numpy as np

from denoise.parallel.simd import aligned_copy
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.restore.filters import correlate

_RADIUS, _WIDTH = 5, 2.0
_TAPS = np.exp(-((np.arange(-_RADIUS, _RADIUS + 1) / _WIDTH) ** 2) / 2)
_CONTRAST = 0.4
"""The mean squared slope, in noise variances, at which half of the removed mean goes back."""


def restore_flux(noisy: Stage, estimate: Stage, variance: float) -> Stage:
    """Add back the local mean of what was removed from luma, where the estimate has contrast.

    In flat areas that mean is only noise, and would show as blotches.
    """

    def compute(box: Box, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        luma = after[0]
        slopes = np.gradient(luma)
        energy = slopes[0] ** 2 + slopes[1] ** 2
        removed, contrast = _blur(aligned_copy(np.stack([before[0] - luma, energy])[:, 1:-1, 1:-1]))
        result = aligned_copy(after[:, *box.inside(box.grow(_RADIUS + 1))])
        result[0] += removed * contrast / (contrast + np.float32(_CONTRAST * variance))
        return result

    return Stage(noisy.bounds, compute, (noisy, estimate), margin=_RADIUS + 1, kept=False)


def _blur(planes: np.ndarray) -> np.ndarray:
    taps = _TAPS / _TAPS.sum()
    return correlate(correlate(planes, taps[:, None]), taps[None, :])
