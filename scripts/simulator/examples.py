"""One example for the estimator: what it sees of a simulated image, and what it should answer."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from denoise.image.color import to_opponent
from denoise.image.holes import fill
from denoise.noise.cells import BAND_RINGS, RIM, ValueStatistics, describe, measure, ring_energies
from denoise.noise.direction import anisotropy
from denoise.noise.network import TRAITS
from denoise.noise.periodogram import periodograms
from simulator import cameras, instruments, scenes
from simulator.shots import set_up
from simulator.tools import SIDE, Chance, Grain, Shot, blur, region, smooth_field

_SHARES = {
    cameras.photograph: 33,
    cameras.sharp_photograph: 8,
    cameras.raw_mosaic: 1,
    instruments.flawless: 9,
    instruments.white_noise: 20,
    instruments.grainy: 6,
    instruments.compressed_grain: 3,
    instruments.scanned_print: 4,
    instruments.smeared: 3.5,
    instruments.tomogram: 1.5,
    instruments.resampled: 3,
    instruments.photon_counter: 11,
    instruments.speckled: 4.5,
    instruments.magnitudes: 2.5,
}
_WIDTHS = [5, 4, 4, 2.2, 2.2, 1.2, 1.1, 1, 1, 1]
"""Over how many cells each band's true energy is averaged."""


class Example(NamedTuple):
    features: np.ndarray
    level: np.ndarray
    tone: np.ndarray
    noise: np.ndarray
    """The log of the noise's energy over `level`, as (rows, columns, 3 channels × bands). NaN if absent."""
    observed: np.ndarray
    """The same for the image's own energy."""
    traits: np.ndarray
    """1 or 0 for each of `TRAITS`, or NaN where the image cannot show it."""


def example(seed: int, photos: scenes.Photos) -> Example:
    chance = Chance(seed, 5)
    shot, noise = _shoot(seed, chance, photos)
    pixels, noise = shot.pixels[..., :3].astype(np.float64), noise[..., :3]
    traits, is_judged = _traits(shot, pixels, noise), np.ones((SIDE, SIDE, 1), bool)
    if pixels.shape[2] == 1 and (toning := Chance(seed, 4)).happens(0.1):  # Sepia, or a dye's false colour.
        tint = toning.uniform(toning.pick({0.1: 1, 0.5: 2, 1: 1}), 1, 3)
        pixels, noise = pixels * tint if (pixels % 1).any() else np.rint(pixels * tint), noise * tint
    if chance.happens(0.06) and "drawn" not in shot.traits:
        pixels, noise = _with_quiet_part(pixels, noise, chance, photos)
    elif chance.happens(0.07 if shot.white else 0.14) and "drawn" not in shot.traits:
        pixels, is_judged = _with_blank_part(pixels, chance)
    valid = _valid_pixels(chance)

    centre, unit = np.median(pixels[::5, ::5]), max(np.ptp(pixels), 1e-9) / 1000
    planes, noise = (
        np.moveaxis(each / unit, -1, 0).astype(np.float32, order="C") for each in (pixels - centre, noise)
    )
    planes = planes if valid.all() else fill(planes, valid)
    inner = np.s_[..., RIM:-RIM, RIM:-RIM]
    ends = None if shot.white is None else (-centre / unit, (shot.white - centre) / unit)
    value_statistics = ValueStatistics.of(planes[inner], valid[inner], ends)
    *features, level, tone = describe(measure(planes, valid, value_statistics), value_statistics)

    def relative(image: np.ndarray) -> np.ndarray:
        # Off the cells' grid, since patches lie anywhere and so see the seams of a JPEG's blocks too.
        energies = ring_energies(to_opponent(image[:, 2 : 2 - 2 * RIM, 6 : 6 - 2 * RIM]))[:, BAND_RINGS]
        for band, width in enumerate(_WIDTHS):
            energies[:, band] = gaussian_filter(energies[:, band], width, axes=(1, 2), truncate=2.5)
        logs = np.full((3, *energies.shape[1:]), np.nan, np.float16)
        logs[: len(image)] = np.log(energies + value_statistics.faintest**2) - level
        logs[..., ~is_judged[RIM + 4 : -RIM : 8, RIM + 4 : -RIM : 8, 0]] = np.nan
        return np.moveaxis(logs.reshape(-1, *logs.shape[2:]), 0, -1)

    return Example(
        np.moveaxis(np.float16(features), 0, -1),
        level.copy(),
        tone.copy(),
        relative(noise),
        relative(planes),
        traits,
    )


def _traits(shot: Shot, pixels: np.ndarray, noise: np.ndarray) -> np.ndarray:
    traits = {name: np.nan if name in shot.unknown else float(name in shot.traits) for name in TRAITS}
    if max(np.mean(pixels == pixels.min()), np.mean(pixels == pixels.max())) <= 0.002:
        traits["clipped"] = np.nan
    if not noise.any():
        return np.float32(list((traits | dict.fromkeys(("white", "clipped", "developed"), np.nan)).values()))
    luma = noise.mean(axis=2)[None]
    strength = anisotropy(periodograms(luma, np.ones(luma.shape, bool), 16)[0].mean(axis=0))
    traits["directional"] = 1 if strength > 0.1 else 0 if strength < 0.03 else np.nan
    return np.float32(list(traits.values()))


def _shoot(seed: int, chance: Chance, photos: scenes.Photos) -> tuple[Shot, np.ndarray]:
    """A shot, and noise like its own: what differs when the same shot is taken again."""
    if chance.happens(0.03):
        drawing = scenes.labels(chance, SIDE, photos)
        return Shot(drawing, chance.pick({255: 1, None: 1}), frozenset({"drawn"})), np.zeros_like(drawing)
    take = set_up(seed, photos, _SHARES)
    shots = [take(Grain(seed, number)) for number in (2, 3)]
    first, second = (np.float64(shot.pixels if shot.unclipped is None else shot.unclipped) for shot in shots)
    noise = (first - second) / np.sqrt(2)
    if shots[0].uncompressed is not None:
        noise += 0.4 * (first + second - shots[0].uncompressed - shots[1].uncompressed)
    return shots[0], noise


def _with_quiet_part(
    pixels: np.ndarray, noise: np.ndarray, chance: Chance, photos: scenes.Photos
) -> tuple[np.ndarray, np.ndarray]:
    """Put a border, a caption or a scanner's lid over part of the image."""
    low, high = pixels.min(), pixels.max()
    part = (
        scenes.page(chance, SIDE, photos)[..., : pixels.shape[2]]
        if chance.happens(0.3)
        else chance.pick({0: 1, 1: 1, chance.random(): 2})
    )
    faint = (
        noise.std()
        * chance.pick({0: float(np.ndim(part) > 0), chance.scale(0.03, 0.3): 1})
        * chance.standard_normal(pixels.shape)
    )
    part = (low + (high - low) * part + faint).clip(low, high)
    where = region(chance, SIDE)
    return np.where(where, part if (pixels % 1).any() else np.rint(part), pixels), np.where(
        where, faint, noise
    )


def _with_blank_part(pixels: np.ndarray, chance: Chance) -> tuple[np.ndarray, np.ndarray]:
    """Mask a part with one exact value. The estimator is to see past it, so its middle is not judged."""
    value = chance.pick({0.0: 4, float(pixels.min()): 1, float(pixels.max()): 1, float(np.median(pixels)): 2})
    where = region(chance, SIDE)
    return np.where(where, value, pixels), blur(np.float32(~where), 3) > 0.05


def _valid_pixels(chance: Chance) -> np.ndarray:
    kind = chance.pick({"all": 92, "scattered": 4, "lines": 2.5, "holes": 1.5})
    if kind == "scattered":
        return chance.random((SIDE, SIDE)) > chance.scale(0.02, 0.6)
    if kind == "lines":
        lines = np.broadcast_to(np.arange(SIDE) % chance.integers(3, 20) > 0, (SIDE, SIDE))
        return lines if chance.happens(0.5) else lines.T
    if kind == "holes":
        return smooth_field(chance, SIDE, chance.scale(3, 40))[..., 0] < chance.uniform(0, 1.5)
    return np.ones((SIDE, SIDE), bool)
