"""Give back what stands out in the residual. A rare cell or a single flash is too small to make a component.

Arrays here are (frames or bands, rows, columns), and the noise's variance is about 1.
"""

from dataclasses import dataclass

import numpy as np

from denoise._kernels.filters import correlate_both_axes
from denoise.execute.pool import Pool
from denoise.image import holes

_WIDTHS = 0, 1.3, 3
"""Of the Gaussians that the residual is searched with, in pixels."""
_LEAST_SCORES = 5.5, 4.5, 4.3
"""For each, the standard deviations from which a spot is given back. One more gives back all of it."""
_LEAST_SHARED_SCORE, _LEAST_SHARED_ENERGY = 6, 1.5
"""The same for the energy over all bands, which must also be this many times the noise's."""
_LEAST_BUSY_ENERGY = 1.8
"""Something moved where a square of 9 pixels of a frame's residual has this many times the noise's energy."""
_SOFT_WIDTH = 1.3
_NOISE_RADIUS = 4
MARGIN = 8 + 5
"""The widest Gaussian's radius, and by how much its spots are widened."""
_PLANES_AT_ONCE = 16


def noise_variances(residual: np.ndarray) -> np.ndarray:
    """At each pixel, from the finest detail around it in all planes. Anything smooth does not count."""
    sums = np.zeros(np.subtract(residual.shape[1:], 1).clip(0), np.float32)
    for plane in residual:
        sums += np.square(np.diff(np.diff(plane, axis=0), axis=1))
    if not sums.size:
        return np.ones(residual.shape[1:], np.float32)
    padded = np.pad(sums / (4 * len(residual)), (_NOISE_RADIUS, _NOISE_RADIUS), "symmetric")
    return correlate_both_axes(padded[None], np.full(2 * _NOISE_RADIUS, 0.5 / _NOISE_RADIUS))[0]


@dataclass(frozen=True, eq=False)
class Outliers:
    gains: np.ndarray
    """For each of the widths, the variance of blurred noise over `noise_variances`."""
    typical: float
    """The usual value of `noise_variances`."""
    is_spectrum: bool
    """Whether something may stand out by being a little off in all planes, as a rare material does."""

    @classmethod
    def for_noise(cls, residuals: np.ndarray, is_spectrum: bool) -> "Outliers":
        """Measured in (windows, planes, rows, columns), where medians pass over the outliers themselves."""
        variances = np.array([noise_variances(each) for each in residuals]) + 1e-12
        scaled = np.concatenate(residuals / np.sqrt(variances)[:, None])
        scaled = scaled[:: len(scaled) // 256 + 1]
        measured = [np.median(_blurred(scaled, width) ** 2) / 0.455 for width in _WIDTHS]  # The median of χ².
        white = [np.sum(_taps(width) ** 2) ** 2 for width in _WIDTHS]
        return cls(
            np.maximum(measured, white).astype(np.float32),
            float(np.median(variances[variances > 0.01 * variances.mean()])),
            is_spectrum,
        )

    def remove_noise(self, residual: np.ndarray, pool: Pool) -> None:
        """Keep only what stands out.

        Within `MARGIN` of a side, that is right only at the image's own border.
        """
        # Much texture in the residual would pass for noise, and a flat area would make any speck stand out.
        variances = noise_variances(residual).clip(self.typical / 2, 4 * self.typical)

        # What only a wide search finds is given back blurred, without the fine noise on top of it.
        sharp, soft = np.zeros((2, *residual.shape), np.uint8)
        batches = [
            slice(start, start + _PLANES_AT_ONCE) for start in range(0, len(residual), _PLANES_AT_ONCE)
        ]

        def search(some: slice) -> np.ndarray:
            energies = [
                _blurred(residual[some], width) ** 2 / (gain * variances)
                for width, gain in zip(_WIDTHS, self.gains, strict=True)
            ]
            _raise_to(
                sharp[some],
                _filtered(energies[0], np.full(9, 1 / 9)),
                _LEAST_BUSY_ENERGY,
                2 * _LEAST_BUSY_ENERGY,
                2,
            )
            for shares, energy, width, least in zip(
                (sharp, sharp, soft), energies, _WIDTHS, _LEAST_SCORES, strict=True
            ):
                _raise_to(shares[some], energy, least**2, (least + 1) ** 2, round(1.6 * width))
            return np.array([each.sum(axis=0) for each in energies])

        def keep(some: slice) -> None:
            planes, own_sharp = residual[some], np.maximum(sharp[some], shared[0])
            own_soft = np.maximum(np.maximum(soft[some], shared[1]), own_sharp) - own_sharp
            blurred = _blurred(planes, _SOFT_WIDTH) * own_soft if own_soft.any() else 0
            planes[:] = (planes * own_sharp + blurred) / 255

        totals, shared = (
            np.sum(pool.map(search, batches), axis=0) / len(residual),
            np.zeros((2, 1, *residual.shape[1:]), np.uint8),
        )
        if self.is_spectrum:
            least = max(1 + _LEAST_SHARED_SCORE * (2 / len(residual)) ** 0.5, _LEAST_SHARED_ENERGY)
            for shares, energy, width in zip((shared[0], shared[1], shared[1]), totals, _WIDTHS, strict=True):
                _raise_to(shares, energy[None], least, 1.5 * least, round(width))
        pool.map(keep, batches)


def _raise_to(shares: np.ndarray, energies: np.ndarray, least: float, full: float, radius: int) -> None:
    """Raise `shares`, in 255ths, around the places whose energy is above `least`."""
    for plane in np.flatnonzero(energies.max(axis=(1, 2)) > least):
        found = ((energies[plane] - least) * (255 / (full - least))).clip(0, 255).astype(np.uint8)
        np.maximum(shares[plane], holes.within(found, radius), out=shares[plane])


def _taps(width: float) -> np.ndarray:
    radius = int(2.7 * width)
    taps = np.exp(-((np.arange(-radius, radius + 1) / max(width, 1e-9)) ** 2) / 2)
    return taps / taps.sum()


def _blurred(planes: np.ndarray, width: float) -> np.ndarray:
    return _filtered(planes, _taps(width)) if width else planes


def _filtered(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Zeros beyond the border, since mirrored noise would add up there."""
    return correlate_both_axes(np.pad(planes, [(0, 0), *[(len(taps) // 2,) * 2] * 2]), taps)
