"""The variance of a sensor's white noise, which is a straight line in the value, fitted under the texture.

Texture only ever adds variance, and it is strong in few of a patch's principal components, whereas white
noise is the same in all. So the weakest components of the flattest patches show the noise almost alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise._kernels.matrices import product
from denoise.noise.curves import BrightnessCurve
from denoise.noise.sample import Sample

_FEWEST_PATCHES, _MOST_PATCHES = 400, 12_000
_QUIET_SHARE = 0.2
"""This share of the principal components, the weakest, measures the noise. The others show the texture."""
_FLATNESS = 4
"""A patch whose texture is as strong as its noise weighs (1 + this)⁻² of a flat one."""
_MOST_LEAK = 0.5
"""The largest share of the texture's strength that the quiet components are believed to hold."""
_AGREEMENT = 0.9, 1.25
"""A measured σ within these shares of the recorded one confirms it. Texture can only raise the former."""
_ROUNDS = 4


class NoiseLine(NamedTuple):
    """The variance is `floor` up to the value `darkest`, and rises by `slope` for each unit above that."""

    darkest: float
    floor: float
    slope: float

    def variances(self, values: np.ndarray) -> np.ndarray:
        return self.floor + self.slope * (values - self.darkest).clip(0)

    def as_curve(self, brightest: float) -> BrightnessCurve:
        """With gains that are standard deviations, in the image's units."""
        levels = self.darkest + (brightest - self.darkest) * np.append(0, np.geomspace(1e-4, 1, 24))
        return BrightnessCurve(levels, np.sqrt(self.variances(levels)))


def fit_line(sample: Sample) -> NoiseLine | None:
    """The line that the file records, if the picture bears it out, or else the picture's own."""
    measured = _measured_line(sample)
    if sample.recorded_line is None:
        return measured
    black, gain, read_noise = sample.recorded_line
    if measured is None:
        return NoiseLine(black, read_noise**2, gain) if gain and sample.contrast else None
    recorded = NoiseLine(black, read_noise**2, measured.slope if gain is None else gain)
    values = np.quantile(sample.planes[:, sample.valid][:, ::7], [0.05, 0.5, 0.95])
    ratios = np.sqrt(measured.variances(values) / recorded.variances(values).clip(1e-30))
    return recorded if _AGREEMENT[0] < ratios.min() and ratios.max() < _AGREEMENT[1] else measured


def _measured_line(sample: Sample) -> NoiseLine | None:
    """None if the sample has too few patches that vary."""
    patches = _patches(sample) / sample.contrast
    if len(patches) < _FEWEST_PATCHES:
        return None
    means = patches.mean(axis=2)
    patches -= means[..., None]
    line = NoiseLine(float(np.quantile(means, 0.005)), float(np.quantile(patches.var(axis=(1, 2)), 0.2)), 0)
    for _ in range(_ROUNDS):
        line = _improved(line, patches, means)
    unit = sample.contrast
    return NoiseLine(sample.centre + line.darkest * unit, line.floor * unit**2, line.slope * unit)


def _patches(sample: Sample) -> np.ndarray:
    """About 64 values each, as (patches, channels, pixels), less the sample's centre."""
    side = 8 if len(sample.planes) == 1 else 4
    if min(sample.valid.shape[1:]) < side or not sample.contrast:
        return np.empty((0, 0, 0))
    # Saturation cuts the noise off, which would pull the line down.
    usable = sample.noisy & (sample.planes < sample.saturation_levels[1]).all(axis=0)
    step = side // 2
    grid = sliding_window_view(usable, (side, side), (1, 2))[:, ::step, ::step].shape[:3]
    window, row, column = np.unravel_index(
        np.arange(0, np.prod(grid), np.prod(grid) // _MOST_PATCHES | 1), grid
    )
    places = window, row * step, column * step
    patches = sliding_window_view(sample.planes, (side, side), (2, 3))[:, *places].swapaxes(0, 1)
    patches = patches[sliding_window_view(usable, (side, side), (1, 2))[places].all(axis=(1, 2))]
    patches = patches.reshape(len(patches), len(sample.planes), side**2).astype(float) - sample.centre
    spreads = np.ptp(patches, axis=2).max(axis=1)
    return patches[(spreads > 0) & (spreads < 1e4 * sample.contrast)]


def _improved(line: NoiseLine, patches: np.ndarray, means: np.ndarray) -> NoiseLine:
    """Scale the patches to the noise that `line` expects, and fit it again to what they then show."""
    variances = line.variances(means)
    quiet, loud, shares = _energies(patches / np.sqrt(variances)[..., None])
    heights = (means - line.darkest).clip(0)
    terms = np.array([(shares / variances).sum(axis=1), (shares * heights / variances).sum(axis=1)])
    noise, leak = np.ones(len(quiet)), 0.0
    for _ in range(_ROUNDS):
        texture = (loud - noise).clip(0)
        # A patch far above its expectation has a hot pixel or a star in it.
        outlying = (quiet / (noise + leak * texture) / 1.8).clip(1)
        weights = 1 / ((noise + _FLATNESS * texture) ** 2 * outlying**3)
        leak = float(_least_squares(np.vstack([terms, texture]), quiet, weights)[2].clip(0, _MOST_LEAK))
        factors = _least_squares(terms, quiet - leak * texture, weights)
        if factors[1] <= 0:
            factors = np.append(_least_squares(terms[:1], quiet - leak * texture, weights), 0)
        factors[0] = max(factors[0], 1e-2 * variances.min())
        noise = np.einsum("k,ki->i", factors, terms)
    return NoiseLine(line.darkest, *map(float, factors))


def _energies(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each patch's mean energy in the quiet components and in the rest; each channel's share in those."""
    count, channels, pixels = patches.shape
    rows, freedom = patches.reshape(count, -1).astype(np.float32), channels * (pixels - 1)
    total, kept = np.einsum("ij,ij->i", rows, rows, dtype=float), round(_QUIET_SHARE * freedom)
    weighted = rows / (total[:, None] / freedom).clip(1).astype(np.float32)
    quiet, shares = np.empty(count), np.empty((count, channels))
    # Components would be quietest just where their own patches' noise happens to be, so each half of the
    # patches is measured on the other's. The halves alternate in long runs, which overlap little.
    is_first = np.arange(count) // 97 % 2 == 0
    for half in is_first, ~is_first:
        vectors = np.linalg.eigh(product(weighted[~half].T, rows[~half]).astype(float))[1]
        basis = vectors[:, channels : channels + kept]  # The first are the means, which were removed.
        quiet[half] = np.mean(product(rows[half], basis) ** 2, axis=1)
        shares[half] = (basis**2).reshape(channels, -1).sum(axis=1) / kept
    return quiet, (total - quiet * kept) / (freedom - kept), shares


def _least_squares(terms: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    normal = np.einsum("ki,ji->kj", terms * weights, terms)
    normal += np.diag(1e-9 * normal.diagonal() + 1e-30)
    return np.linalg.solve(normal, np.einsum("ki,i->k", terms, weights * targets))
