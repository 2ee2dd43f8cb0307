"""Running a plan's jobs, here or on a cluster."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from denoise.execute.pool import worker_count
from denoise.jobs.cluster import DaskCluster
from denoise.jobs.grouping import find_series
from denoise.jobs.job import FileStack, Job, Outcome
from denoise.jobs.parallel import run_in_parallel
from denoise.jobs.plan import Plan
from denoise.jobs.resuming import has_output, skip
from denoise.jobs.running import run_job
from denoise.jobs.whole_files import can_travel, run_on_workers
from denoise.notices import Notice, Progress

Watch = Callable[[Job, int, int], AbstractContextManager[Progress]]


def run_plan(plan: Plan, cluster: DaskCluster | None, watch: Watch) -> Iterator[Outcome]:
    """Yield each file's outcome. `watch(job, jobs done, jobs in all)` surrounds those that run from here."""
    outcomes = _run_jobs(plan, cluster, watch)
    if plan.index is None or not plan.jobs:
        return outcomes
    from denoise.jobs.indexing import with_index  # Only a page needs its imports.

    return with_index(outcomes, plan, plan.index)


def _run_jobs(plan: Plan, cluster: DaskCluster | None, watch: Watch) -> Iterator[Outcome]:
    for error in plan.empty_folders:
        yield Outcome(Path(error.args[0]), None, "failed", Notice(*error.parts))
    pending = []
    for job in plan.jobs:
        if plan.is_batch and has_output(job) and not job.options.overwrite:
            yield skip(job)
        else:
            pending.append(job)
    unfinished = {job.output: job for job in pending}
    yield from _run_stacks(plan.stacks, unfinished, cluster, watch)
    pending = list(unfinished.values())
    total = len(pending)
    workers = min(worker_count(pending[0].options.workers), worker_count(None)) if total > 1 else 1
    if workers > 1 and not cluster:
        yield from run_in_parallel(pending, workers, lambda job, done: watch(job, done, total))
        return
    if cluster and total > 1:
        travels = list(map(can_travel, pending))
        yield from run_on_workers(list(itertools.compress(pending, travels)), cluster)
        pending = [job for job, sent in zip(pending, travels, strict=True) if not sent]
    for done, job in enumerate(pending, total - len(pending)):
        with watch(job, done, total) as progress:
            outcome = run_job(job, progress, cluster)
        yield outcome


def _run_stacks(
    stacks: list[FileStack], unfinished: dict[Path, Job], cluster: DaskCluster | None, watch: Watch
) -> Iterator[Outcome]:
    """Remove each job that gets an outcome from the `unfinished` ones, which are listed by their outputs."""
    total = len(unfinished)
    for stack in stacks:
        if not (pending := [job for job in stack.jobs if job.output in unfinished]):
            continue
        from denoise.jobs.stacks import run_stack  # This loads numba, which a resumed batch may not need.

        failed = set()
        with watch(pending[0], total - len(unfinished), total) as progress:
            for outcome in run_stack(stack, pending, progress, cluster):
                failed |= {outcome.source} if outcome.error else set()
                if outcome.output and unfinished.pop(outcome.output, None):
                    yield outcome
        if failed and stack.is_series:  # The other files still form a volume.
            rest = find_series([job for job in stack.jobs if job.source not in failed])[0]
            yield from _run_stacks(rest, unfinished, cluster, watch)
