"""Gather a bounded set of training patches from any number of images."""

from collections.abc import Callable

import numpy as np

from denoise.noise.estimate import estimate
from denoise.noise.model import Noise
from denoise.noise.sample import Sample
from denoise.parallel.pool import Pool
from denoise.parallel.simd import aligned_copy
from denoise.restore import fitting
from denoise.restore.coding import Whitener
from denoise.restore.learning import draw_signals, train
from denoise.restore.presets import Preset
from denoise.sparse.dictionary import Dictionary

_CAPACITY = 60_000
_LOWEST_LEVEL = 10 / 255
"""A cleaner image is coded as if it had this much noise, so that atoms go to structure and not grain."""


class TrainingSet:
    """Patches of many images, each in units of its own noise's deviation."""

    def __init__(self, preset: Preset, random: np.random.Generator, pool: Pool) -> None:
        self._preset, self._random, self._pool = preset, random, pool
        self._signals: list[np.ndarray] = []
        self._whitener: Whitener | None = None

    def add(self, sample: Sample, sigma: float | None) -> None:
        channels, span = len(sample.planes), fitting.picture_span(sample, None)
        if sigma is None:
            # The images' spectra differ, so each is taken as white noise at its own strongest fine frequency.
            found = estimate(sample, span)
            sigma = 0 if found is None else float(found.dct_deviations(8)[0].max())
        if not (sigma := max(sigma, _LOWEST_LEVEL * span)):
            return
        pipeline = fitting.plan(sample, Noise.white(sigma, channels), span, np.ones(channels), self._preset)
        if self._whitener is None:
            self._whitener = Whitener(np.ones((channels, pipeline.recipe.patch, pipeline.recipe.patch)))
            self._stop = pipeline.stop(pipeline.recipe.patch)
        if channels != self._whitener.channels:
            raise ValueError("a dictionary cannot be learned from both grey and colour images; give one kind")
        planes, corners, whitener = fitting.training_source(sample, pipeline, self._whitener.size)
        if len(corners):
            share = max(1, _CAPACITY // (len(self._signals) + 1))
            self._signals = [signals[:share].copy() for signals in self._signals]
            self._signals.append(
                self._random.permutation(
                    draw_signals(planes, corners, whitener, share, self._random, self._pool)
                )
            )

    def learn(self, progress: Callable[[float], None]) -> Dictionary:
        if self._whitener is None or not self._signals:
            raise ValueError(
                "there is nothing to learn from; give an image that is larger than a patch and not constant"
            )
        signals = np.concatenate(self._signals)
        count = min(len(signals), self._preset.training_patches)
        batches = (
            aligned_copy(self._random.choice(signals, count, replace=False))
            for _ in range(self._preset.iterations)
        )
        return train(batches, self._whitener, self._preset, self._stop, self._pool, progress)[0]
