"""The last changes to denoised pixels, in the image's own units."""

from dataclasses import dataclass

import numpy as np

from denoise._kernels.filters import cell_means
from denoise.image import holes
from denoise.image.color import from_opponent, to_opponent
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.noise.blanks import Blank
from denoise.noise.sample import Sample
from denoise.noise.units import NoiseUnits
from denoise.notices import Notice, Option
from denoise.steps.rician import without_floor

DITHER_NOTICE = Notice(
    "the values are so small that rounding would shift their mean, so a dither keeps it; ",
    Option("dtype", "float32"),
    " gives unrounded values",
)
DITHER_BLOCK = 32
_MOST_DRIFT = 0.01
"""The share by which rounding may move the mean of a block."""
_FEW_COUNTS = 3
_STEPS = 0.4484959522547478, 0.5946322905860304, 0.6180339887498949
"""By column, row and frame. The first two were searched for the evenest dither in squares of 4 to 32 pixels,
at densities of 1 to 50%. The last is the golden ratio."""


@dataclass(frozen=True, eq=False)
class Finishing:
    """Turns the steps' result for some channels back into pixels."""

    channels: slice
    units: NoiseUnits
    saturation_levels: tuple[float, float]
    blanks: tuple[Blank, ...]
    strengths: np.ndarray
    rician_sigma: float | None
    """If the pixels are magnitudes: the standard deviation of the complex noise."""

    @property
    def reach(self) -> int:
        """How far around a region pixels are read, to stand in for missing ones or to find blank areas."""
        return max(holes.REACH, *(each.reach for each in self.blanks), 0)

    def store(
        self, planes: np.ndarray, image: Image, frame: Frame, tile: Region, result: np.ndarray, region: Region
    ) -> None:
        """Put the `planes` of one `tile` into `result`, which is a copy of the frame's `region`."""
        noisy, valid = self.units.read(image, frame, self.channels, tile)
        valid = valid & ~self.blank_in(image, frame, tile, noisy)
        values = self.units.to_pixels(planes)
        keep_within(values, noisy, self.saturation_levels)
        if self.rician_sigma is not None:
            declared = image.sigma_map_in(frame, self.channels, tile)
            values = without_floor(values, self.rician_sigma if declared is None else declared)
        values = keep_grain(values, noisy, valid, self.strengths)
        if result.dtype.kind != "f":
            dither(values, noisy, valid, image.place_of(frame), tile)
        wanted = tile.clip(region)
        part = wanted.inside(tile)
        image.store(values[:, *part], valid[part], result[:, *wanted.inside(region)], self.channels)

    def blank_in(self, image: Image, frame: Frame, tile: Region, noisy: np.ndarray) -> np.ndarray:
        """Flags at the tile's pixels that lie in an area without noise. `noisy` are the tile's planes."""
        found = np.zeros(tile.shape, bool)
        for blank in self.blanks:
            if blank.matches(noisy).any():
                around = tile.grow(blank.reach).clip(image.bounds)
                found |= blank.find(image.read(frame, self.channels, around)[0])[tile.inside(around)]
        return found


def needs_dither(sample: Sample) -> bool:
    """Whether over a quarter of an image holds whole numbers near 0, as faint photon counts do."""
    if sample.planes.dtype.kind == "f" or not len(cells := sample.cells[0][::7]):
        return False
    return bool(np.mean((np.abs(cells.mean(axis=1)) < _FEW_COUNTS) & (np.ptp(cells, axis=1) > 0)) > 0.25)


def keep_within(values: np.ndarray, noisy: np.ndarray, saturation_levels: tuple[float, float]) -> None:
    """Stop `values` at the levels where the input saturates, except where the input lies beyond them."""
    low, high = saturation_levels
    if values.min() < low:
        np.maximum(values, low, out=values, where=noisy >= np.float64(low))
    if values.max() > high:
        np.minimum(values, high, out=values, where=noisy <= np.float64(high))


def keep_grain(values: np.ndarray, noisy: np.ndarray, valid: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Below full strength, that share of the change is made, which leaves even, natural grain."""
    if strengths.min() >= 1:
        return values
    noisy = np.where(valid, noisy, values)
    return noisy + from_opponent(strengths.clip(max=1)[:, None, None] * to_opponent(values - noisy))


def dither(values: np.ndarray, noisy: np.ndarray, valid: np.ndarray, frame: int, tile: Region) -> None:
    """Prepare `values` for rounding, in those blocks whose mean plain rounding would move.

    The `tile` is whole blocks, but for the image's edges.
    """
    if values.min() > 0.5 / _MOST_DRIFT:
        return

    def means(planes: np.ndarray) -> np.ndarray:
        return cell_means(planes if valid.all() else np.where(valid, planes, 0), DITHER_BLOCK)

    exact, rounded = means(values), means(np.rint(values))
    # Below one count, a block's dark and bright parts can round opposite ways, and keep its mean by chance.
    allowed = _MOST_DRIFT * np.abs(exact) * np.where(np.abs(exact) < 1, 0.01, 1)
    moved = np.abs(rounded - exact) > allowed
    if moved.any():
        # Rounding that leads back to the input's own mean does no harm.
        moved &= np.abs(rounded - means(noisy)) > allowed
    if moved.any():
        rows, columns = np.ogrid[tile.slices]
        offsets = (columns * _STEPS[0] + rows * _STEPS[1] + frame * _STEPS[2]) % 1 - 0.5
        moved = moved.repeat(DITHER_BLOCK, axis=1).repeat(DITHER_BLOCK, axis=2)
        np.add(values, 0.99999 * offsets, out=values, where=moved[:, : tile.shape[0], : tile.shape[1]])
