"""What the command does to one file, as a function."""

import os
from contextlib import nullcontext
from typing import Any

from denoise.jobs.cluster import connect
from denoise.jobs.job import Outcome, process
from denoise.jobs.plan import plan_file
from denoise.notices import Progress, no_progress, warn
from denoise.options import Options


def denoise_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Outcome:
    """Denoise an image file and keep everything else about it. A large TIFF or Zarr array is streamed.

    Parameters
    ----------
    source : path
    output : path, optional
        A file, whose suffix picks the format, or a folder. By default photo.jpg gives photo.denoised.jpg.
    scheduler : str, optional
        The address of a Dask cluster to do the work.
    progress : callable, optional
        Called as progress(activity, fraction) on the calling thread.
    **options
        The command's options, as `denoise.options.Options` declares them: ``overwrite=True`` for
        ``--overwrite``, ``color_strength=2`` for ``--color-strength 2``, ``crop=(x, y, width, height)``.

    Returns
    -------
    Outcome
        With the `output` path, the `noise` that was found, and the `notices`, which also come as warnings.
        With `reference` it has `scores`.
    """
    job = plan_file(source, output, Options(**options))
    with nullcontext() if scheduler is None else connect(scheduler) as cluster:
        outcome = process(job, progress or no_progress, cluster)
    warn(outcome.notices)
    return outcome
