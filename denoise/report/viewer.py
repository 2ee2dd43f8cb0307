"""What the before-and-after viewer in ``templates/viewer.html`` is given."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from denoise.report.page import pixels_uri

Outline = tuple[float, float, float, float]  # left, top, width and height, as fractions of the picture


class Scene(TypedDict):
    name: str
    width: int
    height: int
    pictures: list[dict[str, str]]
    regions: Sequence[Outline]


def make_scene(
    name: str, pictures: Sequence[tuple[str, str, np.ndarray]], *, regions: Sequence[Outline] = ()
) -> Scene:
    """Embed views of one subject, each a name, a caption and 8-bit pixels. The first two open the viewer.

    A scene with `regions` is a reduced preview, and the scenes after it are those regions at full size.
    """
    height, width = pictures[0][2].shape[:2]
    embedded = [
        {"name": title, "caption": caption, "uri": pixels_uri(pixels, lossy=bool(regions))}
        for title, caption, pixels in pictures
    ]
    return Scene(name=name, width=width, height=height, pictures=embedded, regions=regions)
