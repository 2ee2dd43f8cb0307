"""How noise depends on the pixel's value."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class BrightnessCurve:
    """The noise's deviation at rising `levels`, as `gains` on its overall deviation.

    The variance runs straight between levels, as that of photons does. A rise at the top goes on.
    """

    levels: np.ndarray
    gains: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """Of the variance, at the first level and at the last."""
        return (np.diff(self.gains**2) / np.diff(self.levels))[[0, -1]].clip(0)

    def normalised(self, values: np.ndarray) -> tuple["BrightnessCurve", float]:
        """The curve with gains whose root mean square over `values` is 1, and what they were divided by."""
        overall = float(np.sqrt(self.variances(values).mean())) or float(self.gains.max())
        return BrightnessCurve(self.levels, self.gains / overall), overall

    def variances(self, values: np.ndarray) -> np.ndarray:
        above = (values - self.levels[-1]).clip(0)
        return np.interp(values, self.levels, self.gains**2) + self.slopes[1] * above


def physical_curve(
    means: np.ndarray, variances: np.ndarray, weights: np.ndarray, *, proven: bool
) -> BrightnessCurve | None:
    """The law of read noise, photons and speckle, a + b t + c t², if that explains most of what varies.

    `means` are (channels, cells), and the gains come in the units of the cells' `variances`. No other shape
    is evened out, as it might belong to a place and not to a value. A `proven` law need not explain much.
    """
    darkest = np.quantile(means, 0.005)
    heights = (means - darkest).clip(0)
    if not heights.any():
        return None
    terms = np.array([np.ones(len(variances)), heights.mean(axis=0), (heights**2).mean(axis=0)])
    factors = np.median(variances) / 3 / np.quantile(terms, 0.5, axis=1).clip(1e-6 * terms.max(axis=1))
    logs = np.log(variances)
    for _ in range(25):
        # Damped Gauss-Newton steps on the factors' logs keep them positive. Wild readings count for little.
        parts = factors[:, None] * terms
        errors, slopes = logs - np.log(parts.sum(axis=0)), parts / parts.sum(axis=0)
        pull = slopes * (weights / np.abs(errors).clip(0.3))
        normal = np.einsum("ki,ji->kj", pull, slopes)
        step = np.linalg.solve(normal + 1e-6 * normal.trace() * np.eye(3), np.einsum("ki,i->k", pull, errors))
        factors *= np.exp(step.clip(-1, 1))
    before = np.average(
        np.abs(logs - np.quantile(logs, 0.5, weights=weights, method="inverted_cdf")), weights=weights
    )
    if not (proven or 0.1 < before > 1.4 * np.average(np.abs(errors), weights=weights)):
        return None
    levels = heights.max() * np.append(
        0, np.geomspace(np.quantile(heights[heights > 0], 0.02) / heights.max(), 1, 24)[1:]
    )
    levels = np.unique(levels)
    return BrightnessCurve(darkest + levels, np.sqrt(np.polyval(factors[::-1], levels)))


def curve_from_skew(cells: np.ndarray, unit: float) -> BrightnessCurve | None:
    """The law of photons for rows of pixels that are all about as bright, with gains in `unit`s.

    Such a field shows no slope of the variance. But counts are skewed, and that gives a photon's size.
    """
    means = cells.mean(axis=1, keepdims=True)
    errors = (cells - means) / unit
    spreads = (errors**2).mean(axis=1)
    empty = errors[spreads <= np.quantile(spreads, 0.9)]  # Stars are skewed too.
    variance, third = np.mean(empty**2), np.mean(empty**3)
    if third <= 0.3 * variance**1.5 or np.ptp(np.quantile(means, [0.1, 0.9])) > unit * variance**0.5:
        return None
    # Photons skew the quieter cells as well, which a crowd of sharp stars leaves empty.
    quiet = errors[spreads <= np.quantile(spreads, 0.6)]
    if np.mean(quiet**3) < 0.12 * np.mean(quiet**2) ** 1.5:
        return None
    photons = variance**3 / third**2
    levels = np.median(means) + unit * third / variance * photons * np.array([-1, 0, 4])
    return BrightnessCurve(levels, np.sqrt(variance * np.array([0, 1, 5])))


def measured_curve(means: np.ndarray, variances: np.ndarray) -> BrightnessCurve | None:
    """The cells' root mean variance in bands of brightness. None if it is about even."""
    bands = np.array_split(np.argsort(means.mean(axis=0)), np.clip(len(variances) // 100, 1, 12))
    levels, first = np.unique([means[:, band].mean() for band in bands], return_index=True)
    gains = np.sqrt([variances[band].mean() for band in bands])[first]
    return BrightnessCurve(levels, gains).normalised(means)[0] if gains.max() > 1.35 * gains.min() else None
