"""Run the noise estimator over a sample, and sum up what it finds in the cells."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from denoise._kernels.cells import centre_cells
from denoise._kernels.tiles import mirrored
from denoise.execute.pool import Pool
from denoise.image import holes
from denoise.image.region import Region
from denoise.noise import estimator, network
from denoise.noise.cells import (
    BLOCK,
    CELL,
    COARSE_RINGS,
    FINE_RINGS,
    RIM,
    ValueStatistics,
    as_cells,
    describe,
    luma_energies,
    measure,
)
from denoise.noise.model import band_shares
from denoise.noise.sample import Sample
from denoise.noise.stabiliser import Stabiliser

_PIXELS_PER_TASK = 2**18
_CELLS_FOR_A_LAW = 3000


class CellStatistics:
    """What the estimator finds in a sample as a stabiliser shows it. Arrays run over all windows' cells."""

    def __init__(self, sample: Sample, stabiliser: Stabiliser, pool: Pool) -> None:
        self.sample, self.stabiliser = sample, stabiliser
        valid = stabiliser.resolves(sample.planes, sample.valid)
        planes = stabiliser.forward(sample.planes, valid)
        for window in np.flatnonzero(~valid.all(axis=(1, 2))):
            planes[:, window] = holes.fill(planes[:, window], valid[window])
        planes, valid = _stacked(planes), _stacked(valid[None])[0]
        ends = sample.ends and tuple(stabiliser.forward(np.array(sample.ends, float)))
        self.value_statistics = ValueStatistics.of(planes, valid, ends)._replace(is_toned=sample.is_toned)

        # The places of the sample's own cells among those of the stacked planes.
        windows, rows, columns = sample.valid.shape
        grid = np.arange(valid.size // CELL**2).reshape(windows, -1, valid.shape[1] // CELL)
        grid = grid[:, : -(-rows // CELL), : -(-columns // CELL)]
        described, means, spreads = _described(planes, valid, self.value_statistics, pool)
        places = grid.ravel() if grid.size < len(spreads) else slice(None)
        self._described = described[places].reshape(*grid.shape, -1)
        self.output = estimator.read(self._described, pool=pool)

        means, spreads = means[places].T, spreads[places]
        self.means = stabiliser.backward(means)
        is_blank = _stacked((sample.valid & ~sample.noisy)[None])
        self.varied = (spreads > self.value_statistics.faintest**2) & ~as_cells(is_blank)[0].any(axis=1)[
            places
        ]
        """The cells that could show noise."""
        self.varied &= as_cells(valid[None])[0].sum(axis=1)[places] > CELL**2 // 4
        bands = self.output.variances.reshape(len(spreads), 3, -1)
        self._spreads = spreads
        bands += stabiliser.granularity(means.mean(axis=0))[:, None, None]
        # The difference of a mosaic's greens has the noise of the last colour difference.
        self._bands = bands[:, np.arange(len(planes)).clip(max=2)]
        self.variances = _pixel_variances(self._bands)

    @cached_property
    def counted(self) -> np.ndarray:
        """The cells that the summary is about. Quiet borders and captions would only dilute it."""
        return self.varied & (self.variances > self._typical / 40)

    def has(self, trait: str, at_odds: float = 0.5) -> bool:
        odds = self.output.traits[..., network.TRAITS.index(trait)].ravel()
        weights = self.varied * (1 if trait == "drawn" else self.variances.clip(max=self._typical))
        return bool(np.average(odds, weights=weights) > at_odds)

    @cached_property
    def spectrum(self) -> np.ndarray:
        """Each channel's deviation by band, in stabilised units. Noise that is nearly white is made so."""
        limits = (10 * self._typical / self.variances[self.counted]).clip(max=1)
        bands = np.einsum("icb,i->cb", self._bands[self.counted], limits, dtype=float) / len(limits)
        levels = np.einsum("cb,b->c", bands, band_shares(0))[:, None]
        slopes = np.abs(np.log(bands / levels))[levels[:, 0] > levels.max() / 100, 2:]
        if self.has("white"):
            bands[:] = levels.mean()
        elif slopes.max() < 0.25:  # White, but of unlike strengths.
            bands[:] = levels
        return np.sqrt(bands)

    def by_value(self, *, as_seen: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For some varied cells: each channel's mean, the noise's variance, and a weight for flatness.

        The estimator leans towards the image's typical level, which flattens a steep law. With `as_seen`, the
        noise is taken to be white, and is measured at the finest frequencies.
        """
        variances, weights = self.variances, (self.variances / self._spreads.clip(1e-30)).clip(0.1, 1)
        if as_seen:
            coarse, fine = (
                luma_energies(self._described, rings).ravel() for rings in (COARSE_RINGS, FINE_RINGS)
            )
            variances, weights = np.exp(fine), np.exp(2 * (fine - coarse).clip(-3, 0))
        chosen = np.flatnonzero(self.varied)
        chosen = chosen[:: len(chosen) // _CELLS_FOR_A_LAW | 1]
        variances = variances[chosen].astype(float)
        return self.means[:, chosen], variances, weights[chosen]

    @cached_property
    def _typical(self) -> float:
        """The variance that matters most: the median, with noisier cells counting for more."""
        ordered = np.sort(self.variances[self.varied])
        weights = np.cumsum(np.sqrt(ordered.clip(max=ordered[len(ordered) * 19 // 20])))
        return float(ordered[np.searchsorted(weights, weights[-1] / 2)])


def _stacked(windows: np.ndarray) -> np.ndarray:
    """Mirror (channels, windows, rows, columns) out to whole blocks, and make one tall image of them."""
    padding = [(0, 0), (0, 0), *((0, -side % BLOCK) for side in windows.shape[2:])]
    padded = np.pad(windows, padding, "symmetric") if np.any(padding) else windows
    return padded.reshape(len(padded), -1, padded.shape[-1])


def _described(
    planes: np.ndarray, valid: np.ndarray, value_statistics: ValueStatistics, pool: Pool
) -> Iterator[np.ndarray]:
    """For each cell in reading order: its description, its channels' means, and its variance."""
    run, bounds = max(1, _PIXELS_PER_TASK // planes.shape[2] // BLOCK) * BLOCK, Region(0, 0, *valid.shape)
    valid = np.pad(valid, RIM, "symmetric")

    def describe_run(top: int) -> tuple[np.ndarray, ...]:
        own = Region(top, 0, top + run, bounds.right).clip(bounds)
        around = mirrored(planes, bounds, own.grow(RIM).clip(bounds), own.grow(RIM))
        measures = measure(around, valid[top : own.bottom + 2 * RIM], value_statistics)
        numbers = describe(measures, value_statistics)
        cells, means = centre_cells(as_cells(planes[:, top : own.bottom]))
        return (
            numbers.reshape(len(numbers), -1).T,
            means.T,
            np.einsum("cij,cij->i", cells, cells) / cells[:, 0].size,
        )

    return map(np.concatenate, zip(*pool.map(describe_run, range(0, bounds.bottom, run)), strict=True))


def _pixel_variances(bands: np.ndarray) -> np.ndarray:
    return np.einsum("icb,b->i", bands, band_shares(0)) / bands.shape[1]
