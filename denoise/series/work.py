"""The low-rank step as the work on a block of an image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.mending.mender import Mender, Tally, mend
from denoise.series.low_rank import LowRank, Series
from denoise.work import DenoiseBlock


@dataclass(frozen=True)
class SeriesBlock:
    """Mends, and denoises along the image's `series_axis`. Channels that have no step are copied."""

    steps: tuple[LowRank, ...]
    menders: tuple[Mender, ...]
    dtype: np.dtype
    workers: int | None
    reads_lazily: ClassVar[bool] = True
    """A block's margin in hundreds of bands would not fit in memory, so it is read a piece at a time."""

    def reach(self, image: Image) -> int:
        return max(step.reach(image) for step in self.steps) + self._mending.reach(image)

    @property
    def _mending(self) -> DenoiseBlock:
        return DenoiseBlock((), self.menders, self.dtype, self.workers)

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> tuple[Any, Tally]:
        # The copy keeps its context until the end, so that the series' frames index it.
        near = image.loaded(region.grow(self._mending.reach(image)), self.workers)
        with Pool(self.workers) as pool:
            result, _, tally = self._mending.mended(near, region, pool)
            del near, _
            frames = np.ma.getdata(result)
            frames = frames[..., None, :, :] if image.has_series_in_channels else frames
            load, whole = partial(self._load, image, pool), image.with_series_in_frames()
            jobs = [(run, step) for run in whole.runs() for step in self.steps]
            for done, (run, step) in enumerate(jobs):
                series = Series(
                    load, image.bounds, whole.series_frames(run), run.written, step.finishing, pool
                )

                def report(share: float, done: int = done) -> None:
                    progress((done + share) / len(jobs))

                step.store(series, region, frames, report)
        return image.without_context(result), tally

    def _load(self, image: Image, pool: Pool, region: Region) -> Image:
        region = region.clip(image.bounds)
        image = image.loaded(region.grow(self._mending.reach(image)), self.workers)
        if self.menders:
            image = mend(self.menders, image, region, 0, pool)[0]
        return image.with_series_in_frames()
