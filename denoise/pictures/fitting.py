"""Fitting denoisers to a picture: one for its colour and each separate channel, or one for a spectrum."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from denoise.denoiser import Denoiser
from denoise.files.negatives import sites_of
from denoise.files.orientation import is_transposed
from denoise.files.picture import Picture
from denoise.fitting.groups import NOT_JOINED, fit_bands, fit_groups
from denoise.fitting.series import has_redundant_channels
from denoise.mending.hints import find_hints
from denoise.mending.photosites import Sites
from denoise.notices import Notice, Option, Progress
from denoise.options import Options
from denoise.pictures.levels import NoiseLevel
from denoise.pictures.planes import Planes, channel_groups

_CHANNELS_SEARCHED_FOR_HINTS = 4
_NOT_COLOR = Notice(Option("channels", "rgb"), " had no effect, as there are not three channels")


def fit_picture(
    picture: Picture, options: Options, progress: Progress, notify: Callable[[Notice], None]
) -> list[Denoiser]:
    """Fit a denoiser to each of the `channel_groups` or one to all, or none if nothing may change."""
    if picture.palette is not None:
        remedy = "to denoise it as a photo, give ", Option("sigma")
        notify(Notice("its palette looks like a map of classes, so it is unchanged; ", *remedy))
        return []
    if picture.maximum == 1:
        notify(Notice("a black-and-white image has no levels to smooth, so it is unchanged"))
        return []
    if options.destripe:
        options = replace(options, destripe=_stored_lines(picture)[options.destripe])
    planes, tell = Planes.of(picture, options), notify if options.strength else lambda notice: None
    bands, is_spectral = planes.as_bands(options), "E" in picture.frame_axes
    if bands and (spectrum := fit_bands(bands, options, partial(progress, "learning"), is_spectral)):
        for notice in spectrum.notices:
            tell(notice)
        return [spectrum]
    if options.channels == "joint":
        tell(NOT_JOINED)
    if options.channels == "rgb" and planes.groups[0].stop == 1:
        tell(_NOT_COLOR)
    groups = list(planes.channel_groups())
    labels = [f"channel {at + 1} of {len(groups)}" * (len(groups) > 1) for at in range(len(groups))]

    def report(index: int, fraction: float) -> None:
        progress(f"learning {labels[index]}".strip(), fraction)

    denoisers = fit_groups(groups, options, report, notify, sites=_sites_to_repair(picture, options))
    for denoiser, label in zip(denoisers, labels, strict=True):
        for notice in denoiser.notices:
            tell(Notice(label and f"{label}: ", notice))
    if bands and options.channels == "auto" and options.strength:
        denoisers[0] = replace(denoisers[0], could_join_channels=has_redundant_channels(bands, options.seed))
    return denoisers


def mending_hints(picture: Picture, denoisers: list[Denoiser], options: Options) -> Iterator[Notice]:
    """Name the options that would mend the defects or stripes that the first channels show."""
    groups = zip(denoisers[:_CHANNELS_SEARCHED_FOR_HINTS], channel_groups(picture, options), strict=False)
    hints = {
        hint
        for denoiser, (image, _) in groups
        for each in denoiser.maps[:_CHANNELS_SEARCHED_FOR_HINTS]
        for hint in find_hints(image, each)
    }
    is_settled = options.repair is not None or options.holes or _sites_to_repair(picture, options)
    if "defects" in hints and not is_settled:
        yield Notice("there seem to be hot pixels or cosmic rays; ", Option("repair", True), " replaces them")
    for upright, stored in _stored_lines(picture).items():
        if stored in hints and not options.destripe:
            yield Notice(
                f"the {upright} seem to have offsets; ", Option("destripe", upright), " removes them"
            )


def _sites_to_repair(picture: Picture, options: Options) -> Sites:
    """Unless told otherwise, a raw file's single hot photosites are removed along with its noise."""
    return sites_of(picture) if options.repair is None and options.strength else ()


def _stored_lines(picture: Picture) -> dict[str, Any]:
    """Say whether the upright picture's rows, and its columns, are stored as rows or as columns."""
    if is_transposed(picture.metadata.orientation):
        return {"rows": "columns", "columns": "rows"}
    return {"rows": "rows", "columns": "columns"}


def noise_levels(picture: Picture, denoisers: list[Denoiser], options: Options) -> Iterator[NoiseLevel]:
    for denoiser, (image, group) in zip(denoisers, channel_groups(picture, options), strict=False):
        level = NoiseLevel.of(denoiser.noise, image, group, options.seed)
        if denoiser.is_spectrum:
            yield from (
                replace(level, noise=replace(level.noise, parts=(part,))) for part in level.noise.parts
            )
        else:
            yield level
