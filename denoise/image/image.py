"""The one form in which the denoiser sees pixels, wherever they come from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from denoise.image.gaps import Gaps
from denoise.image.lazy import is_lazy
from denoise.image.region import Region

Frame = tuple[int, ...]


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

    def place_of(self, frame: Frame) -> int:
        """The sum of a frame's indices in the whole image."""
        return self.first_frame + sum(frame)

    def window(self, frame: Frame, region: Region) -> "Image":
        """What one frame has of `region`. Nothing is read."""
        covered = region.clip(self.bounds)
        index = *frame, slice(None), *covered.inside(self.covered)
        return replace(
            self,
            covered=covered,
            first_frame=self.place_of(frame),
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
        return planes, valid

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
