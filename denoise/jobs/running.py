"""The whole job for one file: read it, denoise it and write it."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from denoise.files import FileError, atomic_write
from denoise.files.conversion import Conversion
from denoise.files.picture import Picture
from denoise.files.provenance import SourceDigest, line_for
from denoise.files.spool import scratch_beside
from denoise.jobs.cluster import DaskCluster
from denoise.jobs.job import Job, Outcome
from denoise.jobs.preparation import Prepared, check_outputs, output_format, prepare
from denoise.jobs.settings import recorded_settings
from denoise.jobs.sidecars import write_sidecars
from denoise.notices import InputError, Notice, Progress, no_progress
from denoise.pictures.source import is_slow_to_reread, unpacked

Admit = Callable[[Prepared], int]
"""In a batch, this waits until a file that has been read may be denoised, and returns its threads."""


def run_job(
    job: Job,
    progress: Progress = no_progress,
    cluster: DaskCluster | None = None,
    admit: Admit | None = None,
) -> Outcome:
    """Do `process`, but return any trouble with the file and do not raise it, so that a batch goes on."""
    try:
        return process(job, progress, cluster, admit)
    except (ValueError, OSError, MemoryError) as error:
        return failure(job, error)


def failure(job: Job, error: Exception) -> Outcome:
    return Outcome(job.source, job.output, "failed", Notice(*as_file_error(job.source, error).parts))


def process(job: Job, progress: Progress, cluster: DaskCluster | None, admit: Admit | None = None) -> Outcome:
    """Read, denoise and write one file. Every `ValueError` names the file."""
    try:
        with ExitStack() as cleanup:
            return _process(job, cluster, cleanup, progress, admit)
    except FileError:
        raise
    except ValueError as error:
        raise as_file_error(job.source, error) from error


def as_file_error(source: Path, problem: Exception) -> FileError:
    if isinstance(problem, MemoryError):
        return FileError(source, "out of memory; free some, or split the image")
    if isinstance(problem, FileError):
        return problem
    return FileError(source, *(problem.parts if isinstance(problem, InputError) else [str(problem)]))


def _process(
    job: Job, cluster: DaskCluster | None, cleanup: ExitStack, progress: Progress, admit: Admit | None
) -> Outcome:
    start, options = time.perf_counter(), job.options
    format = output_format(job)
    check_outputs(job)
    prepared = prepare(job, format)

    if admit:
        job = replace(job, options=replace(options, workers=admit(prepared)))
    scratch = None
    if size := prepared.streamed_bytes:
        # A cluster's workers read the file itself, as they cannot reach the scratch file.
        is_slow = [not cluster and is_slow_to_reread(part.picture, options) for part in prepared.parts]
        spare = sum(part.picture.pixels.nbytes for part in itertools.compress(prepared.parts, is_slow))
        scratch = cleanup.enter_context(scratch_beside(job.output, size, spare))
        parts = (
            replace(part, picture=unpacked(part.picture, scratch, job.options.workers)) if slow else part
            for part, slow in zip(prepared.parts, is_slow, strict=True)
        )
        prepared = replace(prepared, parts=tuple(parts))
    from denoise.jobs.results import denoise_parts  # It is imported late, so that a refusal loads no numba.

    results, outcome, page = denoise_parts(job, prepared, progress, cluster.map if cluster else None, scratch)
    conversion, digest = prepared.conversion, prepared.digest
    del prepared  # The encoder needs the memory.

    progress("writing", 0)
    outcome = replace(outcome, notices=(*outcome.notices, *write_output(job, conversion, digest, results)))
    if options.report and page:
        with atomic_write(options.report, overwrite=options.overwrite, sources=[job.source]) as temporary:
            temporary.write_text(page, encoding="utf-8")
    return replace(outcome, report=options.report if page else None, seconds=time.perf_counter() - start)


def write_output(
    job: Job, conversion: Conversion, digest: SourceDigest, results: list[Picture]
) -> list[Notice]:
    """Write a job's output and its sidecars, and say which of those could not be written."""
    options = job.options
    conversion.write(
        results, quality=options.quality, overwrite=options.overwrite, sources=[job.source],
        record=(line_for(recorded_settings(options)), digest.line),
    )  # fmt: skip
    return write_sidecars(job)
