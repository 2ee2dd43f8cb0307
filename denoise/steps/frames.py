"""The noisy input of the steps, and where its patches lie.

The steps are written for `Frames`. `SingleFrame` is the ordinary case of one picture.
`denoise.frames.joint.JointFrames` offers the same interface for several frames that are denoised together.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from denoise._kernels.patches import cells_at
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.presets import Round
from denoise.steps.patches import Patches, grid_corners
from denoise.steps.scales import halve, variance_cells_at
from denoise.steps.tuning import Tuning


class Tile(NamedTuple):
    """The part of the frames that one call of a step works on."""

    region: Region
    """Where the top left corners of its patches lie."""
    covered: Region
    """What its planes hold: the region and a margin."""
    cell: int
    variance_scale: np.ndarray
    """`Frames.variance_scale` in the squares of `cell` pixels that `covered` touches."""
    guides: tuple[np.ndarray, ...]
    """The values of `Frames.guides` there."""

    def variance_scale_of(self, corners: np.ndarray, size: int) -> np.ndarray:
        """The factors for luma and for chroma in the middle of each patch, as (2, *corners.shape)."""
        middle = size // 2 + self.covered.top % self.cell, size // 2 + self.covered.left % self.cell
        planes = self.variance_scale.reshape(2, -1, *self.variance_scale.shape[1:])
        return cells_at(planes, self.cell, corners, self.covered.shape, middle)


class DenoisedFrame(NamedTuple):
    """One frame and its estimate, for the steps that follow the filters."""

    noisy: Stage
    estimate: Stage
    noise_cells: Stage
    """The frame's `NoiseMap.cells`."""
    bias_reference: Stage
    """The image that the estimate's biases are measured against. For a single frame it is `noisy`."""
    frames_averaged: Stage | None = None
    """For each cell of joint frames: about how many frames went into the estimate."""


@dataclass(frozen=True, eq=False)
class Frames(ABC):
    tuning: Tuning
    scale: int
    """How often the image has been halved."""

    @property
    @abstractmethod
    def noisy(self) -> Stage:
        """The opponent colours, in standard deviations of the noise."""

    @property
    @abstractmethod
    def variance_scale(self) -> Stage:
        """The factors on the noise's variance in luma and chroma, for each square of the stage's `cell`."""

    @property
    def guides(self) -> tuple[Stage, ...]:
        """Further stages that are needed to lay out the patches of a tile."""
        return ()

    @property
    def is_single(self) -> bool:
        """Whether the patches lie on a plain grid, which covers every pixel."""
        return True

    def coding_margin(self, size: int) -> int:
        """How far beyond a tile its coded patches reach."""
        return size

    def group_margin(self, round_index: int) -> int:
        """How far beyond a tile the groups of a round reach."""
        settings = self.tuning.recipe.rounds[round_index]
        return settings.patch + settings.radius

    def tile(self, region: Region, margin: int, variance_scale: np.ndarray, *guides: np.ndarray) -> Tile:
        return Tile(region, region.grow(margin), max(CELL >> self.scale, 1), variance_scale, guides)

    @abstractmethod
    def patches_to_code(self, tile: Tile, size: int, step: int) -> list[Patches]: ...

    @abstractmethod
    def reference_patches(self, tile: Tile, round_index: int) -> Iterator[tuple[Round, list[Patches]]]:
        """The patches that each get a group in a round, with the settings for them."""

    @abstractmethod
    def halved(self) -> "Frames": ...

    def without_spots(self, estimate: Stage) -> "Frames":
        """These frames without what shows in one of them alone, judged by a first `estimate`."""
        return self

    @abstractmethod
    def split(self, estimate: Stage) -> list[DenoisedFrame]:
        """The frames that are to be written, each with its part of the finished `estimate`."""

    def restore_brightness(self, frame: DenoisedFrame) -> Stage:
        """The frame's estimate, with any brightness of its own that other frames averaged away."""
        return frame.estimate


@dataclass(frozen=True, eq=False)
class SingleFrame(Frames):
    frame: Stage
    noise_cells: Stage

    @property
    def noisy(self) -> Stage:
        return self.frame

    @property
    def variance_scale(self) -> Stage:
        return variance_cells_at([self.noise_cells], self.frame.bounds, self.scale)

    def patches_to_code(self, tile: Tile, size: int, step: int) -> list[Patches]:
        corners = grid_corners(tile.region, self.frame.bounds, size, step, tile.covered)
        return [Patches(corners, tile.variance_scale_of(corners, size))]

    def reference_patches(self, tile: Tile, round_index: int) -> Iterator[tuple[Round, list[Patches]]]:
        settings = self.tuning.recipe.rounds[round_index]
        yield settings, self.patches_to_code(tile, settings.patch, settings.step)

    def halved(self) -> "SingleFrame":
        # Coarse scales run far ahead of the finest, so reading the image again for them saves much memory.
        frame = self.frame if self.scale else replace(self.frame, kept=False)
        return replace(self, frame=halve(frame), scale=self.scale + 1)

    def split(self, estimate: Stage) -> list[DenoisedFrame]:
        return [DenoisedFrame(self.frame, estimate, self.noise_cells, self.frame)]
