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

from denoise.execute.tiles import split_evenly
from denoise.image.image import Frame, Image
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region

LONGEST_SIDE = 2048
"""Of a block. Each also reads a margin, so small ones waste work."""
_MOST_BYTES = 2**25


class Work(Protocol):
    """Gives a region's planes from the pixels within `reach` of it, in a number of threads."""

    def reach(self, bounds: Region) -> int: ...
    @property
    def workers(self) -> int | None: ...
    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> np.ndarray: ...


@dataclass(frozen=True)
class Block:
    frame: Frame  # empty for all frames
    region: Region
    window: Image  # perhaps still on disk

    def run(self, work: Work, progress: Callable[[float], None] = lambda fraction: None) -> np.ndarray:
        arrays: dict[str, Any] = {
            name: load(array, work.workers) for name, array in self.window.arrays.items()
        }
        return work(replace(self.window, **arrays), self.region, progress)


Spread = Callable[[Callable[[Block], np.ndarray], Iterable[Block]], Iterator[tuple[Block, np.ndarray]]]
"""Maps a function over blocks on other machines."""


def run_blocks(
    work: Work, image: Image, region: Region, progress: Callable[[float], None], spread: Spread | None = None
) -> Iterator[tuple[Block, np.ndarray]]:
    """Yield each block of `region` with its planes, in any order. An image in memory is a single block."""
    blocks: Iterable[Block] = [Block((), region, image)]
    done, total = 0, 1
    if spread or is_lazy(image.values):
        # Pixels that are in memory travel with their tasks, which Dask wants small.
        side = LONGEST_SIDE if is_lazy(image.values) else LONGEST_SIDE // 2
        side = min(side, max(1, math.isqrt(_MOST_BYTES // (image.values.shape[-3] * image.values.itemsize))))
        cells, reach = itertools.product(*_runs(region, side)), work.reach(image.bounds)
        regions = [Region(top, left, bottom, right) for (top, bottom), (left, right) in cells]
        blocks = (
            Block(frame, each, image.window(frame, each.grow(reach)))
            for frame in image.frames()
            for each in regions
        )
        total = math.prod(image.frame_shape) * len(regions)

    def report(fraction: float) -> None:
        progress((done + fraction) / total)

    report(0)
    run = partial(Block.run, work=work)
    for finished in (
        spread(run, blocks) if spread else ((each, run(each, progress=report)) for each in blocks)
    ):
        yield finished
        done += 1
        report(0)


def as_dask_array(work: Work, image: Image, dtype: np.dtype) -> Any:
    """The planes of a whole lazy image, with a chunk for each block."""
    import dask.array as da

    reach = work.reach(image.bounds)
    # Dask takes a block's margin from its next neighbours only.
    runs = _runs(image.bounds, max(LONGEST_SIDE, 2 * reach))
    sides = [tuple(stop - start for start, stop in axis) for axis in runs]
    chunks = (*[(1,) * count for count in image.frame_shape], (image.values.shape[-3],), *sides)
    depth = {len(chunks) - 2 + axis: reach * (len(sides[axis]) > 1) for axis in range(2)}
    arrays = [_as_lazy(array, chunks) for array in image.arrays.values()]
    grown = [da.overlap.overlap(each.rechunk(chunks), depth, "none", allow_rechunk=False) for each in arrays]
    nothing: dict[str, Any] = dict.fromkeys(image.arrays)
    task = partial(_run_chunk, work, replace(image, **nothing), list(nothing), runs, reach)
    return da.map_blocks(task, *grown, chunks=chunks, meta=image.values._meta.astype(dtype), token="denoise")


_Runs = list[tuple[int, int]]


def _runs(region: Region, side: int) -> tuple[_Runs, _Runs]:
    return split_evenly(region.top, region.bottom, side), split_evenly(region.left, region.right, side)


def _run_chunk(
    work: Work, image: Image, names: list[str], runs: tuple[_Runs, _Runs], reach: int,
    *arrays: Any, block_id: tuple[int, ...],
) -> np.ndarray:  # fmt: skip
    (top, bottom), (left, right) = runs[0][block_id[-2]], runs[1][block_id[-1]]
    region = Region(top, left, bottom, right)
    window = replace(
        image,
        **dict(zip(names, arrays, strict=True)),
        covered=region.grow(reach).clip(image.bounds),
        first_frame=sum(block_id[:-3]),
    )
    return Block((), region, window).run(work)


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
