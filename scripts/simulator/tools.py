"""Random choices and image operations. Images are float32 (rows, columns, 1 or 3)."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

SIDE = 200
"""Of every simulated image: six of the estimator's blocks, and their rim."""
Option = TypeVar("Option")


class Chance(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return bool(self.random() < probability)

    def scale(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def pick(self, weights: Mapping[Option, float]) -> Option:
        shares = np.array(list(weights.values()), float)
        return list(weights)[self.choice(len(shares), p=shares / shares.sum())]

    def gaussian(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.standard_normal(shape, np.float32)


class Grain(Chance):
    """Draws the noise of one take. Everything else about a shot comes from its `Chance`."""

    is_real = True
    """Whether the take is rounded and compressed, as a real file is."""


class OppositeGrain(Grain):
    """Draws the Gaussian noise of the `Grain` with the same seed, negated. The two takes' mean lacks it."""

    def gaussian(self, shape: tuple[int, ...]) -> np.ndarray:
        return -super().gaussian(shape)


class NoGrain(Grain):
    """Gives every draw its expected value, and so the take that a denoiser should aim for."""

    is_real = False

    def gaussian(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape, np.float32)

    def poisson(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def gamma(self, shape: np.ndarray, scale: float, size: tuple[int, ...] | None = None) -> np.ndarray:
        return np.broadcast_to(shape * scale, size or np.shape(shape))


class Shot(NamedTuple):
    pixels: np.ndarray
    white: float | None = None
    """The top of the file's range, whose bottom is 0, if its type tells."""
    traits: frozenset[str] = frozenset()
    """Those of the estimator's `TRAITS` that it has."""
    unclipped: np.ndarray | None = None
    """Where plain noise was clipped, the estimator is to find its level before that."""
    uncompressed: np.ndarray | None = None
    """In a noisy photo, what compression changed looks like noise and counts as such."""
    unknown: frozenset[str] = frozenset()
    """Traits that it has in part, so that neither answer is wrong."""


def like(result: np.ndarray) -> np.ndarray:
    """OpenCV drops a lone channel axis."""
    return result.reshape(*result.shape[:2], -1)


def blur(image: np.ndarray, across: float, down: float | None = None) -> np.ndarray:
    if down is None and across > 4:  # Much quicker, and as smooth.
        small = resize(image, (max(4, round(image.shape[0] * 2 / across)),) * 2, cv2.INTER_AREA)
        return blur(resize(blur(small, 2), image.shape[:2]), 2)
    return like(cv2.GaussianBlur(image, (0, 0), across, sigmaY=down or across, borderType=cv2.BORDER_REFLECT))


def resize(image: np.ndarray, shape: tuple[int, ...], method: int = cv2.INTER_CUBIC) -> np.ndarray:
    return like(cv2.resize(image, shape[::-1], interpolation=method))


def standardised(image: np.ndarray) -> np.ndarray:
    return (image - image.mean()) / (image.std() + 1e-12)


def smooth_field(chance: Chance, side: int, width: float) -> np.ndarray:
    """A random field of deviation 1 whose features are about `width` pixels wide."""
    frequencies = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    return coloured_field(chance, np.exp(-2 * (np.pi * width * frequencies) ** 2))


def coloured_field(chance: Chance, amplitudes: np.ndarray) -> np.ndarray:
    side = len(amplitudes)
    waves = np.fft.rfft2(chance.standard_normal((side, side))) * amplitudes
    waves[0, 0] = 0
    return standardised(np.fft.irfft2(waves, (side, side))).astype(np.float32)[..., None]


def region(chance: Chance, side: int) -> np.ndarray:
    """Flags for a strip, or for what lies around a rectangle, a disc or a blob."""
    rows, columns = np.indices((side, side))[..., None]
    kind = chance.pick({"strip": 3, "half": 2, "frame": 2, "disc": 2, "blob": 2})
    if kind == "disc":
        return np.hypot(rows - side / 2, columns - side / 2) > side * chance.uniform(0.25, 0.6)
    if kind == "blob":
        return smooth_field(chance, side, chance.scale(12, 40)) > chance.uniform(-0.7, 0.8)
    if kind == "frame":
        return np.maximum(abs(rows - side / 2), abs(columns - side / 2)) > side * chance.uniform(0.25, 0.45)
    before = (rows if chance.happens(0.5) else columns) < side * (
        0.5 if kind == "half" else chance.uniform(0.15, 0.85)
    )
    return before if chance.happens(0.5) else ~before


def streak(angle: float, weights: np.ndarray) -> np.ndarray:
    """A kernel that spreads a pixel along a line, with one of `weights` at each step."""
    steps, reach = np.arange(len(weights)) - len(weights) // 2, len(weights) // 2 + 1
    places = reach + np.outer([np.sin(angle), np.cos(angle)], steps) / max(
        abs(np.sin(angle)), abs(np.cos(angle))
    )
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    np.add.at(kernel, tuple(np.rint(places).astype(int)), weights)
    return kernel


def convolved(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return like(cv2.filter2D(image, -1, np.atleast_2d(kernel).astype(np.float32)))


def to_linear(image: np.ndarray) -> np.ndarray:
    return np.where(image > 0.04045, ((image.clip(0) + 0.055) / 1.055) ** 2.4, image / 12.92)


def to_display(light: np.ndarray) -> np.ndarray:
    return np.where(light > 0.0031308, 1.055 * light.clip(1e-6) ** (1 / 2.4) - 0.055, light * 12.92)


def as_bytes(image: np.ndarray) -> np.ndarray:
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8)


def through_jpeg(chance: Chance, pixels: np.ndarray, quality: int) -> np.ndarray:
    """Bytes after compression. Now and then they were cropped since, so that the blocks lie elsewhere."""
    top, left = chance.integers(0, 8, 2) if chance.happens(0.3) else (0, 0)
    # With the rim of four pixels, this puts the blocks on the estimator's cells.
    padded = np.pad(pixels, [(4 + top, 0), (4 + left, 0), (0, 0)], mode="symmetric")
    sampling = chance.pick({0x111111: 1, 0x211111: 2, 0x221111: 2})  # 4:4:4, 4:2:2 and 4:2:0
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    stream = cv2.imencode(".jpg", padded[..., ::-1], options)[1]
    return like(cv2.imdecode(stream, cv2.IMREAD_UNCHANGED))[4 + top :, 4 + left :, ::-1]
