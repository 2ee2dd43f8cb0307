"""Line up frames that shift as a whole by more than local motion can follow, as in a hand-held burst.

Frames are laid on a common canvas, in steps of whole cells. Local motion takes up what is left.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from denoise._kernels.filters import cell_means, correlate_both_axes
from denoise.execute.stages import Stage
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.image.runs import Frame, Run
from denoise.noise.cells import CELL

LARGEST_SHIFT = 72
"""From one frame to the next, in pixels."""
_LEAST_SHIFT = 11
"""Local motion follows a smaller shift by itself."""
_SIDE, _THUMBNAIL_SIDE = 1024, 256
"""The middle of each frame is compared, reduced to about the second size."""
_LEAST_CORRELATION, _LEAST_LEAD = 0.4, 1.3
"""How well shifted frames must match, and how many times better than unshifted ones."""
_CHANCE = 24
"""Unrelated pictures may correlate by this much, divided by the root of the pixels that overlap."""
_PAIRS_TO_JUDGE = 16


def has_shifts(image: Image, axis: int) -> bool:
    """Whether some of a few pairs of frames along `axis` lie far apart."""
    first, count = (0,) * len(image.frame_shape), image.frame_shape[axis]
    places = np.unique(np.linspace(0, count - 2, _PAIRS_TO_JUDGE).astype(int)).tolist()
    pairs = ([(*first[:axis], at + step, *first[axis + 1 :]) for step in (0, 1)] for at in places)
    return any(np.abs(_shifts(image, pair)[0]).max() >= _LEAST_SHIFT for pair in pairs)


def find_offsets(image: Image) -> np.ndarray:
    """Where each frame's corner lies on the canvas, as (frames..., 2). It reads the middle of every frame."""
    assert image.joint_axis is not None
    axis, offsets = image.joint_axis, np.zeros((*image.frame_shape, 2), int)
    for others in np.ndindex(image.frame_shape[:axis] + image.frame_shape[axis + 1 :]):
        frames = [(*others[:axis], at, *others[axis:]) for at in range(image.frame_shape[axis])]
        offsets[*np.transpose(frames[1:])] = CELL * np.rint(np.cumsum(_shifts(image, frames), axis=0) / CELL)
    return offsets


def _shifts(image: Image, frames: Iterable[Frame]) -> list[np.ndarray]:
    height, width = image.bounds.shape
    factor = -(-min(max(height, width), _SIDE) // _THUMBNAIL_SIDE)
    rows, columns = (min(side, _SIDE) // factor * factor for side in (height, width))
    middle = Region.from_crop((width - columns) // 2, (height - rows) // 2, columns, rows)
    thumbnails = (_thumbnail(image, frame, middle, factor) for frame in frames)
    return [
        factor * _best_shift(*pair, LARGEST_SHIFT // factor, _LEAST_SHIFT / 2 / factor)
        for pair in pairwise(thumbnails)
    ]


def _thumbnail(image: Image, frame: Frame, region: Region, factor: int) -> np.ndarray:
    """The middle frequencies of the first channels' mean, which neither noise nor shading dominates."""
    planes, valid = image.read(
        frame, slice(0, min(image.values.shape[-3], 3) if image.alpha != 1 else 1), region
    )
    if min(region.shape) < 16 * factor or not valid.any():
        return np.zeros((1, 1))
    plane = np.where(valid, planes, 0).mean(axis=0, dtype=float)
    low, centre, high = np.quantile(plane[valid][::7], [0.001, 0.5, 0.999])
    plane = (np.where(valid, plane, centre).clip(low, high) - centre) / ((high - low) or 1)
    small = cell_means(plane[None].astype(np.float32), factor)
    narrow = correlate_both_axes(small, np.pad([1, 2, 1], 3) / 4)
    return (narrow - correlate_both_axes(small, np.full(9, 1 / 9)))[0].astype(float)


def _best_shift(first: np.ndarray, second: np.ndarray, reach: int, near: float) -> np.ndarray:
    """Where the second picture's corner lies in the first, by normalised cross-correlation; or else 0."""
    if first.shape != second.shape or not (first.any() and second.any()):
        return np.zeros(2)
    shape = [side + reach for side in first.shape]
    # At least a third of the pictures must overlap on each axis.
    steps = [np.arange(-(most := min(reach, 2 * side // 3)), most + 1) for side in first.shape]

    def correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.fft.irfft2(np.fft.rfft2(one, shape) * np.fft.rfft2(other, shape).conj(), shape)[
            np.ix_(*steps)
        ]

    ones, floor = np.ones_like(first), 0.02 * np.sum(first**2) * np.sum(second**2)
    scores = correlation(first, second) / np.sqrt(
        np.abs(correlation(first**2, ones) * correlation(ones, second**2)) + floor
    )
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    best, is_near = scores[row, column], np.hypot(steps[0][:, None], steps[1]) <= near
    shift = np.array([steps[0][row], steps[1][column]])
    by_chance = _CHANCE / np.sqrt(np.prod(first.shape - np.abs(shift)))
    is_clear = is_near[row, column] or best > _LEAST_LEAD * scores[is_near].max()
    return shift * (is_clear and best > max(_LEAST_CORRELATION, by_chance))


class Canvas(NamedTuple):
    """A surface that holds all frames of a run."""

    offsets: np.ndarray
    """Where each frame's corner lies on it."""
    frame_bounds: Region

    @classmethod
    def of(cls, image: Image, run: Run) -> "Canvas":
        offsets = np.array([image.offset_of(frame) for frame in run.frames])
        return cls(offsets - offsets.min(axis=0), image.bounds)

    def placed(self, frames: list[Stage], side: int = 1) -> list[Stage]:
        """Each frame on the canvas, mirrored where it does not reach. A value stands for `side` pixels."""
        if not self.offsets.any():
            return frames
        bounds = Region(0, 0, *(self.offsets.max(axis=0) + self.frame_bounds.shape).tolist()).coarser(side)
        return [
            _moved(frame, offset // side, bounds) for frame, offset in zip(frames, self.offsets, strict=True)
        ]

    def taken_off(self, frame: Stage, index: int) -> Stage:
        return _moved(frame, -self.offsets[index], self.frame_bounds) if self.offsets.any() else frame


def _moved(source: Stage, offset: np.ndarray, bounds: Region) -> Stage:
    def places(region: Region) -> list[np.ndarray]:
        found = []
        for start, stop, by, length in zip(region[:2], region[2:], offset, source.bounds.shape, strict=True):
            folded = (np.arange(start, stop) - by) % (2 * length)
            found.append(np.minimum(folded, 2 * length - 1 - folded))
        return found

    def needed(region: Region) -> Region:
        rows, columns = places(region)
        return Region(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)

    def compute(region: Region, planes: np.ndarray) -> np.ndarray:
        rows, columns = places(region)
        return planes.take(rows - rows.min(), axis=1).take(columns - columns.min(), axis=2)

    return Stage(bounds, compute, (source,), kept=False, rescale=needed)
