"""GIF. Each frame gets a palette of its own, without dithering, which would put noise back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image

from denoise.files.formats.pillow import from_array, open_image, read_frames
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture

_KEEP_FRAME, _CLEAR_FRAME = 1, 2


def read(path: Path, options: ReadOptions) -> list[Picture]:
    # Pillow takes the end of the data for the end of the animation.
    lost = [] if path.read_bytes().rstrip(b"\0\r\n ").endswith(b";") else ["any frames after its abrupt end"]
    with open_image(GifImagePlugin.GifImageFile, path, options) as image:
        info = image.info
        if info.get("extension", [b""])[0].startswith(b"XMP"):
            lost.append("XMP")
        repeats = info.get("loop")  # GIF counts the runs after the first
        metadata = Metadata(
            plays=1 if repeats is None else repeats and repeats + 1,
            native=info.get("comment"),
            native_names=("comment",) if info.get("comment") else (),
            lost=tuple(lost),
        )
        declares_alpha = image.has_transparency_data
        picture = read_frames(image, "RGBA", options, metadata)
    if declares_alpha or picture.pixels[..., 3].min() < 255:
        return [picture]
    return [replace(picture, pixels=picture.pixels[..., :3], alpha=None)]


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    """Frames are written one by one, since Pillow's animation writer merges equal frames."""
    (picture,) = pictures
    metadata, frames = picture.metadata, picture.frames()
    see_through = picture.alpha is not None and picture.pixels[..., 3].min() < 128
    header: dict[str, Any] = {"comment": metadata.native, "duration": 1}  # a duration selects GIF89a
    if len(frames) > 1 and metadata.plays != 1:
        header["loop"] = min(max(metadata.plays - 1, 0), 65535)
    with path.open("wb") as file:
        shown = None
        for index, frame in enumerate(frames):
            rgb = frame[..., :3]
            hidden = frame[..., 3] < 128 if see_through else None
            if shown is not None and not see_through and _colors(rgb) is None:
                # An animation gathers more than 256 colours by drawing over its earlier frames.
                unchanged = (rgb == shown).all(axis=-1)
                hidden = unchanged if unchanged.any() else None
            image, settings = _indexed(rgb, hidden)
            shown = rgb
            if len(frames) > 1:
                settings["duration"] = min(metadata.frame_duration(index), 655350)
                settings["disposal"] = _CLEAR_FRAME if see_through else _KEEP_FRAME
            if index == 0:
                file.writelines(GifImagePlugin.getheader(image, info=header)[0])
            file.writelines(GifImagePlugin.getdata(image, include_color_table=index > 0, **settings))
        file.write(b";")


def _colors(rgb: np.ndarray, limit: int = 256) -> list[Any] | None:
    counts = from_array(rgb).getcolors(limit)
    return None if counts is None else [color for _, color in counts]


def _indexed(rgb: np.ndarray, hidden: np.ndarray | None) -> tuple[Image.Image, dict[str, Any]]:
    """Return a palette image, exact if the colours fit, and the setting that names its transparent entry."""
    visible = np.ones(rgb.shape[:2], bool) if hidden is None else ~hidden
    limit = 256 if hidden is None else 255
    row = rgb[visible][None]
    indices, palette = np.zeros(rgb.shape[:2], np.uint8), []
    if row.size and (colors := _colors(row, limit)):
        colors.sort()
        weights = np.array([65536, 256, 1], np.uint32)
        indices[visible] = np.searchsorted(np.array(colors) @ weights, row[0] @ weights)
        palette = [level for color in colors for level in color]
    elif row.size:
        reduced = from_array(row).quantize(limit, Image.Quantize.MEDIANCUT)
        indices[visible] = np.asarray(reduced)[0]
        palette = (reduced.getpalette() or [])[: 3 * limit]
    settings = {}
    if hidden is not None:
        indices[hidden] = settings["transparency"] = len(palette) // 3
        palette += rgb[np.unravel_index(hidden.argmax(), hidden.shape)].tolist()
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return image, settings
