"""Denoising a picture block by block, in this process or on a cluster.

A block reads its own window of the picture, margin included. So blocks do not depend on each other, only
those in hand take memory, and a lost one is simply done again.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from denoise.cli import parts
from denoise.cli.pictures import join_parts
from denoise.cli.settings import Settings
from denoise.cli.terminal import ProgressCallback
from denoise.files.picture import Metadata, Picture
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region
from denoise.parallel.tiles import Box
from denoise.restore import lazy
from denoise.restore.layout import Pixels
from denoise.restore.model import Model

if TYPE_CHECKING:
    from denoise.cli.cluster import Cluster

_BLOCK_BYTES = 2**25


@dataclass(frozen=True)
class _Block:
    """One task, with all that it needs."""

    frame: tuple[int, ...]
    region: Box
    covered: Box
    bounds: Box  # of the whole frame
    window: Picture  # the pixels in `covered`, perhaps still on disk
    models: list[Model]  # one for each part of the window
    settings: Settings


def denoise_blocks(
    picture: Picture,
    box: Region | None,
    models: list[Model],
    settings: Settings,
    cluster: "Cluster | None",
    progress: ProgressCallback,
) -> Iterator[tuple[tuple[int, ...], int, int, np.ndarray]]:
    """Yield the frame, top, left and pixels of each block of the result for `box`, in any order."""
    x, y, width, height = (box or picture.bounds).crop
    side = _block_side(picture)
    runs = itertools.product(lazy.split_evenly(y, y + height, side), lazy.split_evenly(x, x + width, side))
    regions = [Box(top, left, bottom, right) for (top, bottom), (left, right) in runs]
    # A cluster runs a block on each of its threads. Here, all threads share one block at a time.
    threads = (settings.workers or 1) if cluster else settings.workers
    settings = replace(settings, workers=threads, nodata=settings.nodata_of(picture))
    blocks = _cut_blocks(picture, regions, models, settings)
    done, total = 0, picture.frame_count * len(regions)

    def report(fraction: float) -> None:
        progress("denoising", (done + fraction) / total)

    report(0)
    if cluster:
        results = cluster.map(_denoise_block, blocks)
    else:
        results = ((block, _denoise_block(block, report)) for block in blocks)
    for block, pixels in results:
        yield block.frame, block.region.top - y, block.region.left - x, pixels
        done += 1
        report(0)


def _block_side(picture: Picture) -> int:
    # Pixels that are in memory travel with their tasks, which Dask wants small.
    longest = lazy.BLOCK if is_lazy(picture.pixels) else lazy.BLOCK // 2
    return min(
        longest, max(1, math.isqrt(_BLOCK_BYTES // (picture.pixels.shape[-1] * picture.pixels.itemsize)))
    )


def _cut_blocks(
    picture: Picture, regions: list[Box], models: list[Model], settings: Settings
) -> Iterator[_Block]:
    bounds, reach = Box(0, 0, *picture.size[::-1]), max(map(lazy.reach_of, models))
    axis = picture.frame_axes.find("C")
    for frame in np.ndindex(picture.pixels.shape[:-3]):
        for region in regions:
            covered = region.grow(reach).clip(bounds)
            pixels = picture.pixels[*frame, *covered.slices]
            window = replace(picture, pixels=pixels, frame_axes="", metadata=Metadata())
            count, channel = parts.count(window), frame[axis] if axis >= 0 else 0
            own = models[channel * count : (channel + 1) * count]
            yield _Block(frame, region, covered, bounds, window, own, settings)


def _denoise_block(block: _Block, report: Callable[[float], None] | None = None) -> np.ndarray:
    settings = block.settings
    window = replace(block.window, pixels=load(block.window.pixels, settings.workers))

    def apply(index: int, part: parts.Part) -> np.ndarray:
        model = block.models[index]
        pixels = Pixels.of(part.pixels, part.mask, model.layout)
        pixels = replace(pixels, bounds=block.bounds, covered=block.covered)

        def progress(stage: str, fraction: float) -> None:
            if report:
                report((index + fraction) / len(block.models))

        dtype = settings.dtype_of(part.pixels)
        return model.layout.as_given(
            lazy.denoise_window(model, pixels, block.region, dtype, settings.workers, progress)
        )

    rows, columns = block.region.inside(block.covered)
    return join_parts(
        window, Region(rows.start, columns.start, rows.stop, columns.stop), settings.nodata, apply
    )
