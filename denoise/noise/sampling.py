"""The bounded, seeded set of windows that a model is fitted on."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from denoise.image.image import Image
from denoise.image.lazy import load
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.noise.cells import BLOCK
from denoise.noise.sample import Sample

_WINDOW = 128
_PIXELS = 64 * _WINDOW**2
_ATTEMPTS = 4
_SERIES_SLICES = 4
_FEWEST_SERIES, _MOST_SERIES = 2, 16


def take_sample(image: Image, channels: slice, seed: int) -> Sample:
    """The whole image if it is small; otherwise windows spread evenly over its frames and area."""
    (height, width), frames = image.bounds.shape, math.prod(image.frame_shape)

    def read(frame: Frame, region: Region) -> tuple[np.ndarray, ...]:
        declared = (
            [] if image.sigma_map is None else [load(image.sigma_map[*frame, channels, *region.slices])]
        )
        return *image.read(frame, channels, region), *declared

    # The noise is read in whole blocks, so a tiny frame costs as much as one.
    if frames * max(height, BLOCK) * max(width, BLOCK) <= _PIXELS:
        return _stacked(image, channels, [read(frame, image.bounds) for frame in image.frames()])

    rows, columns = min(height, _WINDOW), min(width, _WINDOW)
    grid = frames, -(-height // rows), -(-width // columns)
    count = min(_PIXELS // (max(rows, BLOCK) * max(columns, BLOCK)), math.prod(grid))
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
            windows.append(read(index, Region(top, left, top + rows, left + columns)))
        if sum(window[1].sum() for window in windows) >= _PIXELS // 4:
            break
    return _stacked(image, channels, sorted(windows, key=lambda window: -window[1].sum())[:count])


def windows_along(image: Image, axis: int, seed: int) -> Iterator[tuple[list[Frame], Region]]:
    """A few windows of whole squares of 16 pixels, each in up to four consecutive frames along `axis`."""
    random, count = np.random.default_rng(seed), min(image.frame_shape[axis], 4)
    rows, columns = (min(side, 80) // 16 * 16 for side in image.bounds.shape)
    room = np.subtract(
        [*image.frame_shape, *image.bounds.shape], [*[0] * len(image.frame_shape), rows - 1, columns - 1]
    )
    room[axis] -= count - 1
    # Each window lies in another eighth of each axis.
    shares = [(random.permutation(8) + random.random(8)) / 8 for _ in room]
    for *frame, top, left in (np.transpose(shares) * room).astype(int).tolist() if rows * columns else ():
        frames = [(*frame[:axis], frame[axis] + at, *frame[axis + 1 :]) for at in range(count)]
        # Within one of the sample's windows, it lies in fewer chunks of a lazy image.
        top, left = (
            at - max(at % _WINDOW + side - _WINDOW, 0) for at, side in ((top, rows), (left, columns))
        )
        yield frames, Region(top, left, top + rows, left + columns)


def series_sample(image: Image, side: int, most_values: int, seed: int) -> Image:
    """A few windows that each run through the image's series, and through some slices of its joint axis.

    The result is in memory, with the frames (windows, slices, series) and a mask of all that is valid.
    """
    assert image.series_axis is not None
    shape, random = [*image.frame_shape, *image.bounds.shape], np.random.default_rng(seed)
    sizes = [*[1] * len(image.frame_shape), *(min(length, side) for length in image.bounds.shape)]
    sizes[image.series_axis] = min(shape[image.series_axis], image.longest_series or shape[image.series_axis])
    if image.joint_axis is not None:
        sizes[image.joint_axis] = min(shape[image.joint_axis], _SERIES_SLICES)
    grid = [-(-length // size) for length, size in zip(shape, sizes, strict=True)]
    count = int(np.clip(most_values // math.prod(sizes), _FEWEST_SERIES, _MOST_SERIES))
    edges = np.unique(np.arange(2 * count + 1) * math.prod(grid) // (2 * count))
    windows = []
    for cell in random.permutation(random.integers(edges[:-1], edges[1:])):
        starts = np.minimum(np.multiply(np.unravel_index(cell, grid), sizes), np.subtract(shape, sizes))
        index = [slice(start, start + size) for start, size in zip(starts.tolist(), sizes, strict=True)]
        windows.append(_series_window(image, index))
        # Windows in an empty background show nothing, so up to twice as many are looked at.
        if sum(share > 0.5 for share, *_ in windows) == count:
            break
    _, values, mask = map(np.array, zip(*sorted(windows, key=lambda each: -each[0])[:count], strict=True))
    return Image.whole(values, mask=mask, value_range=image.value_range, depth_axis=1)


def _series_window(image: Image, index: list[slice]) -> tuple[float, np.ndarray, np.ndarray]:
    """The share of values that vary, then the values and their mask as (slices, series, channels, ...)."""
    arrays: dict[str, Any] = {
        name: load(array[*index[:-2], :, *index[-2:]], None) for name, array in image.arrays.items()
    }
    bounds = Region(0, 0, *arrays["values"].shape[-2:])
    window, values = replace(image, bounds=bounds, covered=bounds, **arrays), np.ma.getdata(arrays["values"])
    valid = np.empty(values.shape, bool)
    for *frame, channel in np.ndindex(values.shape[:-2]):
        valid[*frame, channel] = window.read(tuple(frame), slice(channel, channel + 1), bounds)[1]
    assert image.series_axis is not None
    slices = 1 if image.joint_axis is None else values.shape[image.joint_axis]
    values, valid = (
        np.moveaxis(each, image.series_axis, -4).reshape(slices, -1, *each.shape[-3:])
        for each in (values, valid)
    )
    return float((valid & (values != values[:, :1])).any(axis=(1, 2)).mean()), values, valid


def _stacked(image: Image, channels: slice, windows: list[tuple[np.ndarray, ...]]) -> Sample:
    # Channels that stayed interleaved would slow down every pass over the sample.
    stacks = (
        np.stack([np.ascontiguousarray(each) for each in arrays], axis=-3)
        for arrays in zip(*windows, strict=True)
    )
    planes, valid, *declared = stacks
    return Sample(
        planes,
        valid,
        image.kind_of(channels),
        image.value_range,
        next(iter(declared), None),
        image.recorded_line,
    )
