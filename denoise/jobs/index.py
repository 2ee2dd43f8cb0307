"""The page that the option `report` asks for, on a batch."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from denoise.files import atomic_write, check_writable, read_image
from denoise.files.table import identify
from denoise.jobs.glimpses import glimpse_of
from denoise.jobs.job import Job, Outcome
from denoise.jobs.levels import sum_up
from denoise.jobs.pictures import fit_picture, noise_levels
from denoise.jobs.settings import recorded_settings, shown_path
from denoise.jobs.source import cropped, read_options, read_source
from denoise.notices import Notice, Option, for_command, no_progress
from denoise.report.index import Entry, index_page, is_index

_STATUSES = {"same": "done before", "different": "made before with other settings", "unknown": "skipped"}


def with_index(outcomes: Iterable[Outcome], jobs: list[Job], path: Path) -> Iterator[Outcome]:
    """Pass the outcomes on, and then write their page."""
    overwrite = jobs[0].options.overwrite or is_index(
        path
    )  # or a batch could not be resumed without redoing it
    if any(path.parent in job.output.parents for job in jobs):
        path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(path, overwrite=overwrite)
    by_source, entries = {job.source: job for job in jobs}, {}
    for outcome in outcomes:
        yield outcome
        if job := by_source.get(outcome.source):
            entries[job.source] = _entry(_looked_at(job, outcome) if outcome.status == "skipped" else outcome)
    page = index_page([entries[source] for source in by_source], recorded_settings(jobs[0].options))
    shown = [source for source, entry in entries.items() if entry.status != "failed"]
    with atomic_write(path, overwrite=overwrite, sources=shown) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _looked_at(job: Job, outcome: Outcome) -> Outcome:
    """An earlier run's outcome, with the noise and the pictures that its files show."""
    options = replace(job.options, strength=0)
    with suppress(ValueError, MemoryError):  # it was skipped, so its entry can do without
        format = identify(job.output)
        source = read_source(job.source, options, format)
        picture = source.pictures[0]
        before = cropped(replace(source, pictures=(picture,)), options, format)[1].pictures[0]
        after = read_image(job.output, replace(read_options(options), lazy=True)).pictures[0]
        outcome = replace(outcome, glimpse=glimpse_of(before, after, job.index_entries))
        models = fit_picture(picture, options, no_progress, lambda notice: None)
        outcome = replace(outcome, levels=tuple(noise_levels(picture, models, options)))
    return outcome


def _entry(outcome: Outcome) -> Entry:
    notices = [*outcome.notices]
    if outcome.error:
        notices.append(
            Notice(*(shown_path(part) if isinstance(part, Path) else part for part in outcome.error.parts))
        )
    if outcome.earlier == "different":
        notices.append(Notice(f"its settings were {outcome.made_with}; ", Option("overwrite"), " redoes it"))
    status = _STATUSES[outcome.earlier] if outcome.earlier else outcome.status
    name = shown_path(outcome.source)
    return Entry(name, status, sum_up(outcome.levels), list(map(for_command, notices)), outcome.glimpse)
