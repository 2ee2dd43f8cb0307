"""Fit each group of an image's channels, with the noise and the dictionary that the user may have given."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from denoise.denoiser import Denoiser
from denoise.execute.pool import Pool
from denoise.fitting.channels import fit_channels
from denoise.fitting.series import fit_spectrum, with_series
from denoise.fitting.stains import holds_stains
from denoise.image.color import PlaneKind
from denoise.image.image import Image
from denoise.image.lazy import is_lazy
from denoise.mending.photosites import Sites
from denoise.noise.model import Noise, NoiseModel
from denoise.noise.pooling import pooled
from denoise.noise.sample import Sample
from denoise.noise.sampling import take_sample
from denoise.noise.transfer import transfer
from denoise.notices import InputError, Notice, Option, Progress
from denoise.options import Options
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary

FEWEST_BANDS = 32
"""Fewer channels are usually markers, in which a rare and faint cell matters, so they stay independent."""
NOT_JOINED = Notice(Option("channels", "joint"), " had no effect, as there are no channels that share enough")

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
            image = (
                replace(replace(Denoiser.merged(denoisers), has_shifts=False).joined(image), is_settled=True)
                if any(each.pipelines for each in denoisers)
                else image
            )
            denoiser = _fit_group(image, channels, noises, sites, options, pool, partial(progress, index))
            denoisers.append(_with_joint_frames(denoiser, image, options, pool))
    if any(each.maps for each in denoisers) and not any(each.pipelines for each in denoisers):
        for notice in options.why_idle():
            notify(notice)
    return denoisers


def fit_image(image: Image, groups: Sequence[slice], options: Options, progress: Progress) -> Denoiser:
    """One denoiser for all groups of an array's channels. Its notices are all that the fit has to tell."""

    def report(index: int, fraction: float) -> None:
        progress("learning", (index + fraction) / len(groups))

    bands = (
        replace(image, series_axis=len(image.frame_shape))
        if len(groups) == image.values.shape[-3] > 1
        else None
    )
    if bands and (spectrum := fit_bands(bands, options, partial(progress, "learning"))):
        return spectrum
    notices = [NOT_JOINED] * (options.channels == "joint" and options.strength > 0)
    parts = fit_groups(
        [(image, each) for each in groups], options, report, notices.append, trusts_profile=True
    )
    denoiser = Denoiser.merged(parts)
    return replace(denoiser, notices=(*notices, *denoiser.notices))


def fit_bands(
    image: Image, options: Options, progress: Callable[[float], None], is_spectral: bool = False
) -> Denoiser | None:
    """One denoiser for all bands along the image's `series_axis`, or None if they are to stay independent.

    An axis that `is_spectral` is tried however short it is.
    """
    bands, is_asked = image.values.shape[image.series_axis], options.channels == "joint"
    # A saved profile or dictionary was made for independent channels, and goes on serving them.
    is_stored = options.dictionary is not None or not (options.noise is None or _is_sensor(options.noise))
    is_default = options.channels == "auto" and not is_stored and (is_spectral or bands >= FEWEST_BANDS)
    if not ((is_asked or is_default) and options.strength * options.luma_strength):
        return None
    options = _with_files_read(options)
    frames = image.with_series_in_frames()
    _check_fits(options, frames, slice(0, 1))
    parts = noise.parts if (noise := _sensor_or_profile(options)) else ()
    declared = pooled(parts) if len(parts) > 1 else next(iter(parts), None)
    with Pool(options.workers) as pool:
        return fit_spectrum(image, declared, options, pool, progress)


def _is_sensor(noise: object) -> bool:
    return isinstance(noise, NoiseModel) and noise.parts[0].is_sensor


def _sensor_or_profile(options: Options) -> NoiseModel | None:
    if options.gain is None:
        return options.noise if isinstance(options.noise, NoiseModel) else None
    return NoiseModel.from_sensor(
        gain=options.gain, offset=options.offset or 0, read_noise=options.read_noise or 0
    )


def _fit_group(
    image: Image, channels: slice, noises: tuple[Noise, ...], sites: Sites,
    options: Options, pool: Pool, progress: Callable[[float], None],
) -> Denoiser:  # fmt: skip
    """Fit the channels together, or each alone if they turn out to be stains and not colours."""
    sample = take_sample(image, channels, options.seed)
    if not _holds_stains(image, sample, noises, options):
        if len(noises) > 1:
            raise InputError("the noise is for other channels than the dictionary: separate ones, not colour")
        return fit_channels(
            image, channels, noises[0] if noises else options.sigma, sites, options, pool, progress, sample
        )
    stains = []
    for index in range(3):
        stain = slice(channels.start + index, channels.start + index + 1)
        declared = noises[index % len(noises)] if noises else options.sigma
        if declared == options.sigma and take_sample(image, stain, options.seed).is_constant:
            declared = 0  # Beside others, an empty channel needs no notice.

        def report(fraction: float, done: int = index) -> None:
            progress((done + fraction) / 3)

        stains.append(fit_channels(image, stain, declared, sites, options, pool, report))
    return Denoiser.merged(stains)


def _holds_stains(image: Image, sample: Sample, noises: tuple[Noise, ...], options: Options) -> bool:
    """Whether RGB holds separate measurements, which would leak into each other if treated as colours."""
    if sample.kind is not PlaneKind.RGB or options.dictionary is not None:
        return False
    if noises and not noises[0].is_sensor:
        return len(noises) == 3
    return options.channels == "auto" and not image.is_photo and holds_stains(sample)


def _with_joint_frames(denoiser: Denoiser, image: Image, options: Options, pool: Pool) -> Denoiser:
    if not denoiser.pipelines or options.frames == "separate":
        return denoiser
    return with_series(denoiser, image, options, pool)


def _declared_noise(
    groups: Sequence[Group], options: Options, trusts_profile: bool
) -> tuple[list[tuple[Noise, ...]], list[Notice]]:
    """For each group, the parts of the noise model that the user gave, in the image's units."""
    if (noise := _sensor_or_profile(options)) is None:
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
