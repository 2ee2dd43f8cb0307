"""Finding which of a batch's files are the frames of one picture."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from denoise.files.table import DICOM, is_dicom
from denoise.jobs.job import FileStack, Job
from denoise.pictures.source import split_axes


def natural_key(path: Path) -> tuple[list[Any], str]:
    """Order names as people do: 2.tif before 10.tif."""
    parts = re.split(r"([0-9]+)", path.absolute().as_posix().casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], str(path)


def find_series(jobs: Sequence[Job]) -> tuple[list[FileStack], list[Job]]:
    """Return the volumes that DICOM files form, and the jobs whose files are DICOM objects but not images."""
    if not DICOM.is_installed:
        return [], []
    placed, slices, others = [], [], []
    for job in sorted((job for job in jobs if is_dicom(job.source)), key=lambda job: natural_key(job.source)):
        is_image, found = DICOM.codec().slice_of(job.source)
        if found:
            placed.append(job)
            slices.append(found)
        elif not is_image:
            others.append(job)
    stacks = [
        FileStack(tuple(placed[index] for index in indexes.flat), indexes.shape, axes, is_series=True)
        for indexes, axes in (DICOM.codec().arrange(slices) if slices else ())
        if indexes.size > 1
    ]
    return stacks, others


def as_one_stack(jobs: Sequence[Job], series: list[FileStack]) -> FileStack:
    """The files of a single DICOM series keep their order in space, whatever their names."""
    if len(series) == 1 and len(series[0].jobs) == len(jobs):
        return series[0]
    ordered = sorted(jobs, key=lambda job: natural_key(job.source))
    return FileStack(tuple(ordered), (len(jobs),), split_axes(jobs[0].options)[0])
