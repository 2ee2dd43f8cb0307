"""The denoiser for one group of channels. Each step is a local `Stage`, which is computed tile by tile."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from denoise.execute.stages import Stage, as_frames
from denoise.frames.alignment import Canvas
from denoise.frames.joint import JointFrames
from denoise.frames.tubes import JointSettings
from denoise.image.image import Image
from denoise.image.runs import Run
from denoise.noise.cells import CELL
from denoise.noise.map import NoiseMap
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.bias import Biases, correct_biases
from denoise.steps.coding import PatchCoder, code_patches
from denoise.steps.detail import restore_detail
from denoise.steps.finishing import Finishing
from denoise.steps.frames import Frames, SingleFrame
from denoise.steps.groups import refine_groups
from denoise.steps.scales import merge_scales
from denoise.steps.tuning import Tuning


@dataclass(frozen=True, eq=False)
class Pipeline:
    noise_map: NoiseMap
    tuning: Tuning
    dictionary: Dictionary
    history: tuple[Iteration, ...]
    biases: Biases
    finishing: Finishing
    """Turns the result of `stages` back into pixels."""
    joint: JointSettings | None = None

    def stages(self, image: Image, run: Run) -> Stage:
        """The steps in their order, for the frames that a run writes. Nothing is computed yet."""
        frames = self.stabilised(image, run)
        results = []
        for frame in frames.split(self.estimate(frames)):
            frame = frame._replace(estimate=restore_detail(frame, self.tuning))
            results.append(correct_biases(frames, frame, self.biases))
        return self._as_planes_of(image, run, results)

    def estimate(self, frames: Frames) -> Stage:
        estimate = code_patches(frames, self.coders[frames.scale])
        frames = frames.without_spots(estimate)
        if min(estimate.bounds.shape) <= 2:
            return estimate  # Groups and coarser scales would average mirror images, which share their noise.
        for round_index in range(len(self.tuning.recipe.rounds)):
            estimate = refine_groups(frames, estimate, round_index)
        if frames.scale + 1 < self.tuning.recipe.scales:
            estimate = merge_scales(estimate, self.estimate(frames.halved()))
        return estimate

    def stabilised(self, image: Image, run: Run) -> Frames:
        """The run's frames after variance stabilisation, with the noise's strength at each place."""
        noisy = [self.noise_map.stabilised(image, frame) for frame in run.frames]
        cells = [self.noise_map.cells_as_mended(image, frame) for frame in run.frames]
        if self.joint and len(noisy) > 1:
            canvas = Canvas.of(image, run)
            noisy, cells = canvas.placed(noisy), canvas.placed(cells, CELL)
            return JointFrames.follow(self.tuning, noisy, cells, run.written, self.joint)
        return SingleFrame(self.tuning, 0, noisy[0], cells[0])

    def _as_planes_of(self, image: Image, run: Run, results: list[Stage]) -> Stage:
        """Undo what `stabilised` did to line frames up and to whiten their noise."""
        canvas, indices = Canvas.of(image, run), range(len(run.frames))[run.written]
        own = map(canvas.taken_off, results, indices)
        return as_frames(
            [
                self.noise_map.unwhitened(image, *each)
                for each in zip(run.frames[run.written], own, strict=True)
            ]
        )

    @cached_property
    def coders(self) -> list[PatchCoder]:
        return [PatchCoder(self.dictionary, self.tuning, scale) for scale in range(self.tuning.recipe.scales)]

    def __getstate__(self) -> dict[str, Any]:
        # The coders are large, and are rebuilt where they are needed.
        return {each.name: getattr(self, each.name) for each in fields(self)}
