"""EXIF blocks. They are edited in place, since writing one afresh breaks the offsets inside a MakerNote."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from denoise.files.orientation import valid_orientation

PREFIX = b"Exif\0\0"
_ORIENTATION = 274
_THUMBNAIL_EXTENTS = (513, 514), (273, 279)  # the tags for its offset and length: as a JPEG, or uncompressed
_JPEG = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0\xe1].*?\xff\xda.*?\xff\xd9", re.DOTALL)


def with_prefix(block: bytes | None) -> bytes | None:
    return PREFIX + block.removeprefix(PREFIX) if block else None


def byte_order(tiff: bytes | bytearray) -> str:
    return "<" if tiff[:2] == b"II" else ">"


def entries(tiff: bytes | bytearray, pointer: int = 4) -> Iterator[tuple[int, int]]:
    """Yield the tag and position of each 12-byte entry of the directory whose offset stands at `pointer`."""
    order = byte_order(tiff)
    with suppress(struct.error):  # a block that is cut short still has its first entries
        (start,) = struct.unpack_from(order + "I", tiff, pointer)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for position in range(start + 2, start + 2 + 12 * count, 12) if start else ():
            yield struct.unpack_from(order + "H10x", tiff, position)[0], position


def read_orientation(exif: bytes | None, xmp: bytes | None = None) -> int:
    """The orientation in EXIF or, failing that, in XMP."""
    tiff = (exif or b"").removeprefix(PREFIX)
    if position := dict(entries(tiff)).get(_ORIENTATION):
        return valid_orientation(_number(tiff, position))
    found = re.search(rb"tiff:Orientation(?:=[\"']|>)(\d)", xmp or b"")
    return valid_orientation(int(found[1])) if found else 1


def with_orientation(exif: bytes | None, orientation: int) -> bytes | None:
    """An EXIF block that states `orientation` and is otherwise the same."""
    if read_orientation(exif) == orientation:
        return exif
    tiff = bytearray((exif or b"").removeprefix(PREFIX))
    positions = dict(entries(tiff))
    if not positions:
        tiff = bytearray(b"II*\0\0\0\0\0")
    order = byte_order(tiff)
    table = {tag: tiff[position : position + 12] for tag, position in positions.items()}
    table[_ORIENTATION] = bytearray(struct.pack(order + "HHIH2x", _ORIENTATION, 3, 1, orientation))
    link = tiff[max(positions.values()) + 12 :][:4] if positions else b""
    # The first directory moves to the end, where it can grow while all that it points to stays put.
    tiff += bytes(len(tiff) % 2)
    struct.pack_into(order + "I", tiff, 4, len(tiff))
    tiff += struct.pack(order + "H", len(table)) + b"".join(table[tag] for tag in sorted(table))
    return PREFIX + tiff + link.ljust(4, b"\0")


def without_thumbnail(exif: bytes | None) -> bytes | None:
    """Erase the thumbnail and a MakerNote's previews, which in a crop would give away the rest."""
    if not exif:
        return exif
    tiff = bytearray(exif.removeprefix(PREFIX))
    link = max((position for _, position in entries(tiff)), default=len(tiff)) + 12
    thumbnail = dict(entries(tiff, link))
    for offset, length in _THUMBNAIL_EXTENTS:
        if {offset, length} <= thumbnail.keys():
            start = _number(tiff, thumbnail[offset])
            region = slice(start, start + _number(tiff, thumbnail[length]))
            tiff[region] = bytes(len(tiff[region]))
            tiff[link : link + 4] = bytes(4)
    return PREFIX + _JPEG.sub(lambda found: bytes(len(found[0])), tiff)


def _number(tiff: bytes | bytearray, position: int) -> int:
    order = byte_order(tiff)
    is_short = struct.unpack_from(order + "H", tiff, position + 2)[0] == 3
    return struct.unpack_from(order + ("H" if is_short else "I"), tiff, position + 8)[0]
