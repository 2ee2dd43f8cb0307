"""Read an array's shape as frames, rows, columns and channels."""

import operator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from denoise.image.image import Image
from denoise.image.lazy import is_lazy

ChannelAxis = int | Literal["auto"] | None
Channels = Literal["auto", "rgb", "independent"]


@dataclass(frozen=True)
class Layout:
    """What the channels of an image mean. Of the other axes but depth, the last two are rows and columns."""

    channel_axis: int | None
    """Counted from the end, so that a model serves any number of frames."""
    channel_count: int
    groups: tuple[slice, ...]
    """The channels that are denoised together."""
    alpha: int | None = None
    depth_axis: int | None = None
    """Counted from the end too. It becomes the last axis of frames."""

    @classmethod
    def split(cls, channel_axis: int | None, count: int, *, rgb: bool, alpha: int | None) -> "Layout":
        """With `rgb`, the first three channels belong together. Every other but alpha stands alone."""
        first = 3 if rgb else 1
        alone = (slice(index, index + 1) for index in range(first, count) if index != alpha)
        return cls(channel_axis, count, (slice(0, first), *alone), alpha)

    @classmethod
    def of(
        cls, image: Any, channel_axis: ChannelAxis, channels: Channels, depth_axis: int | None = None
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
            raise ValueError(
                f"depth_axis={depth_axis!r} does not fit shape {image.shape}; "
                "give an axis beside rows, columns and channels"
            )
        return replace(layout, depth_axis=axis)

    @classmethod
    def _of_channels(cls, image: Any, channel_axis: ChannelAxis, channels: Channels) -> "Layout":
        if channels not in ("auto", "rgb", "independent"):
            raise ValueError(f'channels must be "auto", "rgb" or "independent", not {channels!r}')
        axis = _resolve_axis(image.shape, channel_axis)
        count = 1 if axis is None else image.shape[axis]
        if axis is not None and channels == "auto" and count in (2, 4):
            last = image[(..., -1, *[slice(None)] * (-axis - 1))]
            if count == 2 or not bool(last.min() == last.max()):
                raise ValueError(
                    f'{count} channels are ambiguous: pass channels="rgb" if the last one is alpha, '
                    'or channels="independent" if each is a measurement of its own'
                )
        if channels == "independent" or (channels == "auto" and count > 4):
            return cls.split(axis, count, rgb=False, alpha=None)
        if count > 4:
            raise ValueError(f'{count} channels cannot be RGB; pass channels="independent"')
        return cls.split(axis, count, rgb=count > 2, alpha=count - 1 if count in (2, 4) else None)

    def image(self, array: Any, mask: Any = None, deviations: Any = None, **fields: Any) -> Image:
        """View an array as an `Image` with these `fields`. The other arrays may lack its channels."""
        axis = self.channel_axis
        if axis is not None and (array.ndim < max(3, -axis) or array.shape[axis] != self.channel_count):
            raise ValueError(
                f"the model is for {self.channel_count} channels on axis {axis}, "
                f"not for shape {array.shape}; fit another"
            )
        values = self.planes_first(array)
        if self._has_depth(array.ndim):
            fields["depth_axis"] = values.ndim - 4

        def like_values(name: str, given: Any) -> Any:
            if given is None:
                return None
            given = given if is_lazy(given) else np.asarray(given)
            if given.shape == array.shape:
                return self.planes_first(given)
            if given.shape == values.shape[-2:]:
                return np.broadcast_to(given, values.shape)
            if axis is not None and given.shape == tuple(np.delete(array.shape, axis)):
                return np.broadcast_to(self.planes_first(np.expand_dims(given, axis)), values.shape)
            raise ValueError(
                f"{name} must have the shape {array.shape}, with or without its channels, not {given.shape}"
            )

        return Image.whole(
            values,
            mask=like_values("mask", mask),
            deviations=like_values("sigma", deviations),
            alpha=self.alpha,
            **fields,
        )

    def planes_first(self, array: Any) -> Any:
        """A view with the axes (frames..., channels, rows, columns)."""
        moved = np.moveaxis(array, *self._moved(array.ndim))
        return moved[..., None, :, :] if self.channel_axis is None else moved

    def as_given(self, array: Any) -> Any:
        """Undo `planes_first`."""
        array = array[..., 0, :, :] if self.channel_axis is None else array
        return np.moveaxis(array, *self._moved(array.ndim)[::-1])

    def _moved(self, ndim: int) -> tuple[list[int], list[int]]:
        """The axes of depth and channels, and where they go. A lone slice of a volume has no depth."""
        axes = [self.depth_axis] * self._has_depth(ndim) + [self.channel_axis]
        given = [axis for axis in axes if axis is not None]
        return given, list(range(-2 - len(given), -2))

    def _has_depth(self, ndim: int) -> bool:
        return self.depth_axis is not None and ndim >= max(
            -self.depth_axis, 3 + (self.channel_axis is not None)
        )


def _resolve_axis(shape: tuple[int, ...], channel_axis: ChannelAxis) -> int | None:
    if channel_axis is None or (channel_axis == "auto" and len(shape) == 2):
        return None
    if channel_axis == "auto":
        if len(shape) == 3 and shape[-1] <= 4:
            return -1
        raise ValueError(
            f"cannot tell the axes of shape {shape}: pass the channels' axis as channel_axis, "
            "or channel_axis=None for a stack of grey frames"
        )
    if (
        not isinstance(channel_axis, int | np.integer)
        or len(shape) < 3
        or not -len(shape) <= channel_axis < len(shape)
    ):
        raise ValueError(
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
    """Check that `image` is an array of real numbers with rows and columns. A Dask array stays lazy."""
    if not is_lazy(image) and not np.ma.isMaskedArray(image):
        image = np.asarray(image)
    if image.dtype.kind not in "iuf":
        raise ValueError(f"the image must hold integers or floats, not {image.dtype}; convert it with astype")
    if image.ndim < 2 or 0 in image.shape:
        raise ValueError(f"an image needs at least one row and one column, but the shape is {image.shape}")
    return image
