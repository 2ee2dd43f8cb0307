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

from denoise._kernels.tiles import add_spill, copy_tile, mirror
from denoise.execute.pool import Pool, Task
from denoise.execute.tiles import TILE, strips, tiles, widened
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
    tile: tuple[int, int] = TILE
    cell: int = 1
    planes: slice | None = None
    """If the stage only hands on some planes of its input."""

    def needs(self, region: Region) -> Region:
        return (self.rescale(region) if self.rescale else region).grow(self.margin)

    def part(self, planes: slice) -> "Stage":
        """Some of the planes. Of a stage that is kept, the others are not even read."""
        return Stage(self.bounds, lambda region, given: given, (self,), kept=False, planes=planes)


def as_frames(stages: Sequence[Stage]) -> Stage:
    """One stage from those of several frames. Its planes run through the frames of each channel."""

    def join(region: Region, *frames: np.ndarray) -> np.ndarray:
        return np.stack(frames, axis=1).reshape(-1, *region.shape)

    first = stages[0]
    return first if len(stages) == 1 else Stage(first.bounds, join, tuple(stages), kept=False)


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
    columns = strips(region, frames)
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
        self._frames = frames
        self.order: deque[Task] = deque()
        self._extents = _extents(output, region)
        # A stage's tiles end where its readers' margins do, so that it need not run a whole row ahead.
        first_row = output.bounds._replace(bottom=TILE[0])
        self._first_rows = _extents(output, first_row) if output.bounds.bottom >= _STAGGERED_FROM else {}
        self._tasks: dict[tuple[Stage, Region], Task] = {}
        for tile in tiles(region, region, widened(TILE, frames)):
            needs: list[Task] = []
            read = self._reader(output, tile, needs)
            self.order.append(Task(partial(_apply, deliver, tile, [read]), needs))

    def _reader(self, stage: Stage, region: Region, needs: list[Task], planes: slice | None = None) -> Reader:
        """How to get the stage's values in `region`. Tasks that must finish first are added to `needs`."""
        inner = region.clip(stage.bounds)
        if stage.kept:
            size = widened(stage.tile, self._frames)
            seam = self._first_rows[stage].bottom if self._first_rows else 0
            touched = tiles(inner.grow(stage.spill).clip(stage.bounds), self._extents[stage], size, seam)
            parts = [(tile, self._task(stage, tile)) for tile in touched]
            needs.extend(task for _, task in parts)
            return partial(_assemble, region, inner, parts, stage.spill, planes or slice(None))
        read = self._computer(stage, inner, needs)
        if inner == region and not planes:
            return read
        return partial(_extend, read, inner, region, planes or slice(None))

    def _computer(self, stage: Stage, region: Region, needs: list[Task]) -> Reader:
        inputs = [
            self._reader(source, stage.needs(region).coarser(source.cell), needs, stage.planes)
            for source in stage.inputs
        ]
        return partial(_apply, stage.compute, region, inputs)

    def _task(self, stage: Stage, tile: Region) -> Task:
        if (stage, tile) not in self._tasks:
            needs: list[Task] = []
            self._tasks[stage, tile] = Task(partial(_contiguous, self._computer(stage, tile, needs)), needs)
            self.order.append(self._tasks[stage, tile])
        return self._tasks[stage, tile]


def _apply(function: Callable[..., Any], region: Region, inputs: list[Reader]) -> Any:
    return function(region, *(read() for read in inputs))


def _contiguous(read: Reader) -> np.ndarray:
    """A kept tile is copied by kernels. As a view it would also hold on to a larger array."""
    return np.require(read(), np.float32, ["C", "W"])


def _assemble(
    region: Region, inner: Region, parts: list[tuple[Region, Task]], spill: int, wanted: slice
) -> np.ndarray:
    """A pixel is its own tile's value, plus what the others spill onto it, in their order."""
    sources = [
        (
            np.ascontiguousarray(task.result[wanted], np.float32),
            tile.grow(spill)[:] if spill else tile[:],
            tile[:],
        )
        for tile, task in parts
    ]
    planes, boxes = np.empty((len(sources[0][0]), *region.shape), np.float32), (region[:], inner[:])
    for source in sources:
        copy_tile(planes, *boxes, *source)
    for source in sources if spill else ():
        add_spill(planes, *boxes, *source)
    if inner != region:
        mirror(planes, *boxes)
    return planes


def _extend(read: Reader, inner: Region, region: Region, wanted: slice) -> np.ndarray:
    given = read()[wanted]
    if inner == region:
        return np.ascontiguousarray(given)
    planes = np.empty((len(given), *region.shape), np.float32)
    planes[:, *inner.inside(region)] = given
    mirror(planes, region[:], inner[:])
    return planes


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
