"""Windows of an image, from which its noise and its dictionary are learned."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from denoise.image.color import PlaneKind
from denoise.noise.blanks import Blank, find_blanks
from denoise.noise.cells import CELL, as_cells

_WILD = 1e6
"""A value this many times the contrast from the centre is a fill value, and not part of the picture."""
_OFF_THE_LINE = 1e-4
"""Rounding to 8 bits moves colours off a line by less than this share of their variance."""


@dataclass(frozen=True, eq=False)
class Sample:
    planes: np.ndarray
    """(channels, windows, rows, columns), in the image's own dtype."""
    valid: np.ndarray
    """(windows, rows, columns)"""
    kind: PlaneKind
    value_range: tuple[float, float] | None = None
    sigma_map: np.ndarray | None = None
    """The noise that was declared for each of the values, if any."""
    recorded_line: tuple[float, float | None, float] | None = None
    """See `Image.recorded_line`."""

    @property
    def ends(self) -> tuple[float, float] | None:
        """Black and white, where they were given or the type tells."""
        if self.value_range is None and self.planes.dtype.itemsize == 1:
            return np.iinfo(self.planes.dtype).min, np.iinfo(self.planes.dtype).max
        return self.value_range

    @property
    def photo_range(self) -> tuple[float, float] | None:
        """Black and white, if this is a photo. Floats show their black only where they pile up at it."""
        if self.ends or self.planes.dtype.kind == "u":
            return self.ends or (0, np.iinfo(self.planes.dtype).max)
        return (
            None
            if np.isinf(self.saturation_levels[0])
            else (self.saturation_levels[0], float(self.planes[:, self.valid].max()))
        )

    @cached_property
    def blanks(self) -> tuple[Blank, ...]:
        """How to know the areas that have one exact value, and so no noise."""
        return find_blanks(self.planes, self._cell_values)

    @cached_property
    def noisy(self) -> np.ndarray:
        """The valid pixels outside blank areas."""
        return reduce(np.logical_and, (~each.find(self.planes) for each in self.blanks), self.valid)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The pixels of each whole cell of each channel in a row, and which of them are `noisy`."""
        noisy = np.broadcast_to(_whole_cells(self.noisy[None]), self._cell_values.shape)
        return self._cell_values.reshape(-1, CELL**2), noisy.reshape(-1, CELL**2)

    @cached_property
    def _cell_values(self) -> np.ndarray:
        return _whole_cells(self.planes)

    @cached_property
    def some_whole_cells(self) -> np.ndarray:
        """Up to about 2,000 of the `cells` in which no pixel is missing, as floats."""
        cells, valid = (each[:: len(each) // 2000 | 1] for each in self.cells)
        return cells[valid.all(axis=1)].astype(float)

    @cached_property
    def contrast(self) -> float:
        """The median range of the cells that have any: a unit that a few wild values cannot move."""
        values = self._cell_values.reshape(-1, CELL**2)
        known = np.tile(_whole_cells(self.valid[None])[0], (len(self.planes), 1))
        for step in len(values) // 1000 | 1, 1:
            cells, valid = values[::step].astype(float), known[::step]
            ranges = cells.max(axis=1, where=valid, initial=-np.inf) - cells.min(
                axis=1, where=valid, initial=np.inf
            )
            if (ranges > 0).any():
                return float(np.median(ranges[ranges > 0]))
        return 0.0

    @cached_property
    def saturation_levels(self) -> tuple[float, float]:
        """The least and the greatest value if many pixels have it, as after clipping; else infinities."""
        values = self.planes if self.valid.all() else self.planes[:, self.valid]
        low, high = (values.min(), values.max()) if values.size else (0, 0)
        many = [np.count_nonzero(values == end) >= 8 for end in (low, high)]
        return float(low) if many[0] else -np.inf, float(high) if many[1] else np.inf

    @cached_property
    def centre(self) -> float:
        """A typical pixel value."""
        values = self.planes[len(self.planes) // 2][self.valid]
        values = values[:: len(values) // 4096 | 1]
        return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0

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

    @cached_property
    def is_toned(self) -> bool:
        """Whether it is a grey picture in one tint, such as sepia: its colours lie on a line that is
        not grey."""
        if self.kind is not PlaneKind.RGB or not self.contrast or self.valid[:, ::5, ::5].sum() < CELL**2:
            return False
        colours = self.planes[:, :, ::5, ::5][:, self.valid[:, ::5, ::5]] / np.float64(self.contrast)
        colours = (colours - colours.mean(axis=1, keepdims=True)).clip(-_WILD, _WILD)
        energies, axes = np.linalg.eigh(np.einsum("ai,bi->ab", colours, colours))
        tint = np.abs(axes[:, 2])
        return bool(energies[1] < _OFF_THE_LINE * energies[2] and 0.2 < tint.min() / tint.max() < 0.95)

    @cached_property
    def span(self) -> float:
        """From black to white, or else the picture's own range, which noise and stray pixels do not widen."""
        if self.ends:
            return float(self.ends[1] - self.ends[0])
        channels, windows, rows, columns = self.planes.shape
        tall, wide = min(rows, 4), min(columns, 4)
        shape = windows, rows // tall, tall, columns // wide, wide
        inner = np.s_[..., : rows // tall * tall, : columns // wide * wide]
        # Every third block on each axis is plenty.
        blocks = self.planes[inner].reshape(channels, *shape)[:, :, ::3, :, ::3].transpose(0, 1, 2, 4, 3, 5)
        whole = self.valid[inner].reshape(shape)[:, ::3, :, ::3].all(axis=(2, 4))
        means = blocks[:, whole].mean(axis=(-2, -1), dtype=np.float64)
        means = means[np.abs(means - self.centre) <= _WILD * self.contrast]
        return float(np.ptp(np.quantile(means, [0.002, 0.998]))) if means.size else 0.0


def _whole_cells(planes: np.ndarray) -> np.ndarray:
    rows, columns = (side - side % CELL for side in planes.shape[2:])
    if not rows * columns:
        return np.empty((len(planes), 0, CELL**2), planes.dtype)
    return as_cells(planes[..., :rows, :columns].reshape(len(planes), -1, columns))
