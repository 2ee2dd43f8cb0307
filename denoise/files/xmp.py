"""Removing properties from XMP. The rest of the packet stays as it is, byte for byte."""

import re

_BASE64_PICTURE = rb"\s*(?:/9j/|iVBORw0KGgo)"  # how JPEG and PNG begin
_PICTURES = rb"\w+:Thumbnails|\w*GImg:image|GImage:\w+|GDepth:\w+"
# These describe a gain map, a depth map or a video that is stored after the image.
_POINTERS = rb"xmlns:hdrgm|hdrgm:\w+|\w*Container\w*:Directory|Device:\w+|\w+:(?:MotionPhoto|MicroVideo)\w*"


def without_stale(xmp: bytes) -> tuple[bytes, list[str]]:
    """Remove pictures, and pointers to what no output has. Also return the names of what went."""
    names = []
    if re.search(rb":(MotionPhoto|MicroVideo)(=.|>)1", xmp):
        names.append("motion-photo video")
    if re.search(rb"Semantic(=.|>)Depth|\bDevice:\w", xmp):
        names.append("depth map")
    xmp = _without(xmp, _POINTERS)
    cleared = _without(_without(xmp, _PICTURES), rb"\w+:\w+", _BASE64_PICTURE)
    return cleared, names + (["pictures inside XMP"] if cleared != xmp else [])


def without_regions(xmp: bytes) -> bytes:
    """Remove marked faces and the like, whose places count from the whole picture."""
    return _without(xmp, rb"mwg-rs:Regions|MP:RegionInfo|Iptc4xmpExt:ImageRegion|GPano:\w+")


def without_extension(xmp: bytes) -> bytes:
    """Remove the pointer to a JPEG file's second packet."""
    return _without(xmp, rb"\w+:HasExtendedXMP")


def _without(xmp: bytes, names: bytes, value: bytes = b"") -> bytes:
    """Remove the properties, attributes or elements, with such a name and a value that begins so."""
    attribute = rb"\s(?:%b)\s*=\s*(?:\"%b[^\"]*\"|'%b[^']*')" % (names, value, value)
    empty = b"" if value else rb"<(?:%b)(?:\s[^<>]*)?/>|" % names
    element = rb"<(%b)(?:\s[^<>]*)?>%b.*?</\1\s*>" % (names, value)
    return re.sub(attribute + b"|" + empty + element, b"", xmp, flags=re.DOTALL)
