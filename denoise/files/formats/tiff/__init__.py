"""TIFF, with its ImageJ and OME flavours."""

from denoise.files.formats.tiff.reader import is_large, read
from denoise.files.formats.tiff.storage import without_previews
from denoise.files.formats.tiff.writer import write

__all__ = ["is_large", "read", "without_previews", "write"]
