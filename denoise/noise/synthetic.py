"""Seeded noise of a chosen kind and level, for measuring denoisers."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

NoiseKind = Literal["gaussian", "poisson", "correlated"]

_GRAIN = 1.0  # the deviation, in pixels, of the blur that correlates the noise


def add_noise(image: ArrayLike, sigma: float, *, kind: NoiseKind = "gaussian", seed: int = 0) -> np.ndarray:
    """Return a noisy float64 copy of an image, neither rounded nor clipped.

    Parameters
    ----------
    image : array_like of shape (height, width) or (height, width, channels)
    sigma : float
        The noise's expected RMS deviation over the whole image, in the image's units.
    kind : {"gaussian", "poisson", "correlated"}
        White noise; photon noise, whose variance is proportional to each value; or white noise blurred
        by a one-pixel Gaussian, like a camera's grain. Channels get independent noise.
    seed : int
        For ``numpy.random.default_rng``.
    """
    check_noise(sigma, kind)
    clean = np.array(image, dtype=np.float64)
    if sigma == 0:
        return clean
    random = np.random.default_rng(seed)
    if kind == "poisson":
        if not (clean.min() >= 0 and clean.max() > 0):
            raise ValueError("Poisson noise needs some light and no negative values; choose another noise")
        photon = sigma**2 / clean.mean()
        return photon * random.poisson(clean / photon)
    noise = random.standard_normal(clean.shape)
    if kind == "correlated":
        impulse = np.zeros(clean.shape[:2])
        impulse[0, 0] = 1
        noise = _blur(noise) / np.linalg.norm(_blur(impulse))
    return clean + sigma * noise


def check_noise(sigma: float, kind: str) -> None:
    """Raise ValueError unless `add_noise` can make this noise."""
    if kind not in get_args(NoiseKind):
        raise ValueError(f"there is no {kind!r} noise; choose from {', '.join(get_args(NoiseKind))}")
    if not 0 <= sigma < math.inf:
        raise ValueError(f"a noise level must be zero or a positive number, not {sigma:g}")


def _blur(values: np.ndarray) -> np.ndarray:
    # Wrapping gives the borders the same variance as the middle.
    return gaussian_filter(values, _GRAIN, mode="wrap", axes=(0, 1))
