"""How a picture was stored in its TIFF file, so that it can be stored the same way again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from denoise.files.previews import clear_photoshop, clear_xmp

Tag = tuple[int | str, int, int, Any]  # code, data type, count and value; bytes are in the file's order

DESCRIPTION, ORIENTATION, XMP, PHOTOSHOP, ICC, NODATA = 270, 274, 700, 34377, 34675, 42113
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
_BYTE = 1
EXIF, GPS = 34665, 34853
IMAGEJ = frozenset({50838, 50839})
GEOREFERENCE = frozenset({33550, 33922, 34264, 34735, 34736, 34737, 50844})
# What EXIF also keeps in its first directory: description, camera, software, date, author, rights, rating.
PHOTO = frozenset({DESCRIPTION, 271, 272, 305, 306, 315, 316, 33432, 18246, 18249, *range(40091, 40096)})
# Tags that are known to hold no file offsets and to stay true after denoising.
COPIED = frozenset(
    {254, 269, ORIENTATION, 285, 286, 287, 297, 301, 318, 319, 332, 333, 334, 336, 337, XMP, 33723}
    | {PHOTOSHOP, ICC, 42112, NODATA, 50341, *PHOTO, *IMAGEJ, *GEOREFERENCE}
)
# Tags that describe the coding, which the writer sets for itself.
CODING = frozenset(
    {*range(255, 267), 273, *range(277, 285), 292, 293, 296, 317, 320, *range(322, 331), *range(338, 342)}
    | {347, *range(512, 522), *range(529, 533), 32995, 32996, 32997, 32998, EXIF, GPS}
)


@dataclass(frozen=True)
class TiffStorage:
    axes: str  # of the stored array, as it is to be understood
    page_size: tuple[int, int]  # height and width
    page_tags: list[list[Tag]]  # for each page, or one list for a whole stack
    arguments: dict[str, Any]  # of TiffWriter.write
    byte_order: str = "<"
    flavour: str = "plain"  # or "imagej", "ome" or "shaped"
    ome_xml: str | None = None
    colormap: np.ndarray | None = None  # a display table over measured values


def without_previews(storage: TiffStorage) -> TiffStorage:
    def clear(tag: Tag) -> Tag:
        code, _, _, value = tag
        if code not in (XMP, PHOTOSHOP):
            return tag
        value = clear_xmp(value) if code == XMP else clear_photoshop(value)
        return code, _BYTE, len(value), value

    return replace(
        storage, page_tags=[[tag for tag in map(clear, tags) if tag[2]] for tags in storage.page_tags]
    )
