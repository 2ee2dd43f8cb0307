"""Tubes: patches that are followed through neighbouring frames, which lie one above the other in a plane."""

import numpy as np

from denoise._kernels.buffers import LANES, as_padded_rows, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import load, spread, store, zero

UNLINKED = 1e3
"""Stands for the motion of a cell that the next frame does not show."""


def follow(
    motion: np.ndarray, starts: np.ndarray, limits: np.ndarray, *, cell: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Follow points forwards and backwards in turn, until they are lost or `longest` frames are reached.

    `motion` is (down and across, frames, cell rows, cell columns), from each frame to the next. Each of the
    `starts` is a frame, a row and a column, and its `limits` are the least steps down and across from there,
    and the greatest. Returns how many frames each was followed through, and the steps to each of those in
    their order, as (points, longest, 3).
    """
    lengths, steps = np.empty(len(starts), np.int32), np.zeros((len(starts), longest, 3), np.int32)
    arrays = (np.ascontiguousarray(each, np.int32) for each in (starts, limits))
    _follow(np.ascontiguousarray(motion), *arrays, cell, lengths, steps, np.zeros((2 * longest, 2)))
    return lengths, steps


@kernel
def _follow(
    motion: np.ndarray, starts: np.ndarray, limits: np.ndarray, cell: int,
    lengths: np.ndarray, steps: np.ndarray, track: np.ndarray,
) -> None:  # fmt: skip
    longest = steps.shape[1]
    for i in range(len(starts)):
        first = last = 0
        forwards = backwards = True
        while (forwards or backwards) and last - first + 1 < longest:
            if forwards and (last <= -first or not backwards):
                forwards = _advance(motion, starts, limits, i, cell, track, last, 1)
                last += forwards
            else:
                backwards = _advance(motion, starts, limits, i, cell, track, first, -1)
                first -= backwards
        lengths[i] = last - first + 1
        for at in range(first, last + 1):
            steps[i, at - first, 0] = at
            steps[i, at - first, 1] = np.rint(track[longest + at, 0])
            steps[i, at - first, 2] = np.rint(track[longest + at, 1])


@subroutine
def _advance(
    motion: np.ndarray, starts: np.ndarray, limits: np.ndarray, i: int, cell: int,
    track: np.ndarray, end: int, direction: int,
) -> bool:  # fmt: skip
    """Extend the track by a frame. Fractions of a pixel add up, so that slow motion is followed too."""
    earlier, at = starts[i, 0] + end + min(direction, 0), len(track) // 2 + end
    if not 0 <= earlier < motion.shape[1]:
        return False
    row = (starts[i, 1] + int(np.rint(track[at, 0]))) // cell
    column = (starts[i, 2] + int(np.rint(track[at, 1]))) // cell
    for axis in range(2):
        step = track[at, axis] + direction * motion[axis, earlier, row, column]
        if not limits[i, axis] <= np.rint(step) <= limits[i, 2 + axis]:
            return False
        track[at + direction, axis] = step
    return True


def mix_frames(matrices: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Multiply each tube's patches, which are consecutive padded rows, by its own matrix."""
    mixed, patches = zeros(patches.shape), as_padded_rows(patches, patches.shape[1], np.float32)
    _mix_each(mixed, np.ascontiguousarray(matrices, np.float32), patches)
    return mixed


@kernel
def _mix_each(mixed: np.ndarray, matrices: np.ndarray, patches: np.ndarray) -> None:
    length = patches.shape[1]
    for i in range(len(matrices)):
        at = i * matrices.shape[1] * length
        mix(mixed, at, length, matrices[i], patches, at, length, length)


@subroutine
def mix(
    mixed: np.ndarray, at: int, stride: int, matrix: np.ndarray, parts: np.ndarray, start: int, step: int,
    length: int,
) -> None:  # fmt: skip
    """Write matrix @ parts to mixed[at], in rows `stride` apart. Those at parts[start] are `step` apart."""
    depth = len(matrix)
    for row in range(0, depth, 4):
        # Four sums share each load. Past the last row, they repeat it.
        r1, r2, r3 = min(row + 1, depth - 1), min(row + 2, depth - 1), min(row + 3, depth - 1)
        for j in range(0, length, LANES):
            s0 = s1 = s2 = s3 = zero(mixed)
            for k in range(depth):
                part = load(parts, start + k * step + j)
                s0 += spread(matrix, row * depth + k) * part
                s1 += spread(matrix, r1 * depth + k) * part
                s2 += spread(matrix, r2 * depth + k) * part
                s3 += spread(matrix, r3 * depth + k) * part
            store(mixed, at + row * stride + j, s0)
            store(mixed, at + r1 * stride + j, s1)
            store(mixed, at + r2 * stride + j, s2)
            store(mixed, at + r3 * stride + j, s3)
