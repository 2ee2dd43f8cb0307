"""The small network inside the noise estimator.

Its weights come from `scripts/fit_estimator.py`, which has the same network for PyTorch.

A cell's own energy is noise only where the cell is flat. So in each of a few rounds, a cell decides how far
to trust itself, and moves its level towards that of trusted cells: those nearby, those of its own tone, and
all. The last two are pooled once, over a sample.
"""

import math
from collections.abc import Callable, Generator, Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from denoise._kernels.matrices import Dense, product
from denoise.noise.cells import FREQUENCIES

DILATIONS = 1, 2, 4, 1
"""In each round, a cell sees the eight others at this distance."""
TONES = 7
WIDTH = 48
"""The numbers in a cell's state."""
TRAITS = "white", "clipped", "developed", "directional", "drawn"
"""What the estimator also judges: that the noise is white, was cut off at a bound, or went through a camera's
tone curve; and that the image is a drawing of labels."""
_CELLS_PER_TASK = 4096


class Pooled(NamedTuple):
    """One round's means over the trusted cells."""

    states: np.ndarray
    """(tones, WIDTH), as they enter the round."""
    levels: np.ndarray
    """By tone."""
    level: float


def run(
    cells: np.ndarray, known: tuple[Pooled, ...] | None = None, spread: Callable[..., Iterable[Any]] = map
) -> tuple[np.ndarray, np.ndarray, tuple[Pooled, ...]]:
    """For each cell, the noise's log variance by channel and band, and the odds of `TRAITS`; and the pools.

    `cells` are (windows, rows, columns, numbers). They are pooled unless the pools are `known`.
    `spread` maps the work on runs of windows over threads.
    """
    count = max(_CELLS_PER_TASK // math.prod(cells.shape[1:3]), 1)
    parts = [_rounds(cells[start : start + count], bool(known)) for start in range(0, len(cells), count)]
    answers, pools = list(spread(next, parts)), []
    for index in range(len(DILATIONS)):
        pools.append(known[index] if known else _pool(index, np.sum(answers, axis=0)))
        answers = list(spread(lambda part: part.send(pools[-1]), parts))
    logs, traits = map(np.concatenate, zip(*answers, strict=True))
    return logs, traits, tuple(pools)


def _rounds(cells: np.ndarray, are_pools_known: bool) -> Generator[Any, Pooled, None]:
    """Each round yields the trusted cells' sums by tone, and takes the pool of all. The answer is last."""
    grid = cells.shape[:-1]
    features, level, tone = np.hsplit(cells.reshape(-1, cells.shape[-1]), [-2, -1])
    # A last row of zeros stands for all cells beyond the windows.
    states, sums = np.zeros((len(level) + 1, WIDTH), np.float32), np.zeros((len(level) + 1, 2), np.float32)
    state, trust, trusted_level = states[:-1], sums[:-1, 0], sums[:-1, 1]
    state[:] = _layer("narrow")(_layer("widen")(features, rectified=True))
    shares = (1 - np.abs(tone * (TONES - 1) - np.arange(TONES, dtype=np.float32))).clip(0)
    level = level[:, 0].copy()
    for index, step in enumerate(DILATIONS):
        trust[:] = np.exp(4 * np.tanh(_layer(f"trust.{index}")(state)[:, 0] / 4))
        trusted_level[:] = trust * level
        pooled = (
            yield None
            if are_pools_known
            else product((shares * trust[:, None]).T, np.column_stack([state, level, np.ones_like(level)]))
        )
        around = _neighbours(grid, step)
        near = np.einsum("ijk->ki", sums.take(around, axis=0))
        alike = np.einsum("it,t->i", shares, pooled.levels)
        gaps = np.array([near[1] / near[0] - level, alike - level, pooled.level - level])
        mixed = _layer(f"around.{index}")(states, around)
        from_others = np.vstack([pooled.states, _weights()[f"gaps.{index}.weight"]])
        mixed += product(np.hstack([shares, np.arcsinh(gaps).T]), from_others)
        state += _layer(f"update.{index}")(np.maximum(mixed, 0, out=mixed))
        *odds, correction = np.ascontiguousarray(_layer(f"blend.{index}")(state).T)
        near_odds, alike_odds, overall_odds, own_odds = np.exp(np.clip(odds, -30, 30))
        pull = near_odds * gaps[0] + alike_odds * gaps[1] + overall_odds * gaps[2]
        level += pull / (near_odds + alike_odds + overall_odds + own_odds) + correction
    answer = _layer("answer")(_layer("hidden")(state, rectified=True))
    logs = level[:, None] + 2 * answer[:, : -len(TRAITS)]
    traits = (1 + np.tanh(answer[:, -len(TRAITS) :] / 2)) / 2
    yield logs.reshape(*grid, 3, len(FREQUENCIES)), traits.reshape(*grid, -1)


def _pool(index: int, sums: np.ndarray) -> Pooled:
    overall = sums.sum(axis=0)
    sums = sums + 0.01 * overall  # A tone with few trusted cells leans on the rest.
    by_tone, overall = sums[:, :-1] / sums[:, -1:], overall[:-1] / overall[-1]
    both = np.hstack([by_tone[:, :-1], np.tile(overall[:-1], (TONES, 1))])
    return Pooled(_layer(f"pooled.{index}")(both).copy(), by_tone[:, -1].copy(), float(overall[-1]))


def _neighbours(grid: tuple[int, ...], step: int) -> np.ndarray:
    """Each cell's index with those of the eight `step` away. Past the last, beyond its window."""
    (windows, rows, columns), count = grid, math.prod(grid)
    padded = np.full((windows, rows + 2 * step, columns + 2 * step), count)
    padded[:, step:-step, step:-step] = np.arange(count).reshape(grid)
    width = padded.shape[2]
    offsets = [step * (down * width + across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    return padded.take(np.flatnonzero(padded < count)[:, None] + offsets)


@cache
def _layer(name: str) -> Dense:
    return Dense(_weights()[f"{name}.weight"], _weights().get(f"{name}.bias"))


@cache
def _weights() -> dict[str, np.ndarray]:
    with (files("denoise.noise") / "network.npz").open("rb") as stream:
        return {
            name: weights.astype(np.float32) for name, weights in np.load(stream, allow_pickle=False).items()
        }
