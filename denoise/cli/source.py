"""Reading a job's input, and choosing how much of it to hold in memory. `format` is the output's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from denoise.cli.settings import Settings
from denoise.files import read_image, windows
from denoise.files.orientation import cut
from denoise.files.picture import Picture
from denoise.files.previews import without_previews
from denoise.files.reading import ImageFile
from denoise.files.table import Format
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region


def read_source(path: Path, settings: Settings, format: Format) -> ImageFile:
    """Leave a large file on disk, unless the job needs all of it at once."""
    source = read_image(path, replace(settings.read_options, lazy=True))
    if not any(is_lazy(picture.pixels) for picture in source.pictures):
        return source
    if settings.reference or not (settings.crop or _can_stream(settings, format)):
        _check_fits_memory(source.pictures, settings)
        return read_image(path, settings.read_options)
    return source


def cropped(source: ImageFile, boxes: list[Region | None], settings: Settings, format: Format) -> ImageFile:
    """The noisy pixels that the output will stand for. Those that are to be streamed stay lazy."""
    if not settings.crop:
        return source
    pictures = [
        without_previews(replace(picture, pixels=cut(picture.pixels, box)), source.format)
        for picture, box in zip(source.pictures, boxes, strict=True)
    ]
    is_large = sum(picture.pixels.nbytes for picture in pictures) > windows.LARGE
    if not (is_large and _can_stream(settings, format)):
        _check_fits_memory(pictures, settings)
        pictures = [replace(each, pixels=load(each.pixels, settings.workers)) for each in pictures]
    return replace(source, pictures=tuple(pictures))


def _can_stream(settings: Settings, format: Format) -> bool:
    return format.streams and not settings.report


def _check_fits_memory(pictures: Sequence[Picture], settings: Settings) -> None:
    pixels = sum(math.prod(picture.pixels.shape[:-1]) for picture in pictures)
    remedy = "to work a tile at a time, write TIFF or Zarr without --report and --reference"
    settings.read_options.check_size(pixels, remedy)
