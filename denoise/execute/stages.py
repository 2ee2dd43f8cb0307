"""Evaluate a graph of local stages tile by tile, with the same result for any region and any threads.

A region is worked through in strips, from top to bottom. A stage's tile is computed shortly before it is
first read and let go after it is last read, so memory does not grow with the image.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from denoise.execute.pool import Task
from denoise.execute.tiles import TILE, strips, tiles
from denoise.image.region import Region


@dataclass(frozen=True, eq=False)
class Stage:
    """One local step: `compute(region, *inputs)` gives float32 planes of shape (channels, rows, columns).

    Each input covers `needs(region)`, mirrored where that lies outside its image. The result covers the
    region grown by `spill`, and overlapping results add up. A stage that is cheaper to repeat than to store
    has `kept=False`, and no spill. For inputs of another resolution, `rescale` maps a region onto theirs.
    """

    bounds: Region
    compute: Callable[..., np.ndarray]
    inputs: tuple["Stage", ...] = ()
    margin: int = 0
    spill: int = 0
    kept: bool = True
    rescale: Callable[[Region], Region] | None = None
    tile: tuple[int, int] = TILE

    def needs(self, region: Region) -> Region:
        return (self.rescale(region) if self.rescale else region).grow(self.margin)


def tasks(output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None]) -> Iterator[Task]:
    """The tasks that hand each tile of a stage's region to `deliver`. Their shares add up to 1."""
    columns = strips(region)
    for strip in columns:
        order = _Schedule(output, strip, deliver).order
        share = 1 / len(order) / len(columns)
        while order:  # Once off this list, a task and its result are freed with the last task that needs it.
            order[0].share = share
            yield order.popleft()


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

    def __init__(self, output: Stage, region: Region, deliver: Callable[[Region, np.ndarray], None]) -> None:
        self.order: deque[Task] = deque()
        self._extents = _extents(output, region)
        self._tasks: dict[tuple[Stage, Region], Task] = {}
        for tile in tiles(region, region):
            needs: list[Task] = []
            read = self._reader(output, tile, needs)
            self.order.append(Task(partial(_apply, deliver, tile, [read]), needs))

    def _reader(self, stage: Stage, region: Region, needs: list[Task]) -> Reader:
        """How to get the stage's values in `region`. Tasks that must finish first are added to `needs`."""
        inner = region.clip(stage.bounds)
        if stage.kept:
            touched = tiles(inner.grow(stage.spill).clip(stage.bounds), self._extents[stage], stage.tile)
            parts = [(tile.grow(stage.spill), self._task(stage, tile)) for tile in touched]
            needs.extend(task for _, task in parts)
            read: Reader = partial(_assemble, inner, parts)
        else:
            read = self._computer(stage, inner, needs)
        return read if inner == region else partial(_mirror, read, inner, region)

    def _computer(self, stage: Stage, region: Region, needs: list[Task]) -> Reader:
        inputs = [self._reader(source, stage.needs(region), needs) for source in stage.inputs]
        return partial(_apply, stage.compute, region, inputs)

    def _task(self, stage: Stage, tile: Region) -> Task:
        if (stage, tile) not in self._tasks:
            needs: list[Task] = []
            self._tasks[stage, tile] = Task(self._computer(stage, tile, needs), needs)
            self.order.append(self._tasks[stage, tile])
        return self._tasks[stage, tile]


def _apply(function: Callable[..., Any], region: Region, inputs: list[Reader]) -> Any:
    return function(region, *(read() for read in inputs))


def _assemble(region: Region, parts: list[tuple[Region, Task]]) -> np.ndarray:
    top, left, bottom, right = region
    planes = np.zeros((len(parts[0][1].result), *region.shape), np.float32)
    for (y, x, y_end, x_end), task in parts:
        part = planes[:, max(y - top, 0) : y_end - top, max(x - left, 0) : x_end - left]
        part += task.result[:, max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
    return planes


def _mirror(read: Reader, inner: Region, region: Region) -> np.ndarray:
    top, left, bottom, right = np.abs(np.subtract(inner, region))
    return np.pad(read(), [(0, 0), (top, bottom), (left, right)], mode="symmetric")


def _extents(output: Stage, region: Region) -> dict[Stage, Region]:
    """The region over which each stage has to be computed."""
    regions = {output: region}
    for stage in _consumers_first(output):
        regions[stage] = regions[stage].grow(stage.spill).clip(stage.bounds)
        for source in stage.inputs:
            need = stage.needs(regions[stage]).clip(source.bounds)
            regions[source] = regions.get(source, need).join(need)
    return regions


def _consumers_first(output: Stage) -> list[Stage]:
    order: list[Stage] = []

    def visit(stage: Stage) -> None:
        if stage not in order:
            for source in stage.inputs:
                visit(source)
            order.append(stage)

    visit(output)
    return order[::-1]
