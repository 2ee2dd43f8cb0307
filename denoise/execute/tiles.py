"""The grid of tiles, which is anchored to the image."""

from denoise.image.region import Region, split_evenly

TILE = 128, 512
"""A tile's size. Larger ones waste less on margins, but each stage runs a row of them ahead of the next."""
_STRIP = 3072
"""Neighbouring strips both compute the margin between them, so narrow ones waste work."""


def tiles(region: Region, within: Region, size: tuple[int, int] = TILE, seam: int = 0) -> list[Region]:
    """The tiles that `region` touches, in reading order, each cut to `within`. Some start in row `seam`."""
    rows, columns = size
    tops = range(region.top - (region.top - seam) % rows, region.bottom, rows)
    lefts = range(region.left // columns * columns, region.right, columns)
    return [Region(top, left, top + rows, left + columns).clip(within) for top in tops for left in lefts]


def widened(size: tuple[int, int], frames: int) -> tuple[int, int]:
    """A lone frame has the memory for tiles twice as wide, which halves the time spent between kernels."""
    return size[0], size[1] * (2 if frames == 1 else 1)


def strips(region: Region, frames: int = 1) -> list[Region]:
    """`region` in upright strips of about equal width, a few tiles across: fewer for several `frames`."""
    columns = widened(TILE, frames)[1]
    first, last = region.left // columns, -(-region.right // columns)
    across = _STRIP // columns if frames < 4 else 2
    if frames == 1 and last - first > across:  # So large a picture leaves less memory for the work.
        across -= 1
    return [
        region._replace(left=columns * start, right=columns * stop).clip(region)
        for start, stop in split_evenly(first, last, across)
    ]
