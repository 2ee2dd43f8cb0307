"""Formats that are not read, with a way to convert each."""

import re
from pathlib import Path

_VIDEO = "export its frames with: ffmpeg -i VIDEO frames/%05d.png, and denoise those with --stack"
_BIO_FORMATS = "convert it to OME-TIFF with Fiji, or with Bio-Formats: bfconvert FILE out.ome.tif"
# Each format has a name, a pattern for its first bytes, its suffixes and a remedy.
_FORMATS = (
    (
        "a video",
        rb"....(ftyp|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3|\0\0\x01[\xba\xb3]|0&\xb2u|FLV\x01",
        ".mp4 .mov .m4v .avi .mkv .webm .mpg .mpeg .mts .m2ts .wmv",
        _VIDEO,
    ),
    (
        "a SER video",
        rb"LUCAM-RECORDER",
        ".ser",
        "export its frames as FITS with Siril, and denoise those with --stack",
    ),
    (
        "an MRC file",
        rb".{208}MAP[ \0]",
        ".mrc .mrcs .rec .st .ali",
        "convert it to TIFF with IMOD: mrc2tif -s FILE out.tif",
    ),
    (
        "an HDF5 file",
        rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n",
        ".h5 .hdf5 .hdf .he5 .nxs .ims",
        "save its dataset as .npy or Zarr, or read it with h5py and call denoise() in Python",
    ),
    ("a Zeiss CZI file", rb"ZISRAWFILE", ".czi", _BIO_FORMATS),
    ("a Nikon ND2 file", rb"\xda\xce\xbe\n", ".nd2", _BIO_FORMATS),
    ("a Leica LIF file", rb"p\0\0\0....\*", ".lif", _BIO_FORMATS),
    ("an XISF file", rb"XISF0100", ".xisf", "save it as FITS or TIFF in PixInsight or Siril"),
    ("the header of a NIfTI pair", rb".{344}ni1\0|.{4}ni2\0", "", "save both as one .nii file"),
)


def refusal_for(path: Path, head: bytes = b"") -> str | None:
    """Name a file's format, by its first bytes or else its suffix, and say how to convert it."""
    by_content = (each for each in _FORMATS if re.match(each[1], head, re.DOTALL))
    by_suffix = (each for each in _FORMATS if path.suffix.lower() in each[2].split())
    found = next(by_content, None) or next(by_suffix, None)
    return found and f"is {found[0]}, which is not read; {found[3]}"
