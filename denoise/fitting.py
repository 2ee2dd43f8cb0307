"""The fit, for arrays and files alike: a bounded, seeded sample -> its noise -> a K-SVD dictionary."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from denoise.denoiser import Denoiser
from denoise.execute.pool import Pool
from denoise.frames.choice import choose_joint_axis
from denoise.image.color import PlaneKind
from denoise.image.image import Image
from denoise.image.lazy import is_lazy
from denoise.learning.from_sample import learn_from_sample
from denoise.mending.mender import Mender, PhotositeMender, without_stripes_and_defects
from denoise.mending.photosites import Sites, without_hot_photosites
from denoise.noise.declared import find_noise
from denoise.noise.fit import NoiseFit
from denoise.noise.map import NoiseMap
from denoise.noise.model import Noise, NoiseModel
from denoise.noise.sample import Sample
from denoise.noise.sampling import take_sample
from denoise.noise.transfer import transfer
from denoise.notices import InputError, Notice, Option, Progress
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.steps.bias import Biases
from denoise.steps.finishing import Finishing, needs_dither
from denoise.steps.rician import complex_sigma
from denoise.steps.tuning import Tuning, strengths_of

Group = tuple[Image, slice]
"""An image, and some of its channels that are denoised together."""


def fit_groups(
    groups: Sequence[Group], options: Options, progress: Callable[[int, float], None],
    notify: Callable[[Notice], None], *, sites: Sites = (), trusts_profile: bool = False,
) -> list[Denoiser]:  # fmt: skip
    """A denoiser for each group. `progress` hears the group's index and the share of its fit that is done.

    Given a sensor's `sites`, its hot photosites are repaired. A noise profile is compared with the image's
    own noise, unless the caller `trusts_profile` and the two have the same units.
    """
    options = _with_files_read(options)
    for group in groups:
        _check_fits(options, *group)
    declared, doubts = _declared_noise(groups, options, trusts_profile)
    for doubt in doubts:
        notify(doubt)
    denoisers: list[Denoiser] = []
    with Pool(options.workers) as pool:
        for index, ((image, channels), noises) in enumerate(zip(groups, declared, strict=True)):
            progress(index, 0)
            # Channels that go through the same blocks must agree on their joint axis.
            image = Denoiser.merged(denoisers).joined(image) if denoisers else image
            denoiser = _fit_group(image, channels, noises, sites, options, pool, partial(progress, index))
            denoisers.append(_with_joint_frames(denoiser, image, options))
    if any(each.maps for each in denoisers) and not any(each.pipelines for each in denoisers):
        for notice in options.why_idle():
            notify(notice)
    return denoisers


def fit_image(image: Image, groups: Sequence[slice], options: Options, progress: Progress) -> Denoiser:
    """One denoiser for all groups of an array's channels. Its notices are all that the fit has to tell."""

    def report(index: int, fraction: float) -> None:
        progress("learning", (index + fraction) / len(groups))

    notices: list[Notice] = []
    parts = fit_groups(
        [(image, each) for each in groups], options, report, notices.append, trusts_profile=True
    )
    denoiser = Denoiser.merged(parts)
    return replace(denoiser, notices=(*notices, *denoiser.notices))


def _fit_channels(
    image: Image, channels: slice, declared: Noise | float | None, sites: Sites,
    options: Options, pool: Pool, progress: Callable[[float], None],
) -> Denoiser:  # fmt: skip
    given = take_sample(image, channels, options.seed)
    sensor = declared if isinstance(declared, Noise) and declared.is_sensor else None
    sample = without_stripes_and_defects(given, sensor, options, pool)
    sample = without_hot_photosites(sample, sites[channels]) if sites else sample

    found, notices = find_noise(sample, declared, pool)
    noise = NoiseModel((found.noise,), image.white_level)
    menders = tuple(filter(None, [Mender.fit(image, channels, given, sample, found, options, pool)]))
    if not found.noise.sigma:
        # The notice that such an image is left unchanged would not be true of one that is mended.
        return Denoiser(noise, menders=menders, notices=() if options.mends else tuple(notices))
    menders += (PhotositeMender.of(channels, given, found, sites[channels]),) if sites else ()

    is_gaussian = not found.estimator and (sensor is not None or not isinstance(declared, Noise))
    noise_map = NoiseMap.of(channels, found, is_gaussian)
    if not strengths_of(options, len(sample.planes)).any():
        return Denoiser(noise, (noise_map,), (), menders, tuple(notices))
    pipeline = _fit_pipeline(noise_map, sample, found, options, pool, progress)
    return Denoiser(noise, (noise_map,), (pipeline,), menders, tuple(notices), needs_dither(given))


def _fit_pipeline(
    noise_map: NoiseMap, sample: Sample, found: NoiseFit,
    options: Options, pool: Pool, progress: Callable[[float], None],
) -> Pipeline:  # fmt: skip
    strengths, variance_scale = (
        strengths_of(options, len(sample.planes)),
        noise_map.of_sample(sample, found.variances),
    )
    seen, units = found.units.as_seen_by_steps(sample)
    tuning = Tuning.choose(noise_map.noise, seen, strengths, as_preset(options.preset))
    tuning = tuning.for_coarse_noise(units_gain) if (units_gain := found.units.coarse_gain) > 1 else tuning
    rician = complex_sigma(sample, found.noise, variance_scale, options.sigma) if options.rician else None
    dictionary, history = (
        (options.dictionary, ())
        if isinstance(options.dictionary, Dictionary)
        else learn_from_sample(seen, units, variance_scale, tuning, options.seed, pool, progress)
    )
    biases = Biases.of(noise_map, sample, tuning, options.rician)
    finishing = Finishing(
        noise_map.channels, found.units, sample.saturation_levels, sample.blanks, strengths, rician
    )
    return Pipeline(noise_map, tuning, dictionary, history, biases, finishing)


def _fit_group(
    image: Image, channels: slice, noises: tuple[Noise, ...], sites: Sites,
    options: Options, pool: Pool, progress: Callable[[float], None],
) -> Denoiser:  # fmt: skip
    """Fit the channels together, or each alone if they turn out to be stains and not colours."""
    if not _holds_stains(image, channels, noises, options):
        if len(noises) > 1:
            raise InputError("the noise is for other channels than the dictionary: separate ones, not colour")
        return _fit_channels(
            image, channels, noises[0] if noises else options.sigma, sites, options, pool, progress
        )
    stains = []
    for index in range(3):
        stain = slice(channels.start + index, channels.start + index + 1)
        declared = noises[index % len(noises)] if noises else options.sigma
        if declared == options.sigma and take_sample(image, stain, options.seed).is_constant:
            declared = 0  # Beside others, an empty channel needs no notice.

        def report(fraction: float, done: int = index) -> None:
            progress((done + fraction) / 3)

        stains.append(_fit_channels(image, stain, declared, sites, options, pool, report))
    return Denoiser.merged(stains)


def _holds_stains(image: Image, channels: slice, noises: tuple[Noise, ...], options: Options) -> bool:
    """Whether RGB holds separate measurements, which would leak into each other if treated as colours."""
    if image.kind_of(channels) is not PlaneKind.RGB or options.dictionary is not None:
        return False
    if noises and not noises[0].is_sensor:
        return len(noises) == 3
    return take_sample(image, channels, options.seed).has_idle_channel


def _with_joint_frames(denoiser: Denoiser, image: Image, options: Options) -> Denoiser:
    if not denoiser.pipelines or options.frames == "separate":
        return denoiser
    channels = [(each.noise_map, each.tuning) for each in denoiser.pipelines]
    axis, settings, could_join = choose_joint_axis(image, channels, options.frames, options.seed)
    if axis is None:
        return replace(denoiser, could_join=could_join)
    pipelines = (replace(each, joint=joint) for each, joint in zip(denoiser.pipelines, settings, strict=True))
    return replace(denoiser, pipelines=tuple(pipelines), joint_axis=axis - len(image.frame_shape))


def _declared_noise(
    groups: Sequence[Group], options: Options, trusts_profile: bool
) -> tuple[list[tuple[Noise, ...]], list[Notice]]:
    """For each group, the parts of the noise model that the user gave, in the image's units."""
    noise = options.noise
    if options.gain is not None:
        offset, read_noise = options.offset or 0, options.read_noise or 0
        noise = NoiseModel.from_sensor(gain=options.gain, offset=offset, read_noise=read_noise)
    if not isinstance(noise, NoiseModel):
        return [()] * len(groups), []
    return transfer(noise, groups, options.seed, options.workers, is_trusted=trusts_profile)


def _check_fits(options: Options, image: Image, channels: slice) -> None:
    if options.fills and not (image.mask is None or is_lazy(image.mask) or image.mask.any()):
        remedy = "make ", Option("mask"), " true where pixels are valid"
        raise InputError("every pixel is missing, so there is nothing to paint from; ", *remedy)
    dictionary, kind = options.dictionary, image.kind_of(channels)
    if isinstance(dictionary, Dictionary) and dictionary.kind is not kind:
        raise InputError(
            f"the dictionary is for {dictionary.kind.words} images, but this one is {kind.words}; "
            f"learn one from {kind.words} images"
        )


def _with_files_read(options: Options) -> Options:
    noise, dictionary = options.noise, options.dictionary
    as_preset(options.preset)  # A wrong name is refused even where nothing needs denoising.
    noise = NoiseModel.load(noise) if isinstance(noise, str | os.PathLike) else noise
    if not isinstance(noise, NoiseModel | None):
        raise InputError(
            f"noise must be a profile's path or come from estimate_noise, not be a {type(noise).__name__}; "
            "a number goes in sigma"
        )
    dictionary = Dictionary.load(dictionary) if isinstance(dictionary, str | os.PathLike) else dictionary
    if not isinstance(dictionary, Dictionary | None):
        raise InputError(
            f"dictionary must be a Dictionary or a path, not {type(dictionary).__name__}; "
            "give atoms their patch shape, as in Dictionary(ksvd.components_, (8, 8))"
        )
    return replace(options, noise=noise, dictionary=dictionary)
