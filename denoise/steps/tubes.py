"""Tubes: a patch with what it becomes in the frames around it.

A cosine transform along a tube gives bands, each a patch with noise like any other. The first holds what the
frames share, and the rest mostly noise. A lone frame, or a place that no neighbour shows, has tubes that are
one frame deep: plain patches.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from denoise._kernels.tubes import follow
from denoise.execute.stages import Stage
from denoise.image.patches import dct_matrix
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.presets import LONGEST_TRACK, TubeRecipe
from denoise.steps.noise_map import at_patches
from denoise.steps.patches import grid_corners

FARTHEST = 24
"""How far a patch is followed from where it started, in pixels."""
NEAR = 8
"""The radius of the search in each frame, where there are several to search or a tube drifts far."""
CAUTION = 1.4
"""The bands of change are taken to have this many times their noise's variance. They hold little else, so
nearly all that passed where the noise was read too low would be noise."""


class Joining(NamedTuple):
    """How a stack's frames help each other."""

    recipe: TubeRecipe
    echoes: np.ndarray
    """The noise's correlation between frames that are 0, 1, 2... apart."""
    motion: Stage | None = None
    """Once it is known which frames."""

    @property
    def evens_out(self) -> bool:
        """Whether the rounds shrink a group's mean change, as for repeats. A faint flicker then goes too."""
        return any(each.mean_ridge for each in self.recipe.rounds)


@dataclass(frozen=True, eq=False)
class Tubes:
    """Tubes of one depth, in planes that hold their frames one above the other."""

    centres: np.ndarray
    """As (tubes, windows): the corner that each was followed from, then where that is in nearby frames."""
    shifts: np.ndarray
    """From the first centre to the tube's corner in each frame, as (tubes, depth)."""
    factors: np.ndarray
    """The noise map's, as (2, tubes, depth)."""
    radius: float = math.inf
    """How far from the centres to search at most."""

    @property
    def depth(self) -> int:
        return self.shifts.shape[1]

    @property
    def corners(self) -> np.ndarray:
        return (self.centres[:, :1] + self.shifts).ravel()

    @cached_property
    def band_factors(self) -> np.ndarray:
        """The factors that all bands of a tube share, as (2, tubes)."""
        return self.factors[..., 0] if self.depth == 1 else 1 / (1 / self.factors).mean(axis=2)

    def batches(self, patches: int) -> Iterator["Tubes"]:
        count = patches // self.depth
        for start in range(0, len(self.centres), count):
            some = slice(start, start + count)
            yield replace(
                self, centres=self.centres[some], shifts=self.shifts[some], factors=self.factors[:, some]
            )

    def transforms(self, echoes: np.ndarray, caution: float = CAUTION) -> tuple[np.ndarray, np.ndarray]:
        """For each tube, the matrices from its frames to bands of equal noise but for `caution`, and back.

        Frames are scaled to equal noise, and the cosines are turned so that the first band still takes all
        that is constant. So a noisy frame counts for less, and does not spoil a clean one.
        """
        cosines, frames = dct_matrix(self.depth).astype(np.float32), np.arange(self.depth)
        weights = np.sqrt(self.band_factors[0, :, None] / self.factors[0])
        constant = weights * cosines[0]
        along = np.einsum("td,bd->tb", constant, cosines)[..., None]
        basis = cosines - along / (1 + along[:, :1]) * (constant + cosines[0])[:, None]
        basis[:, 0] = constant
        variances = np.einsum("bi,ij,bj->b", cosines, echoes[np.abs(frames[:, None] - frames)], cosines)
        variances[1:] *= caution
        gains = weights[:, None] / np.sqrt(variances.clip(0.05)).astype(np.float32)[:, None]
        return basis * gains, (basis / gains).swapaxes(1, 2)


def grid_tubes(
    region: Region, bounds: Region, covered: Region, factors: np.ndarray, motion: np.ndarray | None, *,
    size: int, step: int, depths: range, overlap: float = 1,
) -> list[Tubes]:  # fmt: skip
    """The tubes of these `depths` on a grid in `region`, so many that about `overlap` pass each patch.

    `factors` cover `covered` in each frame, and `motion` the cells that it touches.
    """
    corners, width = grid_corners(region, bounds, size, step, covered), covered.shape[1]
    if motion is None:
        still = np.zeros((len(corners), 1), np.int32)
        return [Tubes(corners[:, None], still, at_patches(factors, corners[:, None], size))]

    motion, factors = motion.reshape(2, -1, *motion.shape[1:]), one_above_another(factors, 2)
    places = np.stack(np.divmod(corners, width), axis=1) + covered[:2]
    middles = places + size // 2 - covered.aligned(CELL)[:2]
    last = np.subtract(bounds.shape, size).clip(0)
    limits = np.hstack([-places, last - places]).clip(-FARTHEST, FARTHEST)
    # Neighbouring places take their turns in different frames, so that no frame is special.
    turns = (-(-places // step) * [3, 1]).sum(axis=1)
    # A pixel on the image's rim lies in few patches, so those must not miss a frame.
    overlaps = np.where(((places == 0) | (places == last)).any(axis=1), max(overlap, 2), overlap)
    strides = np.array([covered.shape[0] * width, width, 1], np.int32)
    longest, found = LONGEST_TRACK if depths[-1] > 1 else 2, []
    for frame in range(motion.shape[1] + 1):
        starts = np.column_stack([np.full(len(corners), frame), middles])
        lengths, steps = follow(motion, starts, limits, cell=CELL, longest=longest)
        periods = (np.minimum(lengths, depths[-1]) / overlaps).astype(int).clip(1)
        is_wanted = lengths >= depths[0] if depths[-1] > 1 else lengths == 1
        due = is_wanted & ((turns + frame) % periods == 0)
        found.append((corners[due] + frame * strides[0], lengths[due], steps[due]))
    references, lengths, steps = map(np.concatenate, zip(*found, strict=True))
    is_far = np.abs(steps[..., 1:]).max(axis=(1, 2)) > FARTHEST - NEAR

    def alike(length: int, far: bool) -> Tubes:
        some = (lengths == length) & (is_far == far)
        own, moves = references[some, None], steps[some, :length]
        track, depth = np.einsum("tda,a->td", moves, strides), min(length, depths[-1])
        # The tube is the part of the track around its reference. Its matches may slide along the rest.
        at, windows = -moves[:, :1, 0], length - depth + 1
        first = (at - (depth - 1) // 2).clip(0, windows - 1)
        shifts = np.take_along_axis(track, first + np.arange(depth), axis=1)
        slid = np.take_along_axis(track, (first + np.arange(windows)) % windows, axis=1) - shifts[:, :1]
        radius = math.inf if depth == 1 else NEAR if far or windows > 2 else 2 * NEAR
        return Tubes(own + slid, shifts, at_patches(factors, own + shifts, size), radius)

    return [alike(*divmod(kind, 2)) for kind in np.unique(2 * lengths + is_far)]


def one_above_another(planes: np.ndarray, channels: int) -> np.ndarray:
    """A stage's planes, which run through the frames of each channel, as one tall plane for each channel."""
    return planes.reshape(channels, -1, planes.shape[-1])
