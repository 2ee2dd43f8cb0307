"""The few facts in an AVIF or HEIC header that the decoders do not report."""

import re
import struct

from denoise.files.options import ReadOptions


def header(data: bytes) -> bytes:
    """The file up to the end of its `meta` box, which describes the images."""
    position = end = 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        if size == 1:
            (size,) = struct.unpack_from(">Q", data, position + 8)
        position += size or len(data) - position
        if kind == b"meta":
            end = position
        elif kind == b"mdat" and position > len(data):  # libheif would drop the metadata at its end unsaid
            raise ValueError("it ends in the middle of its data")
    return data[:end]


def check_claimed_sizes(header: bytes, options: ReadOptions) -> None:
    """The decoders have limits of their own, and call a file beyond them invalid."""
    for extent in re.findall(rb"\0\0\0\x14ispe\0{4}(.{8})", header, re.DOTALL):
        width, height = struct.unpack(">II", extent)
        options.check_size(width * height)


def cicp_position(header: bytes) -> int | None:
    """Where the first image's primaries and transfer curve stand, as two 16-bit numbers."""
    position = header.find(b"colrnclx")
    return None if position < 0 else position + 8


def unless_srgb(primaries: int, transfer: int) -> tuple[int, int] | None:
    """Code 2 is "unspecified", and viewers show the video curves 1 and 6 much like sRGB's 13."""
    return None if primaries in (1, 2) and transfer in (1, 2, 6, 13) else (primaries, transfer)


def gain_map_loss(header: bytes) -> tuple[str, ...]:
    return ("HDR gain map",) if b"tmap" in header or b"hdrgainmap" in header else ()
