"""Find a sample's noise, or take and check the noise that the user declared."""

from dataclasses import replace

import numpy as np

from denoise.execute.pool import Pool
from denoise.noise.fit import NoiseFit, clipping_of, fit_noise
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.notices import InputError, Notice, Option

UNMEASURED = Notice(
    "the noise cannot be estimated, as the image is too small or flat, so it is left unchanged"
)
DRAWING = Notice("this looks like labels or a drawing, whose values have no noise, so it is left unchanged")


def find_noise(sample: Sample, declared: Noise | float | None, pool: Pool) -> tuple[NoiseFit, list[Notice]]:
    """`declared` is a summary, the deviation of white noise, or None to read it from the sample."""
    # The work is in floating point. A few huge values do no harm, as pixels far from the rest are kept.
    if sample.planes.dtype.kind != "f" and abs(sample.centre) > 2**53:
        raise InputError("integers beyond 2⁵³ cannot be denoised exactly; subtract their offset")
    channels, notices = len(sample.planes), []
    if sample.sigma_map is not None:
        known = sample.sigma_map[:, sample.valid].astype(float)
        declared = float(np.sqrt(np.mean(known[np.isfinite(known)] ** 2))) if np.isfinite(known).any() else 0
    if declared is None:
        found = fit_noise(sample, pool)
        if found and not found.is_drawing:
            return found, []
        declared = 0
        notices = [
            Notice(DRAWING if found else UNMEASURED, "; give ", Option("sigma"), " to denoise it anyway")
        ]
    if isinstance(declared, Noise):
        noise = declared.for_values(sample.planes[:, sample.valid], channels)
    else:
        noise = Noise.from_sigma(declared, channels)
        if declared:
            noise, notices = replace(noise, clipped=clipping_of(sample, pool)), _check_units(sample, declared)
    return NoiseFit.uniform(noise, sample), notices


def _check_units(sample: Sample, sigma: float) -> list[Notice]:
    values = sample.planes[0][sample.valid]
    spread = float(values.max()) - float(values.min()) if values.size else 0
    if not (spread and (sigma > 2 * max(spread, sample.span) or _is_implausibly_small(sample, sigma))):
        return []
    cause = f" {sigma:g} is far from the image's range of {values.min():g} to {values.max():g}; "
    rule = " is in the image's own units (25 in 8 bits is 6425 in 16 bits, and 0.098 in 0..1)"
    return [Notice(Option("sigma"), cause, Option("sigma"), rule)]


def _is_implausibly_small(sample: Sample, sigma: float) -> bool:
    if sample.planes.dtype.kind != "f" and sigma < 0.2:
        return True
    if sigma > 2e-3 * sample.span:
        return False
    # Faint noise is real in measurements of a wide range, but then the flattest cells are as quiet.
    deviations = sample.some_whole_cells.std(axis=1)
    return bool(len(deviations) and sigma < 0.02 * np.quantile(deviations, 0.05))
