"""Estimate the noise's spectrum from the flattest patches at each scale."""

import numpy as np

from denoise.noise.bands import RING_SIZES, Bands, flattest, measure, usable_patches
from denoise.noise.model import FREQUENCIES
from denoise.noise.sample import HALVING, all_within
from denoise.tune import X

_COARSE_SCALES = 3


def white_deviations(bands: Bands) -> np.ndarray | None:
    """Each channel's deviation if the noise is white, else None."""
    deviations = []
    for energies in bands.energies:
        rings = np.array([_ring_deviation(energies[None], ring, 0.1) for ring in range(6)])
        top = np.sqrt(np.mean(rings[4:] ** 2))
        if rings[3] > X['w3'] * top or rings[2] > X['w2'] * top or rings[1] < 0.6 * top:
            return None
        flat = flattest(np.average(energies[:, :4], axis=1, weights=RING_SIZES[:4]), X['wq'], at_least=200)
        deviations.append(np.sqrt(np.average(energies[flat, 4:].mean(axis=0), weights=RING_SIZES[4:])))
    if max(deviations) < 1.2 * min(deviations):
        # Texture adds to luma far more than to chroma.
        return np.full(len(deviations), np.median(deviations))
    return np.array(deviations)


def measure_spectrum(planes: np.ndarray, usable: np.ndarray, finest: Bands) -> np.ndarray:
    """(channels, frequencies)"""
    def rings(bands, which, share):
        return np.array([[_ring_deviation(bands.energies[sorted({0, c})], ring, share) for ring in which] for c in range(len(planes))])
    spectrum = rings(finest, range(1, 6), X['q0'])
    for scale in range(1, _COARSE_SCALES + 1):
        coarse = np.full((len(planes), 2), np.nan)
        if min(usable.shape[1:]) >= 22:
            planes, usable = _halve(planes), all_within(usable, len(HALVING))[:, ::2, ::2]
            bands = measure(usable_patches(planes, usable))
            if bands.means.shape[1] >= 16:
                coarse = rings(bands, (1, 2), X['q1']) * 2**scale
        spectrum = np.hstack([coarse, spectrum])
    return spectrum


def constrain(measured: np.ndarray) -> np.ndarray:
    spectrum = measured.copy()
    logs = np.log(FREQUENCIES)
    luma = spectrum[0]
    slope = max(np.log(max(luma[7],1e-9) / max(luma[8],1e-9)) / (logs[8] - logs[7]), 0)
    for i in range(6, -1, -1):
        slope = min(slope,4)*X['decay']
        luma[i] = np.fmin(luma[i], luma[i + 1] * np.exp((slope+X['slope']) * (logs[i + 1] - logs[i])))
        luma[i] = max(luma[i], luma[i+1])
    plateau = luma[5]
    for chroma in spectrum[1:]:
        chroma[:] = np.fmin(chroma, X['ccap'] * np.maximum(luma,plateau))
        chroma[:] = np.maximum(chroma, X['cfloor'] * plateau / (1 + (FREQUENCIES / X['cknee']) ** 2) ** X['cpow'])
    return np.maximum(spectrum, X['floor'] * plateau)


def _ring_deviation(energies: np.ndarray, ring: int, share: float) -> float:
    """The last channel's deviation in one ring, from the patches that are flattest in the other low rings.

    Choosing patches by the ring itself would pick those where the noise happens to be weak.
    """
    others = energies[:, :, [other for other in range(4) if other != ring]]
    typical = np.median(others[:, :: len(others[0]) // 1000 | 1], axis=1, keepdims=True)
    scores = (others / np.maximum(typical, 0.01 * typical.max() + 1e-20)).sum(axis=(0, 2))
    return float(np.sqrt(energies[-1, flattest(scores, share), ring].mean()))


def _halve(planes: np.ndarray) -> np.ndarray:
    for _ in range(2):
        stop = planes.shape[-2] - len(HALVING) + 1
        planes = np.sum([tap * planes[..., i : stop + i : 2, :] for i, tap in enumerate(HALVING)], axis=0).swapaxes(-1, -2)
    return planes
