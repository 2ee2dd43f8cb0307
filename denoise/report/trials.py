"""The measuring protocol: what a method is given, and how its result is scored."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from denoise.files.reading import read_with_profile
from denoise.image.layout import describe_size
from denoise.metrics import SSIM_WINDOW, depth_factor, nominal_range, psnr, ssim
from denoise.noise.synthetic import NoiseKind, add_noise
from denoise.report.records import REAL

Source = np.ndarray | Path | str


@dataclass(frozen=True)
class Shot:
    """A really noisy image, its clean reference, and other programs' results by name."""

    noisy: Source
    reference: Source
    candidates: dict[str, Source] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """A clean and a noisy image as floats, with `value_range` of the source mapped to 0..255."""

    clean: np.ndarray
    noisy: np.ndarray
    sigma: float
    noise: str
    value_range: tuple[float, float]
    dtype: np.dtype  # of the source
    profile: bytes | None = None  # for display; the scores are of the stored values

    def finish(self, result: np.ndarray) -> np.ndarray:
        """Check a method's result, then clip it or, for a real shot, round it as its file would."""
        result = np.asarray(result, dtype=np.float64)
        if result.shape != self.noisy.shape:
            raise ValueError(f"it returned shape {result.shape} instead of {self.noisy.shape}")
        if not np.isfinite(result).all():
            raise ValueError("it returned NaN or infinite values")
        if self.noise != REAL:
            return result.clip(0, 255)
        if self.dtype.kind == "f":
            return result
        low, high = self.value_range
        limits = np.iinfo(self.dtype)
        stored = np.rint(result * ((high - low) / 255) + low).clip(limits.min, limits.max)
        return _to_scale(stored, self.value_range)

    def load_candidate(self, source: Source) -> np.ndarray:
        """Another program's result on this trial's scale, whatever depth it was saved in."""
        image, _ = _load(source)
        _check_same_size(image, self.noisy, _describe(source, "the candidate"))
        low, high = self.value_range
        brightness = self.noisy.mean() * (high - low) / 255 + low
        return _to_scale(image * depth_factor(image, self.dtype, brightness), self.value_range)

    def score(self, image: np.ndarray) -> tuple[float, float]:
        """PSNR and SSIM, equal to those of the same images in the source's own units."""
        low, high = self.value_range
        black = 255 * low / (high - low)  # SSIM compares brightness from zero, not from `low`
        clean, image = (self.clean + black, image + black) if black else (self.clean, image)
        return psnr(clean, image, data_range=255), ssim(clean, image, data_range=255)


def synthetic_trial(
    source: Source, sigma: float, kind: NoiseKind, seed: int, value_range: tuple[float, float] | None
) -> Trial:
    """Add unclipped noise to a clean image."""
    image, profile = _load(source)
    value_range = value_range or nominal_range(image)
    clean = _to_scale(image, value_range)
    return Trial(
        clean, add_noise(clean, sigma, kind=kind, seed=seed), sigma, kind, value_range, image.dtype, profile
    )


def real_trial(shot: Shot, value_range: tuple[float, float] | None) -> Trial:
    """Pair a noisy shot with its reference, which may have been saved in another depth."""
    (image, profile), (reference, _) = _load(shot.noisy), _load(shot.reference)
    _check_same_size(reference, image, _describe(shot.reference, "the reference"))
    if reference.dtype != image.dtype:
        reference = reference * depth_factor(reference, image.dtype, image.mean(dtype=np.float64))
        value_range = value_range or nominal_range(reference if image.dtype.kind == "f" else image)
    value_range = value_range or nominal_range(reference)
    clean, noisy = _to_scale(reference, value_range), _to_scale(image, value_range)
    return Trial(
        clean, noisy, math.sqrt(np.mean((noisy - clean) ** 2)), REAL, value_range, image.dtype, profile
    )


def _to_scale(image: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    low, high = value_range
    return (image.astype(np.float64) - low) * 255 / (high - low)


def _load(source: Source) -> tuple[np.ndarray, bytes | None]:
    image, profile = (
        read_with_profile(source, for_page=True)
        if isinstance(source, str | Path)
        else (np.asarray(source), None)
    )
    if image.dtype.kind not in "iuf":
        raise ValueError(f"pixels of type {image.dtype} cannot be compared; give a grey or colour picture")
    if image.ndim != 2 and image.shape[2:] != (3,):
        raise ValueError(f"shape {image.shape} cannot be compared; give one grey or RGB frame")
    if min(image.shape[:2]) < SSIM_WINDOW:
        remedy = f"give at least {SSIM_WINDOW} pixels a side"
        raise ValueError(f"{describe_size(image.shape)} is too small for SSIM; {remedy}")
    if not np.isfinite(image).all():
        raise ValueError("NaN and infinite pixels cannot be compared; crop them away or fill them")
    return image, profile


def _check_same_size(other: np.ndarray, image: np.ndarray, role: str) -> None:
    if other.shape != image.shape:
        sizes = f"{describe_size(other.shape)} but the image is {describe_size(image.shape)}"
        raise ValueError(f"{role} is {sizes}; give one that matches")


def _describe(source: Source, role: str) -> str:
    return f"{role} {source}" if isinstance(source, str | Path) else role
