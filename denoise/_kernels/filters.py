"""Small convolutions, and other passes over every pixel."""

import numpy as np

from denoise._kernels.buffers import LANES, empty, for_kernel, with_room
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import load, spread, store, zero

_CACHED_RUN = 512


def correlate(planes: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    """Slide the 2-D `taps` over each plane, wherever they fit whole."""
    (channels, height, width), (tall, wide) = planes.shape, taps.shape
    result = empty((channels, (height - tall) // row_step + 1, width - wide + 1))
    planes = with_room(planes, planes.size + max(LANES - result.shape[2], 0))
    _correlate(planes, np.array(taps, np.float32, order="C"), row_step, result)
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


def cell_means(planes: np.ndarray, side: int) -> np.ndarray:
    """The means of the cells of `side` pixels. Zeros fill up those that pass the edge."""
    count, height, width = planes.shape
    means = np.empty((count, -(-height // side), -(-width // side)), np.float32)
    _average_cells(for_kernel(planes), side, np.zeros(means.shape[2] * side, np.float32), means)
    return means


@kernel
def _average_cells(planes: np.ndarray, side: int, line: np.ndarray, means: np.ndarray) -> None:
    count, rows, columns = means.shape
    for plane in range(count):
        for row in range(rows):
            for y in range(min(side, planes.shape[1] - row * side)):
                given = planes[plane, row * side + y]
                for x in range(len(given)):
                    line[x] = line[x] + given[x] if y else given[x]
            for column in range(columns):
                total = np.float32(0)
                for x in range(column * side, (column + 1) * side):
                    total += line[np.uint64(x)]
                means[plane, row, column] = total / np.float32(side * side)


def enlarged(cells: np.ndarray, side: int) -> np.ndarray:
    """Interpolate linearly between the centres of cells, to `side` pixels each, for all but a rim of
    one cell."""
    count, rows, columns = cells.shape
    wider = np.empty((rows, (columns - 2) * side), np.float32)
    result = np.empty((count, (rows - 2) * side, wider.shape[1]), np.float32)
    _enlarge(for_kernel(cells), side, wider, result)
    return result


@kernel
def _enlarge(cells: np.ndarray, side: int, wider: np.ndarray, result: np.ndarray) -> None:
    for plane in range(len(cells)):
        for phase in range(side):
            skip, share = _between(phase, side)
            for row in range(len(wider)):
                source, target = cells[plane, row, skip:], wider[row, phase::side]
                for i in range(len(target)):
                    target[i] = source[i] + share * (source[i + 1] - source[i])
        for row in range(result.shape[1]):
            skip, share = _between(row % side, side)
            upper, lower, line = wider[row // side + skip], wider[row // side + skip + 1], result[plane, row]
            for i in range(len(line)):
                line[i] = upper[i] + share * (lower[i] - upper[i])


@subroutine
def _between(phase: int, side: int) -> tuple[int, np.float32]:
    """Whether a pixel lies past its cell's centre, and how far it is from one centre to the next."""
    place = (phase + 0.5) / side + 0.5
    return int(place), np.float32(place - int(place))


def blend(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """first + share × (second − first), for C-contiguous float32 planes. The result must not be changed."""
    if not share:
        return first
    result = np.empty(first.shape, np.float32)
    _blend(first, second, float(share), result)
    return result


@kernel
def _blend(first: np.ndarray, second: np.ndarray, share: float, result: np.ndarray) -> None:
    for i in range(result.size):
        result.flat[i] = first.flat[i] + np.float32(share) * (second.flat[i] - first.flat[i])


def weighted_means(sums: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """`count` planes, which start with the sums over their weights.

    `weights` lists the planes of `sums` that hold weights. Each serves the planes just before it.
    """
    means = np.empty((count, *sums.shape[1:]), np.float32)
    _divide(sums, weights, means)
    return means


@kernel
def _divide(sums: np.ndarray, weights: np.ndarray, means: np.ndarray) -> None:
    first = 0
    for index in range(len(weights)):
        below = sums[weights[index]]
        for plane in range(first, weights[index]):
            above, result = sums[plane], means[plane - index]
            for i in range(result.size):
                result.flat[i] = above.flat[i] / below.flat[i]
        first = weights[index] + 1


def look_up(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """table[values], where the table has an entry for every value of their unsigned type."""
    result = np.empty(values.shape, table.dtype)
    _look_up(table, for_kernel(values, values.dtype).reshape(-1), result.reshape(-1))
    return result


@kernel
def _look_up(table: np.ndarray, values: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(result)):
        result[i] = table[values[i]]


def mix_planes(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """matrix @ planes along their first axis, in float32 or float64. It rounds alike at every position."""
    result = np.empty(planes.shape, np.float32 if planes.dtype == np.float32 else np.float64)
    flat = for_kernel(planes, result.dtype).reshape(len(planes), -1)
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
