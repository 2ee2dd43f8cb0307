"""PNG and animated PNG. libpng codes the pixels, as Pillow cuts 16-bit colour to 8 bits."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np

from denoise.files.exif import PREFIX, read_orientation, with_prefix
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture, without_lone_sample
from denoise.files.previews import clear_xmp

Chunk = tuple[bytes, bytes | memoryview]  # type and content

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP = b"XML:com.adobe.xmp\0"
_INCHES_PER_METRE = 1 / 0.0254
_MAX_INFLATED = 2**26
# Chunks marked as tied to the pixels that stay true after denoising.
_STILL_TRUE = {b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL", b"pCAL"}


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with path.open("rb") as file:
        width, height = struct.unpack(">16xII", file.read(24))
    options.check_size(width * height)
    data = path.read_bytes()
    chunks = list(_split(data))
    metadata = _read_metadata(chunks)
    controls = [struct.unpack(">20xHH2x", content) for kind, content in chunks if kind == b"fcTL"]
    animation = dict(chunks).get(b"acTL")
    if animation is None or len(controls) < 2:
        return [Picture.from_samples(imagecodecs.png_decode(data), metadata=metadata)]

    count, plays = struct.unpack(">II", animation)
    options.check_size(count * width * height)
    if count != len(controls):
        raise ValueError("frames are missing")
    pixels = imagecodecs.apng_decode(data)
    durations = tuple(1000 * numerator / (denominator or 100) for numerator, denominator in controls)
    lost = ("still image shown in place of the animation",) if len(pixels) > count else ()
    metadata = replace(metadata, durations=durations, plays=plays, lost=metadata.lost + lost)
    return [Picture.from_samples(pixels[-count:], frame_axes="T", metadata=metadata)]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        for kind, content in _chunks_of(pictures[0]):
            checksum = zlib.crc32(content, zlib.crc32(kind))
            file.writelines([struct.pack(">I", len(content)), kind, content, struct.pack(">I", checksum)])


def without_previews(chunks: list[Chunk]) -> list[Chunk]:
    """Leave out what may hold a picture: private chunks, and the blocks that ImageMagick stores as text."""
    kept: list[Chunk] = []
    for kind, content in chunks:
        if kind == b"iTXt" and bytes(content).startswith(_XMP):
            kept.append((kind, _XMP + bytes(4) + clear_xmp(_read_xmp(bytes(content)) or b"")))
        elif kind[1:2].isupper() and not bytes(content).startswith((b"Raw profile type", _XMP)):
            kept.append((kind, content))
    return kept


def _split(data: bytes | bytearray) -> Iterator[Chunk]:
    position, kind = len(_SIGNATURE), b""
    while kind != b"IEND" and position < len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if position + 12 + length > len(data):
            raise ValueError("it ends in the middle of a chunk")
        yield kind, memoryview(data)[position + 8 : position + 8 + length]
        position += 12 + length


def _read_metadata(chunks: list[Chunk]) -> Metadata:
    # A lower-case first letter marks a chunk as optional, and a lower-case last one as safe to copy.
    kept = [
        (kind, bytes(content))
        for kind, content in chunks
        if kind in _STILL_TRUE or (kind.isalpha() and kind[:1].islower() and kind[3:].islower())
    ]
    found = dict(kept)
    icc = _inflate(found[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in found else None
    exif, xmp, names = with_prefix(found.get(b"eXIf")), None, []
    for kind, content in kept:
        if kind == b"iTXt" and content.startswith(_XMP):
            xmp = _read_xmp(content)
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            names.append("text fields")
    if b"gAMA" in found and not icc and abs(int.from_bytes(found[b"gAMA"], "big") - 45455) > 500:
        names.append("gamma")
    dpi = None
    if found.get(b"pHYs", b"")[8:] == b"\1":
        across, down = struct.unpack(">IIx", found[b"pHYs"])
        dpi = (across / _INCHES_PER_METRE, down / _INCHES_PER_METRE) if across and down else None
    primaries, transfer = found.get(b"cICP", b"\1\x0d")[:2]
    return Metadata(
        icc,
        exif,
        xmp,
        dpi,
        read_orientation(exif, xmp),
        cicp=None if (primaries, transfer) == (1, 13) else (primaries, transfer),
        native=[chunk for chunk in kept if chunk[0] != b"eXIf"],
        native_names=tuple(names),
        lost=("content credentials",) if any(kind == b"caBX" for kind, _ in chunks) else (),
    )


def _read_xmp(content: bytes) -> bytes | None:
    text = content[len(_XMP) + 2 :].split(b"\0", 2)[-1]
    return _inflate(text) if content[len(_XMP)] else text


def _inflate(data: bytes) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(data, _MAX_INFLATED) or None
    except zlib.error:  # viewers pass over a damaged optional chunk too
        return None


def _metadata_chunks(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.exif:
        yield b"eXIf", metadata.exif.removeprefix(PREFIX)
    if metadata.native is not None:
        yield from metadata.native
        return
    if metadata.cicp:
        yield b"cICP", bytes([*metadata.cicp, 0, 1])
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.xmp:
        yield b"iTXt", _XMP + bytes(4) + metadata.xmp
    if metadata.dpi:
        across, down = (min(round(dots * _INCHES_PER_METRE), 2**31 - 1) for dots in metadata.dpi)
        yield b"pHYs", struct.pack(">IIB", across, down, 1)


def _chunks_of(picture: Picture) -> Iterator[Chunk]:
    """Frames are coded one by one, since the libraries' animation writers merge equal frames."""
    metadata, frames = picture.metadata, picture.frames()
    sequence = iter(range(2**31))
    for index, frame in enumerate(frames):
        pixels = np.ascontiguousarray(without_lone_sample(frame), frame.dtype.newbyteorder("="))
        header, *chunks = _split(imagecodecs.png_encode(pixels, level=4))
        if index == 0:
            yield header
            yield from _metadata_chunks(metadata)
            if len(frames) > 1:
                yield b"acTL", struct.pack(">II", len(frames), metadata.plays)
        if len(frames) > 1:
            seconds = metadata.frame_duration(index) / 1000
            delay = Fraction(seconds).limit_denominator(max(1, int(65535 / max(seconds, 1))))
            yield b"fcTL", struct.pack(">III8xHH2x", next(sequence), *picture.size, *delay.as_integer_ratio())
        for kind, content in chunks:
            if kind == b"IDAT":
                yield (b"fdAT", struct.pack(">I", next(sequence)) + content) if index else (kind, content)
    yield b"IEND", b""
