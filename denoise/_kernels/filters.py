"""Small convolutions, and other passes over every pixel."""

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, with_room, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.simd import load, spread, store, zero

_CACHED_RUN = 512


def correlate(planes: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    """Slide the 2-D `taps` over each plane, wherever they fit whole."""
    (channels, height, width), (tall, wide) = planes.shape, taps.shape
    result = zeros((channels, (height - tall) // row_step + 1, width - wide + 1))
    planes = with_room(planes, planes.size + max(LANES - result.shape[2], 0))
    _correlate(planes, aligned_copy(taps), row_step, result)
    return result


def correlate_both_axes(planes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Slide the 1-D `taps` down each plane, and then across."""
    return correlate(correlate(planes, taps[:, None]), taps[None, :])


@kernel
def _correlate(planes: np.ndarray, taps: np.ndarray, row_step: int, result: np.ndarray) -> None:
    channels, height, width = planes.shape
    _, rows, columns = result.shape
    tall, wide = taps.shape
    for channel in range(channels):
        for row in range(rows):
            for first in range(0, columns, LANES):
                column = min(first, max(columns - LANES, 0))  # A row's last vector overlaps the one before.
                at, value = (channel * height + row * row_step) * width + column, zero(result)
                for y in range(tall):
                    for x in range(wide):
                        value += spread(taps, y * wide + x) * load(planes, at + y * width + x)
                store(result, (channel * rows + row) * columns + column, value)


def blend(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """first + share × (second − first), for C-contiguous float32. The result must not be changed."""
    if not share:
        return first
    result = np.empty_like(first)
    _blend(first.ravel(), second.ravel(), np.float32(share), result.reshape(-1))
    return result


@kernel
def _blend(first: np.ndarray, second: np.ndarray, share: float, result: np.ndarray) -> None:
    for i in range(len(result)):
        result[i] = first[i] + share * (second[i] - first[i])


def look_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """table[values], where the table has an entry for every value of their unsigned type."""
    result = np.empty(values.shape, table.dtype)
    _look_up(table, values.flatten(), result.reshape(-1))
    return result


@kernel
def _look_up(table: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(result)):
        result[i] = table[values[i]]


def mix_planes(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """matrix @ planes along their first axis, in float32 or float64. It rounds alike at every position."""
    result = np.empty(planes.shape, np.float32 if planes.dtype == np.float32 else np.float64)
    flat = np.require(np.asarray(planes), result.dtype, ["C", "W"]).reshape(len(planes), -1)
    _mix_planes(np.ascontiguousarray(matrix, result.dtype), flat, result.reshape(flat.shape))
    return result


@kernel
def _mix_planes(matrix: np.ndarray, planes: np.ndarray, result: np.ndarray) -> None:
    for start in range(0, planes.shape[1], _CACHED_RUN):
        for row in range(len(matrix)):
            target = result[row, start : start + _CACHED_RUN]
            for column in range(len(matrix)):
                weight, source = matrix[row, column], planes[column, start : start + _CACHED_RUN]
                for i in range(len(target)):
                    target[i] = target[i] + weight * source[i] if column else weight * source[i]
