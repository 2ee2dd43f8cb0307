"""One small sound file of each kind, and ways to damage it."""

import imagecodecs
import numpy as np
from hypothesis import strategies as st
from PIL import Image

from tests.files.samples import SRGB, XMP, camera_exif, noisy, save, save_animation, scene, with_alpha

_RGB = noisy(scene(16, 24))
_DEEP = _RGB.astype(np.uint16) * 257
_STACK = np.stack([_DEEP[..., 0], _DEEP[..., 1]])
_PHOTO = {"exif": camera_exif(6), "icc_profile": SRGB, "xmp": XMP}

MAKERS = {
    "photo.jpg": lambda path: save(path, _RGB, **_PHOTO),
    "pair.mpo": lambda path: save_animation(path, [_RGB, _RGB[::-1]]),
    "photo.png": lambda path: save(path, with_alpha(_RGB), dpi=(72, 72), **_PHOTO),
    "deep.png": lambda path: save(path, _DEEP),
    "moving.png": lambda path: save_animation(path, [_RGB, _RGB[::-1]]),
    "photo.tif": lambda path: Image.fromarray(_RGB).save(path, **_PHOTO),
    "plain.tif": lambda path: save(path, _RGB),
    "tiled.tif": lambda path: save(path, _DEEP, tile=(16, 16), compression="lzw"),
    "imagej.tif": lambda path: save(path, _STACK, imagej=True),
    "stack.ome.tif": lambda path: save(path, _STACK, compression="zlib"),
    "photo.webp": lambda path: save(path, _RGB, **_PHOTO),
    "moving.webp": lambda path: save_animation(path, [_RGB, _RGB[::-1]], lossless=True),
    "photo.avif": lambda path: save(path, _RGB, **_PHOTO),
    "deep.avif": lambda path: path.write_bytes(imagecodecs.avif_encode(_DEEP >> 6, 80, bitspersample=10)),
    "photo.heic": lambda path: save(path, _RGB, **_PHOTO),
    "photo.bmp": lambda path: save(path, _RGB),
    "moving.gif": lambda path: save_animation(path, [_RGB, _RGB[::-1]]),
    "photo.ppm": lambda path: save(path, _RGB),
    "array.npy": lambda path: save(path, _DEEP),
}


@st.composite
def damaged(draw, sound):
    """Cut a file short, change some of its bytes, or both. Headers get more than their share."""
    data = bytearray(sound)
    places = st.integers(0, min(len(data), 300) - 1) | st.integers(0, len(data) - 1)
    for place, value in draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        data[place] = value
    return bytes(data[: draw(st.none() | places)])
