"""Whole files as a cluster's tasks. They travel as bytes, so workers need no access to the user's folders."""

import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from denoise.cli.cluster import Cluster
from denoise.cli.job import Job, Outcome, check_outputs, explain, run_job
from denoise.files import atomic_write
from denoise.files.atomic import CheckedFile
from denoise.files.reading import is_large_tiff

_LARGEST_FILE = 2**25  # bytes
# `run_job` collects warnings, which are global to a process.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class _Parcel:
    job: Job
    content: bytes


def can_travel(job: Job) -> bool:
    """Whether to send the file whole. Otherwise it is read here, and its blocks are sent."""
    is_file = os.path.isfile(job.source) and os.access(job.source, os.R_OK)  # noqa: PTH113
    is_plain = job.settings.reference is None and job.target.suffix.lower() != ".zarr"
    is_small = is_file and job.source.stat().st_size <= _LARGEST_FILE
    # However well it is compressed: a worker would hand its windows to others, which lack its copy.
    return is_plain and is_small and not is_large_tiff(job.source)


def run_on_workers(jobs: list[Job], cluster: Cluster) -> Iterator[Outcome]:
    """Yield the outcomes as they come. Only this process writes outputs, so a lost worker leaves none."""
    failures: list[Outcome] = []

    def pack() -> Iterator[_Parcel]:
        for job in jobs:
            try:
                check_outputs(job)
                yield _Parcel(job, job.source.read_bytes())
            except (ValueError, OSError) as error:
                failures.append(_failure(job, error))

    for parcel, (outcome, content) in cluster.map(_run_parcel, pack(), whole_workers=True):
        job = parcel.job
        try:
            if outcome.status == "done":
                with (
                    atomic_write(job.target, overwrite=job.settings.overwrite) as path,
                    CheckedFile(path) as file,
                ):
                    file.write(content)
        except ValueError as error:
            outcome = _failure(job, error)
        yield outcome
    yield from failures


def _failure(job: Job, error: Exception) -> Outcome:
    return Outcome(job.source, job.target, "failed", error=explain(error, job.source))


def _run_parcel(parcel: _Parcel) -> tuple[Outcome, bytes]:
    """Run the job on a copy of its file, with all of this worker's threads."""
    from distributed import get_worker

    job = parcel.job
    settings = replace(job.settings, workers=job.settings.workers or get_worker().state.nthreads)
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="denoise-") as folder:
        source, target = Path(folder, "in", job.source.name), Path(folder, "out", job.target.name)
        source.parent.mkdir()
        source.write_bytes(parcel.content)
        outcome = run_job(replace(job, source=source, target=target, settings=settings))
        content = target.read_bytes() if outcome.status == "done" else b""
    error = outcome.error and outcome.error.replace(str(source), str(job.source)).replace(
        str(target), str(job.target)
    )
    return replace(outcome, source=job.source, target=job.target, error=error), content
