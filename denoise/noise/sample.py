"""Windows of an image, from which its noise and its dictionary are learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    planes: np.ndarray
    """(channels, windows, rows, columns), in the image's own dtype."""
    valid: np.ndarray
    """(windows, rows, columns)"""

    @cached_property
    def centre(self) -> float:
        """A typical pixel value."""
        values = self.planes[len(self.planes) // 2][self.valid]
        values = values[:: len(values) // 4096 | 1]
        return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0

    def with_centre_outside(self, kept: np.ndarray) -> np.ndarray:
        return np.where(kept, self.planes, np.array(self.centre).astype(self.planes.dtype))

    @cached_property
    def quantum(self) -> float:
        """The step between neighbouring pixel values; 0 for a drawing of at most two values."""
        values = self.planes[len(self.planes) // 2][self.valid]
        levels = np.unique(values[:: len(values) // 50_000 | 1]).astype(np.float64)
        return float(np.diff(levels).min()) if len(levels) > 2 else 0.0

    @property
    def is_constant(self) -> bool:
        values = self.planes[:, self.valid]
        return bool((values == values[:, :1]).all())

    @property
    def has_idle_channel(self) -> bool:
        """Whether one channel varies far less than another, which is rare in a photograph."""
        values = self.planes[:, :, ::8][:, self.valid[:, ::8]].astype(np.float64)
        if values.shape[1] < 256:
            return False
        # A quantile, since a few wild values must not decide.
        steps = np.quantile(np.abs(np.diff(values)), 0.9, axis=1)
        return bool(steps.min() < 0.2 * steps.max() and steps.max() > 2 * self.quantum)

    @cached_property
    def span(self) -> float:
        """The range of the picture itself, which neither noise nor a few stray pixels widen."""
        channels, windows, rows, columns = self.planes.shape
        tall, wide = min(rows, 4), min(columns, 4)
        shape = windows, rows // tall, tall, columns // wide, wide
        inner = np.s_[..., : rows // tall * tall, : columns // wide * wide]
        # Every third block on each axis is plenty.
        blocks = self.planes[inner].reshape(channels, *shape)[:, :, ::3, :, ::3].transpose(0, 1, 2, 4, 3, 5)
        whole = self.valid[inner].reshape(shape)[:, ::3, :, ::3].all(axis=(2, 4))
        means = blocks[:, whole].mean(axis=(-2, -1), dtype=np.float64)
        return float(np.ptp(np.quantile(means, [0.002, 0.998]))) if means.size else 0.0


def all_within(flags: np.ndarray, size: int) -> np.ndarray:
    """Whether the size×size square whose top left corner is at each position is true throughout."""
    for _ in range(2):
        covered = 1
        while covered < size:
            step = min(covered, size - covered)
            flags, covered = flags[..., :-step] & flags[..., step:], covered + step
        flags = flags.swapaxes(-1, -2)
    return flags


HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3], np.float32) / 256
"""The cubic filter that halves an image. It leaves white noise nearly white, at half the deviation."""
