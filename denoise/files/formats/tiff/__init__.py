"""TIFF, with its ImageJ and OME flavours."""

from denoise.files.formats.tiff.reader import is_large, read
from denoise.files.formats.tiff.storage import without_places, without_units
from denoise.files.formats.tiff.writer import left_out, write

__all__ = ["is_large", "left_out", "read", "without_places", "without_units", "write"]
