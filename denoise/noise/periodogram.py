"""2-D power spectra, by Welch's method. They are square, and in the order of `numpy.fft.fft2`."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise.image import holes
from denoise.image.color import to_opponent
from denoise.noise.sample import Sample
from denoise.notices import InputError

_MOST_PIXELS = 2**21
"""Windows with this many pixels in all measure a spectrum well enough."""
_SIDES = 128, 64, 32, 16, 8
_FEWEST_WINDOWS = 8
_WIDTHS = 0.3, 1, 2, 4, 8
"""The smoothings of a spectrum that are tried on each axis, in frequency steps."""
_WORTHWHILE = 0.002
"""The least gain in log likelihood, for each frequency, that makes noise count as other than white."""


def periodograms(
    planes: np.ndarray, valid: np.ndarray, side: int, *, keeps_means: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The power spectra of half-overlapping windows in a stack of `planes`, and their (plane, row, column).

    Only windows that are nearly all `valid` count. White noise has its variance at every frequency.
    """
    corners = _corners(valid, side)
    windows = (
        sliding_window_view(planes, (side, side), (1, 2))[*corners.T]
        if len(corners)
        else np.empty((0, side, side))
    )
    taper = np.outer(*[np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2] * 2)
    if not keeps_means:
        windows = windows - np.einsum("wij,ij->w", windows, taper / taper.sum())[:, None, None]
    return np.abs(np.fft.fft2(windows * taper)) ** 2 / np.sum(taper**2), corners


def _corners(valid: np.ndarray, side: int) -> np.ndarray:
    if min(valid.shape[1:]) < side:
        return np.empty((0, 3), int)
    step = side // 2
    shares = sliding_window_view(valid, (side, side), (1, 2))[:, ::step, ::step].mean(axis=(3, 4))
    corners = np.argwhere(shares > 0.97) * [1, step, step]
    return corners[:: len(corners) * side**2 // _MOST_PIXELS + 1]


def spectrum_of_pure_noise(sample: Sample) -> np.ndarray:
    """Each opponent channel's standard deviation at each frequency. White noise gives a single frequency."""
    side = next((side for side in _SIDES if len(_corners(sample.noisy, side)) >= _FEWEST_WINDOWS), None)
    if side is None or not (unit := sample.contrast):
        raise InputError("the sample is too small or too even to show noise; give 32×32 noisy pixels or more")
    powers = np.array(
        [periodograms(each, sample.noisy, side, keeps_means=True)[0] for each in _centred(sample, unit)]
    )
    # Where the strength varies from place to place, the noisiest places matter most.
    weights = powers.mean(axis=(0, 2, 3)) ** 2
    return unit * np.sqrt(smoothed(powers * (weights / weights.mean())[:, None, None]))


def _centred(sample: Sample, unit: float) -> np.ndarray:
    """The opponent colours in `unit`s, less their means, with stand-ins for the pixels that do not count."""
    planes = np.where(sample.noisy, sample.planes, 0).astype(float)
    planes -= planes.sum(axis=(1, 2, 3), keepdims=True) / max(sample.noisy.sum(), 1)
    planes /= unit
    for window in np.flatnonzero(~sample.noisy.all(axis=(1, 2))):
        planes[:, window] = holes.fill(planes[:, window], sample.noisy[window])
    return to_opponent(planes)


def smoothed(powers: np.ndarray) -> np.ndarray:
    """The mean of (channels, windows, side, side), smoothed so that each half best predicts the other."""
    first, second = (half.mean(axis=1) for half in np.array_split(powers, 2, axis=1))
    floor = 1e-4 * powers.mean() + 1e-300

    def loss(model: np.ndarray, other: np.ndarray) -> float:
        """Whittle's negative log likelihood, for each frequency."""
        return float(np.mean(np.log(model + floor) + (other + floor) / (model + floor)))

    def cross_loss(widths: tuple[float, ...]) -> float:
        return (loss(_blurred(first, widths), second) + loss(_blurred(second, widths), first)) / 2

    widths, mean = min(product(_WIDTHS, repeat=2), key=cross_loss), powers.mean(axis=1)
    level = mean.mean(axis=(1, 2), keepdims=True)
    if loss(level, mean) < cross_loss(widths) + _WORTHWHILE:
        return level
    # Both halves together bear less smoothing than one.
    step = min(max(int(min(widths)), 1), mean.shape[-1] // 8)
    return _blurred(mean, tuple(0.85 * each for each in widths))[:, ::step, ::step]


def _blurred(power: np.ndarray, widths: tuple[float, ...]) -> np.ndarray:
    side = power.shape[-1]
    distances = np.abs(np.fft.fftfreq(side, 1 / side))[np.subtract.outer(np.arange(side), np.arange(side))]
    down, across = (np.exp(-((distances / width) ** 2) / 2) for width in widths)
    power = np.einsum("ij,cjk->cik", down / down[0].sum(), power)
    return np.einsum("cik,jk->cij", power, across / across[0].sum())


def resampled(power: np.ndarray, side: int) -> np.ndarray:
    """The same spectra at `side` frequencies on each axis, interpolated linearly."""
    own = power.shape[-1]
    places = np.arange(side) * own / side
    before, share = places.astype(int), places % 1
    for _ in range(2):
        power = (power[..., before] * (1 - share) + power[..., (before + 1) % own] * share).swapaxes(-1, -2)
    return power


def ring_means(power: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Each channel's mean power around some `frequencies`, in cycles per pixel."""
    if power.shape[-1] == 1:
        return power[:, 0].repeat(len(frequencies), axis=1)
    axis = np.fft.fftfreq(_SIDES[0])
    rings = np.abs(np.hypot(axis[:, None], axis).reshape(-1, 1) - frequencies).argmin(axis=1)
    return np.array([np.bincount(rings, each.ravel()) for each in resampled(power, len(axis))]) / np.bincount(
        rings
    )
