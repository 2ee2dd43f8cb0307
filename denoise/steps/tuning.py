"""From a preset, the noise and the user's strengths to the numbers that the steps work with."""

from dataclasses import dataclass, replace

import numpy as np

from denoise.noise.model import Noise
from denoise.options import Options
from denoise.presets import Case, Preset, Recipe
from denoise.sparse.omp import Stop

_WHITE_CASES: dict[int, Case] = {1: "grey", 3: "color", 4: "mosaic"}


@dataclass(frozen=True, eq=False)
class Tuning:
    noise: Noise
    level: float
    """The noise's deviation, where the picture spans 255."""
    strengths: np.ndarray
    """One for each opponent channel."""
    preset: Preset
    recipe: Recipe

    @classmethod
    def choose(cls, noise: Noise, span: float, strengths: np.ndarray, preset: Preset) -> "Tuning":
        level = 255 * noise.sigma * max(strengths[0], 1) / max(span, noise.sigma)
        case: Case = (
            _WHITE_CASES[len(strengths)] if noise.is_white else "camera" if noise.developed else "grain"
        )
        if preset.inertia and not noise.is_white:  # Atoms would soon learn its grain.
            preset = replace(preset, inertia=8 * preset.inertia, iterations=-(-preset.iterations // 2))
        return cls(noise, level, strengths, preset, preset.recipe(case, level))

    def deviations(self, size: int, scale: int) -> np.ndarray:
        """The deviations of a patch's DCT coefficients that the steps are to assume, in their units."""
        deviations = self.noise.dct_deviations(size, scale) / self.noise.sigma
        # Whitening a steep spectrum fully would blow up fine detail, and grey RGB has no chroma noise at all.
        deviations = deviations.clip(self.recipe.flatness * deviations[0].max())
        deviations *= self.recipe.coarse if scale else 1
        deviations[1:] *= self.recipe.chroma
        return deviations * self.strengths.clip(min=1)[:, None, None]

    def local_deviations(self, factors: np.ndarray) -> np.ndarray:
        """From the noise map's factors for some patches, those on their deviations: (patches, channels)."""
        return np.sqrt(factors[[0, *[1] * (len(self.strengths) - 1)]].T, order="C")

    def variances(self, scale: int) -> np.ndarray:
        """Each channel's noise variance, over all frequencies."""
        return (self.deviations(8, scale) ** 2).mean(axis=(1, 2))

    def stop(self, size: int) -> Stop:
        tolerance = len(self.strengths) * (size * self.recipe.tolerance) ** 2
        return Stop(self.preset.max_atoms, tolerance, self.recipe.penalty)


def strengths_of(options: Options, channels: int) -> np.ndarray:
    return options.strength * per_channel(options.luma_strength, options.color_strength, channels)


def per_channel(luma: float, chroma: float, channels: int) -> np.ndarray:
    return np.array([luma, *[chroma] * (channels - 1)], float)
