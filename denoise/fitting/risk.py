"""Measure which of several denoisers does best on a sample, with no clean image to compare with.

Stein's unbiased risk estimate (SURE) is the distance of a result from the noisy image, plus twice the noise
that the result follows. That is found by adding a little more noise of the same kind, and denoising again.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from denoise.denoiser import Denoiser
from denoise.image.image import Image
from denoise.noise.cells import FREQUENCIES
from denoise.noise.model import FullSpectrumNoise, Noise
from denoise.noise.periodogram import resampled
from denoise.noise.sampling import series_sample
from denoise.pipeline import Pipeline
from denoise.series.local import LONGEST_SERIES

_SIDE, _VALUES = 48, 2**21
_MOST_PLANES, _MOST_SHARE = 8, 0.25
"""Limits on windows times slices, and on their share of the image: each costs all candidates two runs."""
_SCORED_PLANES, _FEWEST_SCORED = 36, 8
"""Denoisers that look only a few frames ahead are run on this many planes and frames, and all are
scored there."""
_NUDGE = 0.25
"""The added noise, in units of the image's own."""


class Trial(NamedTuple):
    image: Image
    """A `series_sample`."""
    pipeline: Pipeline
    """That of the channel which is scored."""
    noise: Noise
    seed: int
    axes: dict[int | None, int | None]
    """For the image's axes of slices and of the series, counted from the end: the same in the sample."""

    @classmethod
    def of(cls, image: Image, denoiser: Denoiser, seed: int) -> "Trial":
        sample = series_sample(replace(image, longest_series=LONGEST_SERIES), _SIDE, _VALUES, seed)
        slices = 1 if image.joint_axis is None else image.frame_shape[image.joint_axis]
        planes = min(_MOST_SHARE * slices * np.prod(image.bounds.shape) / _SIDE**2, _MOST_PLANES)
        kept = slice(max(int(planes) // sample.values.shape[1], 1))
        sample = replace(sample, values=sample.values[kept], mask=sample.mask[kept])
        places = (image.joint_axis, -2), (image.series_axis, -1)
        axes: dict[int | None, int | None] = {
            axis - len(image.frame_shape): own for axis, own in places if axis is not None
        }
        noise = next(part for part in denoiser.noise.parts if part.sigma)
        return cls(sample, denoiser.pipelines[0], noise, seed, axes)

    def best(self, candidates: Sequence[Denoiser], workers: int | None) -> Denoiser:
        if len(candidates) == 1:
            return candidates[0]
        channel, stabiliser = self.pipeline.noise_map.channels, self.pipeline.finishing.units.stabiliser
        noisy = replace(self.image, values=self.image.values.astype(float), sigma_map=None)
        valid, values = noisy.mask[:, :, :, channel], noisy.values[:, :, :, channel]
        even, nudge = stabiliser.forward(values, valid), self._nudge(values.shape)
        nudged = replace(noisy, values=noisy.values.copy())
        nudged.values[:, :, :, channel] += stabiliser.backward(even + _NUDGE * nudge) - stabiliser.backward(
            even
        )
        count = max(_SCORED_PLANES // math.prod(values.shape[:2]), _FEWEST_SCORED)
        first = max(values.shape[2] - count, 0) // 2
        scored = np.s_[:, :, first : first + count]
        # Errors are weighed as in the steps' units. They stay linear, or a right mean would count as wrong.
        slopes = np.ones(values.shape)[scored]
        if stabiliser.curve:
            level = stabiliser.forward(np.where(valid, values, stabiliser.centre).mean(axis=2, keepdims=True))
            slopes = slopes * (stabiliser.backward(level + 0.5) - stabiliser.backward(level - 0.5))
        added = (nudged.values - noisy.values)[scored][:, :, :, channel] / slopes

        def risk(denoiser: Denoiser) -> float:
            before, after = (
                self._denoised(denoiser, each, scored, workers)[:, :, :, channel] / slopes
                for each in (noisy, nudged)
            )
            terms = (before - values[scored] / slopes) ** 2 + 2 * added * (after - before) / _NUDGE**2
            return float(terms[valid[scored]].sum())

        with np.errstate(invalid="ignore", over="ignore"):  # Missing pixels may hold anything.
            return min(candidates, key=risk)

    def _denoised(
        self, denoiser: Denoiser, image: Image, scored: tuple[slice, ...], workers: int | None
    ) -> np.ndarray:
        denoiser = replace(
            denoiser, pipelines=denoiser.pipelines[:1], low_ranks=denoiser.low_ranks[:1], menders=(),
            joint_axis=self.axes.get(denoiser.joint_axis), series_axis=self.axes.get(denoiser.series_axis),
        )  # fmt: skip
        if not denoiser.low_ranks:
            image, scored = replace(image, values=image.values[scored], mask=image.mask[scored]), ()
        image = denoiser.joined(image)
        return denoiser.work(image, np.dtype(float), workers)(image, image.bounds, lambda done: None)[0][
            scored
        ]

    def _nudge(self, shape: tuple[int, ...]) -> np.ndarray:
        """Noise of variance 1 with the spectrum of the image's."""
        nudge = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        if self.noise.is_white:
            return nudge
        down, across = np.fft.fftfreq(shape[-2])[:, None], np.fft.fftfreq(shape[-1])
        gains = np.interp(np.hypot(down, across), FREQUENCIES, self.noise.spectrum[0])
        if isinstance(self.noise, FullSpectrumNoise):
            gains = resampled(self.noise.spectrum_2d[0], 256)[np.int32(256 * down), np.int32(256 * across)]
        return np.fft.ifft2(np.fft.fft2(nudge) * gains / np.sqrt(np.mean(gains**2))).real.astype(np.float32)
