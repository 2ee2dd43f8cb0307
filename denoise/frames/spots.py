"""What lights up in one frame alone is kept out of the tubes, which would spread it, and then given back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.frames.motion import BLUR, filtered_variances
from denoise.image.region import Region
from denoise.steps.tuning import Tuning

_IN_A_PIXEL, _AROUND_IT = 5.0, 4.5
"""The standard deviations of Gaussian noise from which a spot is given back. One more gives back all."""


def restore_spots(
    noisy: Stage, estimate: Stage, variance_scale: Stage, tuning: Tuning, tail_factor: float
) -> Stage:
    """The estimate, but the noisy pixels where what it removed is too strong for noise."""
    return _with_spots(noisy, estimate, variance_scale, tuning, tail_factor, lambda share: share)


def hide_spots(
    noisy: Stage, estimate: Stage, variance_scale: Stage, tuning: Tuning, tail_factor: float
) -> Stage:
    """The noisy pixels, but the estimate in those places."""
    return replace(
        _with_spots(noisy, estimate, variance_scale, tuning, tail_factor, lambda share: 1 - share), kept=True
    )


def _with_spots(
    noisy: Stage,
    estimate: Stage,
    variance_scale: Stage,
    tuning: Tuning,
    tail_factor: float,
    kept: Callable[[np.ndarray], np.ndarray],
) -> Stage:
    margin = 3
    inner = np.s_[..., margin:-margin, margin:-margin]
    sharp, blurred = (filtered_variances(tuning, 0, taps)[:, None, None] for taps in (np.ones((1, 1)), BLUR))

    def excess(planes: np.ndarray, variances: np.ndarray, least: float) -> np.ndarray:
        return (np.sqrt((planes**2 / variances).max(axis=0, keepdims=True)) - tail_factor * least).clip(0, 1)

    def correct(region: Region, removed: np.ndarray, after: np.ndarray, scales: np.ndarray) -> np.ndarray:
        removed -= after
        scales = scales[[0, 1, 1, 1][: len(removed)]]
        wide = excess(correlate(removed, BLUR), blurred * scales[:, 1:-1, 1:-1], _AROUND_IT)
        share = correlate(wide, np.ones((5, 5))) + excess(removed[inner], sharp * scales[inner], _IN_A_PIXEL)
        return after[inner] + kept(share.clip(max=1)) * removed[inner]

    return Stage(noisy.bounds, correct, (noisy, estimate, variance_scale), margin=margin, kept=False)
