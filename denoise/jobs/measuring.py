"""Measuring the noise of files, to save it as a profile."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from denoise.files import FileError, atomic_write, read_image
from denoise.files.negatives import place_of
from denoise.files.orientation import cut
from denoise.files.picture import Picture
from denoise.noise.model import FullSpectrumNoise, NoiseModel
from denoise.noise.periodogram import spectrum_of_pure_noise
from denoise.noise.pooling import pooled, rounded
from denoise.noise.sampling import take_sample
from denoise.notices import InputError, Notice, Option, Progress, no_progress
from denoise.options import Options
from denoise.pictures.fitting import fit_picture
from denoise.pictures.planes import channel_groups
from denoise.pictures.source import read_options

_MOST_SPREAD = 2  # One profile serves frames well if their σ differ by no more than this factor.


def measure_files(
    paths: list[Path], output: Path, options: Options,
    progress: Progress, notify: Callable[[Notice], None], refuse: Callable[[FileError], None],
    *, noise_only: bool = False,
) -> NoiseModel | None:  # fmt: skip
    """Pool the noise of the files that can be measured, and save it. Return None if none can."""
    found: list[tuple[Path, NoiseModel]] = []
    for number, path in enumerate(paths):
        progress("measuring", number / len(paths))
        try:
            file = read_image(path, replace(read_options(options), lazy=True, sensor=True))
            noise = _measure(replace(file.pictures[0], deviations=None), options, noise_only)
            found.append((path, _in_units_of(noise, *found[0]) if found else noise))
        except InputError as error:
            refuse(error if isinstance(error, FileError) else FileError(path, *error.parts))
    if not found:
        return None
    by_level = sorted(found, key=lambda each: each[1].sigma)
    (calmest, low), (noisiest, high) = by_level[0], by_level[-1]
    if (times := high.sigma / low.sigma) > _MOST_SPREAD:
        notify(Notice(noisiest, f" has {times:.1f} times the noise of ", calmest, "; measure each ISO apart"))
    parts = zip(*(noise.parts for _, noise in found), strict=True)
    profile = NoiseModel(tuple(rounded(pooled(each)) for each in parts), found[0][1].white_level)
    with atomic_write(output, overwrite=options.overwrite, sources=[path for path, _ in found]) as temporary:
        profile.save(temporary)
    return profile


def _measure(picture: Picture, options: Options, noise_only: bool) -> NoiseModel:
    if options.crop:
        region = place_of(options.crop, picture)
        region = region.coarser() if picture.color == "mosaic" else region
        region = region.aligned(2) if picture.bayer_sites else region
        picture = replace(picture, pixels=cut(picture.pixels, region))
    groups = list(channel_groups(picture, options))
    if noise_only:
        spectra = (spectrum_of_pure_noise(take_sample(*group, options.seed)) for group in groups)
        return NoiseModel(tuple(map(FullSpectrumNoise.of, spectra)), groups[0][0].white_level)
    denoisers = fit_picture(picture, replace(options, strength=0), no_progress, lambda notice: None)
    if not any(each.noise.sigma for each in denoisers):
        remedy = (
            ("choose a larger or less even ", Option("crop")) if options.crop else ("give a noisy frame",)
        )
        raise InputError("no noise can be measured, as it is too small, flat or drawn; ", *remedy)
    parts = tuple(part for each in denoisers for part in each.noise.parts)
    return NoiseModel(parts, groups[0][0].white_level)


def _in_units_of(noise: NoiseModel, first_path: Path, first: NoiseModel) -> NoiseModel:
    """Scale `noise` to the units of the first file."""
    if [len(part.spectrum) for part in noise.parts] != [len(part.spectrum) for part in first.parts]:
        raise InputError("has other channels than ", first_path, "; measure them apart")
    if (noise.white_level is None) != (first.white_level is None):
        raise InputError("has another type of values than ", first_path, "; measure them apart")
    factor = first.white_level / noise.white_level if first.white_level and noise.white_level else 1
    return NoiseModel(tuple(part.scaled(factor) for part in noise.parts), first.white_level)
