"""The values that mark missing samples."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Gaps:
    """A sample is missing if it has one of `values`, or lies outside `low` to `high`."""

    values: tuple[float, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    def find(self, pixels: np.ndarray) -> np.ndarray:
        """True where a sample is missing."""
        with np.errstate(over="ignore"):  # a value beyond the pixels' type matches none of them
            found = pixels < self.low if self.low > -math.inf else np.zeros(pixels.shape, bool)
            if self.high < math.inf:
                found |= pixels > self.high
            for value in self.values:
                found |= pixels == value
        return found

    def with_value(self, value: float) -> "Gaps":
        return replace(self, values=(*self.values, value))

    def first(self, dtype: np.dtype) -> float | None:
        """The value for a format that has room for one, if samples of `dtype` can have it."""
        if not self.values or dtype.kind == "f":
            return float(self.values[0]) if self.values else None
        value, limits = self.values[0], np.iinfo(dtype)
        return int(value) if limits.min <= value <= limits.max and value == int(value) else None

    def beyond_first(self) -> list[str]:
        return ["further marks of missing data"] if self != Gaps(self.values[:1]) else []
