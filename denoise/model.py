"""A fitted denoiser: a pipeline for each group of channels."""

import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.execute.blocks import Block, as_dask_array
from denoise.execute.pool import Pool, side_by_side, worker_count
from denoise.execute.tiles import TILE
from denoise.image.color import CHANNELS_IN_WORDS
from denoise.image.image import Estimate, Image
from denoise.image.layout import Layout, as_array
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.noise.model import NoiseModel
from denoise.notices import InputError, Notice, Option, Progress, no_progress, warn
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.likeness import Likeness, compare_frames
from denoise.steps.measuring import ROUNDING, find_noise, suffers_from_rounding
from denoise.steps.mending import Mender, PhotositeMender, Tally, mend, store_mended, without_flaws
from denoise.steps.noise_map import NoiseMap
from denoise.steps.photosites import Sites, without_hot_photosites
from denoise.steps.sampling import take_sample
from denoise.steps.tubes import Joining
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
    joint_axis: int | None = None
    """The axis of frames along which they help each other, counted from the last, which is -1."""
    could_join: bool = False
    """Whether frames that are denoised separately were found to be alike."""
    menders: tuple[Mender, ...] = ()
    """One for each group of channels that has stripes, defects or holes to mend."""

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
        source = self.joined(source)
        region = source.bounds if crop is None else _checked_crop(crop, source.bounds)
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if dtype != array.dtype and dtype.kind != "f":
            raise ValueError(f"dtype must be a float type or the image's own, not {dtype}")
        warn(() if dtype.kind == "f" else self.rounding_notices)
        work = Denoising(self.pipelines, dtype, workers, self.menders)
        if is_lazy(source.values):
            return self._run(work, source, region)
        report = partial(progress or no_progress, "denoising")
        planes, tally = Block((), region, source).run(Counting(**vars(work)), report)
        warn(tally.notices)
        return self.layout.as_given(planes).astype(dtype, order="C", copy=False)

    def joined(self, image: Image) -> Image:
        """The image with this model's joint axis, if it has that many axes of frames."""
        axis = -1 if self.joint_axis is None else len(image.frame_shape) + self.joint_axis
        return replace(image, joint_axis=axis if axis >= 0 and image.frame_shape[axis] > 1 else None)

    def noise_map(
        self, image: ArrayLike, *, mask: ArrayLike | None = None, workers: int | None = None
    ) -> Any:
        """The noise's deviation at each pixel, in the image's shape and units. It is 0 for alpha."""
        array = as_array(image)
        source = self.layout.image(array, mask, self.sigma)
        work = _Mapping(self.maps, np.result_type(array.dtype, np.float32), workers)
        return self._run(work, source, source.bounds)

    def defects(self, image: ArrayLike, *, mask: ArrayLike | None = None, workers: int | None = None) -> Any:
        """True at the pixels that `repair` replaces, in the image's shape and in all of their channels."""
        menders = tuple(replace(each, fills=False) for each in self.menders if each.detector)
        if not menders:
            raise InputError("this model looks for no defects; fit one with ", Option("repair", True))
        source = self.layout.image(as_array(image), mask)
        return self._run(_Marking((), np.dtype(bool), workers, menders), source, source.bounds)

    def _run(self, work: "Denoising", source: Image, region: Region) -> Any:
        if is_lazy(source.values):
            planes = as_dask_array(replace(work, workers=worker_count(work.workers or 1)), source, work.dtype)
            return self.layout.as_given(planes[..., *region.slices])
        planes = Block((), region, source).run(work)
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
    menders: tuple[Mender, ...] = ()

    def reach(self, image: Image) -> int:
        return self._denoising_reach(image) + max((each.reach for each in self.menders), default=0)

    def _denoising_reach(self, image: Image) -> int:
        return max((each.reach(image) for each in self.pipelines), default=0)

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> Any:
        return self._planes_and_tally(image, region, progress)[0]

    def _planes_and_tally(
        self, image: Image, region: Region, progress: Callable[[float], None]
    ) -> tuple[np.ndarray, Tally]:
        """The result has no frames that `image` holds only as context."""
        result, runs = self._blank(image.values[..., *region.inside(image.covered)]), list(image.runs())
        frames, tally = np.ma.getdata(result), Tally()
        if self.menders:
            with Pool(self.workers) as pool:
                image, tally = mend(self.menders, image, region, self._denoising_reach(image), pool)
            for frame in image.frames():
                store_mended(self.menders, image, frame, region, result[frame])
        chains = (
            each.tasks(image, run, region, [frames[at] for at in run.frames[run.own]])
            for run in runs
            for each in self.pipelines
        )
        with Pool(self.workers) as pool:
            # A run of small frames has too few tiles to keep many threads busy.
            abreast = min(
                pool.workers * math.prod(TILE) // (2 * math.prod(region.shape)) + 1, pool.workers, 8
            )
            tasks = side_by_side(chains, abreast if len(runs[0].frames) > 1 else 1)
            pool.run(tasks, lambda done: progress(round(done / len(runs) / len(self.pipelines), 6)))
        return result[*[slice(None)] * (image.joint_axis or 0), image.own] if image.own else result, tally

    def _blank(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype)


class Counting(Denoising):
    """Gives the `Tally` of what it mended beside the planes."""

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> Any:
        return self._planes_and_tally(image, region, progress)


class _Marking(Denoising):
    """Flags at the replaced pixels, in place of their values."""

    def __call__(self, image: Image, region: Region, progress: Callable[[float], None]) -> Any:
        with Pool(self.workers) as pool:
            image = mend(self.menders, image, region, 0, pool)[0]
        kinds = np.broadcast_to(0, image.values.shape) if image.estimates is None else image.estimates
        flags = kinds[..., *region.inside(image.covered)] == Estimate.REPLACEMENT
        for group in (flags[..., each.channels, :, :] for each in self.menders):
            group |= group.any(axis=-3, keepdims=True)
        return flags


class _Mapping(Denoising):
    """Noise maps in place of pipelines, for an image whose frames are separate."""

    def _blank(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(values.shape, self.dtype)


def fit_model(
    image: Image, layout: Layout, options: Options, progress: Progress,
    noise: NoiseModel | None = None, sites: Sites = (),
) -> Model:  # fmt: skip
    """Fit the channels in the groups of `layout`. Given a sensor's `sites`, its hot ones are repaired."""
    as_preset(options.preset)  # A wrong name is refused even where nothing needs denoising.
    if options.fills and not (image.mask is None or is_lazy(image.mask) or image.mask.any()):
        remedy = "make ", Option("mask"), " true where pixels are valid"
        raise InputError("every pixel is missing, so there is nothing to paint from; ", *remedy)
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

    menders: list[Mender] = []
    noises, maps, pipelines, notices, rounding = [], [], [], [], []
    with Pool(options.workers) as pool:
        for index, channels in enumerate(groups):

            def report(fraction: float, done: int = index) -> None:
                progress("learning", (done + fraction) / len(groups))

            report(0)
            given = take_sample(image, channels, options.seed)
            sample = without_flaws(given, sensor, options, pool)
            sample = without_hot_photosites(sample, sites[channels]) if sites else sample
            # Beside others, a channel that is empty needs no notice.
            sigma = 0 if is_split and sample.is_constant else options.sigma
            found, doubts = find_noise(sample, noise.parts[index] if noise else sensor or sigma, pool)
            noises.append(found.noise)
            menders += filter(None, [Mender.fit(image, channels, given, sample, found, options, pool)])
            # That an image without noise is left unchanged would not be true of one that is mended.
            notices += doubts if found.noise.sigma or not options.mends else []
            if not found.noise.sigma:
                continue
            menders += [PhotositeMender.of(channels, given, found, sites[channels])] if sites else []
            is_declared = not (found.reader or noise)
            maps.append(
                NoiseMap(channels, found.noise, NoiseUnits(found.stabiliser), found.reader, is_declared)
            )
            if strengths_of(options, width).any():
                factors = maps[-1].of_sample(sample, found.variances)
                pipelines.append(Pipeline.fit(maps[-1], sample, factors, options, pool, report))
                rounding += [ROUNDING] * suffers_from_rounding(given)
    told = tuple(notices), tuple(rounding[:1])
    model = Model(
        NoiseModel(tuple(noises)),
        layout,
        tuple(pipelines),
        image.value_range,
        *told,
        tuple(maps),
        menders=tuple(menders),
    )
    return _with_frames(model, image, options) if pipelines and options.frames != "separate" else model


def _with_frames(model: Model, image: Image, options: Options) -> Model:
    """Decide along which axis frames help each other, unless the image says so, and how."""
    long = [axis for axis, count in enumerate(image.frame_shape) if count > 1]
    depth = image.depth_axis if image.depth_axis in long else None
    other = max((axis for axis in long if axis != depth), default=None)

    @cache
    def likeness(pipeline: Pipeline, axis: int) -> Likeness:
        return compare_frames(image, axis, pipeline.noise_map, pipeline.tuning, options.seed)

    axis = depth if image.joint_axis is None else image.joint_axis
    if other is not None and image.joint_axis is None:
        if options.frames == "auto" and depth is None:
            return replace(model, could_join=likeness(model.pipelines[0], other).is_alike)
        # Repeats of a slice tell more about it than its neighbours do, if there are a few.
        if options.frames == "joint" and (
            depth is None or (image.frame_shape[other] > 3 and likeness(model.pipelines[0], other).is_alike)
        ):
            axis = other
    if axis is None:
        return model
    pipelines = []
    for pipeline in model.pipelines:
        found, preset = likeness(pipeline, axis), pipeline.tuning.preset
        # Files often call any stack a volume, and the settings for one would link unrelated pictures.
        recipe = preset.slices if axis == depth and found.is_alike else preset.repeats
        pipelines.append(replace(pipeline, joining=Joining(found.suited(recipe), found.echoes)))
    return replace(model, pipelines=tuple(pipelines), joint_axis=axis - len(image.frame_shape))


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
        held, needed = CHANNELS_IN_WORDS[dictionary.channels], CHANNELS_IN_WORDS[channels]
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
