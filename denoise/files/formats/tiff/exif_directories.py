"""Moving EXIF between a TIFF file's directories and a block of its own. tifffile cannot write it."""

import io
import struct
from typing import IO, Any

import tifftools
from tifffile import TIFF
from tifftools.tifftools import read_ifd, write_ifd

from denoise.files.exif import PREFIX, byte_order, entries, thumbnail_place
from denoise.files.formats.tiff.storage import (
    CODING,
    DESCRIPTION,
    EXIF,
    GPS,
    ORIENTATION,
    PHOTO,
    RESOLUTION_UNIT,
    X_RESOLUTION,
    Y_RESOLUTION,
    Tag,
)

Directory = dict[str, Any]  # as tifftools has them

_FIRST_DIRECTORY = PHOTO | {X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT}
_SUB_PAGES, _INTEROPERABILITY = 330, 40965
_ASCII, _LONG, _LONG8 = 2, 4, 16


class _BoundedReader:
    """Ends the read of a directory that links to itself, which tifftools would follow for ever."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file, self.seek, self.tell = file, file.seek, file.tell
        self.allowance = 2**26 + size

    def read(self, size: int) -> bytes:
        self.allowance -= max(size, 1024)
        if self.allowance < 0:
            raise ValueError("the EXIF directories do not end")
        return self.file.read(size)


def extract(
    file: IO[bytes], offset: int, order: str, bigtiff: bool, *, with_description: bool
) -> bytes | None:
    """Build an EXIF block from the page at `offset`, or None if that is damaged."""
    page = _read(file, offset, order, bigtiff)
    if page is None:
        return None
    if not with_description:
        page["tags"].pop(DESCRIPTION, None)
    block = io.BytesIO()
    tifftools.write_tiff([page], block, bigEndian=order == ">", bigtiff=False)
    return PREFIX + block.getvalue()


def parse(exif: bytes) -> tuple[list[Tag], dict[int, Directory]]:
    """Split an EXIF block into tags for a page and the directories that hang from it."""
    block = exif.removeprefix(PREFIX)
    order = byte_order(block)
    page = _read(io.BytesIO(block), struct.unpack_from(order + "I", block.ljust(8), 4)[0], order, False)
    tags: list[Tag] = []
    directories = {}
    for code, tag in (page["tags"] if page else {}).items():
        if "ifds" in tag:
            directories[code] = tag["ifds"][0][0]
        elif tag["datatype"] == _ASCII and isinstance(tag["data"], str):
            tags.append((code, _ASCII, 0, tag["data"].encode()))
        else:
            tags.append((code, tag["datatype"], tag["count"], tag["data"]))
    return tags, directories


def unplaced(exif: bytes) -> list[str]:
    """Name what a page cannot take from an EXIF block."""
    codes = (
        {code for code, _ in entries(exif.removeprefix(PREFIX))} - _FIRST_DIRECTORY - CODING - {ORIENTATION}
    )
    names = [f"EXIF tag {TIFF.TAGS.get(code, str(code))}" for code in sorted(codes)]
    return names + (["thumbnail"] if thumbnail_place(exif) else [])


def link(code: int, bigtiff: bool, offset: int = 16) -> Tag:
    """A tag that points to a directory. By default it holds any valid offset, until `append` fills it in.

    tifffile refuses these tags by number, but takes them by name.
    """
    return {EXIF: "ExifTag", GPS: "GPSTag"}[code], _LONG8 if bigtiff else _LONG, 1, offset


def append(
    file: IO[bytes], position: int, code: int, directory: Directory, order: str, bigtiff: bool
) -> None:
    """Add a directory at the end of a finished file, and write its offset at `position`."""
    file.seek(0, io.SEEK_END)
    write_ifd(file, file, order, bigtiff, directory, position, tifftools.Tag[code].tagset)


def read_page(file: IO[bytes], offset: int, order: str, bigtiff: bool) -> tuple[Directory | None, int]:
    """The directory at `offset` with those that hang from it, unless it is damaged, and the next offset."""
    info = {"endianPack": order, "bigEndian": order == ">", "bigtiff": bigtiff, "path_or_fobj": io.BytesIO()}
    file.seek(0, io.SEEK_END)
    info["size"] = file.tell()
    found: list[Directory] = []
    try:
        following = read_ifd(_BoundedReader(file, file.tell()), info, offset, found)
    except (ValueError, struct.error, RecursionError, TypeError, tifftools.TifftoolsError):
        return None, 0
    return (_pruned(found[0]), following) if found else (None, 0)


def _read(file: IO[bytes], offset: int, order: str, bigtiff: bool) -> Directory | None:
    page, kept = read_page(file, offset, order, bigtiff)[0], _FIRST_DIRECTORY | {EXIF, GPS}
    return page and page | {"tags": {code: tag for code, tag in page["tags"].items() if code in kept}}


def _pruned(directory: Directory) -> Directory:
    """Remove the tags and links that could not be read."""
    tags = {}
    for code, tag in directory["tags"].items():
        if code in (EXIF, GPS, _INTEROPERABILITY):
            if tag.get("ifds") and tag["ifds"][0]:
                tags[code] = tag | {"ifds": [[_pruned(tag["ifds"][0][0])]]}
        elif code == _SUB_PAGES and "ifds" in tag:
            tags[code] = tag | {"ifds": [[_pruned(each) for each in chain] for chain in tag["ifds"]]}
        elif "data" in tag and "ifds" not in tag:
            tags[code] = tag
    return directory | {"tags": tags}
