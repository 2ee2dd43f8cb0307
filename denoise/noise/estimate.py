"""Estimate an image's noise from a sample of the image alone."""

import numpy as np

from denoise.color import to_opponent
from denoise.noise import spectrum
from denoise.noise.bands import RING_SIZES, Bands, flattest, measure, usable_patches
from denoise.noise.brightness import BrightnessCurve, Stabiliser, clipped_moments
from denoise.noise.graphics import photographic, quantum
from denoise.noise.model import FREQUENCIES, Noise
from denoise.noise.sample import Sample
from denoise.tune import X

_UNCLIPPED = -np.inf, np.inf
_LARGEST = 1e7
"""Values further than this from the centre, in spans of the picture, are markers and not measurements."""


def estimate(sample: Sample) -> Noise | None:
    """None where too little of the image could show noise."""
    usable = photographic(sample)
    raw = usable_patches(sample.planes, usable).astype(np.float64) - sample.centre
    # The median contrast of a patch serves as the unit: a few wild values cannot move it.
    unit = float(np.median(np.ptp(raw[:, ::7], axis=2).max(axis=0))) if raw.shape[1] >= 16 else 0
    if not unit:
        return None
    patches = (raw / unit).clip(-_LARGEST, _LARGEST).astype(np.float32)
    bands = measure(to_opponent(patches))
    white = spectrum.white_deviations(bands)
    levels, deviations = _deviation_by_level(measure(patches) if len(patches) > 1 else bands)
    levels, deviations = levels * unit + sample.centre, deviations * unit

    clipped = _UNCLIPPED if white is None else find_clipping(sample, float(np.median(deviations)))
    if clipped != _UNCLIPPED:
        levels, deviations = _before_clipping(levels, deviations, clipped)
    curve = _fit_curve(levels, deviations, raw.mean(axis=2).ravel() + sample.centre, white is not None)
    if clipped != _UNCLIPPED:
        sigma = np.quantile(deviations, 0.35) if curve is None else np.median(deviations / curve.at(levels))
        return Noise(Noise.white(sigma, len(patches)).spectrum, curve, clipped)

    even = Stabiliser(unit, sample.centre, curve, _UNCLIPPED)

    def stabilised(values: np.ndarray) -> np.ndarray:
        return to_opponent(even.forward(values).clip(-_LARGEST, _LARGEST).astype(np.float32))

    if curve is not None:
        bands = measure(stabilised(raw + sample.centre))
        white = spectrum.white_deviations(bands)
    if white is not None:
        return Noise(np.outer(white * unit, np.ones(len(FREQUENCIES))), curve)
    planes = stabilised(np.where(usable, sample.planes, sample.centre))
    X['m'] = spectrum.measure_spectrum(planes, usable, bands) * unit
    return Noise(spectrum.constrain(X['m']), curve)


def find_clipping(sample: Sample, sigma: float) -> tuple[float, float]:
    """The extreme values at which about as many pixels pile up as clipped white noise would leave."""
    # A grid of single patches is plenty, and this also runs when σ is given.
    patches = usable_patches(sample.planes, sample.valid).reshape(-1, 64)
    if not patches.size:
        return _UNCLIPPED
    found = list(_UNCLIPPED)
    for side, end in enumerate((patches.min(), patches.max())):
        at_end = patches == end
        if at_end.sum() < 50:
            continue
        distances = np.abs(patches.mean(axis=1, dtype=np.float64) - end) / sigma
        near = (distances > 0.25) & (distances < 1.6)
        # The share of a normal distribution that a cut removes, by the mean distance of what it leaves.
        expected = np.interp(distances[near], [0.2, 0.4, 0.7, 1.08, 1.53, 2.01], [0.69, 0.5, 0.31, 0.16, 0.067, 0.023])
        ratios = at_end[near].mean(axis=1) / expected
        # Photon counts pile up at zero too, but they are not clipped, and their noise spans few steps.
        if near.sum() >= 8 and 0.6 < np.median(ratios) < 1.6:
            beside = patches[near & at_end.any(axis=1)].astype(np.float64)
            if beside.std(axis=1).mean() > 2.5 * quantum(sample):
                found[side] = float(end)
    return found[0], found[1]


def _deviation_by_level(bands: Bands) -> tuple[np.ndarray, np.ndarray]:
    """The mean level and the fine-grained deviation of the flattest patches in each band of brightness."""
    means, energies = bands.means.ravel(), bands.energies.reshape(-1, len(RING_SIZES))
    coarse = np.average(energies[:, :2], axis=1, weights=RING_SIZES[:2])
    fine = np.average(energies[:, 2:], axis=1, weights=RING_SIZES[2:])
    bins = np.array_split(np.argsort(means), np.clip(len(means) // 400, 1, 12))
    flats = [members[flattest(coarse[members], X['cq'])] for members in bins]
    return np.array([means[flat].mean() for flat in flats], float), np.sqrt([np.median(fine[flat]) for flat in flats], dtype=float)


def _before_clipping(levels: np.ndarray, deviations: np.ndarray, clipped: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    true_levels, true_deviations = levels, deviations
    for _ in range(20):
        mean, deviation = clipped_moments(true_levels, true_deviations, clipped)
        true_levels = (true_levels + levels - mean).clip(*clipped)
        true_deviations = true_deviations * deviations / deviation
    return true_levels, true_deviations


def _fit_curve(levels: np.ndarray, deviations: np.ndarray, all_levels: np.ndarray, white: bool) -> BrightnessCurve | None:
    """A smooth curve through the measurements, or None if they are as even as texture lets them be."""
    levels, first = np.unique(levels, return_index=True)
    if len(levels) < 3 or deviations.min() <= 0:
        return None
    variances = (deviations[first] / np.median(deviations)) ** 2
    positions = (levels - levels[0]) / np.ptp(levels)
    line = np.polynomial.Polynomial.fit(positions, variances, 1, w=1 / variances, domain=[-1, 1])
    if white and np.median(np.abs(line(positions) / variances - 1)) < 0.08:
        # Photon noise. Its line holds beyond the brightest flat patch too.
        if line(1) < X['even']**2 * line(0):
            return None
        top = (all_levels.max() - levels[0]) / np.ptp(levels)
        bottom = (all_levels.min() - levels[0]) / np.ptp(levels)
        ends = np.array([min(bottom, 0), max(top, 1)])
        low, high = np.maximum(line(ends), 0.25 * variances.min())
        variances = np.geomspace(low, high, 16)
        levels = levels[0] + np.ptp(levels) * (variances - line(0)) / (line(1) - line(0))
    else:
        logs = np.convolve(np.pad(np.log(variances), 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
        if np.ptp(logs) < 2 * np.log(X['even']):
            return None
        variances = np.exp(logs * (1 if white else X['cexp']))
    gains = np.sqrt(variances / np.interp(all_levels, levels, variances).mean())
    return BrightnessCurve(levels, gains)
