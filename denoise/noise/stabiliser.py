"""Even out noise that follows the pixel's value, and undo that without bias."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from denoise._kernels.filters import look_up
from denoise.noise.curves import BrightnessCurve

_FARTHEST = 1e6
"""Beyond this many deviations from the centre, float32 cannot resolve the noise: such pixels are kept."""
_FAR = 1e7
"""Values are cut at this many deviations, so that their squares stay within float32."""
_DOUBLINGS = 2.0 ** np.arange(-3, 48, 0.25)

Table = tuple[np.ndarray, np.ndarray]
"""Rising inputs and their outputs, joined by straight lines."""


@dataclass(frozen=True, eq=False)
class Stabiliser:
    """Maps pixel values to a scale on which the noise's deviation is 1 at every value, and `centre` is 0."""

    sigma: float
    centre: float
    curve: BrightnessCurve | None = None
    zoom: float = 1.0
    """Divides the stabilised values, where the noise's deviation has turned out to be this and not 1."""
    shortfall: Table | None = None
    """By how much a mean of stabilised values lies under the stabilised mean of the pixels."""

    def resolves(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The valid pixels that are not too far from the centre to be denoised."""
        low, high = (np.float64(self.centre + side * self._unit) for side in (-_FARTHEST, _FARTHEST))
        if planes.dtype.kind == "u" and low <= 0 and high >= 256**planes.itemsize:
            return valid
        if not planes.size or (low <= planes.min() and planes.max() <= high):
            return valid
        return valid & ((planes >= low) & (planes <= high)).all(axis=0)

    def forward(self, values: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
        """The stabilised values, as float32. Invalid ones become 0."""
        if valid is not None and not valid.all():
            values = np.where(valid, values, np.array(self.centre).astype(values.dtype))
        if values.dtype == np.uint8 or (values.dtype == np.uint16 and self.curve):
            return look_up(self._byte_table if values.dtype == np.uint8 else self._word_table, values)
        return self._stabilise(values)

    def backward(self, denoised: np.ndarray) -> np.ndarray:
        """The true values whose stabilised noisy pixels have these means."""
        scaled = denoised.astype(np.float64) if self._inverse is None else np.interp(denoised, *self._inverse)
        scaled *= self._unit
        scaled += self.centre
        return scaled

    def granularity(self, means: np.ndarray) -> np.ndarray:
        """What to add to the variance at these stabilised means, so that a lone photon counts as noise."""
        if self.curve is None:
            return np.zeros_like(means)
        values = self.centre + self._unit * np.interp(means, *self._map[::-1])
        added = 3 / 8 * (self.curve.slopes[0] * self.sigma) ** 2
        return (added / (added + self.curve.variances(values) + 1e-30) / self.zoom**2).astype(np.float32)

    def unbiased(self, cells: np.ndarray, valid: np.ndarray) -> "Stabiliser":
        """This with the `shortfall` that rows of pixels show, whatever the distribution of their noise."""
        if self.curve is None:
            return self
        valid = self.resolves(cells[None], valid)
        if not ((counts := valid.sum(axis=1)) > 16).any():
            return self
        cells, valid, counts = cells[counts > 16], valid[counts > 16], counts[counts > 16]
        even = self.forward(cells, valid)
        means, spreads = (
            even.mean(axis=1, where=valid, dtype=float),
            even.var(axis=1, where=valid, dtype=float),
        )
        gaps = self._stabilise(cells.mean(axis=1, where=valid, dtype=float)) - means
        # Texture widens the gap too, but it will not be averaged away.
        noise_share = 1.4 / spreads.clip(1.4)
        gaps *= noise_share * counts / (counts - 1)
        bands = np.array_split(np.argsort(means), np.clip(len(means) // 60, 1, 24))
        points = np.array(
            [np.average([means[band], gaps[band]], 1, noise_share[band] ** 4) for band in bands]
        )
        return replace(self, shortfall=tuple(points[np.unique(points[:, 0], return_index=True)[1]].T))

    @property
    def _unit(self) -> float:
        return self.sigma * self.zoom

    @cached_property
    def _byte_table(self) -> np.ndarray:
        return self._stabilise(np.arange(256))

    @cached_property
    def _word_table(self) -> np.ndarray:
        return self._stabilise(np.arange(2**16))

    def __getstate__(self) -> dict[str, Any]:
        # The tables are large, and are rebuilt where they are needed.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _stabilise(self, values: np.ndarray) -> np.ndarray:
        scaled = values.astype(np.float64)
        scaled -= self.centre
        scaled /= self._unit
        scaled = scaled.clip(-_FAR, _FAR, out=scaled) if self.curve is None else np.interp(scaled, *self._map)
        # The last digits depend on the image's units, and would decay into slow denormals.
        return scaled.round(5, out=scaled).astype(np.float32)

    @cached_property
    def _map(self) -> Table:
        """From deviations around the centre to stabilised values: the integral of one over the deviation."""
        if self.curve is None:
            return np.array([-_FAR, _FAR]), np.array([-_FAR, _FAR])
        curve = BrightnessCurve((self.curve.levels - self.centre) / self._unit, self.curve.gains)
        # Anscombe's three eighths of a photon keep the noise even where photons are few.
        photon = curve.slopes[0] / self.zoom
        darkest = curve.gains[0] ** 2 + 3 / 8 * photon**2
        between = np.interp(
            np.arange(0, len(curve.levels) - 0.9, 0.25), np.arange(len(curve.levels)), curve.levels
        )
        around = curve.levels[0] + np.sqrt(darkest) * np.concatenate([-_DOUBLINGS, _DOUBLINGS])
        levels = np.unique(np.concatenate([between, around, [-_FAR, 0, _FAR]]).clip(-_FAR, _FAR))
        gains = np.sqrt(curve.variances(levels) + 3 / 8 * photon**2)
        steps, middle = np.diff(levels) * 2 / (gains[1:] + gains[:-1]), np.searchsorted(levels, 0)
        return levels, np.concatenate(
            [-np.cumsum(steps[:middle][::-1])[::-1], [0], np.cumsum(steps[middle:])]
        )

    @cached_property
    def _inverse(self) -> Table | None:
        if self.curve is None:
            return None
        levels, means = self._map
        if self.shortfall is not None:
            at, gaps = self.shortfall
            knots = np.union1d(at, means - np.interp(means, np.maximum.accumulate(at + gaps), gaps))
            levels, means = (
                np.maximum.accumulate(np.interp(knots + np.interp(knots, at, gaps), means, levels)),
                knots,
            )
        return means, levels
