"""Reading a job's input, and choosing how much of it to hold in memory. `format` is the output's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from denoise.files import read_image, windows
from denoise.files.crops import crop_picture
from denoise.files.negatives import place_of, raw_part
from denoise.files.options import ReadOptions
from denoise.files.picture import Picture
from denoise.files.reading import ImageFile
from denoise.files.table import Format
from denoise.image.axes import check_axes
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region
from denoise.notices import Notice, Option
from denoise.options import Options
from denoise.pictures.holes import with_holes


def read_options(options: Options) -> ReadOptions:
    if options.axes is not None:
        check_axes(options.axes.upper())
    return ReadOptions(options.max_megapixels, options.axes and options.axes.upper())


def read_source(path: Path, options: Options, format: Format) -> ImageFile:
    """Leave a large file on disk, unless the job needs all of it at once."""
    source = _read(path, options, format)
    return with_holes(source, options.holes, read_options(options)) if options.holes else source


def _read(path: Path, options: Options, format: Format) -> ImageFile:
    how = replace(read_options(options), class_maps=options.sigma is None, sensor=True)
    source = read_image(path, replace(how, lazy=True))
    if not any(is_lazy(picture.pixels) for picture in source.pictures):
        return source
    if options.reference or not (options.crop or _can_stream(options, format)):
        _check_fits_memory(source.pictures, options)
        return read_image(path, how)
    return source


def cropped(source: ImageFile, options: Options, format: Format) -> tuple[list[Region], ImageFile]:
    """Return each picture's region that the output covers, and a file of just those regions.

    Pixels that will be streamed stay on disk.
    """
    if not options.crop:
        return [each.bounds for each in source.pictures], source
    regions = [place_of(options.crop, each) for each in source.pictures]
    if source.format.is_raw:
        region, part = raw_part(source.pictures[0], regions[0])
        return [region], replace(source, pictures=(part,))
    pictures = [crop_picture(*each, source.format) for each in zip(source.pictures, regions, strict=True)]
    is_large = sum(picture.pixels.nbytes for picture in pictures) > windows.LARGE
    if not (is_large and _can_stream(options, format)):
        _check_fits_memory(pictures, options)
        pictures = [replace(each, pixels=load(each.pixels, options.workers)) for each in pictures]
    return regions, replace(source, pictures=tuple(pictures))


def _can_stream(options: Options, format: Format) -> bool:
    return format.streams and not options.report


def _check_fits_memory(pictures: Sequence[Picture], options: Options) -> None:
    pixels = sum(math.prod(picture.pixels.shape[:-1]) for picture in pictures)
    remedy = Notice(
        "to work a tile at a time, write TIFF or Zarr without ",
        Option("report"),
        " and ",
        Option("reference"),
    )
    read_options(options).check_size(pixels, remedy)
