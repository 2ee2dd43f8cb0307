"""The one form in which the denoiser sees pixels, wherever they come from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product, zip_longest
from typing import Any

import numpy as np

from denoise.image.color import PlaneKind
from denoise.image.gaps import Gaps
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region, split_evenly
from denoise.image.runs import CONTEXT_FRAMES, LONGEST_RUN_OF_SERIES, SHORTEST_RUN, Frame, Run, longest_run


class PixelOrigin(IntEnum):
    """Where a pixel's value comes from, once the image has been mended."""

    STAND_IN = 1
    """It was painted only so that patches can pass over it."""
    REPLACEMENT = 2
    """It was painted for the result."""
    MEASUREMENT = 3


@dataclass(frozen=True, eq=False)
class Image:
    """Values with the axes (frames..., channels, rows, columns), and all that says which are missing.

    The arrays may be lazy. They hold the part `covered` of an image of size `bounds`.
    """

    values: Any
    bounds: Region
    covered: Region
    mask: Any = None
    """True where a value is valid, in the shape of the values."""
    sigma_map: Any = None
    """The noise's standard deviation for each value, if the user or the file has declared it."""
    is_mosaic: bool = False
    """Whether the channels are the four planes of a raw file's Bayer mosaic."""
    is_photo: bool = False
    """Whether the file says that a camera took it."""
    is_diffusion: bool = False
    """Whether its frames are the directions of a diffusion scan."""
    is_settled: bool = False
    """Whether another channel has already decided how its frames are denoised."""
    alpha: int | None = None
    """The channel under whose zeros the others are missing."""
    premultiplied: int = 0
    """How many channels, from the first, have been multiplied by alpha."""
    gaps: Gaps | None = None
    first_frame: Frame = ()
    """The index in the whole image of the first frame that the arrays hold, unless that is all zeros."""
    offsets: np.ndarray | None = None
    """If joint frames shift far: where each frame of the whole image lies on a common canvas."""
    recorded_line: tuple[float, float | None, float] | None = None
    """What a raw file says of its noise: the black level, any gain, and the read noise."""
    value_range: tuple[float, float] | None = None
    """The values of black and white, if they are known."""
    depth_axis: int | None = None
    """The axis of frames, counted from 0, that runs through the slices of a volume."""
    joint_axis: int | None = None
    """The axis of frames along which they are denoised jointly."""
    series_axis: int | None = None
    """The long axis of the low-rank step: an axis of frames, or the channels' axis after them."""
    longest_series: int | None = None
    """A longer series is cut into parts of at most this many frames."""
    written: slice | None = None
    """If the arrays hold just one `Run`: its frames that are not context."""
    origins: np.ndarray | None = None
    """Each value's `PixelOrigin` in the pixels that were painted, and 0 elsewhere."""
    least_origin: PixelOrigin = PixelOrigin.REPLACEMENT
    """`read` takes a painted pixel as valid if its origin is at least this."""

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
        fields = {"values": self.values, "mask": self.mask, "sigma_map": self.sigma_map}
        return {name: array for name, array in fields.items() if array is not None}

    @property
    def white_level(self) -> float | None:
        """The value of full brightness, where the file or the type tells it."""
        if self.value_range:
            return self.value_range[1] if self.value_range[0] == 0 else None
        dtype = self.values.dtype
        return int(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else None

    def kind_of(self, channels: slice) -> PlaneKind:
        if channels.stop - channels.start == 1:
            return PlaneKind.GREY
        return PlaneKind.MOSAIC if self.is_mosaic else PlaneKind.RGB

    def frames(self) -> Iterator[Frame]:
        return np.ndindex(self.frame_shape)

    def runs(self) -> Iterator[Run]:
        """Every frame is written by exactly one run.

        Without a joint axis or a series, each is its own run.
        """
        axis, series = self.joint_axis, None if self.has_series_in_channels else self.series_axis
        for starts in product(*map(self.spans, range(len(self.frame_shape)))):
            first = tuple(start for start, _ in starts)
            length = 1 if series is None else starts[series][1] - first[series]
            if axis is None:
                yield Run((first,), series_length=length)
                continue
            start, stop = starts[axis]
            near = range(max(start - CONTEXT_FRAMES, 0), min(stop + CONTEXT_FRAMES, self.frame_shape[axis]))
            frames = tuple(_moved(first, axis, at) for at in near)
            yield Run(frames, slice(start - near.start, stop - near.start), length)

    def spans(self, axis: int) -> list[tuple[int, int]]:
        """Where the frames that each run writes start and stop along an axis of frames."""
        count = self.frame_shape[axis]
        if axis != self.joint_axis:
            return split_evenly(0, count, (self.longest_series or count) if axis == self.series_axis else 1)
        if self.written:
            return [(self.written.start, self.written.stop)]
        longest = longest_run(*self.bounds.shape) if self.series_axis is None else LONGEST_RUN_OF_SERIES
        longest = longest if self.offsets is None else SHORTEST_RUN  # Or the canvas would grow without bound.
        return [(0, count)] if count <= longest else split_evenly(0, count, longest - 2 * CONTEXT_FRAMES)

    @property
    def has_series_in_channels(self) -> bool:
        return self.series_axis == len(self.frame_shape)

    def with_series_in_frames(self) -> "Image":
        """If the series runs through the channels: the same values, with each channel as a grey frame."""
        if not self.has_series_in_channels:
            return self
        arrays = self.arrays | ({} if self.origins is None else {"origins": self.origins})
        changed: dict[str, Any] = {name: array[..., None, :, :] for name, array in arrays.items()}
        return replace(self, **changed)

    def series_frames(self, run: Run) -> list[list[Frame]]:
        """For each of a run's frames, the series that starts with it."""
        if (axis := self.series_axis) is None or self.has_series_in_channels:
            return [[frame] for frame in run.frames]
        return [
            [_moved(frame, axis, frame[axis] + at) for at in range(run.series_length)] for frame in run.frames
        ]

    def written_frames(self, run: Run) -> tuple[Frame, ...]:
        """All that a run gives results for, in the order of the array."""
        return tuple(sorted(frame for series in self.series_frames(run)[run.written] for frame in series))

    def without_context(self, planes: np.ndarray) -> np.ndarray:
        """An array with this image's frames, less those that its run only reads."""
        return planes[*[slice(None)] * (self.joint_axis or 0), self.written] if self.written else planes

    def place_of(self, frame: Frame) -> int:
        """The sum of a frame's indices in the whole image."""
        return sum(self.first_frame) + sum(frame)

    def offset_of(self, frame: Frame) -> np.ndarray:
        return np.zeros(2, int) if self.offsets is None else self.offsets[self._in_whole(frame)]

    @property
    def widest_shift(self) -> int:
        """How far apart the frames of one run may lie on their canvas."""
        if self.offsets is None or self.joint_axis is None:
            return 0
        offsets = np.moveaxis(self.offsets, self.joint_axis, 0)
        lags = range(1, min(SHORTEST_RUN, len(offsets)))
        return max(int(np.abs(offsets[lag:] - offsets[:-lag]).max()) for lag in lags)

    def _in_whole(self, frame: Frame) -> Frame:
        return tuple(map(sum, zip_longest(frame, self.first_frame, fillvalue=0)))

    def window(self, run: Run, region: Region) -> "Image":
        """What a run has of `region`. Nothing is read."""
        covered, first = region.clip(self.bounds), run.frames[0]
        lengths = {self.series_axis: run.series_length, self.joint_axis: len(run.frames)}
        along = [slice(at, at + lengths.get(axis, 1)) for axis, at in enumerate(first)]
        index = *along, slice(None), *covered.inside(self.covered)
        return replace(
            self,
            covered=covered,
            first_frame=self._in_whole(first),
            written=None if self.joint_axis is None else run.written,
            **{name: array[index] for name, array in self.arrays.items()},
        )

    def loaded(self, region: Region, threads: int | None) -> "Image":
        """The image with as much as it holds of a region, in memory."""
        covered = region.clip(self.covered)
        arrays: dict[str, Any] = {
            name: load(array[..., *covered.inside(self.covered)], threads)
            for name, array in self.arrays.items()
        }
        return replace(self, covered=covered, **arrays)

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
        if self.origins is not None:
            kinds = part(self.origins, channels).min(axis=0)
            np.greater_equal(kinds, self.least_origin, out=valid, where=kinds > 0)
        return planes, valid

    def sigma_map_in(self, frame: Frame, channels: slice, region: Region) -> np.ndarray | None:
        if self.sigma_map is None:
            return None
        return self.sigma_map[*frame, channels, *region.inside(self.covered)]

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


def _moved(frame: Frame, axis: int, to: int) -> Frame:
    return (*frame[:axis], to, *frame[axis + 1 :])
