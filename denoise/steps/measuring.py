"""Find a sample's range and its noise, or check the noise that the user declared."""

from dataclasses import replace

import numpy as np

from denoise.noise.bands import usable_patches
from denoise.noise.estimate import estimate
from denoise.noise.levels import find_clipping
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.notices import Notice, Option

UNMEASURED = Notice(
    "the noise cannot be estimated, as the image is too small, or all flat areas and graphics, "
    "so it is left unchanged"
)


def picture_span(sample: Sample, value_range: tuple[float, float] | None) -> float:
    if value_range is not None:
        return value_range[1] - value_range[0]
    return 255.0 if sample.planes.dtype.itemsize == 1 else sample.span


def find_noise(sample: Sample, sigma: float | None, span: float) -> tuple[Noise, list[Notice]]:
    none = Noise.white(0, len(sample.planes))
    if sigma == 0:
        return none, []
    if sigma is not None:
        declared = replace(Noise.white(sigma, len(sample.planes)), clipped=find_clipping(sample, sigma))
        return declared, _check_units(sample, sigma, span)
    if noise := estimate(sample, span):
        return noise, []
    return none, [Notice(UNMEASURED, "; give ", Option("sigma"), " to denoise it anyway")]


def _check_units(sample: Sample, sigma: float, span: float) -> list[Notice]:
    values = sample.planes[0][sample.valid]
    spread = float(values.max()) - float(values.min()) if values.size else 0
    if not (spread and (sigma > 2 * max(spread, span) or _is_implausibly_small(sample, sigma, span))):
        return []
    cause = f" {sigma:g} is far from the image's range of {values.min():g} to {values.max():g}; "
    rule = " is in the image's own units (25 in 8 bits is 6425 in 16 bits, and 0.098 in 0..1)"
    return [Notice(Option("sigma"), cause, Option("sigma"), rule)]


def _is_implausibly_small(sample: Sample, sigma: float, span: float) -> bool:
    if sample.planes.dtype.kind != "f" and sigma < 0.2:
        return True
    if sigma > 2e-3 * span:
        return False
    # Faint noise is real in measurements of a wide range, but then the flattest patches are as quiet.
    deviations = usable_patches(sample.planes[:1], sample.valid)[0].std(axis=1, dtype=np.float64)
    return bool(len(deviations) and sigma < 0.02 * np.quantile(deviations, 0.05))
