"""A fitted denoiser: a pipeline for each group of channels."""

import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.execute.blocks import Block, as_dask_array
from denoise.execute.pool import Pool, worker_count
from denoise.image.image import Image
from denoise.image.layout import Layout, as_array
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.noise.model import NoiseModel
from denoise.notices import Notice, Progress, no_progress, warn
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.measuring import ROUNDING, find_noise, suffers_from_rounding
from denoise.steps.noise_map import NoiseMap
from denoise.steps.sampling import take_sample
from denoise.steps.tuning import strengths_of
from denoise.steps.units import NoiseUnits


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
    rounding_notices: tuple[Notice, ...] = ()
    """The same, if the result is to be integers."""
    maps: tuple[NoiseMap, ...] = ()
    """One for each group of channels that has noise."""
    sigma: Any = None
    """Each pixel's deviation, if it was declared so. The model then serves only images of that shape."""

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
        source = self.layout.image(array, mask, self.sigma, value_range=self.value_range)
        region = source.bounds if crop is None else _checked_crop(crop, source.bounds)
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if dtype != array.dtype and dtype.kind != "f":
            raise ValueError(f"dtype must be a float type or the image's own, not {dtype}")
        warn(() if dtype.kind == "f" else self.rounding_notices)
        return self._run(Denoising(self.pipelines, dtype, workers), source, region, progress or no_progress)

    def noise_map(
        self, image: ArrayLike, *, mask: ArrayLike | None = None, workers: int | None = None
    ) -> Any:
        """The noise's deviation at each pixel, in the image's shape and units. It is 0 for alpha."""
        array = as_array(image)
        source = self.layout.image(array, mask, self.sigma)
        work = _Mapping(self.maps, np.result_type(array.dtype, np.float32), workers)
        return self._run(work, source, source.bounds, no_progress)

    def _run(self, work: "Denoising", source: Image, region: Region, progress: Progress) -> Any:
        if is_lazy(source.values):
            planes = as_dask_array(replace(work, workers=worker_count(work.workers or 1)), source, work.dtype)
            return self.layout.as_given(planes[..., *region.slices])
        planes = Block((), region, source).run(work, lambda done: progress("denoising", done))
        return self.layout.as_given(planes).astype(work.dtype, order="C", copy=False)

    def count_atoms(self, image: ArrayLike, corners: ArrayLike) -> np.ndarray:
        """How many atoms code the patches of a single frame whose top left (row, column) are `corners`.

        The noise is taken to be the same everywhere.
        """
        source, positions = self.layout.image(as_array(image)), np.asarray(corners).reshape(-1, 2)
        if not self.pipelines or not len(positions):
            return np.zeros(len(positions), np.int32)
        pipeline = self.pipelines[0]
        coder, units = pipeline.coders[0], pipeline.noise_map.units
        rows, columns = (
            np.add.outer(positions[:, axis], np.arange(coder.size)).clip(0, length - 1)
            for axis, length in enumerate(source.bounds.shape)
        )
        patches = np.asarray(source.values)[
            pipeline.noise_map.channels, rows[:, :, None], columns[:, None, :]
        ]
        stacked = patches.reshape(len(patches), -1, coder.size)
        planes = units.from_pixels(
            stacked, units.stabiliser.resolves(stacked, np.isfinite(stacked).all(axis=0))
        )
        local = np.ones((len(rows), len(planes)), np.float32)
        return coder.encode(planes, np.arange(len(rows), dtype=np.int32) * coder.size**2, local)[0].counts


@dataclass(frozen=True)
class Denoising:
    """Pipelines as the work of a block. Channels that none of them has are copied."""

    pipelines: tuple[Pipeline, ...] | tuple[NoiseMap, ...]
    dtype: np.dtype
    workers: int | None

    def reach(self, bounds: Region) -> int:
        return max((pipeline.reach(bounds) for pipeline in self.pipelines), default=0)

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> np.ndarray:
        result = self._blank(image.values[..., *region.inside(image.covered)])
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

    def _blank(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype)


class _Mapping(Denoising):
    """Noise maps in place of pipelines."""

    def _blank(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(values.shape, self.dtype)


def fit_model(
    image: Image, layout: Layout, options: Options, progress: Progress, noise: NoiseModel | None = None
) -> Model:
    """Fit the channels in the groups of `layout`."""
    as_preset(options.preset)  # A wrong name is refused even where nothing needs denoising.
    if options.gain is not None:
        noise = NoiseModel.from_sensor(
            gain=options.gain, offset=options.offset or 0, read_noise=options.read_noise or 0
        )
    sensor = noise.parts[0] if noise and noise.parts[0].is_sensor else None
    noise = None if sensor else noise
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

    noises, maps, pipelines, notices, rounding = [], [], [], [], []
    with Pool(options.workers) as pool:
        for index, channels in enumerate(groups):

            def report(fraction: float, done: int = index) -> None:
                progress("learning", (done + fraction) / len(groups))

            report(0)
            sample = take_sample(image, channels, options.seed)
            # Beside others, a channel that is empty needs no notice.
            sigma = 0 if is_split and sample.is_constant else options.sigma
            found, doubts = find_noise(sample, noise.parts[index] if noise else sensor or sigma, pool)
            noises.append(found.noise)
            notices += doubts
            if not found.noise.sigma:
                continue
            maps.append(NoiseMap(channels, found.noise, NoiseUnits(found.stabiliser), found.reader))
            if strengths_of(options, width).any():
                factors = maps[-1].of_sample(sample, found.variances)
                pipelines.append(Pipeline.fit(maps[-1], sample, factors, options, pool, report))
                rounding += [ROUNDING] * suffers_from_rounding(sample)
    told = tuple(notices), tuple(rounding[:1])
    return Model(NoiseModel(tuple(noises)), layout, tuple(pipelines), image.value_range, *told, tuple(maps))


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
