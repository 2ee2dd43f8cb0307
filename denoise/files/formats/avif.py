"""AVIF. Pillow handles 8 bits and the metadata; deeper pixels need imagecodecs."""

import io
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from denoise.files.formats import boxes
from denoise.files.formats.pillow import from_array, open_image, photo_metadata, read_frames
from denoise.files.options import ReadOptions
from denoise.files.picture import Picture, without_lone_sample

_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20  # in the third byte of the av1C box
_SPEED = 8


def read(path: Path, options: ReadOptions) -> list[Picture]:
    data = path.read_bytes()
    header = boxes.header(data)
    boxes.check_claimed_sizes(header, options)
    position = boxes.cicp_position(header)
    cicp = boxes.unless_srgb(*struct.unpack_from(">HH", data, position)) if position else None
    flags = data[data.index(b"av1C") + 6]
    with open_image(AvifImageFile, path, options) as image:
        metadata = photo_metadata(image.info, cicp=cicp, lost=boxes.gain_map_loss(header))
        # Only the container turns an AVIF image, and Pillow reports that through EXIF.
        metadata = replace(metadata, orientation=photo_metadata({"exif": metadata.exif}).orientation)
        if not flags & _HIGH_DEPTH:
            return [read_frames(image, image.mode, options, metadata)]
        options.check_size(image.n_frames * image.width * image.height)
        frame_axes = "T" if image.n_frames > 1 else ""
    metadata = replace(metadata, lost=metadata.lost + (("frame timing",) if frame_axes else ()))
    maximum = 4095 if flags & _TWELVE_BITS else 1023
    pixels = imagecodecs.avif_decode(data)
    return [Picture.from_samples(pixels, frame_axes=frame_axes, maximum=maximum, metadata=metadata)]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    encode = _encode_8_bit if picture.pixels.dtype == np.uint8 else _encode_deep
    path.write_bytes(encode(picture, quality or 95))


class _VerbatimExif(Image.Exif):
    """Pillow moves the orientation to the container and writes the rest afresh, which breaks a MakerNote."""

    def __init__(self, block: bytes, orientation: int) -> None:
        super().__init__()
        self.block = block
        self[274] = orientation

    def __bool__(self) -> bool:
        return True

    def tobytes(self, offset: int = 8) -> bytes:
        return self.block


def _encode_8_bit(picture: Picture, quality: int) -> bytearray:
    metadata = picture.metadata
    first, *others = (from_array(frame) for frame in picture.frames())
    settings: dict[str, Any] = {"quality": quality, "speed": _SPEED}
    settings["subsampling"] = "4:0:0" if first.mode == "L" else "4:4:4"
    if picture.alpha is not None:
        settings["advanced"] = {"alpha:lossless": "1"}
    if metadata.exif:
        settings["exif"] = _VerbatimExif(metadata.exif, metadata.orientation)
    if others:
        durations = [round(metadata.frame_duration(index)) for index in range(picture.frame_count)]
        settings |= {"save_all": True, "append_images": others, "duration": durations}
    coded = io.BytesIO()
    first.save(coded, "AVIF", icc_profile=metadata.icc, xmp=metadata.xmp, **settings)
    data = bytearray(coded.getbuffer())
    if metadata.cicp and (position := boxes.cicp_position(boxes.header(coded.getvalue()))):
        struct.pack_into(">HH", data, position, *metadata.cicp)  # Pillow has no option for these
    return data


def _encode_deep(picture: Picture, quality: int) -> bytes | bytearray:
    primaries, transfer = picture.metadata.cicp or (1, 13)
    pixels = picture.pixels.reshape(-1, *picture.pixels.shape[-3:])
    return imagecodecs.avif_encode(
        np.ascontiguousarray(pixels if len(pixels) > 1 else without_lone_sample(pixels[0])),
        level=quality,
        speed=_SPEED,
        bitspersample=picture.white.bit_length(),
        pixelformat="yuv444" if picture.color == "rgb" else "yuv400",
        primaries=primaries,
        transfer=transfer,
    )
