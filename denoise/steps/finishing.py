"""The last changes to denoised pixels, in the image's own units."""

import numpy as np

from denoise.image.color import from_opponent, to_opponent
from denoise.image.region import Region

DITHER_BLOCK = 32
_MOST_DRIFT = 0.01
_STEPS = 0.4484959522547478, 0.5946322905860304, 0.6180339887498949
"""By column, row and frame. The first two were searched for the evenest dither in squares of 4 to 32 pixels,
at densities of 1 to 50%. The last is the golden ratio."""


def keep_within(values: np.ndarray, noisy: np.ndarray, piles: tuple[float, float]) -> None:
    """Stop `values` at bounds where the input piles up, except where the input itself lies beyond them."""
    low, high = piles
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

    def sums(planes: np.ndarray) -> np.ndarray:
        planes = planes if valid.all() else np.where(valid, planes, 0)
        rows = [
            planes[:, top : top + DITHER_BLOCK].sum(1, float) for top in range(0, tile.shape[0], DITHER_BLOCK)
        ]
        return np.add.reduceat(np.stack(rows, axis=1), np.arange(0, tile.shape[1], DITHER_BLOCK), 2)

    exact, rounded = sums(values), sums(np.rint(values))
    moved = np.abs(rounded - exact) > _MOST_DRIFT * np.abs(exact)
    if moved.any():
        # Rounding that leads back to the input's own mean does no harm.
        moved &= np.abs(rounded - sums(noisy)) > _MOST_DRIFT * np.abs(exact)
        rows, columns = np.ogrid[tile.slices]
        offsets = (columns * _STEPS[0] + rows * _STEPS[1] + frame * _STEPS[2]) % 1 - 0.5
        moved = moved.repeat(DITHER_BLOCK, axis=1).repeat(DITHER_BLOCK, axis=2)
        np.add(values, 0.99999 * offsets, out=values, where=moved[:, : tile.shape[0], : tile.shape[1]])
