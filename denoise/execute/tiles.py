"""The grid of tiles, which is anchored to the image."""

from denoise.image.region import Region, split_evenly

_COLUMNS = 512
TILE = 128, _COLUMNS
"""A tile's size. Larger ones waste less on margins, but each stage runs a row of them ahead of the next."""
_TILES_ACROSS_STRIP = 6
"""Neighbouring strips both compute the margin between them, so narrow ones waste work."""


def tiles(region: Region, within: Region, size: tuple[int, int] = TILE) -> list[Region]:
    """The tiles that `region` touches, in reading order, each cut to `within`."""
    rows, columns = size
    tops = range(region.top // rows * rows, region.bottom, rows)
    lefts = range(region.left // columns * columns, region.right, columns)
    return [Region(top, left, top + rows, left + columns).clip(within) for top in tops for left in lefts]


def strips(region: Region, frames: int = 1) -> list[Region]:
    """`region` in upright strips of about equal width, a few tiles across: fewer for several `frames`."""
    first, last = region.left // _COLUMNS, -(-region.right // _COLUMNS)
    return [
        region._replace(left=_COLUMNS * start, right=_COLUMNS * stop).clip(region)
        for start, stop in split_evenly(first, last, _TILES_ACROSS_STRIP if frames < 4 else 2)
    ]
