"""What is known about an image's noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from denoise.image.color import OPPONENT_NAMES
from denoise.noise.brightness import UNCLIPPED, BrightnessCurve

FREQUENCIES = np.array([0.017, 0.025, 0.033, 0.05, 0.066, 0.1, 0.133, 0.2, 0.28, 0.38, 0.5])
"""Where the spectrum is held, in cycles per pixel. Beyond either end it is constant."""


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of the channels that are denoised together: one grey channel, or RGB as opponent colours."""

    spectrum: np.ndarray
    """The deviation of an orthonormal transform's coefficient, by channel and frequency, in image units."""
    curve: BrightnessCurve | None = None
    """How that deviation varies with brightness, if it does."""
    clipped: tuple[float, float] = UNCLIPPED
    """The values at which the noise was cut off."""
    hidden: float = 0.0
    """The share by which the spectrum was raised, for noise that compression hides in flat areas."""

    @classmethod
    def white(cls, sigma: float, channels: int) -> "Noise":
        return cls(np.full((channels, len(FREQUENCIES)), float(sigma)))

    @property
    def is_white(self) -> bool:
        return bool((self.spectrum == self.spectrum[:, :1]).all())

    @property
    def sigma(self) -> float:
        peak = self.spectrum.max()
        return float(peak and peak * np.sqrt(np.mean((self.dct_deviations(32) / peak) ** 2)))

    def dct_deviations(self, size: int, scale: int = 0) -> np.ndarray:
        """The deviation of each channel's size×size DCT coefficients, after `scale` halvings."""
        frequencies = np.hypot(*np.indices((size, size))) / (2 * size) / 2**scale
        logs = np.log(frequencies.clip(FREQUENCIES[0]))
        return np.array([np.interp(logs, np.log(FREQUENCIES), row) for row in self.spectrum]) / 2**scale


@dataclass(frozen=True, eq=False, repr=False)
class NoiseModel:
    """An image's noise by channel, frequency and brightness, in the image's own units.

    `estimate_noise` makes one, `str()` sums it up, and `denoise(image, noise=model)` reuses it.
    """

    parts: tuple[Noise, ...]
    """One for a grey or RGB image, and one for each channel where the channels are independent."""

    @property
    def sigma(self) -> float:
        """The root mean square of the noise over all pixels and channels."""
        return float(np.hypot.reduce([part.sigma for part in self.parts]) / np.sqrt(len(self.parts)))

    @property
    def kind(self) -> Literal["none", "white", "correlated"]:
        if not self.sigma:
            return "none"
        return "white" if all(part.is_white for part in self.parts) else "correlated"

    @property
    def channel_names(self) -> tuple[str, ...]:
        if len(self.parts) > 1:
            return tuple(f"channel {index}" for index in range(len(self.parts)))
        return OPPONENT_NAMES if len(self.parts[0].spectrum) == 3 else ("grey",)

    def by_frequency(self) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies in cycles per pixel, and each channel's deviation there. White noise gives σ at all."""
        return FREQUENCIES.copy(), np.concatenate([part.spectrum for part in self.parts])

    def by_brightness(self) -> tuple[np.ndarray, np.ndarray]:
        """Pixel values, and the first part's deviation there. If it does not vary, 0 and 1 stand for all."""
        part = self.parts[0]
        if part.curve is None:
            return np.array([0.0, 1.0]), np.full(2, part.sigma)
        return part.curve.levels.copy(), part.sigma * part.curve.gains

    def __str__(self) -> str:
        if self.kind == "none":
            return "no noise"
        words = [f"{self.kind} noise, σ = {self.sigma:.3g}"]
        if len(self.parts) > 1:
            words.append("by channel " + " / ".join(f"{part.sigma:.3g}" for part in self.parts))
        elif self.parts[0].curve is not None:
            deviations = self.by_brightness()[1]
            words.append(f"{deviations.min():.3g} to {deviations.max():.3g} by brightness")
        if any(np.isfinite(part.clipped).any() for part in self.parts):
            words.append("clipped")
        return ", ".join(words)

    def __repr__(self) -> str:
        return f"<NoiseModel: {self}>"
