"""The noise at each place: read from the image, declared for each pixel, or the same everywhere."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from denoise._kernels.filters import cell_means
from denoise._kernels.matrices import product
from denoise.execute.cells import CELL_TILE, from_cells, to_cells
from denoise.execute.pool import Task
from denoise.execute.stages import Stage, tasks
from denoise.image import holes
from denoise.image.image import Image, PixelOrigin
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.noise import estimator
from denoise.noise.cells import BLOCK, CELL, RIM, describe, mean_values, measure
from denoise.noise.fit import LocalEstimator, NoiseFit
from denoise.noise.model import UNCLIPPED, Noise, band_shares
from denoise.noise.sample import Sample
from denoise.noise.units import NoiseUnits

MAP_SCALES = 3
"""Coarser ones have the map of the last."""
_FAINTEST = 1e-6
_FEWEST_CELLS = 256
_LONGEST_ALONE = 1024


@dataclass(frozen=True, eq=False)
class NoiseMap:
    """How the noise of some channels departs from its summary, once its brightness curve is evened out."""

    channels: slice
    sigma: float
    """The noise's overall standard deviation, in the image's units."""
    noise: Noise
    """The summary of the noise that the steps meet, which is after any prewhitening."""
    units: NoiseUnits
    estimator: LocalEstimator | None = None
    is_gaussian: bool = False
    """Whether the user gave a σ, and so took the noise to be Gaussian."""

    @classmethod
    def of(cls, channels: slice, found: NoiseFit, is_gaussian: bool) -> "NoiseMap":
        # A prewhitener sums many pixels, and so leaves noise that is nearly Gaussian.
        is_gaussian |= found.whitened_noise is not None
        noise = found.whitened_noise or found.noise
        return cls(channels, found.noise.sigma, noise, found.units, found.estimator, is_gaussian)

    @property
    def may_be_skewed(self) -> bool:
        """Of noise that was only clipped, the skew is known, and is undone by itself."""
        is_known = self.is_gaussian or self.noise.clipped != UNCLIPPED
        return not self.noise.developed and bool(self.noise.curve or not is_known)

    def stabilised(self, image: Image, frame: Frame) -> Stage:
        return self.units.stabilised(image, frame, self.channels)

    def unwhitened(self, image: Image, frame: Frame, estimate: Stage) -> Stage:
        return self.units.unwhitened(image, frame, self.channels, estimate)

    def cells(self, image: Image, frame: Frame) -> Stage:
        """For each cell, the factors on the summary's variance: of luma and of chroma, at each scale."""
        bounds = image.bounds.coarser(CELL)
        if image.sigma_map is not None:
            declared = Stage(image.bounds, partial(self._declared, image, frame), kept=False)
            return to_cells(_of_declared, (declared,), CELL)
        if self.estimator is None:
            return Stage(
                bounds, lambda region: np.ones((2 * MAP_SCALES, *region.shape), np.float32), kept=False
            )
        value_statistics, context, zoom = self.estimator

        side = CELL * (step := _step(image.bounds))
        lattice = image.bounds.coarser(side)

        def whole_blocks(cells: Region) -> Region:
            region = cells.finer(side).aligned(BLOCK)
            # A last block that the image does not fill is mirrored from the one before.
            top, left = (
                max(min(start, end - 2 * BLOCK), 0)
                for start, end in zip(region[:2], image.bounds.aligned(BLOCK)[2:], strict=True)
            )
            return region._replace(top=top, left=left)

        def measure_cells(region: Region, planes: np.ndarray) -> np.ndarray:
            planes *= np.float32(zoom)
            measures = measure(planes[:-1], planes[-1] > 0, value_statistics, step)
            return measures[:, *region.inside(whole_blocks(region).coarser(side))]

        # A frame of middling size is its own context, so that the others do not sway it.
        is_alone = math.prod(bounds.shape) >= _FEWEST_CELLS and max(image.bounds.shape) <= _LONGEST_ALONE

        def seen_by(region: Region) -> Region:
            return lattice if is_alone else region.grow(estimator.REACH).clip(lattice)

        def read(region: Region, measures: np.ndarray) -> np.ndarray:
            cells, inner = (
                np.moveaxis(describe(measures, value_statistics), 0, -1),
                region.inside(seen_by(region)),
            )
            variances = estimator.read(cells[None], None if is_alone else context).variances[0][inner]
            granularity = self.units.granularity(mean_values(measures)[inner] / np.float32(zoom))
            return self._factors(variances / np.float32(zoom**2) + granularity[..., None, None])

        source = self.units.with_validity(image, frame, self.channels)
        measures = Stage(
            lattice, measure_cells, (source,), margin=RIM, rescale=whole_blocks, tile=(24, 64 // step)
        )
        factors = Stage(
            lattice, read, (measures,), rescale=seen_by, tile=lattice.shape if is_alone else (64, 96)
        )
        return factors if step == 1 else replace(from_cells(factors, bounds, step), kept=True, tile=CELL_TILE)

    def cells_as_mended(self, image: Image, frame: Frame) -> Stage:
        """The `cells`, less the noise that painted values lack. Coarser scales lose next to none."""
        cells = self.cells(image, frame)
        if (estimates := image.origins) is None:
            return cells

        def painted(region: Region) -> np.ndarray:
            kinds = estimates[frame][self.channels, *region.inside(image.covered)]
            return ((kinds > 0) & (kinds < PixelOrigin.MEASUREMENT)).mean(0, np.float32, keepdims=True)

        def lessen(region: Region, factors: np.ndarray, shares: np.ndarray) -> np.ndarray:
            # Painted values bring no noise, and they also follow that of their neighbours.
            return np.concatenate([factors[:2] * ((1 - shares) ** 1.4).clip(0.15), factors[2:]])

        shares = _means_by_cell(Stage(image.bounds, painted, kept=False))
        return Stage(cells.bounds, lessen, (cells, shares), kept=False)

    def of_sample(self, sample: Sample, variances: np.ndarray | None) -> np.ndarray:
        """The factors at full size for a sample's cells, from any `variances` that were estimated."""
        windows, rows, columns = sample.valid.shape
        shape = 2, windows, -(-rows // CELL), -(-columns // CELL)
        if sample.sigma_map is not None:
            middles = [(np.arange(0, side, CELL) + CELL // 2).clip(max=side - 1) for side in (rows, columns)]
            return np.broadcast_to(
                self._relative(sample.sigma_map[..., middles[0], :][..., middles[1]]).mean(axis=0), shape
            )
        return np.ones(shape, np.float32) if variances is None else self._factors(variances)[:2]

    def _factors(self, variances: np.ndarray) -> np.ndarray:
        """From (cells..., 3, bands), in the steps' units."""
        spectrum = self.noise.spectrum[:3]
        count = len(spectrum)
        parts = np.array([[1, 0, 0], [0, 1, 1] if count == 3 else [1, 0, 0]])
        weights = np.array(
            [np.outer(part, band_shares(scale)) for scale in range(MAP_SCALES) for part in parts]
        )
        typical = np.einsum("kcb,cb->k", weights[:, :count], (spectrum / self.noise.sigma) ** 2)
        weights = weights.reshape(len(weights), -1) / typical[:, None]
        logs = np.log(product(variances.reshape(-1, weights.shape[1]), weights.T).clip(_FAINTEST))
        # A small departure is more likely the estimator's error than the noise's.
        logs *= logs**2 / (logs**2 + np.float32(0.05))
        return np.exp(logs).T.reshape(-1, *variances.shape[:-2])

    def _declared(self, image: Image, frame: Frame, region: Region) -> np.ndarray:
        return self._relative(image.sigma_map[*frame, self.channels, *region.inside(image.covered)])

    def _relative(self, deviations: np.ndarray) -> np.ndarray:
        return np.nan_to_num((deviations / self.noise.sigma) ** 2, nan=1, posinf=1).astype(np.float32)

    def tasks(self, image: Image, frame: Frame, region: Region, result: np.ndarray) -> Iterator[Task]:
        """The tasks that put the deviation at each pixel of a lone frame's `region` into its result."""
        count, stabiliser = len(self.noise.spectrum), self.units.stabiliser
        shares = (self.noise.dct_sigmas(32) ** 2).mean(axis=(1, 2)) / count

        def deviations(cells: Region, factors: np.ndarray, means: np.ndarray) -> np.ndarray:
            variances = (shares[0] * factors[0] + shares[1:].sum() * factors[1]) * np.ones((count, 1, 1))
            if stabiliser.curve:
                variances *= stabiliser.curve.variances(stabiliser.backward(means[:-1]))
            return (np.sqrt(variances) / self.noise.sigma).astype(np.float32)

        def deliver(tile: Region, planes: np.ndarray) -> None:
            result[self.channels, *tile.inside(region)] = planes * self.sigma

        source = NoiseUnits(stabiliser).with_validity(image, frame, self.channels)
        cells = self.cells(image, frame)
        by_cell = Stage(cells.bounds, deviations, (cells, _means_by_cell(source)), kept=False)
        return tasks(from_cells(by_cell, image.bounds, CELL), region, deliver)

    def reach(self, image: Image) -> int:
        """How far from a pixel its deviation may read such an image."""
        bounds = image.bounds
        local = holes.REACH + CELL * _step(bounds) * (estimator.REACH + 4) + 2 * BLOCK
        local += self.units.prewhitener.reach if self.units.prewhitener else 0
        return max(local, *bounds.shape) if self.estimator and max(bounds.shape) <= _LONGEST_ALONE else local


def _step(bounds: Region) -> int:
    """In a large frame the noise changes slowly, so it is read in every second row and column of cells."""
    return 2 if min(bounds.shape) > _LONGEST_ALONE else 1


def _means_by_cell(source: Stage) -> Stage:
    return to_cells(partial(cell_means, side=CELL), (source,), CELL)


def _of_declared(variances: np.ndarray) -> np.ndarray:
    factors = cell_means(variances, CELL).mean(axis=0).clip(_FAINTEST)
    return np.broadcast_to(factors, (2 * MAP_SCALES, *factors.shape))
