"""Writing a negative as a DNG: a preview with the photograph's tags, and under it the raw data."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import imagecodecs
import numpy as np
from tifffile import TiffFile, TiffWriter

from denoise.files.formats.raw.negative import CORRECTIONS, Negative
from denoise.files.formats.raw.tags import CFA, LINEAR_RAW, LONG, codes
from denoise.files.formats.tiff import exif_directories

_TILE = 256
_OF_RAW_DATA = codes(
    "CFARepeatPatternDim CFAPattern CFAPlaneColor CFALayout BlackLevelRepeatDim BlackLevel BlackLevelDeltaH "
    "BlackLevelDeltaV WhiteLevel DefaultScale BestQualityScale DefaultCropOrigin DefaultCropSize "
    "DefaultUserCrop ActiveArea MaskedAreas BayerGreenSplit ChromaBlurRadius AntiAliasStrength NoiseProfile "
    "NoiseReductionApplied " + " ".join(name for name in CORRECTIONS if name != "ProfileGainTableMap2")
)
_PLAIN: dict[str, Any] = {"software": False, "metadata": None}


def as_dng(negative: Negative, preview: np.ndarray) -> memoryview:
    """`preview` is 8-bit sRGB or grey, as stored."""
    file, general = io.BytesIO(), negative.tags.without(_OF_RAW_DATA)
    links = {code: each["ifds"][0][0] for code, each in general.fields.items() if "ifds" in each}
    tags = [*general.for_tifffile(), *((*exif_directories.link(code, bigtiff=False), True) for code in links)]
    with TiffWriter(file, byteorder="<") as writer:
        writer.write(
            preview, photometric="rgb" if preview.ndim == 3 else "minisblack", subfiletype=1, subifds=1,
            compression="jpeg", compressionargs={"level": 90}, rowsperstrip=2**16, extratags=tags, **_PLAIN,
        )  # fmt: skip
        tags = list(negative.tags.only(_OF_RAW_DATA).for_tifffile())
        writer.write(extratags=tags, **_layout(negative) | _compressed(negative))
    with _reopened(file, negative) as written:
        first = written.pages.first.tags
        first["SubIFDs"].overwrite(first["SubIFDs"].value, dtype=LONG)  # ExifTool warns of tifffile's type.
        for code, linked in links.items():
            exif_directories.append(file, first[code].offset + 8, code, linked, "<", bigtiff=False)
    return file.getbuffer()


def as_bare_dng(negative: Negative) -> io.BytesIO:
    """The quickest DNG that LibRaw develops alike: no preview, no links and no compression."""
    file = io.BytesIO()
    with TiffWriter(file) as writer:
        writer.write(extratags=list(negative.tags.for_tifffile()), **_layout(negative))
    with _reopened(file, negative):
        file.seek(0)
    return file


@contextmanager
def _reopened(file: io.BytesIO, negative: Negative) -> Iterator[TiffFile]:
    """The file, with monochrome data called what it is. tifffile writes LinearRaw only in three colours."""
    file.seek(0)
    with TiffFile(file) as written:
        if not negative.is_mosaic:
            first = written.pages.first
            (first.pages or [first])[0].aspage().tags["PhotometricInterpretation"].overwrite(LINEAR_RAW)
        yield written


def _layout(negative: Negative) -> dict[str, Any]:
    if negative.values.shape[2] == 1:
        return {"data": negative.values[..., 0], "photometric": CFA, **_PLAIN}
    return {"data": negative.values, "photometric": LINEAR_RAW, "planarconfig": "contig", **_PLAIN}


def _compressed(negative: Negative) -> dict[str, Any]:
    """A DNG allows Deflate only for floats, and lossless JPEG only for integers."""
    values = negative.values
    # LibRaw garbles tiles that are larger than the image, and JPEG tiles that are exactly half as wide.
    if values.dtype.kind == "f":
        coding = {"tile": (_TILE, _TILE), "compression": "adobe_deflate", "predictor": 3}
        return coding if min(values.shape[:2]) >= _TILE else {}
    width = min(_TILE, values.shape[1] // 16 * 16)
    width -= 16 * (2 * width == values.shape[1])
    return {
        "data": _tiles(negative, width), "shape": _layout(negative)["data"].shape, "dtype": values.dtype,
        "tile": (_TILE, width), "bitspersample": 16,
        "compression": "jpeg", "compressionargs": {"lossless": True},
    }  # fmt: skip


def _tiles(negative: Negative, width: int) -> Iterator[bytes]:
    values = negative.values
    space: dict[str, Any] = {"colorspace": "RGB", "outcolorspace": "RGB"} if values.shape[2] == 3 else {}
    for top in range(0, values.shape[0], _TILE):
        for left in range(0, values.shape[1], width):
            tile = values[top : top + _TILE, left : left + width]
            tile = np.pad(tile, [(0, _TILE - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)])
            # As two components, a mosaic's photosites are each predicted from the last of their own colour.
            tile = tile.reshape(_TILE, width // negative.step, -1)
            yield bytes(imagecodecs.jpeg8_encode(tile, lossless=True, predictor=1, bitspersample=16, **space))
