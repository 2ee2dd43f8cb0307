"""A camera, from the light on its sensor to the file. `chance` builds it, and `grain` draws its noise."""

from typing import NamedTuple

import cv2
import numpy as np

from simulator.tools import (
    SIDE,
    Chance,
    Grain,
    NoGrain,
    Shot,
    as_bytes,
    blur,
    convolved,
    resize,
    smooth_field,
    through_jpeg,
    to_display,
    to_linear,
)

_DEVELOPED = frozenset({"developed"})
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4
_SQUARE = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 4


def photograph(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    zoom = chance.pick({1.0: 15, chance.uniform(1.1, 2.5): 1, chance.uniform(0.5, 0.95): 3})
    side = 2 * round(SIDE / zoom / 2)
    is_processed = chance.happens(0.68)  # Otherwise it is a raw file, developed plainly.
    gain = chance.scale(8e-5, 6e-3) if is_processed else chance.scale(5e-5, 2e-2)
    sensor = _Sensor.build(chance, side)
    mosaic = _read_out(sensor.expose(resize(scene, (side, side)), chance), gain, chance, grain)
    light = sensor.develop(mosaic, chance)
    if chance.happens(0.05):
        return Shot(np.rint(resize(light, (SIDE, SIDE)) * 65535))
    image = to_display(light)
    image += chance.uniform(0, 0.8) * chance.happens(0.7) * (image**2 * (3 - 2 * image) - image)  # Contrast
    if is_processed:
        image = _processed(image, chance)
    if side != SIDE:
        image = resize(image, (SIDE, SIDE), cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    if chance.happens(0.25):
        image = _edited(image, chance)
    if chance.happens(0.1):
        image = image @ _LUMA
        image = image.repeat(3, axis=2) if chance.happens(0.3) else image
    if chance.happens(0.1):
        return Shot(np.rint(image.clip(0, 1) * 65535), None, _DEVELOPED)
    pixels = uncompressed = as_bytes(image)
    if chance.happens(0.8 if is_processed else 0.15) and grain.is_real:
        quality = chance.pick({chance.integers(92, 100): 3, chance.integers(70, 93): 1})
        pixels = through_jpeg(chance, pixels, int(quality))
        if chance.happens(0.3):  # Saved again by an editor.
            pixels = through_jpeg(chance, pixels, int(chance.integers(72, 98)))
    return Shot(
        pixels if grain.is_real else 255 * image.clip(0, 1), 255, _DEVELOPED, uncompressed=uncompressed
    )


def sharp_photograph(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """A scene at full sharpness under a camera's noise, as from a camera that spares detail but not noise."""
    plain = (
        blur(scene, chance.scale(4, 40))
        if chance.happens(0.4)
        else scene * 0 + np.float32(chance.uniform(0.3, 0.8, 3))
    )
    seed = int(chance.integers(2**32))
    noisy, clean = (photograph(plain, Chance(seed), each) for each in (grain, NoGrain(0)))
    noise = (np.float32(noisy.pixels) - np.float32(clean.pixels)) / (noisy.white or 65535)
    image = scene + noise - blur(noise, 16)
    return Shot(as_bytes(image) if grain.is_real else 255 * scene, 255, unknown=_DEVELOPED)


def raw_mosaic(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """A raw file's four planes: red, green, blue and the second green."""
    # A scene that is mirrored and not enlarged is as sharp as the photosites, and so aliases in each plane.
    wide = np.pad(scene, [(0, SIDE), (0, SIDE), (0, 0)], "symmetric")
    wide = wide if chance.happens(0.6) else resize(scene, (2 * SIDE, 2 * SIDE)).clip(0)
    light = (
        to_linear(wide)
        * chance.scale(0.04, 1)
        / np.float32([chance.uniform(1.2, 2.6), 1, chance.uniform(1.2, 2.8)])
    )
    planes = np.dstack([light[::2, ::2, 0], light[::2, 1::2, 1], light[1::2, 1::2, 2], light[1::2, ::2, 1]])
    gain = chance.scale(5e-5, 1e-2)
    read = gain * chance.scale(1, 8)
    values = gain * grain.poisson(planes / gain) + read * grain.gaussian(planes.shape)
    return Shot(np.float32(1000 + 15_000 * values), None, frozenset({"white"}))


class _Sensor(NamedTuple):
    sites: np.ndarray
    """For each photosite, 1 in the channel that it sees."""
    balance: np.ndarray
    matrix: np.ndarray

    @classmethod
    def build(cls, chance: Chance, side: int) -> "_Sensor":
        balance = np.array([chance.uniform(1.2, 2.6), 1, chance.uniform(1.2, 2.8)], np.float32)
        crosstalk = chance.uniform(0.05, 0.75) * chance.uniform(
            [[0, 0.6, -0.2], [0.1, 0, 0.3], [-0.1, 0.6, 0]], [[0, 1.6, 0.4], [0.6, 0, 1], [0.3, 1.5, 0]]
        )
        colours = np.tile(np.roll([[0, 1], [1, 2]], chance.integers(0, 2, 2), (0, 1)), (side // 2,) * 2)
        matrix = np.diag(1 + crosstalk.sum(axis=1)) - crosstalk
        return cls(np.eye(3, dtype=np.float32)[colours], balance, matrix.astype(np.float32))

    def expose(self, scene: np.ndarray, chance: Chance) -> np.ndarray:
        light = to_linear(scene) * (chance.scale(0.04, 1) if chance.happens(0.4) else chance.scale(0.7, 1.5))
        return _summed(cv2.transform(light, np.linalg.inv(self.matrix)).clip(0) / self.balance * self.sites)

    def develop(self, mosaic: np.ndarray, chance: Chance) -> np.ndarray:
        balanced = (mosaic * _summed(self.sites * self.balance)).clip(max=1)
        return cv2.transform(_demosaic(balanced, self.sites, chance), self.matrix).clip(0, 1)


def _edited(image: np.ndarray, chance: Chance) -> np.ndarray:
    """An editor's brightening, saturation, toning and sharpening, which all act on the noise too."""
    image = image.clip(0) ** chance.scale(0.6, 1.4) * chance.scale(0.9, 2)
    if chance.happens(0.5):  # A steep curve crushes the shadows, and stretches the noise above them.
        pivot = np.quantile(image, chance.uniform(0.5, 0.9)) + 0.05
        image = pivot * (image / pivot) ** chance.uniform(1.3, 2.8)
    luma = image @ _LUMA
    image = luma + chance.scale(0.7, 2.2) * (image - luma)
    if chance.happens(0.5):
        image = image * chance.uniform(0.25, 1.2, 3).astype(np.float32)
    # Editors sharpen the brightness and keep the hue, so in a strong colour the noise takes on that colour.
    luma = (image @ _LUMA).clip(0) + 0.03
    return image * (luma / blur(luma, chance.scale(0.5, 2))) ** chance.pick(
        {0: 1, chance.scale(0.3, 2.5): 1.5}
    )


def _read_out(mosaic: np.ndarray, gain: float, chance: Chance, grain: Grain) -> np.ndarray:
    """Add the noise of photons, of the amplifier and of whole rows."""
    read = gain * chance.scale(1, 8)
    noise = grain.gaussian(mosaic.shape) * np.sqrt(gain * mosaic + read**2)
    if chance.happens(0.3):
        noise += read * chance.scale(0.03, 0.25) * grain.gaussian((len(mosaic), 1, 1))
    if chance.happens(0.4):  # Dark corners were brightened.
        noise *= np.exp(chance.uniform(0, 0.25) * smooth_field(chance, len(mosaic), 60))
    return (mosaic + noise).clip(0 if chance.happens(0.6) else -1)


def _demosaic(mosaic: np.ndarray, sites: np.ndarray, chance: Chance) -> np.ndarray:
    is_green = sites[..., 1:2]
    green = convolved(mosaic * is_green, _CROSS)
    method = chance.pick({"bilinear": 1, "smooth hue": 1, "corrected": 1.5, "directed": 3})
    if method in ("corrected", "directed"):
        guess, bend = np.array([[-1, 2, 2, 2, -1]]) / 4, np.array([[-1, 0, 2, 0, -1]])
        slope = np.array([[-1, 0, 1]])
        across, down = convolved(mosaic, guess), convolved(mosaic, guess.T)
        share: np.ndarray | float = 0.5
        if method == "directed":  # Interpolate along edges, not over them.
            wide, tall = (
                abs(convolved(mosaic, turn(bend))) + abs(convolved(mosaic, turn(slope)))
                for turn in (np.asarray, np.transpose)
            )
            share = (blur(wide - tall, chance.scale(0.3, 1.5)) < 0).astype(np.float32)
        green = mosaic * is_green + (1 - is_green) * (share * across + (1 - share) * down)
    guide = 0 if method == "bilinear" else green
    image = convolved((mosaic - guide) * sites, _SQUARE) + guide
    image[..., 1:2] = green
    return image


def _processed(image: np.ndarray, chance: Chance) -> np.ndarray:
    """A camera's own noise reduction, which spares edges and leaves blotches, and then its sharpening."""
    luma = cv2.transform(image, _LUMA.T)[..., None]
    chroma = image - luma
    if chance.happens(0.9):
        chroma += chance.uniform(0.6, 1) * (blur(chroma, chance.scale(0.7, 4)) - chroma)
    if chance.happens(0.4):
        chroma += chance.uniform(0.3, 0.9) * (blur(chroma, chance.scale(4, 12)) - chroma)
    if chance.happens(0.85):
        for width in (chance.uniform(0.6, 1.3), chance.uniform(1.5, 3))[: chance.integers(1, 3)]:
            detail = luma - blur(luma, width)
            energy = blur(detail**2, chance.scale(0.5, 2))
            threshold = np.quantile(energy[::4, ::4], 0.3) * chance.scale(0.5, 20) + 1e-12
            luma = luma - chance.uniform(0.4, 1) / max(width, 1) ** chance.random() * detail * threshold / (
                threshold + energy
            )
    if chance.happens(0.5):
        luma = blur(luma, chance.uniform(0.4, 0.9))
    if chance.happens(0.75):
        luma = luma + chance.scale(0.2, 1.8) * (luma - blur(luma, chance.scale(0.7, 2)))
    return luma + chroma


def _summed(image: np.ndarray) -> np.ndarray:
    return image[..., :1] + image[..., 1:2] + image[..., 2:]
