"""Converting between a Bayer mosaic that a file stores as a grey picture, and its four planes."""

from typing import Any

import numpy as np

from denoise.files.picture import BayerSites
from denoise.files.windows import DiskArray, Window, whole
from denoise.image.lazy import is_lazy, load


def split_sites(pixels: Any, sites: BayerSites) -> Any:
    """From (..., height, width, 1) to (..., rows, columns, 4). Shorter planes repeat their last line."""
    planes = _Planes(pixels, sites)
    return planes.lazy() if is_lazy(pixels) else planes.read(whole(planes.shape))


def interleaved(planes: np.ndarray, sites: BayerSites) -> np.ndarray:
    """Undo `split_sites`, but keep any repeated lines."""
    *frames, rows, columns, _ = planes.shape
    pixels = np.empty((*frames, 2 * rows, 2 * columns, 1), planes.dtype)
    for index, (row, column) in enumerate(sites):
        pixels[..., row::2, column::2, 0] = planes[..., index]
    return pixels


class _Planes(DiskArray):
    def __init__(self, pixels: Any, sites: BayerSites) -> None:
        *frames, height, width, _ = pixels.shape
        self.shape, self.dtype = (*frames, -(-height // 2), -(-width // 2), 4), pixels.dtype
        self.chunks = (*[1] * len(frames), *self.shape[-3:])
        self._pixels, self._sites = pixels, sites

    def read(self, window: Window) -> np.ndarray:
        *frames, rows, columns, samples = window
        # One more cell is read before the window, in case that begins with a line that must be repeated.
        top, left = max(rows.start - 1, 0), max(columns.start - 1, 0)
        pixels = load(self._pixels[*frames, 2 * top : 2 * rows.stop, 2 * left : 2 * columns.stop, 0])
        if any(odd := [side % 2 for side in pixels.shape[-2:]]):
            pixels = np.pad(pixels, [*[(0, 0)] * len(frames), (0, odd[0]), (0, odd[1])], "reflect")
        planes = np.stack([pixels[..., row::2, column::2] for row, column in self._sites[samples]])
        return np.moveaxis(planes, 0, -1)[..., rows.start - top :, columns.start - left :, :]
