"""Describe each 8×8 cell of an image by numbers that tell noise from texture.

Every number is a ratio or a share, so scaling or shifting the pixel values changes none of them.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from denoise._kernels.cells import CELL as CELL
from denoise._kernels.cells import CellTransform, Spectra, count_pixels, detail_sums
from denoise._kernels.filters import cell_means
from denoise._kernels.patches import grid_of_corners, take_patches
from denoise.image.color import to_opponent
from denoise.image.patches import dct_matrix

BLOCK = 4 * CELL
"""The side of the widest square that is analysed. Described planes are whole blocks, plus the `RIM`."""
RIM = CELL // 2
FREQUENCIES = np.array([0.018, 0.033, 0.05, 0.066, 0.1, 0.133, 0.2, 0.28, 0.38, 0.5])
"""The middles of the bands in which noise is measured, in cycles per pixel."""
BAND_RINGS = [0, 1, 2, 4, 5, 7, 8, 9, 10, 11]
"""Which of the `ring_energies` those bands are. The two others repeat a coarser scale's frequencies."""
COARSE_RINGS, FINE_RINGS = (4, 5, 7, 8), (10, 11)

_LOG_UNIT = 2.5
_DOWN, _ACROSS = np.indices((CELL, CELL)).reshape(2, -1)
_RING = np.digitize(np.hypot(_DOWN, _ACROSS), [0.5, 1.6, 2.6, 3.7, 5.1, 7]) - 1  # The mean is in none.
_COSINES = np.kron(dct_matrix(CELL), dct_matrix(CELL)).T
_FINE = (_RING >= 2).astype(np.float32)
_RING_MEANS = [(ring == _RING) / np.sum(ring == _RING) for ring in range(6)]
_AXIS_MEANS = [(axis == 0) / (CELL - 1) * _FINE for axis in (_DOWN, _ACROSS)]
_TRANSFORM = CellTransform(_COSINES, np.transpose([*_RING_MEANS, *_AXIS_MEANS, _FINE]))
_DETAIL_TERMS = np.repeat([36, 49, 49, _FINE.sum(), 36, 49], [3, 3, 3, 3, 1, 3])[:, None]


class ValueStatistics(NamedTuple):
    """What a sample says about an image's values, in the units of the planes that are described."""

    black: float
    white: float
    least: float
    greatest: float
    quantum: float
    """The step between neighbouring values."""
    faintest: float
    """The least deviation that is worth telling from none."""
    quantiles: np.ndarray
    """Of the cells' brightness, evenly spaced from the darkest to the brightest."""
    is_toned: bool = False
    """A toned picture is described as the grey one that it is, or its coloured grain would pass
    for texture."""

    @classmethod
    def of(cls, planes: np.ndarray, valid: np.ndarray, ends: tuple[float, float] | None) -> "ValueStatistics":
        """For (channels, rows, columns) of whole cells. `ends` are black and white, if they are known."""
        known, means = as_cells(valid[None])[0], cell_means(planes, CELL).mean(axis=0).ravel()
        middle, counted = as_cells(planes[len(planes) // 2, None])[0], planes
        if not (present := known.any(axis=1)).all():
            middle, known, means = middle[present], known[present], means[present]
            counted = as_cells(planes)[:, present]
        step = len(known) // 800 | 1
        values = np.unique(middle[::step][known[::step]])
        quantum = float(np.diff(values).min()) if len(values) > 1 else 0.0
        contrasts = np.ptp(middle[:: len(middle) // 2000 | 1], axis=1)
        contrast = float(np.median(contrasts[contrasts > 0])) if contrasts.any() else 1.0
        quantiles = np.quantile(means, np.linspace(0.002, 0.998, 17))
        black, white = ends or (quantiles[0], max(quantiles[-1], quantiles[0] + 0.1 * contrast))
        faintest = max(1e-4 * contrast, 0.05 * min(quantum, contrast))
        extremes = float(counted.min()), float(counted.max())
        return cls(float(black), float(white), *extremes, quantum, faintest, quantiles)


class _Measures(NamedTuple):
    """Sums over the pixels of each cell, which is the last axis.

    The first four have a part for each channel.
    """

    means: np.ndarray
    rings: np.ndarray
    fine: np.ndarray
    """The energy of the fine coefficients."""
    with_luma: np.ndarray
    """The sum of their products with luma's."""
    luma: np.ndarray
    """Luma's rings in the cell that is shifted by the `RIM`, and then its own energies along the two axes."""
    details: np.ndarray
    counts: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, stacked: np.ndarray) -> "_Measures":
        channels = (len(stacked) - 29) // 15
        lengths = channels, 12 * channels, channels, channels, 8, 16, 4, 1
        return cls(*[stacked[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))])


def measure(
    planes: np.ndarray, valid: np.ndarray, value_statistics: ValueStatistics, step: int = 1
) -> np.ndarray:
    """Sum up the cells of grey or RGB `planes`, in which stand-ins fill what is not `valid`.

    With a `step` of 2, only those in even rows and columns are taken. The result is (sums, rows, columns).
    """
    planes = planes[:3]  # A mosaic's second green is left out.
    if value_statistics.is_toned:
        planes = planes.mean(axis=0, keepdims=True).repeat(3, axis=0)
    opponent, corners = to_opponent(planes), _corners(valid.shape, RIM, step)
    own = _TRANSFORM(opponent, corners)
    # Cells that straddle a JPEG's blocks show what its quantiser hides inside them.
    shifted = _TRANSFORM(opponent[:1], corners - RIM * (valid.shape[1] + 1))
    rings = ring_energies(opponent[:, RIM:-RIM, RIM:-RIM], own, step)
    counts = count_pixels(
        take_patches(planes, corners, CELL).reshape(len(corners), len(planes), -1),
        value_statistics.least + value_statistics.faintest,
        value_statistics.greatest - value_statistics.faintest,
    )
    sums = [
        own.means,
        rings.reshape(-1, len(corners)),
        own.energies[..., 8],
        np.einsum("cij,ij->ci", own.coefficients, own.coefficients[0] * _FINE),
        shifted.energies[0, :, :6].T,
        own.energies[0, :, 6:8].T,
        detail_sums(own.centred[0], own.coefficients[0], _FINE),
        counts,
        [np.ones(len(corners)) if valid.all() else take_patches(valid[None], corners, CELL).mean(axis=1)],
    ]
    return np.concatenate(sums, dtype=np.float32).reshape(-1, *rings.shape[2:])


def mean_values(measures: np.ndarray) -> np.ndarray:
    """From what `measure` gives, the mean of each cell over its pixels and channels."""
    means = _Measures.of(measures).means
    return means[0] / np.float32(len(means) ** 0.5)


def describe(measures: np.ndarray, value_statistics: ValueStatistics) -> np.ndarray:
    """From what `measure` gives, the numbers that the network reads, as (numbers, rows, columns).

    The last two are the cell's level, the log of luma's energy at middle frequencies, and its tone, from 0
    in the darkest cells to 1 in the brightest.
    """
    sums, brightness = _Measures.of(measures.reshape(len(measures), -1)), mean_values(measures).ravel()
    floor, span = (
        np.float32(value_statistics.faintest**2),
        np.float32(value_statistics.white - value_statistics.black),
    )
    energies = sums.rings + floor
    middle = (energies[8] + energies[9] + energies[10]) / 3
    share = ((brightness - np.float32(value_statistics.black)) / span).clip(0, 1)
    features = [
        _log_ratio(np.concatenate([energies[:12], sums.luma]) + floor, middle),
        *_shapes(sums.details, floor),
        (np.log(middle / span**2).clip(-30, 10) + 8) / 4,
        2 * share - 1,
        np.log(share + np.float32(0.01)) / 2 + 1,
        np.sqrt(sums.counts[:2] / CELL**2),
        2 * sums.counts[2:] / (CELL**2 - CELL),
        2 * np.float32(value_statistics.quantum) / (np.float32(value_statistics.quantum) + np.sqrt(middle)),
        2 - 2 * sums.known,
    ]
    colour = np.zeros((29, len(middle)), np.float32)
    if len(sums.means) == 3:
        norms = np.sqrt(sums.fine + floor)
        colour[:24] = _log_ratio(energies[12:], middle)
        colour[24:26] = 2 * np.abs(sums.with_luma[1:]) / (norms[1:] * norms[0])
        colour[26:28] = np.tanh(3 * sums.means[1:] / span)
        colour[28] = 1
    ranks = np.interp(
        brightness, value_statistics.quantiles, np.linspace(0, 1, len(value_statistics.quantiles))
    )
    numbers = np.vstack([*features, colour, np.log(middle), (ranks + share) / 2], dtype=np.float32)
    return numbers.reshape(-1, *measures.shape[1:])


def luma_energies(cells: np.ndarray, rings: tuple[int, ...]) -> np.ndarray:
    """From descriptions along the last axis, the log of luma's mean energy in some of the `ring_energies`."""
    return cells[..., -2] + np.log(sum(np.exp(_LOG_UNIT * cells[..., ring]) for ring in rings) / len(rings))


def ring_energies(planes: np.ndarray, own: Spectra | None = None, step: int = 1) -> np.ndarray:
    """The mean squared DCT coefficient around each cell, as (channels, 12 rings, rows, columns).

    Three rings each come from squares of 32 and of 16 pixels, and six from the cell, whose `own` spectra
    may be at hand. White noise has its variance in all of them.
    """
    channels, (rows, columns) = len(planes), (side // CELL // step for side in planes.shape[1:])
    rings = np.empty((channels, 12, rows, columns), np.float32)
    own = own or _TRANSFORM(planes, _corners(planes.shape[1:], 0, step))
    rings[:, 6:] = own.energies[..., :6].swapaxes(1, 2).reshape(channels, 6, rows, columns)
    for first, side in (3, 2), (0, 4):
        planes = planes[:, ::2] + planes[:, 1::2]
        planes, repeats = planes[:, :, ::2] + planes[:, :, 1::2], side // step
        means = _TRANSFORM(planes, _corners(planes.shape[1:], 0, 1)).energies[..., :3]
        shape = channels, 3, rows // repeats, 1, columns // repeats, 1
        within = rings.reshape(channels, 12, shape[2], repeats, shape[4], repeats)
        np.divide(means.swapaxes(1, 2).reshape(shape), side**2, out=within[:, first : first + 3])
    return rings


def as_cells(planes: np.ndarray) -> np.ndarray:
    """(channels, cells in reading order, 64 pixels)"""
    channels, height, width = planes.shape
    # A cell's row is moved as one item, which is much faster.
    rows = np.ascontiguousarray(planes).view(f"V{CELL * planes.itemsize}")
    cells = rows.reshape(channels, height // CELL, CELL, width // CELL).swapaxes(2, 3).copy()
    return cells.view(planes.dtype).reshape(channels, -1, CELL**2)


def _corners(shape: tuple[int, ...], rim: int, step: int) -> np.ndarray:
    """Of every `step`th row and column of the cells inside a `rim`."""
    rows, columns = (range(rim, side - rim, CELL * step) for side in shape)
    return grid_of_corners(rows, columns, (rows.stop, columns.stop), shape[1])


def _shapes(details: np.ndarray, floor: np.float32) -> list[np.ndarray]:
    """How far the cell's detail is from Gaussian and undirected, as edges, text and weaves are."""
    means = details / _DETAIL_TERMS
    sizes, energy, fourths = means[0:12:3], means[1:12:3] + floor, means[2:12:3]
    shapes = np.stack([5 * sizes / np.sqrt(energy) - 4, np.log(fourths / energy**2 + 0.5) * 2 - 2], axis=1)
    shapes, skew = shapes.reshape(8, -1), means[12] / energy[0] ** 1.5
    tall, wide, mixed = means[13:]
    # The direction has its sign, so that the network can see whether all cells share it.
    direction = 3 * np.array([tall - wide, 2 * mixed]) / (tall + wide + floor)
    return [shapes[:2], skew, shapes[2:], np.hypot(*direction) - 1, direction]


def _log_ratio(energies: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return np.log(energies / middle).clip(-12, 12) / _LOG_UNIT
