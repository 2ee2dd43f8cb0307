"""Evaluate a graph of local stages tile by tile, with the same result for any region and any threads.

A region is worked through in strips, from top to bottom. A stage's tile is computed shortly before it is
first read and let go after it is last read, so memory does not grow with the image.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from denoise._kernels.tiles import Box, as_tile, assemble
from denoise.execute.pool import Pool, Task
from denoise.execute.tiles import Grid, strips, tile_size
from denoise.image.region import Region

_STAGGERED_FROM = 1024
"""In a lower image, the extra row of tiles would cost more time than the memory is worth."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One local step: `compute(region, *inputs)` gives float32 planes of shape (channels, rows, columns).

    Each input covers `needs(region)`, mirrored where that lies outside its image. The result covers the
    region grown by `spill`, and overlapping results add up. A stage that is cheaper to repeat than to store
    has `kept=False`, and no spill. For inputs of another resolution, `rescale` maps a region onto theirs.
    A stage with one value for each square of `cell` pixels gives its readers all squares that they touch.
    """

    bounds: Region
    compute: Callable[..., np.ndarray]
    inputs: tuple["Stage", ...] = ()
    margin: int = 0
    spill: int = 0
    kept: bool = True
    rescale: Callable[[Region], Region] | None = None
    tile: tuple[int, int] | None = None
    """The size of its tiles, if not the usual one. A lone frame has the memory for twice the width."""
    summarises: int = 1
    """The side of the square of its inputs' pixels that each of its values stands for."""
    cell: int = 1
    is_pointwise: bool = False
    """Whether a value depends only on the inputs' at the same pixel. Mirroring those then saves a copy."""
    planes: slice | None = None
    """If the stage only hands on some planes of its input."""

    def needs(self, region: Region) -> Region:
        if self.rescale:
            region = self.rescale(region)
        elif self.summarises > 1:
            region = region.finer(self.summarises)
        return region.grow(self.margin) if self.margin else region

    def part(self, planes: slice) -> "Stage":
        """Some of the planes. Of a stage that is kept, the others are not even read."""
        return Stage(self.bounds, _handed_on, (self,), kept=False, planes=planes)


def _handed_on(region: Region, planes: np.ndarray) -> np.ndarray:
    return planes


def as_frames(stages: Sequence[Stage]) -> Stage:
    """One stage from those of several frames. Its planes run through the frames of each channel."""

    def join(region: Region, *frames: np.ndarray) -> np.ndarray:
        return np.stack(frames, axis=1).reshape(-1, *region.shape)

    first = stages[0]
    return (
        first if len(stages) == 1 else Stage(first.bounds, join, tuple(stages), kept=False, is_pointwise=True)
    )


def each_frame(stage: Stage, frames: int) -> list[Stage]:
    """Undo `as_frames`."""
    if frames == 1:
        return [stage]
    stage = stage if stage.kept else replace(stage, kept=True)
    return [stage.part(slice(frame, None, frames)) for frame in range(frames)]


def tasks(
    output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None], frames: int = 1
) -> Iterator[Task]:
    """The tasks that hand each tile of a stage's region to `deliver`. Their shares add up to 1."""
    columns = strips(region, output.bounds, frames)
    for strip in columns:
        order = _Schedule(output, strip, deliver, frames).order
        share = 1 / len(order) / len(columns)
        while order:  # Once off this list, a task and its result are freed with the last task that needs it.
            order[0].share = share
            yield order.popleft()


def evaluate(output: Stage) -> np.ndarray:
    """All of a small stage's values, computed on the calling thread."""
    found: dict[Region, np.ndarray] = {}
    with Pool(1) as pool:
        pool.run(tasks(output, output.bounds, found.__setitem__), lambda done: None)
    planes = np.empty((len(next(iter(found.values()))), *output.bounds.shape), np.float32)
    for tile, values in found.items():
        planes[:, *tile.slices] = values
    return planes


def reach_of(output: Stage, period: int) -> int:
    """How far from a pixel its value may read the stages of its resolution, in a large enough image.

    `period` is the size of the coarsest stage's cells, in pixels. Every alignment with them is tried.
    """
    middle, reach = output.bounds.bottom // 2, 0
    for pixel in (Region(at, at, at + 1, at + 1) for at in range(middle, middle + period)):
        sources = [
            extent for stage, extent in _extents(output, pixel).items() if stage.bounds == output.bounds
        ]
        reach = max(reach, int(np.abs(np.subtract(sources, pixel)).max()))
    return reach


Reader = Callable[[], np.ndarray]
"""Gives a new array, which the caller may change."""


class _Schedule:
    """The tasks for one strip, each after those that it needs."""

    def __init__(
        self, output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None], frames: int
    ) -> None:
        self.order: deque[Task] = deque()
        self._grids = _grids(output, region, frames)
        self._tasks: dict[tuple[Stage, Box], Task] = {}
        for tile in map(Region._make, Grid.over(region, tile_size(output.bounds, frames)).touched(region)):
            needs: list[Task] = []
            read = self._reader(output, tile, needs)
            self.order.append(Task(partial(_apply, deliver, tile, [read]), needs))

    def _reader(self, stage: Stage, region: Region, needs: list[Task], planes: slice | None = None) -> Reader:
        """How to get the stage's values in `region`. Tasks that must finish first are added to `needs`."""
        if stage.compute is _handed_on and not (stage.kept or planes) and stage.inputs[0].cell == 1:
            return self._reader(stage.inputs[0], region, needs, stage.planes)
        inner = region.clip(stage.bounds)
        if stage.kept:
            tiles = self._grids[stage].touched(inner, stage.spill)
            sources = [self._tasks.get((stage, tile)) or self._task(stage, tile) for tile in tiles]
            needs += sources
            return partial(_assemble, region, inner, tiles, sources, stage.spill, planes or slice(None))
        inner = region if stage.is_pointwise else inner
        read = self._computer(stage, inner, needs)
        if inner == region and not planes:
            return read
        return partial(_extend, read, inner, region, planes or slice(None))

    def _computer(self, stage: Stage, region: Region, needs: list[Task]) -> Reader:
        read = stage.needs(region)
        inputs = [
            self._reader(source, read.coarser(source.cell) if source.cell > 1 else read, needs, stage.planes)
            for source in stage.inputs
        ]
        return partial(_apply, stage.compute, region, inputs)

    def _task(self, stage: Stage, tile: Box) -> Task:
        needs: list[Task] = []
        read = self._computer(stage, Region._make(tile), needs)
        self._tasks[stage, tile] = task = Task(partial(_contiguous, read), needs)
        self.order.append(task)
        return task


def _grids(output: Stage, region: Region, frames: int) -> dict[Stage, Grid]:
    """The tiles of each kept stage that a region of the output needs."""

    def size(stage: Stage) -> tuple[int, int]:
        if stage.tile:
            return stage.tile[0], stage.tile[1] * (2 if frames == 1 else 1)
        # Halved images run ahead of the output, so tall tiles would cost them much more memory.
        if stage.bounds.bottom * stage.summarises < output.bounds.bottom:
            rows, columns = tile_size(stage.bounds.finer(stage.summarises), frames, may_be_tall=False)
        else:
            rows, columns = usual
        return rows // stage.summarises, columns // stage.summarises

    usual = tile_size(output.bounds, frames)
    # A stage's tiles end where its readers' margins do, so that it need not run a whole row ahead.
    first_row = output.bounds._replace(bottom=usual[0])
    seams = _extents(output, first_row) if output.bounds.bottom >= _STAGGERED_FROM else {}
    return {
        stage: Grid.over(extent, size(stage), seams[stage].bottom if seams else 0)
        for stage, extent in _extents(output, region).items()
        if stage.kept
    }


def _apply(function: Callable[..., Any], region: Region, inputs: list[Reader]) -> Any:
    return function(region, *[read() for read in inputs])


def _contiguous(read: Reader) -> np.ndarray:
    return as_tile(read())


def _assemble(
    region: Region, inner: Region, tiles: list[Box], sources: list[Task], spill: int, wanted: slice
) -> np.ndarray:
    return assemble(
        region, inner, [(tile, task.result) for tile, task in zip(tiles, sources, strict=True)], spill, wanted
    )


def _extend(read: Reader, inner: Region, region: Region, wanted: slice) -> np.ndarray:
    return assemble(region, inner, [(inner, _contiguous(read))], 0, wanted)


def _extents(output: Stage, region: Region) -> dict[Stage, Region]:
    """The region over which each stage has to be computed."""
    regions = {output: region}
    for stage in _consumers_first(output):
        regions[stage] = regions[stage].grow(stage.spill).clip(stage.bounds)
        for source in stage.inputs:
            need = stage.needs(regions[stage]).coarser(source.cell).clip(source.bounds)
            regions[source] = regions.get(source, need).join(need)
    return regions


def _consumers_first(output: Stage) -> list[Stage]:
    order: dict[Stage, None] = {}

    def visit(stage: Stage) -> None:
        if stage not in order:
            for source in stage.inputs:
                visit(source)
            order[stage] = None

    visit(output)
    return list(order)[::-1]
