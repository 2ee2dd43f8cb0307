"""What can be done to a block of an image: denoise it, map its noise, or mark its defects.

`denoise.execute.blocks` runs these in memory, from disk, on a cluster or as a Dask array. Each gives the
planes of a region, and a `Tally` of what was mended there.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from denoise.execute.pool import Pool, Task, side_by_side
from denoise.execute.stages import reach_of, tasks
from denoise.execute.tiles import TILE, Load
from denoise.image import holes
from denoise.image.image import Image, PixelOrigin
from denoise.image.region import Region
from denoise.image.runs import Run
from denoise.mending.mender import Mender, Tally, mend, store_mended
from denoise.noise.cells import BLOCK, CELL
from denoise.noise.map import NoiseMap
from denoise.pipeline import Pipeline
from denoise.steps.finishing import DITHER_BLOCK

Progress = Callable[[float], None]
_MOST_RUNS_AT_ONCE = 8
_STAGE_REACHES: WeakKeyDictionary[Pipeline, dict[int, int]] = WeakKeyDictionary()


@dataclass(frozen=True)
class DenoiseBlock:
    """Mends and denoises. Channels that have no pipeline are copied."""

    pipelines: tuple[Pipeline, ...]
    menders: tuple[Mender, ...]
    dtype: np.dtype
    workers: int | None
    reads_lazily: ClassVar[bool] = False

    def reach(self, image: Image) -> int:
        return self._denoising_reach(image) + _mending_reach(self.menders)

    def _denoising_reach(self, image: Image) -> int:
        return max((_reach(pipeline, image) for pipeline in self.pipelines), default=0)

    def mended(self, image: Image, region: Region, pool: Pool) -> tuple[np.ndarray, Image, Tally]:
        """A mended copy of the region for the result, and the image mended as far as denoising will read."""
        result, tally = image.values[..., *region.inside(image.covered)].astype(self.dtype), Tally()
        if self.menders:
            image, tally = mend(self.menders, image, region, self._denoising_reach(image), pool)
            for frame in image.frames():
                store_mended(self.menders, image, frame, region, result[frame])
        return result, image, tally

    def __call__(self, image: Image, region: Region, progress: Progress) -> tuple[np.ndarray, Tally]:
        with Pool(self.workers) as pool:
            result, image, tally = self.mended(image, region, pool)
            frames, runs = np.ma.getdata(result), list(image.runs())
            chains = (
                _tasks(pipeline, image, run, region, [frames[at] for at in run.frames[run.written]])
                for run in runs
                for pipeline in self.pipelines
            )
            at_once = _runs_at_once(region, pool.workers) if len(runs[0].frames) > 1 else 1
            count = len(runs) * len(self.pipelines)
            pool.run(side_by_side(chains, at_once), lambda done: progress(round(1e6 * done / count) / 1e6))
        return image.without_context(result), tally


@dataclass(frozen=True)
class MapNoiseBlock:
    """Gives the noise's standard deviation at each pixel, and 0 in channels that have no map."""

    maps: tuple[NoiseMap, ...]
    dtype: np.dtype
    workers: int | None
    reads_lazily: ClassVar[bool] = False

    def reach(self, image: Image) -> int:
        return max((each.reach(image) for each in self.maps), default=0)

    def __call__(self, image: Image, region: Region, progress: Progress) -> tuple[np.ndarray, Tally]:
        result = np.zeros((*image.values.shape[:-2], *region.shape), self.dtype)
        chains = (each.tasks(image, at, region, result[at]) for at in image.frames() for each in self.maps)
        with Pool(self.workers) as pool:
            pool.run(side_by_side(chains, 1), lambda done: None)
        return result, Tally()


@dataclass(frozen=True)
class MarkDefectsBlock:
    """Gives flags at the pixels that the menders replace, in all channels of their group."""

    menders: tuple[Mender, ...]
    workers: int | None
    reads_lazily: ClassVar[bool] = False
    dtype = np.dtype(bool)

    def reach(self, image: Image) -> int:
        return _mending_reach(self.menders)

    def __call__(self, image: Image, region: Region, progress: Progress) -> tuple[np.ndarray, Tally]:
        with Pool(self.workers) as pool:
            image, tally = mend(self.menders, image, region, 0, pool)
        origins = np.broadcast_to(0, image.values.shape) if image.origins is None else image.origins
        flags = origins[..., *region.inside(image.covered)] == PixelOrigin.REPLACEMENT
        for group in (flags[..., each.channels, :, :] for each in self.menders):
            group |= group.any(axis=-3, keepdims=True)
        return flags, tally


def _tasks(
    pipeline: Pipeline, image: Image, run: Run, region: Region, results: list[np.ndarray]
) -> Iterator[Task]:
    """The tasks that denoise `region` of the frames that a run writes, each into its entry of `results`."""

    def deliver(tile: Region, planes: np.ndarray) -> None:
        for index, (frame, result) in enumerate(zip(run.frames[run.written], results, strict=True)):
            pipeline.finishing.store(planes[index :: len(results)], image, frame, tile, result, region)

    whole = region.aligned(DITHER_BLOCK).clip(image.bounds)
    return tasks(pipeline.stages(image, run), whole, deliver, Load(len(run.frames), pipeline.tuning.channels))


def _runs_at_once(region: Region, workers: int) -> int:
    """A run of small frames has too few tiles to keep many threads busy, so several run side by side."""
    return min(workers * math.prod(TILE) // (2 * math.prod(region.shape)) + 1, workers, _MOST_RUNS_AT_ONCE)


def _reach(pipeline: Pipeline, image: Image) -> int:
    """How far from a pixel the pipeline may read such an image."""
    known, frames = _STAGE_REACHES.setdefault(pipeline, {}), 1 if image.joint_axis is None else 2
    if frames not in known:
        # The stages are traced on an image so vast that no margin meets its border.
        vast = Image.whole(np.broadcast_to(np.uint8(0), (frames, 1, 2**21, 2**21)))
        stages = pipeline.stages(vast, Run(tuple(vast.frames())))
        period = max(2**pipeline.tuning.recipe.scales, BLOCK)
        known[frames] = holes.REACH + DITHER_BLOCK + CELL + reach_of(stages, period)
    # A frame is mirrored where it does not cover the canvas, so it may be read twice as far away.
    own = max(known[frames], DITHER_BLOCK + pipeline.finishing.reach, pipeline.noise_map.reach(image))
    return own + 2 * image.widest_shift


def _mending_reach(menders: tuple[Mender, ...]) -> int:
    return max((each.reach for each in menders), default=0)
