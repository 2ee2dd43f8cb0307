"""Correct the biases that noise and filtering leave in the local mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from denoise._kernels.filters import cell_means, correlate
from denoise.execute.cells import from_cells, to_cells
from denoise.execute.stages import Stage
from denoise.image.color import from_opponent, to_opponent
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.noise.map import NoiseMap
from denoise.noise.model import UNCLIPPED
from denoise.noise.sample import Sample
from denoise.noise.stabiliser import Stabiliser
from denoise.steps.frames import DenoisedFrame, Frames
from denoise.steps.scales import variance_scale_at
from denoise.steps.tuning import Tuning

_NORMAL_NODES = np.linspace(-4, 4, 81)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / np.exp(-(_NORMAL_NODES**2) / 2).sum()
_MEANS, _SIGMAS = np.linspace(0, 1, 129), np.linspace(0, 0.4, 65)
_SMOOTHING = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


@dataclass(frozen=True, eq=False)
class Biases:
    """Which corrections an image needs."""

    stabiliser: Stabiliser
    is_skewed: bool
    photo_range: tuple[float, float] | None
    """Black and white, if this is a developed photo with noise enough to have shifted its brightness."""
    clipped: tuple[float, float]

    @classmethod
    def of(cls, noise_map: NoiseMap, sample: Sample, tuning: Tuning, is_rician: bool) -> "Biases":
        noise, corrects = tuning.noise, tuning.preset.corrects_bias
        is_darkened = corrects and noise.developed and tuning.level >= tuning.preset.darkening_from
        return cls(
            noise_map.units.stabiliser,
            is_skewed=corrects and noise_map.may_be_skewed,
            photo_range=sample.photo_range if is_darkened and not is_rician else None,
            clipped=UNCLIPPED if is_rician else noise.clipped,
        )


def correct_biases(frames: Frames, frame: DenoisedFrame, biases: Biases) -> Stage:
    estimate = frame.estimate
    if biases.is_skewed:
        estimate = restore_mean(frame.bias_reference, estimate)
    estimate = frames.restore_brightness(frame._replace(estimate=estimate))
    if biases.photo_range:
        estimate = undo_darkening(frame.noisy, estimate, biases.stabiliser, biases.photo_range)
    if biases.clipped != UNCLIPPED:
        variance_scale = variance_scale_at(frame.noise_cells, frame.noisy.bounds, 0)
        estimate = undo_clipping(estimate, variance_scale, biases.stabiliser, biases.clipped)
    return estimate


def restore_mean(noisy: Stage, estimate: Stage) -> Stage:
    """Add back the broad mean of what was removed. Matching favours the emptier patches of sparse counts."""
    return _shifted(noisy, estimate, lambda removed, clean: cell_means(removed, CELL), lambda means: means)


def undo_clipping(
    estimate: Stage, variance_scale: Stage, stabiliser: Stabiliser, clipped: tuple[float, float]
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

    def correct(region: Region, planes: np.ndarray, scales: np.ndarray) -> np.ndarray:
        values, sigmas = from_opponent(planes), np.sqrt(scales[0])
        for side, bound in bounds:
            values -= side * sigmas * np.interp(side * (values - bound) / sigmas, *pushes, right=0)
        return to_opponent(values)

    return Stage(estimate.bounds, correct, (estimate, variance_scale), kept=False)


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
    estimate, cells = cell_moments(noisy, estimate, moments)

    def smooth(region: Region, planes: np.ndarray) -> np.ndarray:
        return shifts(correlate(planes, _SMOOTHING))

    return with_shifts(estimate, Stage(cells.bounds, smooth, (cells,), margin=2, kept=False))


def cell_moments(
    noisy: Stage, estimate: Stage, moments: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[Stage, Stage]:
    """The estimate, now kept as it is read twice, and the cells' `moments` of what was removed and of it."""
    estimate = Stage(noisy.bounds, lambda region, planes: planes, (estimate,))
    return estimate, to_cells(lambda before, after: moments(before - after, after), (noisy, estimate), CELL)


def with_shifts(estimate: Stage, shifts: Stage) -> Stage:
    """The `shifts` are one for each cell."""
    inputs = estimate, from_cells(shifts, estimate.bounds, CELL)
    return Stage(estimate.bounds, lambda region, planes, change: planes + change, inputs, kept=False)


def _look_up(means: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """The true value less the mean, for noisy values with these means and deviations, where white is 1."""
    (down, row), (across, column) = (
        np.modf((values / grid[1]).clip(0, len(grid) - 1.001))
        for values, grid in ((means, _MEANS), (sigmas, _SIGMAS))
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
    sigmas = np.sqrt(np.einsum("stn,n->st", (shown - means[..., None]) ** 2, _NORMAL_WEIGHTS))
    # For each strength, the truth and the deviation that go with each mean. Then the same by deviation.
    truth = np.transpose([np.interp(_MEANS, row, truths) for row in means])
    seen = np.transpose([np.interp(_MEANS, *rows) for rows in zip(means, sigmas, strict=True)])
    rows = [np.interp(_SIGMAS, np.maximum.accumulate(x), y) for x, y in zip(seen, truth, strict=True)]
    return np.array(rows) - _MEANS[:, None]
