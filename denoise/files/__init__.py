"""Image files: pixels in their stored order, depth and colour space, with their metadata."""

from denoise.files.atomic import atomic_write, check_folder, check_writable
from denoise.files.errors import FileError
from denoise.files.names import find_images
from denoise.files.reading import read_image, read_picture

__all__ = [
    "FileError",
    "atomic_write",
    "check_folder",
    "check_writable",
    "find_images",
    "read_image",
    "read_picture",
]
