"""The formats: how each is recognised, and what it can hold."""

import os
import re
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Literal

from denoise.files.errors import FileError, reason
from denoise.files.exif import entries
from denoise.files.extras import has_dask, has_rawpy, install_hint


@dataclass(frozen=True)
class Format:
    name: str
    module: str  # in denoise.files.formats, with a `read` and a `write`
    suffixes: tuple[str, ...]
    signature: bytes  # a regular expression for the file's first bytes
    depths: tuple[int, ...] = (8,)  # none: any numbers, signed and floating-point ones too
    colors: tuple[str, ...] = ("grey", "rgb")
    alpha: bool = True
    frames: Literal["one", "equal", "any"] = "equal"
    metadata: tuple[str, ...] = ()  # fields of Metadata
    max_side: int = 2**31 - 1

    @property
    def lossy(self) -> bool:
        """Whether its writer takes a quality."""
        return self.name in ("JPEG", "WebP", "AVIF", "HEIC")

    @property
    def streams(self) -> bool:
        """Whether its writer takes lazy pixels."""
        return self.name in ("TIFF", "Zarr")

    @property
    def is_array(self) -> bool:
        """Whether it keeps a picture's values, and not its look."""
        return self.name in ("NumPy", "Zarr")

    @property
    def is_raw(self) -> bool:
        return self.module == "raw"

    def codec(self) -> ModuleType:
        return import_module(f"denoise.files.formats.{self.module}")


_PHOTO = ("icc", "exif", "xmp")
_PRINT = ("grey", "rgb", "cmyk")
_PNM = Format("PNM", "pnm", (".pnm",), rb"P[1-6]\s", (8, 16), alpha=False, frames="one")
# A folder has no first bytes.
ZARR = Format("Zarr", "zarr", (".zarr",), rb"(?!)", depths=(), colors=_PRINT, metadata=("gaps",))
# Its first bytes are a TIFF's.
DNG = Format("DNG", "raw", (".dng",), rb"(?!)", (16,), ("grey", "rgb", "mosaic"), metadata=_PHOTO)

# fmt: off
FORMATS = (
    Format("JPEG", "jpeg", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), rb"\xff\xd8\xff",
           colors=_PRINT, alpha=False, frames="one", metadata=(*_PHOTO, "dpi"), max_side=65500),
    Format("PNG", "png", (".png", ".apng"), rb"\x89PNG",
           depths=(8, 16), metadata=(*_PHOTO, "dpi", "cicp", "durations"), max_side=1_000_000),
    Format("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]",
           depths=(), colors=_PRINT, frames="any", metadata=(*_PHOTO, "dpi", "gaps")),
    Format("WebP", "webp", (".webp",), rb"RIFF....WEBP",
           colors=("rgb",), metadata=(*_PHOTO, "durations"), max_side=16383),
    Format("AVIF", "avif", (".avif",), rb"....ftyp(....){0,10}avi[fs]",
           depths=(8, 10, 12), metadata=(*_PHOTO, "cicp", "durations"), max_side=32768),
    Format("HEIC", "heic", (".heic", ".heif", ".hif"), rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
           depths=(8, 10, 12), frames="any", metadata=(*_PHOTO, "cicp"), max_side=32768),
    Format("BMP", "bmp", (".bmp",), rb"BM.{12}[\x0c-\x7c]\0\0\0", frames="one", metadata=("dpi",)),
    Format("GIF", "gif", (".gif",), rb"GIF8[79]a", colors=("rgb",), metadata=("durations",), max_side=65535),
    _PNM,
    replace(_PNM, name="PGM", suffixes=(".pgm",), colors=("grey",)),
    replace(_PNM, name="PPM", suffixes=(".ppm",), colors=("rgb",)),
    Format("NumPy", "npy", (".npy",), rb"\x93NUMPY", depths=(), colors=_PRINT),
    ZARR,
    DNG,
)
_MAKERS_RAW = replace(DNG, name="camera raw", suffixes=(
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef", ".mos",
    ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f",
))
# fmt: on
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
RAW_SUFFIXES = frozenset({*DNG.suffixes, *_MAKERS_RAW.suffixes})
_DNG_VERSION = 50706


def is_zarr(path: str | os.PathLike[str]) -> bool:
    """Whether this is the folder of a Zarr array or group."""
    return any(os.path.isfile(Path(path, name)) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


def identify(path: Path) -> Format:
    """Find a file's format from its content, as names are often wrong."""
    if is_zarr(path):
        return _installed(ZARR, path)
    try:
        if path.exists() and not path.is_file():
            raise FileError(path, "is neither an image file nor a folder that can be read; check it")
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise FileError(path, "no such file; check the name and the folder") from None
    except OSError as error:
        raise FileError(
            path, f"cannot be opened ({reason(error)}); check its name and permissions"
        ) from error
    if not head:
        raise FileError(path, "is empty; copy or export it again")
    format = next((each for each in FORMATS if re.match(each.signature, head, re.DOTALL)), None)
    is_tiff = format is not None and format.name == "TIFF"
    if is_tiff and _is_dng(path):
        format = DNG
    elif (is_tiff or format is None) and path.suffix.lower() in RAW_SUFFIXES:  # makers have no mark in common
        format = DNG if path.suffix.lower() in DNG.suffixes else _MAKERS_RAW
    if format:
        return _installed(format, path)
    raise FileError(path, "is not an image in a supported format; export it as TIFF, PNG or JPEG")


def _is_dng(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(8)
        file.seek(int.from_bytes(head[4:], "little" if head.startswith(b"II") else "big"))
        first = head[:4] + b"\0\0\0\x08"[:: -1 if head.startswith(b"II") else 1] + file.read(2**13)
    return b"*" in head[:4] and _DNG_VERSION in dict(entries(first))


def format_for_output(path: Path) -> Format:
    """The format that an output's suffix asks for."""
    if path.suffix.lower() in _MAKERS_RAW.suffixes:
        raise FileError(path, "only cameras write this format; end the name in .dng")
    if path.suffix.lower() not in BY_SUFFIX:
        suffixes = ", ".join(format.suffixes[0] for format in FORMATS)
        raise FileError(path, f"has no image suffix; end the name in one of {suffixes}, or in / for a folder")
    return _installed(BY_SUFFIX[path.suffix.lower()], path)


def _installed(format: Format, path: Path) -> Format:
    if format.name == "HEIC" and find_spec("pillow_heif") is None:
        raise FileError(path, f"HEIC needs an extra package; {install_hint('heic')}")
    if format.is_raw and not has_rawpy():
        raise FileError(path, f"raw files need an extra package; {install_hint('raw')}")
    if format is ZARR and not has_dask():
        raise FileError(path, f"Zarr needs extra packages; {install_hint('dask')}")
    return format
