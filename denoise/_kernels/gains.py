"""Gains on the lowest 4×4 DCT coefficients of half-overlapping blocks.

With `step` pixels between blocks, a block's side is 2 × `step`, and the first starts at the planes' corner.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, padded, scratch, with_room
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.convolution import FlatPlanes
from denoise._kernels.simd import (
    HALF,
    absolute,
    divide,
    load,
    load_half,
    maximum,
    minimum,
    rough_log2,
    signed_as,
    splat,
    spread,
    square_root,
    store,
    store_four,
    store_half,
    zero,
)

WAVES = 4
COEFFICIENTS = WAVES**2
GAIN_PER_SCORE = 0.1
"""A gain is its score times this, clipped to the range from 0 to 1."""
LARGEST_TAKEN = 4
"""No more than this many standard deviations of the noise are taken from a coefficient, so edges are safe."""


class Trust(NamedTuple):
    shares: np.ndarray
    """For each plane, the share of its correction that is made."""
    least_gain: float
    """Nothing is given back up to this gain. The gains above it are stretched to run from 0 to 1."""
    taking: float
    """A factor on the gains that take from the estimate."""


@cache
def block_waves(step: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosines that analyse a block, and the same under a window whose shifted copies add up to 1."""
    places = (np.arange(2 * step) + 0.5) / (2 * step)
    waves = np.cos(np.pi * np.outer(np.arange(WAVES), places))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return aligned_copy(waves), aligned_copy(waves * np.sin(np.pi * places) ** 2)


def block_coefficients(planes: np.ndarray, corner: int, step: int, sigmas: np.ndarray) -> FlatPlanes:
    """Each plane's coefficients in units of its `sigmas`, which are (planes, rows of blocks, columns).

    The first block starts in row and column `corner`.
    """
    count, rows, width = sigmas.shape
    result, span = FlatPlanes.empty(count * COEFFICIENTS, rows, width), padded(width + LANES + 1)
    last = (corner + (rows + 1) * step - 1) * planes.shape[2] + corner + padded((width + 1) * step)
    planes = with_room(planes, (count - 1) * planes[0].size + last)
    room = scratch((WAVES, span * step), (step, span))
    _analyse(
        result.values, planes, corner, block_waves(step)[0], with_room(sigmas, sigmas.size + LANES), *room
    )
    return result


@kernel
def _analyse(
    result: np.ndarray, planes: np.ndarray, corner: int, waves: np.ndarray, sigmas: np.ndarray,
    lines: np.ndarray, phases: np.ndarray,
) -> None:  # fmt: skip
    (count, rows, width), (step, span), room = sigmas.shape, phases.shape, result.shape[1]
    side, stride, length = 2 * step, planes.shape[2], lines.shape[1]
    for plane in range(count):
        for row in range(rows):
            top = (plane * planes.shape[1] + corner + row * step) * stride + corner
            for x in range(0, (width + 1) * step, LANES):
                s0 = s1 = s2 = s3 = zero(lines)
                for y in range(side):
                    pixels = load(planes, top + y * stride + x)
                    s0, s1 = s0 + spread(waves, y) * pixels, s1 + spread(waves, side + y) * pixels
                    s2, s3 = (
                        s2 + spread(waves, 2 * side + y) * pixels,
                        s3 + spread(waves, 3 * side + y) * pixels,
                    )
                store_four(lines, x, length, s0, s1, s2, s3)
            for down in range(WAVES):
                # Each phase holds every `step`th column, so that a vector runs over neighbouring blocks.
                for phase in range(step):
                    for block in range(width + 1):
                        phases[phase, block] = lines[down, block * step + phase]
                for block in range(0, width, LANES):
                    s0 = s1 = s2 = s3 = zero(lines)
                    for x in range(side):
                        pixels = load(phases, x * span + block if x < step else (x - step) * span + block + 1)
                        s0, s1 = s0 + spread(waves, x) * pixels, s1 + spread(waves, side + x) * pixels
                        s2, s3 = (
                            s2 + spread(waves, 2 * side + x) * pixels,
                            s3 + spread(waves, 3 * side + x) * pixels,
                        )
                    gain = divide(splat(np.float32(1)), load(sigmas, (plane * rows + row) * width + block))
                    at = (plane * COEFFICIENTS + down * WAVES) * room + row * width + block
                    store_four(result, at, room, s0 * gain, s1 * gain, s2 * gain, s3 * gain)
        # The last vector of the last row has passed its end.
        for coefficient in range(plane * COEFFICIENTS, (plane + 1) * COEFFICIENTS):
            store(result, coefficient * room + rows * width, zero(result))


def describe_coefficients(removed: FlatPlanes, estimate: FlatPlanes, extra: int = 0) -> FlatPlanes:
    """Three features of each coefficient, which do not change if both signs do; then `extra` planes to fill.

    They are logarithms of the two energies and of the product. The estimate's mean does not count.
    """
    features = FlatPlanes.empty(3 * len(removed.values) + extra, removed.rows, removed.width)
    _describe(features.values, removed.values, estimate.values, removed.rows * removed.width)
    return features


@kernel
def _describe(features: np.ndarray, removed: np.ndarray, estimate: np.ndarray, length: int) -> None:
    room, one, half = features.shape[1], splat(np.float32(1)), splat(np.float32(0.5))
    for plane in range(len(removed)):
        weight = splat(np.float32(3 if plane % COEFFICIENTS else 0))
        for at in range(0, length, LANES):
            lost, kept = load(removed, plane * room + at), load(estimate, plane * room + at) * weight
            both = lost * kept
            store(features, 3 * plane * room + at, half * rough_log2(one + lost * lost))
            store(features, (3 * plane + 1) * room + at, half * half * rough_log2(one + kept * kept))
            store(
                features,
                (3 * plane + 2) * room + at,
                signed_as(half * rough_log2(one + absolute(both)), both),
            )


def add_corrections(
    planes: np.ndarray, step: int, scores: FlatPlanes, removed: FlatPlanes, estimate: FlatPlanes,
    sigmas: np.ndarray, trust: Trust, rim: int,
) -> None:  # fmt: skip
    """Add to `planes` what the gains give back of `removed`, less what they take from `estimate`.

    Each coefficient has two `scores`, one for each of its gains. The blocks reach `rim` steps
    beyond the planes' cells on each side, and the scores start in the middle of the coefficients.
    """
    span, inset = padded(removed.width + LANES + 1), (removed.rows - scores.rows) // 2
    room = scratch((WAVES, span), (step, span), (WAVES, span * step))
    shares, least_gain, taking = (
        trust.shares.astype(np.float32),
        np.float32(trust.least_gain),
        np.float32(trust.taking),
    )
    _correct(
        planes, block_waves(step)[1], scores.values, removed.values, estimate.values,
        with_room(sigmas, sigmas.size + LANES), shares, least_gain, taking,
        rim - 1, inset, *room,
    )  # fmt: skip


@kernel
def _correct(
    planes: np.ndarray, waves: np.ndarray, scores: np.ndarray, removed: np.ndarray, estimate: np.ndarray,
    sigmas: np.ndarray, shares: np.ndarray, least_gain: float, taking: float, skipped: int, inset: int,
    changes: np.ndarray, phases: np.ndarray, lines: np.ndarray,
) -> None:  # fmt: skip
    (count, rows, width), (step, span), (_, height, stride) = sigmas.shape, phases.shape, planes.shape
    side, blocks, length = 2 * step, stride // step + 2, lines.shape[1]
    least, stretch = splat(least_gain), splat(np.float32(1 / (1 - least_gain)))
    for plane in range(count):
        for row in range(height // step + 2):
            scored = (skipped + row) * width + skipped
            own = scored + inset * (width + 1)
            for down in range(WAVES):
                for across in range(WAVES):
                    index = plane * COEFFICIENTS + down * WAVES + across
                    for block in range(0, blocks, LANES):
                        at = index * removed.shape[1] + own + block
                        given = _gain(load(scores, 2 * index * scores.shape[1] + scored + block))
                        change = stretch * maximum(given - least, zero(changes)) * load(removed, at)
                        if down or across:
                            taken = _gain(load(scores, (2 * index + 1) * scores.shape[1] + scored + block))
                            change -= splat(taking) * taken * _limited(load(estimate, at))
                        scale = spread(shares, plane) * load(sigmas, plane * rows * width + own + block)
                        store(changes, across * span + block, change * scale)
                # A column gets the second half of one block, and the first half of the next.
                for phase in range(step):
                    for block in range(0, blocks - 1, LANES):
                        sums = zero(changes)
                        for across in range(WAVES):
                            sums += spread(waves, across * side + step + phase) * load(
                                changes, across * span + block
                            )
                            sums += spread(waves, across * side + phase) * load(
                                changes, across * span + block + 1
                            )
                        store(phases, phase * span + block, sums)
                    for block in range(blocks - 1):
                        lines[down, block * step + phase] = phases[phase, block]
            top = row * step - step - step // 2
            for y in range(max(-top, 0), min(side, height - top)):
                for x in range(0, stride, HALF):
                    sums = zero(lines)
                    for down in range(WAVES):
                        sums += spread(waves, down * side + y) * load_half(
                            lines, down * length + step // 2 + x
                        )
                    at = (plane * height + top + y) * stride + x
                    store_half(planes, at, load_half(planes, at) + sums)


@subroutine
def _gain(scores: Any) -> Any:
    return minimum(
        maximum(splat(np.float32(GAIN_PER_SCORE)) * scores, splat(np.float32(0))), splat(np.float32(1))
    )


@subroutine
def _limited(values: Any) -> Any:
    return divide(
        values, square_root(splat(np.float32(1)) + splat(np.float32(1 / LARGEST_TAKEN**2)) * values * values)
    )
