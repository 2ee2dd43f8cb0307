"""BMP."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from denoise.files import accounting
from denoise.files.atomic import CheckedFile
from denoise.files.formats.pillow import from_array, open_image, read_class_map, to_array
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture

_RUN_LENGTHS = 1, 2
_CALIBRATED, _LINKED, _EMBEDDED = bytes(4), b"KNIL", b"DEBM"  # kinds of colour space; the words are reversed


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with open_image(BmpImageFile, path, options) as image, path.open("rb") as file:
        dpi = image.info.get("dpi", (0, 0))
        metadata = replace(_read_metadata(file, *image.size), dpi=dpi if min(dpi) > 0 else None)
        mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        classes = read_class_map(image, options, metadata)
        return [classes or Picture.from_samples(to_array(image, mode), metadata=metadata)]


def _read_metadata(file: IO[bytes], width: int, height: int) -> Metadata:
    start, length = struct.unpack("<10xII", file.read(18))
    header = (bytes(4) + file.read(length - 4)).ljust(124, b"\0")
    bits, compression, size = struct.unpack_from("<HII", header, 10 if length == 12 else 14)
    end = start + (size if compression in _RUN_LENGTHS else (width * bits + 31) // 32 * 4 * height)
    space, icc = header[56:60], None
    if space in (_EMBEDDED, _LINKED):
        offset, size = struct.unpack_from("<II", header, 112)
        file.seek(14 + offset)
        icc, end = file.read(min(size, 2**26)) if space == _EMBEDDED else None, max(end, 14 + offset + size)
    lost = accounting.trailer(file, end)
    if space == _LINKED or (space == _CALIBRATED and any(header[60:108])):
        lost.append("colour calibration")
    return Metadata(icc, lost=tuple(lost))


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    frame, dpi = picture.frames()[0], picture.metadata.dpi or (0, 0)
    if picture.alpha is None:
        with CheckedFile(path) as file:
            from_array(frame).save(file, "BMP", dpi=dpi)
    else:  # Pillow's header does not declare alpha, so readers would ignore it
        rgba = np.ascontiguousarray(frame if picture.color == "rgb" else frame[..., [0, 0, 0, 1]])
        path.write_bytes(imagecodecs.bmp_encode(rgba, ppm=round(dpi[0] / 0.0254)))
