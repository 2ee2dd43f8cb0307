"""Several frames as the steps' input. Patches become tubes, which follow the motion through the frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from denoise._kernels.tubes import UNLINKED
from denoise.execute.stages import Stage, as_frames, each_frame
from denoise.frames import temporal_bias
from denoise.frames.flux import restore_flux
from denoise.frames.motion import find_motion
from denoise.frames.spots import hide_spots, restore_spots
from denoise.frames.tubes import MAX_DRIFT, NARROW_RADIUS, JointSettings, TubeGrid
from denoise.image.region import Region
from denoise.noise.cells import CELL
from denoise.presets import Round, TubeRound
from denoise.steps.frames import DenoisedFrame, Frames, Tile
from denoise.steps.patches import Patches
from denoise.steps.scales import halve, variance_cells_at, variance_scale_at
from denoise.steps.tuning import Tuning


@dataclass(frozen=True, eq=False)
class JointFrames(Frames):
    frames: list[Stage]
    noise_cells: list[Stage]
    written: slice
    """The frames that get a result. The others are only context."""
    settings: JointSettings
    motion: Stage

    @classmethod
    def follow(
        cls, tuning: Tuning, frames: list[Stage], noise_cells: list[Stage], written: slice,
        settings: JointSettings, scale: int = 0,
    ) -> "JointFrames":  # fmt: skip
        """The frames, with the motion between them."""
        variance_scale = as_frames(
            [variance_scale_at(cells, frames[0].bounds, scale) for cells in noise_cells]
        )
        motion = find_motion(as_frames(frames), variance_scale, len(frames), tuning, settings.recipe, scale)
        return cls(tuning, scale, frames, noise_cells, written, settings, motion)

    @cached_property
    def noisy(self) -> Stage:
        return as_frames(self.frames)

    @cached_property
    def variance_scale(self) -> Stage:
        return variance_cells_at(self.noise_cells, self.frames[0].bounds, self.scale)

    @property
    def guides(self) -> tuple[Stage, ...]:
        return (self.motion,)

    @property
    def is_single(self) -> bool:
        return False

    def coding_margin(self, size: int) -> int:
        return size + MAX_DRIFT

    def group_margin(self, round_index: int) -> int:
        of_tubes = self._round_for_tubes(round_index).patch + MAX_DRIFT + NARROW_RADIUS
        return max(super().group_margin(round_index), of_tubes)

    def patches_to_code(self, tile: Tile, size: int, step: int) -> list[Patches]:
        return self._grid(tile, size, step).tubes(range(1, self.settings.recipe.tube_length + 1))

    def reference_patches(self, tile: Tile, round_index: int) -> Iterator[tuple[Round, list[Patches]]]:
        # A place that no neighbouring frame shows is treated as in a single frame.
        settings = self.tuning.recipe.rounds[round_index]
        yield settings, self._grid(tile, settings.patch, settings.step).tubes(range(1, 2))
        settings, tube_round = self._round_for_tubes(round_index), self._tube_round(round_index)
        grid, lengths = self._grid(tile, settings.patch, settings.step), range(2, tube_round.tube_length + 1)
        yield settings, grid.tubes(lengths, self.settings.recipe.overlap, tube_round.mean_ridge)

    def halved(self) -> "JointFrames":
        frames = [halve(frame) for frame in self.frames]
        return self.follow(self.tuning, frames, self.noise_cells, self.written, self.settings, self.scale + 1)

    def without_spots(self, estimate: Stage) -> "JointFrames":
        if self.scale:
            return self
        return replace(
            self,
            frames=[
                hide_spots(*each, self.tuning, self.settings.tail_factor)
                for each in self._each(self.frames, estimate)
            ],
        )

    def split(self, estimate: Stage) -> list[DenoisedFrame]:
        # The last steps lag far behind the first, so reading the frames again saves much memory.
        noisy = references = [replace(frame, kept=False) for frame in self.frames]
        estimates = [
            restore_spots(*each, self.tuning, self.settings.tail_factor)
            for each in self._each(noisy, estimate)
        ]
        if self.settings.shrinks_flicker:
            references = temporal_bias.bias_references(noisy, estimates, self.noise_cells, self.motion)
        counts = map(self._frames_averaged, range(len(noisy)))
        return list(map(DenoisedFrame, noisy, estimates, self.noise_cells, references, counts))[self.written]

    def restore_brightness(self, frame: DenoisedFrame) -> Stage:
        if not self.settings.shrinks_flicker:
            return frame.estimate
        estimate = frame.estimate
        if self.settings.is_still and self.tuning.noise.is_white:
            scale = variance_scale_at(frame.noise_cells, estimate.bounds, 0)
            estimate = restore_flux(frame.bias_reference, estimate, scale, self.tuning.variances(0)[0])
        return temporal_bias.restore_flicker(frame.noisy, estimate, frame.noise_cells, self.tuning)

    def _frames_averaged(self, index: int) -> Stage:
        """From 1 where a frame is linked to neither neighbour, to a tube's length with both linked."""
        longest = min(len(self.frames), self.settings.recipe.tube_length)

        def count(region: Region, steps: np.ndarray) -> np.ndarray:
            return np.float32(longest) ** (steps != UNLINKED).mean(axis=0, dtype=np.float32, keepdims=True)

        pairs = slice(max(index - 1, 0), min(index + 1, len(self.frames) - 1))
        return Stage(self.motion.bounds, count, (self.motion,), kept=False, planes=pairs, summarises=CELL)

    def _each(self, frames: list[Stage], estimate: Stage) -> Iterator[tuple[Stage, Stage, Stage]]:
        """Each frame with its estimate and its variance scale."""
        scales = [variance_scale_at(cells, estimate.bounds, 0) for cells in self.noise_cells]
        return zip(frames, each_frame(estimate, len(frames)), scales, strict=True)

    def _grid(self, tile: Tile, size: int, step: int) -> TubeGrid:
        return TubeGrid(tile, self.frames[0].bounds, size, step, self.settings.frame_correlation)

    def _tube_round(self, round_index: int) -> TubeRound:
        return self.settings.recipe.round(round_index, len(self.tuning.recipe.rounds))

    def _round_for_tubes(self, round_index: int) -> Round:
        """Correlated noise keeps a single frame's settings, whose patches are large enough for it."""
        rounds, tubes = self.tuning.recipe.rounds, self._tube_round(round_index)
        if not self.tuning.noise.is_white:
            return rounds[round_index]
        group, radius, step = rounds[0].group, rounds[0].radius, min(tubes.step, rounds[round_index].step)
        return Round(
            tubes.patch, group, radius, step, tubes.match, tubes.feedback, tubes.ridge, tubes.project
        )
