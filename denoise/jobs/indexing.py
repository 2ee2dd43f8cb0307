"""Gathering what a batch's index tells about each file. `denoise.report.index` makes the page."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from denoise.files import atomic_write, check_writable, read_image
from denoise.jobs.job import Job, Outcome
from denoise.jobs.plan import Plan
from denoise.jobs.preparation import output_format, prepare
from denoise.jobs.results import predict_outcome, remarks_for_page
from denoise.jobs.settings import recorded_settings
from denoise.notices import Notice, Option
from denoise.pictures.source import read_options
from denoise.report.index import Entry, index_page, is_index
from denoise.report.thumbnails import thumbnails_of

_STATUSES = {"same": "done before", "different": "made before with other settings", "unknown": "skipped"}


def with_index(outcomes: Iterable[Outcome], plan: Plan, path: Path) -> Iterator[Outcome]:
    """Pass the outcomes on, and then write their page."""
    options, jobs = plan.jobs[0].options, {job.source: job for job in plan.jobs}
    # An earlier index is replaced unasked, or a batch could not be resumed without redoing every file.
    overwrite = options.overwrite or is_index(path)
    if any(path.parent in job.output.parents for job in plan.jobs):
        path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(path, overwrite=overwrite)
    entries, stacked = {}, {job.source for stack in plan.stacks for job in stack.jobs}
    for outcome in outcomes:
        yield outcome
        entries[outcome.source] = _entry(
            jobs.get(outcome.source), outcome, len(jobs), outcome.source in stacked
        )
    ordered = [entries[source] for source in dict.fromkeys([*jobs, *entries])]
    notes = [f"{plan.passed_over}."] * bool(plan.passed_over) + plan.notices
    page = index_page(ordered, path, plan.inputs, settings=recorded_settings(options), notes=notes)
    shown = [entry.source for entry in ordered if entry.output]
    with atomic_write(path, overwrite=overwrite, sources=shown) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _entry(job: Job | None, outcome: Outcome, count: int, is_in_stack: bool) -> Entry:
    """Describe one of `count` files. Its pictures come from disk, to show the output as it was written."""
    if job is None or outcome.error:
        return Entry(outcome.source, None, "failed", error=outcome.error)
    status = _STATUSES[outcome.earlier] if outcome.earlier else outcome.status
    thumbnails, found = None, outcome
    with suppress(ValueError, MemoryError):  # The file's own job is over, and its entry can do without.
        prepared = prepare(job, output_format(job))
        if outcome.status == "skipped" and not is_in_stack:  # A stack's noise is not that of one file.
            found = _as_far_as_known(predict_outcome(job, prepared), outcome)
        written = read_image(job.output, replace(read_options(job.options), lazy=True)).pictures[0]
        if not (before := prepared.parts[0].before).metadata.may_name_patient:
            thumbnails = thumbnails_of(prepared.conversion.with_rows_in_order(before), written, count)
    warnings = list(found.notices)
    if outcome.earlier == "different":
        warnings.append(Notice(f"its settings were {outcome.made_with}; ", Option("overwrite"), " redoes it"))
    remarks = remarks_for_page(found)
    return Entry(job.source, job.output, status, found.levels, warnings, remarks, thumbnails)


def _as_far_as_known(predicted: Outcome, skipped: Outcome) -> Outcome:
    """Unless an output records this run's settings, nobody knows what was done to its pixels."""
    if skipped.earlier == "same":
        return predicted
    return replace(predicted, repaired=0, filled=0, frames=None, channels=None, components=None)
