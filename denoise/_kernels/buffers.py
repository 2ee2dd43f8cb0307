"""The padding contract.

A kernel checks hardly any bounds, and reads and writes whole vectors of `LANES` numbers. So each array that
it takes by vectors is C-contiguous, and has room for the vector that holds the last element that matters:

- a matrix has rows of a `padded` length, filled up with zeros, or
- the array comes from `zeros`, which leaves one vector of slack behind it, or
- `with_room` has seen that the kernel stops short of its end, or
- it is a tile whose margin leaves a row to spare, and the kernel checks its corners.

The Python function beside each kernel sees to this, so that the denoiser's steps pass ordinary arrays.
"""

import math
import threading
from collections.abc import Callable
from ctypes import addressof, c_char
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

LANES = 16
_CACHE_LINE = 64
_FLOAT32 = np.dtype(np.float32)


def padded(length: int) -> int:
    """Round a length up to whole vectors."""
    return -(-length // LANES) * LANES


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate an array that starts on a cache line and has a vector of slack behind it."""
    return _allocate(shape, np.dtype(dtype), np.zeros)


def empty(shape: tuple[int, ...], dtype: np.dtype = _FLOAT32) -> np.ndarray:
    """As `zeros`, for a kernel that fills it."""
    return _allocate(shape, dtype, np.empty)


def scratch(*shapes: tuple[int, ...], dtype: type = np.float32) -> tuple[np.ndarray, ...]:
    """Small `zeros` for one call of a kernel. The thread gets them back later, as that call left them."""
    return _scratch(threading.get_ident(), shapes, dtype)


@lru_cache(maxsize=256)
def _scratch(thread: int, shapes: tuple[tuple[int, ...], ...], dtype: DTypeLike) -> tuple[np.ndarray, ...]:
    return tuple(zeros(shape, dtype) for shape in shapes)


def aligned_copy(
    array: np.ndarray, shape: tuple[int, ...] | None = None, dtype: DTypeLike = np.float32
) -> np.ndarray:
    """Copy an array into the first corner of `zeros(shape)`."""
    copy = zeros(shape or array.shape, dtype)
    copy[tuple(map(slice, array.shape))] = array
    return copy


def for_kernel(array: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """`array`, or if need be a copy, C-contiguous and writeable. Another form would compile a kernel anew."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def as_padded_rows(rows: np.ndarray, length: int, dtype: DTypeLike) -> np.ndarray:
    """`rows`, or if need be a copy, as a C-contiguous matrix that is filled up to the padded `length`."""
    is_fit = rows.shape[1] == length and rows.flags.c_contiguous and rows.dtype == dtype
    return rows if is_fit else aligned_copy(rows, (len(rows), length), dtype)


def with_room(array: np.ndarray, end: int) -> np.ndarray:
    """`array`, or if need be a copy, for a float32 kernel that touches the flat offsets below `end`."""
    if end > array.size + LANES:
        raise IndexError(f"a kernel would reach element {end} of {array.size}")
    is_fit = end <= array.size and array.flags.c_contiguous and array.dtype == np.float32
    return array if is_fit else aligned_copy(array)


def _allocate(shape: tuple[int, ...], dtype: np.dtype, create: Callable[..., np.ndarray]) -> np.ndarray:
    memory = create(math.prod(shape) + LANES + _CACHE_LINE // dtype.itemsize, dtype)
    # ctypes finds an address several times as fast as NumPy, and this is called very often.
    return np.ndarray(shape, dtype, memory, -addressof(c_char.from_buffer(memory.data)) % _CACHE_LINE)
