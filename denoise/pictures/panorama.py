"""A 360° panorama is denoised with its opposite edges laid beside it, so that it gets no seam."""

from dataclasses import replace

import numpy as np

from denoise.files import xmp
from denoise.files.orientation import is_transposed
from denoise.files.picture import Picture
from denoise.files.windows import as_dask
from denoise.image.region import Region

# Pixels further away than this hardly change a result. A multiple of 32 keeps the steps' grids in place.
_MARGIN = 128


def wrapped(picture: Picture, region: Region) -> tuple[Picture, Region]:
    """Return the picture to denoise, and where `region` lies in it. Only a full circle is changed."""
    if not (picture.metadata.xmp and xmp.is_full_circle(picture.metadata.xmp)):
        return picture, region
    axis = -3 if is_transposed(picture.metadata.orientation) else -2
    pixels = np.moveaxis(as_dask(picture.pixels), axis, 0)
    margin = min(_MARGIN, len(pixels))
    pieces = [np.moveaxis(piece, 0, axis) for piece in (pixels[-margin:], pixels, pixels[:margin])]
    moved = region.shifted(margin, 0) if axis == -3 else region.shifted(0, margin)
    padding = [(margin, margin) if each == axis else (0, 0) for each in (-3, -2)]
    holes = None if picture.holes is None else np.pad(picture.holes, padding, "wrap")
    return replace(picture, pixels=np.concatenate(pieces, axis), holes=holes), moved
