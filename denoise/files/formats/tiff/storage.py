"""How a picture was stored in its TIFF file, so that it can be stored the same way again."""

import itertools
import re
import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from denoise.files.formats.tiff import ome

Tag = tuple[int | str, int, int, Any]  # code, data type, count and value; bytes are in the file's order

DESCRIPTION, ORIENTATION, XMP, PHOTOSHOP, ICC, NODATA = 270, 274, 700, 34377, 34675, 42113
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
IPTC, GDAL_METADATA = 33723, 42112
EXIF, GPS = 34665, 34853
_IMAGEJ_COUNTS, _IMAGEJ_DATA = 50838, 50839
IMAGEJ = frozenset({_IMAGEJ_COUNTS, _IMAGEJ_DATA})
_IMAGEJ_SHAPES = b"roi ", b"over", b"plot"
GEOREFERENCE = frozenset({33550, 33922, 34264, 34735, 34736, 34737, 50844})
# What EXIF also keeps in its first directory: description, camera, software, date, author, rights, rating.
PHOTO = frozenset({DESCRIPTION, 271, 272, 305, 306, 315, 316, 33432, 18246, 18249, *range(40091, 40096)})
# Tags that are known to hold no file offsets and to stay true after denoising.
COPIED = frozenset(
    {254, 269, ORIENTATION, 285, 286, 287, 297, 301, 318, 319, 332, 333, 334, 336, 337, XMP, IPTC}
    | {PHOTOSHOP, ICC, GDAL_METADATA, NODATA, 50341, *PHOTO, *IMAGEJ, *GEOREFERENCE}
)
# Tags that describe the coding, which the writer sets for itself.
CODING = frozenset(
    {*range(255, 267), 273, 277, 278, 279, 282, 283, 284, 292, 293, 296, 317, 320, *range(322, 331), 338, 339}
    | {347, *range(512, 522), *range(529, 533), 32995, 32996, 32997, 32998, 50674, EXIF, GPS}
)
STATISTICS = frozenset({280, 281, 340, 341})


@dataclass(frozen=True)
class TiffStorage:
    axes: str  # of the stored array, as it is to be understood
    page_tags: list[list[Tag]]  # for each page, or one list for a whole stack
    arguments: dict[str, Any]  # of TiffWriter.write
    byte_order: str = "<"
    flavour: str = "plain"  # or "imagej", "ome" or "shaped"
    shaped: dict[str, Any] | None = None  # what tifffile's description is to say beside the shape
    ome_xml: str | None = None
    colormap: np.ndarray | None = None  # a display table over measured values, or the colours of classes


def without_places(storage: TiffStorage) -> tuple[TiffStorage, list[str]]:
    """Remove what says where things are in the whole picture, or where it is in the world."""
    codes = {tag[0] for tags in storage.page_tags for tag in tags}
    placed = {"georeferencing": GEOREFERENCE, "position on the page": {286, 287}}
    names = [name for name, group in placed.items() if codes & group]
    pages = [
        [tag for tag in tags if all(tag[0] not in group for group in placed.values())]
        for tags in storage.page_tags
    ]
    if (first := _without_imagej_places(pages[0], storage.byte_order)) != pages[0]:
        names.append("ImageJ overlays, selection and origin")
    xml = storage.ome_xml and ome.without_shapes(storage.ome_xml)
    names += ["OME regions of interest"] if xml != storage.ome_xml else []
    return replace(storage, page_tags=[first, *pages[1:]], ome_xml=xml), names


def without_units(storage: TiffStorage) -> tuple[TiffStorage | None, list[str]]:
    """Remove what counts in the stored values, for another depth. None if that runs all through it."""
    if storage.flavour in ("imagej", "ome") or storage.colormap is not None:
        return None, []
    counted = {GDAL_METADATA: "GDAL metadata", 301: "transfer function", 336: "dot range"}
    names = [counted[int(tag[0])] for tags in storage.page_tags for tag in tags if tag[0] in counted]
    pages = [[tag for tag in tags if tag[0] not in counted] for tags in storage.page_tags]
    return replace(storage, page_tags=pages), names


def _without_imagej_places(tags: list[Tag], order: str) -> list[Tag]:
    values = {code: value for code, _, _, value in tags}
    new: dict[int | str, bytes] = {}
    if values.get(DESCRIPTION, b"").startswith(b"ImageJ="):
        new[DESCRIPTION] = re.sub(rb"(?m)^(overlays|[xy]origin)=.*\n", b"", values[DESCRIPTION])
    if values.keys() >= IMAGEJ:
        # The data is a header, which lists kinds of entry and how many there are of each, and the entries.
        sizes = np.frombuffer(values[_IMAGEJ_COUNTS], order + "u4", len(values[_IMAGEJ_COUNTS]) // 4).tolist()
        ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        pieces = (values[_IMAGEJ_DATA][start:stop] for start, stop in ends)
        header = next(pieces, b"")
        kept = [header[:4]]
        for kind, count in struct.iter_unpack(order + "II", header[4 : (len(header) - 4) // 8 * 8 + 4]):
            entries = list(itertools.islice(pieces, count))
            if kind.to_bytes(4) not in _IMAGEJ_SHAPES:
                kept = [kept[0] + struct.pack(order + "II", kind, count), *kept[1:], *entries]
        counts = np.array([len(piece) for piece in kept], order + "u4").tobytes()
        new |= (
            {_IMAGEJ_COUNTS: counts, _IMAGEJ_DATA: b"".join(kept)} if kept[1:] else dict.fromkeys(IMAGEJ, b"")
        )
    return [with_value(tag, new[tag[0]]) if tag[0] in new else tag for tag in tags if new.get(tag[0]) != b""]


def with_value(tag: Tag, value: bytes) -> Tag:
    """A tag of the same type, with other bytes."""
    code, kind, count, old = tag
    return code, kind, len(value) * count // len(old), value
