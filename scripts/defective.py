"""Pictures with defects whose places are known."""

import numpy as np
from scipy.ndimage import convolve


def star_field(seed: int = 0, side: int = 512, width: float = 2.5) -> tuple[np.ndarray, np.ndarray]:
    """Photons on a sky of 100 with a galaxy of 20,000, and the (row, column) of each star's middle.

    The stars are `width` pixels wide at half height, and peak at 3 to 3,000 deviations of the sky.
    """
    random, (rows, columns) = np.random.default_rng(seed), np.mgrid[:side, :side]
    light = 100 + 20_000 * np.exp(-np.hypot(rows - 0.4 * side, (columns - 0.55 * side) / 1.7) / (side / 30))
    stars = random.uniform(8, side - 8, (side**2 // 700, 2))
    for (y, x), peak in zip(stars, 30 * 1000 ** random.random(len(stars)) ** 2, strict=True):
        near = np.s_[int(y) - 7 : int(y) + 8, int(x) - 7 : int(x) + 8]
        light[near] += peak * 0.5 ** (((rows[near] - y) ** 2 + (columns[near] - x) ** 2) / (width / 2) ** 2)
    return light, stars.round().astype(int)


def hot_sky(seed: int = 0, side: int = 512, width: float = 2.5) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A noisy `star_field` with hot pixels of 20 local deviations; where those are; and the stars."""
    light, stars = star_field(seed, side, width)
    random = np.random.default_rng([seed, 1])
    hot = random.random(light.shape) < 0.001
    return random.poisson(light) + 20 * np.sqrt(light) * hot, hot, stars


def stars_touched(wrong: np.ndarray, stars: np.ndarray) -> float:
    """The share of the stars that have a wrongly marked pixel within two of their middle."""
    return float(np.mean([wrong[y - 2 : y + 3, x - 2 : x + 3].any() for y, x in stars]))


def with_impulses(image: np.ndarray, share: float, values: tuple[float, ...], seed: int = 0) -> np.ndarray:
    """A copy in which a share of the values is replaced by one of `values`."""
    random = np.random.default_rng([seed, 2])
    return np.where(random.random(image.shape) < share, random.choice(values, image.shape), image)


def with_smeared_pixels(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit colour photo with hot photosites as bilinear demosaicing spreads them, and where those are."""
    random = np.random.default_rng(3)
    hot, weights = random.random(photo.shape[:2]) < 0.0003, np.zeros(photo.shape)
    weights[hot, random.integers(3, size=hot.sum())] = 1
    weights = convolve(weights, np.outer([0.5, 1, 0.5], [0.5, 1, 0.5])[..., None], mode="constant").clip(0, 1)
    return np.rint(photo + weights * (255 - photo)).astype(np.uint8), hot
