"""Deciding how one picture must change to fit an output format, and naming what it will lose."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from denoise.files.errors import FileError
from denoise.files.palettes import with_colors
from denoise.files.picture import Color, Picture
from denoise.files.profiles import HDR_CURVES, profile_of
from denoise.files.table import Format
from denoise.files.windows import pieces_of
from denoise.image.lazy import load
from denoise.notices import Option

TIFF_ADVICE = "write a .tif file instead"
_FIELD_NAMES = {
    "icc": "colour profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "DPI",
    "cicp": "wide-gamut or HDR colour tags",
    "durations": "frame timing",
    "gaps": "no-data value",
    "gain_map": "HDR gain map",
}
_PLAIN_FRAME_AXES = "TIQ"  # Time, pages and unnamed axes mean no more than a sequence of frames does.


@dataclass(frozen=True)
class Target:
    """The file that is to be written."""

    path: Path
    format: Format
    same_format: bool
    """Whether the source was read by the same codec, which can then write its native metadata."""


@dataclass(frozen=True)
class Changes:
    """What must be done to one picture before it is written."""

    color: Color
    bit_depth: int | None
    """The depth to scale to. None keeps the values and their type."""
    white_level: int | None
    """The value that becomes full brightness, if that is not the picture's own white level."""
    to_srgb: bool
    dropped: tuple[str, ...]
    """The fields of `Metadata` that the output cannot hold."""
    losses: tuple[str, ...]
    """Everything that the output will lack, in words for the user."""
    is_finer: bool
    """Whether the output has levels between those of the input."""
    is_requantised: bool
    """Whether the picture gets another bit depth while it stays in its own format."""
    awaits_filling: bool
    """Whether the output cannot hold NaN, and the plan counts on every missing pixel being painted."""


def plan_changes(
    picture: Picture, target: Target, *, as_float: bool, bit_depth: int | None, fills: bool
) -> Changes:
    """Raise `FileError` if the target cannot hold the picture at all."""
    had_palette = picture.palette is not None
    if picture.is_raw or (bit_depth and _fills(picture, bit_depth)):
        bit_depth = None
    if bit_depth and picture.metadata.gaps and not had_palette:
        raise FileError(target.path, "its no-data value would not survive; leave out ", Option("depth"))
    is_requantised = bool(bit_depth) and target.same_format
    picture = for_other_bit_depth(picture, target.format) if is_requantised else picture
    picture = indexed_if_possible(picture, target, as_float=as_float)
    _check_fits(picture, target)
    if as_float:
        _check_float32_holds(picture, target)

    losses = [*picture.metadata.lost, *(() if target.same_format else picture.metadata.native_names)]
    if had_palette and picture.palette is None:
        losses.append("palette" if as_float else "class numbers (now colours)")
    if not target.same_format and (left_out := getattr(target.format.codec(), "left_out", None)):
        losses += left_out(picture.metadata)

    white_level = None
    if bit_depth or not (target.same_format or as_float):
        bit_depth, white_level = _choose_bit_depth(picture, target, bit_depth, fills)
    old_bit_depth = (white_level or picture.white_level).bit_length()
    is_float = picture.pixels.dtype.kind == "f"
    if bit_depth and is_float:
        losses.append(f"floating-point precision (now {bit_depth} bits)")
    elif bit_depth and bit_depth < old_bit_depth:
        losses.append(f"{old_bit_depth}-bit depth (now {bit_depth} bits)")

    color = _choose_color(picture, target.format)
    losses += _lost_appearance(picture, target, color)
    dropped, to_srgb = _dropped_fields(picture, target, bit_depth or picture.white_level.bit_length(), color)
    now_srgb = " (now sRGB)" if to_srgb and profile_of(picture) else ""
    losses += [_FIELD_NAMES[name] + (now_srgb if name in ("icc", "cicp") else "") for name in dropped]
    is_finer = not (had_palette or is_float) and (bit_depth or 0) > old_bit_depth
    return Changes(
        color,
        bit_depth,
        white_level,
        to_srgb,
        dropped,
        tuple(losses),
        is_finer,
        is_requantised,
        fills and is_float and bool(bit_depth),
    )


def for_other_bit_depth(picture: Picture, format: Format) -> Picture:
    """Remove the palette, and any native metadata that is expressed in the old pixel values."""
    picture = with_colors(picture)
    metadata, without_units = picture.metadata, getattr(format.codec(), "without_units", None)
    if without_units is None:
        return picture
    native, names = without_units(metadata.native)
    metadata = replace(metadata, native=native).losing(metadata.native_names if native is None else names)
    return replace(picture, metadata=metadata)


def indexed_if_possible(picture: Picture, target: Target, *, as_float: bool) -> Picture:
    """Keep a class map's indexes where the output can, and otherwise replace them by their colours."""
    if as_float:
        return replace(picture, palette=None)
    return picture if target.same_format and target.format.keeps_palette else with_colors(picture)


def _fills(picture: Picture, bit_depth: int) -> bool:
    """Whether the picture already has this bit depth."""
    return picture.pixels.dtype.kind == "u" and picture.white_level == 2**bit_depth - 1


def _check_fits(picture: Picture, target: Target) -> None:
    path, format, needed = target.path, target.format, picture.metadata.unconvertible
    if needed and not (target.same_format or format.is_array):
        raise FileError(path, f"{format.name} cannot express the input's {needed}; keep the input's format")
    if max(picture.size) > format.max_side:
        raise FileError(path, f"{format.name} holds at most {format.max_side} pixels a side; {TIFF_ADVICE}")
    if picture.bands and not format.holds_any_type:
        raise FileError(path, f"{format.name} cannot hold {picture.pixels.shape[-1]} bands; {TIFF_ADVICE}")


def _choose_bit_depth(
    picture: Picture, target: Target, asked: int | None, fills: bool
) -> tuple[int | None, int | None]:
    """Return the `bit_depth` and `white_level` of `Changes`."""
    dtype, format = picture.pixels.dtype, target.format
    if format.holds_any_type and not asked:
        widen = format.widens_odd_depths and picture.maximum is not None
        return (dtype.itemsize * 8 if widen else None), None
    white_level = None
    if dtype.kind != "u" or dtype.itemsize > 2:
        # Such types have no agreed white level. Floats count as 0..1, and integers as 8- or 16-bit levels.
        white_level = 1 if dtype.kind == "f" else 255 if dtype.itemsize == 1 else 65535
        _check_unclipped(picture, target, white_level, asked, fills)
    if asked or dtype.kind == "f":
        return asked or format.bit_depths[-1], white_level
    if format.any_white_level and white_level is None:
        return None, None
    needed = (white_level or picture.white_level).bit_length()
    return next((bits for bits in format.bit_depths if bits >= needed), format.bit_depths[-1]), white_level


def _check_unclipped(
    picture: Picture, target: Target, white_level: int, asked: int | None, fills: bool
) -> None:
    low, high, is_finite = _extent(picture)
    if low < 0 or high > white_level or not (is_finite or fills):
        found = f"span {low:g} to {high:g}" if is_finite or fills else "include NaN or infinity"
        cause = Option("depth", asked) if asked else target.format.name
        remedy = "leave it out" if asked else TIFF_ADVICE
        raise FileError(target.path, cause, f" would clip the input's values, which {found}; {remedy}")


def _check_float32_holds(picture: Picture, target: Target) -> None:
    if picture.pixels.dtype.kind != "f" or picture.pixels.dtype.itemsize <= 4:
        return
    low, high, _ = _extent(picture)
    size, limits = max(-low, high), np.finfo(np.float32)
    if size > float(limits.max) or 0 < size < float(limits.tiny):
        cause = Option("dtype", "float32"), f" cannot hold the input's values, which span {low:g} to {high:g}"
        raise FileError(target.path, *cause, "; leave it out")


def _extent(picture: Picture) -> tuple[float, float, bool]:
    """Return the least and the greatest finite value, and whether all values are finite."""
    low, high, count = math.inf, -math.inf, 0
    for piece in pieces_of(picture.pixels):
        values = load(picture.pixels[piece])
        if (values := values[np.isfinite(values)]).size:
            low, high, count = (
                min(low, values.min().item()),
                max(high, values.max().item()),
                count + values.size,
            )
    return low, high, count == picture.pixels.size


def _choose_color(picture: Picture, format: Format) -> Color:
    if picture.color in format.colors:
        return picture.color
    return "rgb" if "rgb" in format.colors else "grey"


def _lost_appearance(picture: Picture, target: Target, color: Color) -> list[str]:
    """Name what the output loses of the picture's colours, transparency and axes."""
    format, has_alpha = target.format, picture.alpha is not None
    becomes_indexed = format.is_indexed and not target.same_format
    is_lost = {
        "colour": color == "grey" != picture.color,
        "CMYK (now RGB)": picture.color == "cmyk" and color == "rgb",
        "transparency (now white)": has_alpha and not format.alpha,
        "colours beyond 256": becomes_indexed and picture.color != "grey",
        "partial transparency": becomes_indexed and has_alpha,
        "min-is-white mark": format.is_array and picture.min_is_white,
        "premultiplied-alpha mark": format.is_array and picture.premultiplied,
        "stack axes": not format.holds_any_type and picture.frame_axes.strip(_PLAIN_FRAME_AXES),
    }
    return [name for name, lost in is_lost.items() if lost]


def _dropped_fields(
    picture: Picture, target: Target, bit_depth: int, color: Color
) -> tuple[tuple[str, ...], bool]:
    """Return the `dropped` and `to_srgb` of `Changes`."""
    metadata, kept = picture.metadata, target.format.metadata_at(bit_depth)
    to_srgb = _needs_srgb(picture, target, kept, color)
    if to_srgb:
        kept -= {"icc", "cicp"}
    elif metadata.cicp and "icc" in kept:  # The colour tags either stay or become a profile.
        kept.add("cicp")
    if not target.same_format:
        kept = {name for name in kept if target.format.holds_block(name, getattr(metadata, name))}
    dropped = (name for name in _FIELD_NAMES if getattr(metadata, name) is not None and name not in kept)
    return tuple(dropped), to_srgb


def _needs_srgb(picture: Picture, target: Target, kept: set[str], color: Color) -> bool:
    """Whether the values must be converted to sRGB, because the output cannot state their colour space."""
    path, format, cicp = target.path, target.format, picture.metadata.cicp
    if format.is_array or (cicp and "cicp" in kept):
        return False
    if cicp and profile_of(picture) is None:
        kind = "HDR colours" if cicp[1] in HDR_CURVES else f"colour space (H.273 codes {cicp[0]}, {cicp[1]})"
        remedy = "write a .png, .avif or .heic file instead"
        raise FileError(path, f"{format.name} cannot express the input's {kind}; {remedy}")
    if picture.color == "cmyk" != color and picture.metadata.icc and profile_of(picture) is None:
        raise FileError(path, "the input's CMYK profile cannot be used; write TIFF or JPEG, which keep CMYK")
    return color != picture.color or "icc" not in kept
