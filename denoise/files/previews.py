"""Removing the small copies of a picture from its metadata. In a crop they would give away the rest."""

import re
import struct
from dataclasses import replace

from denoise.files.exif import without_thumbnail
from denoise.files.picture import Picture
from denoise.files.table import Format

# Adobe's thumbnails, and the pictures that Google's camera keeps beside the main one.
_IMAGES = rb"(?:\w+:Thumbnails|\w*GImg:image|GImage:\w+|GDepth:\w+|xmpNote:HasExtendedXMP)"
_XMP_IMAGES = re.compile(
    rb"\s%b\s*=\s*(?:\"[^\"]*\"|'[^']*')|<%b\b[^<>]*/>|<(%b)\b[^<>]*>.*?</\1\s*>" % ((_IMAGES,) * 3),
    re.DOTALL,
)
# The thumbnails of Photoshop 4 and of later versions, and copies of EXIF and XMP, which have their own.
_PHOTOSHOP_IMAGES = {1033, 1036, 1058, 1059, 1060}


def without_previews(picture: Picture, format: Format) -> Picture:
    """`format` is the one that the picture was read from."""
    metadata = picture.metadata
    native = metadata.native
    if native and (clear := getattr(format.codec(), "without_previews", None)):
        native = clear(native)
    xmp = metadata.xmp and clear_xmp(metadata.xmp)
    return replace(
        picture, metadata=replace(metadata, exif=without_thumbnail(metadata.exif), xmp=xmp, native=native)
    )


def clear_xmp(xmp: bytes) -> bytes:
    return _XMP_IMAGES.sub(b"", xmp)


def clear_photoshop(resources: bytes) -> bytes:
    """Keep the image resources that are whole and hold no picture."""
    kept, start = [], 0
    while start + 12 <= len(resources):
        code, name_length = struct.unpack_from(">HB", resources, start + 4)
        body = start + 12 + name_length // 2 * 2  # the name and its length byte are padded to an even size
        size = int.from_bytes(resources[body - 4 : body], "big")
        if body + size > len(resources):
            break
        end = body + size + size % 2
        if code not in _PHOTOSHOP_IMAGES:
            kept.append(resources[start:end])
        start = end
    return b"".join(kept)
