"""Evaluate a graph of local stages tile by tile, with the same result for any region and any threads.

Tiles lie on a grid anchored to the image. A region is cut into strips, each worked through in bands from
top to bottom. A stage keeps only the rows that later stages still need, so memory is bounded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from denoise.parallel.pool import Pool
from denoise.parallel.simd import aligned_copy, zeros

TILE = 128
_TILES_PER_BAND = 96
_TILES_ACROSS_STRIP = 24
"""Neighbouring strips both compute the margin between them, so narrow ones waste work."""


class Box(NamedTuple):
    """Rows top..bottom and columns left..right, without the ends."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grow(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def clip(self, other: "Box") -> "Box":
        return Box(
            max(self[0], other[0]), max(self[1], other[1]), min(self[2], other[2]), min(self[3], other[3])
        )

    def join(self, other: "Box") -> "Box":
        return Box(
            min(self[0], other[0]), min(self[1], other[1]), max(self[2], other[2]), max(self[3], other[3])
        )

    def inside(self, outer: "Box") -> tuple[slice, slice]:
        """Where this box lies in an array that covers `outer`."""
        return slice(self.top - outer.top, self.bottom - outer.top), slice(
            self.left - outer.left, self.right - outer.left
        )

    def coarser(self) -> "Box":
        return Box(self.top // 2, self.left // 2, -(-self.bottom // 2), -(-self.right // 2))

    def finer(self) -> "Box":
        return Box(2 * self.top, 2 * self.left, 2 * self.bottom, 2 * self.right)

    def tiles(self, size: int = TILE) -> Iterator["Box"]:
        """The parts of this box in each cell of the image's grid, in reading order."""
        for top in range(self.top // size * size, self.bottom, size):
            for left in range(self.left // size * size, self.right, size):
                yield Box(top, left, top + size, left + size).clip(self)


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


def evaluate(
    output: Stage,
    region: Box,
    deliver: Callable[[Box, np.ndarray], None],
    pool: Pool,
    progress: Callable[[float], None],
) -> None:
    """Hand each tile of a stage's region to `deliver`, on the pool's threads."""
    first, last = region.left // TILE, -(-region.right // TILE)
    count = -(-(last - first) // _TILES_ACROSS_STRIP)
    edges = [TILE * (first + (last - first) * index // count) for index in range(count + 1)]
    for index, (left, right) in enumerate(pairwise(edges)):

        def report(fraction: float, done: int = index) -> None:
            progress((done + fraction) / count)

        Evaluation(output, region._replace(left=left, right=right).clip(region)).run(deliver, pool, report)


class Evaluation:
    """The state of one pass over a region of a stage."""

    def __init__(self, output: Stage, region: Box) -> None:
        self._output, self._region = output, region
        self._order = _consumers_first(output)
        self._tiles: dict[Stage, dict[tuple[int, int], tuple[Box, np.ndarray]]] = {s: {} for s in self._order}
        self._pending: dict[Stage, Box] = {}
        self._pending = {s: box.grow(s.spill).clip(s.bounds) for s, box in self._wanted().items() if s.kept}
        self._total = sum(len(list(box.tiles())) for box in self._pending.values())
        self._done = 0

    def run(
        self, deliver: Callable[[Box, np.ndarray], None], pool: Pool, progress: Callable[[float], None]
    ) -> None:
        rows = TILE * max(1, _TILES_PER_BAND // -(-self._region.shape[1] // TILE))
        while self._region.top < self._region.bottom:
            bottom = min(self._region.bottom, self._region.top // TILE * TILE + rows)
            band = self._region._replace(bottom=bottom)
            self._advance(self._output, band, pool, progress)
            pool.map(lambda box: deliver(box, self._read(self._output, box)), band.tiles(2 * TILE))
            self._region = self._region._replace(top=bottom)

    def source_extent(self) -> Box:
        """The pixels that the stages without inputs have still to provide."""
        return reduce(Box.join, (box for stage, box in self._pending.items() if not stage.inputs))

    def _wanted(self) -> dict[Stage, Box]:
        """What is still to be read from each stage."""
        wanted = {self._output: self._region}
        for stage in self._order:
            if stage not in wanted:
                continue
            box = self._pending.get(stage) or wanted[stage].grow(stage.spill).clip(stage.bounds)
            if box.top < box.bottom:
                for source in stage.inputs:
                    need = stage.needs(box).clip(source.bounds)
                    wanted[source] = wanted.get(source, need).join(need)
        return wanted

    def _advance(self, stage: Stage, box: Box, pool: Pool, progress: Callable[[float], None]) -> None:
        """Compute whatever is missing for `stage` to be read down to the bottom of `box`."""
        box = box.clip(stage.bounds)
        if stage.kept:
            pending = self._pending[stage]
            box = pending._replace(bottom=min(pending.bottom, -(-(box.bottom + stage.spill) // TILE) * TILE))
            if box.bottom <= box.top:
                return
        for source in stage.inputs:
            self._advance(source, stage.needs(box), pool, progress)
        if stage.kept:
            tiles = list(box.tiles())
            for tile, planes in zip(tiles, pool.map(partial(self._compute, stage), tiles), strict=True):
                self._tiles[stage][tile.top // TILE, tile.left // TILE] = tile.grow(stage.spill), planes
            self._pending[stage] = pending._replace(top=box.bottom)
            self._forget()
            self._done += len(tiles)
            progress(self._done / self._total)

    def _forget(self) -> None:
        wanted = self._wanted()
        for stage, tiles in self._tiles.items():
            top = wanted[stage].top if stage in wanted else np.inf
            self._tiles[stage] = {cell: tile for cell, tile in tiles.items() if tile[0].bottom > top}

    def _compute(self, stage: Stage, box: Box) -> np.ndarray:
        return stage.compute(box, *(self._read(source, stage.needs(box)) for source in stage.inputs))

    def _read(self, stage: Stage, box: Box) -> np.ndarray:
        """A new array of the stage's values in `box`, which the caller may change."""
        inner = box.clip(stage.bounds)
        planes = self._assemble(stage, inner) if stage.kept else self._compute(stage, inner)
        if inner == box:
            return planes
        widths = (
            (0, 0),
            (inner.top - box.top, box.bottom - inner.bottom),
            (inner.left - box.left, box.right - inner.right),
        )
        return aligned_copy(np.pad(planes, widths, mode="symmetric"))

    def _assemble(self, stage: Stage, box: Box) -> np.ndarray:
        # This runs for every tile and holds the GIL, so it works on plain numbers.
        top, left, bottom, right = box
        near, held = box.grow(stage.spill).clip(stage.bounds), self._tiles[stage]
        tiles = [
            held[row, column]
            for row in range(near.top // TILE, -(-near.bottom // TILE))
            for column in range(near.left // TILE, -(-near.right // TILE))
        ]
        planes = zeros((len(tiles[0][1]), bottom - top, right - left))
        for (y, x, y_end, x_end), values in tiles:
            part = planes[:, max(y - top, 0) : y_end - top, max(x - left, 0) : x_end - left]
            part += values[:, max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
        return planes


def _consumers_first(output: Stage) -> list[Stage]:
    order: list[Stage] = []

    def visit(stage: Stage) -> None:
        if stage not in order:
            for source in stage.inputs:
                visit(source)
            order.append(stage)

    visit(output)
    return order[::-1]
