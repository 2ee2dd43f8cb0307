"""Put tiles together into the planes of a region, and mirror those beyond the image's border.

Rectangles are tuples of top, left, bottom and right, in the coordinates of the image.
"""

import numpy as np

from denoise._kernels.buffers import for_kernel
from denoise._kernels.compiling import kernel, subroutine

Box = tuple[int, int, int, int]


def as_tile(planes: np.ndarray) -> np.ndarray:
    """The planes in the form that `assemble` takes. As a view they would also hold on to a larger array."""
    return for_kernel(planes)


def assemble(
    region: Box, inner: Box, tiles: list[tuple[Box, np.ndarray]], spill: int = 0, wanted: slice = slice(None)
) -> np.ndarray:
    """The `wanted` planes over `region`, from a grid of tiles in reading order that cover its part `inner`.

    Each tile's planes reach `spill` beyond it. Where they overlap, they add up.
    """
    (top, left, bottom, right), (first_top, first_left, _, _) = region, tiles[0][0]
    chosen = range(len(tiles[0][1]))[wanted]
    planes = np.empty((len(chosen), bottom - top, right - left), np.float32)
    for (y, x, _, _), values in tiles:
        _place(
            planes, top, left, *inner, values, chosen.start, chosen.step, y - spill, x - spill,
            y + spill if y > first_top else top, x + spill if x > first_left else left,
        )  # fmt: skip
    if inner != region:
        _mirror(planes, inner[0] - top, inner[1] - left, inner[2] - top, inner[3] - left)
    return planes


@kernel
def _place(
    planes: np.ndarray, y: int, x: int, top: int, left: int, bottom: int, right: int,
    values: np.ndarray, first: int, step: int, own_y: int, own_x: int, filled_y: int, filled_x: int,
) -> None:  # fmt: skip
    """Copy `values`, but add them above and left of where earlier tiles have filled the planes."""
    top, bottom = max(top, own_y), min(bottom, own_y + values.shape[1])
    left, right = max(left, own_x), min(right, own_x + values.shape[2])
    for plane in range(len(planes)):
        for row in range(top, bottom):
            # Unsigned indices cannot wrap around, which lets the loops become vectors.
            target, given = planes[plane, row - y], values[first + plane * step, row - own_y]
            middle = right if row < filled_y else min(max(filled_x, left), right)
            for column in range(left, middle):
                target[np.uint64(column - x)] += given[np.uint64(column - own_x)]
            for column in range(middle, right):
                target[np.uint64(column - x)] = given[np.uint64(column - own_x)]


@kernel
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
