"""Reading TIFF."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TIFF, TiffFile

from denoise.files.axes import check_axes_fit, frame_axes, from_stored
from denoise.files.errors import UnsupportedError
from denoise.files.exif import read_orientation
from denoise.files.formats.tiff import layout
from denoise.files.formats.tiff.layout import Layout, Tag
from denoise.files.formats.tiff.pages import Stack, find_stacks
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
_EXIF_SIGNS = {layout.EXIF, layout.GPS, 271, 272, 315, 33432}  # and camera, author and copyright


def read(path: Path, options: ReadOptions) -> list[Picture]:
    # Micro-Manager's and NDTiff's indexes reach into other files; their OME or plain pages do not.
    with path.open("rb") as handle, TiffFile(handle, is_mmstack=False, is_ndtiff=False) as file:
        stacks, lost = find_stacks(file, options)
        return [_read_picture(file, stack, options.axes, lost) for stack in stacks]


def _read_picture(file: TiffFile, stack: Stack, given_axes: str | None, lost: list[str]) -> Picture:
    page = stack.pages[0]
    photometric = _photometric(page)
    axes = stack.axes
    if given_axes and (len(given_axes) == len(axes) or set(axes) & set("IQ")):
        check_axes_fit(given_axes, stack.shape)
        axes = given_axes
    elif given_axes:
        warnings.warn(f"--axes {given_axes} does not fit the file's own {axes}, which is used", stacklevel=1)
    native = _layout(file, stack, axes, photometric)
    metadata = _read_metadata(file, stack, native, lost)

    array = stack.decode()
    pixels = from_stored(array.view(np.uint8) if array.dtype == bool else array, axes)
    packed = pixels.dtype.kind == "u" and page.bitspersample < 8 * pixels.itemsize
    maximum = 2**page.bitspersample - 1 if packed else None
    if photometric == PHOTOMETRIC.PALETTE and native.colormap is None:
        storage = {"compression": "zlib"} | native.storage
        storage |= {"photometric": PHOTOMETRIC.RGB, "planarconfig": "contig"}
        metadata = replace(metadata, native=replace(native, axes=axes + "S", storage=storage))
        return Picture(_palette(page)[pixels[..., 0]], "rgb", frame_axes=frame_axes(axes), metadata=metadata)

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
