"""Reading TIFF."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TIFF, TiffFile

from denoise.files import windows
from denoise.files.axes import check_axes_fit, frame_axes, from_stored
from denoise.files.errors import UnsupportedError
from denoise.files.exif import read_orientation
from denoise.files.extras import INSTALL_DASK, has_dask
from denoise.files.formats.tiff import layout
from denoise.files.formats.tiff.layout import Layout, Tag
from denoise.files.formats.tiff.pages import Stack, find_stacks
from denoise.files.formats.tiff.segments import has_windows, lazy_stack
from denoise.files.options import ReadOptions
from denoise.files.orientation import valid_orientation
from denoise.files.picture import COLOR_SAMPLES, Color, Metadata, Picture
from denoise.files.table import RAW_ADVICE

_COLORS: dict[int, Color] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
_NATIVE_NAMES = {33723: "IPTC", 34377: "Photoshop data", 34735: "georeferencing", 42112: "GDAL metadata"}
_MOST_PIXELS_PER_BYTE = 2**15  # as in a file that leaves all its 512×512 tiles empty
_EXIF_SIGNS = {layout.EXIF, layout.GPS, 271, 272, 315, 33432}  # and camera, author and copyright


def read(path: Path, options: ReadOptions) -> list[Picture]:
    # Micro-Manager's and NDTiff's indexes reach into other files; their OME or plain pages do not.
    with path.open("rb") as handle, TiffFile(handle, is_mmstack=False, is_ndtiff=False) as file:
        # What stays on disk has no limit, unless the file is too small to hold what it claims.
        plausible = file.filehandle.size * _MOST_PIXELS_PER_BYTE / 1e6 if options.lazy else 0
        stacks, lost = find_stacks(
            file, replace(options, max_megapixels=max(options.max_megapixels, plausible))
        )
        photometrics = [_photometric(stack.pages[0]) for stack in stacks]
        axes = [_axes(stack, options.axes) for stack in stacks]
        lazy = _stay_on_disk(stacks, axes, options)
        arrays = (
            lazy_stack(path, stack) if waits else stack.decode()
            for stack, waits in zip(stacks, lazy, strict=True)
        )
        return [
            _read_picture(file, *each, lost) for each in zip(stacks, arrays, axes, photometrics, strict=True)
        ]


def _axes(stack: Stack, given: str | None) -> str:
    if given and (len(given) == len(stack.axes) or set(stack.axes) & set("IQ")):
        check_axes_fit(given, stack.shape)
        return given
    if given:
        warnings.warn(f"--axes {given} does not fit the file's own {stack.axes}, which is used", stacklevel=1)
    return stack.axes


def _stay_on_disk(stacks: list[Stack], axes: list[str], options: ReadOptions) -> list[bool]:
    """Choose the stacks to read by windows. The size limit holds for the others."""
    lazy, remedy = [False] * len(stacks), ""
    is_large = sum(stack.nbytes for stack in stacks) > windows.LARGE
    if options.lazy and is_large and has_dask():
        lazy = list(map(has_windows, stacks, axes))
        remedy = "to work a tile at a time, save it in tiles"
    elif options.lazy and is_large:
        remedy = f"to work a tile at a time, run: {INSTALL_DASK}"
    options.check_size(
        sum(stack.pixel_count for stack, waits in zip(stacks, lazy, strict=True) if not waits), remedy
    )
    return lazy


def _read_picture(
    file: TiffFile, stack: Stack, array: Any, axes: str, photometric: int, lost: list[str]
) -> Picture:
    page = stack.pages[0]
    native = _layout(file, stack, axes, photometric)
    metadata = _read_metadata(file, stack, native, lost)

    pixels = from_stored(array.view(np.uint8) if array.dtype == bool else array, axes)
    packed = pixels.dtype.kind == "u" and page.bitspersample < 8 * pixels.itemsize
    maximum = 2**page.bitspersample - 1 if packed else None
    if photometric == PHOTOMETRIC.PALETTE and native.colormap is None:
        storage = {"compression": "zlib"} | native.storage
        storage |= {"photometric": PHOTOMETRIC.RGB, "planarconfig": "contig"}
        metadata = replace(metadata, native=replace(native, axes=axes + "S", storage=storage))
        return Picture(
            _look_up(_palette(page), pixels), "rgb", frame_axes=frame_axes(axes), metadata=metadata
        )

    picture = Picture.from_samples(pixels, maximum=maximum, frame_axes=frame_axes(axes), metadata=metadata)
    picture = replace(picture, min_is_white=photometric == PHOTOMETRIC.MINISWHITE)
    if "S" not in axes or axes.find("S") != stack.axes.find("S"):
        return picture
    color, alpha, premultiplied = _COLORS[photometric], None, False
    if pixels.shape[-1] < COLOR_SAMPLES[color]:
        raise ValueError(f"it has too few samples for {color.upper()}")
    for index, kind in enumerate(page.extrasamples[: pixels.shape[-1] - COLOR_SAMPLES[color]]):
        if alpha is None and kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            alpha, premultiplied = COLOR_SAMPLES[color] + index, kind == EXTRASAMPLE.ASSOCALPHA
    return replace(picture, color=color, alpha=alpha, premultiplied=premultiplied)


def _photometric(page: Any) -> int:
    """The colour space of the decoded pixels."""
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise UnsupportedError(RAW_ADVICE)
    if page.dtype is None or page.dtype.kind not in "buif" or not isinstance(page.bitspersample, int):
        raise UnsupportedError("has samples of an unsupported type; save it with integers or floats")
    if "PhotometricInterpretation" not in page.tags:  # which tifffile reports as min-is-white
        return PHOTOMETRIC.RGB if page.samplesperpixel == 3 else PHOTOMETRIC.MINISBLACK
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        return PHOTOMETRIC.RGB
    if page.photometric not in _COLORS or (
        page.photometric == PHOTOMETRIC.PALETTE and page.samplesperpixel > 1
    ):
        name = getattr(page.photometric, "name", page.photometric)
        raise UnsupportedError(f"has an unsupported colour space ({name}); convert it to RGB or grey first")
    return page.photometric


def _palette(page: Any) -> np.ndarray:
    """The colour table, in 8 bits where its 16-bit entries only stand for 8-bit ones."""
    table = page.colormap.T
    for factor in (257, 256):
        if not (table % factor).any():
            return (table // factor).astype(np.uint8)
    return table.astype(np.uint8 if table.max() < 256 else np.uint16)


def _look_up(table: np.ndarray, indexes: Any) -> Any:
    if not windows.is_lazy(indexes):
        return table[indexes[..., 0]]
    chunks = (*indexes.chunks[:-1], (3,))
    return indexes.map_blocks(partial(_look_up, table), chunks=chunks, meta=indexes._meta.astype(table.dtype))


def _layout(file: TiffFile, stack: Stack, axes: str, photometric: int) -> Layout:
    page = stack.pages[0]
    flavour = "plain" if stack.series is None else stack.series.kind
    storage: dict[str, Any] = {"photometric": photometric, "metadata": None}
    if page.samplesperpixel > 1:
        extras = page.samplesperpixel - COLOR_SAMPLES[_COLORS[photometric]]
        storage["planarconfig"] = "contig" if page.axes.endswith("S") else "separate"
        storage["extrasamples"] = (*page.extrasamples, *[EXTRASAMPLE.UNSPECIFIED] * extras)[:extras]
    if page.compression != COMPRESSION.NONE:
        storage["compression"] = "lzw" if page.compression == COMPRESSION.LZW else "zlib"
    if page.is_tiled and not (page.tilelength % 16 or page.tilewidth % 16):
        storage["tile"] = (page.tilelength, page.tilewidth)
    resolution = page.tags.valueof(layout.X_RESOLUTION), page.tags.valueof(layout.Y_RESOLUTION)
    if all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in resolution):
        unit = page.resolutionunit if page.resolutionunit in list(RESUNIT) else RESUNIT.NONE
        storage |= {"resolution": resolution, "resolutionunit": unit}

    if flavour not in ("plain", "imagej", "ome"):  # vendors' own indexes give way to tifffile's description
        described = (
            (file.shaped_metadata or ())[file.series.index(stack.series)] if flavour == "shaped" else {}
        )
        storage["metadata"] = {
            key: value for key, value in described.items() if key not in ("shape", "truncated")
        }
        if set(axes) - set("QYXS") and len(described.get("shape", axes)) == len(axes):
            storage["metadata"]["axes"] = axes
        flavour = "shaped"
    page_tags = []
    for each in stack.pages:
        # A description of the file's structure is written anew; other descriptions are text to keep.
        skipped = (
            {each.description}
            if each.is_ome or each.is_shaped or (each.is_imagej and flavour != "imagej")
            else set()
        )
        tags = [tag for tag in each.tags if tag.code in layout.COPIED]
        page_tags.append(
            [_raw(file, tag) for tag in tags if tag.code != layout.DESCRIPTION or tag.value not in skipped]
        )
    is_display_table = photometric == PHOTOMETRIC.PALETTE and flavour in ("imagej", "ome")
    return Layout(
        axes,
        (page.imagelength, page.imagewidth),
        page_tags,
        storage,
        file.byteorder,
        flavour,
        ome_xml=file.ome_metadata if flavour == "ome" else None,
        colormap=page.colormap if is_display_table else None,
    )


def _raw(file: TiffFile, tag: Any) -> Tag:
    if tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):  # as bytes, tifffile would count them twice
        return tag.code, int(tag.dtype), tag.count, tag.value
    file.filehandle.seek(tag.valueoffset)
    return tag.code, int(tag.dtype), tag.count, file.filehandle.read(tag.valuebytecount)


def _read_metadata(file: TiffFile, stack: Stack, native: Layout, lost: list[str]) -> Metadata:
    page = stack.pages[0]
    values = {code: value for code, _, _, value in native.page_tags[0]}
    codes = {tag.code for each in stack.pages for tag in each.tags}
    lost = lost + [
        f"TIFF tag {TIFF.TAGS.get(code, code)}" for code in sorted(codes - layout.COPIED - layout.CODING)
    ]

    exif = None
    if codes & _EXIF_SIGNS:
        from denoise.files.formats.tiff.exif_directories import extract

        handle: Any = file.filehandle
        plain = native.flavour == "plain"
        exif = extract(handle, page.offset, file.byteorder, file.is_bigtiff, with_description=plain)
        if exif is None:
            lost.append("EXIF, which is damaged")
        elif "MakerNote" in page.tags.valueof(layout.EXIF, {}):
            lost.append("the MakerNote's place in the file, which some of its readers need")
    names = [name for code, name in _NATIVE_NAMES.items() if code in codes]
    if native.flavour in ("imagej", "ome"):
        names.append(f"{'ImageJ' if native.flavour == 'imagej' else 'OME'} metadata (axes and spacing)")
    elif (native.storage["metadata"] or {}).keys() - {"axes"} or (layout.DESCRIPTION in values and not exif):
        names.append("description")

    dpi = None
    if "resolution" in native.storage and page.resolutionunit in (2, 3):  # inches or centimetres
        across, down = (dots / length for dots, length in native.storage["resolution"])
        dpi = (across, down) if page.resolutionunit == 2 else (across * 2.54, down * 2.54)
    xmp = values.get(layout.XMP)
    orientation = page.tags.valueof(layout.ORIENTATION)
    return Metadata(
        values.get(layout.ICC),
        exif,
        xmp,
        dpi,
        read_orientation(None, xmp) if orientation is None else valid_orientation(orientation),
        nodata=float(values[layout.NODATA].rstrip(b"\0").replace(b",", b"."))
        if layout.NODATA in values
        else None,
        native=native,
        native_names=tuple(names),
        lost=tuple(lost),
    )
