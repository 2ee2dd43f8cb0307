"""The denoiser, for one group of channels.

fit:    a sample and its noise -> the settings for that noise -> a K-SVD dictionary
mend:   if asked, take out stripes, find defects, and paint those and the holes (steps/mending.py)
apply:  even out the noise -> read what is left of it at each place -> follow motion through joint frames
        -> code patches and average them -> refine groups of similar patches -> merge coarser scales
        -> undo biases -> back to pixels
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from denoise.execute.pool import Pool, Task
from denoise.execute.stages import Stage, as_frames, each_frame, reach_of, tasks
from denoise.image import holes
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.image.runs import Run
from denoise.noise.cells import BLOCK, CELL
from denoise.noise.model import UNCLIPPED
from denoise.noise.sample import Sample
from denoise.options import Options
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.bias import restore_mean, undo_clipping, undo_darkening
from denoise.steps.coding import PatchCoder, code_patches
from denoise.steps.finishing import DITHER_BLOCK, dither, keep_grain, keep_within
from denoise.steps.flux import restore_flux
from denoise.steps.groups import refine
from denoise.steps.learning import learn_from_sample
from denoise.steps.motion import find_motion
from denoise.steps.noise_map import NoiseMap, at_scale
from denoise.steps.rician import check_magnitudes, complex_sigma, without_floor
from denoise.steps.scales import halve, merge
from denoise.steps.sharing import restore_change, steadied
from denoise.steps.spots import hide_spots, restore_spots
from denoise.steps.tubes import Joining
from denoise.steps.tuning import Tuning, strengths_of


@dataclass(frozen=True, eq=False)
class Pipeline:
    noise_map: NoiseMap
    tuning: Tuning
    piles: tuple[float, float]
    """Values at which the input piles up, and which results are not to pass."""
    photo_range: tuple[float, float] | None
    """Black and white, if this is a developed photo with noise enough to have shifted its brightness."""
    dictionary: Dictionary
    history: tuple[Iteration, ...] = ()
    joining: Joining | None = None
    rician: float | None = None
    """If the pixels are magnitudes: the deviation of the complex noise."""

    @classmethod
    def fit(
        cls, noise_map: NoiseMap, sample: Sample, factors: np.ndarray,
        options: Options, pool: Pool, progress: Callable[[float], None],
    ) -> "Pipeline":  # fmt: skip
        noise, preset = noise_map.noise, as_preset(options.preset)
        tuning = Tuning.choose(noise, sample.span, strengths_of(options, len(sample.planes)), preset)
        is_shifted = noise.developed and preset.give_back and tuning.level >= preset.darkening_from
        rician = None
        if options.rician:
            check_magnitudes(sample)
            rician, is_shifted = options.sigma or complex_sigma(sample, noise, factors), False
        settled = noise_map, tuning, sample.piles, sample.photo_range if is_shifted else None
        if isinstance(options.dictionary, Dictionary):
            return cls(*settled, options.dictionary, rician=rician)
        return cls(
            *settled,
            *learn_from_sample(sample, noise_map.units, factors, tuning, options.seed, pool, progress),
            rician=rician,
        )

    def stages(self, image: Image, run: Run) -> Stage:
        """The steps in their order, for the run's own frames. Nothing is computed yet."""
        noisy = [self.noise_map.units.even_out(image, frame, self.noise_map.channels) for frame in run.frames]
        cells = [self.noise_map.cells_as_mended(image, frame) for frame in run.frames]
        joining = self._followed(noisy, cells, self.joining if len(noisy) > 1 else None, scale=0)
        estimates, steady = each_frame(self._estimate(noisy, cells, joining, scale=0), len(noisy)), noisy
        if joining and joining.motion:
            # The last steps lag far behind the first, so reading the frames again saves much memory.
            noisy = steady = [replace(each, kept=False) for each in noisy]
            estimates = [
                restore_spots(frame, estimate, at_scale(local, frame.bounds, 0), self.tuning)
                for frame, estimate, local in zip(noisy, estimates, cells, strict=True)
            ]
            if joining.evens_out:
                steady = steadied(noisy, estimates, cells, joining.motion)
        frames = list(zip(noisy, steady, estimates, cells, strict=True))[run.own]
        return as_frames([self._unbiased(*frame, joining) for frame in frames])

    def _followed(
        self, frames: list[Stage], cells: list[Stage], joining: Joining | None, scale: int
    ) -> Joining | None:
        if joining is None:
            return None
        factors = as_frames([at_scale(each, frames[0].bounds, scale) for each in cells])
        motion = find_motion(as_frames(frames), factors, len(frames), self.tuning, joining.recipe, scale)
        return joining._replace(motion=motion)

    def _estimate(
        self, frames: list[Stage], cells: list[Stage], joining: Joining | None, scale: int
    ) -> Stage:
        noisy, tuning = as_frames(frames), self.tuning
        factors = as_frames([at_scale(each, noisy.bounds, scale) for each in cells])
        estimate = code_patches(noisy, factors, self.coders[scale], tuning, joining)
        if joining and not scale:
            frames = [
                hide_spots(frame, first, at_scale(local, noisy.bounds, 0), tuning)
                for frame, first, local in zip(frames, each_frame(estimate, len(frames)), cells, strict=True)
            ]
            noisy = as_frames(frames)
        for number in range(len(tuning.recipe.rounds)):
            estimate = refine(noisy, estimate, factors, tuning, scale, number, joining)
        if scale + 1 < tuning.recipe.scales:
            # Coarse scales run far ahead, so reading the image again for them saves much memory.
            coarse = [halve(each if scale or joining else replace(each, kept=False)) for each in frames]
            joining = self._followed(coarse, cells, joining, scale + 1)
            estimate = merge(estimate, self._estimate(coarse, cells, joining, scale + 1))
        return estimate

    def _unbiased(
        self, noisy: Stage, steady: Stage, estimate: Stage, cells: Stage, joining: Joining | None
    ) -> Stage:
        tuning, stabiliser, factors = (
            self.tuning,
            self.noise_map.units.stabiliser,
            at_scale(cells, noisy.bounds, 0),
        )
        if tuning.preset.give_back and tuning.noise.is_white:
            halfway = tuning.preset.peak_curvature * tuning.variances(0)[0]
            estimate = restore_flux(
                steady, estimate, factors, halfway * (joining.recipe.peak_factor if joining else 1)
            )
        is_skewed = tuning.preset.give_back and self.noise_map.may_be_skewed and not self.photo_range
        if is_skewed:
            estimate = restore_mean(steady, estimate)
        if joining and joining.evens_out:
            estimate = restore_change(noisy, estimate, cells, tuning)
        if self.photo_range:
            estimate = undo_darkening(noisy, estimate, stabiliser, self.photo_range)
        if tuning.noise.clipped != UNCLIPPED and self.rician is None:
            estimate = undo_clipping(estimate, factors, stabiliser, tuning.noise.clipped)
        return estimate

    def tasks(self, image: Image, run: Run, region: Region, results: list[np.ndarray]) -> Iterator[Task]:
        """The tasks that put `region` of the run's own frames, as pixels again, into their copies."""
        units, channels = self.noise_map.units, self.noise_map.channels

        def deliver(tile: Region, planes: np.ndarray) -> None:
            for index, (frame, result) in enumerate(zip(run.frames[run.own], results, strict=True)):
                noisy, valid = units.read(image, frame, channels, tile)
                values = units.to_pixels(planes[index :: len(results)])
                keep_within(values, noisy, self.piles)
                if self.rician is not None:
                    declared = image.deviations_in(frame, channels, tile)
                    values = without_floor(values, self.rician if declared is None else declared)
                values = keep_grain(values, noisy, valid, self.tuning.strengths)
                if result.dtype.kind != "f":
                    dither(values, noisy, valid, image.place_of(frame), tile)
                wanted = tile.clip(region)
                part = wanted.inside(tile)
                image.store(values[:, *part], valid[part], result[:, *wanted.inside(region)], channels)

        whole = region.aligned(DITHER_BLOCK).clip(image.bounds)
        return tasks(self.stages(image, run), whole, deliver, len(run.frames))

    def reach(self, image: Image) -> int:
        """How far from a pixel its result may read such an image."""
        if (frames := 1 if image.joint_axis is None else 2) not in self._reaches:
            vast = Image.whole(np.broadcast_to(np.uint8(0), (frames, 1, 2**21, 2**21)))
            stages = self.stages(vast, Run(tuple(vast.frames())))
            period = max(2**self.tuning.recipe.scales, BLOCK)
            self._reaches[frames] = holes.REACH + DITHER_BLOCK + CELL + reach_of(stages, period)
        return max(self._reaches[frames], self.noise_map.reach(image))

    @cached_property
    def _reaches(self) -> dict[int, int]:
        return {}

    @cached_property
    def coders(self) -> list[PatchCoder]:
        return [PatchCoder(self.dictionary, self.tuning, scale) for scale in range(self.tuning.recipe.scales)]

    def __getstate__(self) -> dict[str, Any]:
        # The coders are large, and are rebuilt where they are needed.
        return {each.name: getattr(self, each.name) for each in fields(self)}
