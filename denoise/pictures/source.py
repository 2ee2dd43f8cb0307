"""Reading a job's input, and choosing how much of it to hold in memory. `format` is the output's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from denoise.files import read_image, windows
from denoise.files.crops import crop_picture
from denoise.files.negatives import place_of, raw_part
from denoise.files.options import ReadOptions
from denoise.files.picture import Picture
from denoise.files.reading import ImageFile
from denoise.files.spool import Scratch, Spool, planar_order
from denoise.files.table import Format
from denoise.files.windows import LazyView
from denoise.image.axes import check_axes
from denoise.image.lazy import is_lazy, load
from denoise.image.region import Region
from denoise.noise.model import NoiseModel
from denoise.notices import Notice, Option
from denoise.options import Options
from denoise.pictures.holes import with_holes

_SCALING_ERROR = 1e-6  # A header may give the slope as a float32, or with seven digits.
_FEWEST_TO_UNPACK = 8


def read_options(options: Options) -> ReadOptions:
    if options.axes is not None:
        check_axes(options.axes.upper())
    # Dictionaries and profiles that were made from grey readings of such files go on serving them.
    is_grey = getattr(options.dictionary, "color_space", "") == "grey" or (
        isinstance(noise := options.noise, NoiseModel)
        and not noise.parts[0].is_sensor
        and len(noise.parts[0].spectrum) == 1
    )
    return ReadOptions(
        options.max_megapixels,
        split_axes(options)[1],
        guesses_color=not is_grey,
        expects_frames=options.frames == "joint" and not options.stack,
    )


def split_axes(options: Options) -> tuple[str, str | None]:
    """Return the letter of the axis that runs over a stack's files, and the axes of each file if known."""
    axes = options.axes and options.axes.upper()
    if not (options.stack and axes) or axes[0] in "YXS":
        return "T", axes
    return axes[0], None if axes[1:] == "YX" else axes[1:]


def read_source(path: Path, options: Options, format: Format) -> ImageFile:
    """Leave a large file on disk, unless the job needs all of it at once."""
    source = _read(path, options, format)
    if options.nodata is not None:
        source = replace(
            source, pictures=tuple(_with_exact(options.nodata, each) for each in source.pictures)
        )
    return with_holes(source, options.holes, read_options(options)) if options.holes else source


def _with_exact(nodata: float, picture: Picture) -> Picture:
    """-9999 × 0.1 is not exactly -999.9, so pixels that stand for the no-data value get just that."""
    if picture.scaling:
        error = _SCALING_ERROR * max(abs(nodata), abs(picture.scaling.intercept))
        picture.pixels[np.abs(picture.pixels - nodata) <= min(error, abs(picture.scaling.slope) / 2)] = nodata
    return picture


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


def is_slow_to_reread(picture: Picture, options: Options) -> bool:
    """Whether to copy a lazy picture to plain planes first.

    Many bands or joint frames are read again and again in small windows, and each of those would decode
    whole strips, or pass over all other bands.
    """
    if not isinstance(pixels := picture.pixels, LazyView) or options.crop:
        return False
    lengths = zip(picture.frame_axes + "YXC", pixels.shape, strict=True)
    is_joint = "joint" in (options.frames, options.channels)
    planes = math.prod(
        length for letter, length in lengths if letter in "CE" or (is_joint and letter not in "YX")
    )
    fastest = [axis - pixels.ndim for axis in pixels.stored_order if pixels.shape[axis] > 1][-2:]
    return planes >= _FEWEST_TO_UNPACK and (pixels.source.is_compressed or fastest != [-3, -2])


def unpacked(picture: Picture, scratch: Scratch, threads: int | None) -> Picture:
    spool = Spool(scratch, picture.pixels.shape, picture.pixels.dtype, planar_order(picture.pixels.ndim))
    spool.copy_from(picture.pixels, threads=threads)
    return replace(picture, pixels=spool.pixels())
