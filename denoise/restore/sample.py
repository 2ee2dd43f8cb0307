"""The bounded, seeded set of windows that a model is fitted on."""

import math

import numpy as np

from denoise.noise.sample import Sample
from denoise.parallel.tiles import Box
from denoise.restore.layout import Pixels

_WINDOW = 128
_PIXELS = 64 * _WINDOW**2
_ATTEMPTS = 4


def take_sample(pixels: Pixels, group: slice, seed: int) -> Sample:
    """The whole image if it is small; otherwise windows spread evenly over its frames and area."""
    (height, width), frames = pixels.bounds.shape, math.prod(pixels.frame_shape)
    if frames * height * width <= _PIXELS:
        windows = [pixels.read(frame, group, pixels.bounds) for frame in pixels.frames()]
        return Sample(
            np.stack([planes for planes, _ in windows], axis=1), np.stack([valid for _, valid in windows])
        )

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
            index = tuple(map(int, np.unravel_index(frame, pixels.frame_shape)))
            windows.append(pixels.read(index, group, Box(top, left, top + rows, left + columns)))
        if sum(valid.sum() for _, valid in windows) >= _PIXELS // 4:
            break
    windows = sorted(windows, key=lambda window: -window[1].sum())[:count]
    return Sample(
        np.stack([planes for planes, _ in windows], axis=1), np.stack([valid for _, valid in windows])
    )
