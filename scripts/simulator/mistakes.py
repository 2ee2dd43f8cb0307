"""One example for the detail step: a simulated shot, run through the denoiser, and what that got wrong."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from denoise.execute.stages import as_frames, evaluate
from denoise.fitting.groups import fit_image
from denoise.image.color import PlaneKind
from denoise.image.image import Image
from denoise.noise.cells import CELL
from denoise.notices import no_progress
from denoise.options import Options
from denoise.steps.detail import noise_conditions
from simulator import cameras, instruments, scenes
from simulator.shots import Recorder, set_up
from simulator.tools import SIDE, Chance, Grain, NoGrain, OppositeGrain, Shot

_SHARES = {
    PlaneKind.GREY: {
        instruments.white_noise: 50, instruments.photon_counter: 16, instruments.grainy: 9,
        instruments.scanned_print: 3, instruments.smeared: 3, instruments.tomogram: 1.5,
        instruments.resampled: 3,
        instruments.speckled: 4, instruments.magnitudes: 3, instruments.compressed_grain: 1.5,
        instruments.flawless: 2, cameras.photograph: 4,
    },
    PlaneKind.RGB: {
        cameras.photograph: 42, cameras.sharp_photograph: 20, instruments.white_noise: 18,
        instruments.grainy: 11,
        instruments.scanned_print: 2, instruments.compressed_grain: 2, instruments.resampled: 1.5,
        instruments.photon_counter: 2, instruments.speckled: 1, instruments.smeared: 0.5,
        instruments.flawless: 3,
    },
    PlaneKind.MOSAIC: {cameras.raw_mosaic: 1},
}  # fmt: skip
_PRESET_SHARES = {"fast": 2, "balanced": 6.5, "best": 1.5}
_PLAIN_SEEDS = 25_000
KEPT = SIDE - CELL
"""The side of an example. Frames of a burst are cut to it at different places."""
_MOST_MISSING = 5
"""A larger error, in units of the estimated noise, is compression or rounding that no gain can undo."""
_BRIGHTNESS_WIDTH = 10
"""Beyond a blur of this width, a shift of the mean is left to the steps that correct biases."""


class Mistake(NamedTuple):
    """All planes are opponent colours, in the steps' units."""

    removed: np.ndarray
    estimate: np.ndarray
    missing: np.ndarray
    """What the estimate lacks of the truth."""
    cells: np.ndarray


def mistake(kind: PlaneKind, seed: int, photos: scenes.Photos, *, is_plain: bool = False) -> Mistake:
    """A plain shot is a photo under textbook noise, and any other may be anything.

    A shot in which the denoiser finds no noise, or other channels than were meant, is taken again.
    """
    shares, seed = (
        ({instruments.textbook_noise: 1.0}, seed + _PLAIN_SEEDS) if is_plain else (_SHARES[kind], seed)
    )
    attempts = (_attempt(kind, shares, seed + 2**24 * retry, photos) for retry in count(1))
    with warnings.catch_warnings(action="ignore"):
        return next(filter(None, attempts))


def _attempt(
    kind: PlaneKind, shares: dict[Recorder, float], seed: int, photos: scenes.Photos
) -> Mistake | None:
    chance, take = Chance(seed, 5), set_up(seed, photos, shares, in_colour=kind is not PlaneKind.GREY)
    frames = (
        chance.pick({1: 89, 2: 2, 3: 2, 4: 4, 8: 3})
        if kind is not PlaneKind.MOSAIC
        else chance.pick({1: 19, 4: 1})
    )
    shots = [take(Grain(seed, 10 + index)) for index in range(frames)]
    places = chance.integers(0, chance.pick({1: 1, CELL: 1}), (frames, 2))
    noisy, clean = (
        _as_image(kind, each, places) for each in (shots, [_truth(take, shots[0], seed)] * frames)
    )
    if noisy is None or clean is None:
        return None
    is_volume = frames > 3 and chance.happens(0.3)
    noisy = replace(noisy, depth_axis=0 if is_volume else None)
    options = Options(
        preset=chance.pick(_PRESET_SHARES),
        frames="joint",
        workers=1,
        **_declared(shots[0], noisy, clean, chance),
    )
    denoiser = fit_image(noisy, [slice(0, kind.value)], options, no_progress)
    if len(denoiser.pipelines) != 1 or (pipeline := denoiser.pipelines[0]).tuning.kind is not kind:
        return None
    run = next(denoiser.joined(noisy).runs())
    index, stabilised = int(chance.integers(len(run.frames))), pipeline.stabilised(noisy, run)
    frame = stabilised.split(pipeline.estimate(stabilised))[index]
    truth = pipeline.noise_map.stabilised(clean, run.frames[index])
    before, after, wanted = (
        evaluate(as_frames([frame.noisy, frame.estimate, truth])).reshape(-1, 3, KEPT, KEPT).swapaxes(0, 1)
    )
    missing = wanted - after
    if missing.std() > _MOST_MISSING:
        return None
    if not pipeline.tuning.noise.is_white or pipeline.tuning.noise.curve or shots[0].unclipped is not None:
        # Clipped or bent noise shifts the noisy image's mean from the truth, which no gain can know.
        missing -= gaussian_filter(wanted - before, _BRIGHTNESS_WIDTH, axes=(1, 2))
    planes = (
        each.clip(-6e4, 6e4).astype(np.float16)
        for each in (before - after, after - after.mean(axis=(1, 2), keepdims=True), missing)
    )
    return Mistake(*planes, evaluate(noise_conditions(frame, pipeline.tuning)))


def _truth(take: Callable[[Grain], Shot], shot: Shot, seed: int) -> Shot:
    """A camera blurs a noisy take more than a clean one, so its truth is the mean of noisy takes."""
    if "developed" not in shot.traits:
        return take(NoGrain(0))
    grains = [kind(seed, number) for number in (2, 3) for kind in (Grain, OppositeGrain)]
    for grain in grains:
        grain.is_real = False
    return Shot(np.mean([take(grain).pixels for grain in grains], axis=0))


def _as_image(kind: PlaneKind, shots: list[Shot], places: np.ndarray) -> Image | None:
    frames = np.array(
        [shot.pixels[top:, left:][:KEPT, :KEPT] for shot, (top, left) in zip(shots, places, strict=True)]
    )
    frames = frames[..., 1:2] if kind is PlaneKind.GREY and frames.shape[-1] == 3 else frames
    if frames.shape[-1] != kind.value:
        return None
    return Image.whole(np.moveaxis(frames, -1, 1), is_mosaic=kind is PlaneKind.MOSAIC)


def _declared(shot: Shot, noisy: Image, clean: Image, chance: Chance) -> dict[str, Any]:
    """Half of the even white noise comes with its σ, as it does from users who know it."""
    errors = noisy.values[0].astype(float) - clean.values[0]
    spreads = errors.reshape(len(errors), 4, KEPT // 4, 4, -1).std(axis=(0, 2, 4))
    is_even = "white" in shot.traits and 0 < spreads.max() < 1.15 * spreads.min()
    return {"sigma": float(errors.std())} if is_even and chance.happens(0.5) else {}
