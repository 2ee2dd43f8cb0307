"""What consecutive frames have in common, judged from a few windows: the picture, and perhaps the noise."""

from typing import NamedTuple

import numpy as np

from denoise._kernels.filters import cell_means, correlate
from denoise._kernels.tubes import UNLINKED
from denoise.frames.motion import BLUR, MARGIN, SQUARE, STILL, filtered_variances, mismatches, motion_between
from denoise.image.image import Image
from denoise.noise.cells import CELL
from denoise.noise.map import NoiseMap
from denoise.noise.sampling import windows_along
from denoise.presets import MAX_TUBE_FRAMES, TubeRecipe
from denoise.steps.tuning import Tuning

_FINEST = np.array([[1, -1], [-1, 1]]) / 2
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]]) / 8
_LEAST_CORRELATION = 0.2
"""A weaker correlation may well be the picture's own texture."""
_LEAST_GAIN_IF_STILL = 0.3
_CALM = 1.5
"""A calm cell varies at most this many times as much as blurred noise does."""
_FEWEST_CHANGES = 3000
_COMMON, _RARE = (0.9, 1.645), (0.998, 3.09)
"""Two shares of a Gaussian's values, each with the standard deviations that it stays within."""
_TAIL_GROWTH, _HEAVIEST_TAIL = 2.5, 2.5
"""Peaks that would pass for spots are rarer still, and exceed a Gaussian's this many times as much."""


class Likeness(NamedTuple):
    shared: float
    """The part of the picture that the next frame shows too."""
    frame_correlation: np.ndarray
    """The noise's correlation between frames that are 0, 1, 2... apart."""
    is_still: bool = False
    """Whether the picture as a whole stays in its place."""
    tail_factor: float = 1
    """How much further the noise's rare peaks reach than a Gaussian's would."""

    @property
    def is_alike(self) -> bool:
        return self.shared > 0.6

    def suited(self, recipe: TubeRecipe) -> TubeRecipe:
        """In a still scene, a match that is only a little better is more likely noise than motion."""
        return recipe._replace(least_gain=max(recipe.least_gain, _LEAST_GAIN_IF_STILL * self.is_still))


def compare_frames(image: Image, axis: int, noise_map: NoiseMap, tuning: Tuning, seed: int) -> Likeness:
    units, shares, moments, costs, changes = noise_map.units, [], [], [], []
    variance, recipes = filtered_variances(tuning, 0, BLUR)[0], (tuning.preset.slices, tuning.preset.repeats)
    for frames, region in windows_along(image, axis, seed):
        read = [units.read(image, frame, noise_map.channels, region) for frame in frames]
        luma = units.from_windows(*(np.stack(each, axis=-3) for each in zip(*read, strict=True)))[0]
        known = np.all([valid for _, valid in read], axis=0)
        # An even background, as around a masked object, says nothing.
        cells = cell_means(np.stack([known, np.ptp(luma, axis=0) > 0]), CELL)
        if (counted := (cells[0] > 0.9) & (cells[1] > 0.1)).any():
            padded = np.pad(luma[:2], [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)], "symmetric")
            variances = np.full((2, *np.add(counted.shape, 2 * SQUARE // CELL)), variance)
            steps = (motion_between(padded, variances, each)[0, 0] for each in recipes)
            shares.append(np.minimum(*steps)[counted] != UNLINKED)
            rim = MARGIN // SQUARE - 1
            costs.append(mismatches(correlate(padded, BLUR))[rim:-rim, rim:-rim].sum(axis=(0, 1)))
            moments.append(_moments(luma)[:, counted])
            changes.append(_calm_changes(luma, counted, variance))
    if not shares:
        return Likeness(0, np.eye(MAX_TUBE_FRAMES)[0])
    frame_correlation = _frame_correlation(np.hstack(moments), filtered_variances(tuning, 0, _FINEST)[0])
    is_still = bool(np.sum(costs, axis=0).argmin() == STILL)
    return Likeness(
        float(np.concatenate(shares).mean()), frame_correlation, is_still, _tail_factor(np.hstack(changes))
    )


def _calm_changes(luma: np.ndarray, counted: np.ndarray, variance: float) -> np.ndarray:
    """The sizes of the change between frames in calm cells, sharp and blurred, as a Gaussian's."""
    smooth = correlate(np.pad(luma, [(0, 0), (1, 1), (1, 1)], "reflect"), BLUR)
    # A peak of noise lies in one cell of one frame. Anything that moves shows in other frames or cells too.
    energies = cell_means(smooth**2, CELL) - cell_means(smooth, CELL) ** 2
    around = correlate(np.pad(energies, [(0, 0), (1, 1), (1, 1)], "reflect"), _NEIGHBOURS).max(axis=0)
    busy = np.maximum(np.sort(energies, axis=0)[-2], around)
    is_calm = (counted & (busy <= _CALM * variance)).repeat(CELL, axis=0).repeat(CELL, axis=1)
    if not is_calm.any():
        return np.empty((2, 0))
    changes = np.diff([luma[:, is_calm], smooth[:, is_calm]], axis=1)
    sizes = np.abs(changes - np.median(changes, axis=2, keepdims=True)).reshape(2, -1)
    return _COMMON[1] * sizes / np.quantile(sizes, _COMMON[0], axis=1, keepdims=True).clip(0.3)


def _tail_factor(changes: np.ndarray) -> float:
    if changes.shape[1] < _FEWEST_CHANGES:
        return 1
    excess = np.quantile(changes, _RARE[0], axis=1).max() / _RARE[1] - 1.04  # So much is chance.
    return float(np.clip(1 + _TAIL_GROWTH * excess, 1, _HEAVIEST_TAIL))


def _moments(luma: np.ndarray) -> np.ndarray:
    """For each cell: how busy it is, the power of its finest detail, and that of its change over each lag."""
    padded = np.pad(luma, [(0, 0), (1, 1), (1, 1)], "reflect")
    smooth, fine = correlate(padded, BLUR), correlate(padded[:, 1:, 1:], _FINEST)
    smooth -= cell_means(smooth, CELL).repeat(CELL, axis=1).repeat(CELL, axis=2)
    changes = [(fine[lag:] - fine[:-lag]) / np.sqrt(2) for lag in range(1, len(luma))]
    return np.array([cell_means(each**2, CELL).mean(axis=0) for each in (smooth, fine, *changes)])


def _frame_correlation(moments: np.ndarray, expected: float) -> np.ndarray:
    """Interpolated slices share noise with their neighbours, and a sensor's fixed pattern is in all frames.

    It shows as fine detail that stays in the calmest cells, and as less change than the noise should make.
    """
    power, *changes = moments[1:, moments[0] <= np.quantile(moments[0], 0.3)].mean(axis=1)
    all_changes = moments[2:].mean(axis=1)
    frame_correlation = np.minimum(1 - np.array(changes) / max(power, 1e-9), 1 - all_changes / expected)
    frame_correlation = np.minimum.accumulate(
        np.where(frame_correlation > _LEAST_CORRELATION, frame_correlation, 0)
    )
    return np.pad(np.append(1, frame_correlation), (0, MAX_TUBE_FRAMES - 1 - len(frame_correlation)), "edge")
