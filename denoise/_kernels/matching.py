"""Find the patches most like a reference patch, in a window around it."""

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, with_room, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import (
    SUMS,
    below,
    load,
    lowest_bit,
    splat,
    spread,
    store,
    tally_below,
    total,
    zero,
)


def find_nearest(
    plane: np.ndarray,
    centres: np.ndarray,
    shifts: np.ndarray,
    costs: tuple[np.ndarray, np.ndarray],
    *,
    size: int,
    count: int,
    radius: int,
) -> np.ndarray:
    """For each reference, the corners of the `count` nearest patches, itself included, in reading order.

    A row of `centres` starts with the reference. Candidates are offset from any of them by -radius..radius-1
    on each axis, all inside the plane, and the radius is a multiple of 8.
    A distance is summed over the reference's row of `shifts`, which move both patches.
    `costs` are added to the distances, by the row and by the column of a corner.
    """
    last = int((centres.max(axis=1) + shifts.max(axis=1)).max(initial=0))
    plane = with_room(plane, last + (radius + size - 2) * (plane.shape[1] + 1) + 1)
    groups = np.empty((len(centres), count), np.int32)
    distances = zeros((centres.shape[1], 2 * radius, 2 * radius))
    places, keys = map(np.ascontiguousarray, (centres, shifts)), distances.view(np.int32)
    _match(plane, *places, size, *map(aligned_copy, costs), distances, keys, groups)
    return groups


def distances_around(pair: np.ndarray, references: np.ndarray, *, size: int, radius: int) -> np.ndarray:
    """From each patch of the first plane to the second's candidates, as (references, rows, columns)."""
    height, width = pair.shape[1:]
    end = height * width + int(references.max(initial=0)) + (radius + size - 2) * (width + 1) + 1
    distances = zeros((len(references), 2 * radius, 2 * radius))
    plane, costs = with_room(pair.reshape(-1, width), end), zeros((max(2 * height, width),))
    _compare(plane, references, np.zeros(1, np.int32), size, costs, distances)
    return distances


@kernel
def _compare(
    plane: np.ndarray, references: np.ndarray, shifts: np.ndarray, size: int, costs: np.ndarray,
    distances: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(references)):
        first = references[i] + plane.size // 2 - distances.shape[1] // 2 * (plane.shape[1] + 1)
        _measure(plane, references[i], first, shifts, size, costs, costs, distances[i])


@kernel
def _match(
    plane: np.ndarray, centres: np.ndarray, shifts: np.ndarray, size: int,
    row_costs: np.ndarray, column_costs: np.ndarray,
    distances: np.ndarray, keys: np.ndarray, groups: np.ndarray,
) -> None:  # fmt: skip
    width, side = plane.shape[1], distances.shape[1]
    for i in range(len(centres)):
        for window in range(len(distances)):
            first = centres[i, window] - side // 2 * (width + 1)
            _measure(plane, centres[i, 0], first, shifts[i], size, row_costs, column_costs, distances[window])
        keys[0, side // 2, side // 2] = -1  # The reference wins every tie, so each pixel gets an estimate.
        _select_smallest(keys, centres[i], width, groups[i])


@subroutine
def _measure(
    plane: np.ndarray, reference: int, first: int, shifts: np.ndarray, size: int,
    row_costs: np.ndarray, column_costs: np.ndarray, distances: np.ndarray,
) -> None:  # fmt: skip
    """The distances to a square of candidates whose top left one is at `first`."""
    width, side = plane.shape[1], len(distances)
    top, left = first // width, first % width
    for row in range(0, side, SUMS):
        for column in range(0, side, LANES):
            cost, at = load(column_costs, left + column), top + row
            d0, d1 = cost + spread(row_costs, at), cost + spread(row_costs, at + 1)
            d2, d3 = cost + spread(row_costs, at + 2), cost + spread(row_costs, at + 3)
            d4, d5 = cost + spread(row_costs, at + 4), cost + spread(row_costs, at + 5)
            d6, d7 = cost + spread(row_costs, at + 6), cost + spread(row_costs, at + 7)
            shift = first + row * width + column - reference
            for frame in range(len(shifts)):
                own_corner = reference + shifts[frame]
                if SUMS == 4:  # Too few registers to share loads.
                    for y in range(size):
                        pixel = own_corner + y * width
                        for x in range(size):
                            own, at = spread(plane, pixel + x), pixel + x + shift
                            error = load(plane, at) - own
                            d0 += error * error
                            error = load(plane, at + width) - own
                            d1 += error * error
                            error = load(plane, at + 2 * width) - own
                            d2 += error * error
                            error = load(plane, at + 3 * width) - own
                            d3 += error * error
                else:
                    for x in range(size):
                        # Going down a column, eight rows of candidates share all but one of their loads.
                        pixel = own_corner + x
                        at = pixel + shift
                        v0, v1, v2 = load(plane, at), load(plane, at + width), load(plane, at + 2 * width)
                        v3, v4 = load(plane, at + 3 * width), load(plane, at + 4 * width)
                        v5, v6 = load(plane, at + 5 * width), load(plane, at + 6 * width)
                        for y in range(size):
                            v7, own = load(plane, at + (y + 7) * width), spread(plane, pixel + y * width)
                            e0, e1, e2, e3 = v0 - own, v1 - own, v2 - own, v3 - own
                            e4, e5, e6, e7 = v4 - own, v5 - own, v6 - own, v7 - own
                            d0, d1, d2, d3 = d0 + e0 * e0, d1 + e1 * e1, d2 + e2 * e2, d3 + e3 * e3
                            d4, d5, d6, d7 = d4 + e4 * e4, d5 + e5 * e5, d6 + e6 * e6, d7 + e7 * e7
                            v0, v1, v2, v3, v4, v5, v6 = v1, v2, v3, v4, v5, v6, v7
            at = row * side + column
            store(distances, at, d0)
            store(distances, at + side, d1)
            store(distances, at + 2 * side, d2)
            store(distances, at + 3 * side, d3)
            if SUMS == 8:
                store(distances, at + 4 * side, d4)
                store(distances, at + 5 * side, d5)
                store(distances, at + 6 * side, d6)
                store(distances, at + 7 * side, d7)


@subroutine
def _select_smallest(keys: np.ndarray, centres: np.ndarray, width: int, group: np.ndarray) -> None:
    """Bisect for the bound that exactly len(group) keys lie under. Positive floats sort as their bits do."""
    side, count = keys.shape[1], len(group)
    low, high, under_low = 0, 2**31 - 1, 1
    while high - low > 1 and under_low < count:
        middle = (low + high) // 2
        bound, counts = splat(np.int32(middle)), zero(keys)
        for at in range(0, keys.size, LANES):
            counts = tally_below(counts, load(keys, at), bound)
        under = total(counts)
        if under > count:
            high = middle
        else:
            low, under_low = middle, under
    taken, ties = 0, count - under_low
    bound, tie_bound = splat(np.int32(low)), splat(np.int32(low + 1 if ties else low))
    for row in range(len(keys) * side):
        first = centres[row // side] + (row % side - side // 2) * width - side // 2
        for column in range(0, side, LANES):
            part = load(keys, row * side + column)
            certain, candidates = below(part, bound), below(part, tie_bound)
            while candidates:
                lane = lowest_bit(candidates)
                candidates &= candidates - 1
                tied = 1 - (certain >> lane & 1)
                if tied <= ties:
                    ties -= tied
                    group[taken] = first + column + lane
                    taken += 1
