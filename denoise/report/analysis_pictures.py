"""The maps and sheets of a patch analysis, drawn pixel by pixel.

Maps use a palette: one byte for each pixel makes a large photo's map quick to draw and to save.
"""

import math

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageColor, ImageDraw

from denoise.analysis.result import Analysis
from denoise.metrics import nominal_range
from denoise.report.display import to_8_bit

# Grey for the flattest cluster, then Okabe and Ito's colours for colour-blind readers.
CLUSTER_COLORS = ("#999999", "#56B4E9", "#009E73", "#F0E442", "#E69F00", "#CC79A7", "#0072B2", "#D55E00")
OUTLIER_COLORS = np.asarray(colormaps["inferno"](np.arange(256), bytes=True))[:, :3]
_SHADES = 256 // len(CLUSTER_COLORS)
_PREVIEW_SIDE = 1400
_MOST_RINGS = 500
_CLOSE_UP_RADIUS = 7


def outlier_range(analysis: Analysis) -> float:
    """Return the error to draw brightest: far enough above the usual ones that noise stays dark."""
    usual, rare = np.percentile(_thinned(analysis.outliers), (50, 99.9))
    largest = analysis.outliers.max()
    return float(np.clip(max(16 * usual, rare), largest / 100, largest)) or 1.0


def cluster_map(analysis: Analysis, profile: bytes | None = None) -> Image.Image:
    """Tint the image, in grey, with the colour of each pixel's cluster."""
    image = analysis.image
    if image.dtype != np.uint8 or profile:
        shown = _display_range(image)
        image = np.concatenate(
            [to_8_bit(image[top : top + 64], shown, profile) for top in range(0, len(image), 64)]
        )
    shades = np.asarray(Image.fromarray(image).convert("L")) // (256 // _SHADES)
    tints = np.array([ImageColor.getrgb(color) for color in CLUSTER_COLORS])[:, None]
    palette = 0.62 * tints + 0.38 * np.linspace(0, 255, _SHADES)[:, None]
    palette[0] = np.linspace(30, 215, _SHADES)[:, None]
    return _with_palette(analysis.labels * np.uint8(_SHADES) + shades, palette)


def outlier_map(analysis: Analysis, brightest: float) -> Image.Image:
    levels = np.minimum(analysis.outliers, brightest)
    levels *= 255 / brightest
    return _with_palette(levels.astype(np.uint8), OUTLIER_COLORS)


def cluster_preview(picture: Image.Image) -> Image.Image:
    step = _preview_step(picture)
    return _enlarged(picture.convert("RGB").reduce(step))


def outlier_preview(picture: Image.Image, hot_pixels: np.ndarray) -> Image.Image:
    """Shrink the map by maxima, so that no single pixel is lost, and ring the strongest hot pixels."""
    step = _preview_step(picture)
    levels = np.asarray(picture)
    levels = np.pad(levels, [(0, -side % step) for side in levels.shape])
    for _ in range(2):
        levels = levels.reshape(-1, step, levels.shape[1]).max(axis=1).T
    preview = _enlarged(_with_palette(levels, OUTLIER_COLORS).convert("RGB"))
    scale, pen = preview.width / levels.shape[1], ImageDraw.Draw(preview)
    for x, y in hot_pixels[["x", "y"]][:_MOST_RINGS].tolist():
        centre = ((x // step + 0.5) * scale - 0.5, (y // step + 0.5) * scale - 0.5)
        pen.circle(centre, max(9, 1.5 * scale), outline=CLUSTER_COLORS[1], width=2)
    return preview


def patch_rows(analysis: Analysis, profile: bytes | None = None) -> list[np.ndarray]:
    """Draw each cluster's typical patches around mid-grey, all with the same gain."""
    centred = [
        cluster.typical_patches - cluster.typical_patches.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
        for cluster in analysis.clusters
    ]
    reach = float(np.percentile(np.abs(np.concatenate(centred)), 99.5)) or 1.0
    return [np.array([to_8_bit(patch, (-reach, reach), profile) for patch in row]) for row in centred]


def patch_sheet(rows: list[np.ndarray], *, side: int = 64, gap: int = 8) -> Image.Image:
    """Lay out the typical patches, each row led by its cluster's colour and number: the map's key."""
    pitch = side + gap
    sheet = Image.new("RGB", (gap + pitch * (1 + max(map(len, rows))), gap + pitch * len(rows)), "white")
    pen = ImageDraw.Draw(sheet)
    for label, patches in enumerate(rows):
        top = gap + label * pitch
        pen.rectangle((gap, top, pitch - 1, top + side - 1), fill=CLUSTER_COLORS[label])
        pen.text((gap + side / 2, top + side / 2), str(label), fill="black", anchor="mm", font_size=28)
        for column, patch in enumerate(patches, start=1):
            enlarged = Image.fromarray(patch).resize((side, side), Image.Resampling.NEAREST)
            sheet.paste(enlarged, (gap + column * pitch, top))
    return sheet


def close_up(image: np.ndarray, x: int, y: int, profile: bytes | None = None) -> np.ndarray:
    """Return the square centred on a hot pixel, white beyond the borders. Deep data is stretched."""
    before = [min(position, _CLOSE_UP_RADIUS) for position in (y, x)]
    crop = image[y - before[0] : y + _CLOSE_UP_RADIUS + 1, x - before[1] : x + _CLOSE_UP_RADIUS + 1]
    shown = nominal_range(crop) if crop.itemsize == 1 else (float(crop.min()), float(crop.max()))
    square = np.full((2 * _CLOSE_UP_RADIUS + 1,) * 2 + image.shape[2:], 255, np.uint8)
    top, left = (_CLOSE_UP_RADIUS - count for count in before)
    square[top : top + crop.shape[0], left : left + crop.shape[1]] = to_8_bit(crop, shown, profile)
    return square


def _display_range(image: np.ndarray) -> tuple[float, float]:
    """Return the values to draw as black and white. Deep data is stretched, whatever its outliers."""
    if image.itemsize == 1:
        return nominal_range(image)
    low, high = np.percentile(_thinned(image).astype(np.float64), (1, 99))
    return (float(low), float(high)) if high > low else nominal_range(image)


def _with_palette(indices: np.ndarray, colors: np.ndarray) -> Image.Image:
    picture = Image.fromarray(indices)
    picture.putpalette(np.rint(colors).astype(np.uint8).tobytes())
    return picture


def _thinned(image: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(image.shape[0] * image.shape[1]) // 400) | 1  # odd, to miss JPEG's grid
    return image[::step, ::step]


def _preview_step(picture: Image.Image) -> int:
    return math.ceil(max(picture.size) / _PREVIEW_SIDE)


def _enlarged(picture: Image.Image) -> Image.Image:
    factor = max(1, 1100 // max(picture.size))
    return picture.resize((factor * picture.width, factor * picture.height), Image.Resampling.NEAREST)
