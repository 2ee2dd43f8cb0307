"""Read an array's shape as frames, rows, columns and channels."""

import operator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from denoise.image.axes import MOST_COLOR_CHANNELS, arranged, check_axes, letters_of, restored
from denoise.image.image import Image
from denoise.image.labelled import Dims, as_data_array, dims_of, gaps_of, is_labelled, lined_up, unlabelled
from denoise.image.lazy import is_lazy
from denoise.notices import InputError, Option

ChannelAxis = int | Literal["auto"] | None
Channels = Literal["auto", "rgb", "independent", "joint"]


@dataclass(frozen=True)
class Layout:
    """What the channels of an image mean. Of the other axes but depth, the last two are rows and columns."""

    channel_axis: int | None
    """It is counted from the end, so that a model serves any number of frames."""
    channel_count: int
    groups: tuple[slice, ...]
    """The channels that are denoised together."""
    alpha: int | None = None
    depth_axis: int | None = None
    """It is counted from the end too, and becomes the last axis of frames."""
    is_mosaic: bool = False
    letters: str | None = None
    """The array's axes, if the user named them. The other fields then describe it after `arranged`."""
    dims: Dims | None = None
    """The names of the axes, if the array was a DataArray."""

    @classmethod
    def of(
        cls, image: Any, channel_axis: ChannelAxis, channels: Channels, depth_axis: int | None = None,
        axes: str | None = None,
    ) -> "Layout":  # fmt: skip
        """Read an image by the arguments of `denoise`. Without any, a DataArray is read by its names."""
        array, dims = unlabelled(image), dims_of(image)
        if channel_axis != "auto" or depth_axis is not None:
            if axes is not None:
                raise InputError("axes names every axis already; leave out channel_axis and depth_axis")
        elif axes is None and dims:
            axes = letters_of(dims, array.shape)
        if axes is None:
            return replace(cls._of_positions(array, channel_axis, channels, depth_axis), dims=dims)
        return replace(cls._of_letters(array, str(axes).upper(), channels), dims=dims)

    @classmethod
    def _of_letters(cls, image: Any, letters: str, channels: Channels) -> "Layout":
        check_axes(letters)
        if len(letters) != image.ndim:
            remedy = "give one letter for each axis"
            raise InputError(Option("axes", letters), f" does not fit shape {image.shape}; {remedy}")
        samples = image.shape[letters.index("S")] if "S" in letters else 1
        if channels == "auto":
            channels = "rgb" if "S" in letters else "independent"
        moved = arranged(image, letters)
        depth_axis = _depth_axis_of(letters)
        if "C" in letters and "S" in letters and channels == "rgb":
            if samples not in (1, 3):
                raise InputError(Option("axes", letters), " can have C beside S only if S is grey or RGB")
            groups = tuple(slice(start, start + samples) for start in range(0, moved.shape[-1], samples))
            return cls(-1, moved.shape[-1], groups, None, depth_axis, letters=letters)
        return replace(cls._of_channels(moved, -1, channels), depth_axis=depth_axis, letters=letters)

    @classmethod
    def split(cls, channel_axis: int | None, count: int, *, rgb: bool, alpha: int | None) -> "Layout":
        """With `rgb`, the first three channels are denoised together. Each other one but alpha is alone."""
        first = 3 if rgb else 1
        alone = (slice(index, index + 1) for index in range(first, count) if index != alpha)
        return cls(channel_axis, count, (slice(0, first), *alone), alpha)

    @classmethod
    def _of_positions(
        cls, image: Any, channel_axis: ChannelAxis, channels: Channels, depth_axis: int | None
    ) -> "Layout":
        if depth_axis is None:
            return cls._of_channels(image, channel_axis, channels)
        if channel_axis == "auto":
            channel_axis = (
                None if image.ndim == 3 else -1 if image.ndim == 4 and image.shape[-1] in (1, 3) else "auto"
            )
        layout = cls._of_channels(image, channel_axis, channels)
        is_axis = isinstance(depth_axis, int | np.integer) and -image.ndim <= depth_axis < image.ndim
        axis = operator.index(depth_axis) % image.ndim - image.ndim if is_axis else None
        if axis in (None, layout.channel_axis) or image.ndim < 3 + (layout.channel_axis is not None):
            raise InputError(
                f"depth_axis={depth_axis!r} does not fit shape {image.shape}; "
                "give an axis beside rows, columns and channels"
            )
        return replace(layout, depth_axis=axis)

    @classmethod
    def _of_channels(cls, image: Any, channel_axis: ChannelAxis, channels: Channels) -> "Layout":
        if channels not in ("auto", "rgb", "independent", "joint"):
            raise InputError(f'channels must be "auto", "rgb", "independent" or "joint", not {channels!r}')
        axis = _resolve_axis(image.shape, channel_axis)
        count = 1 if axis is None else image.shape[axis]
        if axis is not None and channels == "auto" and count in (2, 4):
            last = image[(..., -1, *[slice(None)] * (-axis - 1))]
            if count == 2 or not bool(last.min() == last.max()):
                raise InputError(
                    f'{count} channels are ambiguous: pass channels="rgb" if the last one is alpha, '
                    'or channels="independent" if each is a measurement of its own'
                )
        if channels in ("independent", "joint") or (channels == "auto" and count > MOST_COLOR_CHANNELS):
            return cls.split(axis, count, rgb=False, alpha=None)
        if count > MOST_COLOR_CHANNELS:
            raise InputError(f'{count} channels cannot be RGB; pass channels="independent"')
        return cls.split(axis, count, rgb=count > 2, alpha=count - 1 if count in (2, 4) else None)

    def suited_to(self, image: Any) -> "Layout":
        """The same channels, for an image that may have other frames, or its named axes in another order."""
        dims, letters = dims_of(image), self.letters
        if dims in (None, self.dims) and len(self.dims or letters or image.shape) == image.ndim:
            return self
        known = dict(zip(self.dims, self.letters_for(len(self.dims)), strict=True)) if self.dims else None
        if dims and (by_name := letters_of(dims, image.shape, known)):
            letters = by_name
        elif letters and not set(letters[: -image.ndim]) & set("YXCS"):
            letters = letters[-image.ndim :].rjust(image.ndim, "T")
        if letters is None:
            return replace(self, dims=dims)
        return replace(self, channel_axis=-1, depth_axis=_depth_axis_of(letters), letters=letters, dims=dims)

    def letters_for(self, ndim: int) -> str:
        """The letter of each axis of an array that this layout fits."""
        if self.letters:
            return self.letters
        given = {self.channel_axis: "C", self.depth_axis: "Z" if self._has_depth(ndim) else None}
        others = iter("YX".rjust(sum(not given.get(axis) for axis in range(-ndim, 0)), "T"))
        return "".join(given.get(axis) or next(others) for axis in range(-ndim, 0))

    def frame_axis_like(self, fitted: "Layout", axis: int | None) -> int | None:
        """Which axis of frames, counted from the last, is the one that `axis` was in the `fitted` layout."""
        if axis is None or self is fitted:
            return axis
        if axis == -1 and fitted.depth_axis is not None:
            return None if self.depth_axis is None else -1
        # From here on, depth does not count. It is always the last axis of frames.
        axis += fitted.depth_axis is not None
        if self.dims and fitted.dims:
            name, names = fitted._frame_names()[axis], self._frame_names()
            if name not in names:
                return None
            axis = names.index(name) - len(names)
        return axis - (self.depth_axis is not None)

    def _frame_names(self) -> list[Any]:
        dims = self.dims or ()
        return [
            name
            for name, letter in zip(dims, self.letters_for(len(dims)), strict=True)
            if letter not in "ZYXCS"
        ]

    def image(self, given: Any, mask: Any = None, sigma_map: Any = None, **fields: Any) -> Image:
        """View an array as an `Image` with these `fields`. The other arrays may lack its channels."""
        array = unlabelled(given)
        mask, sigma_map = (
            lined_up("mask", mask, given, self.dims),
            lined_up("sigma", sigma_map, given, self.dims),
        )
        axis, fits = self.channel_axis, self.letters is None or array.ndim == len(self.letters)
        moved = arranged(array, self.letters) if self.letters and fits else array
        if not fits or (
            axis is not None and (moved.ndim < max(3, -axis) or moved.shape[axis] != self.channel_count)
        ):
            place = f"in the axes {self.letters}" if self.letters else f"on axis {axis}"
            raise InputError(
                f"the model is for {self.channel_count} channels {place}, "
                f"not for shape {array.shape}; fit another"
            )
        values = self._planes_first(moved)
        if self._has_depth(moved.ndim):
            fields["depth_axis"] = values.ndim - 4
        return Image.whole(
            values,
            mask=self._like_values("mask", mask, array.shape, values.shape),
            sigma_map=self._like_values("sigma", sigma_map, array.shape, values.shape),
            alpha=self.alpha,
            is_mosaic=self.is_mosaic,
            **{"gaps": gaps_of(given)} | fields,
        )

    def as_given(self, planes: Any, shape: tuple[int, ...]) -> Any:
        """From the axes of an `Image` back to those of an array that had this `shape` before any crop."""
        planes = planes[..., 0, :, :] if self.channel_axis is None else planes
        array = np.moveaxis(planes, *self._moved(planes.ndim)[::-1])
        return restored(array, self.letters, shape) if self.letters else array

    def _like_values(self, name: str, given: Any, shape: tuple[int, ...], wanted: tuple[int, ...]) -> Any:
        """An array that goes with one of `shape`, in the `wanted` shape of its image's values."""
        if given is None:
            return None
        given = given if is_lazy(given) else np.asarray(given)
        channel_axes = [self.channel_axis] if self.channel_axis is not None else []
        if self.letters:
            channel_axes = [axis for axis, letter in enumerate(self.letters) if letter in "CS"]
        if given.shape == tuple(np.delete(shape, channel_axes)):
            for axis in channel_axes:
                given = np.expand_dims(given, axis)
        elif given.shape == wanted[-2:]:
            return np.broadcast_to(given, wanted)
        elif given.shape != shape:
            raise InputError(
                f"{name} must have the shape {shape}, with or without its channels, not {given.shape}"
            )
        given = self._planes_first(arranged(given, self.letters) if self.letters else given)
        return given if given.shape == wanted else np.broadcast_to(given, wanted)

    def _planes_first(self, array: Any) -> Any:
        """A view with the axes (frames..., channels, rows, columns)."""
        moved = np.moveaxis(array, *self._moved(array.ndim))
        return moved[..., None, :, :] if self.channel_axis is None else moved

    def _moved(self, ndim: int) -> tuple[list[int], list[int]]:
        """The axes of depth and channels, and where they go. A lone slice of a volume has no depth."""
        axes = [self.depth_axis] * self._has_depth(ndim) + [self.channel_axis]
        given = [axis for axis in axes if axis is not None]
        return given, list(range(-2 - len(given), -2))

    def _has_depth(self, ndim: int) -> bool:
        return self.depth_axis is not None and ndim >= max(
            -self.depth_axis, 3 + (self.channel_axis is not None)
        )


def _depth_axis_of(letters: str) -> int | None:
    """`arranged` puts depth just before rows, columns and channels."""
    return -4 if "Z" in letters else None


def _resolve_axis(shape: tuple[int, ...], channel_axis: ChannelAxis) -> int | None:
    if channel_axis is None or (channel_axis == "auto" and len(shape) == 2):
        return None
    if channel_axis == "auto":
        if len(shape) == 3 and shape[-1] <= MOST_COLOR_CHANNELS:
            return -1
        raise InputError(
            f"cannot tell the axes of shape {shape}: name them, as in axes='YXC' for a spectrum, "
            "'ZYX' for a volume or 'TYX' for a movie, or pass channel_axis"
        )
    if (
        not isinstance(channel_axis, int | np.integer)
        or len(shape) < 3
        or not -len(shape) <= channel_axis < len(shape)
    ):
        raise InputError(
            f"channel_axis={channel_axis!r} does not fit shape {shape}; "
            "give an axis beside rows and columns, or None"
        )
    return operator.index(channel_axis) % len(shape) - len(shape)


def describe_size(shape: tuple[int, ...]) -> str:
    """Words for the shape (height, width) or (frames..., height, width, channels)."""
    *frames, height, width, channels = shape if len(shape) > 2 else (*shape, 1)
    stack = f" in {'×'.join(map(str, frames))} frames" if frames else ""
    return f"{width}×{height} {'grey' if channels == 1 else 'colour'}{stack}"


def as_array(image: Any) -> Any:
    """Check that `image` is an array of real numbers with rows and columns. A Dask array stays lazy.

    A DataArray keeps its labels.
    """
    if is_labelled(image):
        return as_data_array(image).copy(deep=False, data=as_array(unlabelled(image)))
    if not is_lazy(image) and not np.ma.isMaskedArray(image):
        image = np.asarray(image)
    if image.dtype.kind not in "iuf":
        raise InputError(f"the image must hold integers or floats, not {image.dtype}; convert it with astype")
    if image.ndim < 2 or 0 in image.shape:
        raise InputError(f"an image needs at least one row and one column, but the shape is {image.shape}")
    return image
