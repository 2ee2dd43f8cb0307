"""TIFF, with its ImageJ and OME flavours."""

from denoise.files.formats.tiff.layout import without_previews
from denoise.files.formats.tiff.reader import read
from denoise.files.formats.tiff.writer import write

__all__ = ["read", "without_previews", "write"]
