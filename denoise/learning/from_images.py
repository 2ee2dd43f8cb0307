"""Learn one dictionary from any number of images, in bounded memory."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import PlaneKind
from denoise.image.image import Image
from denoise.learning.from_sample import draw_signals, run_ksvd, training_planes
from denoise.noise.fit import fit_noise
from denoise.noise.model import Noise
from denoise.noise.sampling import take_sample
from denoise.noise.stabiliser import Stabiliser
from denoise.noise.units import NoiseUnits
from denoise.options import Options
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.steps.tuning import Tuning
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
                found = fit_noise(sample, pool)
                sigma = 0 if found is None else float(found.noise.dct_sigmas(8)[0].max())
            if not (sigma := max(sigma, preset.lowest_level / 255 * span)):
                continue
            tuning = Tuning.choose(Noise.from_sigma(sigma, count), sample, np.ones(count), preset)
            first = first or tuning
            if sample.kind is not first.kind:
                kinds = " and ".join(kind.words for kind in PlaneKind if kind in (sample.kind, first.kind))
                raise ValueError(f"a dictionary cannot be learned from both {kinds} images; give one kind")
            size = first.recipe.patch
            planes, corners = training_planes(sample, NoiseUnits(Stabiliser(sigma, sample.centre)), size)
            if len(corners):
                share = max(1, preset.collected_patches // (len(shares) + 1))
                extract = partial(Whitener(tuning.coding_sigmas(size, 0)).extract, planes)
                drawn = draw_signals(extract, corners, share, random, pool)
                shares = [*(signals[:share].copy() for signals in shares), random.permutation(drawn)]
        if first is None or not shares:
            raise ValueError(
                "there is nothing to learn from; give an image that is larger than a patch and not constant"
            )
        signals, whitener = np.concatenate(shares), Whitener(np.ones((first.channels, size, size)))
        batch = min(len(signals), preset.training_patches)
        batches = (random.choice(signals, batch, replace=False) for _ in range(preset.iterations))
        return run_ksvd(batches, whitener, first.kind, preset, first.stop(size), pool, progress)[0]
