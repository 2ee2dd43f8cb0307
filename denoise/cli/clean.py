"""`denoise INPUT...`: the main command."""

from typing import Annotated

from cyclopts import Parameter

from denoise.cli.settings import DENOISING, FEEDBACK, FILES, Settings

_DEFAULTS = Settings()


def clean(
    inputs: list[str],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o", group=FILES)] = None,
    recursive: Annotated[bool, Parameter(alias="-r", group=FILES)] = False,
    settings: Settings = _DEFAULTS,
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
    from denoise.cli.batch import run_batch
    from denoise.cli.plan import plan_jobs

    settings.check()
    plan = plan_jobs(inputs, output, recursive, settings)
    if scheduler is None:
        return run_batch(plan, None, as_json=json, quiet=quiet)

    from denoise.cli.cluster import ClusterError, connect

    try:
        with connect(scheduler) as cluster:
            return run_batch(plan, cluster, as_json=json, quiet=quiet)
    except ClusterError as error:
        raise ValueError(error) from error
