"""Put tiles together into the planes of a region, and mirror those beyond the image's border.

Rectangles are plain tuples of top, left, bottom and right, in the coordinates of the image.
"""

import numpy as np

from denoise._kernels.compiling import kernel, subroutine

Box = tuple[int, int, int, int]


@kernel
def copy_tile(
    planes: np.ndarray, region: Box, inner: Box, source: np.ndarray, covered: Box, tile: Box
) -> None:
    """Copy what `tile` has of `inner`, from a `source` over `covered` to `planes` over `region`."""
    top, left, bottom, right = _overlap(tile, inner)
    for plane in range(len(planes)):
        for row in range(top, bottom if left < right else top):
            target = planes[plane, row - region[0], left - region[1] : right - region[1]]
            given = source[plane, row - covered[0], left - covered[1] : right - covered[1]]
            for column in range(len(target)):
                target[column] = given[column]


@kernel
def add_spill(
    planes: np.ndarray, region: Box, inner: Box, source: np.ndarray, covered: Box, tile: Box
) -> None:
    """As `copy_tile`, but add what the source has around the tile."""
    top, left, bottom, right = _overlap(covered, inner)
    for plane in range(len(planes)):
        for row in range(top, bottom):
            gap = (tile[1], tile[3]) if tile[0] <= row < tile[2] else (right, right)
            for start, stop in (left, min(gap[0], right)), (max(gap[1], left), right):
                if start < stop:
                    target = planes[plane, row - region[0], start - region[1] : stop - region[1]]
                    given = source[plane, row - covered[0], start - covered[1] : stop - covered[1]]
                    for column in range(len(target)):
                        target[column] += given[column]


@kernel
def mirror(planes: np.ndarray, region: Box, inner: Box) -> None:
    """Fill what lies outside `inner`, repeating the border's own pixels."""
    top, left, bottom, right = (
        inner[0] - region[0],
        inner[1] - region[1],
        inner[2] - region[0],
        inner[3] - region[1],
    )
    _, height, width = planes.shape
    for plane in range(len(planes)):
        for start, stop in (0, left), (right, width):
            for column in range(start, stop):
                source = _folded(column, left, right)
                for row in range(top, bottom):
                    planes[plane, row, column] = planes[plane, row, source]
        for start, stop in (0, top), (bottom, height):
            for row in range(start, stop):
                target, given = planes[plane, row], planes[plane, _folded(row, top, bottom)]
                for column in range(width):
                    target[column] = given[column]


@subroutine
def _overlap(first: Box, second: Box) -> Box:
    return (
        max(first[0], second[0]),
        max(first[1], second[1]),
        min(first[2], second[2]),
        min(first[3], second[3]),
    )


@subroutine
def _folded(place: int, start: int, stop: int) -> int:
    period = 2 * (stop - start)
    within = (place - start) % period
    return start + min(within, period - 1 - within)
