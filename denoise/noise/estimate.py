"""Estimate an image's noise from a sample of the image alone."""

from dataclasses import replace

import numpy as np

from denoise.image.color import to_opponent
from denoise.noise.bands import Bands, measure, usable_patches
from denoise.noise.brightness import UNCLIPPED, BrightnessCurve, Stabiliser
from denoise.noise.graphics import photographic
from denoise.noise.levels import before_clipping, deviation_by_level, find_clipping, free_curve, photon_curve
from denoise.noise.model import FREQUENCIES, Noise
from denoise.noise.sample import Sample
from denoise.noise.spectrum import correlated_noise, coverage, white_deviations

_FEWEST_PATCHES = 16
_FEWEST_PIXELS_IF_CORRELATED = 48**2
"""In fewer, correlated noise cannot be told from the picture."""
_CAMERA_CURVE_TRUST = 0.6
"""Compression and noise reduction make fine noise vary more with brightness than coarse noise does."""


def estimate(sample: Sample, span: float) -> Noise | None:
    """The noise of a picture whose values span `span`. None where too little of it could show noise."""
    usable = photographic(sample)
    patches = usable_patches(sample.planes, usable)
    if patches.shape[1] < _FEWEST_PATCHES:
        return None
    # The median contrast of a patch serves as the unit: a few wild values cannot move it.
    unit = float(np.median(np.ptp(patches[:, ::7].astype(np.float64), axis=2).max(axis=0)))
    if not unit:
        return None

    def in_units(values: np.ndarray, curve: BrightnessCurve | None = None) -> np.ndarray:
        return Stabiliser(unit, sample.centre, curve, UNCLIPPED).forward(values)

    def readings(bands: Bands, white: bool) -> tuple[np.ndarray, np.ndarray]:
        levels, deviations = deviation_by_level(bands, white)
        return levels * unit + sample.centre, deviations * unit

    channels, scaled = len(patches), in_units(patches)
    brightness = patches.mean(axis=2, dtype=np.float64).ravel()
    bands = measure(to_opponent(scaled))
    white = white_deviations(bands)
    if white is None:
        # A camera mixes its channels' noise, so luma speaks for all three.
        levels, deviations = readings(Bands(bands.means[:1] / channels**0.5, bands.energies[:1]), white=False)
        curve = free_curve(
            levels, deviations, brightness, _CAMERA_CURVE_TRUST * coverage(bands, sample.quantum / unit)
        )
    else:
        levels, deviations = readings(measure(scaled) if channels > 1 else bands, white=True)
        clipped = find_clipping(sample, float(np.median(deviations)))
        if clipped != UNCLIPPED:
            levels, deviations = before_clipping(levels, deviations, clipped)
        curve = photon_curve(levels, deviations, brightness) or free_curve(
            levels, deviations, brightness, trust=1
        )
        if clipped != UNCLIPPED:
            sigma = np.quantile(deviations / curve.at(levels) if curve else deviations, 0.4)
            return Noise(Noise.white(sigma, channels).spectrum, curve, clipped)

    if curve:
        bands = measure(to_opponent(in_units(patches, curve)))
        white = white_deviations(bands)
    if white is not None:
        return Noise(np.outer(white * unit, np.ones(len(FREQUENCIES))), curve)
    if sample.valid.sum() < _FEWEST_PIXELS_IF_CORRELATED:
        return None
    planes = to_opponent(in_units(sample.with_centre_outside(usable), curve))
    noise = correlated_noise(planes, usable, bands, sample.quantum / unit, max(span / unit, 1))
    return replace(noise, spectrum=unit * noise.spectrum, curve=curve)
