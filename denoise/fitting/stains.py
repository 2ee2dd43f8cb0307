"""Tell three stains from the colours of a photo. As luma and chroma, stains would leak into each other."""

from itertools import combinations

import numpy as np

from denoise._kernels.filters import cell_means, correlate_both_axes
from denoise.image import holes
from denoise.noise.sample import Sample

_MOST_WINDOWS, _MOST_SIDE = 16, 512
_FEWEST_PIXELS = 256
_IDLE_SHARE = 0.2
"""A channel that varies this much less than another is nearly empty, which is rare in a photo."""
_SHARED_NOISE = 0.2
"""Demosaicing and compression correlate the channels' noise far more than this."""
_FEWEST_SQUARES = 12
_LEAST_DETAIL = 5
"""A channel's detail is compared with the others' where it has this many times the noise's energy."""
_LEAST_AGREEMENT = 0.23
"""In a photo, another channel explains more than this share of each channel's detail, place by place."""
_SQUARE = 8


def holds_stains(sample: Sample) -> bool:
    step = len(sample.valid) // _MOST_WINDOWS + 1
    valid = sample.noisy[::step, :_MOST_SIDE, :_MOST_SIDE]
    if valid.sum() < _FEWEST_PIXELS or not sample.contrast:
        return False
    planes = np.where(valid, sample.planes[:, ::step, :_MOST_SIDE, :_MOST_SIDE], sample.centre) - np.float64(
        sample.centre
    )
    planes = (planes / sample.contrast).clip(-1e6, 1e6).astype(np.float32)
    finest = _finest_details(planes, valid)
    if finest.shape[1] < _FEWEST_PIXELS // 8 or shared_noise(finest) > _SHARED_NOISE:
        return False
    steps = np.quantile(np.abs(np.diff(planes[:, valid])), 0.9, axis=1)
    if steps.min() < _IDLE_SHARE * steps.max() and steps.max() > 2 * sample.quantum / sample.contrast:
        return True
    squares, agreement = compare_details(planes, valid, finest)
    return squares >= _FEWEST_SQUARES and agreement < _LEAST_AGREEMENT


def _finest_details(planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Each channel's diagonal Haar detail, which is mostly noise and has its variance."""
    details = np.diff(np.diff(planes, axis=2)[:, :, ::2], axis=3)[..., ::2] / 2
    return details[:, holes.all_within(valid, (2, 2))[:, ::2, ::2]]


def shared_noise(finest: np.ndarray) -> float:
    """The largest correlation between two channels' finest details. Signs alone let no edge decide."""
    signs = np.sign(finest)
    return max(float(np.sin(np.pi / 2 * np.mean(one * other))) for one, other in combinations(signs, 2))


def compare_details(planes: np.ndarray, valid: np.ndarray, finest: np.ndarray) -> tuple[int, float]:
    """The fewest squares with detail in any channel, and the least share of it that another explains."""
    offsets = np.arange(-6, 7)
    narrow, wide = (taps / taps.sum() for taps in (np.exp(-((offsets / width) ** 2) / 2) for width in (1, 3)))
    rows, columns = ((side - len(offsets) + 1) // _SQUARE * _SQUARE for side in valid.shape[1:])
    if min(rows, columns) <= 0:
        return 0, 1
    tall = planes.reshape(-1, *planes.shape[2:])
    details = (correlate_both_axes(tall, narrow) - correlate_both_axes(tall, wide))[:, :rows, :columns]
    details = (
        details.reshape(3, -1, rows, columns)
        * holes.all_within(valid, (len(offsets),) * 2)[:, :rows, :columns]
    )
    moments = np.array(
        [[cell_means(one * other, _SQUARE).ravel() for other in details] for one in details], float
    )
    energies = moments[range(3), range(3)]
    # The median size of a Gaussian is 0.674 σ. Sparse counts have a median of 0, and their mean serves.
    variances = np.maximum(
        (np.median(np.abs(finest), axis=1) / 0.674) ** 2, 0.7 * np.mean(np.abs(finest), axis=1) ** 2
    )
    noises = variances * np.sum((np.outer(narrow, narrow) - np.outer(wide, wide)) ** 2)
    # Noise that is correlated between neighbours is stronger in this band, as the quietest squares show.
    is_known = energies.all(axis=0)
    noises = (
        np.maximum(noises, 1.5 * np.quantile(energies[:, is_known], 0.2, axis=1))
        if is_known.any()
        else noises
    )
    is_strong = energies > _LEAST_DETAIL * noises[:, None] + 1e-3 * energies.mean(axis=1, keepdims=True)
    explained = moments**2 / (energies * energies[:, None] + 1e-30)
    explained[range(3), range(3)] = 0
    shares = (explained.max(axis=1) * is_strong).sum(axis=1) / is_strong.sum(axis=1).clip(1)
    return int(is_strong.sum(axis=1).min()), float(shares.min())
