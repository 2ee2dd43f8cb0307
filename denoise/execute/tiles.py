"""The grid of tiles. It depends on the image alone, so that sums round alike in any crop, on any threads."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from denoise.image.region import Region, split_evenly

TILE = 128, 512
"""The size of a tile of joint frames. Larger ones spend less on margins and in Python, but need
more memory."""
_TALLEST, _TALLEST_IF_TIGHT = 480, 192
"""Memory is tight in a picture that needs several strips, and in the four channels of a mosaic."""
_ENOUGH_TILES = 12
"""So many keep eight threads busy, since the stages overlap."""
_STEP = 32
"""The sides are multiples of this, so that no tile of the output cuts a block of the dither."""
_STRIP = 3072
"""Neighbouring strips both compute the margin between them, so narrow ones waste work."""


class Load(NamedTuple):
    """What each pixel of the stages holds."""

    frames: int = 1
    channels: int = 1


class Grid(NamedTuple):
    """The edges of a region's tiles."""

    rows: list[int]
    columns: list[int]

    @classmethod
    def over(
        cls, region: Region, bounds: Region, size: tuple[int, int], corner: tuple[int, int] = (0, 0)
    ) -> "Grid":
        """Tiles of this size, of which four meet at `corner`, cut to the region.

        A sliver along the border of the image's `bounds` joins its neighbour.
        """

        def edges(start: int, stop: int, length: int, step: int, anchor: int) -> list[int]:
            first, end = max(start, step // 3) + 1, min(stop, length - step // 3)
            return [start, *range(first + (anchor - first) % step, end, step), stop]

        return cls(*map(edges, region[:2], region[2:], bounds[2:], size, corner))

    def touched(self, region: Region, margin: int = 0) -> list[tuple[int, int, int, int]]:
        """The tiles within `margin` of a region, in reading order."""
        (top, left, bottom, right), rows, columns = region, self.rows, self.columns
        down = range(
            bisect_right(rows, top - margin, 1), bisect_left(rows, bottom + margin, 0, len(rows) - 1) + 1
        )
        across = range(
            bisect_right(columns, left - margin, 1),
            bisect_left(columns, right + margin, 0, len(columns) - 1) + 1,
        )
        return [(rows[y - 1], columns[x - 1], rows[y], columns[x]) for y in down for x in across]


def tile_size(bounds: Region, load: Load) -> tuple[int, int]:
    """A lone frame has the memory for larger tiles. They divide it evenly."""
    if load.frames > 1:
        return TILE
    height, width = bounds.shape
    across = max(round(width / (2 * TILE[1])), 1)
    tallest = _TALLEST_IF_TIGHT if across * 2 * TILE[1] > _STRIP or load.channels > 3 else _TALLEST
    down = max(round(_ENOUGH_TILES / across), math.ceil(height / tallest))
    rows, columns = (
        math.ceil(length / count / _STEP) * _STEP for length, count in ((height, down), (width, across))
    )
    return max(rows, TILE[0]), columns


def strips(region: Region, bounds: Region, load: Load) -> list[Region]:
    """`region` in upright strips of about equal width, a few tiles across: fewer for several frames."""
    columns = tile_size(bounds, load)[1]
    first, last = region.left // columns, -(-region.right // columns)
    across = round(_STRIP / columns) if load.frames < 4 else 2
    if load.frames == 1 and last - first > across:  # So large a picture leaves less memory for the work.
        across = max(across - 1, 1)
    return [
        region._replace(left=columns * start, right=columns * stop).clip(region)
        for start, stop in split_evenly(first, last, across)
    ]
