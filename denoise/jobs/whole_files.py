"""Whole files as a cluster's tasks. They travel as bytes, so workers need no access to the user's folders."""

import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from denoise.files import atomic_write
from denoise.files.atomic import CheckedFile
from denoise.files.reading import is_large_tiff
from denoise.files.sidecars import has_b_values
from denoise.files.table import ZARR
from denoise.jobs.cluster import DaskCluster
from denoise.jobs.job import Job, Outcome
from denoise.jobs.preparation import check_outputs
from denoise.jobs.running import failure, run_job
from denoise.jobs.sidecars import sidecar_losses, write_sidecars
from denoise.notices import Notice

_LARGEST_FILE = 2**25  # A file of more bytes than this is not sent whole.
_one_at_a_time = threading.Lock()  # A file takes all of its worker's threads.


@dataclass(frozen=True)
class _SentFile:
    job: Job
    content: bytes


def can_travel(job: Job) -> bool:
    """Whether to send the file whole. Otherwise it is read here, and its blocks are sent."""
    is_file = os.path.isfile(job.source) and os.access(job.source, os.R_OK)  # noqa: PTH113
    is_folder = job.output.suffix.lower() in ZARR.suffixes
    is_plain = not (job.options.reference or job.options.holes or is_folder or has_b_values(job.source))
    is_small = is_file and job.source.stat().st_size <= _LARGEST_FILE
    # A TIFF that would be streamed stays here, however well it is compressed. A worker would hand its
    # blocks to other workers, which lack its copy of the file.
    return is_plain and is_small and not is_large_tiff(job.source)


def run_on_workers(jobs: list[Job], cluster: DaskCluster) -> Iterator[Outcome]:
    """Yield the outcomes as they come. Only this process writes outputs, so a lost worker leaves none."""
    failures: list[Outcome] = []

    def pack() -> Iterator[_SentFile]:
        for job in jobs:
            try:
                check_outputs(job)
                yield _SentFile(job, job.source.read_bytes())
            except (ValueError, OSError) as error:
                failures.append(failure(job, error))

    for sent, (outcome, content) in cluster.map(_run_sent_file, pack(), whole_workers=True):
        job = sent.job
        try:
            if outcome.status == "done":
                with (
                    atomic_write(job.output, overwrite=job.options.overwrite, sources=[job.source]) as path,
                    CheckedFile(path) as file,
                ):
                    file.write(content)
                outcome = replace(
                    outcome, notices=(*outcome.notices, *sidecar_losses(job), *write_sidecars(job))
                )
        except ValueError as error:
            outcome = failure(job, error)
        yield outcome
    yield from failures


def _run_sent_file(sent: _SentFile) -> tuple[Outcome, bytes]:
    """Run the job on a copy of its file, with all of this worker's threads."""
    from distributed import get_worker

    job = sent.job
    options = replace(job.options, workers=job.options.workers or get_worker().state.nthreads)
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="denoise-") as folder:
        source, target = Path(folder, "in", job.source.name), Path(folder, "out", job.output.name)
        source.parent.mkdir()
        source.write_bytes(sent.content)
        outcome = run_job(replace(job, source=source, output=target, options=options, sidecars=()))
        content = target.read_bytes() if outcome.status == "done" else b""
    if outcome.error:
        names = {source: job.source, target: job.output}
        parts = (names.get(part, part) if isinstance(part, Path) else part for part in outcome.error.parts)
        outcome = replace(outcome, error=Notice(*parts))
    return replace(outcome, source=job.source, output=job.output), content
