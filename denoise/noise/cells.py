"""Describe each 8×8 cell of an image by numbers that tell noise from texture.

Every number is a ratio or a share, so scaling or shifting the pixel values changes none of them.
"""

from typing import NamedTuple

import numpy as np

from denoise._kernels.matrices import product
from denoise.image.color import to_opponent
from denoise.image.patches import dct_matrix

CELL = 8
BLOCK = 4 * CELL
"""The side of the widest square that is analysed. Described planes are whole blocks, plus the `RIM`."""
RIM = CELL // 2
FREQUENCIES = np.array([0.018, 0.033, 0.05, 0.066, 0.1, 0.133, 0.2, 0.28, 0.38, 0.5])
"""The middles of the bands in which noise is measured, in cycles per pixel."""
BAND_RINGS = [0, 1, 2, 4, 5, 7, 8, 9, 10, 11]
"""Which of the `ring_energies` those bands are. The two others repeat a coarser scale's frequencies."""
COARSE_RINGS, FINE_RINGS = (4, 5, 7, 8), (10, 11)

_LOG_UNIT = 2.5
_DOWN, _ACROSS = np.indices((CELL, CELL)).reshape(2, -1)[:, 1:]
_RING = np.digitize(np.hypot(_DOWN, _ACROSS), [1.6, 2.6, 3.7, 5.1, 7])
_RING_MEANS = np.eye(6)[_RING] / np.bincount(_RING)
_COSINES = np.kron(dct_matrix(CELL), dct_matrix(CELL))[1:].T
_FINE = _RING >= 2
_AXIS_MEANS = np.transpose([(axis == 0) / (CELL - 1) * _FINE for axis in (_DOWN, _ACROSS)])

_STEP, _PAIR = np.diff(np.eye(CELL), axis=0), (np.eye(CELL)[1:] + np.eye(CELL)[:-1]) / 2
_BEND, _INNER = np.diff(np.eye(CELL), 2, axis=0), np.eye(CELL)[1:-1]
_FILTERS = (
    -(np.kron(_BEND, _INNER) + np.kron(_INNER, _BEND)).T,  # Peaks
    np.kron(_STEP, _STEP).T,  # Chequers
    np.kron(_STEP, _PAIR).T,  # The slope downwards
    np.kron(_PAIR, _STEP).T,  # The slope across
)


class Gauge(NamedTuple):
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

    @classmethod
    def of(cls, planes: np.ndarray, valid: np.ndarray, ends: tuple[float, float] | None) -> "Gauge":
        """Gauge (channels, rows, columns) of whole cells. `ends` are black and white, if they are known."""
        cells, known = as_cells(planes), as_cells(valid[None])[0]
        if not (present := known.any(axis=1)).all():
            cells, known = cells[:, present], known[present]
        middle, step = cells[len(cells) // 2], len(known) // 800 | 1
        values = np.unique(middle[::step][known[::step]])
        quantum = float(np.diff(values).min()) if len(values) > 1 else 0.0
        contrasts = np.ptp(middle[:: len(middle) // 2000 | 1], axis=1)
        contrast = float(np.median(contrasts[contrasts > 0])) if contrasts.any() else 1.0
        quantiles = np.quantile(_means(cells).mean(axis=0), np.linspace(0.002, 0.998, 17))
        black, white = ends or (quantiles[0], max(quantiles[-1], quantiles[0] + 0.1 * contrast))
        faintest = max(1e-4 * contrast, 0.05 * min(quantum, contrast))
        extremes = float(cells.min()), float(cells.max())
        return cls(float(black), float(white), *extremes, quantum, faintest, quantiles)


def describe(planes: np.ndarray, valid: np.ndarray, gauge: Gauge) -> np.ndarray:
    """Describe the cells of grey or RGB `planes`, in which stand-ins fill what is not `valid`.

    The result is (numbers, rows, columns). The last two numbers are the cell's level, the log of luma's
    energy at middle frequencies, and its tone, from 0 in the darkest cells to 1 in the brightest.
    """
    planes, inner = planes[:3], np.s_[..., RIM:-RIM, RIM:-RIM]  # A mosaic's second green is left out.
    cells, opponent = as_cells(planes[inner]), to_opponent(planes)
    grid = tuple(side // CELL for side in valid[inner].shape)
    floor, span = np.float32(gauge.faintest**2), np.float32(gauge.white - gauge.black)

    centred, means = _centred(as_cells(opponent[inner]))
    coefficients = _transformed(centred, _COSINES)
    energies = ring_energies(opponent[inner], coefficients).reshape(len(planes), 12, -1) + floor
    middle = (energies[0, 8] + energies[0, 9] + energies[0, 10]) / 3
    # Cells that straddle a JPEG's blocks show what its quantiser hides inside them.
    shifted = _transformed(_centred(as_cells(opponent[:1, :-CELL, :-CELL]))[0], _COSINES)[0]
    luma = [energies[0], product(shifted**2, _RING_MEANS).T, product(coefficients[0] ** 2, _AXIS_MEANS).T]
    brightness = means[0] / np.float32(len(planes) ** 0.5)
    share = ((brightness - np.float32(gauge.black)) / span).clip(0, 1)
    pixels = cells[len(cells) // 2].reshape(-1, CELL, CELL)
    level, slack = np.log(middle), np.float32(gauge.faintest)
    features = [
        *_log_ratio(np.concatenate(luma) + floor, middle),
        *_shapes(centred[0], coefficients[0][:, _FINE], floor),
        (np.log(middle / span**2).clip(-30, 10) + 8) / 4,
        2 * share - 1,
        np.log(share + np.float32(0.01)) / 2 + 1,
        np.sqrt(_share(cells <= np.float32(gauge.least) + slack)),
        np.sqrt(_share(cells >= np.float32(gauge.greatest) - slack)),
        2 * _share((pixels[:, 1:] == pixels[:, :-1])[None]),
        2 * _share((pixels[:, :, 1:] == pixels[:, :, :-1])[None]),
        2 * np.float32(gauge.quantum) / (np.float32(gauge.quantum) + np.sqrt(middle)),
        2 - 2 * _share(as_cells(valid[inner][None])),
    ]
    colour = np.zeros((29, len(middle)), np.float32)
    if len(planes) == 3:
        fine = np.ascontiguousarray(coefficients[:, :, _FINE])
        norms = np.sqrt(np.einsum("cij,cij->ci", fine, fine) + floor)
        colour[:24] = _log_ratio(energies[1:].reshape(24, -1), middle)
        colour[24:26] = 2 * np.abs(np.einsum("cij,ij->ci", fine[1:], fine[0])) / (norms[1:] * norms[0])
        colour[26:28] = np.tanh(3 * means[1:] / span)
        colour[28] = 1
    ranks = np.interp(brightness, gauge.quantiles, np.linspace(0, 1, len(gauge.quantiles)))
    return np.concatenate([features, colour, [level, (ranks + share) / 2]], dtype=np.float32).reshape(
        -1, *grid
    )


def luma_energies(cells: np.ndarray, rings: tuple[int, ...]) -> np.ndarray:
    """From descriptions along the last axis, the log of luma's mean energy in some of the `ring_energies`."""
    return cells[..., -2] + np.log(sum(np.exp(_LOG_UNIT * cells[..., ring]) for ring in rings) / len(rings))


def ring_energies(planes: np.ndarray, coefficients: np.ndarray | None = None) -> np.ndarray:
    """The mean squared DCT coefficient around each cell, as (channels, 12 rings, rows, columns).

    Three rings each come from squares of 32 and of 16 pixels, and six from the cell, whose `coefficients`
    may be at hand. White noise has its variance in all of them.
    """
    rings = []
    for scale in range(3):
        if scale:
            planes = planes[:, ::2] + planes[:, 1::2]
            planes = (planes[:, :, ::2] + planes[:, :, 1::2]) / 2
        if scale or coefficients is None:
            coefficients = _transformed(_centred(as_cells(planes))[0], _COSINES)
        means = _transformed(coefficients**2, _RING_MEANS[:, : 3 if scale else 6]).swapaxes(1, 2)
        means = means.reshape(len(planes), -1, planes.shape[1] // CELL, planes.shape[2] // CELL)
        rings.append(means.repeat(2**scale, axis=2).repeat(2**scale, axis=3))
    return np.concatenate(rings[::-1], axis=1)


def as_cells(planes: np.ndarray) -> np.ndarray:
    """(channels, cells in reading order, 64 pixels)"""
    channels, height, width = planes.shape
    cells = planes.reshape(channels, height // CELL, CELL, width // CELL, CELL).swapaxes(2, 3)
    return cells.reshape(channels, -1, CELL**2)


def _shapes(luma: np.ndarray, fine: np.ndarray, floor: np.float32) -> list[np.ndarray]:
    """How far the cell's detail is from Gaussian and undirected, as edges, text and weaves are."""
    peaks, chequers, down, across = (np.ascontiguousarray(product(luma, taps)) for taps in _FILTERS)
    shapes = []
    for values in peaks, chequers, np.sqrt(down**2 + across**2), np.ascontiguousarray(fine):
        values = values / np.sqrt(_means(values**2) + floor)[:, None]
        squares = values**2
        shapes += [5 * _means(np.abs(values)) - 4, np.log(_means(squares**2) + np.float32(0.5)) * 2 - 2]
        if len(shapes) == 2:
            shapes.append(_means(squares * values))
    tall, wide, mixed = _means(down**2), _means(across**2), _means(down * across)
    total = tall + wide + floor
    return [*shapes, 3 * np.hypot((tall - wide) / total, 2 * mixed / total) - 1]


def _means(rows: np.ndarray) -> np.ndarray:
    # Unlike `mean`, this sums a row in the same order whatever the array's shape.
    return np.einsum("...j->...", rows) / np.float32(rows.shape[-1])


def _centred(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = _means(cells)
    return cells - means[..., None], means


def _transformed(cells: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return product(cells.reshape(-1, cells.shape[-1]), matrix).reshape(*cells.shape[:2], -1)


def _share(flags: np.ndarray) -> np.ndarray:
    """The share of each cell's flags that are set, in the channel that has most."""
    flags = flags.reshape(*flags.shape[:2], -1)
    return np.einsum("cij->ci", flags.view(np.uint8)).max(axis=0) / np.float32(flags.shape[2])


def _log_ratio(energies: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return np.log(energies / middle).clip(-12, 12) / _LOG_UNIT
