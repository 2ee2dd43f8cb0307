"""From a preset, the noise and the user's strengths to the numbers that the steps work with."""

import math
from dataclasses import dataclass, replace

import numpy as np

from denoise.image.color import PlaneKind
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.options import Options
from denoise.presets import MAX_SCALES, Case, Preset, Recipe
from denoise.sparse.omp import Stop

_WHITE_CASES: dict[PlaneKind, Case] = {
    PlaneKind.GREY: "grey",
    PlaneKind.RGB: "color",
    PlaneKind.MOSAIC: "mosaic",
}
_INERTIA_FOR_GRAIN = 8
"""Atoms would soon learn the grain of correlated noise, so there the inertia is this many times as high."""


@dataclass(frozen=True, eq=False)
class Tuning:
    noise: Noise
    kind: PlaneKind
    level: float
    """The noise's standard deviation, where the picture spans 255."""
    strengths: np.ndarray
    """One for each opponent channel."""
    preset: Preset
    recipe: Recipe

    @classmethod
    def choose(cls, noise: Noise, sample: Sample, strengths: np.ndarray, preset: Preset) -> "Tuning":
        level = 255 * noise.sigma * max(strengths[0], 1) / max(sample.span, noise.sigma)
        case: Case = _WHITE_CASES[sample.kind] if noise.is_white else "camera" if noise.developed else "grain"
        if preset.inertia and not noise.is_white:
            inertia, iterations = _INERTIA_FOR_GRAIN * preset.inertia, -(-preset.iterations // 2)
            preset = replace(preset, inertia=inertia, iterations=iterations)
        return cls(noise, sample.kind, level, strengths, preset, preset.recipe(case, level))

    def for_coarse_noise(self, gain: float) -> "Tuning":
        """For prewhitened noise whose lowest frequencies have this gain. What is left of them grows by it."""
        halvings = int(math.log2(max(gain, 1)))
        if not halvings or not self.recipe.rounds:
            return self
        recipe = self.recipe._replace(scales=min(self.recipe.scales + halvings, MAX_SCALES))
        # Blotches much wider than the detail step's blocks would pass for picture, and be given back.
        return replace(
            self, recipe=recipe, preset=replace(self.preset, detail=0) if halvings > 2 else self.preset
        )

    @property
    def channels(self) -> int:
        return self.kind.value

    def dct_sigmas(self, size: int, scale: int) -> np.ndarray:
        """The noise's σ in each DCT coefficient of a patch, as the steps are to assume it, in their units."""
        sigmas = self.noise.dct_sigmas(size, scale) / self.noise.sigma
        # Whitening a steep spectrum fully would blow up fine detail, and grey RGB has no chroma noise at all.
        sigmas = sigmas.clip(self.recipe.flatness * sigmas[0].max())
        sigmas *= self.recipe.coarse if scale else 1
        sigmas[1:] *= self.recipe.chroma
        return sigmas * self.strengths.clip(min=1)[:, None, None]

    def coding_sigmas(self, size: int, scale: int) -> np.ndarray:
        """`dct_sigmas` for K-SVD and OMP.

        All channels share one code, so more strength for colour would dim luma too. The groups see to that.
        """
        strengths = self.strengths.clip(max=self.strengths[0]) if self.recipe.rounds else self.strengths
        return replace(self, strengths=strengths).dct_sigmas(size, scale)

    def sigma_scale(self, variance_scale: np.ndarray) -> np.ndarray:
        """From the factors on luma's and chroma's variance to those on σ, as (patches, channels)."""
        return np.sqrt(variance_scale.T.repeat((1, self.channels - 1), axis=1))

    def variances(self, scale: int) -> np.ndarray:
        """Each channel's noise variance, over all frequencies."""
        return (self.dct_sigmas(8, scale) ** 2).mean(axis=(1, 2))

    def stop(self, size: int) -> Stop:
        tolerance = self.channels * (size * self.recipe.tolerance) ** 2
        return Stop(self.preset.max_atoms, tolerance, self.recipe.penalty)


def strengths_of(options: Options, channels: int) -> np.ndarray:
    """The strength for luma, and then for each colour difference."""
    return options.strength * np.array(
        [options.luma_strength, *[options.color_strength] * (channels - 1)], float
    )
