"""Read an array's shape as frames, rows, columns and channels, and read its pixels with their mask."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from denoise.parallel.tiles import Box

ChannelAxis = int | Literal["auto"] | None
Channels = Literal["auto", "rgb", "independent"]


@dataclass(frozen=True)
class Layout:
    """What the channels of an image mean. Of the other axes, the last two are rows and columns."""

    channel_axis: int | None
    """Counted from the end, so that a model serves any number of frames."""
    channel_count: int
    groups: tuple[slice, ...]
    """The channels that are denoised together."""
    has_alpha: bool

    @classmethod
    def of(cls, image: Any, channel_axis: ChannelAxis, channels: Channels) -> "Layout":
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
            return cls(axis, count, tuple(slice(index, index + 1) for index in range(count)), has_alpha=False)
        if count > 4:
            raise ValueError(f'{count} channels cannot be RGB; pass channels="independent"')
        return cls(axis, count, (slice(0, 3 if count > 2 else 1),), has_alpha=count in (2, 4))

    def planes_first(self, array: Any) -> Any:
        """A view with the axes (frames..., channels, rows, columns)."""
        return (
            array[..., None, :, :] if self.channel_axis is None else np.moveaxis(array, self.channel_axis, -3)
        )

    def as_given(self, array: Any) -> Any:
        """Undo `planes_first`."""
        return array[..., 0, :, :] if self.channel_axis is None else np.moveaxis(array, -3, self.channel_axis)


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


def is_lazy(image: Any) -> bool:
    return hasattr(image, "__dask_graph__")


def as_image(image: Any) -> Any:
    """Check that `image` is an array of real numbers with rows and columns. A Dask array stays lazy."""
    if not is_lazy(image) and not np.ma.isMaskedArray(image):
        image = np.asarray(image)
    if image.dtype.kind not in "iuf":
        raise ValueError(f"the image must hold integers or floats, not {image.dtype}; convert it with astype")
    if image.ndim < 2 or 0 in image.shape:
        raise ValueError(f"an image needs at least one row and one column, but the shape is {image.shape}")
    return image


@dataclass(frozen=True, eq=False)
class Pixels:
    """An image and its mask with the axes (frames..., channels, rows, columns).

    The arrays hold the part `covered` of an image of size `bounds`.
    """

    values: Any
    mask: Any
    layout: Layout
    bounds: Box
    covered: Box

    @classmethod
    def of(cls, image: Any, mask: Any, layout: Layout) -> "Pixels":
        axis = layout.channel_axis
        if axis is not None and (image.ndim < max(3, -axis) or image.shape[axis] != layout.channel_count):
            raise ValueError(
                f"the model is for {layout.channel_count} channels on axis {axis}, "
                f"not for shape {image.shape}; fit another"
            )
        values = layout.planes_first(image)
        if mask is not None:
            mask = mask if is_lazy(mask) else np.asarray(mask)
            without_channels = (*values.shape[:-3], *values.shape[-2:])
            if mask.shape == image.shape:
                mask = layout.planes_first(mask)
            elif mask.shape in (without_channels, values.shape[-2:]):
                mask = np.broadcast_to(mask[..., None, :, :], values.shape)
            else:
                raise ValueError(
                    f"mask must have the shape {image.shape}, with or without its channels, not {mask.shape}"
                )
        bounds = Box(0, 0, *values.shape[-2:])
        return cls(values, mask, layout, bounds, bounds)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-3]

    def frames(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.frame_shape)

    def read(self, frame: tuple[int, ...], group: slice, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The planes of one group of channels, and where all of them are valid."""
        window = box.inside(self.covered)
        planes = _load(self.values[*frame, group, *window])
        valid = np.ones(box.shape, bool)
        if np.ma.isMaskedArray(planes):
            valid &= ~np.ma.getmaskarray(planes).any(axis=0)
            planes = np.ma.getdata(planes)
        if planes.dtype.kind == "f":
            valid &= np.isfinite(planes).all(axis=0)
        if self.mask is not None:
            valid &= _load(self.mask[*frame, group, *window]).all(axis=0)
        if self.layout.has_alpha:
            valid &= np.asarray(_load(self.values[*frame, -1, *window])) != 0
        return planes, valid


def _load(part: Any) -> np.ndarray:
    return part.compute() if is_lazy(part) else part
