"""Run local work on an image of any size: in memory, from disk, on a cluster, or as a Dask array.

A block comes with its own window of the image, margin included. So blocks do not depend on each other, only
those in hand take memory, and a lost one is simply done again.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from denoise.image.image import Image
from denoise.image.lazy import empty_like, is_lazy
from denoise.image.region import Region, split_evenly
from denoise.image.runs import CONTEXT_FRAMES, Frame

LONGEST_SIDE = 2048
"""Of a block. Each also reads a margin, so small ones waste work."""
_MOST_BYTES = 2**25


class Work(Protocol):
    """Gives a region's planes from the pixels within `reach` of it, and a record of what it did there."""

    def reach(self, image: Image) -> int: ...
    @property
    def reads_lazily(self) -> bool: ...
    @property
    def dtype(self) -> np.dtype: ...
    @property
    def workers(self) -> int | None: ...
    def __call__(
        self, image: Image, region: Region, progress: Callable[[float], None]
    ) -> tuple[np.ndarray, Any]: ...


@dataclass(frozen=True)
class Block:
    frames: tuple[Frame, ...]  # of its result's first axis; empty if that has all axes of the image
    region: Region
    window: Image  # perhaps still on disk

    def run(self, work: Work, progress: Callable[[float], None] = lambda fraction: None) -> Any:
        window = self.window if work.reads_lazily else self.window.loaded(self.window.covered, work.workers)
        planes, record = work(window, self.region, progress)
        return planes.reshape(-1, *planes.shape[-3:]) if self.frames else planes, record


Spread = Callable[[Callable[[Block], Any], Iterable[Block]], Iterator[tuple[Block, Any]]]
"""Maps a function over blocks on other machines."""


def run_blocks(
    work: Work, image: Image, region: Region, progress: Callable[[float], None], spread: Spread | None = None
) -> Iterator[tuple[Block, Any]]:
    """Yield each block of `region` with its result, in any order. An image in memory is a single block."""
    blocks: Iterable[Block] = [Block((), region, image)]
    done, total = 0, 1
    if spread or is_lazy(image.values):
        # Pixels that are in memory travel with their tasks, which Dask wants small.
        side = LONGEST_SIDE if is_lazy(image.values) else LONGEST_SIDE // 2
        runs = list(image.runs())
        pixel = (
            image.values.shape[-3]
            * image.values.itemsize
            * max(len(run.frames) * run.series_length for run in runs)
        )
        side = min(
            side,
            max(
                1,
                math.isqrt(
                    _MOST_BYTES
                    * (1 if image.joint_axis is None and image.series_axis is None else 4)
                    // pixel
                ),
            ),
        )
        cells, reach = itertools.product(*_cuts(region, side)), work.reach(image)
        regions = [Region(top, left, bottom, right) for (top, bottom), (left, right) in cells]
        blocks = (
            Block(image.written_frames(run), each, image.window(run, each.grow(reach)))
            for run in runs
            for each in regions
        )
        total = len(runs) * len(regions)

    def report(fraction: float) -> None:
        progress((done + fraction) / total)

    report(0)
    run = partial(Block.run, work=work)
    for finished in (
        spread(run, blocks) if spread else ((each, run(each, progress=report)) for each in blocks)
    ):
        yield finished
        del finished  # The next block needs the memory.
        done += 1
        report(0)


def as_dask_array(work: Work, image: Image) -> Any:
    """The planes of a whole lazy image, with a chunk for each block."""
    import dask.array as da

    reach, axis = work.reach(image), image.joint_axis
    # Dask takes a block's margin from its next neighbours only.
    cuts = [
        *map(image.spans, range(len(image.frame_shape))),
        [(0, image.values.shape[-3])],
        *_cuts(image.bounds, max(LONGEST_SIDE // (1 if image.series_axis is None else 8), 2 * reach)),
    ]
    chunks = tuple(tuple(stop - start for start, stop in each) for each in cuts)
    margins = {axis: CONTEXT_FRAMES, len(cuts) - 2: reach, len(cuts) - 1: reach}
    depth = {at: margins.get(at, 0) * (len(each) > 1) for at, each in enumerate(cuts)}
    arrays = [_as_lazy(array, chunks) for array in image.arrays.values()]
    grown = [da.overlap.overlap(each.rechunk(chunks), depth, "none", allow_rechunk=False) for each in arrays]
    nothing: dict[str, Any] = dict.fromkeys(image.arrays)
    task = partial(_run_chunk, work, replace(image, **nothing), list(nothing), cuts, reach)
    return da.map_blocks(
        task, *grown, chunks=chunks, meta=empty_like(image.values, work.dtype), token="denoise"
    )


_Cuts = list[tuple[int, int]]


def _cuts(region: Region, side: int) -> tuple[_Cuts, _Cuts]:
    return split_evenly(region.top, region.bottom, side), split_evenly(region.left, region.right, side)


def _run_chunk(
    work: Work, image: Image, names: list[str], cuts: list[_Cuts], reach: int,
    *arrays: Any, block_id: tuple[int, ...],
) -> np.ndarray:  # fmt: skip
    *frames, _, (top, bottom), (left, right) = (each[at] for each, at in zip(cuts, block_id, strict=True))
    region, before, written = Region(top, left, bottom, right), 0, None
    if image.joint_axis is not None:
        start, stop = frames[image.joint_axis]
        before = min(start, CONTEXT_FRAMES)
        written = slice(before, before + stop - start)
    window = replace(
        image,
        **dict(zip(names, arrays, strict=True)),
        covered=region.grow(reach).clip(image.bounds),
        first_frame=tuple(
            start - before * (axis == image.joint_axis) for axis, (start, _) in enumerate(frames)
        ),
        written=written,
    )
    return Block((), region, window).run(work)[0]


def _as_lazy(array: Any, chunks: tuple[tuple[int, ...], ...]) -> Any:
    import dask.array as da

    if not isinstance(array, np.ndarray):
        return array
    # Dask would copy and hash an array that all frames or channels share once for each of them.
    own = array[*(slice(None) if stride else slice(1) for stride in array.strides)]
    own_chunks = [
        sizes if sum(sizes) == length else (1,) for sizes, length in zip(chunks, own.shape, strict=True)
    ]
    return da.broadcast_to(da.from_array(own, chunks=own_chunks), array.shape, chunks=chunks)
