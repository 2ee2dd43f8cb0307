"""PGM and PPM, with the source's maximum value."""

from pathlib import Path

import netpbmfile
import numpy as np

from denoise.files.errors import UnsupportedError
from denoise.files.options import ReadOptions
from denoise.files.picture import Picture, without_lone_sample


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with path.open("rb") as handle, netpbmfile.NetpbmFile(handle) as file:
        options.check_size(file.frames * file.width * file.height)
        if not 0 < file.maxval < 65536:
            raise ValueError(f"its maximum value is {file.maxval}")
        pixels, maximum = file.asarray(), file.maxval
        if pixels.size != file.width * file.height * file.depth:
            raise UnsupportedError("holds more than one image; split it, or convert it to TIFF")
        pixels = pixels.reshape(file.height, file.width, file.depth)
    if pixels.dtype == bool:  # in a bitmap, 1 is black
        pixels = ~pixels
    pixels = pixels.astype(np.uint8 if maximum < 256 else np.uint16, copy=False)
    if pixels.max() > maximum:
        raise ValueError("values exceed its stated maximum")
    return [Picture.from_samples(pixels, maximum=None if maximum in (255, 65535) else maximum)]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    pixels = without_lone_sample(picture.frames()[0])
    netpbmfile.imwrite(
        path, pixels, magicnumber="P6" if picture.color == "rgb" else "P5", maxval=picture.white
    )
