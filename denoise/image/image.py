"""The one form in which the denoiser sees pixels, wherever they come from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from denoise.image.gaps import Gaps
from denoise.image.lazy import is_lazy
from denoise.image.region import Region, split_evenly
from denoise.image.runs import CONTEXT, Frame, Run, longest_run


class Estimate(IntEnum):
    """What a pixel holds. A reader takes it as valid if this is at least the image's `trust`."""

    STAND_IN = 1
    """Painted only so that patches can pass over it."""
    REPLACEMENT = 2
    """Painted for the result."""
    MEASUREMENT = 3


@dataclass(frozen=True, eq=False)
class Image:
    """Values with the axes (frames..., channels, rows, columns), and all that says which are missing.

    The arrays may be lazy, and hold the part `covered` of an image of size `bounds`.
    """

    values: Any
    bounds: Region
    covered: Region
    mask: Any = None  # true where valid, in the shape of the values
    deviations: Any = None  # of the noise, in the shape of the values, where the user has declared them
    alpha: int | None = None  # the channel under whose zeros the others are missing
    premultiplied: int = 0  # how many channels, from the first, have been multiplied by alpha
    gaps: Gaps | None = None
    first_frame: int = 0  # the `place_of` the first frame that the arrays hold
    value_range: tuple[float, float] | None = None  # black and white, if they are known
    depth_axis: int | None = None  # of the axes of frames, counted from 0, one that runs through a volume
    joint_axis: int | None = None  # and the one along which frames help each other
    own: slice | None = None  # if the arrays hold just one run: its frames that are not context
    estimates: np.ndarray | None = None  # each value's `Estimate` in the pixels that were painted; else 0
    trust: Estimate = Estimate.REPLACEMENT

    @classmethod
    def whole(cls, values: Any, **fields: Any) -> "Image":
        bounds = Region(0, 0, *values.shape[-2:])
        return cls(values, bounds, bounds, **fields)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-3]

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that hold something for each value."""
        fields = {"values": self.values, "mask": self.mask, "deviations": self.deviations}
        return {name: array for name, array in fields.items() if array is not None}

    def frames(self) -> Iterator[Frame]:
        return np.ndindex(self.frame_shape)

    def runs(self) -> Iterator[Run]:
        """Each frame is the own of one. Without a joint axis, it is alone in it."""
        if (axis := self.joint_axis) is None:
            yield from (Run((frame,)) for frame in self.frames())
            return
        shape = self.frame_shape
        for others in np.ndindex(shape[:axis] + shape[axis + 1 :]):
            for start, stop in self.spans():
                first, end = max(start - CONTEXT, 0), min(stop + CONTEXT, shape[axis])
                frames = tuple((*others[:axis], at, *others[axis:]) for at in range(first, end))
                yield Run(frames, slice(start - first, stop - first))

    def spans(self) -> list[tuple[int, int]]:
        """Where the runs' own frames start and stop along the joint axis."""
        if self.own:
            return [(self.own.start, self.own.stop)]
        count, longest = self.frame_shape[self.joint_axis or 0], longest_run(*self.bounds.shape)
        return [(0, count)] if count <= longest else split_evenly(0, count, longest - 2 * CONTEXT)

    def place_of(self, frame: Frame) -> int:
        """The sum of a frame's indices in the whole image."""
        return self.first_frame + sum(frame)

    def window(self, run: Run, region: Region) -> "Image":
        """What a run has of `region`, with one axis of frames. Nothing is read."""
        covered, frame = region.clip(self.bounds), run.frames[0]
        along = (
            slice(at, at + len(run.frames)) if axis == self.joint_axis else at
            for axis, at in enumerate(frame)
        )
        index = (
            *along,
            *([None] if self.joint_axis is None else []),
            slice(None),
            *covered.inside(self.covered),
        )
        return replace(
            self,
            covered=covered,
            first_frame=self.place_of(frame),
            depth_axis=None,
            joint_axis=0,
            own=run.own,
            **{name: array[index] for name, array in self.arrays.items()},
        )

    def read(self, frame: Frame, channels: slice, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The planes of some channels, and where all of them are valid."""

        def part(array: Any, channels: slice | int) -> np.ndarray:
            values = array[*frame, channels, *region.inside(self.covered)]
            return values.compute() if is_lazy(values) else values

        planes, valid = part(self.values, channels), np.ones(region.shape, bool)
        if np.ma.isMaskedArray(planes):
            valid &= ~np.ma.getmaskarray(planes).any(axis=0)
            planes = np.ma.getdata(planes)
        if planes.dtype.kind == "f":
            valid &= np.isfinite(planes).all(axis=0)
        if self.mask is not None:
            valid &= part(self.mask, channels).all(axis=0)
        if self.alpha is not None:
            valid &= np.asarray(part(self.values, self.alpha)) != 0
        if self.gaps:
            valid &= ~self.gaps.find(planes).any(axis=0)
        if self.estimates is not None:
            kinds = part(self.estimates, channels).min(axis=0)
            np.greater_equal(kinds, self.trust, out=valid, where=kinds > 0)
        return planes, valid

    def deviations_in(self, frame: Frame, channels: slice, region: Region) -> np.ndarray | None:
        if self.deviations is None:
            return None
        return self.deviations[*frame, channels, *region.inside(self.covered)]

    def store(self, values: np.ndarray, valid: np.ndarray, copy: np.ndarray, channels: slice) -> None:
        """Put new `values`, which may be changed, into the valid pixels of a `copy` of part of a frame."""
        target = copy[channels]
        if target.dtype.kind != "f":
            limits = np.iinfo(target.dtype)
            low, high = self.value_range or (limits.min, limits.max)
            # As a float, the largest 64-bit integer would round up and overflow.
            top = limits.max if limits.bits < 64 else np.nextafter(limits.max, 0)
            np.rint(values.clip(max(low, limits.min), min(high, top), out=values), out=values)
            if channels.start < self.premultiplied:  # Colour above its alpha would overflow in viewers.
                np.minimum(values, np.maximum(copy[self.alpha], target), out=values)
        if self.gaps:  # Denoising must not turn data into a gap.
            valid = valid & ~self.gaps.find(values.astype(target.dtype))
        np.copyto(target, values, casting="unsafe", where=bool(valid.all()) or valid)
