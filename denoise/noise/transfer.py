"""Carry noise that was measured on other images over to this one, which may have another bit depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import PlaneKind
from denoise.image.full_scale import possible_factors
from denoise.image.image import Image
from denoise.noise.fit import fit_noise
from denoise.noise.model import FullSpectrumNoise, Noise, NoiseModel, plain_digits
from denoise.noise.sample import Sample
from denoise.noise.sampling import take_sample
from denoise.notices import InputError, Notice, Option

# How many times stronger or weaker than the image's own the noise may be.
_DOUBTFUL, _MOST = 2, 10
_MOST_IN_OTHER_UNITS = 3  # or 14 bits in a 16-bit file would pass for 16


def transfer(
    profile: NoiseModel,
    groups: Sequence[tuple[Image, slice]],
    seed: int,
    workers: int | None,
    *,
    is_trusted: bool,
) -> tuple[list[tuple[Noise, ...]], list[Notice]]:
    """The profile's parts for each group of channels, in its image's units, and any doubts about them.

    A profile that `is_trusted` is taken as it is, if it has those units already.
    """
    shares = _shared_out(profile, [each.stop - each.start for _, each in groups])
    is_in_own_units = profile.parts[0].is_sensor and profile.white_level is None
    if is_in_own_units or (is_trusted and profile.white_level == groups[0][0].white_level):
        return shares, []
    transferred, notices = [], []
    with Pool(workers) as pool:
        for (image, group), parts in zip(groups, shares, strict=True):
            own = []
            for index, part in enumerate(parts, group.start):
                sample = take_sample(image, group if len(parts) == 1 else slice(index, index + 1), seed)
                noise, doubts = _transfer_part(part, profile.white_level, sample, image.white_level, pool)
                own.append(noise)
                notices += doubts
            transferred.append(tuple(own))
    return transferred, notices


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
    return " and ".join([PlaneKind(width).words for width in widths if width > 1] + words)


def _transfer_part(
    noise: Noise, measured_level: float | None, sample: Sample, white_level: float | None, pool: Pool
) -> tuple[Noise, list[Notice]]:
    """`noise` in the sample's units. It is refused if the sample's own noise is nothing like it.

    Types alone do not give the units, as floats may hold 0..1 or counts. The usual ones lie hundreds of
    times apart, so the level of the sample's noise tells them.
    """
    is_same = white_level == measured_level
    factors = [1.0] if is_same else [*possible_factors(white_level, measured_level), 1.0]
    stated = white_level / measured_level if white_level and measured_level else None
    # Noise may be declared by a sample just because it is too coarse for the estimator to see.
    is_beyond_checking = isinstance(noise, FullSpectrumNoise) and (stated or not measured_level)
    found = fit_noise(sample, pool) if noise.sigma and not is_beyond_checking else None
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
    if times(factor) > (_MOST if is_same else _MOST_IN_OTHER_UNITS):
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
