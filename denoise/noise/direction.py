"""Noise with a direction, such as CT streaks or the smear of a slow amplifier."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise.noise.cells import CELL
from denoise.noise.periodogram import periodograms, resampled, smoothed

LEAST_ANISOTROPY = 0.06
"""Below this, knowing the direction gains next to nothing."""
_SIDE = 32
_FEWEST_WINDOWS = 12
_TRUSTED_SHARE = 0.35


def anisotropy(power: np.ndarray) -> float:
    """How much a 2-D power spectrum differs from itself when turned by a right angle: 0 if not at all.

    It is the mean log of their arithmetic over their geometric mean, weighted by the amplitude. The patterns
    of demosaicing and of JPEG blocks look the same when turned, and so do not count.
    """
    power = power + 0.01 * power.mean() + 1e-300
    turned = np.roll(np.rot90(power), 1, axis=0)
    both = (power + turned) / 2
    return float(np.average(np.log(both / np.sqrt(power) / np.sqrt(turned)), weights=np.sqrt(both)))


def directional_power(planes: np.ndarray, valid: np.ndarray, cell_variances: np.ndarray) -> np.ndarray | None:
    """The noise's 2-D power spectra in (channels, windows, rows, columns), if it has a direction.

    It is measured in the windows where the noise, whose `cell_variances` the estimator has given, makes up
    most of what varies. Texture in one window lifts a few of its frequencies, and is capped there.
    """
    found = [periodograms(plane, valid, _SIDE) for plane in planes]
    powers, corners = np.array([each[0] for each in found]), found[0][1]
    if len(corners) < _FEWEST_WINDOWS:
        return None
    cells = _SIDE // CELL
    noises = sliding_window_view(cell_variances, (cells, cells), (1, 2))[
        *(corners // [1, CELL, CELL]).T
    ].mean(axis=(1, 2))
    # Each window is scaled to the same noise, and the noisiest, which matter most, count most.
    powers /= noises[:, None, None]
    purity = 1 / powers[0].mean(axis=(1, 2)).clip(1e-3)
    ranks = np.argsort(
        -np.minimum(purity, np.quantile(purity, 0.9)) * np.minimum(noises / np.median(noises), 1),
        kind="stable",
    )
    powers = powers[:, np.sort(ranks[: max(round(_TRUSTED_SHARE * len(ranks)), _FEWEST_WINDOWS)])]
    # The power of Gaussian noise is exponential: its median is ln 2 of its mean, and a cap at 4 takes 2%.
    typical = np.median(powers, axis=1, keepdims=True) / np.log(2)
    power = smoothed(np.minimum(powers, 4 * typical))
    if anisotropy(power[0]) < LEAST_ANISOTROPY:
        return None
    return _with_lowest_frequencies(resampled(power, _SIDE))


def _with_lowest_frequencies(power: np.ndarray) -> np.ndarray:
    """The picture's own gradients drown the lowest frequencies, so they take the power of the next ones."""
    steps = np.fft.fftfreq(_SIDE, 1 / _SIDE)
    radii = np.hypot(steps[:, None], steps)
    power[:, radii < 1.5] = np.quantile(power[:, (radii > 1.5) & (radii < 3.1)], 0.75, axis=1, keepdims=True)
    return power
