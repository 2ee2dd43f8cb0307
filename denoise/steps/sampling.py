"""The bounded, seeded set of windows that a model is fitted on."""

import math

import numpy as np

from denoise.image.image import Image
from denoise.image.region import Region
from denoise.noise.sample import Sample

_WINDOW = 128
_PIXELS = 64 * _WINDOW**2
_ATTEMPTS = 4


def take_sample(image: Image, channels: slice, seed: int) -> Sample:
    """The whole image if it is small; otherwise windows spread evenly over its frames and area."""
    (height, width), frames = image.bounds.shape, math.prod(image.frame_shape)
    if frames * height * width <= _PIXELS:
        return _stacked([image.read(frame, channels, image.bounds) for frame in image.frames()])

    rows, columns = min(height, _WINDOW), min(width, _WINDOW)
    grid = frames, -(-height // rows), -(-width // columns)
    count = min(_PIXELS // (rows * columns), math.prod(grid))
    random = np.random.default_rng(seed)
    edges = np.arange(count + 1) * math.prod(grid) // count
    windows, seen = [], set()
    # Where much of the image is masked, draw again until there are enough valid pixels.
    for _ in range(_ATTEMPTS):
        for cell in random.integers(edges[:-1], edges[1:]):
            if cell in seen:
                continue
            seen.add(cell)
            frame, row, column = map(int, np.unravel_index(cell, grid))
            top, left = min(row * rows, height - rows), min(column * columns, width - columns)
            index = tuple(map(int, np.unravel_index(frame, image.frame_shape)))
            windows.append(image.read(index, channels, Region(top, left, top + rows, left + columns)))
        if sum(valid.sum() for _, valid in windows) >= _PIXELS // 4:
            break
    return _stacked(sorted(windows, key=lambda window: -window[1].sum())[:count])


def _stacked(windows: list[tuple[np.ndarray, np.ndarray]]) -> Sample:
    return Sample(
        np.stack([planes for planes, _ in windows], axis=1), np.stack([valid for _, valid in windows])
    )
