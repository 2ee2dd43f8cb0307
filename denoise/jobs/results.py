"""Denoising the pictures of a prepared job, and gathering what there is to tell about them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from denoise.denoiser import Denoiser
from denoise.execute.blocks import Spread
from denoise.files.names import is_same_file
from denoise.files.negatives import as_developed
from denoise.files.picture import Picture
from denoise.files.spool import Scratch
from denoise.files.table import TIFF, Format, identify
from denoise.image.region import Region
from denoise.jobs.job import Job, Outcome
from denoise.jobs.preparation import Part, Prepared, can_hold
from denoise.jobs.settings import command_line, recorded_settings
from denoise.mending.mender import Tally
from denoise.notices import Notice, Option, Progress, no_progress
from denoise.options import Options
from denoise.pictures.counts import can_become_floats, has_small_counts, ready_for_rounding
from denoise.pictures.denoising import count_mended, denoise_picture
from denoise.pictures.fitting import fit_picture, mending_hints, noise_levels
from denoise.pictures.levels import sum_up
from denoise.pictures.panorama import wrapped
from denoise.pictures.planes import Planes
from denoise.pictures.stated_noise import with_checked_noise
from denoise.pictures.treatment import Treatment
from denoise.steps.finishing import DITHER_NOTICE

_AS_FLOATS = Notice(
    "the values are such small counts that rounding would undo the denoising, so the output holds float32; ",
    Option("dtype", "same"), " keeps the type",
)  # fmt: skip
_NO_PICTURES = Notice("the report has no pictures, as the pixels may show the patient's details")


def denoise_parts(
    job: Job, prepared: Prepared, progress: Progress, spread: Spread | None, scratch: Scratch | None
) -> tuple[list[Picture], Outcome, str | None]:
    """Return the denoised pictures, the job's outcome so far, and the page that was asked for, if any."""
    options, results, tallies = job.options, [], []
    prepared, denoisers, outcome = _fit(job, prepared, progress)
    for part, own in zip(prepared.parts, denoisers, strict=True):
        picture, region = wrapped(part.picture, part.region)
        result, tally = denoise_picture(
            picture, region, part.before, own, options, part.dtype, progress, spread, scratch
        )
        results.append(ready_for_rounding(result, part.before, part.region, options, dithers=part.dithers))
        tallies.append(tally)
    outcome = with_scores(with_counts(outcome, tallies), prepared, results[0], options)
    if not options.report:
        return results, outcome, None
    if not denoisers[0]:
        notice = Notice("no report was written, as nothing was denoised")
        return results, replace(outcome, notices=(*outcome.notices, notice)), None
    if prepared.parts[0].picture.metadata.may_name_patient:
        outcome = replace(outcome, notices=(*outcome.notices, _NO_PICTURES))
        return results, outcome, _page_without_pictures(job, outcome, options.report)
    progress("drawing the report", 0)
    return results, outcome, _page(job, prepared, denoisers[0], results[0], outcome)


def predict_outcome(job: Job, prepared: Prepared) -> Outcome:
    """Find the noise, the warnings and the counts that a job would report, without denoising anything."""
    prepared, denoisers, outcome = _fit(job, prepared, no_progress)
    tallies = [
        count_mended(*wrapped(part.picture, part.region), own, job.options)
        for part, own in zip(prepared.parts, denoisers, strict=True)
    ]
    return with_counts(outcome, tallies)


def _fit(job: Job, prepared: Prepared, progress: Progress) -> tuple[Prepared, list[list[Denoiser]], Outcome]:
    holds_floats = prepared.conversion.format.holds_any_type and not is_same_file(job.source, job.output)
    parts, denoisers, outcome = fit_parts(job, prepared.parts, progress, holds_floats=holds_floats)
    notices = *prepared.notices, *outcome.notices
    return replace(prepared, parts=parts), denoisers, replace(outcome, notices=tuple(dict.fromkeys(notices)))


def fit_parts(
    job: Job, given: Sequence[Part], progress: Progress, *, holds_floats: bool
) -> tuple[tuple[Part, ...], list[list[Denoiser]], Outcome]:
    """Return the parts as fitting has settled them, their denoisers, and an outcome with all that it showed.

    Small counts get a result of floats only if the output `holds_floats`.
    """
    options, notices, parts, denoisers = job.options, list[Notice](), [], []
    for part in given:
        part = replace(part, picture=with_checked_noise(part.picture, options, notices.append))
        denoisers.append(own := fit_picture(part.picture, options, progress, notices.append))
        is_rounded = part.dtype.kind != "f" or (part.picture.scaling and not options.as_float)
        if is_rounded and has_small_counts(part.picture, own, options):
            is_free = holds_floats and not (options.dtype or options.depth)
            as_floats = is_free and can_become_floats(part.picture, options)
            part = replace(part, dtype=np.dtype(np.float32)) if as_floats else replace(part, dithers=True)
            notices.append(_AS_FLOATS if as_floats else DITHER_NOTICE)
        parts.append(part)
    return tuple(parts), denoisers, _outcome(job, [part.picture for part in parts], denoisers, notices)


def _outcome(
    job: Job, pictures: list[Picture], denoisers: list[list[Denoiser]], notices: list[Notice]
) -> Outcome:
    options, pairs = job.options, list(zip(pictures, denoisers, strict=True))
    treatments = [Treatment.of(Planes.of(picture, options), own) for picture, own in pairs]
    # Of a file's several pictures, the one with the most to tell speaks for all.
    frames, channels, components = max(
        treatments, key=lambda each: sum(at not in (None, "separate") for at in each)
    )
    if all(picture.frame_count == 1 for picture in pictures):
        notices += [
            Notice(Option("stack", True), " had no effect, as there is only one file")
        ] * options.stack
        if options.frames == "joint" and not options.stack:
            remedy = "if each file is a frame, give ", Option("stack", True)
            notices.append(Notice(Option("frames", "joint"), " had no effect on a single frame; ", *remedy))
    return Outcome(
        job.source, job.output, "done",
        notices=tuple(dict.fromkeys(notices)),
        levels=tuple(level for pair in pairs for level in noise_levels(*pair, options)),
        hints=tuple(mending_hints(*pairs[0], options)),
        frames=frames, channels=channels, components=components,
        extensions=tuple(picture.name for picture in pictures if picture.name),
        could_join=any(each.could_join for own in denoisers for each in own) and frames == "separate",
        could_join_channels=any(each.could_join_channels for own in denoisers for each in own),
        is_noise_estimated=not options.declares_noise and pictures[0].deviations is None,
    )  # fmt: skip


def with_counts(outcome: Outcome, tallies: list[Tally]) -> Outcome:
    tally = Tally.total(tallies)
    notices = *outcome.notices, *tally.notices
    return replace(outcome, notices=notices, repaired=tally.repaired, filled=tally.filled)


def with_scores(outcome: Outcome, prepared: Prepared, result: Picture, options: Options) -> Outcome:
    if not prepared.reference:
        return outcome
    noisy, crop = as_developed(prepared.parts[0].picture), options.crop and Region.from_crop(*options.crop)
    return replace(outcome, scores=prepared.reference.score(noisy, as_developed(result), crop))


def remarks_for_page(outcome: Outcome) -> list[object]:
    return [*outcome.treatment, *outcome.remarks, *filter(None, [outcome.scores])]


def _page(job: Job, prepared: Prepared, denoisers: list[Denoiser], result: Picture, outcome: Outcome) -> str:
    from denoise.report.file_page import Shown, file_page  # Only a page needs its imports.

    part, format = prepared.parts[0], prepared.conversion.format
    shown = Shown(part.picture, part.region, part.before, result, denoisers, len(prepared.parts))
    noise = (
        sum_up(outcome.levels[: len(denoisers[0].noise.parts)])
        if denoisers[0].is_spectrum
        else outcome.levels[0]
    )
    return file_page(
        job.source.name, shown, job.options, format,
        noise=str(noise), warnings=outcome.notices,
        remarks=remarks_for_page(outcome),
        repeat=_for_whole_picture(job, format), spell=partial(command_line, job.source),
    )  # fmt: skip


def _page_without_pictures(job: Job, outcome: Outcome, path: Path) -> str:
    from denoise.report.index import Entry, index_page

    remarks = remarks_for_page(outcome)
    entry = Entry(job.source, job.output, outcome.status, outcome.levels, outcome.notices, remarks)
    return index_page([entry], path, [job.source], settings=recorded_settings(job.options), notes=[])


def _for_whole_picture(job: Job, format: Format) -> Options:
    """Return the options that give this job's output, uncropped, under its usual name."""
    own, typed = identify(job.source), job.typed or job.options
    usual = own.written_as if can_hold(own, typed) else TIFF
    suffix = None if format == usual else format.suffixes[0].removeprefix(".")
    return replace(typed, crop=None, reference=None, report=None, format=suffix)
