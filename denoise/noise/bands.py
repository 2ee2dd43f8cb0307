"""Measure the energy of 8×8 patches in rings of DCT frequencies."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise._kernels.matrices import product
from denoise.image.patches import dct_matrix
from denoise.noise.sample import all_within

SIZE = 8
_MOST_PATCHES = 12_000
_RING = np.digitize(np.hypot(*np.indices((SIZE, SIZE))).ravel()[1:], [1.6, 2.6, 3.7, 5.1, 7])
"""Ring 0 has the three lowest frequencies; 1 to 5 lie near 0.13, 0.2, 0.28, 0.38 and 0.5 cycles a pixel."""
RING_SIZES = np.bincount(_RING)
_RING_MEANS = np.eye(len(RING_SIZES))[_RING] / RING_SIZES
_BASIS = np.kron(dct_matrix(SIZE), dct_matrix(SIZE))[1:].T


class Bands(NamedTuple):
    means: np.ndarray
    """(channels, patches)"""
    energies: np.ndarray
    """(channels, patches, rings): the mean squared coefficient."""


def usable_patches(planes: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """A bounded, even selection of the patches that hold only usable pixels: (channels, patches, pixels)."""
    if min(usable.shape[1:]) < SIZE:
        return np.empty((len(planes), 0, SIZE**2), planes.dtype)
    whole = all_within(usable, SIZE)
    # An odd stride visits every phase of a JPEG's blocks.
    stride = max(3, int(np.sqrt(whole.sum() / _MOST_PATCHES)) + 1) | 1
    windows = sliding_window_view(planes, (SIZE, SIZE), axis=(2, 3))[:, :, ::stride, ::stride]
    return windows[:, whole[:, ::stride, ::stride]].reshape(len(planes), -1, SIZE**2)


def measure(patches: np.ndarray) -> Bands:
    means = patches.mean(axis=2)
    coefficients = product((patches - means[..., None]).reshape(-1, SIZE**2), _BASIS)
    return Bands(means, product(coefficients**2, _RING_MEANS).reshape(*means.shape, len(RING_SIZES)))


def flattest(scores: np.ndarray, share: float, at_least: int = 24) -> np.ndarray:
    """The indices of the lowest scores."""
    count = min(len(scores), max(at_least, int(share * len(scores))))
    return np.argpartition(scores, count - 1)[:count]
