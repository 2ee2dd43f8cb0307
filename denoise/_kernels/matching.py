"""Find the patches most like a reference patch, in a window around it."""

import math

import numpy as np

from denoise._kernels.buffers import LANES, scratch, with_room, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import (
    SUMS,
    below,
    bit_count,
    load,
    lowest_bit,
    minimum,
    splat,
    spread,
    store,
    store_four,
)

_LARGEST_KEY = 2**31 - 1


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
    on each axis, all inside the plane, and the radius is a multiple of 8. The plane and the costs are
    float32. A distance is summed over the reference's row of `shifts`, which move both patches.
    `costs` are added to the distances, by the row and by the column of a corner.
    """
    groups = np.empty((len(centres), count), np.int32)
    shape = centres.shape[1], 2 * radius, 2 * radius
    (distances,), indices = scratch(shape), scratch(*[(math.prod(shape),)] * 2, dtype=np.int32)
    centres, shifts = np.ascontiguousarray(centres), np.ascontiguousarray(shifts)
    _match(plane, centres, shifts, size, *costs, distances, distances.view(np.int32), groups, *indices)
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
    distances: np.ndarray, keys: np.ndarray, groups: np.ndarray, few: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    width, side = plane.shape[1], distances.shape[1]
    for i in range(len(centres)):
        for window in range(len(distances)):
            first = centres[i, window] - side // 2 * (width + 1)
            for shift in shifts[i]:
                if not 0 <= first + shift < plane.size - (side + size - 2) * (width + 1):
                    raise IndexError("a search window lies outside its plane")
            _measure(plane, centres[i, 0], first, shifts[i], size, row_costs, column_costs, distances[window])
        keys[0, side // 2, side // 2] = -1  # The reference wins every tie, so each pixel gets an estimate.
        _select_smallest(keys, centres[i], width, groups[i], few, places)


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
            store_four(distances, at, side, d0, d1, d2, d3)
            if SUMS == 8:
                store_four(distances, at + 4 * side, side, d4, d5, d6, d7)


@subroutine
def _select_smallest(
    keys: np.ndarray, centres: np.ndarray, width: int, group: np.ndarray, few: np.ndarray, places: np.ndarray
) -> None:
    """Fill `group` with the corners of the smallest keys. Positive floats sort as their bits do."""
    side, count = keys.shape[1], len(group)
    # Whatever has enough of the least keys of some slots under it, has enough keys under it, and few more.
    # An odd number of vectors spreads a column of candidates over many slots.
    slots = min((3 * count // LANES | 1) * LANES, keys.size)
    for slot in range(0, slots, LANES):
        least = load(keys, slot)
        for at in range(slot + slots, keys.size, slots):
            least = minimum(least, load(keys, at))
        store(few, slot, least)
    high = _bound_over(few, slots, count, count + 3, _LARGEST_KEY)
    bound, found = splat(np.int32(high)), 0
    for at in range(0, keys.size, 4 * LANES):
        bits = 0
        for part in range(4):
            bits |= below(load(keys, at + part * LANES), bound) << part * LANES
        while bits:
            places[found] = at + lowest_bit(bits)
            found += 1
            bits &= bits - 1
    for i in range(found):
        few[i] = keys.flat[places[i]]
    store(few, found, splat(np.int32(_LARGEST_KEY)))

    last = _bound_over(few, found, count, count, high) - 1
    ties, taken = count - _count_under(few, found, last), 0
    for i in range(found):
        is_tie = (few[i] == last) & (ties > 0)
        places[taken] = places[i]
        taken += (few[i] < last) | is_tie
        ties -= is_tie
    for i in range(count):
        row, column = divmod(np.uint32(places[i]), np.uint32(side))
        window, row = divmod(row, np.uint32(side))
        group[i] = centres[window] + (row - side // 2) * width + column - side // 2


@subroutine
def _bound_over(keys: np.ndarray, length: int, least: int, most: int, high: int) -> int:
    """Bisect for a bound with `least` to `most` keys under it, or if ties forbid that, the next above."""
    low = 0
    while high - low > 1:
        middle = (low + high) >> 1
        under = _count_under(keys, length, middle)
        if np.uint64(under - least) <= np.uint64(most - least):
            return middle
        too_few = (under - least) >> 63  # A mask, since a branch would be mispredicted half of the time.
        low, high = middle & too_few | low & ~too_few, high & too_few | middle & ~too_few
    return high


@subroutine
def _count_under(keys: np.ndarray, length: int, bound: int) -> int:
    bounds, count = splat(np.int32(bound)), 0
    for at in range(0, length, LANES):
        count += bit_count(below(load(keys, at), bounds))
    return count
