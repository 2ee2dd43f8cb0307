"""Reading what a TIFF stack's tags say beside its pixels."""

from typing import Any

from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TIFF, TiffFile

from denoise.files.exif import read_orientation
from denoise.files.formats.tiff import storage
from denoise.files.formats.tiff.pages import Stack
from denoise.files.formats.tiff.storage import Tag, TiffStorage
from denoise.files.orientation import valid_orientation
from denoise.files.picture import COLOR_SAMPLES, Color, Metadata

COLORS: dict[int, Color] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
_NATIVE_NAMES = {33723: "IPTC", 34377: "Photoshop data", 34735: "georeferencing", 42112: "GDAL metadata"}
_EXIF_SIGNS = {storage.EXIF, storage.GPS, 271, 272, 315, 33432}  # and camera, author and copyright


def read_storage(file: TiffFile, stack: Stack, axes: str, photometric: int) -> TiffStorage:
    page = stack.pages[0]
    flavour = "plain" if stack.series is None else stack.series.kind
    arguments: dict[str, Any] = {"photometric": photometric, "metadata": None}
    if page.samplesperpixel > 1:
        extras = page.samplesperpixel - COLOR_SAMPLES[COLORS[photometric]]
        arguments["planarconfig"] = "contig" if page.axes.endswith("S") else "separate"
        arguments["extrasamples"] = (*page.extrasamples, *[EXTRASAMPLE.UNSPECIFIED] * extras)[:extras]
    if page.compression != COMPRESSION.NONE:
        arguments["compression"] = "lzw" if page.compression == COMPRESSION.LZW else "zlib"
    if page.is_tiled and not (page.tilelength % 16 or page.tilewidth % 16):
        arguments["tile"] = (page.tilelength, page.tilewidth)
    resolution = page.tags.valueof(storage.X_RESOLUTION), page.tags.valueof(storage.Y_RESOLUTION)
    if all(isinstance(ratio, tuple) and len(ratio) == 2 and min(ratio) > 0 for ratio in resolution):
        unit = page.resolutionunit if page.resolutionunit in list(RESUNIT) else RESUNIT.NONE
        arguments |= {"resolution": resolution, "resolutionunit": unit}

    if flavour not in ("plain", "imagej", "ome"):  # vendors' own indexes give way to tifffile's description
        described = (
            (file.shaped_metadata or ())[file.series.index(stack.series)] if flavour == "shaped" else {}
        )
        arguments["metadata"] = {
            key: value for key, value in described.items() if key not in ("shape", "truncated")
        }
        if set(axes) - set("QYXS") and len(described.get("shape", axes)) == len(axes):
            arguments["metadata"]["axes"] = axes
        flavour = "shaped"
    page_tags = []
    for each in stack.pages:
        # A description of the file's structure is written anew; other descriptions are text to keep.
        skipped = (
            {each.description}
            if each.is_ome or each.is_shaped or (each.is_imagej and flavour != "imagej")
            else set()
        )
        tags = [tag for tag in each.tags if tag.code in storage.COPIED]
        page_tags.append(
            [_raw(file, tag) for tag in tags if tag.code != storage.DESCRIPTION or tag.value not in skipped]
        )
    is_display_table = photometric == PHOTOMETRIC.PALETTE and flavour in ("imagej", "ome")
    return TiffStorage(
        axes,
        (page.imagelength, page.imagewidth),
        page_tags,
        arguments,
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


def read_metadata(file: TiffFile, stack: Stack, native: TiffStorage, lost: list[str]) -> Metadata:
    page = stack.pages[0]
    values = {code: value for code, _, _, value in native.page_tags[0]}
    codes = {tag.code for each in stack.pages for tag in each.tags}
    lost = lost + [
        f"TIFF tag {TIFF.TAGS.get(code, code)}" for code in sorted(codes - storage.COPIED - storage.CODING)
    ]

    exif = None
    if codes & _EXIF_SIGNS:
        from denoise.files.formats.tiff.exif_directories import extract

        handle: Any = file.filehandle
        plain = native.flavour == "plain"
        exif = extract(handle, page.offset, file.byteorder, file.is_bigtiff, with_description=plain)
        if exif is None:
            lost.append("EXIF, which is damaged")
        elif "MakerNote" in page.tags.valueof(storage.EXIF, {}):
            lost.append("the MakerNote's place in the file, which some of its readers need")
    names = [name for code, name in _NATIVE_NAMES.items() if code in codes]
    if native.flavour in ("imagej", "ome"):
        names.append(f"{'ImageJ' if native.flavour == 'imagej' else 'OME'} metadata (axes and spacing)")
    elif (native.arguments["metadata"] or {}).keys() - {"axes"} or (
        storage.DESCRIPTION in values and not exif
    ):
        names.append("description")

    dpi = None
    if "resolution" in native.arguments and page.resolutionunit in (2, 3):  # inches or centimetres
        across, down = (dots / length for dots, length in native.arguments["resolution"])
        dpi = (across, down) if page.resolutionunit == 2 else (across * 2.54, down * 2.54)
    xmp = values.get(storage.XMP)
    orientation = page.tags.valueof(storage.ORIENTATION)
    return Metadata(
        values.get(storage.ICC),
        exif,
        xmp,
        dpi,
        read_orientation(None, xmp) if orientation is None else valid_orientation(orientation),
        nodata=float(values[storage.NODATA].rstrip(b"\0").replace(b",", b"."))
        if storage.NODATA in values
        else None,
        native=native,
        native_names=tuple(names),
        lost=tuple(lost),
    )
