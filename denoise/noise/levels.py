"""Measure how noise varies with brightness, and whether it was clipped at black or white."""

import numpy as np

from denoise.noise.bands import RING_SIZES, Bands, flattest, usable_patches
from denoise.noise.brightness import UNCLIPPED, BrightnessCurve, clipped_moments
from denoise.noise.sample import Sample

_EVEN = 1.35
"""Texture alone makes readings differ by up to this factor."""
_WIDEST = 1.7
"""A curve that follows no law stays within this factor of its median."""
_DEEPEST = 300
"""No curve falls further than this below its peak. Evening it out would stretch values beyond float32."""


def deviation_by_level(bands: Bands, white: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean level and the fine-grained deviation of the flattest patches in each band of brightness."""
    means, energies = bands.means.ravel(), bands.energies.reshape(-1, len(RING_SIZES))
    coarse = np.average(energies[:, :2], axis=1, weights=RING_SIZES[:2])
    bins = np.array_split(np.argsort(means), np.clip(len(means) // 400, 1, 12))
    flats = [members[flattest(coarse[members], 0.25)] for members in bins]
    levels = np.array([means[flat].mean() for flat in flats], float)
    rings = np.array([energies[flat].mean(axis=0) for flat in flats], float)
    first = 4 if white else 2
    variances = np.average(rings[:, first:], axis=1, weights=RING_SIZES[first:])
    if white:
        # A band of brightness whose flattest patches are not white holds only texture.
        slopes = np.average(rings[:, 2:4], axis=1, weights=RING_SIZES[2:4]) / (variances + 1e-12)
        kept = slopes <= max(1.4, slopes.min())
        levels, variances = levels[kept], variances[kept]
    return levels, np.sqrt(variances + 1e-12)


def photon_curve(levels: np.ndarray, deviations: np.ndarray, pixels: np.ndarray) -> BrightnessCurve | None:
    """The curve of a variance that rises in a straight line over all `pixels`, if the readings follow one."""
    if len(np.unique(levels)) < 3:
        return None
    variances = (deviations / np.median(deviations)) ** 2
    line = np.polynomial.Polynomial.fit(levels, variances, 1, w=1 / variances)
    darkest, brightest = line(levels.min()), line(levels.max())
    if np.median(np.abs(line(levels) / variances - 1)) > 0.1 or not 0 < _EVEN**2 * darkest < brightest:
        return None
    knots = np.geomspace(max(line(pixels.min()), 0.25 * darkest), max(line(pixels.max()), brightest), 16)
    return _normalised(
        levels.min() + np.ptp(levels) * (knots - darkest) / (brightest - darkest), knots, pixels
    )


def free_curve(
    levels: np.ndarray, deviations: np.ndarray, pixels: np.ndarray, trust: float
) -> BrightnessCurve | None:
    """A smooth curve through the readings, flattened as `trust` falls from 1 to 0. None if they are even."""
    levels, first = np.unique(levels, return_index=True)
    logs = np.log(deviations[first] / np.median(deviations)).clip(-np.log(_WIDEST), np.log(_WIDEST))
    logs = np.convolve(np.pad(logs, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    if len(levels) < 3 or np.ptp(logs) < np.log(_EVEN) or not trust:
        return None
    return _normalised(levels, np.exp(2 * trust * logs), pixels)


def _normalised(levels: np.ndarray, variances: np.ndarray, pixels: np.ndarray) -> BrightnessCurve:
    variances = variances.clip(variances.max() / _DEEPEST**2)
    return BrightnessCurve(levels, np.sqrt(variances / np.interp(pixels, levels, variances).mean()))


def find_clipping(sample: Sample, sigma: float) -> tuple[float, float]:
    """The extreme values at which about as many pixels pile up as clipped white noise would leave."""
    values = sample.planes[:, sample.valid] if not sample.valid.all() else sample.planes
    found = list(UNCLIPPED)
    for side, end in enumerate((values.min(), values.max()) if values.size else ()):
        if np.count_nonzero(values == end) < 50:
            continue
        patches = usable_patches(sample.planes, sample.valid).reshape(-1, 64)
        distances = np.abs(patches.mean(axis=1, dtype=np.float64) - end) / sigma
        near = (distances > 0.25) & (distances < 1.6)
        if near.sum() < 8:
            continue
        # The share of a normal distribution that a cut removes, by the mean distance of what it leaves.
        expected = np.interp(
            distances[near], [0.2, 0.4, 0.7, 1.08, 1.53, 2.01], [0.69, 0.5, 0.31, 0.16, 0.067, 0.023]
        )
        as_expected = 0.6 < np.median((patches[near] == end).mean(axis=1) / expected) < 1.6
        # Photon counts pile up at zero too, but they are not clipped, and there their noise spans few steps.
        piled = patches[near & (patches == end).any(axis=1)]
        if as_expected and np.median(piled.std(axis=1, dtype=np.float64)) > max(
            2.5 * sample.quantum, 0.4 * sigma
        ):
            found[side] = float(end)
    return found[0], found[1]


def before_clipping(
    levels: np.ndarray, deviations: np.ndarray, clipped: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The levels and deviations that clipping turns into the ones observed."""
    true_levels, true_deviations = levels, deviations
    for _ in range(20):
        mean, deviation = clipped_moments(true_levels, true_deviations, clipped)
        true_levels = (true_levels + levels - mean).clip(*clipped)
        true_deviations = true_deviations * deviations / deviation
    return true_levels, true_deviations
