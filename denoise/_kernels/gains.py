"""Gains on the lowest 4×4 DCT coefficients of half-overlapping blocks.

With `step` pixels between blocks, a block's side is 2 × `step`, and the first starts at the planes' corner.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, padded, scratch, with_room
from denoise._kernels.cells import CELL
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


class BlockLayout(NamedTuple):
    """Which planes hold what about the blocks. The coefficients of what was removed come first."""

    channels: int
    cell_planes: np.ndarray
    """The planes of cells that are read at each block: any further features, then each channel's σ."""

    @property
    def estimate(self) -> int:
        return self.channels * COEFFICIENTS

    @property
    def features(self) -> int:
        """Three for each coefficient, and the further ones. The scores take their place later."""
        return 2 * self.estimate

    @property
    def sigmas(self) -> int:
        return self.end - self.channels

    @property
    def end(self) -> int:
        return 5 * self.estimate + len(self.cell_planes)


def describe_blocks(
    blocks: FlatPlanes, layout: BlockLayout, removed: np.ndarray, estimate: np.ndarray, cells: np.ndarray,
    corner: int, step: int,
) -> None:  # fmt: skip
    """Fill `blocks`, of which the first starts in row and column `corner`. Coefficients are in units of σ.

    The planes start half a cell into the first of the `cells`. A coefficient's features are logarithms of
    the two energies and of the product, which do not change if both signs do. The estimate's mean does not
    count.
    """
    (_, rows, width), (_, height, stride), count = blocks, removed.shape, layout.channels
    last = (
        ((count - 1) * height + corner + (rows + 1) * step - 1) * stride + corner + padded((width + 1) * step)
    )
    span = padded(width + LANES + 1)
    _analyse(
        *blocks, count, with_room(removed, last), with_room(estimate, last), cells, layout.cell_planes,
        layout.sigmas, corner, block_waves(step)[0], *scratch((WAVES, span * step), (step, span)),
    )  # fmt: skip


@kernel
def _analyse(
    blocks: np.ndarray, rows: int, width: int, count: int, removed: np.ndarray, estimate: np.ndarray,
    cells: np.ndarray, cell_planes: np.ndarray, sigmas: int, corner: int, waves: np.ndarray,
    lines: np.ndarray, phases: np.ndarray,
) -> None:  # fmt: skip
    (step, span), (_, height, stride), room = phases.shape, removed.shape, blocks.shape[1]
    side, length, size, middle = 2 * step, lines.shape[1], count * COEFFICIENTS, corner + step + CELL // 2
    one, half = splat(np.float32(1)), splat(np.float32(0.5))
    for index in range(len(cell_planes)):
        for row in range(rows):
            given, target = cells[cell_planes[index], (middle + row * step) // CELL], blocks[5 * size + index]
            for block in range(width):
                target[np.uint64(row * width + block)] = given[np.uint64((middle + block * step) // CELL)]
    for index in range(2 * count):
        plane, planes = index % count, removed if index < count else estimate
        for row in range(rows):
            top = (plane * height + corner + row * step) * stride + corner
            for x in range(0, (width + 1) * step, LANES):
                s0 = s1 = s2 = s3 = zero(lines)
                for y in range(side):
                    pixels = load(planes, top + y * stride + x)
                    s0, s1 = s0 + spread(waves, y) * pixels, s1 + spread(waves, side + y) * pixels
                    s2 += spread(waves, 2 * side + y) * pixels
                    s3 += spread(waves, 3 * side + y) * pixels
                store_four(lines, x, length, s0, s1, s2, s3)
            for down in range(WAVES):
                # Each phase holds every `step`th column, so that a vector runs over neighbouring blocks.
                for phase in range(step):
                    for block in range(width + 1):
                        phases[phase, block] = lines[down, np.uint64(block * step + phase)]
                for block in range(0, width, LANES):
                    s0 = s1 = s2 = s3 = zero(lines)
                    for x in range(side):
                        pixels = load(phases, x * span + block if x < step else (x - step) * span + block + 1)
                        s0, s1 = s0 + spread(waves, x) * pixels, s1 + spread(waves, side + x) * pixels
                        s2 += spread(waves, 2 * side + x) * pixels
                        s3 += spread(waves, 3 * side + x) * pixels
                    gain = divide(one, load(blocks, (sigmas + plane) * room + row * width + block))
                    at = (index * COEFFICIENTS + down * WAVES) * room + row * width + block
                    store_four(blocks, at, room, s0 * gain, s1 * gain, s2 * gain, s3 * gain)
    for plane in range(size):
        weight, first = splat(np.float32(3 if plane % COEFFICIENTS else 0)), (2 * size + 3 * plane) * room
        for at in range(0, rows * width, LANES):
            lost, kept = load(blocks, plane * room + at), load(blocks, (size + plane) * room + at) * weight
            both = lost * kept
            store(blocks, first + at, half * rough_log2(one + lost * lost))
            store(blocks, first + room + at, half * half * rough_log2(one + kept * kept))
            store(blocks, first + 2 * room + at, signed_as(half * rough_log2(one + absolute(both)), both))


def add_corrections(
    planes: np.ndarray, blocks: FlatPlanes, layout: BlockLayout, step: int, trust: Trust, rim: int, inset: int
) -> None:
    """Add to `planes` what the gains give back of what was removed, less what they take from the estimate.

    Each coefficient has two scores, one for each of its gains. Those reach `rim` steps beyond the planes'
    cells on each side, and the coefficients `inset` steps more.
    """
    span = padded(blocks.width + LANES + 1)
    _correct(
        planes, block_waves(step)[1], blocks.values, blocks.width, layout.channels, layout.sigmas,
        trust.shares, float(trust.least_gain), float(trust.taking), rim - 1, inset,
        *scratch((WAVES, span), (step, span), (WAVES, span * step)),
    )  # fmt: skip


@kernel
def _correct(
    planes: np.ndarray, waves: np.ndarray, values: np.ndarray, width: int, count: int, sigmas: int,
    shares: np.ndarray, least_gain: float, taking: float, skipped: int, inset: int,
    changes: np.ndarray, phases: np.ndarray, lines: np.ndarray,
) -> None:  # fmt: skip
    (step, span), (_, height, stride), room = phases.shape, planes.shape, values.shape[1]
    side, blocks, length, size = 2 * step, stride // step + 2, lines.shape[1], count * COEFFICIENTS
    least, stretch = splat(np.float32(least_gain)), splat(np.float32(1 / (1 - least_gain)))
    for plane in range(count):
        share = splat(np.float32(shares[plane]))
        for row in range(height // step + 2):
            scored = (skipped + row) * width + skipped
            own = scored + inset * (width + 1)
            for down in range(WAVES):
                for across in range(WAVES):
                    index = plane * COEFFICIENTS + down * WAVES + across
                    for block in range(0, blocks, LANES):
                        at, score = index * room + own + block, 2 * (size + index) * room + scored + block
                        given = maximum(_gain(load(values, score)) - least, zero(changes))
                        change = stretch * given * load(values, at)
                        if down or across:
                            taken = splat(np.float32(taking)) * _gain(load(values, score + room))
                            change -= taken * _limited(load(values, size * room + at))
                        scale = share * load(values, (sigmas + plane) * room + own + block)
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
                        lines[down, np.uint64(block * step + phase)] = phases[phase, block]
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
