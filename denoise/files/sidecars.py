"""Finding the files that hold a photo's edits or a scan's gradients, and naming an output's own."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from denoise.files.names import is_same_file
from denoise.files.table import RAW_SUFFIXES, split_name, suffix_of

# Lightroom and Capture One replace the photo's suffix. darktable, digiKam, RawTherapee and ART add theirs.
_AFTER_STEM, _AFTER_NAME = (".xmp",), (".xmp", ".pp3", ".arp")
# These hold edits in closed formats: Camera Raw's masks, Apple's Photos, ON1, and DxO.
_CLOSED_AFTER_STEM, _CLOSED_AFTER_NAME = (".acr", ".aae", ".on1"), (".dop",)
_GRADIENT_TABLES = (
    ".bval",
    ".bvec",
)  # These hold the strength and direction of each frame of a diffusion scan.
_MOST_DELETED_VERSIONS = 5  # The search for darktable's duplicates ends after so many numbers are missing.


@dataclass(frozen=True)
class Sidecar:
    """The sidecar at `path` belongs to `image`. The one at `target` is to belong to `output`."""

    path: Path
    image: Path
    target: Path | None
    """None for a sidecar whose format is closed."""
    output: Path
    has_raw_twin: bool = False
    """Whether its name also fits a raw file beside the image, as in a RAW+JPEG pair."""
    other_outputs: tuple[Path, ...] = ()
    """The further outputs of a batch that will share the `target`."""

    @property
    def is_gradient_table(self) -> bool:
        return self.path.suffix.lower() in _GRADIENT_TABLES


def has_b_values(image: Path) -> bool:
    return any(_existing(image.with_name(split_name(image)[0]), _GRADIENT_TABLES[:1]))


def is_raw_name(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def find_sidecars(image: Path, output: Path) -> tuple[Sidecar, ...]:
    """Names are tried, since listing a large folder for each of its files would take too long."""
    stem, new_stem = (each.with_name(split_name(each)[0]) for each in (image, output))
    found = [
        Sidecar(path, image, _with_ending(new, path.suffix), output)
        for old, new in [(image, output), *_duplicates(image, output)]
        for path in _existing(old, _AFTER_NAME)
    ]
    # IMG_2.CR2.xmp belongs to IMG_2.CR2, and not to IMG_2.CR2.tif.
    if stem != image and not (stem.suffix and os.path.isfile(stem)):  # noqa: PTH113
        for path in _existing(stem, _AFTER_STEM):
            has_twin = any(not is_same_file(each, image) for each in _existing(stem, tuple(RAW_SUFFIXES)))
            found.append(Sidecar(path, image, _with_ending(new_stem, path.suffix), output, has_twin))
    for path in _existing(stem, _GRADIENT_TABLES) if ".nii" in suffix_of(image) else ():
        found.append(Sidecar(path, image, _with_ending(new_stem, path.suffix), output))
    closed = *_existing(stem, _CLOSED_AFTER_STEM), *_existing(image, _CLOSED_AFTER_NAME)
    return *found, *(Sidecar(path, image, None, output) for path in closed)


def _duplicates(image: Path, output: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the names that darktable gives to further versions, as in IMG_2_01.CR2.xmp, without .xmp."""
    last = 0
    for number in count(1):
        if number > last + _MOST_DELETED_VERSIONS:
            return
        old, new = (each.with_stem(f"{each.stem}_{number:02}") for each in (image, output))
        if any(_existing(old, _AFTER_STEM)) and not os.path.lexists(old):
            last = number
            yield old, new


def _existing(base: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    for ending in endings:
        spellings = (_with_ending(base, each) for each in (ending, ending.upper()))
        if path := next(filter(os.path.isfile, spellings), None):
            yield path


def _with_ending(base: Path, ending: str) -> Path:
    return base.with_name(base.name + ending)
