"""Scenes with no noise, as RGB from 0 to 1. Many are made to look like noise."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from simulator.tools import (
    Chance,
    blur,
    coloured_field,
    convolved,
    region,
    resize,
    smooth_field,
    standardised,
    streak,
)

Photos = Sequence[tuple[np.ndarray, np.ndarray]]
"""Each picture as it is, and without the faint noise that it still has. Both span 0..255."""


def photo(chance: Chance, side: int, photos: Photos, zoom: float | None = None) -> np.ndarray:
    """The pictures were reduced, and so are sharper than a camera's. Enlarging makes up for that."""
    zoom = zoom or chance.pick({1.0: 3, chance.scale(0.35, 1): 4, chance.scale(1, 4): 3})
    # Unless it is reduced, a picture's own noise would teach the estimator to keep a camera's.
    picture = photos[chance.integers(len(photos))][
        not chance.happens(0.6 if zoom < 0.7 else 0.1 * (zoom == 1))
    ]
    extent = min(round(side / zoom), *picture.shape[:2])
    top, left = (chance.integers(length - extent + 1) for length in picture.shape[:2])
    scene = np.rot90(picture[top : top + extent, left : left + extent], chance.integers(4)) / np.float32(255)
    # Skipping pixels turns fine texture into something very like white noise.
    shrink = chance.pick({cv2.INTER_AREA: 1, cv2.INTER_NEAREST: 1, cv2.INTER_LINEAR: 0.5})
    scene = resize(scene, (side, side), shrink if zoom < 1 else cv2.INTER_LANCZOS4)
    if chance.happens(0.2):
        scene = scene[..., chance.permutation(3)]
    if chance.happens(0.12):  # Coloured light, as on a stage or under an aurora.
        scene = scene * chance.permutation([1, chance.uniform(0.3, 1), chance.uniform(0.05, 0.6)]).astype(
            np.float32
        )
    if chance.happens(0.2):
        scene = scene + chance.uniform(0.2, 1) * (scene - blur(scene, chance.uniform(0.6, 1.5)))
    return scene.clip(0, 1) ** chance.scale(0.75, 1.4)


def busy_photo(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """The most detailed of a few sharp crops: foliage, gravel, water or fur, with little that is flat."""
    crops = [photo(chance, side, photos, chance.pick({1.0: 3, chance.scale(0.4, 1): 2})) for _ in range(4)]
    return max(crops, key=lambda crop: np.quantile(np.abs(np.diff(crop[::3, :, 1])), 0.4))


def soft_photo(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """As through a lens that is less sharp than the sensor behind it."""
    return photo(chance, side, photos, chance.scale(1.5, 4))


def soft_texture(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Cloth, plaster or fur through a soft lens, as coarse as a camera's blotches."""
    part = round(side / chance.scale(1.3, 3))
    return resize(textured_photo(chance, side, photos)[:part, :part], (side, side)).clip(0, 1)


def skyline(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Dark shapes against a smooth sky of any colour, perhaps with stars."""
    shapes = blur(photo(chance, side, photos).mean(axis=2, keepdims=True), chance.scale(0.6, 4))
    is_sky = shapes > np.quantile(shapes, chance.uniform(0.1, 0.6))
    is_sky = blur(np.float32(is_sky if chance.happens(0.6) else region(chance, side)), chance.scale(0.4, 1.2))
    sky = chance.uniform(0.08, 0.8, 3) * np.exp(chance.uniform(0, 0.25) * smooth_field(chance, side, 50))
    if chance.happens(0.5):
        stars = (chance.random((side, side, 1)) < chance.scale(2e-4, 4e-3)) * chance.lognormal(
            0, 1, (side, side, 1)
        )
        sky = sky + blur(np.float32(stars), chance.scale(0.7, 1.8)) * chance.uniform(1, 2, 3)
    ground = photo(chance, side, photos) * chance.scale(0.03, 0.5)
    return np.float32(is_sky * sky + (1 - is_sky) * ground).clip(0, 1)


def streaked(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Wood, hair, brushed metal or rain over much or all of the picture. None of it is directional noise."""
    base, kind = photo(chance, side, photos), chance.pick({_wood: 3, _hairs: 2, _rain: 2})
    if kind is _rain:
        return (base + chance.scale(0.06, 0.5) * _rain(chance, side) * (1 - base)).clip(0, 1)
    base = blur(base, chance.scale(2, 60))
    contrast = chance.scale(0.04, 0.35) * np.exp(chance.uniform(0, 0.4) * smooth_field(chance, side, 15))
    if chance.happens(0.4):
        contrast = contrast * ~region(chance, side)
    return (base * np.exp(contrast * standardised(kind(chance, side)))).clip(0, 1)


def _wood(chance: Chance, side: int) -> np.ndarray:
    """Long fibres and growth rings, which bend a little."""
    fibres = blur(chance.gaussian((2 * side, 2 * side, 1)), chance.scale(4, 40), chance.scale(0.5, 2))
    rows, columns = np.indices((side, side), np.float32) - side / 2
    angle = chance.pick({0: 1, np.pi / 2: 1, chance.uniform(0, np.pi): 2})
    across = rows * np.cos(angle) - columns * np.sin(angle)
    across += chance.scale(0.3, 8) * smooth_field(chance, side, chance.scale(15, 50))[..., 0]
    along = rows * np.sin(angle) + columns * np.cos(angle)
    fibres = cv2.remap(
        standardised(fibres), np.float32(along + side), np.float32(across + side), cv2.INTER_CUBIC
    )
    rings = (across / chance.scale(4, 30) % 1) ** chance.scale(1, 4)
    pattern = standardised(
        fibres + chance.pick({0: 1, chance.scale(1, 8): 2}) * blur(np.float32(rings), 0.7)[..., 0]
    )
    return (pattern if chance.happens(0.5) else -np.exp(pattern / 2))[..., None]


def _rain(chance: Chance, side: int) -> np.ndarray:
    drops = (chance.random((side, side, 1)) < chance.scale(0.002, 0.03)) * chance.random((side, side, 1))
    kernel = streak(np.pi / 2 + chance.normal(0, 0.35), np.hanning(int(chance.scale(8, 40))))
    return blur(convolved(np.float32(drops), kernel), chance.scale(0.3, 0.9)).clip(0, 1)


def textured_photo(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """A photo with a fine surface on some or all of it."""
    base = photo(chance, side, photos)
    if chance.happens(0.4):
        base = blur(base, chance.scale(3, 40))
    pattern = chance.pick({_rough: 4, _pebbles: 2, _hairs: 2, _weave: 1})(chance, side)
    if chance.happens(0.35):  # Finer than the pixels.
        pattern = np.block(
            [[pattern[::2, ::2, 0], pattern[1::2, ::-2, 0]], [pattern[::-2, 1::2, 0], pattern[::-2, ::-2, 0]]]
        )[..., None]
    pattern = standardised(blur(pattern, chance.scale(0.25, 1)))
    # Light, focus and slant make a real surface vary in contrast far more than noise does.
    contrast = chance.scale(0.04, 0.3) * np.exp(
        chance.uniform(0.18, 0.5) * smooth_field(chance, side, chance.scale(3, 25))
    )
    if chance.happens(0.85):  # It ends where the object does.
        tint = standardised(blur(base, 1.5) @ chance.gaussian((3, 1)))
        tint = tint + chance.pick({0: 1, 2: 1}) * smooth_field(chance, side, 35)
        contrast = contrast * (tint > np.quantile(tint[::8, ::8], chance.uniform(0.1, 0.7)))
    return (base * np.exp(contrast * pattern * (1 + 0.12 * chance.gaussian((3,))))).clip(0, 1)


def _rough(chance: Chance, side: int) -> np.ndarray:
    """A fractal surface, perhaps with ridges, pores or a grain."""
    down, across = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    angle, stretch = chance.uniform(0, np.pi), chance.scale(1, 5) if chance.happens(0.5) else 1
    along, beside = (
        down * np.cos(angle) + across * np.sin(angle),
        across * np.cos(angle) - down * np.sin(angle),
    )
    field = coloured_field(
        chance, (np.hypot(along * stretch, beside) + chance.scale(0.005, 0.08)) ** -chance.uniform(0.5, 1.8)
    )
    if chance.happens(0.3):  # Lit from one side.
        field = standardised(field - 0.85 * np.roll(field, 1, axis=chance.integers(2)))
    shape = chance.pick(
        {
            np.positive: 2,
            np.abs: 2,
            lambda heights: np.exp(heights / 2): 2,
            lambda heights: np.tanh(2 * heights): 1,
        }
    )
    return shape(field) * chance.pick({1: 1, -1: 1})


def _pebbles(chance: Chance, side: int) -> np.ndarray:
    canvas, size = np.zeros((2 * side, 2 * side, 1), np.float32), chance.scale(2.5, 12)
    count = min(3000, int(1.2 * (side / size) ** 2))
    centres, radii = chance.integers(0, 2 * side, (count, 2)), 1 + size * chance.lognormal(0, 0.5, (count, 2))
    for centre, radius, angle, shade in zip(
        centres.tolist(), radii.astype(int).tolist(), *chance.random((2, count)), strict=True
    ):
        cv2.ellipse(canvas, centre, radius, 180 * angle, 0, 360, shade, -1)
    return resize(canvas, (side, side), cv2.INTER_AREA)


def _hairs(chance: Chance, side: int) -> np.ndarray:
    canvas, length = np.full((2 * side, 2 * side, 1), 0.3, np.float32), chance.scale(8, 80)
    count, width = min(4000, int(side**2 * chance.uniform(1, 3) / length)), int(chance.integers(1, 4))
    starts = chance.integers(0, 2 * side, (count, 2))
    angles = (
        chance.uniform(0, 6) + chance.scale(0.1, 2) * chance.standard_normal(count) + starts.sum(axis=1) / 300
    )
    ends = (starts + length * np.transpose([np.cos(angles), np.sin(angles)])).astype(int)
    for start, end, shade in zip(starts.tolist(), ends.tolist(), chance.random(count), strict=True):
        cv2.line(canvas, start, end, shade, width)
    return resize(canvas, (side, side), cv2.INTER_AREA)


def _weave(chance: Chance, side: int) -> np.ndarray:
    rows, columns = np.indices((side, side), np.float32)[..., None]
    angle, period = chance.uniform(0, np.pi), chance.scale(2.5, 12)
    threads = [
        np.sin(
            2 * np.pi / period * (rows * np.cos(turn) + columns * np.sin(turn))
            + chance.scale(0.3, 5) * smooth_field(chance, side, 15)
        )
        for turn in (angle, angle + chance.uniform(1.2, 1.9))
    ]
    return (threads[0] + chance.random() * threads[1] + 0.3 * standardised(_rough(chance, side))).astype(
        np.float32
    )


def smooth(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Terrain, sky, or nothing at all."""
    field = smooth_field(chance, side, chance.scale(2.8, 60))
    contrast = 0 if chance.happens(0.15) else chance.scale(0.01, 0.2)
    return (chance.uniform(0.25, 0.75, 3).astype(np.float32) + contrast * field).clip(0, 1)


def specimen(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Things that glow in the dark: stars, cells and filaments."""
    light = np.zeros((side, side, 3), np.float32)
    if chance.happens(0.6):
        count, width = int(chance.scale(3, 800)), chance.scale(0.7, 3)
        fluxes = chance.lognormal(-2.5, chance.uniform(0.1, 1.3), (count, 1))
        warmth = chance.uniform(0, 0.6) * chance.uniform(-1, 1, (count, 1))
        light[*chance.integers(0, side, (2, count))] = fluxes * np.exp(warmth * [1, 0, -1])
        light = blur(light, width) * 6 * width**2
    if chance.happens(0.7) or not light.any():
        outline = smooth_field(chance, side, chance.scale(4, 30)) - chance.uniform(-1, 1.2)
        body = (
            outline.clip(0) ** 2 / 4
            if chance.happens(0.4)
            else np.tanh(chance.scale(1, 15) * outline.clip(0))
        )
        inside = standardised(chance.pick({_rough: 2, _hairs: 1, _pebbles: 1})(chance, side))
        light += blur(
            body * np.exp(chance.uniform(0.1, 0.8) * inside), chance.scale(0.7, 2.5)
        ) * chance.scale(0.05, 0.5)
    light = light / max(np.quantile(light, 0.999), 1e-3) + chance.scale(0.002, 0.4)
    return (0.7 * light * chance.uniform(0.3, 1, 3).astype(np.float32)).clip(0, 1)


def page(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """Text, charts and codes."""
    paper, ink = (
        np.sort(chance.integers(0, 256, (2, 3)), axis=0)[::-1].tolist()
        if chance.happens(0.4)
        else ([255] * 3, [0] * 3)
    )
    if chance.happens(0.2):
        paper, ink = ink, paper
    if chance.happens(0.25):
        dot = int(chance.integers(1, 6))
        code = chance.random(
            (side // dot + 1, side // dot + 1 if chance.happens(0.8) else 1, 1)
        ) < chance.uniform(0.3, 0.7)
        code = np.broadcast_to(code, (len(code), len(code), 1)).repeat(dot, 0).repeat(dot, 1)[:side, :side]
        return np.where(code, ink, paper).astype(np.float32) / 255
    sheet = Image.new("RGB", (side, side), tuple(paper))
    pen, size = ImageDraw.Draw(sheet), int(chance.scale(7, 28))
    for _ in range(chance.integers(12) * chance.happens(0.5)):
        corners, colour = (
            np.sort(chance.integers(0, side, (2, 2)), axis=0).ravel().tolist(),
            tuple(chance.integers(0, 256, 3).tolist()),
        )
        chance.pick({pen.rectangle: 1, pen.ellipse: 1, pen.line: 2})(corners, fill=colour)
    font, gaps = ImageFont.load_default(size), chance.pick({0: 2, 0.3: 1, 0.8: 1})
    for top in range(0, side, int(size * chance.uniform(1.05, 1.6))):
        if not chance.happens(gaps):
            words = "".join(chance.choice(list("abcdefghiklmnoprstuwy   AEMT0147.,"), 3 * side // size))
            pen.text((chance.integers(-5, 10), top), words, tuple(ink), font)
    return np.array(sheet, np.float32) / 255


def labels(chance: Chance, side: int, photos: Photos) -> np.ndarray:
    """A segmentation: each region holds a number that stands for its class."""
    source = chance.pick({photo: 4, textured_photo: 2, specimen: 1, smooth: 1})(chance, side, photos)
    source = blur(
        source.mean(axis=2, keepdims=True), chance.pick({0.1: 1, chance.scale(0.3, 4): 1})
    ) + 0.01 * smooth_field(chance, side, 20)
    count = int(chance.scale(2, 10))
    classes = np.digitize(
        source, np.quantile(source[::4, ::4], np.sort(chance.uniform(0.05, 0.95, count - 1)))
    )
    if chance.happens(0.25):  # Each object has a number of its own.
        return cv2.connectedComponents((classes[..., 0] % 2).astype(np.uint8))[1][..., None].astype(
            np.float32
        )
    palettes = (
        np.arange(count)[:, None],
        chance.permutation(count)[:, None],
        chance.integers(0, 256, (count, chance.pick({1: 1, 3: 1}))),
    )
    return palettes[chance.integers(3)][classes[..., 0]].astype(np.float32)
