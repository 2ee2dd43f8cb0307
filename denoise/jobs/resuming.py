"""What a batch does with a file whose output is already there."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from denoise.files import FileError
from denoise.files.digests import is_source
from denoise.files.picture import Picture
from denoise.files.provenance import read_settings, read_source_digest
from denoise.files.table import TIFF, is_zarr
from denoise.jobs.job import Job, Outcome
from denoise.jobs.running import failure
from denoise.jobs.settings import recorded_settings
from denoise.jobs.sidecars import write_sidecars
from denoise.notices import InputError, Option
from denoise.pictures.source import cropped, read_source


def has_output(job: Job) -> bool:
    """An empty file does not count. Another program left it, since our outputs are whole or absent."""
    return is_zarr(job.output) or (os.path.isfile(job.output) and job.output.stat().st_size > 0)  # noqa: PTH113


def skip(job: Job) -> Outcome:
    """Leave the output as it is, and update its sidecars. If it is of another picture, this file fails."""
    stated = read_settings(job.output)
    outcome = Outcome(job.source, job.output, "skipped", earlier="unknown", made_with=stated)
    if stated is None:
        return outcome
    outcome = replace(outcome, earlier="same" if stated == recorded_settings(job.options) else "different")
    if (digest := read_source_digest(job.output)) is None:
        return outcome
    try:
        if not is_source(job.source, digest, lambda: _as_read_before(job, stated)):
            remedy = (
                "choose another folder with ",
                Option("output"),
                ", or replace it with ",
                Option("overwrite", True),
            )
            raise FileError(job.source, f"{job.output} was made from another picture; ", *remedy)
    except (ValueError, OSError) as error:
        return failure(job, error)
    return replace(outcome, notices=tuple(write_sidecars(job, is_resumed=True)))


def _as_read_before(job: Job, settings: str) -> Sequence[Picture]:
    """Read the source with the options that its output records, as the digest was."""
    axes, crop, nodata = (re.search(rf"--{name}[ =](\S+)", settings) for name in ("axes", "crop", "nodata"))
    region: Any = crop and tuple(map(int, crop[1].split(",")))
    options = replace(
        job.options, axes=axes[1] if axes else None, crop=region, nodata=float(nodata[1]) if nodata else None,
        stack="--stack" in settings.split(), holes=None, reference=None,
    )  # fmt: skip
    source = read_source(job.source, options, TIFF)  # For this format, a large picture may stay on disk.
    try:
        return cropped(source, options, TIFF)[1].pictures
    except InputError:  # The crop lies outside this picture.
        return ()
