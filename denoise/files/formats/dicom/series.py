"""Putting slices in order, be they the files of a series or the frames of one file."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from denoise.files.formats.dicom.datasets import (
    discreetly,
    frame_count,
    is_image,
    numbers,
    of_frame,
    read_file,
)
from denoise.files.formats.dicom.values import value_type

_SAME_PLACE = 0.01  # Slices that lie closer than this many millimetres are repeats.
_SAME_DIRECTION = 1e-3  # Direction cosines are stored with few digits, which differ from slice to slice.
# Slices that differ in any of these show different things, even within one series.
_KIND = (
    "SeriesInstanceUID", "SOPClassUID", "FrameOfReferenceUID", "Rows", "Columns", "SamplesPerPixel",
    "PhotometricInterpretation", "BitsAllocated", "PixelRepresentation", "ImageType", "EchoNumbers",
)  # fmt: skip


class Slice(NamedTuple):
    kind: Hashable
    orientation: np.ndarray
    """The directions of its rows and of its columns."""
    depth: float
    """How far it lies along its normal."""
    time: tuple[float, ...]
    """This orders the slices that lie in one place."""


class Volume(NamedTuple):
    indexes: np.ndarray
    """Which slice lies at each place of the `axes`."""
    axes: str


def slice_of(path: Path) -> tuple[bool, Slice | None]:
    """Say whether a file is an image and, if that is a single slice with a place, where it lies."""
    try:
        with discreetly():
            dataset = read_file(path, with_pixels=False)
            if not is_image(dataset):
                return False, None
            is_slice = frame_count(dataset) == 1 and dataset.get("SeriesInstanceUID")
            kind = *(str(dataset.get(keyword)) for keyword in _KIND), value_type(dataset)
            return True, _slice(dataset, 0, kind) if is_slice else None
    except (ValueError, OSError):  # Reading it will say what is wrong.
        return True, None


def _slice(dataset: Any, frame: int, kind: Hashable) -> Slice | None:
    position = numbers(of_frame(dataset, frame, "PlanePositionSequence"), "ImagePositionPatient", 3)
    orientation = numbers(of_frame(dataset, frame, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    if position is None or orientation is None:
        return None
    times = (
        numbers(dataset, each, 1)
        for each in ("TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")
    )
    depth = float(np.cross(orientation[:3], orientation[3:]) @ position)
    return Slice(kind, orientation, depth, tuple(0 if each is None else each[0] for each in times))


def arrange(slices: Sequence[Slice]) -> Iterator[Volume]:
    """Sort slices into volumes. If all places were taken equally often, the repeats count as time."""
    groups: dict[Hashable, list[list[int]]] = defaultdict(list)
    for index, each in enumerate(slices):
        for group in groups[each.kind]:
            if np.abs(slices[group[0]].orientation - each.orientation).max() < _SAME_DIRECTION:
                group.append(index)
                break
        else:
            groups[each.kind].append([index])
    for group in (group for of_kind in groups.values() for group in of_kind):
        group.sort(key=lambda index: slices[index].depth)
        breaks = np.flatnonzero(np.diff([slices[index].depth for index in group]) > _SAME_PLACE) + 1
        places = [
            sorted(each.tolist(), key=lambda index: slices[index].time) for each in np.split(group, breaks)
        ]
        repeats = max(map(len, places))
        if repeats > 1 and all(len(place) == repeats for place in places):
            yield Volume(np.transpose(places), "TZ") if len(places) > 1 else Volume(np.array(places[0]), "T")
            continue
        for repeat in range(repeats):
            yield Volume(np.array([place[repeat] for place in places if len(place) > repeat]), "Z")


def arrange_frames(dataset: Any) -> Volume:
    """Order the frames of one file. Those that do not make up one volume stay a plain run."""
    count = frame_count(dataset)
    if count == 1:
        return Volume(np.array(0), "")
    if "PerFrameFunctionalGroupsSequence" in dataset:
        slices = [each for frame in range(count) if (each := _slice(dataset, frame, None))]
        if len(slices) == count and len(volumes := list(arrange(slices))) == 1:
            return volumes[0]
    # Nuclear medicine numbers the slices of a reconstruction, and gives them no places.
    is_tomogram = dataset.get("NumberOfSlices") == count and "SliceVector" in dataset
    return Volume(np.arange(count), "Z" if is_tomogram else "T")
