"""Areas of one exact value, such as a masked background or a letterbox. They have no noise to remove.

Dark pixels among photon counts and clipped noise have one exact value too, but are strewn at random. So the
fit finds how large a patch of that value must be before chance is ruled out.
"""

from typing import NamedTuple

import numpy as np

from denoise.image import holes

_SIDES = 17, 9, 5, 3, 1
"""The sizes that are tried, from the safest down."""
_LONGEST_RUN = 81
_RAGGED = 2
"""An area's rim may be ragged by this many pixels."""
_MOST_COLOURS = 3
_LEAST_SHARE = 0.004
"""Of the cells. A rarer colour is not looked into."""
_FEW_ISLANDS = 2, 1e-5
"""So many small pieces in all, and so many more for each pixel, do not yet show chance at work."""


class Blank(NamedTuple):
    """Pixels of `colour` are blank within a square of `side` of them, or a straight run of side² of them."""

    colour: tuple[float, ...]
    side: int

    @property
    def reach(self) -> int:
        return (self.side**2 if self.side**2 <= _LONGEST_RUN else self.side) + _RAGGED

    def find(self, planes: np.ndarray) -> np.ndarray:
        """Flags over the last two axes of `planes`, whose first axis is the channels."""
        return _opened(self.matches(planes), self.side)

    def matches(self, planes: np.ndarray) -> np.ndarray:
        found = planes[0] == self.colour[0]
        for plane, value in zip(planes[1:], self.colour[1:], strict=True):
            found &= plane == value
        return found


def find_blanks(planes: np.ndarray, cells: np.ndarray) -> tuple[Blank, ...]:
    """For a sample's planes and its (channels, cells, pixels). Zero is looked for even if it was not seen."""
    is_constant = (cells == cells[..., :1]).all(axis=(0, 2))
    colours, counts = np.unique(cells[:, is_constant, 0], axis=1, return_counts=True)
    common = np.argsort(-counts)[
        : min(_MOST_COLOURS, np.count_nonzero(counts > _LEAST_SHARE * len(is_constant)))
    ]
    zero = (0.0,) * len(planes)
    found = (_with_side(colour, planes) for colour in {zero, *map(tuple, colours.T[common].tolist())})
    return tuple(sorted(filter(None, found)))


def _with_side(colour: tuple[float, ...], planes: np.ndarray) -> Blank | None:
    """The smallest side at which the blank areas are still whole, and not an archipelago."""
    matches = Blank(colour, 1).matches(planes)
    allowed, best = _FEW_ISLANDS[0] + _FEW_ISLANDS[1] * matches.size, None
    matches, has_area = matches[matches.any(axis=(1, 2))], False
    for side in _SIDES:
        blank = _opened(matches, side)
        if blank.any() and _islands(blank, side) > allowed:
            break
        # Without an area to go by, the sample says nothing about the images that a model may meet later.
        has_area |= bool(blank.any())
        best = Blank(colour, side) if has_area or best is None else best
    return best


def _opened(matches: np.ndarray, side: int) -> np.ndarray:
    """The flags that lie in a square or a run, and those on its ragged rim."""
    if side == 1 or not matches.any():
        return matches
    found = np.zeros_like(matches)
    for shape in (side, side), *[(1, side**2), (side**2, 1)] * (side**2 <= _LONGEST_RUN):
        if (starts := holes.all_within(matches, shape)).any():
            # Every pixel that one of those rectangles covers.
            padding = [(0, 0)] * (matches.ndim - 2) + [(length - 1, length - 1) for length in shape]
            found |= ~holes.all_within(~np.pad(starts, padding), shape)
    for _ in range(_RAGGED if found.any() else 0):
        found = holes.within(found, 1) & matches
    return found


def _islands(blank: np.ndarray, side: int) -> int:
    """How many tiny areas there are, blank or not. Those on a window's border may go on beyond it."""
    from scipy.ndimage import label  # Slow to import, and most images have no blank area.

    count, in_plane = 0, np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])
    for flags, largest in (blank, 3 * side**2), (~blank, 2):
        labels = label(flags, in_plane)[0]
        is_small = np.bincount(labels.ravel()) <= largest
        is_small[0] = is_small[labels[:, [0, -1]]] = is_small[labels[..., [0, -1]]] = False
        count += int(is_small.sum())
    return count
