"""The noise reader: a small network that turns descriptions of cells into the noise's spectrum at each.

It only measures. Its weights come from `scripts/fit_reader.py`, which has the same network for PyTorch.

A cell's own energy is noise only where the cell is flat. So in each of a few rounds, a cell decides how far
to trust itself, and moves its level towards that of trusted cells: those nearby, those of its own tone, and
all. The last two are pooled once, over a sample, into a `Context`. With that in hand, reading is local.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from denoise._kernels.matrices import product
from denoise.noise.cells import FREQUENCIES

DILATIONS = 1, 2, 4, 1
"""In each round, a cell sees the eight others at this distance."""
REACH = sum(DILATIONS)
TONES = 7
WIDTH = 48
"""The numbers in a cell's state."""
TRAITS = "white", "clipped", "developed", "drawn"
"""What the reader also judges: that the noise is white, was cut off at a bound, or went through a camera's
tone curve; and that the image is a drawing of labels."""


class Pooled(NamedTuple):
    """One round's means over the trusted cells."""

    states: np.ndarray
    """(tones, WIDTH), as they enter the round."""
    levels: np.ndarray
    """By tone."""
    level: float


Context = tuple[Pooled, ...]


class Reading(NamedTuple):
    variances: np.ndarray
    """(windows, rows, columns, 3 opponent channels, bands). Of grey cells, only the first channel counts."""
    traits: np.ndarray
    """(windows, rows, columns, traits): how likely each is."""
    context: Context


def read(cells: np.ndarray, context: Context | None = None) -> Reading:
    """Read described cells of shape (windows, rows, columns, numbers), in their own context or another."""
    grid = cells.shape[:-1]
    features, level, tone = np.hsplit(cells.reshape(-1, cells.shape[-1]), [-2, -1])
    state = _layer("narrow", _rectified(_layer("widen", features)))
    shares = (1 - np.abs(tone * (TONES - 1) - np.arange(TONES, dtype=np.float32))).clip(0)
    pools = []
    for index, step in enumerate(DILATIONS):
        trust = np.exp(4 * np.tanh(_layer(f"trust.{index}", state) / 4))
        pools.append(context[index] if context else _pool(index, shares * trust, state, level))
        near = product(_around(np.hstack([trust * level, trust]), grid, step), np.tile(np.eye(2), (9, 1)))
        alike = product(shares, pools[-1].levels[:, None])
        gaps = np.hstack([near[:, :1] / near[:, 1:], alike, np.full_like(level, pools[-1].level)]) - level
        mixed = _layer(f"around.{index}", _around(state, grid, step))
        mixed += product(
            np.hstack([shares, np.arcsinh(gaps)]),
            np.vstack([pools[-1].states, _weights()[f"gaps.{index}.weight"]]),
        )
        state = state + _layer(f"update.{index}", _rectified(mixed))
        blend = _layer(f"blend.{index}", state)
        odds = np.exp(blend[:, :4].clip(-30, 30))  # The fourth is for staying put.
        level = (
            level
            + (np.einsum("ij,ij->i", odds[:, :3], gaps) / np.einsum("ij->i", odds))[:, None]
            + blend[:, 4:]
        )
    answer = _layer("answer", _rectified(_layer("hidden", state)))
    variances = np.exp((level + 2 * answer[:, : -len(TRAITS)]).clip(-60, 60))
    traits = (1 + np.tanh(answer[:, -len(TRAITS) :] / 2)) / 2
    return Reading(variances.reshape(*grid, 3, len(FREQUENCIES)), traits.reshape(*grid, -1), tuple(pools))


def _pool(index: int, weights: np.ndarray, state: np.ndarray, level: np.ndarray) -> Pooled:
    sums = product(weights.T, np.hstack([state, level, np.ones_like(level)]))
    overall = sums.sum(axis=0)
    sums = sums + 0.01 * overall  # A tone with few trusted cells leans on the rest.
    by_tone, overall = sums[:, :-1] / sums[:, -1:], overall[:-1] / overall[-1]
    both = np.hstack([by_tone[:, :-1], np.tile(overall[:-1], (TONES, 1))])
    return Pooled(_layer(f"pooled.{index}", both).copy(), by_tone[:, -1].copy(), float(overall[-1]))


def _around(rows: np.ndarray, grid: tuple[int, ...], step: int) -> np.ndarray:
    """Each cell's row beside those of its neighbours `step` away, which are zeros beyond its window."""
    padded = np.pad(rows.reshape(*grid, -1), [(0, 0), (step, step), (step, step), (0, 0)])
    shifts = [padded[:, y * step :, x * step :][:, : grid[1], : grid[2]] for y, x in np.ndindex(3, 3)]
    return np.concatenate(shifts, axis=-1).reshape(len(rows), -1)


def _layer(name: str, rows: np.ndarray) -> np.ndarray:
    return product(rows, _weights()[f"{name}.weight"]) + _weights().get(f"{name}.bias", 0)


def _rectified(rows: np.ndarray) -> np.ndarray:
    return np.maximum(rows, 0, out=rows)


@cache
def _weights() -> dict[str, np.ndarray]:
    with (files("denoise.noise") / "reader.npz").open("rb") as stream:
        return dict(np.load(stream, allow_pickle=False))
