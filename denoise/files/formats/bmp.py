"""BMP."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from denoise.files.atomic import CheckedFile
from denoise.files.formats.pillow import from_array, open_image, to_array
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with path.open("rb") as file:
        header = file.read(74)
    has_profile = header[14] == 124 and header.endswith(b"DEBM")  # a version 5 header's "embedded", reversed
    with open_image(BmpImageFile, path, options) as image:
        dpi = image.info.get("dpi", (0, 0))
        metadata = Metadata(
            dpi=dpi if min(dpi) > 0 else None, lost=("colour profile",) if has_profile else ()
        )
        mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        return [Picture.from_samples(to_array(image, mode), metadata=metadata)]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    (picture,) = pictures
    frame, dpi = picture.frames()[0], picture.metadata.dpi or (0, 0)
    if picture.alpha is None:
        with CheckedFile(path) as file:
            from_array(frame).save(file, "BMP", dpi=dpi)
    else:  # Pillow's header does not declare alpha, so readers would ignore it
        rgba = np.ascontiguousarray(frame if picture.color == "rgb" else frame[..., [0, 0, 0, 1]])
        path.write_bytes(imagecodecs.bmp_encode(rgba, ppm=round(dpi[0] / 0.0254)))
