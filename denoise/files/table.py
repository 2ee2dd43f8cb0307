"""The table of file formats: how each is recognised, what it can hold, and how it behaves."""

import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

import numpy as np

from denoise.files.errors import FileError, reason
from denoise.files.exif import entries
from denoise.files.extras import (
    ASTROPY,
    DASK,
    NIBABEL,
    PILLOW_HEIF,
    PYDICOM,
    RAWPY,
    Requirement,
    install_hint,
)
from denoise.files.foreign import refusal_for


@dataclass(frozen=True)
class Format:
    """A file format. Code asks it what it can do, and uses its name only in messages."""

    name: str
    module: str
    """The module in `denoise.files.formats` that reads and writes it."""
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression that matches the first bytes of such a file."""
    bit_depths: tuple[int, ...] = (8,)
    """The depths of its unsigned samples. If there are none, it holds any integer or floating-point type."""
    colors: tuple[str, ...] = ("grey", "rgb")
    alpha: bool = True
    frames: Literal["one", "equal", "any"] = "equal"
    """Whether it holds one frame, several of equal size and type, or several of any kind."""
    max_side: int = 2**31 - 1
    metadata: tuple[str, ...] = ()
    """The fields of `Metadata` that it holds."""
    metadata_above_8_bits: tuple[str, ...] | None = None
    """Replaces `metadata` if the encoder of deep samples can write less."""
    max_block_bytes: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The largest block that it holds, for those fields of `metadata` that have a limit."""
    compression: Literal["lossless", "lossy on request", "lossy"] = "lossless"
    codes_blocks_alone: bool = False
    """Whether each 8×8 block is compressed independently, so that `as_decoded` can preview a part."""
    streams: bool = False
    """Whether it can be read and written a tile at a time."""
    is_array: bool = False
    """Whether it stores plain values, with no statement of how they look."""
    is_raw: bool = False
    """Whether it holds a camera's sensor data."""
    is_indexed: bool = False
    """Whether each frame has at most 256 colours, each either opaque or fully transparent."""
    keeps_palette: bool = False
    """Whether a palette image stays one when it is written in the same format."""
    any_white_level: bool = False
    """Whether its header can state any white level, so that values need no scaling to a bit depth."""
    widens_odd_depths: bool = False
    """Whether depths such as 10 bits are scaled up to whole bytes, since few programs would read them."""
    has_orientation_tag: bool = False
    """Whether its writer stores the orientation itself, and not inside the EXIF block."""
    has_history: bool = False
    """Whether its header has lines of history, which its codec's `history` returns."""
    needs_own_header: bool = False
    """Whether it is written only from a source of the same format, whose type of values it keeps."""
    may_be_gzipped: bool = False
    requires: Requirement | None = None

    @property
    def is_installed(self) -> bool:
        return self.requires is None or self.requires.is_met()

    @property
    def lossy(self) -> bool:
        """Whether its writer takes a quality."""
        return self.compression != "lossless"

    @property
    def holds_any_type(self) -> bool:
        """Whether it holds arrays of any numeric type. These are also the formats whose axes can be named."""
        return not self.bit_depths

    @property
    def written_as(self) -> "Format":
        """The format of an output when the user asks for none. Only cameras write their makers' formats."""
        return DNG if self.is_raw else self

    def can_hold(self, *, as_float: bool = False, bit_depth: int | None = None) -> bool:
        """Whether it can store float32 samples, or unsigned samples of `bit_depth` bits."""
        depths = () if self.needs_own_header else self.bit_depths
        return self.holds_any_type or not (as_float or (bit_depth and bit_depth not in depths))

    def is_lossy_at(self, quality: int | None) -> bool:
        """Whether writing it with this quality, or with none, changes the pixels."""
        return self.compression == "lossy" or (self.lossy and quality is not None)

    def as_decoded(self, pixels: np.ndarray, quality: int | None) -> np.ndarray:
        """Return 8-bit pixels as they would be read back from a file. This needs `codes_blocks_alone`."""
        return self.codec().as_decoded(pixels, quality)

    def metadata_at(self, bit_depth: int) -> set[str]:
        """Return the fields of `Metadata` that it holds beside samples of this depth."""
        return set((bit_depth > 8 and self.metadata_above_8_bits) or self.metadata)

    def holds_block(self, name: str, block: bytes | None) -> bool:
        """Whether a block is small enough for the field `name` of its metadata."""
        return name not in self.max_block_bytes or len(block or b"") <= self.max_block_bytes[name]

    def shares_codec(self, other: "Format") -> bool:
        """Whether one module reads and writes both, as for PGM and PPM, or for a camera's format and DNG."""
        return self.module == other.module

    def codec(self) -> ModuleType:
        """Import its module. `denoise.files.formats` describes the functions that the module has."""
        return import_module(f"denoise.files.formats.{self.module}")


_PHOTO = ("icc", "exif", "xmp")
_WITH_CMYK = ("grey", "rgb", "cmyk")
_NO_SIGNATURE = rb"(?!)"  # This expression matches nothing.

# fmt: off
TIFF = Format("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]",
              bit_depths=(), colors=_WITH_CMYK, frames="any", metadata=(*_PHOTO, "dpi", "gaps"),
              streams=True, keeps_palette=True, widens_odd_depths=True, has_orientation_tag=True)
# A Zarr array is a folder, so it has no first bytes.
ZARR = Format("Zarr", "zarr", (".zarr",), _NO_SIGNATURE,
              bit_depths=(), colors=_WITH_CMYK, metadata=("gaps",),
              streams=True, is_array=True, requires=DASK)
# A DNG begins as any TIFF does, and is recognised by a tag.
DNG = Format("DNG", "raw", (".dng",), _NO_SIGNATURE,
             bit_depths=(16,), colors=("grey", "rgb", "mosaic"), metadata=_PHOTO, is_raw=True, requires=RAWPY)
# Old DICOM files have no preamble, and begin with an element of group 2 or 8.
DICOM = Format("DICOM", "dicom", (".dcm", ".dicom", ".ima"),
               rb"(?:.{128}DICM|\x02\0\0\0UL|\x08\0[\0\x05\x08\x16]\0(?:.\0\0\0|UL|CS|UI))",
               bit_depths=(8, 16), alpha=False, metadata=("icc",), has_history=True, needs_own_header=True,
               requires=PYDICOM)
_PNM = Format("PNM", "pnm", (".pnm",), rb"P[1-6]\s",
              bit_depths=(8, 16), alpha=False, frames="one", any_white_level=True)

FORMATS = (
    Format("JPEG", "jpeg", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), rb"\xff\xd8\xff",
           colors=_WITH_CMYK, alpha=False, frames="one", max_side=65500,
           metadata=(*_PHOTO, "dpi", "gain_map"),
           # A segment holds 65,533 bytes, of which XMP's identifier takes 29.
           max_block_bytes={"exif": 65533, "xmp": 65504}, compression="lossy", codes_blocks_alone=True),
    Format("PNG", "png", (".png", ".apng"), rb"\x89PNG",
           bit_depths=(8, 16), max_side=1_000_000, metadata=(*_PHOTO, "dpi", "cicp", "durations"),
           keeps_palette=True),
    TIFF,
    Format("WebP", "webp", (".webp",), rb"RIFF....WEBP",
           colors=("rgb",), max_side=16383, metadata=(*_PHOTO, "durations"), compression="lossy on request"),
    Format("AVIF", "avif", (".avif",), rb"....ftyp(....){0,10}avi[fs]",
           bit_depths=(8, 10, 12), max_side=32768, metadata=(*_PHOTO, "cicp", "durations"),
           metadata_above_8_bits=("cicp",), compression="lossy"),
    Format("HEIC", "heic", (".heic", ".heif", ".hif"), rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
           bit_depths=(8, 10, 12), frames="any", max_side=32768, metadata=(*_PHOTO, "cicp"),
           compression="lossy", requires=PILLOW_HEIF),
    Format("BMP", "bmp", (".bmp",), rb"BM.{12}[\x0c-\x7c]\0\0\0", frames="one", metadata=("dpi",)),
    Format("GIF", "gif", (".gif",), rb"GIF8[79]a",
           colors=("rgb",), max_side=65535, metadata=("durations",), is_indexed=True),
    _PNM,
    replace(_PNM, name="PGM", suffixes=(".pgm",), colors=("grey",)),
    replace(_PNM, name="PPM", suffixes=(".ppm",), colors=("rgb",)),
    Format("NumPy", "npy", (".npy",), rb"\x93NUMPY", bit_depths=(), colors=_WITH_CMYK, is_array=True),
    ZARR,
    Format("FITS", "fits", (".fits", ".fit", ".fts", ".fz", ".fits.fz", ".fits.gz"), rb"SIMPLE  =",
           bit_depths=(), colors=_WITH_CMYK, frames="any", metadata=("gaps",),
           is_array=True, has_history=True, may_be_gzipped=True, requires=ASTROPY),
    Format("NIfTI", "nifti", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0",
           bit_depths=(), colors=_WITH_CMYK,
           is_array=True, has_history=True, may_be_gzipped=True, requires=NIBABEL),
    DICOM,
    DNG,
)
_MAKERS_RAW = replace(DNG, name="camera raw", suffixes=(
    ".3fr", ".arq", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef",
    ".mos", ".mrw", ".nef", ".nefx", ".nrw", ".orf", ".ori", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2",
    ".srf", ".srw", ".x3f",
))
# fmt: on
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
RAW_SUFFIXES = frozenset({*DNG.suffixes, *_MAKERS_RAW.suffixes})
GZIP = b"\x1f\x8b"
_DNG_VERSION = 50706  # Every DNG has this tag in its first directory.
_HEAD_BYTES = 2**12  # This much of a file is enough for every signature.
_DIRECTORY_BYTES = 2**13  # This much of a TIFF directory holds over 600 tags.


def split_name(path: Path) -> tuple[str, str]:
    """Return a file's stem and suffix. A format's double suffix, such as .nii.gz, counts as one."""
    double = Path(path.stem).suffix + path.suffix
    suffix = double if double.lower() in BY_SUFFIX else path.suffix
    return path.name.removesuffix(suffix), suffix


def suffix_of(path: Path) -> str:
    return split_name(path)[1].lower()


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
            head = file.read(_HEAD_BYTES)
    except FileNotFoundError:
        raise FileError(path, "no such file; check the name and the folder") from None
    except OSError as error:
        raise FileError(
            path, f"cannot be opened ({reason(error)}); check its name and permissions"
        ) from error
    if not head:
        raise FileError(path, "is empty; copy or export it again")
    format = _gzipped(path, head) if head.startswith(GZIP) else _by_signature(head)
    if format is TIFF and _is_dng(path):
        format = DNG
    elif format in (TIFF, None) and path.suffix.lower() in RAW_SUFFIXES:
        # The camera makers' formats have no signature in common, so their suffix decides.
        format = DNG if path.suffix.lower() in DNG.suffixes else _MAKERS_RAW
    if format:
        return _installed(format, path)
    unknown = "is not an image in a supported format; export it as TIFF, PNG or JPEG"
    raise FileError(path, refusal_for(path, head) or unknown)


def is_dicom(path: Path) -> bool:
    """DICOM files have any name, so only their first bytes tell."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _by_signature(file.read(_HEAD_BYTES)) is DICOM
    return False


def _by_signature(head: bytes) -> Format | None:
    # A DICOM file may begin as a TIFF does, so that either kind of program can open it.
    return next((each for each in (DICOM, *FORMATS) if re.match(each.signature, head, re.DOTALL)), None)


def _gzipped(path: Path, head: bytes) -> Format | None:
    inner = b""
    with suppress(zlib.error):
        inner = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES)
    # If too little survives to identify, the suffix chooses the reader that will explain the damage.
    format = _by_signature(inner) or BY_SUFFIX.get(suffix_of(path))
    if format and not format.may_be_gzipped:
        raise FileError(path, "is compressed with gzip; unpack it first")
    return format


def _is_dng(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(8)
        file.seek(int.from_bytes(head[4:], "little" if head.startswith(b"II") else "big"))
        # `entries` is given a small TIFF, in which the first directory follows the 8-byte header.
        offset = (8).to_bytes(4, "little" if head.startswith(b"II") else "big")
        first = head[:4] + offset + file.read(_DIRECTORY_BYTES)
    return b"*" in head[:4] and _DNG_VERSION in dict(entries(first))


def format_for_output(path: Path) -> Format:
    """Return the format that an output's suffix asks for."""
    if path.suffix.lower() in _MAKERS_RAW.suffixes:
        raise FileError(path, "only cameras write this format; end the name in .dng")
    if suffix_of(path) not in BY_SUFFIX:
        suffixes = ", ".join(format.suffixes[0] for format in FORMATS)
        raise FileError(path, f"has no image suffix; end the name in one of {suffixes}, or in / for a folder")
    return _installed(BY_SUFFIX[suffix_of(path)], path)


def _installed(format: Format, path: Path) -> Format:
    if format.requires and not format.is_installed:
        remedy = install_hint(format.requires.extra)
        raise FileError(path, f"{format.name} files need an extra package; {remedy}")
    return format
