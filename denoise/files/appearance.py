"""Changes of depth, colour space and alpha that keep how a picture looks."""

import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from denoise.files.orientation import to_upright
from denoise.files.picture import COLOR_SAMPLES, Color, Picture

_LUMA = np.array([[0.299], [0.587], [0.114]])


def visible_pixels(picture: Picture) -> np.ndarray:
    """Upright grey or RGB pixels in which larger is brighter, without alpha."""
    picture = as_straight_alpha(picture)
    if picture.pixels.dtype.kind != "f" or picture.white > 1:  # measured floats have no white to count from
        picture = as_min_is_black(picture)
    if picture.color == "cmyk":
        picture = as_color(picture, "rgb")
    return to_upright(picture.pixels[..., : COLOR_SAMPLES[picture.color]], picture.metadata.orientation)


def as_seen(picture: Picture) -> Picture:
    """The picture for a page that may be shared: on white, so that transparent colour stays hidden."""
    if picture.alpha is None:
        return picture
    alpha = picture.pixels[..., picture.alpha]
    if alpha.min() == alpha.max() > 0:  # hides nothing, and may be on another scale than the colour
        return picture
    picture = as_min_is_black(as_straight_alpha(picture))
    return on_white(as_color(picture, "rgb") if picture.color == "cmyk" else picture)


def as_min_is_black(picture: Picture) -> Picture:
    if not picture.min_is_white:
        return picture
    pixels = picture.pixels.copy()
    grey = pixels[..., 0]
    pixels[..., 0] = ~grey if grey.dtype.kind == "i" else picture.white - grey
    return replace(picture, pixels=pixels, min_is_white=False)


def as_straight_alpha(picture: Picture) -> Picture:
    if not picture.premultiplied:
        return picture

    def divide(color: np.ndarray, opacity: np.ndarray) -> np.ndarray:
        return np.divide(color, opacity, out=np.zeros_like(color), where=opacity > 0)

    return replace(picture, pixels=_with_opacity(picture, divide), premultiplied=False)


def on_white(picture: Picture) -> Picture:
    """Remove alpha, so that the colour hidden under it stays hidden."""
    white = picture.white
    pixels = _with_opacity(picture, lambda color, opacity: white + (color - white) * opacity.clip(0, 1))
    return replace(picture, pixels=pixels[..., : COLOR_SAMPLES[picture.color]], alpha=None)


def as_color(picture: Picture, color: Color) -> Picture:
    """Convert to grey or RGB. The colour profile describes the old space, so it goes."""
    count = COLOR_SAMPLES[picture.color]
    samples, others = picture.pixels[..., :count], picture.pixels[..., count:]
    if picture.color == "grey":
        samples = samples.repeat(3, axis=-1)
    elif picture.color == "cmyk":
        samples = _by_rows(samples, 3, samples.dtype, lambda inks: _inks_to_rgb(inks, picture))
    if color == "grey":
        samples = _by_rows(samples, 1, samples.dtype, lambda rgb: rgb @ _LUMA)
    alpha = None if picture.alpha is None else picture.alpha + samples.shape[-1] - count
    pixels = np.concatenate([samples, others], axis=-1)
    return replace(
        picture, pixels=pixels, color=color, alpha=alpha, metadata=replace(picture.metadata, icc=None)
    )


def as_depth(picture: Picture, bits: int) -> Picture:
    """Scale from 0..white to the whole range of an unsigned depth."""
    top, dtype = 2**bits - 1, np.dtype(np.uint8 if bits <= 8 else np.uint16)
    pixels = picture.pixels
    if picture.white != top or pixels.dtype != dtype:
        scale = top / picture.white
        pixels = _by_rows(pixels, pixels.shape[-1], dtype, lambda rows: (rows * scale).clip(0, top))
    return replace(picture, pixels=pixels, maximum=None if bits in (8, 16) else top)


def _inks_to_rgb(inks: np.ndarray, picture: Picture) -> np.ndarray:
    from PIL import Image, ImageCms

    inks = inks / picture.white
    if picture.metadata.icc is None:
        return (1 - inks[..., :3]) * (1 - inks[..., 3:]) * picture.white
    image = Image.frombytes(
        "CMYK", inks.shape[1::-1], np.rint(inks.clip(0, 1) * 255).astype(np.uint8).tobytes()
    )
    try:
        profiles = io.BytesIO(picture.metadata.icc), ImageCms.createProfile("sRGB")
        rgb = ImageCms.profileToProfile(image, *profiles, outputMode="RGB")
    except ImageCms.PyCMSError as error:
        raise ValueError(
            f"its CMYK profile cannot be used ({error}); write TIFF or JPEG, which keep CMYK"
        ) from error
    return np.asarray(rgb) * (picture.white / 255)


def _with_opacity(picture: Picture, blend: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    count = COLOR_SAMPLES[picture.color]

    def change(rows: np.ndarray) -> np.ndarray:
        rows[..., :count] = blend(rows[..., :count], rows[..., picture.alpha, None] / picture.white)
        return rows if picture.pixels.dtype.kind == "f" else np.minimum(rows, picture.white)

    return _by_rows(picture.pixels, picture.pixels.shape[-1], picture.pixels.dtype, change)


def _by_rows(
    pixels: np.ndarray, samples: int, dtype: np.dtype, change: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Compute in floating point, a megapixel at a time, so that no large temporary array exists."""
    result = np.empty((*pixels.shape[:-1], samples), dtype)
    step = max(1, 2**20 // pixels.shape[-2])
    for frame in np.ndindex(pixels.shape[:-3]):
        for top in range(0, pixels.shape[-3], step):
            rows = change(pixels[frame][top : top + step].astype(np.float64))
            result[frame][top : top + step] = rows if dtype.kind == "f" else np.rint(rows)
    return result
