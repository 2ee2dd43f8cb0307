"""Principal components in small blocks, for a series whose components differ from place to place.

A block is a matrix with a row for each pixel and a column for each frame. Its components are found in its
lowest spatial frequencies, where the signal is strongest and the noise is not. Those that rise above the
Marchenko-Pastur edge, which noise alone reaches, are kept.
"""

from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise._kernels.matrices import stacked_product
from denoise.execute.pool import Pool
from denoise.image.patches import dct_matrix
from denoise.image.region import Region

SHORTEST_SERIES, LONGEST_SERIES = 4, 640
"""In frames. A longer series is denoised in parts, which bounds the memory."""
LARGEST_SIDE = 12
_FLAT_BLOCK, _DEEP_BLOCK = (1, LARGEST_SIDE, LARGEST_SIDE), (3, 6, 6)
_LOW_SHARE = 0.25
"""The share of a block's spatial frequencies in which its components are sought."""
_BINNED = 4
"""In an ordered series, components are sought in sums of this many consecutive frames."""
_SPATIAL_CUT, _TEMPORAL_CUT = 2.5, 4.0
"""The energies, in noise variances, at which half of a spatial coefficient or of a temporal step is kept."""
_HAAR_LEVELS = 4
_LARGEST_VARIANCE = 9
"""A block that seems noisier than this, in units of the image's noise, is not of low rank."""
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class LocalComponents:
    is_ordered: bool
    """Whether consecutive frames are alike, as in a movie. The directions of a diffusion scan are not."""
    is_noise_known: bool
    """Whether its variance is 1 everywhere. Otherwise each block measures its own."""
    strength: float

    def denoised(
        self, noisy: np.ndarray, covered: Region, bounds: Region, region: Region, pool: Pool
    ) -> np.ndarray:
        """The `region` of `noisy`, which holds the part `covered` of an image: the region and a block more.

        Both are (slices, frames, rows, columns).
        """
        noisy = _frames_last(noisy)
        shape = _block_shape(len(noisy), bounds)
        tops, lefts = (
            _starts(*ends, side) - first
            for ends, side, first in zip(
                zip(region[:2], region[2:], bounds.shape, strict=True), shape[1:], covered[:2], strict=True
            )
        )
        corners = np.stack(
            np.meshgrid(np.arange(len(noisy) - shape[0] + 1), tops, lefts, indexing="ij")
        ).reshape(3, -1)
        count = max(_VALUES_AT_ONCE // (np.prod(shape) * noisy.shape[-1]), 1)
        batches = [corners[:, start : start + count] for start in range(0, corners.shape[1], count)]
        sums, weights, taper = (
            np.zeros_like(noisy),
            np.zeros((*noisy.shape[:3], 1), np.float32),
            _taper(shape),
        )
        for first in range(0, len(batches), pool.workers):
            some = batches[first : first + pool.workers]
            # The blocks are added in one order, whatever the threads.
            for batch, blocks in zip(
                some, pool.map(partial(self._tapered_blocks, noisy, shape), some), strict=True
            ):
                for (deep, top, left), block in zip(batch.T.tolist(), blocks, strict=True):
                    place = np.s_[deep : deep + shape[0], top : top + shape[1], left : left + shape[2]]
                    sums[place] += block
                    weights[place] += taper
        inner = np.s_[:, *region.inside(covered)]
        return np.moveaxis(np.divide(sums[inner], weights[inner], out=sums[inner]), -1, 1)

    def mean_rank(self, noisy: np.ndarray) -> float:
        """How many components the blocks that tile `noisy` have on average."""
        noisy = _frames_last(noisy)
        shape = _block_shape(len(noisy), Region(0, 0, *noisy.shape[1:3]))
        corners = (
            np.indices([length // side for length, side in zip(noisy.shape, shape, strict=False)]).reshape(
                3, -1
            )
            * np.array(shape)[:, None]
        )
        courses = self._time_courses(_blocks(noisy, shape, corners), shape)[0]
        return float(courses.any(axis=2).sum(axis=1).mean())

    def _tapered_blocks(self, noisy: np.ndarray, shape: tuple[int, ...], corners: np.ndarray) -> np.ndarray:
        blocks, cosines = _blocks(noisy, shape, corners), _cosines(shape)[None]
        if not self.is_ordered:  # Otherwise any offset of the values would count as a component.
            blocks -= (means := blocks.mean(axis=1, keepdims=True))
        courses, variances = self._time_courses(blocks, shape)
        # Each component's image is denoised in space. The time courses are then read through those images.
        images = stacked_product(stacked_product(courses, blocks.swapaxes(1, 2)), cosines.swapaxes(1, 2))
        images = stacked_product(_shrunk(images, shape, variances), cosines)
        if self.is_ordered:
            # The first is the mean over time, and needs no time course to be read.
            still, images = images[:, 0, :, None] * courses[:, :1], _orthonormal(images[:, 1:])
            courses = _smoothed(
                stacked_product(images, blocks - blocks.mean(axis=2, keepdims=True)), variances
            )
            result = still + stacked_product(images.swapaxes(1, 2), courses)
        else:
            images = _orthonormal(images)
            result = means + stacked_product(images.swapaxes(1, 2), stacked_product(images, blocks))
        return result.reshape(len(blocks), *shape, -1) * _taper(shape)

    def _time_courses(self, blocks: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal rows for each block, filled up with zeros, and its noise's variance."""
        frames, low_frequencies = blocks.shape[2], _cosines(shape)[_lowest(shape)[not self.is_ordered :]]
        low = sought = stacked_product(low_frequencies[None], blocks)
        if self.is_ordered:
            low = low - low.mean(axis=2, keepdims=True)
            bins = min(_BINNED, frames)
            sought = (
                low[..., : frames - frames % bins].reshape(*low.shape[:2], -1, bins).sum(axis=3) / bins**0.5
            )
        energies, vectors = np.linalg.eigh(stacked_product(sought, sought.swapaxes(1, 2)).astype(float))
        rows, columns = sought.shape[1], max(sought.shape[2] - self.is_ordered, 1)
        energies, vectors = energies[:, ::-1][:, : min(rows, columns)], vectors[..., ::-1].swapaxes(1, 2)
        variances = np.ones(len(blocks)) if self.is_noise_known else _noise_variances(energies, rows, columns)
        variances *= self.strength**2
        is_signal = energies > variances[:, None] * noise_edge(rows, columns)
        rank = max(int(is_signal.sum(axis=1).max()), 1)
        courses = stacked_product(vectors[:, :rank] * is_signal[:, :rank, None], low)
        variances = variances.astype(np.float32)[:, None, None]
        if self.is_ordered:
            courses = np.concatenate([np.ones_like(courses[:, :1]), _smoothed(courses, variances)], axis=1)
        return _orthonormal(courses), variances


def noise_edge(rows: int, columns: int) -> float:
    """The squared singular value that unit noise rarely passes: the Marchenko-Pastur edge and its spread."""
    return (rows**0.5 + columns**0.5 + 0.7 * (rows**-0.5 + columns**-0.5) ** (1 / 3)) ** 2


def _noise_variances(energies: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """From falling squared singular values: the energy past the signal's, over the freedom that is left."""
    ranks = np.arange(energies.shape[1])
    variances = np.cumsum(energies[:, ::-1], axis=1)[:, ::-1].clip(0) / ((rows - ranks) * (columns - ranks))
    is_noise = energies <= variances * noise_edge(rows, columns)
    is_noise[:, -1] = True
    return np.take_along_axis(variances, is_noise.argmax(axis=1)[:, None], axis=1)[:, 0].clip(
        1e-6, _LARGEST_VARIANCE
    )


def _shrunk(coefficients: np.ndarray, shape: tuple[int, ...], variances: np.ndarray) -> np.ndarray:
    """Shrink each DCT coefficient by its own energy and that of the next frequencies."""
    own = (coefficients**2 / variances).reshape(*coefficients.shape[:2], *shape)
    around = np.pad(own, [(0, 0)] * 3 + [(1, 1)] * 2, "edge")
    around = around[..., :-2, :] + around[..., 1:-1, :] + around[..., 2:, :]
    energies = ((own + (around[..., :-2] + around[..., 1:-1] + around[..., 2:]) / 9) / 2).reshape(
        coefficients.shape
    )
    return coefficients * _soft_step(energies, _SPATIAL_CUT)


def _smoothed(courses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Shrink the undecimated Haar transform along the last axis. It keeps a sudden onset where it is."""
    rim, steps = 2**_HAAR_LEVELS, []
    means = np.pad(courses, [(0, 0), (0, 0), (rim, rim)], "symmetric")
    for level in range(_HAAR_LEVELS):
        earlier = np.roll(means, 2**level, axis=2)
        step, means = (means - earlier) / 2, (means + earlier) / 2
        steps.append(step * _soft_step(step**2 * 2 ** (level + 1) / variances, _TEMPORAL_CUT))
    for level, step in reversed(list(enumerate(steps))):
        means = (means + step + np.roll(means - step, -(2**level), axis=2)) / 2
    return means[..., rim:-rim]


def _soft_step(energies: np.ndarray, halfway: float) -> np.ndarray:
    squares = np.square(energies.clip(1e-6, 1e6))
    return squares / (squares + np.float32(halfway**2))


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Gram-Schmidt on each block's rows. A row with nothing new becomes zeros."""
    rows = rows.astype(float, order="C")
    least = 1e-10 * np.einsum("bkn,bkn->bk", rows, rows) + 1e-12
    for index in range(rows.shape[1]):
        row, later = rows[:, index], rows[:, index + 1 :]
        energy = np.einsum("bn,bn->b", row, row)
        row *= ((energy > least[:, index]) / np.sqrt(energy + 1e-300))[:, None]
        later -= np.einsum("bkn,bn->bk", later, row)[..., None] * row[:, None]
    return rows.astype(np.float32)


def _frames_last(planes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(planes, 1, -1))


def _blocks(noisy: np.ndarray, shape: tuple[int, ...], corners: np.ndarray) -> np.ndarray:
    windows = np.moveaxis(sliding_window_view(noisy, shape, (0, 1, 2)), 3, -1)
    return windows[*corners].reshape(corners.shape[1], -1, noisy.shape[-1])


def _block_shape(slices: int, bounds: Region) -> tuple[int, ...]:
    return tuple(map(min, _DEEP_BLOCK if slices > 1 else _FLAT_BLOCK, (slices, *bounds.shape)))


def _starts(start: int, stop: int, length: int, side: int) -> np.ndarray:
    """Where the half-overlapping blocks start that touch a range. The last ends with the image."""
    starts = np.append(np.arange(0, length - side, max(side // 2, 1)), length - side)
    return starts[(starts < stop) & (starts + side > start)]


@cache
def _cosines(shape: tuple[int, ...]) -> np.ndarray:
    return reduce(np.kron, map(dct_matrix, shape)).astype(np.float32)


@cache
def _lowest(shape: tuple[int, ...]) -> np.ndarray:
    frequencies = np.linalg.norm(np.indices(shape).reshape(3, -1) / np.array(shape)[:, None], axis=0)
    return np.argsort(frequencies.round(9), kind="stable")[: max(round(_LOW_SHARE * len(frequencies)), 2)]


@cache
def _taper(shape: tuple[int, ...]) -> np.ndarray:
    windows = (np.sin(np.pi * (np.arange(side) + 0.5) / side) for side in shape)
    return reduce(np.multiply.outer, windows).astype(np.float32)[..., None]
