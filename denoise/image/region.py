"""Rectangles of pixels, and ranges."""

from itertools import pairwise
from typing import NamedTuple


class Region(NamedTuple):
    """Rows top..bottom and columns left..right, without the ends."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_crop(cls, x: int, y: int, width: int, height: int) -> "Region":
        return cls(y, x, y + height, x + width)

    @property
    def crop(self) -> tuple[int, int, int, int]:
        """x, y, width and height, as users give a region."""
        return self.left, self.top, self.right - self.left, self.bottom - self.top

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grow(self, margin: int) -> "Region":
        return Region(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def shifted(self, down: int, across: int) -> "Region":
        return Region(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def clip(self, other: "Region") -> "Region":
        # Spelled out, as planning a large image calls this very often.
        (top, left, bottom, right), (y, x, y_end, x_end) = self, other
        return Region(
            top if top > y else y, left if left > x else x,
            bottom if bottom < y_end else y_end, right if right < x_end else x_end,
        )  # fmt: skip

    def join(self, other: "Region") -> "Region":
        return Region(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def inside(self, outer: "Region") -> tuple[slice, slice]:
        """Where this region lies in an array that covers `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def coarser(self, factor: int = 2) -> "Region":
        """The same place in an image that is smaller by `factor`."""
        return Region(
            self.top // factor, self.left // factor, -(-self.bottom // factor), -(-self.right // factor)
        )

    def finer(self, factor: int = 2) -> "Region":
        return Region(factor * self.top, factor * self.left, factor * self.bottom, factor * self.right)

    def aligned(self, side: int) -> "Region":
        """Grown to whole squares of a grid that is anchored to the image."""
        return self.coarser(side).finer(side)


def split_evenly(start: int, stop: int, longest: int) -> list[tuple[int, int]]:
    """Cut a range into the fewest equal runs. If there are several, each has at least `longest // 2`."""
    count = -(-(stop - start) // longest)
    return list(pairwise(start + (stop - start) * index // count for index in range(count + 1)))
