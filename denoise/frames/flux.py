"""Give back the flux that tubes take from small peaks, such as the rim of a flash."""

import numpy as np

from denoise._kernels.filters import correlate_both_axes
from denoise.execute.stages import Stage
from denoise.image.region import Region

_HALFWAY = 0.015
"""The mean squared curvature, in noise variances, at which half of the removed mean goes back."""
_RADIUS = 5
_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_NARROW, _GAUSSIAN, _WIDE = (np.exp(-((_OFFSETS / width) ** 2) / 2) for width in (1.7, 2, 2.4))


def restore_flux(noisy: Stage, estimate: Stage, variance_scale: Stage, variance: float) -> Stage:
    """Add back the local mean around small peaks and pits, which averaging flattens.

    In flat areas and along edges that mean is only noise, and would show as blotches. The noise's variance
    is `variance` times the noise map's `variance_scale`.
    """

    margin = _RADIUS + 2
    inner = np.s_[..., margin:-margin, margin:-margin]

    def correct(region: Region, before: np.ndarray, after: np.ndarray, scales: np.ndarray) -> np.ndarray:
        peaked = _smooth(_least_curvature(after[0])[None] ** 2, _GAUSSIAN)[0]
        # A plain blur would spread a narrow peak's flux beyond it. This pair has nearly no second moment.
        removed = (before[:1] - after[:1])[:, 2:-2, 2:-2]
        narrow, wide = (_smooth(removed, taps)[0] for taps in (_NARROW, _WIDE))
        result = after[inner]
        result[0] += (
            (2 * narrow - wide) * peaked / (peaked + np.float32(_HALFWAY * variance) * scales[0][inner])
        )
        return result

    return Stage(noisy.bounds, correct, (noisy, estimate, variance_scale), margin=margin, kept=False)


def _least_curvature(plane: np.ndarray) -> np.ndarray:
    """The weaker principal curvature where both have one sign, else 0, for all but a rim of two pixels."""
    twice_centre = 2 * plane[2:-2, 2:-2]
    down = plane[4:, 2:-2] + plane[:-4, 2:-2] - twice_centre
    across = plane[2:-2, 4:] + plane[2:-2, :-4] - twice_centre
    twist = plane[3:-1, 3:-1] + plane[1:-3, 1:-3] - plane[3:-1, 1:-3] - plane[1:-3, 3:-1]
    return np.maximum(np.abs(down + across) - np.sqrt((down - across) ** 2 + 4 * twist**2), 0) / 8


def _smooth(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return correlate_both_axes(planes, taps / taps.sum())
