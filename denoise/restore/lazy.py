"""Apply a model block by block: to a Dask array, or to windows that the caller reads."""

import itertools
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from denoise.parallel.tiles import Box
from denoise.restore.layout import Pixels

if TYPE_CHECKING:
    from denoise.restore.model import Model, Progress

BLOCK = 2048
"""The longest side of a block. Each also reads the model's reach around it, so small ones waste work."""


def reach_of(model: "Model") -> int:
    """How far around a block its result depends on the image."""
    return max((pipeline.reach for pipeline in model.pipelines if pipeline), default=0)


def split_evenly(start: int, stop: int, longest: int) -> list[tuple[int, int]]:
    """Cut a range into the fewest equal runs. If there are several, each has at least `longest // 2`."""
    count = -(-(stop - start) // longest)
    return list(itertools.pairwise(start + (stop - start) * index // count for index in range(count + 1)))


def denoise_window(
    model: "Model", pixels: Pixels, region: Box, dtype: Any, workers: int | None, progress: "Progress | None"
) -> np.ndarray:
    """The full run's result in `region`, planes first, from pixels that cover the model's reach around it."""
    result = pixels.values[..., *region.inside(pixels.covered)].astype(dtype)
    model.denoise_into(np.ma.getdata(result), pixels, region, workers, progress)
    return result


def apply_lazily(model: "Model", pixels: Pixels, dtype: np.dtype, workers: int) -> Any:
    """The denoised image with planes first. A block is one frame's channels, and has `workers` threads."""
    *frames, channels, height, width = pixels.values.shape
    reach = reach_of(model)
    # Dask takes a block's margin from its next neighbours only.
    runs = [split_evenly(0, length, max(BLOCK, 2 * reach)) for length in (height, width)]
    sides = [tuple(stop - start for start, stop in axis) for axis in runs]
    chunks = (*[(1,) * count for count in frames], (channels,), *sides)
    depth = {len(frames) + 1 + axis: reach * (len(sides[axis]) > 1) for axis in range(2)}
    arrays = [pixels.values] if pixels.mask is None else [pixels.values, _lazy_mask(pixels.mask, chunks)]
    grown = [da.overlap.overlap(each.rechunk(chunks), depth, "none", allow_rechunk=False) for each in arrays]
    task = partial(_denoise_block, model, runs, reach, dtype, workers)
    return da.map_blocks(task, *grown, chunks=chunks, meta=pixels.values._meta.astype(dtype), token="denoise")


def _lazy_mask(mask: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    if not isinstance(mask, np.ndarray):
        return mask
    # Dask would copy and hash a mask that all frames or channels share once for each of them.
    own = mask[*(slice(None) if stride else slice(1) for stride in mask.strides)]
    own_chunks = [
        sizes if sum(sizes) == length else (1,) for sizes, length in zip(chunks, own.shape, strict=True)
    ]
    return da.broadcast_to(da.from_array(own, chunks=own_chunks), mask.shape, chunks=chunks)


def _denoise_block(
    model: "Model", runs: list[list[tuple[int, int]]], reach: int, dtype: np.dtype, workers: int,
    values: np.ndarray, mask: np.ndarray | None = None, *, block_id: tuple[int, ...],
) -> np.ndarray:  # fmt: skip
    (rows, columns), (row, column) = runs, block_id[-2:]
    (top, bottom), (left, right) = rows[row], columns[column]
    bounds, region = Box(0, 0, rows[-1][1], columns[-1][1]), Box(top, left, bottom, right)
    pixels = Pixels(values, mask, model.layout, bounds, region.grow(reach).clip(bounds))
    return denoise_window(model, pixels, region, dtype, workers, None)
