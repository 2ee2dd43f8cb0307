"""One summary of the noise from those of several frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoise.noise.curves import BrightnessCurve
from denoise.noise.model import FullSpectrumNoise, Noise
from denoise.noise.periodogram import resampled

_MOST_LEVELS = 25
_GUESS = 1e-3  # the weight of a frame at values that it does not have


def pooled(noises: Sequence[Noise]) -> Noise:
    """Their mean variance, at each frequency and at each brightness. They share channels and units."""
    noises = [each for each in noises if each.sigma] or noises
    spectrum = np.sqrt(np.mean([each.spectrum**2 for each in noises], axis=0))
    lows, highs = np.transpose([each.clipped for each in noises])
    # A frame that was not clipped only failed to reach the bound.
    clipped = min(lows[lows > -np.inf], default=-np.inf), max(highs[highs < np.inf], default=np.inf)
    noise = Noise(spectrum, None, clipped, 2 * sum(each.developed for each in noises) > len(noises))
    powers = [each.spectrum_2d**2 for each in noises if isinstance(each, FullSpectrumNoise)]
    if len(powers) == len(noises):
        side = max(each.shape[-1] for each in powers)
        spectrum_2d = np.sqrt(np.mean([resampled(each, side) for each in powers], axis=0))
        noise = FullSpectrumNoise.of(spectrum_2d, clipped=noise.clipped, developed=noise.developed)
    if not (curves := [each.curve for each in noises if each.curve]):
        return noise
    levels = np.unique(np.concatenate([curve.levels for curve in curves]))
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, _MOST_LEVELS).round().astype(int))]
    variances, weights = np.ones((2, len(noises), len(levels)))
    for index, each in enumerate(noises):
        variances[index] *= (each.sigma / noise.sigma) ** 2
        if each.curve:
            variances[index] *= each.curve.variances(levels)
            weights[index, (levels < each.curve.levels[0]) | (levels > each.curve.levels[-1])] = _GUESS
    return replace(noise, curve=BrightnessCurve(levels, np.sqrt(np.average(variances, 0, weights))))


def rounded(noise: Noise) -> Noise:
    """With the few digits that mean something, for people to read."""
    shorten = np.vectorize(lambda number: float(f"{number:.4g}"))
    if curve := noise.curve:
        decimals = 1 - int(np.floor(np.log10(np.diff(curve.levels).min())))
        curve = BrightnessCurve(curve.levels.round(decimals), shorten(curve.gains))
    if isinstance(noise, FullSpectrumNoise):
        noise = replace(noise, spectrum_2d=shorten(noise.spectrum_2d))
    return replace(noise, spectrum=shorten(noise.spectrum), curve=curve)
