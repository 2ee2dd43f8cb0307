"""Reading a file of any format."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from denoise.files.appearance import as_seen, visible_pixels, visible_profile
from denoise.files.errors import FileError, UnsupportedError, undecodable
from denoise.files.options import ReadOptions
from denoise.files.picture import Picture, without_lone_sample
from denoise.files.previews import without_previews
from denoise.files.table import TIFF, Format, identify
from denoise.notices import Notice


@dataclass(frozen=True)
class ImageFile:
    format: Format
    pictures: tuple[Picture, ...]  # There are several if the pages or views differ in size or type.

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(notice for picture in self.pictures for notice in picture.metadata.notices))


def read_image(path: str | os.PathLike[str], options: ReadOptions | None = None) -> ImageFile:
    """Decode a whole file, unless `options.lazy` lets it stay on disk. Any fault raises `FileError`."""
    path = Path(path)
    format = identify(path)
    codec = format.codec()
    try:
        pictures = tuple(map(without_previews, codec.read(path, options or ReadOptions())))
        if not pictures or not all(picture.pixels.size for picture in pictures):
            raise ValueError("it has no pixels")
    except FileError:
        raise
    except UnsupportedError as error:
        raise FileError(path, *error.parts) from error
    except MemoryError as error:
        raise FileError(path, "does not fit in memory; free some, or split the image") from error
    except Exception as error:  # On damaged data, decoders raise nearly every kind of exception.
        raise undecodable(path, format.name, error) from error
    return ImageFile(format, pictures)


def is_large_tiff(path: Path) -> bool:
    """Whether the header shows a TIFF file that `options.lazy` may leave on disk."""
    try:
        format = identify(path)
        return format is TIFF and format.codec().is_large(path)
    except Exception:  # `read_image` will say what is wrong with the file.
        return False


def read_picture(path: str | os.PathLike[str], options: ReadOptions | None = None) -> np.ndarray:
    """Read a file's first frame as a viewer shows it: upright, and with any transparency laid on white.

    The array has the shape (height, width) or (height, width, 3), and the file's own dtype.
    """
    return read_with_profile(path, options)[0]


def read_with_profile(
    path: str | os.PathLike[str], options: ReadOptions | None = None, *, for_page: bool = False
) -> tuple[np.ndarray, bytes | None]:
    """Return what `read_picture` does, and the ICC profile of those values unless they are sRGB."""
    first = read_image(path, options).pictures[0].first_frame()
    if for_page:
        check_showable(first, path)
    pixels = without_lone_sample(visible_pixels(as_seen(first)))
    return np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"]), visible_profile(first)


def check_showable(picture: Picture, path: str | os.PathLike[str]) -> None:
    if picture.metadata.may_name_patient:
        remedy = "convert it to TIFF, and crop or paint out any text"
        raise FileError(path, f"its pixels may show the patient's details, so no page is made; {remedy}")
