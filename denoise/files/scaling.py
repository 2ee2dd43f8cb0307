"""Samples that a file stores as (value − intercept) / slope, as FITS and NIfTI do."""

import math
from dataclasses import dataclass

import numpy as np

from denoise.image.gaps import Gaps


@dataclass(frozen=True)
class Scaling:
    """How stored samples relate to true values.

    Pictures hold the true values, because a noise level, a variance and the zero of a magnitude image are
    all expressed in those.
    """

    stored: np.dtype
    slope: float = 1
    intercept: float = 0
    blank: int | None = None  # This stored integer marks a gap.

    def __post_init__(self) -> None:
        if not (self.slope and math.isfinite(self.slope) and math.isfinite(self.intercept)):
            raise ValueError(f"its values are scaled by {self.slope} and shifted by {self.intercept}")

    @property
    def dtype(self) -> np.dtype:
        """The true values' type. It is an integer type if the intercept only swaps signed and unsigned."""
        if self.slope == 1 and self.intercept == 0:
            return self.stored.newbyteorder("=")
        if self.slope == 1 and self.stored.kind != "f":
            other = np.dtype(f"{'i' if self.stored.kind == 'u' else 'u'}{self.stored.itemsize}")
            if self.intercept == np.iinfo(other).min - np.iinfo(self.stored).min:
                return other
        return np.dtype(np.float64)

    @property
    def if_rounded(self) -> "Scaling | None":
        """This scaling, if the true values are floats that are stored as integers."""
        return self if self.dtype.kind == "f" != self.stored.kind else None

    @property
    def gaps(self) -> Gaps | None:
        """The true value that marks a gap. Floats need none, since their gaps are NaN."""
        if self.blank is None or self.dtype.kind == "f":
            return None
        return Gaps((self.blank + int(self.intercept),))

    def to_values(self, samples: np.ndarray) -> np.ndarray:
        values = samples.astype(self.dtype)
        if self.dtype.kind != "f":
            return _top_bit_flipped(values) if self.intercept else values
        if self.slope != 1 or self.intercept:
            values *= self.slope
            values += self.intercept
        if self.blank is not None:
            values[samples == self.blank] = np.nan
        return values

    def to_samples(self, values: np.ndarray) -> np.ndarray:
        """Undo `to_values`. What the stored type cannot hold is clipped, and never becomes a gap."""
        if self.dtype.kind != "f" and self.intercept:
            values = _top_bit_flipped(values)
        elif self.slope != 1 or self.intercept:
            values = (values - self.intercept) / self.slope
            values = values if self.stored.kind == "f" else self._rounded(values)
        return np.ascontiguousarray(values, self.stored)

    def _rounded(self, exact: np.ndarray) -> np.ndarray:
        limits = np.iinfo(self.stored)
        # As a float, the largest 64-bit integer would round up and overflow.
        whole = np.rint(exact).clip(
            limits.min, limits.max if limits.bits < 64 else np.nextafter(limits.max, 0)
        )
        if (blank := self.blank) is not None:
            hit = whole == blank
            is_up = (blank == limits.min) | ((exact[hit] > blank) & (blank < limits.max))
            whole[hit] += np.where(is_up, 1, -1)
            whole[np.isnan(exact)] = blank
        return whole


def _top_bit_flipped(values: np.ndarray) -> np.ndarray:
    return values ^ np.array(1 << 8 * values.itemsize - 1, np.uint64).astype(values.dtype)
