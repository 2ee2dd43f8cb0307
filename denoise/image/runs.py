"""Runs of frames that are denoised together. They are anchored to the stack, as tiles are to a frame."""

from typing import NamedTuple

Frame = tuple[int, ...]
CONTEXT_FRAMES = 2
"""The frames on each side of a run that it reads, but leaves to its neighbours."""
LONGEST_RUN_OF_SERIES = 20
"""The most slices in a run, where each of them is a long series."""
_PIXELS = 2**23
SHORTEST_RUN, _LONGEST = 12, 128


class Run(NamedTuple):
    frames: tuple[Frame, ...]
    written: slice = slice(0, 1)
    """The frames that it gives the result for. It reads the others only as context."""
    series_length: int = 1
    """Each of the frames starts a series of this many along the image's `series_axis`."""


def longest_run(height: int, width: int) -> int:
    """How many frames a run may hold, with its context. Small frames go in long runs, which waste less."""
    return min(max(_PIXELS // ((height + 96) * (width + 96)) // 2, SHORTEST_RUN), _LONGEST)
