"""The low-rank step: a few components of the long axis, plus what stands out of the residual.

It works on a series of grey frames, in one slice or several. The bands of a spectrum count as such frames.
Arrays here are (slices, frames, rows, columns), in the steps' units.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.image import Image
from denoise.image.region import Region, split_evenly
from denoise.image.runs import Frame
from denoise.series.bands import Bands
from denoise.series.local import LARGEST_SIDE, LocalComponents
from denoise.series.residual import MARGIN, Outliers, noise_variances
from denoise.steps.finishing import DITHER_BLOCK, Finishing
from denoise.work import DenoiseBlock

_VALUES_AT_ONCE = 2**24


class Series(NamedTuple):
    """One run of an image, which may still be on disk."""

    load: Callable[[Region], Image]
    """Gives the image with a region of it in memory, and mended."""
    bounds: Region
    frames: list[list[Frame]]
    """For each slice."""
    written: slice
    """The slices that get a result. The others are only context."""
    finishing: Finishing
    pool: Pool

    def read(self, region: Region, slices: slice = slice(None)) -> tuple[Image, np.ndarray]:
        image, frames = self.load(region.grow(self.finishing.reach)), self.frames[slices]
        planes = np.empty((len(frames), len(frames[0]), *region.shape), np.float32)

        def read_frame(place: tuple[int, ...]) -> None:
            frame = frames[place[0]][place[1]]
            planes[place] = self.finishing.units.filled(image, frame, self.finishing.channels, region)[0]

        self.pool.map(read_frame, np.ndindex(planes.shape[:2]))
        return image, planes

    def pieces(self, region: Region) -> list[Region]:
        """Parts of a region that are small enough to hold for all frames, in whole blocks of the dither."""
        blocks = max(math.isqrt(_VALUES_AT_ONCE // sum(map(len, self.frames))) // DITHER_BLOCK, 1)
        grid = region.coarser(DITHER_BLOCK)
        cuts = product(
            split_evenly(grid.top, grid.bottom, blocks), split_evenly(grid.left, grid.right, blocks)
        )
        return [
            Region(top, left, bottom, right).finer(DITHER_BLOCK).clip(region)
            for (top, bottom), (left, right) in cuts
        ]

    def around(self, region: Region, margin: int = MARGIN) -> Region:
        return region.grow(margin).clip(self.bounds)


Estimates = Iterator[tuple[Region, Image, np.ndarray]]
"""Pieces of a region, each with the image that holds it and the estimate of its written slices."""


@dataclass(frozen=True, eq=False)
class LowRank:
    outliers: Outliers
    finishing: Finishing
    rank: float
    """How many components there are: in the mean over the blocks, if they are local."""

    def reach(self, image: Image) -> int:
        return DITHER_BLOCK + MARGIN + self.finishing.reach

    def estimates(self, series: Series, region: Region) -> Estimates:
        raise NotImplementedError

    def changed_frames(self, count: int) -> Sequence[int]:
        return range(count)

    def store(
        self, series: Series, region: Region, result: np.ndarray, progress: Callable[[float], None]
    ) -> None:
        """Denoise `region` into `result`, which has the axes of the series' image."""
        frames, whole, done = (
            series.frames[series.written],
            region.aligned(DITHER_BLOCK).clip(series.bounds),
            0,
        )

        def finish(piece: Region, image: Image, estimate: np.ndarray, place: tuple[int, int]) -> None:
            frame = frames[place[0]][place[1]]
            self.finishing.store(estimate[place][None], image, frame, piece, result[frame], region)

        for piece, image, estimate in self.estimates(series, whole):
            places = product(range(len(frames)), self.changed_frames(len(frames[0])))
            series.pool.map(partial(finish, piece, image, estimate), places)
            del image, estimate
            done += math.prod(piece.shape)
            progress(done / math.prod(whole.shape))


@dataclass(frozen=True, eq=False)
class LocalLowRank(LowRank):
    """Each small block has components of its own, as the cells of a movie or the fibres of a brain do."""

    components: LocalComponents

    def reach(self, image: Image) -> int:
        return super().reach(image) + LARGEST_SIDE

    def estimates(self, series: Series, region: Region) -> Estimates:
        for piece in series.pieces(region):
            around = series.around(piece)
            image, noisy = series.read(covered := series.around(around, LARGEST_SIDE))
            fitted = self.components.denoised(noisy, covered, series.bounds, around, series.pool)
            result = noisy[series.written, :, *around.inside(covered)]
            for planes, own in zip(result, fitted[series.written], strict=True):
                planes -= own
                self.outliers.remove_noise(planes, series.pool)
                planes += own
            del fitted, own
            yield piece, image, result[..., *piece.inside(around)]
            del image, noisy, result, planes  # The next piece needs the memory.


@dataclass(frozen=True, eq=False)
class GlobalLowRank(LowRank):
    """All pixels share a few spectra. The image of each is denoised by the usual pipeline."""

    bands: Bands
    denoise_components: DenoiseBlock
    is_noise_known: bool

    def reach(self, image: Image) -> int:
        return super().reach(image) + self.denoise_components.reach(image) + MARGIN

    def changed_frames(self, count: int) -> Sequence[int]:
        return self.bands.indices.tolist()

    def estimates(self, series: Series, region: Region) -> Estimates:
        covered = series.around(region)
        noisy_components = self._components(series, covered)
        work = replace(self.denoise_components, workers=series.pool.workers)
        components = work(noisy_components, covered, lambda done: None)[0]
        del noisy_components
        for piece in series.pieces(region):
            image, result = series.read(around := series.around(piece), series.written)
            for planes, own in zip(result, components[..., *around.inside(covered)], strict=True):
                fitted = self.bands.combined(own)
                residual = self.bands.scaled(planes) - fitted
                self.outliers.remove_noise(residual, series.pool)
                residual += fitted
                planes[self.bands.indices] = self.bands.unscaled(residual)
            yield piece, image, result[..., *piece.inside(around)]

    def _components(self, series: Series, region: Region) -> Image:
        """The components' images as channels, as far around a region as denoising it will read."""
        slices = len(series.frames)
        image = Image(None, series.bounds, series.bounds, joint_axis=0 if slices > 1 else None)
        covered = series.around(region, self.denoise_components.reach(image))
        values = np.empty((slices, len(self.bands.components), *covered.shape), np.float32)
        sigmas = np.ones((slices, 1, *covered.shape), np.float32)
        for piece in series.pieces(covered):
            around = series.around(piece)
            inner, place = piece.inside(around), piece.inside(covered)
            for index, planes in enumerate(series.read(around)[1]):
                own = self.bands.projected(scaled := self.bands.scaled(planes))
                values[index, :, *place] = own[:, *inner]
                if not self.is_noise_known:  # The residual shows how the noise varies from place to place.
                    scaled -= self.bands.combined(own)
                    sigmas[index, 0, *place] = np.sqrt(noise_variances(scaled)[inner] / self.outliers.typical)
        sigma_map = np.broadcast_to(sigmas, values.shape)
        written = series.written if slices > 1 else None
        return replace(image, values=values, covered=covered, sigma_map=sigma_map, written=written)
