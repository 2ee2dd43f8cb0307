"""Evaluate a graph of local stages tile by tile, with the same result for any region and any threads.

A region is worked through in strips, from top to bottom. A stage's tile is computed shortly before it is
first read and let go after it is last read, so memory does not grow with the image.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from denoise.parallel.pool import Task
from denoise.parallel.simd import aligned_copy, zeros
from denoise.parallel.tiles import Box


@dataclass(frozen=True, eq=False)
class Stage:
    """One local step: `compute(box, *inputs)` gives float32 planes of shape (channels, rows, columns).

    Each input covers `needs(box)`, mirrored where that lies outside its image. The result covers the box
    grown by `spill`, and overlapping results add up. A stage that is cheaper to repeat than to store has
    `kept=False`, and no spill.
    """

    bounds: Box
    compute: Callable[..., np.ndarray]
    inputs: tuple["Stage", ...] = ()
    margin: int = 0
    spill: int = 0
    kept: bool = True
    rescale: Callable[[Box], Box] | None = None

    def needs(self, box: Box) -> Box:
        return (self.rescale(box) if self.rescale else box).grow(self.margin)


def tasks(output: Stage, region: Box, deliver: Callable[[Box, np.ndarray], None]) -> Iterator[Task]:
    """The tasks that hand each tile of a stage's region to `deliver`. Their shares add up to 1."""
    strips = region.strips()
    for strip in strips:
        order = _Plan(output, strip, deliver).order
        share = 1 / len(order) / len(strips)
        while order:  # A task that is no longer listed goes with the last one that needs it.
            order[0].share = share
            yield order.popleft()


def source_extent(output: Stage, region: Box) -> Box:
    """The pixels that the stages without inputs provide for a region."""
    return reduce(Box.join, (box for stage, box in _extents(output, region).items() if not stage.inputs))


Reader = Callable[[], np.ndarray]
"""Gives a new array, which the caller may change."""


class _Plan:
    """The tasks for one strip, each after those that it needs."""

    def __init__(self, output: Stage, region: Box, deliver: Callable[[Box, np.ndarray], None]) -> None:
        self.order: deque[Task] = deque()
        self._extents = _extents(output, region)
        self._tasks: dict[tuple[Stage, Box], Task] = {}
        for tile in region.tiles(region):
            needs: list[Task] = []
            read = self._reader(output, tile, needs)
            self.order.append(Task(partial(_apply, deliver, tile, [read]), needs))

    def _reader(self, stage: Stage, box: Box, needs: list[Task]) -> Reader:
        """How to get the stage's values in `box`. The tasks that must finish first are added to `needs`."""
        inner = box.clip(stage.bounds)
        if stage.kept:
            tiles = inner.grow(stage.spill).clip(stage.bounds).tiles(self._extents[stage])
            parts = [(tile.grow(stage.spill), self._task(stage, tile)) for tile in tiles]
            needs.extend(task for _, task in parts)
            read: Reader = partial(_assemble, inner, parts)
        else:
            read = self._computer(stage, inner, needs)
        return read if inner == box else partial(_mirror, read, inner, box)

    def _computer(self, stage: Stage, box: Box, needs: list[Task]) -> Reader:
        inputs = [self._reader(source, stage.needs(box), needs) for source in stage.inputs]
        return partial(_apply, stage.compute, box, inputs)

    def _task(self, stage: Stage, tile: Box) -> Task:
        if (stage, tile) not in self._tasks:
            needs: list[Task] = []
            self._tasks[stage, tile] = Task(self._computer(stage, tile, needs), needs)
            self.order.append(self._tasks[stage, tile])
        return self._tasks[stage, tile]


def _apply(function: Callable[..., Any], box: Box, inputs: list[Reader]) -> Any:
    return function(box, *(read() for read in inputs))


def _assemble(box: Box, parts: list[tuple[Box, Task]]) -> np.ndarray:
    top, left, bottom, right = box
    planes = zeros((len(parts[0][1].result), bottom - top, right - left))
    for (y, x, y_end, x_end), task in parts:
        part = planes[:, max(y - top, 0) : y_end - top, max(x - left, 0) : x_end - left]
        part += task.result[:, max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
    return planes


def _mirror(read: Reader, inner: Box, box: Box) -> np.ndarray:
    top, left, bottom, right = np.abs(np.subtract(inner, box))
    return aligned_copy(np.pad(read(), [(0, 0), (top, bottom), (left, right)], mode="symmetric"))


def _extents(output: Stage, region: Box) -> dict[Stage, Box]:
    """The box over which each stage has to be computed."""
    boxes = {output: region}
    for stage in _consumers_first(output):
        boxes[stage] = boxes[stage].grow(stage.spill).clip(stage.bounds)
        for source in stage.inputs:
            need = stage.needs(boxes[stage]).clip(source.bounds)
            boxes[source] = boxes.get(source, need).join(need)
    return boxes


def _consumers_first(output: Stage) -> list[Stage]:
    order: list[Stage] = []

    def visit(stage: Stage) -> None:
        if stage not in order:
            for source in stage.inputs:
                visit(source)
            order.append(stage)

    visit(output)
    return order[::-1]
