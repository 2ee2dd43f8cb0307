"""Denoising files that are the frames of one picture. Each output is written as soon as it is done."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from denoise.denoiser import Denoiser
from denoise.execute.blocks import Block
from denoise.files.spool import Spool, planar_order
from denoise.image.lazy import is_lazy, load
from denoise.jobs.cluster import DaskCluster
from denoise.jobs.gathering import Gathered, gather, place_of_file
from denoise.jobs.job import FileStack, Job, Outcome
from denoise.jobs.preparation import Part, output_format, prepare
from denoise.jobs.results import fit_parts, with_counts, with_scores
from denoise.jobs.running import failure, write_output
from denoise.mending.mender import Tally
from denoise.notices import Progress
from denoise.options import Options
from denoise.pictures.counts import ready_for_rounding
from denoise.pictures.denoising import denoised_windows, with_result
from denoise.pictures.panorama import wrapped

Finished = tuple[int, Any, list[Tally]]
"""A file's number in its stack, its denoised pixels, and what was mended since the file before."""


def run_stack(
    stack: FileStack, pending: list[Job], progress: Progress, cluster: DaskCluster | None
) -> Iterator[Outcome]:
    """Yield an outcome for each of the `pending` jobs. All files are read, also when resuming.

    If files of a DICOM series are bad, only their outcomes are yielded, and the caller tries the rest again.
    """
    start = time.perf_counter()
    with ExitStack() as cleanup:
        gathered = gather(stack, pending, cleanup, progress)
        if isinstance(gathered, list):
            yield from gathered
            return
        outputs = {job.output for job in pending}
        left = {number: job for number, job in enumerate(stack.jobs) if job.output in outputs}
        try:
            for number, outcome in _denoise(stack, gathered, set(left), progress, cluster):
                del left[number]
                yield replace(outcome, seconds=time.perf_counter() - start)
                start = time.perf_counter()
        except (ValueError, MemoryError) as error:
            yield from (failure(job, error) for job in left.values())


def _denoise(
    stack: FileStack, gathered: Gathered, wanted: set[int], progress: Progress, cluster: DaskCluster | None
) -> Iterator[tuple[int, Outcome]]:
    first = stack.jobs[0]
    options = first.options
    if options.stack and options.frames == "auto" and stack.axes[0] not in "ZCE":
        options = replace(options, frames="joint")
    (part,), (denoisers,), shared = fit_parts(
        replace(first, options=options), [gathered.part], progress, holds_floats=gathered.holds_floats
    )
    shape = (*stack.shape, *part.before.pixels.shape)
    result = Spool(gathered.scratch, shape, part.dtype, planar_order(len(shape)))
    for number, pixels, tallies in _finished_files(
        stack, part, denoisers, options, result, wanted, progress, cluster
    ):
        job = stack.jobs[number]
        try:
            outcome = _write(job, part, pixels, number, with_counts(shared, tallies))
        except (ValueError, OSError) as error:
            yield number, failure(job, error)
            continue
        yield number, outcome
        # What is true of the whole stack is said once.
        shared = replace(
            shared,
            notices=(),
            hints=(),
            could_join=False,
            could_join_channels=False,
            is_noise_estimated=False,
        )


def _finished_files(
    stack: FileStack, part: Part, denoisers: list[Denoiser], options: Options, result: Spool,
    wanted: set[int], progress: Progress, cluster: DaskCluster | None,
) -> Iterator[Finished]:  # fmt: skip
    if not denoisers:
        yield from ((number, None, []) for number in sorted(wanted))
        return
    depth, numbers = len(stack.shape), np.arange(len(stack.jobs)).reshape(stack.shape)
    missing, tallies = np.full(stack.shape, part.before.pixels.size), []
    for window, values, tally in denoised_windows(
        *wrapped(part.picture, part.region), denoisers, options, part.dtype, progress,
        partial(_with_pixels, cluster) if cluster else None, lambda frame: numbers[frame[:depth]] in wanted,
    ):  # fmt: skip
        result[window], files = values, window[:depth]
        missing[files] -= math.prod(values.shape[depth:])
        tallies.append(tally)
        del values  # The next block needs the memory.
        for number in numbers[files][missing[files] == 0].tolist():
            if number in wanted:
                yield number, result.pixels()[place_of_file(stack, number)], tallies
                tallies = []


def _with_pixels(
    cluster: DaskCluster, run: Callable[[Block], Any], blocks: Iterable[Block]
) -> Iterator[tuple[Block, Any]]:
    """Workers cannot reach the scratch file, so each block takes its pixels along."""
    return cluster.map(
        run, (replace(each, window=each.window.loaded(each.window.covered, 1)) for each in blocks)
    )


def _write(job: Job, whole: Part, pixels: Any, number: int, outcome: Outcome) -> Outcome:
    """Read a file again for its metadata, and write its output. Without `pixels`, it keeps its own."""
    prepared = prepare(job, output_format(job))
    (part,), before = prepared.parts, prepared.parts[0].before
    if pixels is None:
        pixels = before.pixels.astype(whole.dtype)
    elif not is_lazy(before.pixels):
        pixels = np.ascontiguousarray(load(pixels))
    result = ready_for_rounding(
        with_result(before, pixels), before, part.region, job.options,
        dithers=whole.dithers, first_frame=number * before.frame_count,
    )  # fmt: skip
    outcome = with_scores(
        replace(outcome, source=job.source, output=job.output), prepared, result, job.options
    )
    unwritten = write_output(job, prepared.conversion, prepared.digest, [result])
    return replace(outcome, notices=(*prepared.notices, *outcome.notices, *unwritten))
