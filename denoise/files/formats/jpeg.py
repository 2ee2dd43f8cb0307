"""JPEG and MPO. Pillow codes the pixels; the metadata segments are carried over as they are."""

import io
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import JpegImagePlugin

from denoise.files.exif import PREFIX
from denoise.files.formats import mpo
from denoise.files.formats.pillow import from_array, open_image, photo_metadata, to_array
from denoise.files.options import ReadOptions
from denoise.files.picture import Color, Metadata, Picture
from denoise.files.previews import clear_photoshop, clear_xmp

Segment = tuple[int, bytes]  # the marker's second byte, and the content

_APP0, _APP1, _APP11, _APP13, _APP14, _COMMENT = 0xE0, 0xE1, 0xEB, 0xED, 0xEE, 0xFE
_SEGMENT_LIMIT = 65533
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496"
_GAIN_MAP_SIGNS = (b"hdrgm:", b"HDRGainMap", _ISO_GAIN_MAP)
_COLORS: dict[str, Color] = {"L": "grey", "RGB": "rgb", "CMYK": "cmyk"}
_NATIVE_NAMES = {_APP13: "IPTC and Photoshop data", _COMMENT: "comment"}
# The XMP properties that describe a gain map or a video stored after the image.
_APPENDED = rb"(?:hdrgm:\w+|G?Container:Directory|G?Camera:(?:MotionPhoto|MicroVideo)\w*)"
_APPENDED_XMP = re.compile(
    rb"\s(?:xmlns:hdrgm|%b)=(?:\"[^\"]*\"|'[^']*')|<(%b)\b[^<>]*>.*?</\1>" % (_APPENDED, _APPENDED), re.DOTALL
)


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with open_image(JpegImagePlugin.jpeg_factory, path, options) as image:
        views, lost = _find_views(image)
    # Opened afresh, since Pillow keeps a later image's metadata when it seeks back.
    with open_image(JpegImagePlugin.jpeg_factory, path, options) as image:
        options.check_size(len(views) * image.width * image.height)
        pictures = []
        for index in views:
            image.seek(index)
            metadata = _read_metadata(image, lost, views)
            pictures.append(Picture(to_array(image, image.mode), _COLORS[image.mode], metadata=metadata))
        return pictures


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    parts = [_encode(picture, quality) for picture in pictures]
    if len(parts) > 1:
        mpo.set_extents(parts[0][0], [len(head) + len(body) for head, body in parts])
    with path.open("wb") as file:
        for part in parts:
            file.writelines(part)


def without_previews(segments: list[Segment]) -> list[Segment]:
    """Keep only the segments that are known to hold no picture. Makers put previews in many kinds."""
    kept = []
    for marker, content in segments:
        if content.startswith(b"JFIF\0"):
            kept.append((marker, content[:12] + bytes(2)))  # ends with the thumbnail's width and height
        elif content.startswith(_XMP):
            kept.append((marker, clear_xmp(content)))
        elif marker == _COMMENT or content.startswith((b"ICC_PROFILE\0", mpo.SIGNATURE)):
            kept.append((marker, content))
    # A resource may run on from one segment into the next.
    pieces = (content.removeprefix(_PHOTOSHOP) for _, content in segments if content.startswith(_PHOTOSHOP))
    resources, step = clear_photoshop(b"".join(pieces)), _SEGMENT_LIMIT - len(_PHOTOSHOP)
    return kept + [(_APP13, _PHOTOSHOP + resources[at : at + step]) for at in range(0, len(resources), step)]


def _find_views(image: Any) -> tuple[list[int], list[str]]:
    """Tell a stereo or multi-angle file's views from previews, gain maps and depth maps."""
    views, lost = [0], []
    first = image.size, image.mode
    if _is_gain_map(image):
        lost.append("HDR gain map")
    if re.search(rb"Camera:(MotionPhoto|MicroVideo)(=.|>)1", image.info.get("xmp", b"")):
        lost.append("motion-photo video")
    for index in range(1, getattr(image, "n_frames", 1)):
        kind = image.mpinfo[0xB002][index]["Attribute"]["MPType"]
        if kind.startswith("Large Thumbnail"):  # not opened: editors often strip it and leave its entry
            lost.append("embedded preview")
            continue
        try:
            image.seek(index)
        except (ValueError, SyntaxError, OSError):
            if kind.startswith("Multi-Frame"):
                raise
            lost.append("a further image, which is damaged or missing")
            continue
        if _is_gain_map(image):
            lost.append("HDR gain map")
        elif (image.size, image.mode) == first:
            views.append(index)
        else:
            lost.append("auxiliary image")
    return views, lost


def _is_gain_map(image: Any) -> bool:
    return any(sign in content for _, content in image.applist for sign in _GAIN_MAP_SIGNS)


def _read_metadata(image: Any, lost: list[str], views: list[int]) -> Metadata:
    segments: list[Segment] = []
    for name, content in image.applist:
        marker = _COMMENT if name == "COM" else _APP0 + int(name[3:])
        if marker == _APP11 and content.startswith(b"JP"):  # signed over the old pixels
            lost = [*lost, "content credentials"]
        elif content.startswith(mpo.SIGNATURE):
            if len(views) > 1:
                segments.append((marker, mpo.with_views(content, views)))
        elif content.startswith(_XMP):
            segments.append((marker, _APPENDED_XMP.sub(b"", content)))
        elif not (marker == _APP14 or content.startswith((PREFIX, _ISO_GAIN_MAP))):
            segments.append((marker, content))
    # Without a unit in the JFIF segment, Pillow's dpi is a guess or a copy of what EXIF says.
    dpi = image.info["dpi"] if image.info.get("jfif_unit") in (1, 2) else None
    names = tuple(_NATIVE_NAMES[marker] for marker, _ in segments if marker in _NATIVE_NAMES)
    metadata = photo_metadata(image.info, dpi=dpi, native=segments, native_names=names, lost=tuple(lost))
    return replace(metadata, xmp=metadata.xmp and _APPENDED_XMP.sub(b"", metadata.xmp))


def _encode(picture: Picture, quality: int | None) -> tuple[bytearray, memoryview]:
    """Return one image's metadata and its coded pixels."""
    metadata = picture.metadata
    image = from_array(picture.frames()[0], "CMYK" if picture.color == "cmyk" else None)
    settings: dict[str, Any] = {"quality": quality or 95, "subsampling": 0}
    if metadata.native is None:
        settings |= {"icc_profile": metadata.icc, "xmp": metadata.xmp}
        if metadata.dpi and max(metadata.dpi) < 65535:
            settings["dpi"] = metadata.dpi
    coded = io.BytesIO()
    image.save(coded, "JPEG", **settings)

    body = coded.getbuffer()[2:]
    segments: list[Segment] = list(metadata.native or [])
    if body[1] == _APP0:  # the encoder's own JFIF segment, which a camera's file does not have
        end = 2 + int.from_bytes(body[2:4], "big")
        if metadata.native is None:
            segments.append((_APP0, bytes(body[4:end])))
        body = body[end:]
    exif, step = (metadata.exif or b"").removeprefix(PREFIX), _SEGMENT_LIMIT - len(PREFIX)
    ordered = [segment for segment in segments if segment[0] == _APP0]
    ordered += [(_APP1, PREFIX + exif[start : start + step]) for start in range(0, len(exif), step)]
    ordered += [segment for segment in segments if segment[0] != _APP0]
    head = b"".join(
        struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content for marker, content in ordered
    )
    return bytearray(b"\xff\xd8" + head), body
