"""The grid of tiles. It depends on the image alone, so that sums round alike in any crop, on any threads."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from denoise.image.region import Region, split_evenly

TILE = 128, 512
"""The least size of a tile. Larger ones spend less on margins and in Python, but need more memory."""
_TALL_FROM = 3 * 2**20
"""A picture of this many pixels keeps many threads busy even with tiles twice as tall."""
_COLUMN_STEP = 64
_STRIP = 3072
"""Neighbouring strips both compute the margin between them, so narrow ones waste work."""


class Grid(NamedTuple):
    """The edges of a region's tiles."""

    rows: list[int]
    columns: list[int]

    @classmethod
    def over(cls, region: Region, size: tuple[int, int], seam: int = 0) -> "Grid":
        """Tiles of this size, cut to the region. Some start in row `seam`, and some in column 0."""

        def edges(start: int, stop: int, step: int, anchor: int) -> list[int]:
            return [start, *range(start + step - (start - anchor) % step, stop, step), stop]

        return cls(
            edges(region.top, region.bottom, size[0], seam), edges(region.left, region.right, size[1], 0)
        )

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


def tile_size(bounds: Region, frames: int, *, may_be_tall: bool = True) -> tuple[int, int]:
    """A lone frame has the memory for larger tiles. They are of equal width, which leaves no sliver."""
    if frames > 1:
        return TILE
    is_tall = may_be_tall and math.prod(bounds.shape) >= _TALL_FROM
    across = max(round(bounds.right / (2 * TILE[1])), 1)
    return TILE[0] * (1 + is_tall), math.ceil(bounds.right / across / _COLUMN_STEP) * _COLUMN_STEP


def strips(region: Region, bounds: Region, frames: int = 1) -> list[Region]:
    """`region` in upright strips of about equal width, a few tiles across: fewer for several `frames`."""
    columns = tile_size(bounds, frames)[1]
    first, last = region.left // columns, -(-region.right // columns)
    across = round(_STRIP / columns) if frames < 4 else 2
    if frames == 1 and last - first > across:  # So large a picture leaves less memory for the work.
        across = max(across - 1, 1)
    return [
        region._replace(left=columns * start, right=columns * stop).clip(region)
        for start, stop in split_evenly(first, last, across)
    ]
