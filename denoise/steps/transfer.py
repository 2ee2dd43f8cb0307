"""Carry noise that was measured on other images over to this one, which may have another bit depth."""

from dataclasses import replace

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import CHANNELS_IN_WORDS
from denoise.image.image import Image
from denoise.noise.model import Noise, NoiseModel, plain_digits
from denoise.noise.sample import Sample
from denoise.noise.survey import survey
from denoise.notices import InputError, Notice, Option
from denoise.options import Options
from denoise.steps.sampling import take_sample

_FLOAT_WHITES = 1, 255, 65535
# How many times stronger or weaker than the image's own the noise may be.
_DOUBTFUL, _MOST = 2, 10
_MOST_IN_OTHER_UNITS = 3  # or 14 bits in a 16-bit file would pass for 16


def white_of(image: Image) -> float | None:
    """The value of full brightness, where the file or the type tells it."""
    if image.value_range:
        return image.value_range[1] if image.value_range[0] == 0 else None
    dtype = image.values.dtype
    return int(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else None


def transfer(
    profile: NoiseModel, groups: list[tuple[Image, slice]], options: Options
) -> tuple[list[NoiseModel], list[Notice]]:
    """The profile's noise for each group of channels, in its image's units."""
    if profile.parts[0].is_sensor and profile.white is None:  # declared in the image's own units
        return [profile] * len(groups), []
    shares, models, notices = _shared_out(profile, [each.stop - each.start for _, each in groups]), [], []
    with Pool(options.workers) as pool:
        for (image, group), parts in zip(groups, shares, strict=True):
            own, white = [], white_of(image)
            for index, part in enumerate(parts, group.start):
                sample = take_sample(
                    image, group if len(parts) == 1 else slice(index, index + 1), options.seed
                )
                noise, doubts = _transfer_part(part, profile.white, sample, white, pool)
                own.append(noise)
                notices += doubts
            models.append(NoiseModel(tuple(own), white))
    return models, notices


def _shared_out(profile: NoiseModel, widths: list[int]) -> list[tuple[Noise, ...]]:
    """RGB takes one part, or three if it held separate stains."""
    if profile.parts[0].is_sensor:
        return [profile.parts] * len(widths)
    rest, shares = profile.parts, []
    for width in widths:
        count = 1 if rest and len(rest[0].spectrum) == width else 3 if width == 3 else 1
        shares.append(rest[:count])
        rest = rest[count:]
    if rest or [sum(len(part.spectrum) for part in parts) for parts in shares] != widths:
        held, needed = _in_words([len(part.spectrum) for part in profile.parts]), _in_words(widths)
        raise InputError(
            f"the noise profile is for other channels ({held}) than this image's ({needed}); ",
            "measure images like it",
        )
    return shares


def _in_words(widths: list[int]) -> str:
    alone = widths.count(1)
    words = [] if not alone else ["one grey channel" if alone == 1 else f"{alone} separate channels"]
    return " and ".join([CHANNELS_IN_WORDS[width] for width in widths if width > 1] + words)


def _transfer_part(
    noise: Noise, measured_white: float | None, sample: Sample, white: float | None, pool: Pool
) -> tuple[Noise, list[Notice]]:
    """`noise` in the sample's units. It is refused if the sample's own noise is nothing like it.

    Types alone do not give the units, as floats may hold 0..1 or counts. The usual ones lie hundreds of
    times apart, so the level of the sample's noise tells them.
    """
    whites = [(each,) if each else _FLOAT_WHITES for each in (white, measured_white)]
    factors = [1.0] if white == measured_white else [*(a / b for a in whites[0] for b in whites[1]), 1.0]
    stated = white / measured_white if white and measured_white else None
    found = survey(sample, pool) if noise.sigma else None
    if found is None or found.is_drawing or not found.noise.sigma:
        return _within(noise.scaled(stated or 1), sample), []

    values = sample.planes[:, sample.valid][:, ::7]

    def excess(factor: float) -> float:
        return noise.scaled(factor).sigma_at(values) / found.noise.sigma

    def times(factor: float) -> float:
        return max(excess(factor), 1 / excess(factor))

    def misfit(factor: float) -> str:
        gap = f"{plain_digits(times(factor), 2)} times {'stronger' if excess(factor) > 1 else 'weaker'}"
        return f"the profile's noise is {gap} than this image's (σ = {plain_digits(found.noise.sigma)})"

    factor = min(factors, key=times)
    if times(factor) > (_MOST if white == measured_white else _MOST_IN_OTHER_UNITS):
        remedy = "; measure frames like this one, or leave out ", Option("noise")
        raise InputError(misfit(stated or factor), *remedy)
    doubt = Notice(misfit(factor), "; check that it is for this camera and ISO")
    return _within(noise.scaled(factor), sample), [doubt] * (times(factor) > _DOUBTFUL)


def _within(noise: Noise, sample: Sample) -> Noise:
    """Without the bounds that this image passes, and so cannot have been clipped at."""
    values, (low, high) = sample.planes[:, sample.valid], noise.clipped
    if not values.size:
        return noise
    passed = values.min() < low - 1e-6 * abs(low), values.max() > high + 1e-6 * abs(high)
    return replace(noise, clipped=(-np.inf if passed[0] else low, np.inf if passed[1] else high))
