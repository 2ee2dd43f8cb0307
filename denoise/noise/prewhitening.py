"""Make noise of a known 2-D spectrum white by a filter, so that the steps for white noise can remove it.

Only what they removed goes back through the inverse filter. So the filters' small errors cannot touch the
picture itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.noise.periodogram import resampled

_FLOOR = 0.1
"""No frequency counts as weaker than this share of the mean power, or whitening would blow up fine detail."""
_PASSES = 2
"""The filter's square root is applied twice. Its range of gains is far smaller, so few taps get it right."""
_RADII = 0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 63
_FORWARD_ERROR, _INVERSE_ERROR = 0.02, 0.004
"""The root mean square of the relative error in the gains that cutting a filter short may cause."""


@dataclass(frozen=True, eq=False)
class Prewhitener:
    forward_taps: np.ndarray
    """For one pass, as (opponent channels, rows, columns)."""
    inverse_taps: np.ndarray

    @classmethod
    def for_power(cls, power: np.ndarray) -> "Prewhitener":
        """For noise with this power in each channel. The filters give it a variance of 1 throughout."""
        power = resampled(power, max(4 * power.shape[-1], 64) if power.shape[-1] < 64 else 256)
        power = (power + np.roll(power[:, ::-1, ::-1], 1, (1, 2))) / 2
        power = np.maximum(power, _FLOOR * power.mean())
        forward = _shortest(power ** (-0.5 / _PASSES), power, _FORWARD_ERROR)
        gains = np.maximum(_gains(forward, power.shape[-1]), 0.2 * power ** (-0.5 / _PASSES))
        return cls(forward, _shortest(1 / gains, power, _INVERSE_ERROR))

    @property
    def reach(self) -> int:
        return _PASSES * (max(self.forward_taps.shape[1:]) // 2)

    @property
    def coarse_gain(self) -> float:
        """How much stronger the noise's lowest frequencies were than its mean, before they were whitened."""
        return float(self.inverse_taps[0].sum()) ** _PASSES

    def divided_by(self, sigma: float) -> "Prewhitener":
        """The filters for noise that is `sigma` times as strong."""
        factor = sigma ** (1 / _PASSES)
        return Prewhitener(self.forward_taps / factor, self.inverse_taps * factor)

    def whitened(self, noisy: Stage) -> Stage:
        return _filtered(noisy, self.forward_taps)

    def whitened_windows(self, planes: np.ndarray) -> np.ndarray:
        """The same for (channels, windows, rows, columns), each mirrored at its borders."""
        padding = [(0, 0), (0, 0), *((side // 2,) * 2 for side in self.forward_taps.shape[1:])]
        for _ in range(_PASSES):
            padded = np.pad(planes, padding, "symmetric")
            planes = np.array([correlate(*each) for each in zip(padded, self.forward_taps, strict=True)])
        return planes

    def restored(self, noisy: Stage, estimate: Stage) -> Stage:
        """The `noisy` image, less the noise that its `whitened` form has beyond the `estimate`."""

        def subtract(region: Region, first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return first - second

        removed = _filtered(
            Stage(noisy.bounds, subtract, (self.whitened(noisy), estimate)), self.inverse_taps
        )
        return Stage(noisy.bounds, subtract, (replace(noisy, kept=False), removed), kept=False)


def _filtered(source: Stage, taps: np.ndarray) -> Stage:
    margin = max(taps.shape[1:]) // 2
    rows, columns = (margin - side // 2 for side in taps.shape[1:])

    def compute(region: Region, planes: np.ndarray) -> np.ndarray:
        planes = planes[:, rows : planes.shape[1] - rows, columns : planes.shape[2] - columns]
        return np.concatenate([correlate(plane[None], own) for plane, own in zip(planes, taps, strict=True)])

    for _ in range(_PASSES):
        source = Stage(source.bounds, compute, (source,), margin=margin)
    return source


def _shortest(gains: np.ndarray, power: np.ndarray, allowed: float) -> np.ndarray:
    """The fewest taps on each axis that give these `gains`. Errors count most where the noise has `power`."""
    side = gains.shape[-1]
    taps, weights = np.fft.fftshift(np.fft.ifft2(gains).real, (1, 2)), 1 + power / power.mean()
    radii = [radius for radius in _RADII if radius < side // 2]

    def cut(down: int, across: int) -> np.ndarray:
        return taps[:, side // 2 - down : side // 2 + down + 1, side // 2 - across : side // 2 + across + 1]

    def is_enough(down: int, across: int) -> bool:
        return bool(
            np.average((_gains(cut(down, across), side) / gains - 1) ** 2, weights=weights) < allowed**2
        )

    down = next((radius for radius in radii if is_enough(radius, radii[-1])), radii[-1])
    across = next((radius for radius in radii if is_enough(radii[-1], radius)), radii[-1])
    return cut(down, across).astype(np.float32)


def _gains(taps: np.ndarray, side: int) -> np.ndarray:
    _, rows, columns = taps.shape
    padded = np.pad(taps, [(0, 0), (0, side - rows), (0, side - columns)])
    return np.fft.fft2(np.roll(padded, (-(rows // 2), -(columns // 2)), (1, 2))).real
