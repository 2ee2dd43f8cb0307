"""Finding the image files that a user means by names, wildcards and folders."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from denoise.files.errors import FileError
from denoise.files.extras import RAWPY
from denoise.files.table import (
    BY_SUFFIX,
    RAW_SUFFIXES,
    is_dicom,
    is_zarr,
    split_name,
    suffix_of,
)
from denoise.notices import Option

OUTPUT_MARK = ".denoised"


def find_images(paths: Iterable[str | os.PathLike[str]], recursive: bool = False) -> list[Path]:
    """List the files meant by names, wildcards and folders, each once.

    Folders give their images, except hidden files and earlier results. Any other name is returned as
    it is, so that reading it says what is wrong. A folder without images raises `FileError`.
    """
    found: dict[str, Path] = {}
    for path in expand_wildcards(paths):
        files = [path]
        if is_folder(path):
            files = [file for file in scan(path, recursive) if _is_input(file)]
            if not files:
                raise no_images(path, recursive)
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def expand_wildcards(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Expand the wildcards that the shell left, as Windows shells do. Brackets are not wildcards."""
    for path in map(os.fsdecode, paths):
        matches = []
        if ("*" in path or "?" in path) and not os.path.lexists(path):
            pattern = path.replace("[", "[[]")
            matches = [Path(name) for name in sorted(glob.glob(pattern, recursive=True))]  # noqa: PTH207
        yield from [match for match in matches if is_image(match) or match.is_dir() or is_dicom(match)] or [
            Path(path)
        ]


def scan(folder: Path, recursive: bool) -> Iterator[Path]:
    """Yield a folder's visible files and Zarr arrays in order, then any folders that could not be listed."""
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        # Synology servers keep thumbnails in @eaDir.
        visible = {name for name in folders if not name.startswith(".") and name != "@eaDir"}
        arrays = {name for name in visible if is_zarr(Path(parent, name))}
        folders[:] = sorted(visible - arrays) if recursive else []
        yield from (Path(parent, name) for name in sorted([*names, *arrays]) if not name.startswith("."))
    yield from (Path(error.filename) for error in errors)


def is_folder(path: str | os.PathLike[str]) -> bool:
    """Whether this is a folder of files, and not one that makes up a single image."""
    # Path.is_dir raises where a name is too long or forbidden.
    return os.path.isdir(path) and not is_zarr(path)  # noqa: PTH112


def is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


def is_image(path: Path) -> bool:
    return RAWPY.is_met() if path.suffix.lower() in RAW_SUFFIXES else suffix_of(path) in BY_SUFFIX


def _is_input(path: Path) -> bool:
    return (is_image(path) or is_dicom(path)) and not is_output(path)


def is_output(path: Path) -> bool:
    return split_name(path)[0].lower().removesuffix(".ome").endswith(OUTPUT_MARK)


def no_images(folder: Path, recursive: bool) -> FileError:
    other = () if recursive else (", or pass ", Option("recursive", True), " to look in its folders")
    problem = "holds no images in a supported format, apart from any results; check the name"
    return FileError(folder, problem, *other)
