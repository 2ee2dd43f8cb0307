"""Finding damage in a FITS file before anything is decompressed."""

import math
import struct
import zlib

import numpy as np

from denoise.files.errors import UnsupportedError
from denoise.files.formats.fits.units import Unit
from denoise.notices import Notice

_ALL_ONES = 2**32 - 1
_WIDEST_SAMPLE = 8
_TILE_OVERHEAD = 2**10  # A compressed tile may exceed twice its plain size by this many bytes of headers.


def check_sums(units: list[Unit]) -> list[Notice]:
    """Refuse data that fails its DATASUM. A CHECKSUM also covers the header, which people often edit."""
    is_in_doubt = False
    for number, unit in enumerate(units):
        stated = str(unit.get("DATASUM")).strip()
        has_datasum = stated.isdecimal() and int(stated) > 0  # Programs leave 0 or blanks for "unknown".
        if not (has_datasum or str(unit.get("CHECKSUM")).strip(" 0")):
            continue
        head, data, padding = unit.parts()
        if has_datasum and _sum(data, padding) != int(stated):
            remedy = (
                "copy it again or, if a program changed it on purpose, run fitscheck --force --write on it"
            )
            raise UnsupportedError(f"is damaged (the data of HDU {number} fails its DATASUM); {remedy}")
        is_in_doubt |= not has_datasum and _sum(head, data, padding) != _ALL_ONES
    notice = Notice("fails its CHECKSUM, so either its header was edited or its data is damaged")
    return [notice] * is_in_doubt


def _sum(*parts: bytes) -> int:
    """Add up the 32-bit words of consecutive parts, in ones' complement."""
    total, rest = 0, b""
    for part in parts:
        part = rest + part if rest else part
        words = np.frombuffer(part, ">u4", len(part) // 4)
        total, rest = total + int(words.sum(dtype=np.uint64)), part[words.nbytes :]
    return total and (total - 1) % _ALL_ONES + 1


def check_tiles(unit: Unit) -> None:
    """Refuse tiles that hold more than the header says. astropy would unpack them whole first."""
    sides = [
        min(side, unit.get(f"ZTILE{axis}", side if axis == 1 else 1))
        for axis, side in enumerate(unit.shape[::-1], 1)
    ]
    most, method = math.prod(sides) * _WIDEST_SAMPLE, str(unit.get("ZCMPTYPE"))
    count = math.prod(-(-side // tile) for side, tile in zip(unit.shape[::-1], sides, strict=True))
    if unit.get("NAXIS2") > count:
        raise ValueError("it has more tiles than its image")
    columns = unit.columns()
    table = np.frombuffer(unit.data, columns.dtype.newbyteorder(">"), unit.get("NAXIS2"))
    heap = memoryview(unit.data)[unit.get("THEAP", table.nbytes) :]
    for name in (each.name for each in columns if each.format.p_format):
        is_gzip = name.startswith("GZIP") or (name == "COMPRESSED_DATA" and method.startswith("GZIP"))
        for length, start in table[name].tolist():
            tile = heap[start : start + length]
            is_large = length > 2 * most + _TILE_OVERHEAD or (is_gzip and _inflates_beyond(tile, most))
            if length and name == "COMPRESSED_DATA" and method.startswith("HCOMPRESS"):
                is_large |= math.prod(struct.unpack_from(">II", tile, 2)) > math.prod(sides)
            if is_large:
                raise ValueError("a tile holds more than its header says")


def _inflates_beyond(stream: bytes | memoryview, most: int) -> bool:
    """A gzip stream may have several members."""
    while most >= 0 and bytes(stream[:2]).strip(b"\0"):
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        most -= len(inflater.decompress(stream, most + 1))
        stream = inflater.unused_data
    return most < 0
