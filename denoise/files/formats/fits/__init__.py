"""FITS. Each science image is a picture, and all else in the file is copied."""

from denoise.files.formats.fits.crops import moved
from denoise.files.formats.fits.reader import history, read
from denoise.files.formats.fits.writer import left_out, write

__all__ = ["history", "left_out", "moved", "read", "write"]
