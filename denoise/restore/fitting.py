"""Fit the noise model, choose the settings, and learn the dictionary for one group of channels."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from denoise.noise.bands import usable_patches
from denoise.noise.estimate import estimate
from denoise.noise.levels import find_clipping
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.parallel.pool import Pool
from denoise.parallel.simd import aligned_copy
from denoise.restore.coding import Whitener
from denoise.restore.learning import cosine_dictionary, draw_signals, patch_corners, train
from denoise.restore.pipeline import Pipeline
from denoise.restore.presets import Case, Preset


def notify(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=4)


def picture_span(sample: Sample, value_range: tuple[float, float] | None) -> float:
    if value_range is not None:
        return value_range[1] - value_range[0]
    return 255.0 if sample.planes.dtype.itemsize == 1 else sample.span


def find_noise(sample: Sample, sigma: float | None, span: float) -> Noise:
    channels = len(sample.planes)
    if sigma is None:
        noise = estimate(sample, span)
        if noise is None:
            notify(
                "the noise cannot be estimated, as the image is too small, or all flat areas and graphics, "
                "so it is left unchanged; give sigma to denoise it anyway"
            )
        return noise or Noise.white(0, channels)
    if sigma == 0:
        return Noise.white(0, channels)
    _check_units(sample, sigma, span)
    return replace(Noise.white(sigma, channels), clipped=find_clipping(sample, sigma))


def _check_units(sample: Sample, sigma: float, span: float) -> None:
    values = sample.planes[0][sample.valid]
    spread = float(values.max()) - float(values.min()) if values.size else 0
    if spread and (sigma > 2 * max(spread, span) or _is_implausibly_small(sample, sigma, span)):
        notify(
            f"sigma = {sigma:g} is far from the image's range of {values.min():g} to {values.max():g}; "
            "sigma is in the image's own units (25 in 8 bits is 6425 in 16 bits, and 0.098 in 0..1)"
        )


def _is_implausibly_small(sample: Sample, sigma: float, span: float) -> bool:
    if sample.planes.dtype.kind != "f" and sigma < 0.2:
        return True
    if sigma > 2e-3 * span:
        return False
    # Faint noise is real in measurements of a wide range, but then the flattest patches are as quiet.
    deviations = usable_patches(sample.planes[:1], sample.valid)[0].std(axis=1, dtype=np.float64)
    return bool(len(deviations) and sigma < 0.02 * np.quantile(deviations, 0.05))


def plan(sample: Sample, noise: Noise, span: float, strengths: np.ndarray, preset: Preset) -> Pipeline:
    """A pipeline that lacks only its dictionary."""
    level = 255 * noise.sigma * max(strengths[0], 1) / max(span, noise.sigma)
    case: Case = "camera" if not noise.is_white else "grey" if len(strengths) == 1 else "color"
    return Pipeline(noise, sample.centre, level, strengths, preset, preset.recipe(case, level))


def training_source(sample: Sample, pipeline: Pipeline, size: int) -> tuple[np.ndarray, np.ndarray, Whitener]:
    """The sample as the stages see it, the corners of its whole patches, and their whitener."""
    valid = pipeline.in_reach(sample.planes, sample.valid)
    planes = pipeline.from_pixels(sample.planes, valid)
    planes = aligned_copy(planes.reshape(len(planes), -1, planes.shape[-1]))
    return planes, patch_corners(valid, size), Whitener(pipeline.deviations(size, 0))


def with_learned_dictionary(
    sample: Sample, pipeline: Pipeline, seed: int, pool: Pool, progress: Callable[[float], None]
) -> Pipeline:
    preset, size = pipeline.preset, pipeline.recipe.patch
    planes, corners, whitener = training_source(sample, pipeline, size)
    if len(corners) < preset.atoms:
        return replace(pipeline, dictionary=cosine_dictionary(size, len(planes), preset.atoms))
    random = np.random.default_rng(seed)
    batches = (
        draw_signals(planes, corners, whitener, preset.training_patches, random, pool)
        for _ in range(preset.iterations)
    )
    dictionary, history = train(batches, whitener, preset, pipeline.stop(size), pool, progress)
    return replace(pipeline, dictionary=dictionary, history=history)
