"""`denoise INPUT...`: the main command."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from cyclopts import Parameter

from denoise.cli import terminal
from denoise.cli.options import DENOISING, FEEDBACK, FILES, with_options
from denoise.notices import InputError, Progress
from denoise.options import Options


@with_options()
def clean(
    inputs: list[str],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o", group=FILES)] = None,
    recursive: Annotated[bool, Parameter(alias="-r", group=FILES)] = False,
    options: Options,
    scheduler: Annotated[str | None, Parameter(group=DENOISING)] = None,
    json: Annotated[bool, Parameter(group=FEEDBACK)] = False,
    quiet: Annotated[bool, Parameter(alias="-q", group=FEEDBACK)] = False,
) -> int:
    """Remove noise from images and keep everything else: photo.jpg becomes photo.denoised.jpg.

    Parameters
    ----------
    inputs
        Image files, folders or wildcards.
    output
        The file to write, whose suffix picks the format, or a folder for several inputs.
    recursive
        Look inside folders within folders, and mirror them in the output.
    scheduler
        The address of a Dask cluster to do the work, as in tcp://HOST:8786.
    json
        Print one line of JSON for each file, and nothing else, on stdout.
    quiet
        Print no progress and no summary.
    """
    from denoise.cli.heaps import keep_heaps
    from denoise.cli.summary import print_outcomes
    from denoise.jobs.batch import run_plan
    from denoise.jobs.cluster import ClusterError, connect
    from denoise.jobs.job import Job
    from denoise.jobs.plan import plan_jobs

    plan = plan_jobs(inputs, output, recursive, options)
    if len(plan.jobs) > 1:
        keep_heaps()

    def watch(job: Job, done: int, total: int) -> AbstractContextManager[Progress]:
        return terminal.progress_bar(
            job.source.name, quiet=quiet, position=(done, total) if plan.is_batch else None
        )

    try:
        with nullcontext() if scheduler is None else connect(scheduler, terminal.warning) as cluster:
            return print_outcomes(plan, run_plan(plan, cluster, watch), as_json=json, quiet=quiet)
    except ClusterError as error:
        raise InputError(error.notice) from error
