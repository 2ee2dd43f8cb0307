"""Splitting a picture into the parts that each get a model of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise.files.picture import Picture
from denoise.image.lazy import is_lazy


@dataclass(frozen=True)
class Part:
    """The colour of a photo, or one channel of a scientific stack with all its frames."""

    index: tuple[Any, ...]  # into the picture's pixels
    pixels: np.ndarray  # (*frames, height, width, 1 or 3)
    mask: np.ndarray | None  # True where valid


def split(picture: Picture, nodata: float | None) -> Iterator[Part]:
    """Yield everything but alpha. Masks are made one part at a time."""
    for frames, samples in _selections(picture):
        pixels = picture.pixels[*frames, ..., samples]
        mask = None
        if picture.alpha is not None:
            mask = picture.pixels[*frames, ..., picture.alpha] != 0
        if nodata is not None:
            with np.errstate(over="ignore"):  # a value beyond the pixels' type matches none of them
                present = pixels != nodata
            mask = present if mask is None else present & mask[..., None]
        # To look at a lazy mask would be to read the whole file.
        is_needless = mask is None or (not is_lazy(mask) and mask.all())
        yield Part((*frames, ..., samples), pixels, None if is_needless else mask)


def count(picture: Picture) -> int:
    return len(_selections(picture))


def _selections(picture: Picture) -> list[tuple[tuple[Any, ...], slice]]:
    frames: list[tuple[Any, ...]] = [()]
    if (axis := picture.frame_axes.find("C")) >= 0:
        frames = [(*[slice(None)] * axis, channel) for channel in range(picture.pixels.shape[axis])]
    together = 3 if picture.color == "rgb" else 1
    alone = [sample for sample in range(together, picture.pixels.shape[-1]) if sample != picture.alpha]
    samples = [slice(0, together), *(slice(sample, sample + 1) for sample in alone)]
    return [(channel, group) for channel in frames for group in samples]
