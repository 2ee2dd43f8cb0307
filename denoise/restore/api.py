"""The functions that users call. They check their arguments; everything below trusts its input."""

import itertools
import math
import numbers
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from denoise.noise.model import Noise, NoiseModel
from denoise.parallel.pool import Pool
from denoise.restore import fitting
from denoise.restore.collection import TrainingSet
from denoise.restore.layout import ChannelAxis, Channels, Layout, Pixels, as_image
from denoise.restore.model import Model, Progress
from denoise.restore.pipeline import Pipeline
from denoise.restore.presets import PRESETS, Preset
from denoise.restore.sample import take_sample
from denoise.sparse.dictionary import Dictionary


def denoise(
    image: ArrayLike,
    *,
    sigma: float | None = None,
    noise: NoiseModel | None = None,
    strength: float = 1.0,
    color_strength: float = 1.0,
    preset: str | Preset = "balanced",
    dictionary: Dictionary | str | os.PathLike[str] | None = None,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Remove the noise from an image, with a dictionary learned from the image itself.

    Parameters
    ----------
    image : array_like of integers or floats
        (height, width) or (height, width, channels); other shapes need `channel_axis`. It is not changed.
        A Dask array is fitted on a bounded sample, and gives a lazy Dask array.
    sigma : float, optional
        The deviation of white noise, in the image's own units. By default the noise is estimated.
    noise : NoiseModel, optional
        From `estimate_noise`, in place of `sigma`.
    strength : float
        0 returns the input, less than 1 leaves grain, and more than 1 smooths further.
    color_strength : float
        Multiplies `strength` for the colour differences alone.
    preset : "paper", "fast", "balanced", "best" or Preset
    dictionary : Dictionary or path, optional
        Atoms to use in place of learning them.
    channel_axis : int, None or "auto"
        None means no channels. Of the other axes, the last two are rows and columns; any before them are
        frames, which share a model and are denoised one by one.
    channels : "auto", "rgb" or "independent"
        "rgb" is grey or RGB, and one more channel is alpha. "auto" takes three channels as RGB, four as RGBA
        if the last is constant, and more than four as independent. RGB with one channel nearly empty, as in
        a fluorescence image, is denoised as independent channels.
    value_range : (low, high), optional
        The values of black and white. Integer results are clipped to it, and presets judge the noise level
        by it. By default 8-bit data spans its type, and other data a range fitted to the picture.
    mask : array_like of bool, optional
        True at valid pixels. Masked and non-finite pixels, and those under zero alpha, stay as they are.
    seed : int
        Chooses the patches to learn from.
    workers : int, optional
        Threads to use; by default, the cores that the process may use. The result does not depend on it.
    progress : callable, optional
        Called as progress("learning" or "denoising", fraction) on the calling thread.

    Returns
    -------
    denoised : array of the image's shape and dtype
        Integers are rounded and clipped; floats are not clipped.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy, sigma=10).std() < 1)
    True
    """
    image = as_image(image)
    model = fit(
        image, sigma=sigma, noise=noise, strength=strength, color_strength=color_strength, preset=preset,
        dictionary=dictionary, channel_axis=channel_axis, channels=channels, value_range=value_range,
        mask=mask, seed=seed, workers=workers, progress=progress,
    )  # fmt: skip
    return model.apply(image, mask=mask, workers=workers, progress=progress)


def fit(
    image: ArrayLike,
    *,
    sigma: float | None = None,
    noise: NoiseModel | None = None,
    strength: float = 1.0,
    color_strength: float = 1.0,
    preset: str | Preset = "balanced",
    dictionary: Dictionary | str | os.PathLike[str] | None = None,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Estimate an image's noise and learn its dictionary, from about a megapixel of it at most.

    The arguments are those of `denoise`, which is `fit(image, ...).apply(image)`.
    """
    _check_amounts(sigma=sigma or 0, strength=strength, color_strength=color_strength)
    pixels = _open(image, mask, channel_axis, channels, seed)
    preset, value_range = _as_preset(preset), _as_range(value_range)
    if split := dictionary is None and _are_separate_measurements(pixels, noise, seed):
        pixels = replace(
            pixels, layout=replace(pixels.layout, groups=tuple(slice(i, i + 1) for i in range(3)))
        )
    groups = pixels.layout.groups
    strengths = np.array([strength, *[strength * color_strength] * 2], float)[: groups[0].stop]
    if dictionary is not None:
        dictionary = _as_dictionary(dictionary, len(strengths))
    if noise is not None:
        _check_noise(noise, sigma, len(groups), len(strengths))

    noises: list[Noise] = []
    pipelines: list[Pipeline | None] = []
    with Pool(workers) as pool:
        for index, group in enumerate(groups):

            def report(fraction: float, done: int = index) -> None:
                if progress:
                    progress("learning", (done + fraction) / len(groups))

            report(0)
            sample = take_sample(pixels, group, seed)
            span = fitting.picture_span(sample, value_range)
            # Beside others, a channel that is empty is nothing to warn about.
            known = 0 if split and sample.is_constant else sigma
            noises.append(noise.parts[index] if noise else fitting.find_noise(sample, known, span))
            if not (noises[-1].sigma and strength):
                pipelines.append(None)
                continue
            pipeline = fitting.plan(sample, noises[-1], span, strengths, preset)
            if dictionary is None:
                pipelines.append(fitting.with_learned_dictionary(sample, pipeline, seed, pool, report))
            else:
                pipelines.append(replace(pipeline, dictionary=dictionary))
    return Model(NoiseModel(tuple(noises)), pixels.layout, tuple(pipelines), value_range)


def estimate_noise(
    image: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    seed: int = 0,
) -> NoiseModel:
    """Estimate an image's noise by channel, frequency and brightness. The arguments are those of `denoise`.

    Where the image is too small, flat or saturated to tell, this warns and returns a model with sigma 0.
    """
    return fit(
        image,
        strength=0,
        channel_axis=channel_axis,
        channels=channels,
        value_range=value_range,
        mask=mask,
        seed=seed,
    ).noise


def learn_dictionary(
    images: Iterable[ArrayLike],
    *,
    sigma: float | None = None,
    preset: str | Preset = "balanced",
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    masks: Iterable[ArrayLike | None] | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Dictionary:
    """Learn one dictionary from many images, all grey or all colour, noisy or clean.

    They are read one at a time, and memory does not grow with their number. `masks` holds one mask for each
    image, and the other arguments are those of `denoise`.
    """
    _check_amounts(sigma=sigma or 0)
    preset, random = _as_preset(preset), np.random.default_rng(seed)
    with Pool(workers) as pool:
        collection = TrainingSet(preset, random, pool)
        for image, mask in zip(images, itertools.repeat(None) if masks is None else masks, strict=False):
            pixels = _open(image, mask, channel_axis, channels, seed)
            for group in pixels.layout.groups:
                collection.add(take_sample(pixels, group, seed), sigma)
        return collection.learn(lambda fraction: progress("learning", fraction) if progress else None)


def _open(
    image: ArrayLike, mask: ArrayLike | None, channel_axis: ChannelAxis, channels: Channels, seed: int
) -> Pixels:
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number of 0 or more, not {seed!r}")
    array = as_image(image)
    return Pixels.of(array, mask, Layout.of(array, channel_axis, channels))


def _are_separate_measurements(pixels: Pixels, noise: NoiseModel | None, seed: int) -> bool:
    """Whether an RGB image holds stains and not colours, so that mixing its channels would make them leak."""
    if pixels.layout.groups != (slice(0, 3),):
        return False
    if isinstance(noise, NoiseModel):
        return len(noise.parts) == 3
    return take_sample(pixels, slice(0, 3), seed).has_idle_channel


def _check_amounts(**amounts: float) -> None:
    for name, amount in amounts.items():
        if not (isinstance(amount, numbers.Real) and 0 <= amount < math.inf):
            raise ValueError(f"{name} must be a finite number of 0 or more, not {amount!r}")


def _as_preset(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise ValueError(f"preset must be one of {', '.join(PRESETS)} or a Preset, not {preset!r}")
    return PRESETS[preset]


def _as_range(value_range: tuple[float, float] | None) -> tuple[float, float] | None:
    if value_range is None:
        return None
    if np.shape(value_range) != (2,) or not -math.inf < value_range[0] < value_range[1] < math.inf:
        raise ValueError(f"value_range must be (low, high), finite and rising, not {value_range!r}")
    return float(value_range[0]), float(value_range[1])


def _as_dictionary(dictionary: Dictionary | str | os.PathLike[str], channels: int) -> Dictionary:
    if not isinstance(dictionary, Dictionary):
        dictionary = Dictionary.load(dictionary)
    if dictionary.channels != channels:
        held, needed = ("colour", "grey") if channels == 1 else ("grey", "colour")
        raise ValueError(
            f"the dictionary is for {held} images, but this one is {needed}; learn one from {needed} images"
        )
    return dictionary


def _check_noise(noise: NoiseModel, sigma: float | None, groups: int, channels: int) -> None:
    if sigma is not None:
        raise ValueError("give sigma or noise, not both")
    if not isinstance(noise, NoiseModel):
        raise ValueError(
            f"noise must come from estimate_noise, not be a {type(noise).__name__}; a number goes in sigma"
        )
    if [len(part.spectrum) for part in noise.parts] != [channels] * groups:
        raise ValueError(
            f"the noise model is for other channels ({', '.join(noise.channel_names)}); "
            "estimate it on an image of this kind"
        )
