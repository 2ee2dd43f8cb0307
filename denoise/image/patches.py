"""Cut an image into overlapping patches, and average patches back into an image."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike


def extract_patches(
    image: ArrayLike, patch_size: int | tuple[int, int] = 8, *, stride: int = 1
) -> np.ndarray:
    """Copy every patch of an image into a row.

    Parameters
    ----------
    image : array_like of shape (height, width) or (height, width, channels)
    patch_size : int or (rows, columns)
        Along an axis where the image is smaller, a patch is cut to the image's size.
    stride : int
        The distance between patches. The last row and column of patches always touch the border.

    Returns
    -------
    patches : ndarray of shape (n_patches, rows * columns * channels)
        In reading order, with the image's dtype. At stride 1 they take rows × columns times its memory.
    """
    image = np.asarray(image)
    shape, tops, lefts = _grid(image.shape, patch_size, stride)
    windows = sliding_window_view(np.atleast_3d(image), shape, axis=(0, 1)).transpose(0, 1, 3, 4, 2)
    return windows[np.ix_(tops, lefts)].reshape(len(tops) * len(lefts), -1)


def average_patches(
    patches: ArrayLike,
    image_shape: tuple[int, ...],
    patch_size: int | tuple[int, int] = 8,
    *,
    stride: int = 1,
) -> np.ndarray:
    """Undo `extract_patches`: each pixel of the float64 result is the mean of the patches that cover it."""
    patches = np.asarray(patches)
    shape, tops, lefts = _grid(image_shape, patch_size, stride)
    channels = math.prod(image_shape[2:])
    expected = len(tops) * len(lefts), math.prod(shape) * channels
    if patches.shape != expected:
        raise ValueError(
            f"patches has shape {patches.shape}, but an image of {tuple(image_shape)} needs {expected}; "
            "pass the patch_size and stride that extract_patches had"
        )
    patches = patches.reshape(len(tops), len(lefts), *shape, channels)
    sums, counts = np.zeros((*image_shape[:2], channels)), np.zeros((*image_shape[:2], 1))
    for row, column in np.ndindex(shape):
        pixels = np.ix_(tops + row, lefts + column)
        sums[pixels] += patches[:, :, row, column]
        counts[pixels] += 1
    if not counts.all():
        raise ValueError(f"stride {stride} leaves gaps between the patches; use one of at most {min(shape)}")
    return (sums / counts).reshape(image_shape)


def _grid(
    image_shape: tuple[int, ...], patch_size: int | tuple[int, int], stride: int
) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    if len(image_shape) not in (2, 3) or 0 in image_shape:
        raise ValueError(f"the image must be (height, width) or (height, width, channels), not {image_shape}")
    sizes = tuple(np.broadcast_to(patch_size, 2))
    if not all(isinstance(number, int | np.integer) and number > 0 for number in (*sizes, stride)):
        raise ValueError(
            f"patch_size and stride must be whole numbers above 0, not {patch_size} and {stride}"
        )
    rows, columns = map(min, sizes, image_shape)
    tops = np.append(np.arange(0, image_shape[0] - rows, stride), image_shape[0] - rows)
    lefts = np.append(np.arange(0, image_shape[1] - columns, stride), image_shape[1] - columns)
    return (int(rows), int(columns)), tops, lefts


def dct_matrix(size: int) -> np.ndarray:
    """The orthonormal DCT-II, with one basis function in each row."""
    waves = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)
