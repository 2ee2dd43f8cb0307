"""The page of a batch: each picture with its noise, its notices, and a crop before and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from denoise.report.page import MOST_BYTES, compact_uri, pixels_uri, render_page

CROP_SIDE = 256
_SIDES = CROP_SIDE, 192, 160, 128, 96, 64, 48, 32
_TEXT_BYTES = 1200  # of an entry with a few notices
_MARK = b'<meta name="generator" content="denoise index">'


@dataclass(frozen=True)
class Glimpse:
    """Embedded pictures: all of it reduced, and one place at full size."""

    whole: str
    before: str
    after: str


@dataclass(frozen=True)
class Entry:
    name: str
    status: str
    noise: str
    notices: Sequence[str]
    glimpse: Glimpse | None


def make_glimpse(whole: np.ndarray, before: np.ndarray, after: np.ndarray, entries: int) -> Glimpse | None:
    """From 8-bit pictures, cut and compressed until they fit their share of a page of so many `entries`."""
    room = MOST_BYTES // entries - _TEXT_BYTES
    for side, is_lossy in (CROP_SIDE, False), *((side, True) for side in _SIDES):
        reduced = Image.fromarray(whole)
        reduced.thumbnail((side // 2, side // 2))
        top, left = (max(0, length - side) // 2 for length in before.shape[:2])
        crops = (each[top : top + side, left : left + side] for each in (before, after))
        uris = [pixels_uri(crop, lossy=True) if is_lossy else compact_uri(crop) for crop in crops]
        uris.insert(0, pixels_uri(np.asarray(reduced), lossy=True))
        if sum(map(len, uris)) <= room:
            return Glimpse(*uris)
    return None


def index_page(entries: Sequence[Entry], settings: str) -> str:
    return render_page("index.html", title="Denoised pictures", entries=entries, settings=settings)


def is_index(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _MARK in file.read(1000)
    except OSError:
        return False
