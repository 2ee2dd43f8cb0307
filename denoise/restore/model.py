"""A fitted denoiser, and how it is applied to an array."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.noise.model import NoiseModel
from denoise.parallel.pool import Pool, Task, worker_count
from denoise.parallel.simd import zeros
from denoise.parallel.stages import tasks
from denoise.parallel.tiles import Box
from denoise.restore.layout import Layout, Pixels, as_image, is_lazy
from denoise.restore.pipeline import Pipeline
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration

Progress = Callable[[str, float], None]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A noise model and a dictionary, ready for any image of the same kind. `fit` makes one.

    It is small, immutable and picklable.
    """

    noise: NoiseModel
    layout: Layout
    pipelines: tuple[Pipeline | None, ...]
    """One for each group of channels; None where there is nothing to remove."""
    value_range: tuple[float, float] | None

    @property
    def dictionary(self) -> Dictionary | None:
        """The atoms, of the first denoised channel if they are independent. None if nothing is denoised."""
        return next((pipeline.dictionary for pipeline in self.pipelines if pipeline), None)

    @property
    def history(self) -> tuple[Iteration, ...]:
        """For each iteration of K-SVD, the `error` in noise deviations and the `atoms_per_signal`."""
        return next((pipeline.history for pipeline in self.pipelines if pipeline), ())

    def __repr__(self) -> str:
        return f"<Model: {self.noise}; {self.dictionary}>"

    def apply(
        self,
        image: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        crop: tuple[int, int, int, int] | None = None,
        dtype: DTypeLike | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Denoise an image whose channels are those of the fitted one. Its size and frames may differ.

        Parameters
        ----------
        image, mask, workers, progress
            As for `denoise`. A Dask array gives a lazy one, whose tasks use `workers` threads, or 1.
        crop : (x, y, width, height), optional
            Return only this region, with the very pixels that a full run gives.
        dtype : dtype, optional
            The result's type, by default the image's. A float type keeps the units and does not round.
        """
        array = as_image(image)
        pixels = Pixels.of(array, mask, self.layout)
        region = pixels.bounds if crop is None else _crop_box(crop, pixels.bounds)
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if dtype != array.dtype and dtype.kind != "f":
            raise ValueError(f"dtype must be a float type or the image's own, not {dtype}")
        if is_lazy(array):
            from denoise.restore.lazy import apply_lazily  # Dask is optional.

            return self.layout.as_given(
                apply_lazily(self, pixels, dtype, worker_count(workers or 1))[..., *region.slices]
            )
        result = self.layout.as_given(pixels.values[..., *region.slices]).astype(dtype, order="C")
        self.denoise_into(self.layout.planes_first(np.ma.getdata(result)), pixels, region, workers, progress)
        return result

    def denoise_into(
        self, result: np.ndarray, pixels: Pixels, region: Box, workers: int | None, progress: Progress | None
    ) -> None:
        """Overwrite the valid pixels of `result`, which starts as a copy of `region` with planes first."""
        parts = [
            (group, pipeline)
            for group, pipeline in zip(self.layout.groups, self.pipelines, strict=True)
            if pipeline
        ]
        total = math.prod(pixels.frame_shape) * len(parts)

        def all_tasks() -> Iterator[Task]:
            for frame in pixels.frames():
                for group, pipeline in parts:
                    read = partial(pixels.read, frame, group)
                    deliver = partial(self._deliver, pipeline, read, result[frame][group], region)
                    yield from tasks(pipeline.stages(read, pixels.bounds), region, deliver)

        def report(done: float) -> None:
            if progress:
                progress("denoising", round(done / total, 6))

        with Pool(workers) as pool:
            pool.run(all_tasks(), report)

    def _deliver(
        self,
        pipeline: Pipeline,
        read: Callable[..., Any],
        result: np.ndarray,
        region: Box,
        box: Box,
        planes: np.ndarray,
    ) -> None:
        values = pipeline.to_pixels(planes)
        if result.dtype.kind != "f":
            limits = np.iinfo(result.dtype)
            low, high = self.value_range or (limits.min, limits.max)
            # As a float, the largest 64-bit integer would round up and overflow.
            top = limits.max if limits.bits < 64 else np.nextafter(limits.max, 0)
            np.rint(values.clip(max(low, limits.min), min(high, top), out=values), out=values)
        valid = pipeline.in_reach(*read(box))
        np.copyto(result[:, *box.inside(region)], values, casting="unsafe", where=bool(valid.all()) or valid)

    def count_atoms(self, image: ArrayLike, corners: ArrayLike) -> np.ndarray:
        """How many atoms code the patches of a single frame whose top left (row, column) are `corners`."""
        pixels, positions = Pixels.of(as_image(image), None, self.layout), np.asarray(corners).reshape(-1, 2)
        group, pipeline = next(
            (pair for pair in zip(self.layout.groups, self.pipelines, strict=True) if pair[1]), (None, None)
        )
        if group is None or pipeline is None or not len(positions):
            return np.zeros(len(positions), np.int32)
        coder = pipeline.coders[0]
        size = coder.whitener.size
        rows, columns = (
            np.add.outer(positions[:, axis], np.arange(size)).clip(0, length - 1)
            for axis, length in enumerate(pixels.bounds.shape)
        )
        planes = np.asarray(pixels.values)[group, rows[:, :, None], columns[:, None, :]].reshape(
            -1, len(rows) * size, size
        )
        column_of_patches = zeros(planes.shape)
        column_of_patches[:] = pipeline.from_pixels(
            planes, pipeline.in_reach(planes, np.isfinite(planes).all(axis=0))
        )
        signals, _ = coder.whitener.extract(column_of_patches, np.arange(len(rows), dtype=np.int32) * size**2)
        return coder.coder.encode(signals).counts


def _crop_box(crop: tuple[int, int, int, int], bounds: Box) -> Box:
    x, y, width, height = map(operator.index, crop)
    box = Box(y, x, y + height, x + width)
    if min(width, height) < 1 or box.clip(bounds) != box:
        raise ValueError(
            f"crop {x},{y},{width},{height} must be x, y, width, height "
            f"inside the {bounds.right}×{bounds.bottom} image"
        )
    return box
