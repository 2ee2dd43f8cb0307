"""The denoiser, for one group of channels.

fit:    a sample and its noise -> the settings for that noise -> a K-SVD dictionary
apply:  even out the noise -> read what is left of it at each place -> code patches and average them
        -> refine groups of similar patches -> merge coarser scales -> undo biases -> back to pixels
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from denoise.execute.pool import Pool, Task
from denoise.execute.stages import Stage, reach_of, tasks
from denoise.image import holes
from denoise.image.image import Frame, Image
from denoise.image.region import Region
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
from denoise.steps.noise_map import NoiseMap, at_scale
from denoise.steps.scales import halve, merge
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

    @classmethod
    def fit(
        cls, noise_map: NoiseMap, sample: Sample, factors: np.ndarray,
        options: Options, pool: Pool, progress: Callable[[float], None],
    ) -> "Pipeline":  # fmt: skip
        noise, preset = noise_map.noise, as_preset(options.preset)
        tuning = Tuning.choose(noise, sample.span, strengths_of(options, len(sample.planes)), preset)
        is_shifted = noise.developed and preset.give_back and tuning.level >= preset.darkening_from
        settled = noise_map, tuning, sample.piles, sample.photo_range if is_shifted else None
        if isinstance(options.dictionary, Dictionary):
            return cls(*settled, options.dictionary)
        return cls(
            *settled,
            *learn_from_sample(sample, noise_map.units, factors, tuning, options.seed, pool, progress),
        )

    def stages(self, image: Image, frame: Frame) -> Stage:
        """The steps in their order. Nothing is computed yet."""
        units, tuning = self.noise_map.units, self.tuning
        noisy = units.even_out(image, frame, self.noise_map.channels)
        cells = self.noise_map.cells(image, frame)
        estimate = self._estimate(noisy, cells, scale=0)
        factors = at_scale(cells, noisy.bounds, 0)
        if tuning.preset.give_back and tuning.noise.is_white:
            halfway = tuning.preset.peak_curvature * tuning.variances(0)[0]
            estimate = restore_flux(noisy, estimate, factors, halfway)
        if self.photo_range:
            estimate = undo_darkening(noisy, estimate, units.stabiliser, self.photo_range)
        elif tuning.preset.give_back and self.noise_map.may_be_skewed:
            estimate = restore_mean(noisy, estimate)
        if tuning.noise.clipped != UNCLIPPED:
            estimate = undo_clipping(estimate, factors, units.stabiliser, tuning.noise.clipped)
        return estimate

    def _estimate(self, noisy: Stage, cells: Stage, scale: int) -> Stage:
        factors = at_scale(cells, noisy.bounds, scale)
        estimate = code_patches(noisy, factors, self.coders[scale], self.tuning)
        for settings in self.tuning.recipe.rounds:
            estimate = refine(noisy, estimate, factors, settings, self.tuning, scale)
        if scale + 1 < self.tuning.recipe.scales:
            # Coarse scales run far ahead, so reading the image again for them saves much memory.
            coarse = halve(noisy if scale else replace(noisy, kept=False))
            estimate = merge(estimate, self._estimate(coarse, cells, scale + 1))
        return estimate

    def tasks(self, image: Image, frame: Frame, region: Region, result: np.ndarray) -> Iterator[Task]:
        """The tasks that put a frame's `region`, as pixels again, into `result`, which is a copy of it."""
        units, channels = self.noise_map.units, self.noise_map.channels

        def deliver(tile: Region, planes: np.ndarray) -> None:
            noisy, valid = units.read(image, frame, channels, tile)
            values = units.to_pixels(planes)
            keep_within(values, noisy, self.piles)
            values = keep_grain(values, noisy, valid, self.tuning.strengths)
            if result.dtype.kind != "f":
                dither(values, noisy, valid, image.place_of(frame), tile)
            wanted = tile.clip(region)
            part = wanted.inside(tile)
            image.store(values[:, *part], valid[part], result[:, *wanted.inside(region)], channels)

        return tasks(self.stages(image, frame), region.aligned(DITHER_BLOCK).clip(image.bounds), deliver)

    def reach(self, bounds: Region) -> int:
        """How far from a pixel its result may read an image of this size."""
        return max(self._local_reach, self.noise_map.reach(bounds))

    @cached_property
    def _local_reach(self) -> int:
        vast = Image.whole(np.broadcast_to(np.uint8(0), (1, 2**21, 2**21)))
        period = max(2**self.tuning.recipe.scales, BLOCK)
        return holes.REACH + DITHER_BLOCK + CELL + reach_of(self.stages(vast, ()), period)

    @cached_property
    def coders(self) -> list[PatchCoder]:
        return [PatchCoder(self.dictionary, self.tuning, scale) for scale in range(self.tuning.recipe.scales)]

    def __getstate__(self) -> dict[str, Any]:
        # The coders are large, and are rebuilt where they are needed.
        return {field.name: getattr(self, field.name) for field in fields(self)}
