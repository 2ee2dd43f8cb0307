"""Camera raw files, which LibRaw decodes, and DNG, which is written here.

A raw picture has the sensor's planes as its pixels, and its `Negative` as `metadata.native`.
"""

from denoise.files.formats.raw.pictures import cropped, developed, read, write

__all__ = ["cropped", "developed", "read", "write"]
