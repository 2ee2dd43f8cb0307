"""Decide whether frames or bands are denoised by low rank, by tubes that follow motion, or separately."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from denoise.denoiser import Denoiser
from denoise.execute.pool import Pool
from denoise.fitting.channels import fit_channels
from denoise.fitting.risk import Trial
from denoise.frames.alignment import has_shifts
from denoise.frames.choice import choose_joint_axis, long_axes
from denoise.frames.tubes import JointSettings
from denoise.image.color import PlaneKind
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.mending.mender import Mender
from denoise.noise.map import NoiseMap
from denoise.noise.model import FullSpectrumNoise, Noise, NoiseModel
from denoise.noise.periodogram import spectrum_of_pure_noise
from denoise.noise.sample import Sample
from denoise.noise.sampling import series_sample
from denoise.noise.stabiliser import Stabiliser
from denoise.noise.units import NoiseUnits
from denoise.notices import InputError
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import MAX_TUBE_FRAMES
from denoise.series.bands import Bands
from denoise.series.local import SHORTEST_SERIES, LocalComponents
from denoise.series.low_rank import GlobalLowRank, LocalLowRank
from denoise.series.residual import Outliers
from denoise.steps.finishing import Finishing
from denoise.work import DenoiseBlock

_FEWEST_TO_TRY = 12
"""With fewer frames, tubes always win, and low rank is not tried."""
_MOST_RANK = 0.5
"""Bands are redundant if they need at most this share of their number in components."""
_MOST_UNSHARED = 1.4
"""What bands do not share counts as noise. If that is this many times their estimated noise, it is signal."""
_RANK_FOR_A_HINT, _FEWEST_FOR_A_HINT = 0.3, 8
_BAND_WINDOW, _BAND_VALUES = 64, 2**23
"""The side of the windows that bands are fitted on, and how many values those hold at most."""


def with_series(denoiser: Denoiser, image: Image, options: Options, pool: Pool) -> Denoiser:
    """The denoiser for separate frames, set up to denoise them jointly where that is wanted and gains."""
    depth_axis, axis = long_axes(image)
    length = 0 if axis is None else image.frame_shape[axis]
    is_grey = all(each.tuning.kind is PlaneKind.GREY for each in denoiser.pipelines)
    # Channels that go through the same blocks must agree with the first.
    is_settled = image.series_axis is not None or (image.is_diffusion and length >= SHORTEST_SERIES)
    may_try = (
        options.frames == "joint" and image.joint_axis in (None, depth_axis) and length >= _FEWEST_TO_TRY
    )
    shifts = (
        options.frames == "joint" and axis is not None and not image.is_settled and has_shifts(image, axis)
    )
    if axis is None or not is_grey or not (is_settled or (may_try and not image.is_settled and not shifts)):
        joint = with_tubes(denoiser, replace(image, joint_axis=axis) if shifts else image, options)
        return replace(joint, has_shifts=shifts)
    image = replace(image, series_axis=axis, joint_axis=depth_axis)
    trial = Trial.of(image, denoiser, options.seed)
    usual = with_tubes(denoiser, replace(image, series_axis=None), replace(options, frames="auto"))
    orders = [False] if image.is_diffusion else [True, False]
    candidates = [
        _with_local_components(usual, trial, axis - len(image.frame_shape), each, options, pool)
        for each in orders
    ]
    if not is_settled:
        candidates += [
            with_tubes(denoiser, replace(image, series_axis=None, joint_axis=axis), options),
            usual,
        ]
    return replace(trial.best(candidates, options.workers), could_join=False)


def with_tubes(denoiser: Denoiser, image: Image, options: Options) -> Denoiser:
    channels = [(each.noise_map, each.tuning) for each in denoiser.pipelines]
    axis, settings, could_join = choose_joint_axis(image, channels, options.frames, options.seed)
    if axis is None:
        return replace(denoiser, could_join=could_join)
    pipelines = (replace(each, joint=joint) for each, joint in zip(denoiser.pipelines, settings, strict=True))
    return replace(
        denoiser, pipelines=tuple(pipelines), joint_axis=axis - len(image.frame_shape), could_join=could_join
    )


def _with_local_components(
    denoiser: Denoiser, trial: Trial, axis: int, is_ordered: bool, options: Options, pool: Pool
) -> Denoiser:
    steps = []
    for pipeline in denoiser.pipelines:
        # Each block measures its own noise, whatever its spectrum, so nothing is prewhitened.
        finishing = replace(pipeline.finishing, units=NoiseUnits(pipeline.finishing.units.stabiliser))
        components = LocalComponents(is_ordered, _is_noise_known(options), max(finishing.strengths[0], 1))
        noisy = _stabilised(trial.image, finishing, pool)[:1]
        whole = Region(0, 0, *noisy.shape[-2:])
        residual = noisy[0] - components.denoised(noisy[0], whole, whole, whole, pool)
        steps.append(
            LocalLowRank(
                Outliers.for_noise(residual, False), finishing, components.mean_rank(noisy[0]), components
            )
        )
    return replace(denoiser, low_ranks=tuple(steps), series_axis=axis)


def fit_spectrum(
    image: Image, declared: Noise | None, options: Options, pool: Pool, progress: Callable[[float], None]
) -> Denoiser | None:
    """Global components along the image's `series_axis`. None if its bands are not redundant."""
    frames = image.with_series_in_frames()
    plain = replace(options, dictionary=None, repair=None, fill=False, holes=None, destripe=None)
    shared = fit_channels(frames, slice(0, 1), declared or options.sigma, (), plain, pool, lambda done: None)
    if not shared.pipelines:
        return None
    sample, finishing = (
        series_sample(replace(frames, joint_axis=None), _BAND_WINDOW, _BAND_VALUES, options.seed),
        shared.pipelines[0].finishing,
    )
    is_known = _is_noise_known(options) and (declared is None or declared.is_sensor)
    finishing = replace(finishing, units=NoiseUnits(finishing.units.stabiliser))
    if not is_known and finishing.units.stabiliser.curve:
        stabiliser = finishing.units.stabiliser
        linear = replace(
            finishing, units=NoiseUnits(Stabiliser(stabiliser.sigma * stabiliser.zoom, stabiliser.centre))
        )
        finishing = min(
            finishing, linear, key=lambda each: _unevenness(_stabilised(sample, each, pool)[:, 0])
        )
    windows, valid = _stabilised(sample, finishing, pool)[:, 0], _noisy_pixels(sample, finishing)
    bands = Bands.fit(windows, valid, is_known, is_known or shared.noise.parts[0].is_white)
    if bands is None or len(bands.components) > _MOST_RANK * len(bands.indices):
        return None
    if np.sqrt(np.mean(bands.sigmas**2)) > _MOST_UNSHARED:
        return None
    scaled = np.array([bands.scaled(each) for each in windows])
    images = np.array([bands.projected(each) for each in scaled])
    residuals = scaled - [bands.combined(each) for each in images]
    components = _fit_components(
        images, valid, None if is_known else _spectrum_of(residuals, valid), options, pool, progress
    )
    depth_axis = long_axes(image)[0] if options.frames != "separate" else None
    if depth_axis is not None:
        components = replace(components, pipelines=tuple(map(_along_depth, components.pipelines)))
    step = GlobalLowRank(
        Outliers.for_noise(residuals, True), finishing, len(bands.components), bands,
        DenoiseBlock(components.pipelines, (), np.dtype(np.float32), None), is_known,
    )  # fmt: skip
    return _for_bands(image, shared, step, depth_axis, options, pool)


def has_redundant_channels(image: Image, seed: int) -> bool:
    """Whether denoising the bands along the image's `series_axis` jointly would gain much."""
    if image.values.shape[image.series_axis] < _FEWEST_FOR_A_HINT:
        return False
    sample = series_sample(image.with_series_in_frames(), _BAND_WINDOW, _BAND_VALUES // 16, seed)
    values = np.ma.filled(sample.values[:, 0, :, 0].astype(float), np.nan)
    valid = np.isfinite(values).all(axis=1) & sample.mask[:, 0, :, 0].all(axis=1)
    if not valid.any() or not (spread := np.ptp(np.moveaxis(values, 1, -1)[valid])):
        return False
    bands = Bands.fit(np.where(valid[:, None], values, 0) / spread, valid, False)
    return bands is not None and len(bands.components) <= _RANK_FOR_A_HINT * len(bands.indices)


def _is_noise_known(options: Options) -> bool:
    return (
        options.sigma is not None
        or options.gain is not None
        or (isinstance(options.noise, NoiseModel) and options.noise.parts[0].is_sensor)
    )


def _stabilised(sample: Image, finishing: Finishing, pool: Pool) -> np.ndarray:
    """A `series_sample` in the steps' units, as (windows, slices, frames, rows, columns)."""
    planes = pool.map(
        lambda frame: finishing.units.filled(sample, frame, finishing.channels, sample.bounds)[0],
        sample.frames(),
    )
    return np.reshape(planes, (*sample.frame_shape, *sample.bounds.shape))


def _noisy_pixels(sample: Image, finishing: Finishing) -> np.ndarray:
    """In each window, the pixels that vary along the bands and are valid in nearly all usable ones."""
    values = sample.values[:, 0, :, 0]
    valid = sample.mask[:, 0, :, 0] & finishing.units.stabiliser.resolves(
        values[None], sample.mask[:, 0, :, 0]
    )
    shares = valid.mean(axis=(0, 2, 3))
    # A few stand-ins among many bands do no harm, and asking for none might leave no pixel at all.
    is_whole = valid[:, shares > shares.max() / 2].mean(axis=1) >= min(
        0.98, 0.9 * np.median(shares[shares > 0])
    )
    return is_whole & ((values != values[:, :1]) & valid).any(axis=1)


def _unevenness(windows: np.ndarray) -> float:
    """How much the noise differs between each band's darker and brighter half, as the mean size of a log."""
    rows, columns = (side - side % 4 for side in windows.shape[2:])
    squares = np.moveaxis(windows[..., :rows, :columns], 1, 0).reshape(
        windows.shape[1], -1, 4, columns // 4, 4
    )
    means = squares.mean(axis=(2, 4))
    sizes = np.abs(np.diff(np.diff(squares, axis=2), axis=4)).mean(axis=(2, 4))
    is_bright = means > np.median(means, axis=(1, 2), keepdims=True)
    bright, dark = (
        (sizes * part).sum(axis=(1, 2)) / part.sum(axis=(1, 2)).clip(1) for part in (is_bright, ~is_bright)
    )
    return float(np.abs(np.log((bright + 1e-9) / (dark + 1e-9))).mean())


def _spectrum_of(residuals: np.ndarray, valid: np.ndarray) -> Noise | None:
    """The residuals are pure noise, and so show any correlation between neighbours. None if it is white."""
    planes = residuals[:, :: residuals.shape[1] // 16 + 1].swapaxes(0, 1)
    sample = Sample(np.concatenate(planes)[None], np.tile(valid, (len(planes), 1, 1)), PlaneKind.GREY)
    try:
        noise = FullSpectrumNoise.of(spectrum_of_pure_noise(sample))
    except InputError:  # Too few pixels to tell.
        return None
    spread = noise.spectrum[0, 2:] / noise.sigma
    return noise.scaled(1 / noise.sigma) if np.ptp(np.log(spread)) > 0.3 else None


def _fit_components(
    images: np.ndarray, valid: np.ndarray, noise: Noise | None, options: Options, pool: Pool,
    progress: Callable[[float], None],
) -> Denoiser:  # fmt: skip
    image, count = Image.whole(images, mask=np.broadcast_to(valid[:, None], images.shape)), images.shape[1]
    own = Options(
        preset=options.preset,
        strength=max(options.strength * options.luma_strength, 1),
        seed=options.seed,
        dictionary=options.dictionary,
    )
    parts = []
    for index in range(count):
        part = fit_channels(
            image, slice(index, index + 1), noise or Noise.from_sigma(1, 1), (), own, pool, lambda done: None
        )
        # What the sample shows of a component's range or of its zeros says nothing about the rest of it.
        pipelines = (
            replace(
                each,
                finishing=replace(each.finishing, saturation_levels=(-math.inf, math.inf), blanks=()),
                biases=replace(each.biases, is_skewed=False),
            )
            for each in part.pipelines
        )
        parts.append(replace(part, pipelines=tuple(pipelines)))
        progress((index + 1) / count)
    return Denoiser.merged(parts)


def _along_depth(pipeline: Pipeline) -> Pipeline:
    return replace(pipeline, joint=JointSettings(pipeline.tuning.preset.slices, np.eye(MAX_TUBE_FRAMES)[0]))


def _for_bands(
    image: Image, shared: Denoiser, step: GlobalLowRank, depth_axis: int | None, options: Options, pool: Pool
) -> Denoiser:
    """The denoiser that runs `step`, with a noise model, a map and any menders for each band."""
    assert image.series_axis is not None
    count, stabiliser = image.values.shape[image.series_axis], step.finishing.units.stabiliser
    factors = np.zeros(count)
    factors[step.bands.indices] = step.bands.sigmas
    noise = replace(shared.noise.parts[0], curve=stabiliser.curve)
    parts = tuple(Noise(noise.spectrum * factor, noise.curve, noise.clipped) for factor in factors)
    maps, menders = shared.maps, list[Mender]()
    channels = [slice(at, at + 1) for at in range(image.values.shape[-3])]
    if image.has_series_in_channels:
        maps = tuple(
            NoiseMap(own, part.sigma, part, step.finishing.units)
            for own, part in zip(channels, parts, strict=True)
            if part.sigma
        )
    for own in channels if options.mends else ():
        declared = options.sigma if options.noise is None else None
        menders += fit_channels(
            image, own, declared, (), replace(options, strength=0), pool, lambda done: None
        ).menders
    axes = len(image.frame_shape)
    return replace(
        shared, noise=replace(shared.noise, parts=parts), maps=maps, pipelines=(), menders=tuple(menders),
        low_ranks=(step,),
        series_axis=image.series_axis - axes, joint_axis=None if depth_axis is None else depth_axis - axes,
    )  # fmt: skip
