"""Which scenes are recorded by what, and how often."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from simulator import cameras, instruments, scenes
from simulator.tools import SIDE, Chance, Grain, Shot

Recorder = Callable[[np.ndarray, Chance, Grain], Shot]

_RARE = {scenes.smooth: 1, scenes.page: 1, scenes.streaked: 1}
_EVERYDAY = {
    scenes.soft_photo: 11,
    scenes.photo: 5,
    scenes.busy_photo: 2,
    scenes.textured_photo: 1.5,
    scenes.soft_texture: 3,
    scenes.skyline: 2.5,
} | _RARE
_SHARP = {scenes.photo: 9, scenes.busy_photo: 9, scenes.textured_photo: 3, scenes.streaked: 1}
_SOFT = {
    scenes.skyline: 2.5,
    scenes.soft_texture: 1.5,
    scenes.soft_photo: 7,
    scenes.photo: 5,
    scenes.smooth: 1,
    scenes.specimen: 1,
}
_ANYTHING = {
    scenes.photo: 8, scenes.busy_photo: 3, scenes.textured_photo: 4, scenes.streaked: 2.5,
    scenes.smooth: 2, scenes.page: 2, scenes.specimen: 2.5,
}  # fmt: skip
_SCIENTIFIC = {
    scenes.photo: 4,
    scenes.busy_photo: 1,
    scenes.textured_photo: 1,
    scenes.smooth: 1,
    scenes.specimen: 6,
}

SUBJECTS: dict[Recorder, tuple[float, Mapping[Callable[..., np.ndarray], float]]] = {
    # How often each recorder works in colour, and what it looks at.
    cameras.photograph: (1, _EVERYDAY | {scenes.specimen: 0.7}),
    cameras.sharp_photograph: (1, _SHARP),
    cameras.raw_mosaic: (1, _SHARP | {scenes.soft_photo: 8, scenes.specimen: 1}),
    instruments.flawless: (0.7, _ANYTHING | {scenes.busy_photo: 6}),
    instruments.white_noise: (0.35, _ANYTHING | {scenes.textured_photo: 7}),
    instruments.textbook_noise: (0.3, {scenes.photo: 8, scenes.busy_photo: 3}),
    instruments.grainy: (0.5, _ANYTHING | {scenes.specimen: 6}),
    instruments.compressed_grain: (0.75, _SOFT),
    instruments.scanned_print: (0.5, _SOFT),
    instruments.smeared: (0.3, _SOFT | {scenes.specimen: 5}),
    instruments.tomogram: (0, _SOFT),
    instruments.resampled: (0.4, _EVERYDAY | {scenes.specimen: 5}),
    instruments.photon_counter: (0.15, _SCIENTIFIC),
    instruments.speckled: (0.4, _SCIENTIFIC | {scenes.photo: 12}),
    instruments.magnitudes: (0, _SCIENTIFIC),
}


def set_up(
    seed: int, photos: scenes.Photos, shares: Mapping[Recorder, float], in_colour: bool | None = None
) -> Callable[[Grain], Shot]:
    """Choose a recorder by its share, and a scene. The result takes that same shot with any grain."""
    chance = Chance(seed, 0)
    record = chance.pick(shares)
    colour_share, subjects = SUBJECTS[record]
    scene = chance.pick(subjects)(chance, SIDE, photos).astype(np.float32)
    # A camera needs a scene in colour, whatever is made of its shot.
    if colour_share < 1 and not (chance.happens(colour_share) if in_colour is None else in_colour):
        scene = scene.mean(axis=2, keepdims=True)
    return partial(_take, record, scene, seed)


def _take(record: Recorder, scene: np.ndarray, seed: int, grain: Grain) -> Shot:
    return record(scene, Chance(seed, 1), grain)
