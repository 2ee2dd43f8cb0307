"""Parsing a DICOM file with bounded memory, and looking up what it says of each frame."""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset, read_preamble

from denoise.files.errors import UnsupportedError
from denoise.files.quiet import ignoring_warnings
from denoise.notices import InputError

_MOST_INFLATED = 2**26  # pydicom inflates a deflated file whole, before any size is known.
_META_GROUP = 2
_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)


class DamageError(ValueError):
    """A fault in our own words, which quote nothing from the file."""


@contextmanager
def discreetly() -> Iterator[None]:
    """Hide pydicom's warnings, and the words of its errors. Both quote the values that they are about."""
    try:
        with ignoring_warnings():
            yield
    except (InputError, DamageError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DamageError("its data does not follow the standard") from None


def read_file(path: Path, *, with_pixels: bool) -> Any:
    # Unlike a file, a map makes no room for bytes that an element claims and the file does not have.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        stream: Any = data
        read_preamble(stream, force=True)
        meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != _META_GROUP)
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            _check_inflation(stream.read())
        stream.seek(0)
        dataset = dcmread(stream, force=True, stop_before_pixels=not with_pixels)
    if any(dataset.get_item(tag).VR is None for tag in dataset.keys()):  # noqa: SIM118 - It would parse them.
        # Some files are in implicit VR against their own header, and can only be written back so.
        dataset.set_original_encoding(True, True, dataset.original_character_set)
    dataset.buffer = None  # The map is closed, and could not be copied.
    return dataset


def _check_inflation(data: bytes) -> None:
    if len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, _MOST_INFLATED + 1)) > _MOST_INFLATED:
        problem = f"is deflated as a whole, and unpacks to over {_MOST_INFLATED >> 20} MiB"
        raise UnsupportedError(f"{problem}; unpack it first, as with dcmconv +te")


def syntax_of(dataset: Any) -> uid.UID:
    """A file without a header of its own shows its encoding only in its elements."""
    is_implicit, is_little = dataset.original_encoding
    plain = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
    return dataset.file_meta.get("TransferSyntaxUID") or (
        uid.ImplicitVRLittleEndian if is_implicit else plain
    )


def class_name(dataset: Any) -> str:
    """Return the standard's name for the kind of object, or nothing if it has none."""
    code = uid.UID(str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or ""))
    return code.name if code.keyword else ""


def is_image(dataset: Any) -> bool:
    """A file that is cut short may have lost its size, but still says that it is an image."""
    name = class_name(dataset)
    return "Image" in name or not name or "Rows" in dataset


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def of_frame(dataset: Dataset, frame: int, macro: str) -> Dataset:
    """Return what holds a macro's attributes for a frame: a functional group's item, or the file itself."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(macro):
            return groups[macro][0]
    return dataset


def of_overlays(dataset: Dataset, element: int) -> list[Any]:
    """Return this element of each overlay that has it."""
    return [dataset[group, element] for group in _OVERLAY_GROUPS if (group, element) in dataset]


def numbers(dataset: Dataset, keyword: str, count: int) -> np.ndarray | None:
    """Return an attribute's values, if it has `count` finite numbers."""
    try:
        values = np.atleast_1d(np.array(dataset.get(keyword), float))
    except (TypeError, ValueError):
        return None
    return values if values.shape == (count,) and np.isfinite(values).all() else None


def rescaling(dataset: Dataset, frame: int) -> tuple[float, float]:
    """Return the slope and the intercept that turn a frame's stored values into true ones."""
    holder = of_frame(dataset, frame, "PixelValueTransformationSequence")
    slope, intercept = (numbers(holder, f"Rescale{name}", 1) for name in ("Slope", "Intercept"))
    return (1.0 if slope is None else float(slope[0]) or 1.0), 0.0 if intercept is None else float(
        intercept[0]
    )
