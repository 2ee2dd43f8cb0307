"""Rectangles of an image, and the grid of tiles that is anchored to it."""

from itertools import pairwise
from typing import NamedTuple

_ROWS, _COLUMNS = 128, 512
"""A tile's size. Larger ones waste less on margins, but each stage runs a row of them ahead of the next."""
_TILES_ACROSS_STRIP = 6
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

    def tiles(self, within: "Box") -> list["Box"]:
        """The grid's tiles that this box touches, in reading order, each cut to `within`."""
        tops = range(self.top // _ROWS * _ROWS, self.bottom, _ROWS)
        lefts = range(self.left // _COLUMNS * _COLUMNS, self.right, _COLUMNS)
        return [Box(top, left, top + _ROWS, left + _COLUMNS).clip(within) for top in tops for left in lefts]

    def strips(self) -> list["Box"]:
        """This box in upright strips of about equal width, a few tiles across."""
        first, last = self.left // _COLUMNS, -(-self.right // _COLUMNS)
        count = -(-(last - first) // _TILES_ACROSS_STRIP)
        edges = [_COLUMNS * (first + (last - first) * index // count) for index in range(count + 1)]
        return [self._replace(left=left, right=right).clip(self) for left, right in pairwise(edges)]
