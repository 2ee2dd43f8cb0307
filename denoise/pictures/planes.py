"""A picture as the denoiser sees it: an `Image`, and the groups of its channels that go together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from denoise.files.exif import PREFIX, entries
from denoise.files.picture import COLOR_SAMPLES, Picture, RecordedNoise
from denoise.files.windows import Window
from denoise.image.axes import MOST_COLOR_CHANNELS
from denoise.image.gaps import Gaps
from denoise.image.image import Image
from denoise.image.layout import Layout
from denoise.image.region import Region
from denoise.options import Options
from denoise.pictures.bayer import interleaved, split_sites

_MAKE_AND_MODEL = 271, 272  # EXIF tags


@dataclass(frozen=True)
class Planes:
    picture: Picture
    image: Image
    """It has the picture's axes of frames."""
    groups: tuple[slice, ...]
    color_axis: int | None
    """The axis of frames whose three steps have become the image's red, green and blue."""

    @classmethod
    def of(cls, picture: Picture, options: Options) -> "Planes":
        is_declared = options.declares_noise
        valid = None if picture.holes is None else ~picture.holes
        arrays: list[Any] = [picture.pixels, valid, None if is_declared else picture.deviations]
        if (color_axis := _color_axis(picture, options)) is not None:
            arrays[::2] = (each if each is None else _swapped(each, color_axis) for each in arrays[::2])
        if sites := picture.bayer_sites:
            arrays[1] = None if valid is None else valid[..., None]
            arrays = [each if each is None else split_sites(each, sites) for each in arrays]
            arrays[1] = None if valid is None else np.broadcast_to(np.asarray(arrays[1]), arrays[0].shape)
        layout = _layout(picture, arrays[0].shape[-1], options)
        gaps, axes = picture.metadata.gaps, picture.frame_axes
        image = layout.image(
            *arrays,
            gaps=gaps if options.nodata is None else (gaps or Gaps()).with_value(options.nodata),
            value_range=picture.value_range,
            premultiplied=COLOR_SAMPLES[picture.color] if picture.premultiplied else 0,
            depth_axis=axes.index("Z") if "Z" in axes else None,
            is_photo=picture.is_raw or _names_a_camera(picture.metadata.exif),
            is_diffusion=picture.is_diffusion,
            recorded_line=_recorded_line(picture.recorded_noise),
        )
        return cls(picture, image, layout.groups, color_axis)

    def along_channels(self) -> Iterator[tuple[tuple[int, ...], Image]]:
        """Yield an image for each step along a "C" axis, or else the whole, with its first frame's index."""
        axis, shape = self.picture.frame_axes.find("C"), self.image.frame_shape
        for step in range(shape[axis] if axis >= 0 else 1):
            frames = [slice(step, step + 1) if at == axis else slice(0, None) for at in range(len(shape))]
            arrays: dict[str, Any] = {name: array[*frames] for name, array in self.image.arrays.items()}
            yield tuple(part.start for part in frames), replace(self.image, **arrays)

    def channel_groups(self) -> Iterator[tuple[Image, slice]]:
        return ((image, group) for _, image in self.along_channels() for group in self.groups)

    def as_bands(self, options: Options) -> Image | None:
        """Return the image with its series along the axis that might hold a spectrum's bands, if any does."""
        image, axes, samples = self.image, self.picture.frame_axes, self.image.values.shape[-3]
        lengths = dict(zip(axes, image.frame_shape, strict=True))
        if options.channels in ("rgb", "independent") or image.is_mosaic or image.alpha is not None:
            return None
        if samples > 1:
            # Some programs mark the first three of many bands as colour, so that viewers can show them.
            is_color = len(self.groups) < samples <= MOST_COLOR_CHANNELS
            return None if is_color or lengths.get("C", 1) > 1 else replace(image, series_axis=len(axes))
        long = [letter for letter, length in zip(axes, image.frame_shape, strict=True) if length > 1]
        named = [letter for letter in long if letter in "EC"]
        # Files seldom name the axis of a plain stack of bands, or they call any stack a volume.
        candidates = named or long * (options.channels == "joint")
        if len(candidates) != 1:
            return None
        axis = next(
            at for at, letter in enumerate(axes) if [letter] == candidates and image.frame_shape[at] > 1
        )
        return replace(image, series_axis=axis, depth_axis=None if axes[axis] == "Z" else image.depth_axis)

    def region_of(self, region: Region) -> Region:
        """Find a region of the picture in the image."""
        return region.coarser() if self.picture.bayer_sites else region

    def as_pixels(
        self, planes: np.ndarray, first_frame: tuple[int, ...], covered: Region, region: Region
    ) -> tuple[Window, np.ndarray]:
        """Turn the `planes` of a part of the image into pixels, with their place in `region`."""
        pixels = np.moveaxis(planes, -3, -1)
        if self.picture.bayer_sites:
            pixels, covered = interleaved(pixels, self.picture.bayer_sites), covered.finer()
        if self.color_axis is not None:
            pixels = _swapped(pixels, self.color_axis)
        frames = (slice(at, at + length) for at, length in zip(first_frame, pixels.shape, strict=False))
        wanted = covered.clip(region)
        return (*frames, *wanted.inside(region), slice(0, pixels.shape[-1])), pixels[
            ..., *wanted.inside(covered), :
        ]


def channel_groups(picture: Picture, options: Options) -> Iterator[tuple[Image, slice]]:
    """Yield each group of channels that gets a denoiser, with the image that it lies in."""
    return Planes.of(picture, options).channel_groups()


def with_color_in_samples(picture: Picture, options: Options) -> Picture:
    """Return the RGB picture that three channels or pages make, if the options say that they are colours."""
    if (axis := _color_axis(picture, options)) is None:
        return picture
    return replace(picture, pixels=_swapped(picture.pixels, axis), color="rgb", deviations=None)


def _color_axis(picture: Picture, options: Options) -> int | None:
    if options.channels != "rgb" or picture.pixels.shape[-1] > 1 or picture.bayer_sites:
        return None
    axes = picture.frame_axes
    letters = "CE" + axes * (len(axes) == 1)
    return next(
        (axes.index(at) for at in letters if at in axes and picture.pixels.shape[axes.index(at)] == 3), None
    )


def _swapped(pixels: Any, axis: int) -> Any:
    """Swap an axis of frames with that of the samples."""
    order = list(range(pixels.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    return pixels.transpose(order)


def _layout(picture: Picture, samples: int, options: Options) -> Layout:
    if picture.color == "mosaic" or (picture.bayer_sites and options.channels != "independent"):
        return Layout(-1, 4, (slice(0, 4),), is_mosaic=True)
    could_be_rgb = samples >= 3 and picture.alpha not in (0, 1, 2)
    rgb = picture.color == "rgb" if options.channels == "auto" else options.channels == "rgb" and could_be_rgb
    return Layout.split(-1, samples, rgb=rgb, alpha=picture.alpha)


def _names_a_camera(exif: bytes | None) -> bool:
    return any(tag in _MAKE_AND_MODEL for tag, _ in entries((exif or b"").removeprefix(PREFIX)))


def _recorded_line(recorded: RecordedNoise | None) -> tuple[float, float | None, float] | None:
    if recorded is None or not (read_noise := recorded.masked_read_noise or recorded.read_noise):
        return None
    gain = float(np.mean(recorded.gain)) if recorded.gain else None
    return recorded.offset, gain, float(np.mean(read_noise))
