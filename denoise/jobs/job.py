"""The whole job for one file. Jobs and outcomes are picklable."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from denoise.files import FileError, atomic_write, check_writable
from denoise.files.conversion import plan_conversion
from denoise.files.errors import reason
from denoise.files.orientation import stored_region
from denoise.files.spool import scratch_beside
from denoise.files.table import Format, format_for_output, identify
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.jobs.cluster import DaskCluster
from denoise.jobs.scores import Reference, Scores
from denoise.jobs.source import cropped, read_options, read_source
from denoise.noise.model import NoiseModel
from denoise.notices import InputError, Notice, Option, Progress, no_progress
from denoise.options import Options


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    options: Options
    named_by_user: bool = False  # then the suffix picks the format, and the folder must exist


@dataclass(frozen=True)
class Outcome:
    source: Path
    output: Path | None
    status: Literal["done", "skipped", "failed"]
    error: Notice | None = None
    notices: tuple[Notice, ...] = ()
    noises: tuple[NoiseModel, ...] = ()  # for each page's colour, and each of its separate channels
    scores: Scores | None = None
    report: Path | None = None
    seconds: float = 0

    @property
    def noise(self) -> NoiseModel | None:
        """All of `noises` in one model. None if nothing was denoised."""
        return NoiseModel(tuple(part for each in self.noises for part in each.parts)) if self.noises else None


def run_job(job: Job, progress: Progress = no_progress, cluster: DaskCluster | None = None) -> Outcome:
    """`process`, but trouble with the file is returned and not raised, so that a batch goes on."""
    try:
        return process(job, progress, cluster)
    except (ValueError, OSError, MemoryError) as error:
        return failure(job, error)


def failure(job: Job, error: Exception) -> Outcome:
    problem = "out of memory; free some, or split the image" if isinstance(error, MemoryError) else error
    return Outcome(job.source, job.output, "failed", Notice(*_naming(job.source, problem).parts))


def process(job: Job, progress: Progress, cluster: DaskCluster | None) -> Outcome:
    """Read, denoise and write one file."""
    try:
        with ExitStack() as cleanup:
            return _process(job, cluster, cleanup, progress)
    except FileError:
        raise
    except ValueError as error:
        raise _naming(job.source, error) from error


def _naming(source: Path, problem: Exception | str) -> FileError:
    if isinstance(problem, FileError):
        return problem
    return FileError(source, *(problem.parts if isinstance(problem, InputError) else [str(problem)]))


def _process(job: Job, cluster: DaskCluster | None, cleanup: ExitStack, progress: Progress) -> Outcome:
    start, options = time.perf_counter(), job.options
    format, notices = _output_format(job)
    check_outputs(job)
    source = read_source(job.source, options, format)
    crop = options.crop and Region.from_crop(*options.crop)
    regions = [crop and stored_region(crop, each.size, each.metadata.orientation) for each in source.pictures]
    before = cropped(source, regions, options, format)
    conversion = plan_conversion(before, job.output, format, as_float=bool(options.dtype))
    notices += source.notices
    if conversion.losses:
        notices.append(Notice(f"not kept in {job.output.name}: {', '.join(conversion.losses)}"))
    if options.axes and source.format.depths:
        notices.append(Notice(Option("axes"), f" has no effect on {source.format.name}"))
    if options.quality and not format.lossy:
        notices.append(Notice(Option("quality"), f" has no effect on {format.name}"))
    reference = options.reference and Reference.load(
        options.reference, source.pictures[0], read_options(options)
    )

    from denoise.jobs.pictures import (
        denoise_picture,
        fit_picture,
    )  # only now, so that a refusal loads no numba

    streamed = [each.pixels for each in before.pictures if is_lazy(each.pixels)]
    size = sum(pixels.size * np.dtype(options.dtype or pixels.dtype).itemsize for pixels in streamed)
    scratch = cleanup.enter_context(scratch_beside(job.output, size)) if streamed else None
    models, results = [], []
    for picture, region, noisy in zip(source.pictures, regions, before.pictures, strict=True):
        models.append(fit_picture(picture, options, progress, notices.append))
        results.append(
            denoise_picture(picture, region, noisy, models[-1], options, progress, cluster, scratch)
        )
    scores = reference.score(source.pictures[0], results[0], crop) if reference else None
    page = None
    if options.report and models[0]:
        progress("drawing the report", 0)
        from denoise.jobs.page import report_page
        from denoise.jobs.pictures import map_noise

        first, model = source.pictures[0], models[0][0]
        noise_map = map_noise(first, regions[0] or first.bounds, model, options) if model.maps else None
        page = report_page(job.source.name, before.pictures[0], results[0], model, noise_map)
        del first
    elif options.report:
        notices.append(Notice("no report was written, as nothing was denoised"))

    del source, before, picture, noisy, reference  # the encoder needs the memory
    progress("writing", 0)
    conversion.write(results, quality=options.quality, overwrite=options.overwrite, sources=[job.source])
    if options.report and page:
        with atomic_write(options.report, overwrite=options.overwrite, sources=[job.source]) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="replace")
    return Outcome(
        job.source, job.output, "done",
        notices=tuple(dict.fromkeys(notices)), noises=tuple(model.noise for each in models for model in each),
        scores=scores, report=options.report if page else None, seconds=time.perf_counter() - start,
    )  # fmt: skip


def _output_format(job: Job) -> tuple[Format, list[Notice]]:
    """A file whose suffix is wrong keeps its real format, unless the user asks for another."""
    own, named = identify(job.source), format_for_output(job.output)
    if job.named_by_user or job.output.suffix != job.source.suffix or (job.options.dtype and own.depths):
        return named, []
    return own, [] if named.module == own.module else [Notice(f"is really {own.name}, and so is its output")]


def check_outputs(job: Job) -> None:
    if not job.named_by_user:
        try:
            job.output.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"the folder cannot be made ({reason(error)}); choose another with "
            raise FileError(job.output.parent, problem, Option("output")) from error
    for path in filter(None, (job.output, job.options.report)):
        check_writable(path, overwrite=job.options.overwrite)
