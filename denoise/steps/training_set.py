"""Learn one dictionary from any number of images, in bounded memory."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import CHANNELS_IN_WORDS
from denoise.image.image import Image
from denoise.noise.model import Noise
from denoise.noise.stabiliser import Stabiliser
from denoise.noise.survey import survey
from denoise.options import Options
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.steps.learning import draw_signals, train, training_planes
from denoise.steps.sampling import take_sample
from denoise.steps.tuning import Tuning
from denoise.steps.units import NoiseUnits
from denoise.steps.whitening import Whitener


def learn_from_images(
    sources: Iterable[tuple[Image, slice]], options: Options, progress: Callable[[float], None]
) -> Dictionary:
    """Each source is an image and a group of its channels, and gives an equal share of the patches."""
    preset, random = as_preset(options.preset), np.random.default_rng(options.seed)
    shares: list[np.ndarray] = []
    first = None
    with Pool(options.workers) as pool:
        for image, channels in sources:
            sample, sigma = take_sample(image, channels, options.seed), options.sigma
            count, span = len(sample.planes), sample.span
            if sigma is None:
                # The images' spectra differ, so each is taken as white noise at its strongest fine frequency.
                found = survey(sample, pool)
                sigma = 0 if found is None else float(found.noise.dct_deviations(8)[0].max())
            if not (sigma := max(sigma, preset.lowest_level / 255 * span)):
                continue
            tuning = Tuning.choose(Noise.white(sigma, count), span, np.ones(count), preset)
            first = first or tuning
            if count != len(first.strengths):
                kinds = " and ".join(
                    CHANNELS_IN_WORDS[each] for each in sorted([count, len(first.strengths)])
                )
                raise ValueError(f"a dictionary cannot be learned from both {kinds} images; give one kind")
            size = first.recipe.patch
            planes, corners = training_planes(sample, NoiseUnits(Stabiliser(sigma, sample.centre)), size)
            if len(corners):
                share = max(1, preset.collected_patches // (len(shares) + 1))
                extract = partial(Whitener(tuning.deviations(size, 0)).extract, planes)
                drawn = draw_signals(extract, corners, share, random, pool)
                shares = [*(signals[:share].copy() for signals in shares), random.permutation(drawn)]
        if first is None or not shares:
            raise ValueError(
                "there is nothing to learn from; give an image that is larger than a patch and not constant"
            )
        signals, whitener = np.concatenate(shares), Whitener(np.ones((len(first.strengths), size, size)))
        batch = min(len(signals), preset.training_patches)
        batches = (random.choice(signals, batch, replace=False) for _ in range(preset.iterations))
        return train(batches, whitener, preset, first.stop(size), pool, progress)[0]
