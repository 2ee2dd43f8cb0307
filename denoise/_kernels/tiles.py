"""Put tiles together into the planes of a region, and mirror those beyond the image's border.

Rectangles are tuples of top, left, bottom and right, in the coordinates of the image.
"""

import numpy as np

from denoise._kernels.buffers import for_kernel
from denoise._kernels.compiling import kernel, subroutine

Box = tuple[int, int, int, int]


class Piece:
    """Planes that start in row `top`. A plan can name them before they are computed."""

    __slots__ = "planes", "top"

    def __init__(self, top: int) -> None:
        self.top = top

    def hold(self, planes: np.ndarray) -> "Piece":
        self.planes = for_kernel(planes)
        return self

    def copy_from(self, whole: "Piece") -> None:
        """Hold the rows that a piece has from `top` on, if any."""
        _, height, width = whole.planes.shape
        rows = self.top, 0, whole.top + height, width
        if self.top < whole.top + height:
            self.planes = assemble(rows, rows, [rows], [whole])


def assemble(
    region: Box,
    inner: Box,
    tiles: list[Box],
    pieces: list[Piece],
    spill: int = 0,
    wanted: slice = slice(None),
) -> np.ndarray:
    """The `wanted` planes over `region`, from a grid of tiles in reading order that cover its part `inner`.

    A tile's piece reaches `spill` beyond it, but may lack rows above `inner`. Overlaps add up, and what lies
    outside `inner` is mirrored.
    """
    (top, left, bottom, right), (first_top, first_left, _, _) = region, tiles[0]
    first, stop, step = wanted.indices(len(pieces[0].planes))
    planes = np.empty((len(range(first, stop, step)), bottom - top, right - left), np.float32)
    for (y, x, _, _), piece in zip(tiles, pieces, strict=True):
        _place(
            planes, top, left, *inner, piece.planes, first, step, piece.top, x - spill,
            y + spill if y > first_top else top, x + spill if x > first_left else left, piece is pieces[-1],
        )  # fmt: skip
    return planes


def mirrored(
    planes: np.ndarray, covered: Box, inner: Box, region: Box, wanted: slice = slice(None)
) -> np.ndarray:
    """From planes over `covered`, the `wanted` ones over `region`. What lies outside `inner` is mirrored."""
    return assemble(region, inner, [covered], [Piece(covered[0]).hold(planes)], 0, wanted)


@kernel
def _place(
    planes: np.ndarray, y: int, x: int, top: int, left: int, bottom: int, right: int,
    values: np.ndarray, first: int, step: int, own_y: int, own_x: int, filled_y: int, filled_x: int,
    is_last: bool,
) -> None:  # fmt: skip
    """Copy `values`, but add them above and left of where earlier tiles have filled the planes."""
    start, stop = max(left, own_x), min(right, own_x + values.shape[2])
    for plane in range(len(planes)):
        for row in range(max(top, own_y), min(bottom, own_y + values.shape[1])):
            # Unsigned indices cannot wrap around, which lets the loops become vectors.
            target, given = planes[plane, row - y], values[first + plane * step, row - own_y]
            middle = stop if row < filled_y else min(max(filled_x, start), stop)
            for column in range(start, middle):
                target[np.uint64(column - x)] += given[np.uint64(column - own_x)]
            for column in range(middle, stop):
                target[np.uint64(column - x)] = given[np.uint64(column - own_x)]
    if is_last:
        _mirror(planes, top - y, left - x, bottom - y, right - x)


@subroutine
def _mirror(planes: np.ndarray, top: int, left: int, bottom: int, right: int) -> None:
    """Fill what lies outside a rectangle, repeating its border's own pixels."""
    _, height, width = planes.shape
    for plane in range(len(planes)):
        for row in range(top, bottom):
            line = planes[plane, row]
            for start, stop in (0, left), (right, width):
                for column in range(start, stop):
                    line[column] = line[_folded(column, left, right)]
        for start, stop in (0, top), (bottom, height):
            for row in range(start, stop):
                target, given = planes[plane, row], planes[plane, _folded(row, top, bottom)]
                for column in range(width):
                    target[column] = given[column]


@subroutine
def _folded(place: int, start: int, stop: int) -> int:
    while not start <= place < stop:
        place = 2 * (start if place < start else stop) - 1 - place
    return place
