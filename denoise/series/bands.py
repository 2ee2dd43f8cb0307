"""The noise of each band of a spectrum, and the principal components that all its pixels share."""

from typing import NamedTuple

import numpy as np

from denoise._kernels.matrices import product
from denoise.series.local import noise_edge

_ROUNDS = 4
_FEWEST_DETAILS = 96
_FAINTEST = 1e-3
"""A band with less than this share of the usual noise is dead or noiseless, and is left as it is."""
_MARGIN = 1.1
"""A factor on the edge that noise alone reaches, for the error in each band's estimated noise."""
_SQUARE = 4
_QUARTILE_IN_RADII = 0.404
"""The eigenvalues of noise lie in a semicircle, whose quartiles are this far from its middle."""


class Bands(NamedTuple):
    indices: np.ndarray
    """The bands that have noise. The other fields are about these alone."""
    means: np.ndarray
    sigmas: np.ndarray
    components: np.ndarray
    """Orthonormal rows, for bands that have been centred and scaled to a noise of 1."""

    @classmethod
    def fit(
        cls, windows: np.ndarray, valid: np.ndarray, is_noise_known: bool, is_white: bool = True
    ) -> "Bands | None":
        """For (windows, bands, rows, columns).

        None if there are too few pixels, or too few bands that vary.
        """
        windows = np.moveaxis(windows, 1, -1)
        details = _finest_details(windows, valid)
        if len(details) < max(windows.shape[-1] // 2, _FEWEST_DETAILS) or not details.any():
            return None
        spreads = np.sqrt(np.mean(details**2, axis=0, dtype=float))
        indices = np.flatnonzero(spreads > _FAINTEST * np.median(spreads[spreads > 0]))
        if len(indices) < 2:
            return None
        pixels = windows[valid][:, indices]
        means = pixels.mean(axis=0, dtype=float)
        sigmas = np.ones(len(indices)) if is_noise_known else _noise_sigmas(details[:, indices])
        energies, components = _principal((pixels - means) / sigmas)
        edge = _MARGIN * noise_edge(*pixels.shape) / len(pixels)
        level, edge = (1, edge) if is_white or len(pixels) < 2 * len(indices) else _bulk(energies, edge)
        components = components[: max(int(np.count_nonzero(energies > edge)), 1)]
        if is_white:
            squares = (_square_sums(windows[..., indices], valid) - means * _SQUARE**2) / (_SQUARE * sigmas)
            components = np.concatenate([components, _further_components(squares, components)])
        # The last digits would depend on the linear algebra library's threads.
        numbers = means, sigmas * level**0.5, components.round(5)
        return cls(indices, *(each.astype(np.float32) for each in numbers))

    def scaled(self, planes: np.ndarray) -> np.ndarray:
        """From the planes of all bands to those of the noisy ones, centred and with a noise of 1."""
        planes = planes[self.indices]
        planes -= self.means[:, None, None]
        planes /= self.sigmas[:, None, None]
        return planes

    def unscaled(self, planes: np.ndarray) -> np.ndarray:
        return planes * self.sigmas[:, None, None] + self.means[:, None, None]

    def projected(self, scaled: np.ndarray) -> np.ndarray:
        """The image of each component."""
        return product(self.components, scaled.reshape(len(scaled), -1)).reshape(-1, *scaled.shape[1:])

    def combined(self, images: np.ndarray) -> np.ndarray:
        """The scaled planes that the components' `images` stand for."""
        return product(self.components.T, images.reshape(len(images), -1)).reshape(-1, *images.shape[1:])


def _square_sums(windows: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The sum of each square of valid pixels, as rows."""
    rows, columns = (side // _SQUARE for side in valid.shape[1:])
    whole, shape = (
        np.s_[:, : rows * _SQUARE, : columns * _SQUARE],
        (len(valid), rows, _SQUARE, columns, _SQUARE),
    )
    sums = windows[whole].reshape(*shape, windows.shape[-1]).sum(axis=(2, 4), dtype=float)
    return sums[valid[whole].reshape(shape).all(axis=(2, 4))]


def _further_components(squares: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A faint but smooth pattern, such as a rare marker's, rises above the noise only in sums of pixels."""
    if not len(squares):
        return known[:0]
    energies, components = _principal(squares - product(product(squares, known.T, float), known, float))
    return components[energies > _MARGIN * noise_edge(*squares.shape) / len(squares)]


def _bulk(energies: np.ndarray, edge: float) -> tuple[float, float]:
    """The level of the noise's eigenvalues and their upper edge, from the `edge` that white noise would have.

    Noise that is correlated between neighbours is stronger than its finest detail, and spreads them wider.
    """
    quartile, middle = np.quantile(energies, [0.25, 0.5])
    widened = np.clip(
        middle + 1.2 * (middle - quartile) / _QUARTILE_IN_RADII, middle * edge, 1.5 * middle * edge
    )
    is_bulk = middle > 1 and energies[len(energies) // 3] < widened
    return (float(middle), float(widened)) if is_bulk else (1, edge)


def _finest_details(windows: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The three Haar details of each square of four valid pixels, as rows. They hold all of white noise."""
    rows, columns = (side - side % 2 for side in valid.shape[1:])
    corners = [np.s_[:, top:rows:2, left:columns:2] for top in (0, 1) for left in (0, 1)]
    whole = np.all([valid[corner] for corner in corners], axis=0)
    a, b, c, d = (windows[corner][whole] for corner in corners)
    return np.concatenate([a + b - c - d, a - b + c - d, a - b - c + d]) / 2


def _noise_sigmas(details: np.ndarray) -> np.ndarray:
    """Factor analysis: a band's noise is what the components that it shares with others do not explain."""
    covariance = product(details.T, details, float) / len(details)
    variances = totals = covariance.diagonal()
    if len(details) > 2 * len(totals):  # Then a start is what the other bands cannot predict of each.
        correlation = covariance / np.sqrt(np.outer(totals, totals)) + 1e-7 * np.eye(len(totals))
        variances = (
            totals / np.linalg.inv(correlation).diagonal() * len(details) / (len(details) - len(totals))
        )
    edge = noise_edge(*details.shape) / len(details)
    for _ in range(_ROUNDS):
        energies, vectors = np.linalg.eigh(covariance / np.sqrt(np.outer(variances, variances)))
        is_noise = energies <= max(_MARGIN * edge, energies[len(energies) // 2])
        freedom = (vectors[:, is_noise] ** 2).sum(axis=1)
        left = (vectors[:, is_noise] ** 2 * energies[is_noise]).sum(axis=1)
        variances = np.clip(variances * (left + 1e-3) / (freedom + 1e-3), 1e-7 * totals, totals)
    return np.sqrt(variances)


def _principal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances along the principal components, from the largest down, and the components as rows."""
    energies, vectors = np.linalg.eigh(product(rows.T, rows, float) / len(rows))
    components = vectors.T[::-1]
    signs = np.sign(np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1))
    return energies[::-1], components * signs
