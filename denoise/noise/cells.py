"""Describe each 8×8 cell of an image by numbers that tell noise from texture.

Every number is a ratio or a share, so scaling or shifting the pixel values changes none of them.
"""

from typing import NamedTuple

import numpy as np

from denoise._kernels.cells import centre_cells, count_pixels, detail_sums
from denoise._kernels.matrices import product
from denoise._kernels.patches import take_patches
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
_DOWN, _ACROSS = np.indices((CELL, CELL)).reshape(2, -1)
_RING = np.digitize(np.hypot(_DOWN, _ACROSS), [0.5, 1.6, 2.6, 3.7, 5.1, 7]) - 1  # The mean is in none.
_RING_MEANS = np.transpose([(ring == _RING) / np.sum(ring == _RING) for ring in range(6)])
_COSINES = np.kron(dct_matrix(CELL), dct_matrix(CELL)).T
_FINE = _RING >= 2
_AXIS_MEANS = np.transpose([(axis == 0) / (CELL - 1) * _FINE for axis in (_DOWN, _ACROSS)])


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
        cells, known = as_cells(planes), as_cells(valid[None])[0]
        if not (present := known.any(axis=1)).all():
            cells, known = cells[:, present], known[present]
        middle, step = cells[len(cells) // 2], len(known) // 800 | 1
        values = np.unique(middle[::step][known[::step]])
        quantum = float(np.diff(values).min()) if len(values) > 1 else 0.0
        contrasts = np.ptp(middle[:: len(middle) // 2000 | 1], axis=1)
        contrast = float(np.median(contrasts[contrasts > 0])) if contrasts.any() else 1.0
        quantiles = np.quantile(centre_cells(cells)[1].mean(axis=0), np.linspace(0.002, 0.998, 17))
        black, white = ends or (quantiles[0], max(quantiles[-1], quantiles[0] + 0.1 * contrast))
        faintest = max(1e-4 * contrast, 0.05 * min(quantum, contrast))
        extremes = float(cells.min()), float(cells.max())
        return cls(float(black), float(white), *extremes, quantum, faintest, quantiles)


def describe(
    planes: np.ndarray, valid: np.ndarray, value_statistics: ValueStatistics, step: int = 1
) -> np.ndarray:
    """Describe the cells of grey or RGB `planes`, in which stand-ins fill what is not `valid`.

    With a `step` of 2, only those in even rows and columns are described.
    The result is (numbers, rows, columns). The last two numbers are the cell's level, the log of luma's
    energy at middle frequencies, and its tone, from 0 in the darkest cells to 1 in the brightest.
    """
    planes, inner = planes[:3], np.s_[..., RIM:-RIM, RIM:-RIM]  # A mosaic's second green is left out.
    if value_statistics.is_toned:
        planes = planes.mean(axis=0, keepdims=True).repeat(3, axis=0)
    cells, opponent = as_cells(planes[inner], step), to_opponent(planes)
    grid = tuple(side // CELL // step for side in valid[inner].shape)
    floor, span = (
        np.float32(value_statistics.faintest**2),
        np.float32(value_statistics.white - value_statistics.black),
    )

    centred, means = centre_cells(as_cells(opponent[inner], step))
    coefficients = _transformed(centred, _COSINES)
    energies = ring_energies(opponent[inner], coefficients, step).reshape(len(planes), 12, -1) + floor
    middle = (energies[0, 8] + energies[0, 9] + energies[0, 10]) / 3
    # Cells that straddle a JPEG's blocks show what its quantiser hides inside them.
    shifted = _transformed(centre_cells(as_cells(opponent[:1, :-CELL, :-CELL], step))[0], _COSINES)[0]
    luma = [energies[0], product(shifted**2, _RING_MEANS).T, product(coefficients[0] ** 2, _AXIS_MEANS).T]
    brightness = means[0] / np.float32(len(planes) ** 0.5)
    share = ((brightness - np.float32(value_statistics.black)) / span).clip(0, 1)
    level = np.log(middle)
    counts = count_pixels(
        cells,
        value_statistics.least + value_statistics.faintest,
        value_statistics.greatest - value_statistics.faintest,
    )
    known = np.ones_like(level) if valid.all() else centre_cells(as_cells(valid[inner][None], step))[1][0]
    features = [
        *_log_ratio(np.concatenate(luma) + floor, middle),
        *_shapes(centred[0], coefficients[0], floor),
        (np.log(middle / span**2).clip(-30, 10) + 8) / 4,
        2 * share - 1,
        np.log(share + np.float32(0.01)) / 2 + 1,
        *np.sqrt(counts[:2] / CELL**2),
        *2 * counts[2:] / (CELL**2 - CELL),
        2 * np.float32(value_statistics.quantum) / (np.float32(value_statistics.quantum) + np.sqrt(middle)),
        2 - 2 * known,
    ]
    colour = np.zeros((29, len(middle)), np.float32)
    if len(planes) == 3:
        fine = coefficients * _FINE.astype(np.float32)
        norms = np.sqrt(np.einsum("cij,cij->ci", fine, fine) + floor)
        colour[:24] = _log_ratio(energies[1:].reshape(24, -1), middle)
        colour[24:26] = 2 * np.abs(np.einsum("cij,ij->ci", fine[1:], fine[0])) / (norms[1:] * norms[0])
        colour[26:28] = np.tanh(3 * means[1:] / span)
        colour[28] = 1
    ranks = np.interp(
        brightness, value_statistics.quantiles, np.linspace(0, 1, len(value_statistics.quantiles))
    )
    return np.concatenate([features, colour, [level, (ranks + share) / 2]], dtype=np.float32).reshape(
        -1, *grid
    )


def luma_energies(cells: np.ndarray, rings: tuple[int, ...]) -> np.ndarray:
    """From descriptions along the last axis, the log of luma's mean energy in some of the `ring_energies`."""
    return cells[..., -2] + np.log(sum(np.exp(_LOG_UNIT * cells[..., ring]) for ring in rings) / len(rings))


def ring_energies(planes: np.ndarray, coefficients: np.ndarray | None = None, step: int = 1) -> np.ndarray:
    """The mean squared DCT coefficient around each cell, as (channels, 12 rings, rows, columns).

    Three rings each come from squares of 32 and of 16 pixels, and six from the cell, whose `coefficients`
    may be at hand. White noise has its variance in all of them.
    """
    rings = []
    for scale in range(3):
        own_step, repeats = (1, 2**scale // step) if scale else (step, 1)
        if scale:
            planes = planes[:, ::2] + planes[:, 1::2]
            planes = (planes[:, :, ::2] + planes[:, :, 1::2]) / 2
        if scale or coefficients is None:
            coefficients = _transformed(centre_cells(as_cells(planes, own_step))[0], _COSINES)
        means = _transformed(coefficients**2, _RING_MEANS[:, : 3 if scale else 6]).swapaxes(1, 2)
        means = means.reshape(len(planes), -1, *(side // CELL // own_step for side in planes.shape[1:]))
        rings.append(means.repeat(repeats, axis=2).repeat(repeats, axis=3))
    return np.concatenate(rings[::-1], axis=1)


def as_cells(planes: np.ndarray, step: int = 1) -> np.ndarray:
    """(channels, cells in reading order, 64 pixels), of every `step`th row and column of cells."""
    channels, height, width = planes.shape
    if planes.dtype == np.float32 and planes.size:  # The same, but faster.
        corners = np.add.outer(
            np.arange(0, channels * height, CELL * step) * width, np.arange(0, width, CELL * step)
        )
        cells = take_patches(planes.reshape(1, -1, width), corners.ravel().astype(np.int32), CELL)
        return cells.reshape(channels, -1, CELL**2)
    cells = planes.reshape(channels, height // CELL, CELL, width // CELL, CELL).swapaxes(2, 3)
    return cells[:, ::step, ::step].reshape(channels, -1, CELL**2)


def _shapes(luma: np.ndarray, coefficients: np.ndarray, floor: np.float32) -> list[np.ndarray]:
    """How far the cell's detail is from Gaussian and undirected, as edges, text and weaves are."""
    terms = np.repeat([36, 49, 49, _FINE.sum(), 36, 49], [3, 3, 3, 3, 1, 3])
    means, shapes = detail_sums(luma, coefficients, _FINE) / terms[:, None], []
    for sizes, squares, fourths in means[:12].reshape(4, 3, -1):
        energy = squares + floor
        shapes += [5 * sizes / np.sqrt(energy) - 4, np.log(fourths / energy**2 + 0.5) * 2 - 2]
        if len(shapes) == 2:
            shapes.append(means[12] / energy**1.5)
    tall, wide, mixed = means[13:]
    # The direction has its sign, so that the network can see whether all cells share it.
    upright, slanting = 3 * np.array([tall - wide, 2 * mixed]) / (tall + wide + floor)
    return [*shapes, np.hypot(upright, slanting) - 1, upright, slanting]


def _transformed(cells: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return product(cells.reshape(-1, cells.shape[-1]), matrix).reshape(*cells.shape[:2], -1)


def _log_ratio(energies: np.ndarray, middle: np.ndarray) -> np.ndarray:
    return np.log(energies / middle).clip(-12, 12) / _LOG_UNIT
