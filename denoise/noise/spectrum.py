"""Estimate the noise's spectrum from the flattest patches at each scale."""

import numpy as np

from denoise.noise.bands import RING_SIZES, Bands, flattest, measure, usable_patches
from denoise.noise.model import FREQUENCIES, Noise
from denoise.noise.sample import HALVING, all_within

_COARSE_SCALES = 3
_FEWEST_PATCHES = 24
_GROWTH_IF_CLEAN = np.array([1, 1, 1, 1, 1, 1, 1.3, 1.4])
_GROWTH_IF_COVERED = np.array([1, 1, 1, 1, 1.05, 1.15, 1.3, 1.4])
"""How much stronger luma noise can be at each of the lower frequencies than at the next one up.

A sensor's noise is white, and what a camera does to it only weakens the high frequencies. So it levels off
towards the low ones, where texture keeps rising.
"""
_CHROMA_OVER_LUMA = 1.6
"""At low frequencies, noise in the colour differences is at most this much stronger than luma's."""
_DEAD_ZONE = 4.2
"""What flat patches of a camera's JPEG read too low at 0.2 cycles per pixel, in steps between pixel values.

The encoder rounds weak coefficients to zero, which hides their noise in flat blocks but not in the others.
"""


def white_deviations(bands: Bands) -> np.ndarray | None:
    """Each channel's deviation if the noise is white, else None."""
    chroma = []
    for energies in bands.energies[1:]:
        chroma.append(_white_deviation(energies))
        if np.isnan(chroma[-1]):
            return None
    luma = _white_deviation(bands.energies[0])
    if chroma and max(chroma) < 1.1 * min(chroma):
        # Texture adds to luma far more than to chroma, and can hide its noise altogether.
        finest = _ring_deviations(bands.energies[:1], 5, [0.1])[0]
        if 0.8 < finest / np.mean(chroma) < (1.7 if np.isnan(luma) else 1.2):
            return np.full(3, np.mean(chroma))
    return None if np.isnan(luma) else np.array([luma, *chroma])


def _white_deviation(energies: np.ndarray) -> float:
    """One channel's deviation if its noise is white, else NaN."""
    quiet, common = np.transpose([_ring_deviations(energies[None], ring, [0.1, 0.6]) for ring in range(6)])
    finest = np.sqrt(np.mean(quiet[4:] ** 2))
    if quiet[1] < 0.6 * finest:
        return np.nan
    # Texture raises the lower rings a little even in the flattest patches.
    if quiet[3] <= 1.2 * finest and quiet[2] <= 1.4 * finest:
        flat = flattest(np.average(energies[:, :4], axis=1, weights=RING_SIZES[:4]), 0.15, at_least=200)
        return np.sqrt(np.average(energies[flat, 4:].mean(axis=0), weights=RING_SIZES[4:]))
    # With no flat patch, white noise shows as a floor that is level and, unlike the rest, alike everywhere.
    level = quiet[4] < 1.22 * quiet[5] and quiet[2] < 1.85 * quiet[4]
    spread = common / quiet
    return quiet[5] if level and spread[5] < 1.22 and spread[2] > 1.25 else np.nan


def coverage(bands: Bands, quantum: float) -> float:
    """From 0 for a sharp picture with little noise, to 1 for one that noise covers throughout.

    Noise is about as strong in one patch as in the next, and texture is not. Noise that falls steeply
    with frequency has been through a camera's processing, and may be less even. A JPEG's quietest patches
    read too low, so nothing finer than `quantum`, the step between pixel values, counts.
    """
    quiet, common = np.transpose(
        [_ring_deviations(bands.energies[:1], ring, [0.04, 0.35]) for ring in (2, 4)]
    )
    allowance = np.interp(_steepness(bands), [1.6, 2.2], [1, 1.25])
    spread = (common / np.maximum(quiet, 1.5 * quantum)).min()
    return float(np.interp(spread / allowance, [1.35, 2], [1, 0]))


def _steepness(bands: Bands) -> float:
    """Luma's noise at 0.2 cycles per pixel over that at 0.38: near 1 for grain, above 2 from a camera."""
    middle, fine = (_ring_deviations(bands.energies[:1], ring, [0.04])[0] for ring in (2, 4))
    return middle / fine


def correlated_noise(
    planes: np.ndarray, usable: np.ndarray, finest: Bands, quantum: float, span: float
) -> Noise:
    """The noise of a picture whose values span `span`, where it is not white."""
    covered = coverage(finest, quantum)
    # Camera noise is uneven, so its flattest patches read too low. In a clean picture, only they show noise.
    share = 0.015 * (0.25 / 0.015) ** covered
    measured, quiet, common = _measure_scales(planes, usable, finest, [share, 0.05, 0.5])
    spread = common[0] / quiet[0]
    # Where half of all patches read as the flattest do, the reading is noise, however it grows.
    steady = np.nan_to_num(np.interp(spread, [1.12, 1.25], [1, 0])) * (FREQUENCIES > 0.06)
    luma = measured[0]
    growth = _GROWTH_IF_CLEAN + covered * (_GROWTH_IF_COVERED - _GROWTH_IF_CLEAN)
    for index in reversed(range(len(growth))):
        limit = luma[index + 1] * growth[index]
        if not luma[index] <= limit:
            luma[index] = limit + (steady[index] and steady[index] * (luma[index] - limit))
        luma[index] = max(luma[index], luma[index + 1])
    measured[1:] = np.fmin(measured[1:], _CHROMA_OVER_LUMA * luma[0])

    unevenness = spread[-3:-1].mean()
    compressed = np.interp(unevenness, [1.05, 1.25], [0, 1]) * np.interp(_steepness(finest), [1.4, 2], [0, 1])
    hidden = (covered * compressed * _DEAD_ZONE * quantum / luma[FREQUENCIES == 0.2]).item()

    # Very strong noise reads alike in all patches. A strong but uneven reading is texture, and is cut back.
    ceiling = span * np.interp(covered, [0, 1], [0.012, 0.028])
    excess = max(Noise(measured[:1] / len(planes) ** 0.5).sigma / ceiling, 1)
    cut = excess ** np.interp(spread[-4:-1].min(), [1.25, 1.5], [0, 1.5])
    return Noise(measured * (1 + hidden) / cut, hidden=hidden)


def _measure_scales(planes: np.ndarray, usable: np.ndarray, finest: Bands, shares: list[float]) -> np.ndarray:
    """Deviations by share, channel and frequency; NaN at scales for which the image is too small."""

    def read(bands: Bands, rings: range) -> np.ndarray:
        # Luma shows where chroma has texture too.
        views = [bands.energies[sorted({0, channel})] for channel in range(len(planes))]
        return np.array([[_ring_deviations(view, ring, shares) for ring in rings] for view in views])

    spectrum = read(finest, range(1, 6))
    for scale in range(1, _COARSE_SCALES + 1):
        coarse = np.full((len(planes), 2, len(shares)), np.nan)
        if min(usable.shape[1:]) >= 3 * len(HALVING):
            planes, usable = _halve(planes), all_within(usable, len(HALVING))[:, ::2, ::2]
            patches = usable_patches(planes, usable)
            if patches.shape[1] >= _FEWEST_PATCHES:
                coarse = read(measure(patches), range(1, 3)) * 2**scale
        spectrum = np.hstack([coarse, spectrum])
    return np.moveaxis(spectrum, -1, 0)


def _ring_deviations(energies: np.ndarray, ring: int, shares: list[float]) -> np.ndarray:
    """The last channel's deviation in one ring, over each share of the patches, taking the flattest first.

    Flatness is judged by the other low rings: the ring itself would pick patches where its noise is weak.
    """
    others = energies[:, :, [other for other in range(4) if other != ring]]
    typical = np.median(others[:, :: len(others[0]) // 1000 | 1], axis=1)
    scores = np.einsum("cpr,cr->p", others, 1 / np.maximum(typical, 0.01 * typical.max() + 1e-12))
    counts = (np.array(shares) * len(scores)).astype(int).clip(_FEWEST_PATCHES, len(scores))
    sums = np.cumsum(energies[-1, np.argsort(scores)[: counts.max()], ring], dtype=float)
    return np.sqrt(sums[counts - 1] / counts + 1e-12)


def _halve(planes: np.ndarray) -> np.ndarray:
    for _ in range(2):
        stop = planes.shape[-2] - len(HALVING) + 1
        halved = HALVING[0] * planes[..., :stop:2, :]
        for offset in range(1, len(HALVING)):
            halved += HALVING[offset] * planes[..., offset : stop + offset : 2, :]
        planes = np.ascontiguousarray(halved.swapaxes(-1, -2))
    return planes
