"""Tubes: a patch together with what it becomes in the frames around it.

A cosine transform along a tube gives temporal bands, each a patch with noise like any other. The first band
holds what the frames share, and the others hold mostly noise.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from denoise._kernels.patches import take_patches
from denoise._kernels.tubes import follow, mix_frames
from denoise._kernels.wiener import filter_tubes
from denoise.image.patches import dct_matrix
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.presets import MAX_TUBE_FRAMES, Round, TubeRecipe
from denoise.steps.frames import Tile
from denoise.steps.matching import match
from denoise.steps.patches import PatchDenoiser, Patches, grid_corners

MAX_DRIFT = 24
"""How far a patch is followed from where it started, in pixels."""
NARROW_RADIUS = 8
"""The radius of the search in each frame, where there are several frames to search or a tube drifts far."""
_CAUTION = 1.4
"""The bands of change are taken to have this many times their noise's variance. They hold little else, so
nearly all that passed where the noise was underrated would be noise."""
_LEAST_BAND_VARIANCE = 0.05
"""Frames that share nearly all their noise would otherwise give the bands of change a boundless gain."""


class JointSettings(NamedTuple):
    """What the fit has decided for frames that are denoised jointly."""

    recipe: TubeRecipe
    frame_correlation: np.ndarray
    """The noise's correlation between frames that are 0, 1, 2... apart."""
    tail_factor: float = 1
    """See `Likeness.tail_factor`."""
    is_still: bool = False
    """Whether the frames show one scene, which as a whole does not move."""

    @property
    def shrinks_flicker(self) -> bool:
        """Whether the rounds shrink a group's mean change from frame to frame, and so any faint flicker."""
        return any(each.mean_ridge for each in self.recipe.rounds)


@dataclass(frozen=True, eq=False)
class Tubes(Patches):
    """Tubes of one length, in planes that hold their frames one above the other.

    `corners` runs through the frames of each tube in turn, and `variance_scale` has an entry for each tube.
    """

    centres: np.ndarray
    """As (tubes, windows): the corner that each was followed from, then where that is in nearby frames."""
    shifts: np.ndarray
    """From the first centre to the tube's corner in each frame, as (tubes, length)."""
    frame_scale: np.ndarray
    """The factor on luma's noise variance in each frame, as (tubes, length)."""
    frame_correlation: np.ndarray
    radius: float = math.inf
    """How far from the centres to search at most."""
    mean_ridge: float | None = None
    """See `TubeRound.mean_ridge`."""

    @property
    def length(self) -> int:
        return self.shifts.shape[1]

    def batches(self, most: int) -> Iterator["Tubes"]:
        count = most // self.length
        for start in range(0, len(self.centres), count):
            some = slice(start, start + count)
            yield replace(
                self,
                corners=self.corners.reshape(-1, self.length)[some].ravel(),
                variance_scale=self.variance_scale[:, some],
                centres=self.centres[some],
                shifts=self.shifts[some],
                frame_scale=self.frame_scale[some],
            )

    def denoised(self, planes: np.ndarray, size: int, denoiser: PatchDenoiser) -> np.ndarray:
        """Each band is denoised alone. So an atom is one of the dictionary's, times a cosine in time."""
        (to_bands, to_frames), channels = self.transforms, len(planes)
        bands = mix_frames(to_bands, take_patches(planes, self.corners, size))[:, : channels * size**2]
        column = bands.reshape(-1, channels, size, size).swapaxes(0, 1).reshape(channels, -1, size)
        corners = np.arange(len(bands), dtype=np.int32) * size**2
        return mix_frames(
            to_frames, denoiser(column, corners, self.variance_scale.repeat(self.length, axis=1))
        )

    def groups(self, guide: np.ndarray, covered: Region, bounds: Region, settings: Round) -> np.ndarray:
        return match(
            guide, covered, bounds, self.centres, self.shifts,
            size=settings.patch, count=settings.group, radius=int(min(settings.radius, self.radius)),
        )  # fmt: skip

    def filter_groups(self, *arrays: np.ndarray, **settings: Any) -> None:
        filter_tubes(
            *arrays, shifts=self.shifts, transforms=self.transforms, mean_ridge=self.mean_ridge, **settings
        )

    @cached_property
    def transforms(self) -> tuple[np.ndarray, np.ndarray]:
        return band_transforms(self.variance_scale[0, :, None] / self.frame_scale, self.frame_correlation)


def band_transforms(
    precisions: np.ndarray, frame_correlation: np.ndarray, caution: float = _CAUTION
) -> tuple[np.ndarray, np.ndarray]:
    """For each tube, the matrices from its frames to bands of equal noise but for `caution`, and back.

    `precisions` are (tubes, frames): one over each frame's noise variance, scaled to a mean of 1.
    Frames are scaled to equal noise, and the cosines are rotated so that the first band still takes all
    that is constant. So a noisy frame counts for less, and does not spoil a clean one.
    """
    frames, weights = np.arange(precisions.shape[1]), np.sqrt(precisions)
    cosines = dct_matrix(len(frames)).astype(np.float32)
    constant = weights * cosines[0]
    along = np.einsum("td,bd->tb", constant, cosines)[..., None]
    basis = cosines - along / (1 + along[:, :1]) * (constant + cosines[0])[:, None]
    basis[:, 0] = constant
    covariance = frame_correlation[np.abs(frames[:, None] - frames)]
    variances = np.einsum("bi,ij,bj->b", cosines, covariance, cosines)
    variances[1:] *= caution
    gains = weights[:, None] / np.sqrt(variances.clip(_LEAST_BAND_VARIANCE)).astype(np.float32)[:, None]
    return basis * gains, (basis / gains).swapaxes(1, 2)


class TubeGrid(NamedTuple):
    """A grid of patches in each frame of a tile, from which tubes are followed."""

    tile: Tile
    bounds: Region
    size: int
    step: int
    frame_correlation: np.ndarray

    def tubes(self, lengths: range, overlap: float = 1, mean_ridge: float | None = None) -> list[Patches]:
        """The tubes of these `lengths`, so many that about `overlap` of them pass each patch of the grid."""
        references, track_lengths, steps = self._tracks(lengths, overlap)
        drifts_far = np.abs(steps[..., 1:]).max(axis=(1, 2)) > MAX_DRIFT - NARROW_RADIUS
        found = []
        for kind in np.unique(2 * track_lengths + drifts_far):
            track_length, is_far = divmod(kind, 2)
            some = (track_lengths == track_length) & (drifts_far == is_far)
            length = min(track_length, lengths[-1])
            found.append(
                self._along(references[some], steps[some, :track_length], length, is_far, mean_ridge)
            )
        return found

    @property
    def _strides(self) -> np.ndarray:
        """What a step of a frame, of a row and of a column adds to a corner."""
        return np.array([math.prod(self.tile.covered.shape), self.tile.covered.shape[1], 1], np.int32)

    def _tracks(self, lengths: range, overlap: float) -> tuple[np.ndarray, ...]:
        """The corners that start a tube, how many frames each was followed through, and its steps."""
        covered, (motion,) = self.tile.covered, self.tile.guides
        motion = motion.reshape(2, -1, *motion.shape[1:])
        corners = grid_corners(self.tile.region, self.bounds, self.size, self.step, covered)
        places = np.stack(np.divmod(corners, covered.shape[1]), axis=1) + covered[:2]
        middles = places + self.size // 2 - covered.aligned(CELL)[:2]
        last = np.subtract(self.bounds.shape, self.size).clip(0)
        limits = np.hstack([-places, last - places]).clip(-MAX_DRIFT, MAX_DRIFT)
        # Neighbouring places take their turns in different frames, so that no frame is special.
        turns = (-(-places // self.step) * [3, 1]).sum(axis=1)
        # A pixel on the image's rim lies in few patches, so those must not miss a frame.
        overlaps = np.where(((places == 0) | (places == last)).any(axis=1), max(overlap, 2), overlap)
        longest, found = MAX_TUBE_FRAMES if lengths[-1] > 1 else 2, []
        for frame in range(motion.shape[1] + 1):
            starts = np.column_stack([np.full(len(corners), frame), middles])
            followed, steps = follow(motion, starts, limits, cell=CELL, longest=longest)
            periods = (np.minimum(followed, lengths[-1]) / overlaps).astype(int).clip(1)
            is_wanted = followed >= lengths[0] if lengths[-1] > 1 else followed == 1
            due = is_wanted & ((turns + frame) % periods == 0)
            found.append((corners[due] + frame * self._strides[0], followed[due], steps[due]))
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _along(
        self,
        references: np.ndarray,
        steps: np.ndarray,
        length: int,
        drifts_far: bool,
        mean_ridge: float | None,
    ) -> Patches:
        """A tube is the part of its track around the reference. Its matches may slide along the rest."""
        track, windows = np.einsum("tda,a->td", steps, self._strides), steps.shape[1] - length + 1
        first = (-steps[:, :1, 0] - (length - 1) // 2).clip(0, windows - 1)
        shifts = np.take_along_axis(track, first + np.arange(length), axis=1)
        corners = references[:, None] + shifts
        scales = self.tile.variance_scale_of(corners, self.size)
        if length == 1:
            return Patches(corners.ravel(), scales[..., 0])
        slid = np.take_along_axis(track, (first + np.arange(windows)) % windows, axis=1) - shifts[:, :1]
        return Tubes(
            corners.ravel(), 1 / (1 / scales).mean(axis=2), references[:, None] + slid, shifts, scales[0],
            self.frame_correlation, NARROW_RADIUS * (1 if drifts_far or windows > 2 else 2), mean_ridge,
        )  # fmt: skip
