"""The functions that users call. They check their arguments; everything below trusts its input."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.image.image import Image
from denoise.image.layout import ChannelAxis, Channels, Layout, as_array
from denoise.image.lazy import is_lazy
from denoise.model import Model, fit_model
from denoise.noise.model import NoiseModel
from denoise.notices import Notice, Progress, no_progress, warn
from denoise.options import Frames, Options
from denoise.presets import Preset
from denoise.sparse.dictionary import Dictionary
from denoise.steps.training_set import learn_from_images
from denoise.steps.transfer import transfer, white_of


def denoise(
    image: ArrayLike,
    *,
    sigma: float | ArrayLike | None = None,
    noise: NoiseModel | None = None,
    strength: float = 1.0,
    luma_strength: float = 1.0,
    color_strength: float = 1.0,
    preset: str | Preset = "balanced",
    dictionary: Dictionary | str | os.PathLike[str] | None = None,
    repair: bool = False,
    destripe: Literal["rows", "columns"] | None = None,
    fill: bool = False,
    frames: Frames = "auto",
    depth_axis: int | None = None,
    rician: bool = False,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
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
    sigma : float or array_like, optional
        The deviation of white noise, in the image's own units; an array, shaped like `mask`, gives each
        pixel's. By default the noise is read at each place.
    noise : NoiseModel, optional
        From `estimate_noise`, `NoiseModel.load` or `NoiseModel.from_sensor`, in place of `sigma`. Measured
        noise serves other bit depths too.
    strength : float
        0 returns the input, less than 1 leaves grain, and more than 1 smooths further.
    luma_strength, color_strength : float
        Multiply `strength` for brightness, and for the colour differences, alone.
    preset : "paper", "fast", "balanced", "best" or Preset
    dictionary : Dictionary or path, optional
        Atoms to use in place of learning them.
    repair : bool
        Replace hot and dead pixels, impulse noise, fireflies and cosmic rays by estimates.
    destripe : "rows" or "columns", optional
        Remove an offset that each of these has to itself.
    fill : bool
        Paint masked and non-finite pixels, in holes up to 16 pixels across. They become estimates.
    frames : "auto", "joint" or "separate"
        Whether frames help each other, following motion. With "auto", they do along `depth_axis` only.
    depth_axis : int, optional
        The axis that runs through the slices of a volume. A 3-D array with one is grey.
    rician : bool
        The pixels are magnitudes, as in MRI, whose bias in the dark is to be undone.
    channel_axis : int, None or "auto"
        None means no channels. Of the other axes but `depth_axis`, the last two are rows and columns; any
        before them are frames, which share a model.
    channels : "auto", "rgb" or "independent"
        "rgb" is grey or RGB, and one more channel is alpha. "auto" takes three channels as RGB, four as RGBA
        if the last is constant, and more than four as independent. RGB with one channel nearly empty, as in
        a fluorescence image, is denoised as independent channels.
    value_range : (low, high), optional
        The values of black and white. Integer results are clipped to it, and presets judge the noise level
        by it. By default 8-bit data spans its type, and other data a range fitted to the picture.
    mask : array_like of bool, optional
        True at valid pixels. Masked and non-finite pixels, and those under zero alpha, stay as they are.
    dtype : dtype, optional
        The result's type, by default the image's. A float type keeps the units and does not round.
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
    image = as_array(image)
    arguments = dict(locals())
    del arguments["dtype"]
    model = fit_quietly(**arguments)
    warn(model.notices)
    return model.apply(image, mask=mask, dtype=dtype, workers=workers, progress=progress)


def fit(
    image: ArrayLike,
    *,
    sigma: float | ArrayLike | None = None,
    noise: NoiseModel | None = None,
    strength: float = 1.0,
    luma_strength: float = 1.0,
    color_strength: float = 1.0,
    preset: str | Preset = "balanced",
    dictionary: Dictionary | str | os.PathLike[str] | None = None,
    repair: bool = False,
    destripe: Literal["rows", "columns"] | None = None,
    fill: bool = False,
    frames: Frames = "auto",
    depth_axis: int | None = None,
    rician: bool = False,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Estimate an image's noise and learn its dictionary, from about a megapixel of it at most.

    The arguments are those of `denoise` but `dtype`, and that is `fit(image, ...).apply(image)`.
    """
    model = fit_quietly(**locals())
    warn(model.notices)
    return model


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
    model = fit_quietly(**locals(), strength=0)
    warn(model.notices)
    return model.noise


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
    options = Options(sigma=sigma, preset=preset, seed=seed, workers=workers)

    def sources() -> Iterator[tuple[Image, slice]]:
        for image, mask in _with_masks(images, masks):
            array = as_array(image)
            layout = Layout.of(array, channel_axis, channels)
            yield from ((layout.image(array, mask), group) for group in layout.groups)

    return learn_from_images(sources(), options, lambda done: (progress or no_progress)("learning", done))


def fit_quietly(
    image: ArrayLike,
    *,
    noise: NoiseModel | None = None,
    depth_axis: int | None = None,
    channel_axis: ChannelAxis = "auto",
    channels: Channels = "auto",
    value_range: tuple[float, float] | None = None,
    mask: ArrayLike | None = None,
    progress: Progress | None = None,
    **given: Any,
) -> Model:
    """`fit` for callers that pass on the model's notices themselves. The other arguments are `Options`."""
    deviations = _as_deviations(given.pop("sigma")) if np.ndim(given.get("sigma", 0)) else None
    options, array = Options(**given), as_array(image)
    if noise is not None and not (options.sigma is None and deviations is None):
        raise ValueError("give sigma or noise, not both")
    if not isinstance(noise, NoiseModel | None):
        raise ValueError(
            f"noise must come from estimate_noise, not be a {type(noise).__name__}; a number goes in sigma"
        )
    layout = Layout.of(array, channel_axis, channels, depth_axis)
    source = layout.image(array, mask, deviations, value_range=_as_range(value_range))
    white, doubts = white_of(source), list[Notice]()
    if noise and noise.white != white:
        shares, doubts = transfer(noise, [(source, group) for group in layout.groups], options)
        noise = (
            shares[0] if noise.parts[0].is_sensor else NoiseModel(sum((each.parts for each in shares), ()))
        )
    model = fit_model(source, layout, options, progress or no_progress, noise)
    notices = (*doubts, *model.notices, *(options.why_idle() if model.maps and not model.pipelines else ()))
    return replace(model, noise=replace(model.noise, white=white), notices=notices, sigma=deviations)


def _as_deviations(sigma: Any) -> Any:
    deviations = sigma if is_lazy(sigma) else np.asarray(sigma)
    if deviations.dtype.kind not in "iuf" or (not is_lazy(sigma) and (deviations < 0).any()):
        raise ValueError("an array as sigma must hold deviations, which are numbers of 0 or more")
    return deviations


def _with_masks(images: Iterable[ArrayLike], masks: Iterable[Any] | None) -> Iterator[tuple[ArrayLike, Any]]:
    missing, remaining = object(), iter(() if masks is None else masks)
    for count, image in enumerate(images):
        if (mask := None if masks is None else next(remaining, missing)) is missing:
            raise ValueError(f"masks ends after {count} of the images; give a mask, or None, for each")
        yield image, mask
    if next(remaining, missing) is not missing:
        raise ValueError("there are more masks than images; give a mask, or None, for each")


def _as_range(value_range: tuple[float, float] | None) -> tuple[float, float] | None:
    if value_range is None:
        return None
    if np.shape(value_range) != (2,) or not -math.inf < value_range[0] < value_range[1] < math.inf:
        raise ValueError(f"value_range must be (low, high), finite and rising, not {value_range!r}")
    return float(value_range[0]), float(value_range[1])
