"""What is known about an image's noise."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from denoise.image.color import OPPONENT_NAMES
from denoise.image.layout import ChannelAxis, Channels, Layout, as_array
from denoise.noise import profile
from denoise.noise.cells import FREQUENCIES
from denoise.noise.curves import BrightnessCurve
from denoise.noise.direction import LEAST_ANISOTROPY, anisotropy
from denoise.noise.periodogram import ring_means, spectrum_of_pure_noise
from denoise.noise.sampling import take_sample
from denoise.notices import check_number

UNCLIPPED = -np.inf, np.inf
_MOST_LISTED = 8


def plain_digits(number: float, digits: int = 3) -> str:
    """1300 and 0.000052, not 1.3e+03 and 5.2e-05, unless there would be too many zeros to count."""
    if number and not 1e-7 <= abs(number) < 1e10:
        return f"{number:.{digits}g}"
    return np.format_float_positional(number, digits, unique=False, fractional=False, trim="-")


@cache
def band_shares(scale: int) -> np.ndarray:
    """How much each band adds to the variance of a patch, after `scale` halvings. They sum to 1."""
    bands = Noise(np.eye(len(FREQUENCIES))).dct_sigmas(8, scale).mean(axis=(1, 2))
    return bands / bands.sum()


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of the channels that are denoised together: grey, or RGB or a mosaic as opponent colours."""

    spectrum: np.ndarray
    """The deviation of an orthonormal transform's coefficient, by channel and frequency, in image units."""
    curve: BrightnessCurve | None = None
    """How that deviation varies with brightness, if it does."""
    clipped: tuple[float, float] = UNCLIPPED
    """The values at which the noise was cut off."""
    developed: bool = False
    """Whether it went through a camera's tone curve, which shifts its mean."""
    is_sensor: bool = False
    """Whether it is a sensor's law, which serves any channels and has no overall deviation of its own."""

    @classmethod
    def from_sigma(cls, sigma: float, channels: int) -> "Noise":
        return cls(np.full((channels, len(FREQUENCIES)), float(sigma)))

    @property
    def is_white(self) -> bool:
        return bool((self.spectrum == self.spectrum[:, :1]).all())

    def for_values(self, values: np.ndarray, channels: int) -> "Noise":
        """A sensor's noise on an image with these values. Any other is returned as it is."""
        if not self.is_sensor:
            return self
        curve, overall = self.curve.normalised(values) if self.curve and values.size else (None, 1)
        return replace(Noise.from_sigma(self.sigma * overall, channels), curve=curve)

    def scaled(self, factor: float) -> Self:
        """The same noise where all values are `factor` times as large."""
        curve, (low, high) = (
            self.curve and replace(self.curve, levels=self.curve.levels * factor),
            self.clipped,
        )
        return replace(
            self, spectrum=self.spectrum * factor, curve=curve, clipped=(low * factor, high * factor)
        )

    def sigma_at(self, values: np.ndarray) -> float:
        """The root mean square on an image with these values."""
        return self.sigma * (self.curve.normalised(values)[1] if self.curve else 1)

    @cached_property
    def sigma(self) -> float:
        peak = self.spectrum.max()
        return float(peak and peak * np.sqrt(np.mean((self.dct_sigmas(32) / peak) ** 2)))

    def dct_sigmas(self, size: int, scale: int = 0) -> np.ndarray:
        """The deviation of each channel's size×size DCT coefficients, after `scale` halvings."""
        frequencies = np.hypot(*np.indices((size, size))) / (2 * size) / 2**scale
        logs = np.log(frequencies.clip(FREQUENCIES[0]))
        return np.array([np.interp(logs, np.log(FREQUENCIES), row) for row in self.spectrum]) / 2**scale


@dataclass(frozen=True, eq=False)
class FullSpectrumNoise(Noise):
    """Noise whose whole 2-D spectrum is known, so that it may have a direction or any coarseness."""

    spectrum_2d: np.ndarray = field(kw_only=True)
    """As `spectrum`, but (channels, n, n) in the order of `numpy.fft.fft2`. `spectrum` sums it up."""

    @classmethod
    def of(cls, spectrum_2d: np.ndarray, **others: Any) -> "FullSpectrumNoise":
        return cls(np.sqrt(ring_means(spectrum_2d**2, FREQUENCIES)), **others, spectrum_2d=spectrum_2d)

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), spectrum_2d=self.spectrum_2d * factor)

    @cached_property
    def sigma(self) -> float:
        return float(np.hypot.reduce(self.spectrum_2d.ravel()) / np.sqrt(self.spectrum_2d.size))

    @property
    def is_directional(self) -> bool:
        return anisotropy((self.spectrum_2d[0] / (self.sigma or 1)) ** 2) > LEAST_ANISOTROPY


@dataclass(frozen=True, eq=False, repr=False)
class NoiseModel:
    """An image's noise by channel, frequency and brightness, in the image's own units.

    `estimate_noise` makes one, `str()` sums it up, and `denoise(image, noise=model)` reuses it.
    """

    parts: tuple[Noise, ...]
    """One for a grey or RGB image, and one for each channel where the channels are independent."""
    white_level: float | None = None
    """Full brightness in its units, if the image told that. By this it serves other bit depths."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a profile: a small JSON file for `load` and for the command's ``--noise``."""
        Path(path).write_text(
            profile.to_text(list(map(asdict, self.parts)), self.white_level), encoding="utf-8"
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "NoiseModel":
        """Read a file that `save` or `denoise measure` wrote. Raises ValueError for any other."""
        parts, white = profile.read(Path(path))
        parts = [part | {"curve": part["curve"] and BrightnessCurve(**part["curve"])} for part in parts]
        noises = (FullSpectrumNoise.of(**part) if "spectrum_2d" in part else Noise(**part) for part in parts)
        return cls(tuple(noises), white)

    @classmethod
    def from_sample(
        cls, noise: ArrayLike, *, channel_axis: ChannelAxis = "auto", channels: Channels = "auto",
        mask: ArrayLike | None = None,
    ) -> "NoiseModel":  # fmt: skip
        """The full 2-D spectrum of an array that holds nothing but noise, however coarse or directional.

        Give a dark frame, an empty field, or the difference of two takes divided by √2, in the units of
        the images to be denoised. Its mean does not count. The other arguments are those of `denoise`.
        """
        array = as_array(noise)
        layout = Layout.of(array, channel_axis, channels)
        image = layout.image(array, mask)
        spectra = (spectrum_of_pure_noise(take_sample(image, group, 0)) for group in layout.groups)
        return cls(tuple(map(FullSpectrumNoise.of, spectra)), image.white_level)

    @classmethod
    def from_sensor(cls, *, gain: float, offset: float = 0.0, read_noise: float = 0.0) -> "NoiseModel":
        """White noise of variance gain × (value − offset) + read_noise², on any number of channels.

        All three are in the image's own units: `gain` is what one photon adds to a pixel's value, times the
        excess noise factor (2 with electron multiplication). `sigma` is the deviation at one photon.
        """
        check_number("gain", gain, lowest=0)
        check_number("offset", offset, lowest=-np.inf)
        check_number("read_noise", read_noise, lowest=0)
        sigma, photons = np.hypot(gain, read_noise), np.append(0, np.geomspace(1, 2**16, 33))
        curve = (
            BrightnessCurve(offset + gain * photons, np.hypot(gain * np.sqrt(photons), read_noise) / sigma)
            if gain
            else None
        )
        return cls((replace(Noise.from_sigma(sigma, 1), curve=curve, is_sensor=True),))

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
        return OPPONENT_NAMES[:count] if (count := len(self.parts[0].spectrum)) > 1 else ("grey",)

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
        return self.describe()

    def describe(self, value_range: tuple[float, float] | None = None, *, is_faint: bool = False) -> str:
        """A line for people, with σ as a share of the range from black to white if that is given."""
        if self.kind == "none":
            return "no noise"
        level = f"σ = {plain_digits(self.sigma)}"
        if value_range:
            ends = " to ".join(plain_digits(end, 5) for end in value_range)
            level += f" ({plain_digits(100 * self.sigma / np.ptp(value_range), 2)}% of the range {ends})"
        if is_faint:
            return f"almost no noise, {level}"
        is_directional = any(
            isinstance(part, FullSpectrumNoise) and part.is_directional for part in self.parts
        )
        words = [f"{self.kind} noise{' with a direction' * is_directional}", level]
        if len(self.parts) > 1:
            sigmas = [plain_digits(part.sigma) for part in self.parts]
            least, most = min(sigmas, key=float), max(sigmas, key=float)
            words.append(
                "by channel " + (" / ".join(sigmas) if len(sigmas) <= _MOST_LISTED else f"{least} to {most}")
            )
        elif self.parts[0].curve is not None:
            deviations = self.by_brightness()[1]
            words.append(
                f"{plain_digits(deviations.min())} to {plain_digits(deviations.max())} by brightness"
            )
        if any(np.isfinite(part.clipped).any() for part in self.parts):
            words.append("clipped")
        return ", ".join(words)

    def __repr__(self) -> str:
        return f"<NoiseModel: {self}>"
