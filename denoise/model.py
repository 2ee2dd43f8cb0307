"""A fitted denoiser: a pipeline for each group of channels."""

import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.execute.blocks import as_dask_array
from denoise.execute.pool import Pool, worker_count
from denoise.image.image import Image
from denoise.image.layout import Layout, as_array
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.noise.model import NoiseModel
from denoise.notices import Notice, Progress, no_progress
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.measuring import find_noise, picture_span
from denoise.steps.sampling import take_sample


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A noise model and a dictionary, ready for any image of the same kind. `fit` makes one.

    It is small, immutable and picklable.
    """

    noise: NoiseModel
    layout: Layout
    pipelines: tuple[Pipeline, ...]
    """One for each group of channels that has something to remove."""
    value_range: tuple[float, float] | None
    notices: tuple[Notice, ...] = ()
    """What the fit has to tell the user."""

    @property
    def dictionary(self) -> Dictionary | None:
        """The atoms, of the first denoised channel if they are independent. None if nothing is denoised."""
        return self.pipelines[0].dictionary if self.pipelines else None

    @property
    def history(self) -> tuple[Iteration, ...]:
        """For each iteration of K-SVD, the `error` in noise deviations and the `atoms_per_signal`."""
        return self.pipelines[0].history if self.pipelines else ()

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
        array = as_array(image)
        source = self.layout.image(array, mask, value_range=self.value_range)
        region = source.bounds if crop is None else _checked_crop(crop, source.bounds)
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if dtype != array.dtype and dtype.kind != "f":
            raise ValueError(f"dtype must be a float type or the image's own, not {dtype}")
        if is_lazy(array):
            planes = as_dask_array(
                Denoising(self.pipelines, dtype, worker_count(workers or 1)), source, dtype
            )
            return self.layout.as_given(planes[..., *region.slices])
        report = progress or no_progress
        planes = Denoising(self.pipelines, dtype, workers)(
            source, region, lambda done: report("denoising", done)
        )
        return self.layout.as_given(planes).astype(dtype, order="C", copy=False)

    def count_atoms(self, image: ArrayLike, corners: ArrayLike) -> np.ndarray:
        """How many atoms code the patches of a single frame whose top left (row, column) are `corners`."""
        source, positions = self.layout.image(as_array(image)), np.asarray(corners).reshape(-1, 2)
        if not self.pipelines or not len(positions):
            return np.zeros(len(positions), np.int32)
        pipeline = self.pipelines[0]
        coder, units = pipeline.coders[0], pipeline.units
        rows, columns = (
            np.add.outer(positions[:, axis], np.arange(coder.size)).clip(0, length - 1)
            for axis, length in enumerate(source.bounds.shape)
        )
        patches = np.asarray(source.values)[pipeline.channels, rows[:, :, None], columns[:, None, :]]
        stacked = patches.reshape(len(patches), -1, coder.size)
        planes = units.from_pixels(stacked, units.usable(stacked, np.isfinite(stacked).all(axis=0)))
        return coder.encode(planes, np.arange(len(rows), dtype=np.int32) * coder.size**2)[0].counts


@dataclass(frozen=True)
class Denoising:
    """Pipelines as the work of a block. Channels that none of them has are copied."""

    pipelines: tuple[Pipeline, ...]
    dtype: np.dtype
    workers: int | None

    @property
    def reach(self) -> int:
        return max((pipeline.reach for pipeline in self.pipelines), default=0)

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> np.ndarray:
        result = image.values[..., *region.inside(image.covered)].astype(self.dtype)
        tasks = (
            task
            for frame in image.frames()
            for pipeline in self.pipelines
            for task in pipeline.tasks(image, frame, region, np.ma.getdata(result)[frame])
        )
        total = math.prod(image.frame_shape) * len(self.pipelines)
        with Pool(self.workers) as pool:
            pool.run(tasks, lambda done: progress(round(done / total, 6)))
        return result


def fit_model(
    image: Image, layout: Layout, options: Options, progress: Progress, noise: NoiseModel | None = None
) -> Model:
    """Fit the channels in the groups of `layout`."""
    as_preset(options.preset)  # A wrong name is refused even where nothing needs denoising.
    is_split = options.dictionary is None and _are_separate_measurements(image, layout, noise, options.seed)
    if is_split:
        layout = replace(layout, groups=tuple(slice(index, index + 1) for index in range(3)))
    groups = layout.groups
    width = groups[0].stop - groups[0].start
    if options.dictionary is not None:
        options = replace(options, dictionary=_as_dictionary(options.dictionary, width))
    if noise is not None and [len(part.spectrum) for part in noise.parts] != [width] * len(groups):
        raise ValueError(
            f"the noise model is for other channels ({', '.join(noise.channel_names)}); "
            "estimate it on an image of this kind"
        )

    noises, pipelines, notices = [], [], []
    with Pool(options.workers) as pool:
        for index, channels in enumerate(groups):

            def report(fraction: float, done: int = index) -> None:
                progress("learning", (done + fraction) / len(groups))

            report(0)
            sample = take_sample(image, channels, options.seed)
            span = picture_span(sample, image.value_range)
            # Beside others, a channel that is empty needs no notice.
            sigma = 0 if is_split and sample.is_constant else options.sigma
            found, doubts = (noise.parts[index], []) if noise else find_noise(sample, sigma, span)
            noises.append(found)
            notices += doubts
            if found.sigma and options.strength:
                pipelines.append(Pipeline.fit(channels, sample, found, span, options, pool, report))
    return Model(NoiseModel(tuple(noises)), layout, tuple(pipelines), image.value_range, tuple(notices))


def _are_separate_measurements(image: Image, layout: Layout, noise: NoiseModel | None, seed: int) -> bool:
    """Whether an RGB image holds stains and not colours, so that mixing its channels would make them leak."""
    if layout.groups != (slice(0, 3),):
        return False
    return len(noise.parts) == 3 if noise else take_sample(image, slice(0, 3), seed).has_idle_channel


def _as_dictionary(dictionary: Dictionary | str | os.PathLike[str], channels: int) -> Dictionary:
    if isinstance(dictionary, str | os.PathLike):
        dictionary = Dictionary.load(dictionary)
    if not isinstance(dictionary, Dictionary):
        raise ValueError(
            f"dictionary must be a Dictionary or a path, not {type(dictionary).__name__}; "
            "give atoms their patch shape, as in Dictionary(ksvd.components_, (8, 8))"
        )
    if dictionary.channels != channels:
        held, needed = ("colour", "grey") if channels == 1 else ("grey", "colour")
        raise ValueError(
            f"the dictionary is for {held} images, but this one is {needed}; learn one from {needed} images"
        )
    return dictionary


def _checked_crop(crop: tuple[int, int, int, int], bounds: Region) -> Region:
    region = Region.from_crop(*map(operator.index, crop))
    if min(region.shape) < 1 or region.clip(bounds) != region:
        raise ValueError(
            f"crop {','.join(map(str, crop))} must be x, y, width, height "
            f"inside the {bounds.right}×{bounds.bottom} image"
        )
    return region
