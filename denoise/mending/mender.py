"""Mend an image before it is denoised: take out stripes, find defects, and paint those and the holes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from denoise.execute.pool import Pool
from denoise.image import holes
from denoise.image.image import Image, PixelOrigin
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.mending import photosites, stripes
from denoise.mending.defect_search import MARGIN, TILE, DefectSearch, tiles_of
from denoise.mending.painting import QUICK, SCATTERED, THOROUGH, Painter, is_scattered
from denoise.noise.declared import find_noise
from denoise.noise.fit import NoiseFit
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.notices import Notice
from denoise.options import Options

WIDEST = 16
"""A hole is filled if it is at most this wide. The middle of a wider one is too far from anything known."""
_WIDEST_STAND_IN = 6
"""Holes up to this wide are painted for the denoiser's sake. In a wider one, paint would carry the rim's
noise inwards, and the rim would come out worse than with a local mean."""
_AROUND = 8
"""This many pixels around a tile are painted with it."""
_FEWEST_TO_LEARN_FOR = 1000
"""Fewer stand-ins than this are not worth learning a dictionary for."""


class Tally(NamedTuple):
    """How many pixels were replaced as defects, were filled, and were left in holes that are too wide."""

    repaired: int = 0
    filled: int = 0
    unfilled: int = 0

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(*map(sum, zip(*tallies, strict=True)))

    @property
    def notices(self) -> list[Notice]:
        limit = f"as their holes are more than {WIDEST} pixels across, which is too wide to paint"
        return [Notice(f"{self.unfilled:,} pixels were not filled, {limit}")] if self.unfilled else []


class _Change(NamedTuple):
    """The new values of one tile."""

    places: tuple[np.ndarray, ...]
    values: np.ndarray
    origins: np.ndarray
    tally: Tally


@dataclass(frozen=True, eq=False)
class Mender:
    """Mends one group of channels."""

    channels: slice
    painter: Painter | None
    defect_search: DefectSearch | None
    fills: bool
    destripe: str | None
    saturation_levels: tuple[float, float]

    @classmethod
    def fit(
        cls, image: Image, channels: slice, given: Sample, sample: Sample, found: NoiseFit,
        options: Options, pool: Pool,
    ) -> "Mender | None":  # fmt: skip
        """Return None if there is nothing to do. `sample` is the `given` one, less stripes and defects."""
        narrow = sum(
            np.count_nonzero(~each & ~holes.wider_than(~each, _WIDEST_STAND_IN))
            for each in sample.valid
            if not each.all()
        )
        painter = defect_search = None
        if options.fills or options.repair or (narrow and found.noise.sigma and options.strength):
            if options.fills:  # Scattered pixels are filled without a dictionary.
                learns = not is_scattered(~np.vstack(list(given.valid)))
            else:
                learns = int(narrow) >= _FEWEST_TO_LEARN_FOR
            painter = Painter.fit(sample, found.noise.sigma, learns, options.seed, pool)
        if options.repair:
            defect_search = _search_for(given, found).with_fixed_defects(image, channels, pool)
        if painter is None and options.destripe is None:
            return None
        return cls(channels, painter, defect_search, options.fills, options.destripe, given.saturation_levels)

    @property
    def replaces(self) -> bool:
        """Whether it replaces single values, and does not only subtract stripes."""
        return self.painter is not None

    @property
    def reach(self) -> int:
        """How far from a pixel its mending may read."""
        return (TILE + MARGIN if self.replaces else 0) + (stripes.REACH if self.destripe else 0)

    def _changes(self, image: Image, frame: Frame, counted: Region | None, tile: Region) -> _Change | None:
        """Paint a tile's defects and holes. Only those in the region `counted` go into the tally."""
        assert self.painter
        window = tile.grow(MARGIN).clip(image.bounds)
        planes, valid = image.read(frame, self.channels, window)
        if self.defect_search is None and valid.all():
            return None
        defects = np.zeros(planes.shape, bool)
        if self.defect_search:
            defects = self.defect_search.find(planes, valid, (image.bounds, window))
        missing, filled, unfilled = np.zeros_like(defects), np.zeros_like(valid), np.zeros_like(valid)
        wanted = defects.copy()
        if not valid.all():
            # Of a pixel that is missing in one channel, the others are known.
            each = range(self.channels.start, self.channels.stop)
            missing = ~np.array([image.read(frame, slice(at, at + 1), window)[1] for at in each])
            if self.fills:
                filled, unfilled = _holes_to_fill(image, frame, window, ~valid)
            wanted |= missing & (filled | ~holes.wider_than(~valid, _WIDEST_STAND_IN))
        known = ~missing & ~defects
        wanted &= _marked(tile.grow(_AROUND), window)

        inner = _marked(tile.clip(counted), window) if counted else False
        kept = defects.any(axis=0), filled, unfilled
        tally = Tally(*(int(np.count_nonzero(each & inner)) for each in kept))
        if not (wanted.any() and known.any()):
            return _Change((np.empty(0, int),) * 3, np.empty(0), np.empty(0, np.uint8), tally)
        schedule = QUICK if not filled.any() else SCATTERED if is_scattered(wanted.max(axis=0)) else THOROUGH
        values = self.painter.paint(planes, known, wanted, schedule)
        channel, row, column = np.nonzero(wanted)
        own = _marked(tile, window)[row, column]
        origins = np.where(valid | filled, PixelOrigin.REPLACEMENT, PixelOrigin.STAND_IN)[row, column]
        places = channel + self.channels.start, row + window.top, column + window.left
        return _Change(tuple(axis[own] for axis in places), values[own], origins[own], tally)


def _holes_to_fill(
    image: Image, frame: Frame, window: Region, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split the `missing` pixels of a window into those to fill and those whose holes are too wide."""
    too_wide = holes.wider_than(missing, WIDEST)
    if too_wide.any():
        # A hole ends at the image's border, so a strip along it is no wider than it looks. But one that
        # runs from border to border still needs something known within reach.
        inside_border = holes.wider_than(np.pad(missing, 1), WIDEST)[1:-1, 1:-1]
        too_wide &= inside_border | holes.wider_than(missing, 2 * WIDEST)
    if image.alpha is not None:  # What is transparent is meant to be.
        missing = missing & (
            np.asarray(image.values[*frame, image.alpha, *window.inside(image.covered)]) != 0
        )
    return missing & ~too_wide, missing & too_wide


@dataclass(frozen=True, eq=False)
class PhotositeMender(Mender):
    """Replaces a raw file's single hot photosites, which need no painter."""

    sites: photosites.Sites

    @classmethod
    def of(
        cls, channels: slice, given: Sample, found: NoiseFit, sites: photosites.Sites
    ) -> "PhotositeMender":
        return cls(channels, None, _search_for(given, found), False, None, given.saturation_levels, sites)

    @property
    def replaces(self) -> bool:
        return True

    def _changes(self, image: Image, frame: Frame, counted: Region | None, tile: Region) -> _Change | None:
        assert self.defect_search
        window = tile.grow(photosites.REACH).clip(image.bounds)
        planes, valid = image.read(frame, self.channels, window)
        (channel, row, column), values = photosites.hot_photosites(
            planes, valid, self.defect_search, self.sites
        )
        own = _marked(tile, window)[row, column]
        count = np.count_nonzero(_marked(tile.clip(counted), window)[row, column]) if counted else 0
        places = channel[own] + self.channels.start, row[own] + window.top, column[own] + window.left
        # The pixel's other planes are sound, so the noise is still measured there.
        return _Change(places, values[own], np.full(own.sum(), PixelOrigin.MEASUREMENT), Tally(int(count)))


def mend(
    menders: Sequence[Mender], image: Image, region: Region, reach: int, pool: Pool
) -> tuple[Image, Tally]:
    """Return a copy of the image that is mended within `reach` of `region`, and the tally of the region."""
    bounds, needed = image.bounds, region.grow(reach).clip(image.bounds)
    tiles = tiles_of(needed, bounds)
    if any(mender.replaces for mender in menders):
        needed = tiles[0].join(tiles[-1]).grow(MARGIN).clip(bounds)
    cut = {name: array[..., *needed.inside(image.covered)] for name, array in image.arrays.items()}
    if has_stripes := any(mender.destripe for mender in menders):
        cut["values"] = _as_floats(cut["values"])
    mended = replace(image, covered=needed, **cut)
    for mender, frame in product(menders, image.frames()):
        if mender.destripe:
            planes = np.ma.getdata(mended.values)[frame][mender.channels]
            read = partial(image.read, frame, mender.channels)
            stripes.destripe(planes, read, needed, bounds, mender.destripe, mender.saturation_levels, pool)

    own = {frame for run in image.runs() for frame in image.written_frames(run)}
    jobs = list(product([each for each in menders if each.replaces], image.frames(), tiles))

    def work(job: tuple[Mender, Frame, Region]) -> _Change | None:
        mender, frame, tile = job
        return mender._changes(mended, frame, region if frame in own else None, tile)

    changes = [(job, change) for job, change in zip(jobs, pool.map(work, jobs), strict=True) if change]
    if any(len(change.values) for _, change in changes):
        values = mended.values if has_stripes else mended.values.copy()
        origins = np.zeros(values.shape, np.uint8)
        for (mender, frame, _), change in changes:
            channel, row, column = change.places
            row, column = row - needed.top, column - needed.left
            new = change.values if values.dtype.kind == "f" else np.rint(change.values)
            np.ma.getdata(values)[frame][channel, row, column] = new
            origins[frame][mender.channels, row, column] = PixelOrigin.MEASUREMENT
            origins[frame][channel, row, column] = change.origins
        mended = replace(mended, values=values, origins=origins)
    return mended, Tally.total([change.tally for _, change in changes])


def store_mended(menders: Sequence[Mender], image: Image, frame: Frame, region: Region, copy: Any) -> None:
    """Put what was replaced or destriped into a `copy` of a frame's region, since no pipeline need follow."""
    for mender, tile in product(menders, tiles_of(region, image.bounds)):
        part, changed = tile.clip(region), np.array(bool(mender.destripe))
        if image.origins is not None:
            origins = image.origins[frame][mender.channels, *part.inside(image.covered)].min(axis=0)
            changed = changed | (origins >= PixelOrigin.REPLACEMENT)
        if changed.any():
            (planes, valid), target = image.read(frame, mender.channels, part), copy[:, *part.inside(region)]
            valid &= changed
            values = np.where(valid, planes, 0).astype(float)
            image.store(values, valid, np.ma.getdata(target), mender.channels)
            if np.ma.is_masked(target):
                target.mask[mender.channels, valid] = False


def without_stripes_and_defects(sample: Sample, sensor: Noise | None, options: Options, pool: Pool) -> Sample:
    """Rid a sample of the stripes and defects that are to be mended, which would pass for noise."""
    if options.destripe:
        image = Image.whole(sample.planes.swapaxes(0, 1), mask=sample.valid[:, None])
        floats = _as_floats(sample.planes)
        for frame, planes in zip(image.frames(), floats.swapaxes(0, 1), strict=True):
            read = partial(image.read, frame, slice(0, len(planes)))
            stripes.destripe(
                planes, read, image.bounds, image.bounds, options.destripe, sample.saturation_levels, pool
            )
        sample = replace(sample, planes=floats, value_range=sample.ends)
    if options.repair:
        defect_search = DefectSearch.rough(sample)
        if sensor:  # Only the sensor's noise model tells lone photons from defects.
            defect_search = _search_for(sample, find_noise(sample, sensor, pool)[0])
        windows = zip(sample.planes.swapaxes(0, 1), sample.valid, strict=True)
        defects = pool.map(lambda window: defect_search.find(*window).any(axis=0), windows)
        sample = replace(sample, valid=sample.valid & ~np.array(defects))
    return sample


def _search_for(sample: Sample, found: NoiseFit) -> DefectSearch:
    if not found.noise.sigma:
        return DefectSearch.rough(sample)
    return DefectSearch.of_noise(sample, found.units.stabiliser, found.noise.developed)


def _as_floats(values: np.ndarray) -> np.ndarray:
    return values.astype(np.result_type(values.dtype, np.float32))


def _marked(part: Region, window: Region) -> np.ndarray:
    """Return flags over a window that are set in `part`."""
    flags, part = np.zeros(window.shape, bool), part.clip(window)
    flags[part.inside(window)] = min(part.shape) > 0
    return flags
