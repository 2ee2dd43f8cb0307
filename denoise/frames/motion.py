"""Where each place has gone in the next frame, and whether it is still the same there."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise._kernels.filters import cell_means, correlate
from denoise._kernels.matching import distances_around
from denoise._kernels.patches import take_patches
from denoise._kernels.tubes import UNLINKED
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.presets import TubeRecipe
from denoise.steps.tuning import Tuning

SQUARE = 2 * CELL
"""The side of the squares that move as one, and also the farthest that they may go in a frame."""
MARGIN = 4 * SQUARE + 1
STILL = SQUARE * (2 * SQUARE + 1)
"""Which of the steps stays in place."""
BLUR = np.outer([1, 2, 1], [1, 2, 1]) / 16
_VOTES = np.array([[1, 2, 6, 2, 1]]).T / 12
"""How much the squares around one count, along each axis, in choosing its motion."""
_MOST_NOISE, _LEAST_NOISE = 1.15, 0.1
"""The change that counts as noise, in its expected variance. With less, one frame is a copy of the other."""
_SLACK = 1.25
"""The coarse part of correlated noise is read less exactly, and must not pass for a change."""


def find_motion(
    noisy: Stage, variance_scale: Stage, frames: int, tuning: Tuning, recipe: TubeRecipe, scale: int
) -> Stage:
    """For each cell, the steps down to each next frame, and then those across. They may be `UNLINKED`."""
    variance = float(filtered_variances(tuning, scale, BLUR)[0])
    variance *= 1 if tuning.noise.is_white else _SLACK

    def squares(cells: Region) -> Region:
        return cells.finer(CELL).aligned(SQUARE)

    def compute(cells: Region, luma: np.ndarray, scales: np.ndarray) -> np.ndarray:
        middles = slice(MARGIN - SQUARE + CELL // 2, SQUARE - MARGIN, CELL)
        motion = motion_between(luma, variance * scales[:, middles, middles], recipe)
        return motion.reshape(-1, *motion.shape[2:])[:, *cells.inside(squares(cells).coarser(CELL))]

    bounds, inputs = (
        noisy.bounds.coarser(CELL),
        (noisy.part(slice(frames)), variance_scale.part(slice(frames))),
    )
    return Stage(bounds, compute, inputs, MARGIN, rescale=squares, tile=(32, 64), cell=CELL)


def filtered_variances(tuning: Tuning, scale: int, taps: np.ndarray) -> np.ndarray:
    """Each channel's noise variance after a small filter."""
    gains = np.abs(np.fft.fft2(taps, (32, 32))[1:16:2, 1:16:2]) ** 2
    return (tuning.dct_sigmas(8, scale) ** 2 * gains).mean(axis=(1, 2)).astype(np.float32)


def motion_between(frames: np.ndarray, variances: np.ndarray, recipe: TubeRecipe) -> np.ndarray:
    """As (2, pairs, cell rows, cell columns), for whole squares that the `frames` hold with their `MARGIN`.

    `variances` are those of the noise after `BLUR`, in each cell of those squares and of one more all round.
    """
    smooth, motion = correlate(frames, BLUR), []
    for first in range(len(frames) - 1):
        pair, noise = smooth[first : first + 2], variances[first] + variances[first + 1]
        steps = _steps(pair, recipe.least_gain)
        is_same = _is_same(pair, steps, noise, recipe.most_change)
        steps = steps.repeat(2, axis=1).repeat(2, axis=2)[:, 1:-1, 1:-1]
        motion.append(np.where(is_same, steps, UNLINKED)[:, 1:-1, 1:-1])
    return np.stack(motion, axis=1, dtype=np.float32)


def _grid(pair: np.ndarray, rim: int) -> np.ndarray:
    """The corners of the squares in a frame, but for `rim` of them on each side."""
    rows, columns = (np.arange(rim * SQUARE, length - rim * SQUARE, SQUARE) for length in pair.shape[1:])
    return np.add.outer(rows * pair.shape[2], columns).astype(np.int32)


def mismatches(pair: np.ndarray) -> np.ndarray:
    """For the squares but one on each side, the logarithm of each step's cost, as (rows, columns, steps)."""
    corners, side = _grid(pair, 1), 2 * SQUARE
    costs = distances_around(pair, corners.ravel(), size=SQUARE, radius=SQUARE).reshape(*corners.shape, -1)
    # Means do not count, or flicker would draw a square towards whatever is as bright as it was.
    box = np.full((SQUARE, 1), SQUARE**-0.5)
    first, second = correlate(correlate(pair, box), box.T)
    moved = sliding_window_view(second, (side, side))[::SQUARE, ::SQUARE]
    offsets = moved - first[SQUARE:-SQUARE:SQUARE, SQUARE:-SQUARE:SQUARE, None, None]
    costs -= np.square(offsets, out=offsets).reshape(costs.shape)
    # Logarithms keep a square that matches nothing from outvoting its neighbours.
    return np.log(np.maximum(costs, 0.1, out=costs), out=costs)


def _steps(pair: np.ndarray, least_gain: float) -> np.ndarray:
    """The motion of the squares, but for three on each side, as (2, rows, columns)."""
    costs, side = correlate(mismatches(pair), _VOTES), 2 * SQUARE
    costs = correlate(costs.reshape(1, len(costs), -1), _VOTES).reshape(-1, *costs.shape[1:])
    # Where there is nothing to see, the best match would only be the noise that is most alike.
    best = np.where(costs[..., STILL] - costs.min(axis=2) > least_gain, costs.argmin(axis=2), STILL)

    def cost(at: np.ndarray) -> np.ndarray:
        return np.take_along_axis(costs, at.clip(0, side**2 - 1)[..., None], axis=2)[..., 0]

    steps = []
    for stride, whole in zip((side, 1), np.divmod(best, side), strict=True):
        before, here, after = cost(best - stride), cost(best), cost(best + stride)
        fraction = (before - after) / (2 * (before + after - 2 * here).clip(least_gain))
        steps.append(whole - SQUARE + fraction.clip(-0.49, 0.49))
    return np.array(steps)


def _is_same(pair: np.ndarray, steps: np.ndarray, noise: np.ndarray, most_change: float) -> np.ndarray:
    """Whether the frames differ, around each cell, by much less than unrelated ones would."""
    corners = _grid(pair, 3)
    down, across = np.rint(steps).astype(np.int32)
    before, after = (
        take_patches(frame[None], at.ravel(), SQUARE)
        .reshape(*corners.shape, SQUARE, SQUARE)
        .swapaxes(1, 2)
        .reshape(len(corners) * SQUARE, -1)
        for frame, at in zip(pair, (corners, corners + down * pair.shape[2] + across), strict=True)
    )
    planes = np.stack([before, after, after - before])
    means = cell_means(planes, CELL)
    planes -= means.repeat(CELL, axis=1).repeat(CELL, axis=2)
    # A change of brightness alone, as with flicker or bleaching, does not count.
    squares = cell_means(planes**2, CELL) + means.astype(float) ** 2
    first, second, change = _blurred(squares) - _blurred(means.astype(float)) ** 2
    noise = _blurred(noise)
    detail = (first + second - noise).clip(0)
    return (change > _LEAST_NOISE * noise) & (change < most_change * detail + _MOST_NOISE * noise)


def _blurred(cells: np.ndarray) -> np.ndarray:
    """The kernels filter in float32, which a difference of large squares would defeat."""
    return np.einsum("...ij,ij->...", sliding_window_view(cells, BLUR.shape, axis=(-2, -1)), BLUR)
