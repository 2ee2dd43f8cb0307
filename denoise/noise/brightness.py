"""Noise that depends on brightness: even it out before denoising, and undo that without bias."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_NORMAL_NODES = np.linspace(-4, 4, 81)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / np.exp(-(_NORMAL_NODES**2) / 2).sum()
UNCLIPPED = -np.inf, np.inf
_FAR = 1e7
"""Values are cut at this many deviations, so that their squares stay within float32."""


@dataclass(frozen=True, eq=False)
class BrightnessCurve:
    """The noise's deviation at rising `levels`, as `gains` on its overall deviation."""

    levels: np.ndarray
    gains: np.ndarray

    def at(self, values: np.ndarray) -> np.ndarray:
        # Photon noise has a variance that is linear in the level.
        return np.sqrt(np.interp(values, self.levels, self.gains**2))


class Stabiliser:
    """Maps pixel values to a scale on which the noise has unit deviation everywhere, and `centre` is 0."""

    def __init__(
        self, sigma: float, centre: float, curve: BrightnessCurve | None, clipped: tuple[float, float]
    ) -> None:
        self._sigma, self._centre = sigma, centre
        self._forward: tuple[np.ndarray, np.ndarray] | None = None
        self._backward: tuple[np.ndarray, np.ndarray] | None = None
        low, high = (np.array(clipped) - centre) / sigma
        near_clipping = [end + np.linspace(-4, 4, 33) for end in (low, high) if np.isfinite(end)]
        if curve is None and not near_clipping:
            return
        curve = (
            BrightnessCurve((curve.levels - centre) / sigma, curve.gains)
            if curve
            else BrightnessCurve(np.zeros(1), np.ones(1))
        )
        between = np.interp(
            np.arange(0, len(curve.levels) - 0.9, 0.25), np.arange(len(curve.levels)), curve.levels
        )
        beyond = [curve.levels[end] + curve.gains[end] * np.arange(-4, 5) for end in (0, -1)]
        levels = np.unique(np.concatenate([between, *beyond, *near_clipping, [-_FAR, 0, _FAR]]).round(6))
        gains = curve.at(levels)
        even = np.concatenate([[0], np.cumsum(np.diff(levels) * 2 / (gains[1:] + gains[:-1]))])
        even -= even[levels == 0]
        self._forward = levels, even
        # A denoiser finds the mean of the stabilised values, so invert that mean and not the map itself.
        # Noise whose variance has a slope is skewed by it, as photon counts are.
        skew = (np.gradient(gains**2, levels) / gains).clip(-1, 1)[:, None]
        noisy = levels[:, None] + gains[:, None] * (_NORMAL_NODES + skew * (_NORMAL_NODES**2 - 1) / 6)
        means = (np.interp(noisy.clip(low, high), levels, even) * _NORMAL_WEIGHTS).sum(axis=1)
        inside = (levels >= low - 1e-6) & (levels <= high + 1e-6)
        self._backward = np.maximum.accumulate(means[inside]), levels[inside]

    def forward(self, values: np.ndarray) -> np.ndarray:
        """The stabilised values, as float32."""
        return self._byte_table.take(values) if values.dtype == np.uint8 else self._stabilise(values)

    @cached_property
    def _byte_table(self) -> np.ndarray:
        return self._stabilise(np.arange(256))

    def _stabilise(self, values: np.ndarray) -> np.ndarray:
        scaled = values.astype(np.float64)
        scaled -= self._centre
        scaled /= self._sigma
        scaled = (
            scaled.clip(-_FAR, _FAR, out=scaled)
            if self._forward is None
            else np.interp(scaled, *self._forward)
        )
        # Rounding keeps values that would decay into slow denormals away from the kernels.
        return scaled.round(7, out=scaled).astype(np.float32)

    def backward(self, denoised: np.ndarray) -> np.ndarray:
        scaled = (
            denoised.astype(np.float64) if self._backward is None else np.interp(denoised, *self._backward)
        )
        scaled *= self._sigma
        scaled += self._centre
        return scaled


def clipped_moments(
    level: np.ndarray, sigma: np.ndarray, clipped: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation that Gaussian noise around each level has after clipping."""
    values = (level[:, None] + sigma[:, None] * _NORMAL_NODES).clip(*clipped)
    mean = (values * _NORMAL_WEIGHTS).sum(axis=1)
    return mean, np.sqrt(((values - mean[:, None]) ** 2 * _NORMAL_WEIGHTS).sum(axis=1))
