"""The strengths that a photo's page offers: as many as it has room for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from denoise.report.display import Window
from denoise.report.page import compact_uri

# The most useful first. Each adds a row or a column to the table of looks.
_OFFERS = (("luma", 1), ("color", 1), ("luma", 0.5), ("color", 2), ("luma", 0), ("luma", 1.5), ("color", 0.5),
           ("luma", 0.75))  # fmt: skip


@dataclass(frozen=True)
class Choices:
    """How to get other looks of a photo. Each function takes the strengths for luma and for colour."""

    own: tuple[float, float]
    has_color: bool
    draw: Callable[[float, float, Window], np.ndarray]  # a window of the upright photo, in its units
    command: Callable[[float, float], str]
    note: str = ""


def offer_looks(
    choices: Choices, windows: list[Window], to_8_bit: Callable[[np.ndarray], np.ndarray], room: int
) -> dict[str, Any] | None:
    """What ``templates/looks.html`` reads, in `room` bytes. None if there is no room for a choice."""
    strengths = {"luma": [choices.own[0]], "color": [choices.own[1]]}
    looks: dict[tuple[float, float], list[str]] = {}
    for kind, strength in _OFFERS:
        if strength in strengths[kind] or (kind == "color" and not choices.has_color):
            continue
        wider = strengths | {kind: sorted([*strengths[kind], strength])}
        new = [
            (luma, color) for luma in wider["luma"] for color in wider["color"] if (luma, color) not in looks
        ]
        drawn = {look: [compact_uri(to_8_bit(choices.draw(*look, each))) for each in windows] for look in new}
        if (room := room - sum(len(uri) for uris in drawn.values() for uri in uris)) < 0:
            break
        strengths, looks = wider, looks | drawn
    if not looks:
        return None
    table = [
        [
            {"command": choices.command(luma, color), "uris": looks[luma, color]}
            for color in strengths["color"]
        ]
        for luma in strengths["luma"]
    ]
    own = dict(zip(strengths, choices.own, strict=True))
    return {"strengths": strengths, "own": own, "table": table, "note": choices.note}
