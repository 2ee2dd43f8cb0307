"""TIFF, with its ImageJ and OME flavours."""

from denoise.files.formats.tiff.reader import read
from denoise.files.formats.tiff.writer import write

__all__ = ["read", "write"]
