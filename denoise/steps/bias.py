"""Undo what noise that is not even on both sides does to the local mean."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from denoise._kernels.filters import correlate
from denoise.execute.stages import Stage
from denoise.image.color import from_opponent, to_opponent
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.noise.stabiliser import Stabiliser
from denoise.steps.scales import cell_means, from_cells

_NORMAL_NODES = np.linspace(-4, 4, 81)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / np.exp(-(_NORMAL_NODES**2) / 2).sum()
_MEANS, _DEVIATIONS = np.linspace(0, 1, 129), np.linspace(0, 0.4, 65)
_SMOOTHING = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


def restore_mean(noisy: Stage, estimate: Stage) -> Stage:
    """Add back the broad mean of what was removed. Matching favours the emptier patches of sparse counts."""
    return _shifted(noisy, estimate, lambda removed, clean: cell_means(removed, CELL), lambda means: means)


def undo_clipping(
    estimate: Stage, factors: Stage, stabiliser: Stabiliser, clipped: tuple[float, float]
) -> Stage:
    """Clipping pushes the mean of Gaussian noise inwards from a bound. Values beyond it stay as they are."""
    depths = np.linspace(0, 4, 33)
    seen = np.einsum("dn,n->d", (depths[:, None] + _NORMAL_NODES).clip(0), _NORMAL_WEIGHTS)
    pushes = np.append(0, seen), np.append(0, seen - depths)
    bounds = [
        (side, stabiliser.forward(np.array([end]))[0])
        for side, end in zip((1, -1), clipped, strict=True)
        if np.isfinite(end)
    ]

    def correct(region: Region, planes: np.ndarray, local: np.ndarray) -> np.ndarray:
        values, deviations = from_opponent(planes), np.sqrt(local[0])
        for side, bound in bounds:
            values -= side * deviations * np.interp(side * (values - bound) / deviations, *pushes, right=0)
        return to_opponent(values)

    return Stage(estimate.bounds, correct, (estimate, factors), kept=False)


def undo_darkening(noisy: Stage, estimate: Stage, stabiliser: Stabiliser, ends: tuple[float, float]) -> Stage:
    """For a developed photo whose black and white are at `ends`.

    A sensor's noise is even around the true light. The tone curve then stretches its darker half more than
    the brighter, and black and white cut it off. So the mean that a denoiser finds is mostly too dark.
    """
    black, span = ends[0], ends[1] - ends[0]

    def moments(removed: np.ndarray, clean: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [from_opponent(cell_means(clean, CELL)), cell_means(from_opponent(removed) ** 2, CELL)]
        )

    def shifts(planes: np.ndarray) -> np.ndarray:
        even, variances = np.split(planes, 2)
        means = stabiliser.backward(even)
        unit = stabiliser.backward(even + 0.5) - stabiliser.backward(even - 0.5)
        shift = _look_up((means - black) / span, np.sqrt(variances) * unit / span) * span
        return to_opponent((shift / unit).astype(np.float32))

    return _shifted(noisy, estimate, moments, shifts)


def _shifted(
    noisy: Stage,
    estimate: Stage,
    moments: Callable[[np.ndarray, np.ndarray], np.ndarray],
    shifts: Callable[[np.ndarray], np.ndarray],
) -> Stage:
    """Smooth the cells' `moments` of what was removed and of the estimate, and add their `shifts`."""
    estimate, cells = by_cells(noisy, estimate, moments)

    def smooth(region: Region, planes: np.ndarray) -> np.ndarray:
        return shifts(correlate(planes, _SMOOTHING))

    return with_shifts(estimate, Stage(cells.bounds, smooth, (cells,), margin=2, kept=False))


def by_cells(
    noisy: Stage, estimate: Stage, moments: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[Stage, Stage]:
    """The estimate, now kept as it is read twice, and the cells' `moments` of what was removed and of it."""
    estimate = Stage(noisy.bounds, lambda region, planes: planes, (estimate,))
    return estimate, Stage(
        noisy.bounds.coarser(CELL),
        lambda region, before, after: moments(before - after, after),
        (noisy, estimate),
        rescale=partial(Region.finer, factor=CELL),
        tile=(16, 64),
    )


def with_shifts(estimate: Stage, shifts: Stage) -> Stage:
    """The `shifts` are one for each cell."""
    inputs = estimate, from_cells(shifts, estimate.bounds, CELL)
    return Stage(estimate.bounds, lambda region, planes, change: planes + change, inputs, kept=False)


def _look_up(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The true value less the mean, for noisy values with these means and deviations, where white is 1."""
    (down, row), (across, column) = (
        np.modf((values / grid[1]).clip(0, len(grid) - 1.001))
        for values, grid in ((means, _MEANS), (deviations, _DEVIATIONS))
    )
    row, column, table = row.astype(int), column.astype(int), _table()
    upper, lower = (
        table[at, column] * (1 - across) + table[at, column + 1] * across for at in (row, row + 1)
    )
    return upper * (1 - down) + lower * down


@cache
def _table() -> np.ndarray:
    """Simulate Gaussian noise of many strengths on many lights, through the sRGB curve, and invert that."""
    truths = np.linspace(0, 1, 65) ** 1.5
    lights = np.where(truths > 0.04045, ((truths + 0.055) / 1.055) ** 2.4, truths / 12.92)
    noisy = (lights[:, None] + np.geomspace(1e-5, 0.6, 48)[:, None, None] * _NORMAL_NODES).clip(0, 1)
    shown = np.where(noisy > 0.0031308, 1.055 * noisy ** (1 / 2.4) - 0.055, 12.92 * noisy)
    means = np.einsum("stn,n->st", shown, _NORMAL_WEIGHTS)
    deviations = np.sqrt(np.einsum("stn,n->st", (shown - means[..., None]) ** 2, _NORMAL_WEIGHTS))
    # For each strength, the truth and the deviation that go with each mean. Then the same by deviation.
    truth = np.transpose([np.interp(_MEANS, row, truths) for row in means])
    seen = np.transpose([np.interp(_MEANS, *rows) for rows in zip(means, deviations, strict=True)])
    rows = [np.interp(_DEVIATIONS, np.maximum.accumulate(x), y) for x, y in zip(seen, truth, strict=True)]
    return np.array(rows) - _MEANS[:, None]
