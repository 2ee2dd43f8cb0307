"""Writing pictures in an output format. A plan is made first, so that any refusal comes before the work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from denoise.files import appearance
from denoise.files.atomic import atomic_write
from denoise.files.changes import (
    TIFF_ADVICE,
    Changes,
    Target,
    for_other_bit_depth,
    indexed_if_possible,
    plan_changes,
)
from denoise.files.errors import FileError, reason
from denoise.files.exif import with_orientation
from denoise.files.negatives import as_developed
from denoise.files.orientation import to_upright
from denoise.files.picture import Picture
from denoise.files.previews import with_new_previews
from denoise.files.profiles import profile_of
from denoise.files.reading import ImageFile
from denoise.files.table import Format
from denoise.files.windows import as_dask
from denoise.files.xmp import with_record, without_extension
from denoise.image.lazy import load
from denoise.notices import Option


@dataclass(frozen=True)
class Conversion(Target):
    """A checked plan to write pictures like those of a source file to `path`."""

    changes: tuple[Changes, ...]
    """There is one for each picture of the source."""

    @property
    def losses(self) -> list[str]:
        """The names of what the source has and the output will not."""
        return list(dict.fromkeys(loss for changes in self.changes for loss in changes.losses))

    def write(
        self,
        pictures: list[Picture],
        *,
        quality: int | None = None,
        overwrite: bool = False,
        sources: Sequence[Path] = (),
        record: tuple[str, ...] = (),
    ) -> None:
        """Write the file, with the lines of `record` if the format has a place for them.

        The file gets no wider read permission than the `sources` that it was made from.
        """
        fitted = [self._fit(*pair) for pair in zip(pictures, self.changes, strict=True)]
        fitted[0] = self._with_record(fitted[0], record) if record else fitted[0]
        with atomic_write(self.path, overwrite=overwrite, sources=sources) as temporary:
            try:
                self.format.codec().write(temporary, fitted, quality)
            except (FileError, OSError, MemoryError):
                raise
            except Exception as error:  # Encoders have no exception type in common.
                problem = f"cannot be encoded as {self.format.name} ({reason(error)}); try another format"
                raise FileError(self.path, problem) from error

    def with_rows_in_order(self, picture: Picture) -> Picture:
        """Picture formats store the top row first. Arrays keep the order that they have."""
        if self.format.is_array or not picture.metadata.is_bottom_up:
            return picture
        metadata = replace(picture.metadata, is_bottom_up=False)
        return replace(picture, pixels=picture.pixels[..., ::-1, :, :], metadata=metadata)

    def _with_record(self, picture: Picture, record: tuple[str, ...]) -> Picture:
        metadata = replace(picture.metadata, record=record)
        if "xmp" in self.format.metadata_at(picture.white_level.bit_length()):
            packets = (with_record(metadata.xmp, lines) for lines in (record, record[:1]))
            fitting = (packet for packet in packets if self.format.holds_block("xmp", packet))
            metadata = replace(metadata, xmp=next(fitting, metadata.xmp))
        return replace(picture, metadata=metadata)

    def _fit(self, picture: Picture, changes: Changes) -> Picture:
        return self._fit_metadata(self._fit_pixels(picture, changes), changes)

    def _fit_pixels(self, picture: Picture, changes: Changes) -> Picture:
        format = self.format
        picture = picture if format.is_raw else self.with_rows_in_order(as_developed(picture))
        if changes.awaits_filling and not load(np.isfinite(as_dask(picture.pixels)).all()):
            problem = f"{format.name} cannot hold the missing pixels that were not filled; {TIFF_ADVICE}"
            raise FileError(self.path, problem)
        picture = for_other_bit_depth(picture, format) if changes.is_requantised else picture
        picture = indexed_if_possible(picture, self, as_float=picture.pixels.dtype.kind == "f")
        picture = replace(picture, maximum=changes.white_level or picture.maximum)
        if not (format.holds_any_type or self.same_format):
            picture = appearance.as_min_is_black(appearance.as_straight_alpha(picture))
        if changes.to_srgb:
            picture = appearance.as_srgb(picture)
        elif picture.metadata.cicp and "cicp" not in format.metadata and "icc" in format.metadata:
            picture = replace(picture, metadata=replace(picture.metadata, icc=profile_of(picture), cicp=None))
        picture = appearance.as_color(picture, changes.color)
        if picture.alpha is not None and not format.alpha:
            picture = appearance.on_white(picture)
        return picture if changes.bit_depth is None else appearance.as_bit_depth(picture, changes.bit_depth)

    def _fit_metadata(self, picture: Picture, changes: Changes) -> Picture:
        """Where the output cannot record the orientation, the pixels are turned upright instead."""
        blanks: dict[str, Any] = dict.fromkeys(changes.dropped)
        metadata = replace(picture.metadata, **blanks)
        if metadata.exif:
            metadata = replace(metadata, exif=with_new_previews(metadata.exif, picture))
        if "exif" not in self.format.metadata_at(picture.white_level.bit_length()):
            picture = replace(picture, pixels=to_upright(picture.pixels, metadata.orientation))
            metadata = replace(metadata, orientation=1)
        elif not (self.same_format or self.format.has_orientation_tag):
            metadata = replace(metadata, exif=with_orientation(metadata.exif, metadata.orientation))
        if not self.same_format:
            metadata = replace(metadata, native=None, xmp=metadata.xmp and without_extension(metadata.xmp))
        return replace(picture, metadata=metadata)


def plan_conversion(
    source: ImageFile, path: Path, format: Format, *,
    as_float: bool = False, bit_depth: int | None = None, fills: bool = False,
) -> Conversion:  # fmt: skip
    """Check that `format` can hold the source's frames and values, or raise `FileError`.

    If the job `fills` missing pixels, NaN is refused only where it is still there in the end.
    """
    target, pictures = Target(path, format, format.shares_codec(source.format)), source.pictures
    if format.is_raw and not pictures[0].is_raw:
        raise FileError(path, f"only a camera raw file can become a DNG; {TIFF_ADVICE}")
    if format.needs_own_header and not target.same_format:
        raise FileError(path, f"only a {format.name} file can become one; {TIFF_ADVICE}")
    if pictures[0].is_raw and as_float:
        raise FileError(path, "a raw file is written in 16 bits; leave out ", Option("dtype"))
    if not format.is_raw:
        pictures = tuple(as_developed(each, blank=True) for each in pictures)
    if not format.can_hold(as_float=as_float):
        raise FileError(path, f"{format.name} cannot hold float32 values; write a .tif or .npy file instead")
    if bit_depth and (format.is_array or format.needs_own_header):
        raise FileError(path, f"{format.name} keeps the values as they are; leave out ", Option("depth"))
    if not format.can_hold(bit_depth=bit_depth):
        raise FileError(path, f"{format.name} cannot hold {bit_depth} bits; {TIFF_ADVICE}")
    if not target.same_format:
        _check_frames(pictures, target)
    changes = (
        plan_changes(each, target, as_float=as_float, bit_depth=bit_depth, fills=fills) for each in pictures
    )
    return Conversion(path, format, target.same_format, tuple(changes))


def _check_frames(pictures: Sequence[Picture], target: Target) -> None:
    path, format, count = target.path, target.format, sum(picture.frame_count for picture in pictures)
    if format.frames == "one" and count > 1:
        raise FileError(path, f"{format.name} holds one frame, and the input has {count}; {TIFF_ADVICE}")
    if format.frames == "equal" and len(pictures) > 1:
        raise FileError(path, f"{format.name} cannot hold the input's {count} separate pages; {TIFF_ADVICE}")
