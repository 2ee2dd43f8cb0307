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

from denoise._kernels.garbage import collector_paused
from denoise._kernels.tiles import Box, Piece, assemble, mirrored
from denoise.execute.pool import Pool, Task
from denoise.execute.tiles import TILE, Grid, Load, strips, tile_size
from denoise.image.region import Region

_STAGGERED_FROM = 1024
"""Along a shorter side, tiles of unequal sizes would cost more time than the memory is worth."""
_LIGHTEST = Load()
_FEW_VALUES = 2**15
"""A tile whose planes have no more than this takes too little memory to be worth trimming."""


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
    """Whether a pixel depends only on the same pixel of the inputs. Mirroring those then saves a copy."""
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
    output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None], load: Load = _LIGHTEST
) -> Iterator[Task]:
    """The tasks that hand each tile of a stage's region to `deliver`. Their shares add up to 1."""
    columns = strips(region, output.bounds, load)
    for strip in columns:
        with collector_paused():
            order = _Schedule(output, strip, deliver, load).order
        share = 1 / len(order) / len(columns)
        while order:  # Once off this list, a tile is freed with the last task that reads it.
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


class _KeptTile:
    """The next row of tiles comes much later and reads only this tile's foot, so that is held apart."""

    def __init__(self, stage: Stage, tile: Box, read: Reader, needs: list[Task]) -> None:
        top, bottom = tile[0] - stage.spill, tile[2] + stage.spill
        self._whole, self._foot = Piece(top), Piece(bottom)
        is_worth_it = (bottom - top) * (tile[3] - tile[1]) > _FEW_VALUES
        self._middle = (top + bottom) // 2 if is_worth_it else bottom
        self.task = Task(partial(_keep, read, self._whole, self._foot), needs)

    def piece_from(self, row: int) -> Piece:
        if row < self._middle:
            return self._whole
        self._foot.top = min(self._foot.top, row)
        return self._foot


class _Schedule:
    """The tasks for one strip, each after those that it needs."""

    def __init__(
        self, output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None], load: Load
    ) -> None:
        self.order: deque[Task] = deque()
        self._grids = _grids(output, region, load)
        self._kept: dict[tuple[Stage, Box], _KeptTile] = {}
        grid = Grid.over(region, output.bounds, tile_size(output.bounds, load))
        for tile in map(Region._make, grid.touched(region)):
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
            kept = [self._kept.get((stage, tile)) or self._plan(stage, tile) for tile in tiles]
            needs += [each.task for each in kept]
            pieces = [each.piece_from(inner.top) for each in kept]
            return partial(assemble, region, inner, tiles, pieces, stage.spill, planes or slice(None))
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

    def _plan(self, stage: Stage, tile: Box) -> _KeptTile:
        needs: list[Task] = []
        read = self._computer(stage, Region._make(tile), needs)
        self._kept[stage, tile] = kept = _KeptTile(stage, tile, read, needs)
        self.order.append(kept.task)
        return kept


def _grids(output: Stage, region: Region, load: Load) -> dict[Stage, Grid]:
    """The tiles of each kept stage that a region of the output needs."""
    # A stage's tiles end where its readers' margins do, so that it need not run a whole tile ahead.
    first, grids = _extents(output, Region(0, 0, *tile_size(output.bounds, load))), {}
    down, across = (length >= _STAGGERED_FROM for length in output.bounds.shape)
    for stage, extent in _extents(output, region).items():
        if stage.kept:
            size = _tile_size_of(stage, output.bounds, load)
            corner = (
                first[stage].bottom * down,
                first[stage].right * (across and size[1] < stage.bounds.right),
            )
            grids[stage] = Grid.over(extent, stage.bounds, size, corner)
    return grids


def _tile_size_of(stage: Stage, output: Region, load: Load) -> tuple[int, int]:
    rows, columns = tile_size(output, load)
    if stage.tile:
        own_rows, own_columns = stage.tile[0], stage.tile[1] * (2 if load.frames == 1 else 1)
        if stage.bounds != output:
            return own_rows, own_columns
        # It takes the nearest size that keeps in step with the output's tiles.
        return rows * max(round(own_rows / rows), 1), -(-columns // max(round(columns / own_columns), 1))
    read = stage.bounds.finer(stage.summarises)
    if read.bottom < output.bottom:  # A halved image should not run far ahead of the output.
        rows = max(rows // 2, TILE[0])
    return rows // stage.summarises, tile_size(read, load)[1] // stage.summarises


def _apply(function: Callable[..., Any], region: Region, inputs: list[Reader]) -> Any:
    return function(region, *[read() for read in inputs])


def _keep(read: Reader, whole: Piece, foot: Piece) -> None:
    foot.copy_from(whole.hold(read()))


def _extend(read: Reader, inner: Region, region: Region, wanted: slice) -> np.ndarray:
    return mirrored(read(), inner, inner, region, wanted)


def _extents(output: Stage, region: Region) -> dict[Stage, Region]:
    """The region over which each stage has to be computed."""
    regions = {output: region}
    for stage in reversed(_sources_first(output, {})):
        regions[stage] = regions[stage].grow(stage.spill).clip(stage.bounds)
        for source in stage.inputs:
            need = stage.needs(regions[stage]).coarser(source.cell).clip(source.bounds)
            regions[source] = regions.get(source, need).join(need)
    return regions


def _sources_first(stage: Stage, order: dict[Stage, None]) -> dict[Stage, None]:
    """Add to `order` the stages that it lacks, each after its inputs."""
    if stage not in order:
        for source in stage.inputs:
            _sources_first(source, order)
        order[stage] = None
    return order
