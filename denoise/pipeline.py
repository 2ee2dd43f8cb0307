"""The denoiser, for one group of channels.

fit:    a sample and its noise -> the settings for that noise -> a K-SVD dictionary
apply:  even out the noise -> code patches and average them -> refine groups of similar patches
        -> merge coarser scales -> give back what was not noise -> back to pixels
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from denoise.execute.pool import Pool, Task
from denoise.execute.stages import Stage, reach_of, tasks
from denoise.image.image import Frame, Image
from denoise.image.region import Region
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.options import Options
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps import holes
from denoise.steps.coding import PatchCoder, code_patches
from denoise.steps.give_back import give_back, keep_grain
from denoise.steps.groups import refine
from denoise.steps.learning import learn_from_sample
from denoise.steps.scales import halve, merge
from denoise.steps.tuning import Tuning, per_channel
from denoise.steps.units import NoiseUnits


@dataclass(frozen=True, eq=False)
class Pipeline:
    channels: slice
    units: NoiseUnits
    tuning: Tuning
    dictionary: Dictionary
    history: tuple[Iteration, ...] = ()

    @classmethod
    def fit(
        cls, channels: slice, sample: Sample, noise: Noise, span: float,
        options: Options, pool: Pool, progress: Callable[[float], None],
    ) -> "Pipeline":  # fmt: skip
        units = NoiseUnits(noise, sample.centre)
        strengths = options.strength * per_channel(1, options.color_strength, len(sample.planes))
        tuning = Tuning.choose(noise, span, strengths, as_preset(options.preset))
        if isinstance(options.dictionary, Dictionary):
            return cls(channels, units, tuning, options.dictionary)
        dictionary, history = learn_from_sample(sample, units, tuning, options.seed, pool, progress)
        return cls(channels, units, tuning, dictionary, history)

    def stages(self, image: Image, frame: Frame) -> Stage:
        """The steps in their order. Nothing is computed yet."""
        noisy = self.units.even_out(image, frame, self.channels)
        estimate = self._estimate(noisy, scale=0)
        estimate = give_back(noisy, estimate, self.tuning)
        return keep_grain(noisy, estimate, self.tuning.strengths)

    def _estimate(self, noisy: Stage, scale: int) -> Stage:
        estimate = code_patches(noisy, self.coders[scale], self.tuning)
        for settings in self.tuning.recipe.rounds:
            estimate = refine(noisy, estimate, settings, self.tuning, scale)
        if scale + 1 < self.tuning.recipe.scales:
            # Coarse scales run far ahead, so reading the image again for them saves much memory.
            coarse = halve(noisy if scale else replace(noisy, kept=False))
            estimate = merge(estimate, self._estimate(coarse, scale + 1))
        return estimate

    def tasks(self, image: Image, frame: Frame, region: Region, result: np.ndarray) -> Iterator[Task]:
        """The tasks that put a frame's `region`, as pixels again, into `result`, which is a copy of it."""

        def deliver(tile: Region, planes: np.ndarray) -> None:
            _, valid = self.units.read(image, frame, self.channels, tile)
            image.store(self.units.to_pixels(planes), valid, result[:, *tile.inside(region)], self.channels)

        return tasks(self.stages(image, frame), region, deliver)

    @property
    def reach(self) -> int:
        """How far from a pixel its result may read the image."""
        vast = Image.whole(np.broadcast_to(np.uint8(0), (1, 2**21, 2**21)))
        return holes.REACH + reach_of(self.stages(vast, ()), 2**self.tuning.recipe.scales)

    @cached_property
    def coders(self) -> list[PatchCoder]:
        return [PatchCoder(self.dictionary, self.tuning, scale) for scale in range(self.tuning.recipe.scales)]

    def __getstate__(self) -> dict[str, Any]:
        # The coders are large, and are rebuilt where they are needed.
        return {field.name: getattr(self, field.name) for field in fields(self)}
