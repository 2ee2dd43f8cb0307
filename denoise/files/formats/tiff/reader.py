"""Reading TIFF."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPages

from denoise.files import windows
from denoise.files.axes import check_axes_fit, frame_axes, from_stored
from denoise.files.errors import UnsupportedError
from denoise.files.extras import has_dask, install_hint
from denoise.files.formats.tiff.pages import Stack, find_stacks, open_tiff
from denoise.files.formats.tiff.segments import has_windows, lazy_stack
from denoise.files.formats.tiff.storage import NODATA
from denoise.files.formats.tiff.tags import COLORS, read_metadata
from denoise.files.options import ReadOptions
from denoise.files.palettes import is_class_map, with_colors
from denoise.files.picture import COLOR_SAMPLES, Picture
from denoise.image.gaps import Gaps
from denoise.notices import Notice, Option

_MOST_PIXELS_PER_BYTE = 2**15  # A file that leaves all its 512×512 tiles empty reaches this.


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with open_tiff(path) as file:
        # What stays on disk has no limit, unless the file is too small to hold what it claims.
        plausible = file.filehandle.size * _MOST_PIXELS_PER_BYTE / 1e6 if options.lazy else 0
        stacks, lost = find_stacks(
            file, replace(options, max_megapixels=max(options.max_megapixels, plausible))
        )
        photometrics = [_photometric(stack.pages[0]) for stack in stacks]
        axes = [_axes(stack, options.axes) for stack in stacks]
        lazy = _stay_on_disk(stacks, options)
        arrays = (
            lazy_stack(path, stack) if waits else stack.decode()
            for stack, waits in zip(stacks, lazy, strict=True)
        )
        return [
            _read_picture(file, *each, lost, options)
            for each in zip(stacks, arrays, axes, photometrics, strict=True)
        ]


def is_large(path: Path) -> bool:
    with open_tiff(path) as file:
        return _are_large(find_stacks(file, ReadOptions(max_megapixels=math.inf))[0])


def _are_large(stacks: list[Stack]) -> bool:
    return sum(stack.nbytes for stack in stacks) > windows.LARGE


def _axes(stack: Stack, given: str | None) -> str:
    if given and (len(given) == len(stack.axes) or set(stack.axes) & set("IQ")):
        check_axes_fit(given, stack.shape)
        return given
    return stack.axes


def _stay_on_disk(stacks: list[Stack], options: ReadOptions) -> list[bool]:
    """Choose the stacks to read by windows. The size limit holds for the others."""
    lazy, remedy = [False] * len(stacks), ""
    is_wanted = options.lazy and _are_large(stacks)
    if is_wanted and has_dask():
        lazy = list(map(has_windows, stacks))
        remedy = "to work a tile at a time, save it in tiles"
    elif is_wanted:
        remedy = f"to work a tile at a time, {install_hint('dask')}"
    options.check_size(
        sum(stack.pixel_count for stack, waits in zip(stacks, lazy, strict=True) if not waits), remedy
    )
    return lazy


def _read_picture(
    file: TiffFile,
    stack: Stack,
    array: Any,
    axes: str,
    photometric: int,
    lost: list[str],
    options: ReadOptions,
) -> Picture:
    page = stack.pages[0]
    metadata = read_metadata(file, stack, axes, photometric).losing(lost)
    if options.axes and options.axes != axes:
        notice = Notice(Option("axes", options.axes), f" does not fit the file's own {axes}, which is used")
        metadata = replace(metadata, notices=(notice,))

    pixels = from_stored(array.view(np.uint8) if array.dtype == bool else array, axes)
    packed = pixels.dtype.kind == "u" and page.bitspersample < 8 * pixels.itemsize
    maximum = 2**page.bitspersample - 1 if packed else None
    # In ImageJ and OME files, a colour table is only a way to display measurements.
    if photometric == PHOTOMETRIC.PALETTE and metadata.native.flavour not in ("imagej", "ome"):
        palette = _palette(page, metadata.gaps)
        picture = Picture(
            pixels, maximum=maximum, frame_axes=frame_axes(axes), palette=palette, metadata=metadata
        )
        return picture if is_class_map(pixels, options) else _as_rgb(picture)

    picture = Picture.from_samples(pixels, maximum=maximum, frame_axes=frame_axes(axes), metadata=metadata)
    picture = replace(picture, min_is_white=photometric == PHOTOMETRIC.MINISWHITE)
    if "S" not in axes or axes.find("S") != stack.axes.find("S"):
        return picture
    color, alpha, premultiplied = COLORS[photometric], None, False
    if pixels.shape[-1] < COLOR_SAMPLES[color]:
        raise ValueError(f"it has too few samples for {color.upper()}")
    for index, kind in enumerate(page.extrasamples[: pixels.shape[-1] - COLOR_SAMPLES[color]]):
        if alpha is None and kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            alpha, premultiplied = COLOR_SAMPLES[color] + index, kind == EXTRASAMPLE.ASSOCALPHA
    return replace(picture, color=color, alpha=alpha, premultiplied=premultiplied)


def _photometric(page: Any) -> int:
    """Return the colour space of the decoded pixels, which is not always the one in the tag."""
    # Most raw files have a preview as their page, and the sensor data under it.
    family = [page, *(each.aspage() for each in (TiffPages(page) if page.subifds else ()))]
    if any(each.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for each in family):
        raise UnsupportedError("is a camera raw file under another name; give it its own suffix again")
    if page.dtype is None or page.dtype.kind not in "buif" or not isinstance(page.bitspersample, int):
        raise UnsupportedError("has samples of an unsupported type; save it with integers or floats")
    if "PhotometricInterpretation" not in page.tags:  # tifffile would report this as min-is-white.
        return PHOTOMETRIC.RGB if page.samplesperpixel == 3 else PHOTOMETRIC.MINISBLACK
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC:  # It is tagged as RGB, but decodes to YCbCr.
        raise UnsupportedError(
            "has an unsupported colour space (YCbCr in JPEG 2000); convert it to RGB first"
        )
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and page.axes.endswith("S")
    if page.photometric == PHOTOMETRIC.YCBCR and is_jpeg:
        return PHOTOMETRIC.RGB
    if page.photometric not in COLORS or (
        page.photometric == PHOTOMETRIC.PALETTE and page.samplesperpixel > 1
    ):
        name = getattr(page.photometric, "name", page.photometric)
        raise UnsupportedError(f"has an unsupported colour space ({name}); convert it to RGB or grey first")
    return page.photometric


def _palette(page: Any, gaps: Gaps | None) -> np.ndarray:
    """Return the colour table, with gaps transparent. Entries that are scaled 8-bit values get 8 bits."""
    table = page.colormap.T
    table = next((table // factor for factor in (257, 256) if not (table % factor).any()), table)
    table = table.astype(np.uint8 if table.max() < 256 else np.uint16)
    if gaps is None or not (missing := gaps.find(np.arange(len(table)))).any():
        return table
    return np.column_stack([table, np.where(missing, 0, np.iinfo(table.dtype).max).astype(table.dtype)])


def _as_rgb(picture: Picture) -> Picture:
    picture, native = with_colors(picture), picture.metadata.native
    arguments = {"compression": "zlib"} | native.arguments
    arguments |= {"photometric": PHOTOMETRIC.RGB, "planarconfig": "contig"}
    arguments["extrasamples"] = () if picture.alpha is None else (EXTRASAMPLE.UNASSALPHA,)
    page_tags = [[tag for tag in tags if tag[0] != NODATA] for tags in native.page_tags]
    native = replace(native, axes=native.axes + "S", arguments=arguments, page_tags=page_tags, colormap=None)
    return replace(picture, metadata=replace(picture.metadata, native=native))
