"""The whole job for one file. Jobs and outcomes are picklable, and running one prints nothing."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from denoise.cli.pictures import denoise_in_memory, fit_picture, with_result
from denoise.cli.scores import Reference, Scores
from denoise.cli.settings import Settings
from denoise.cli.source import cropped, read_source
from denoise.cli.terminal import ProgressCallback
from denoise.files import FileError, atomic_write, check_writable
from denoise.files.conversion import plan_conversion
from denoise.files.errors import reason
from denoise.files.orientation import stored_region
from denoise.files.picture import Picture
from denoise.files.spool import Scratch, scratch_beside
from denoise.files.table import Format, format_for_output, identify
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.notices import for_command

if TYPE_CHECKING:
    from denoise.cli.cluster import Cluster
    from denoise.restore.model import Model
    from denoise.sparse.dictionary import Dictionary


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    settings: Settings
    named_by_user: bool = False  # then the suffix picks the format, and the folder must exist
    dictionary: "Dictionary | None" = None


@dataclass(frozen=True)
class Noise:
    sigma: float
    kind: str
    summary: str


@dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path | None
    status: Literal["done", "skipped", "failed"]
    error: str | None = None
    warnings: tuple[str, ...] = ()
    noise: tuple[Noise, ...] = ()  # for each part of each picture
    scores: Scores | None = None
    report: Path | None = None
    seconds: float = 0


def run_job(job: Job, progress: ProgressCallback | None = None, cluster: "Cluster | None" = None) -> Outcome:
    """Read, denoise and write one file. Trouble with the file is returned, not raised."""
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            with ExitStack() as cleanup:
                outcome = _process(job, cluster, cleanup, progress or (lambda stage, fraction: None))
        except (ValueError, OSError, MemoryError) as error:
            return Outcome(job.source, job.target, "failed", error=explain(error, job.source))
    notes = dict.fromkeys(str(note.message) for note in caught if issubclass(note.category, UserWarning))
    return replace(outcome, warnings=tuple(notes), seconds=time.perf_counter() - start)


def explain(error: Exception, source: Path) -> str:
    if isinstance(error, MemoryError):
        return f"{source}: out of memory; free some, or split the image"
    return for_command(error) if isinstance(error, FileError) else f"{source}: {for_command(error)}"


def _process(job: Job, cluster: "Cluster | None", cleanup: ExitStack, progress: ProgressCallback) -> Outcome:
    settings, given = job.settings, job.settings.crop_box()
    crop = given and Region.from_crop(*given)
    format = _output_format(job)
    check_outputs(job)
    source = read_source(job.source, settings, format)
    for notice in source.notices:
        warnings.warn(for_command(notice), stacklevel=1)
    boxes = [crop and stored_region(crop, each.size, each.metadata.orientation) for each in source.pictures]
    before = cropped(source, boxes, settings, format)
    conversion = plan_conversion(before, job.target, format, as_float=bool(settings.dtype))
    if conversion.losses:
        warnings.warn(f"not kept in {job.target.name}: {', '.join(conversion.losses)}", stacklevel=1)
    if settings.axes and source.format.depths:
        warnings.warn(f"--axes has no effect on {source.format.name}", stacklevel=1)
    if settings.quality and not format.lossy:
        warnings.warn(f"--quality has no effect on {format.name}", stacklevel=1)
    reference = settings.reference and Reference.load(
        settings.reference, source.pictures[0], settings.read_options
    )

    streamed = [each.pixels for each in before.pictures if is_lazy(each.pixels)]
    size = sum(pixels.size * settings.dtype_of(pixels).itemsize for pixels in streamed)
    scratch = cleanup.enter_context(scratch_beside(job.target, size)) if streamed else None
    pictures = zip(source.pictures, boxes, before.pictures, strict=True)
    results, models = zip(
        *[_denoise(job, *each, cluster, scratch, progress) for each in pictures], strict=True
    )
    noise = tuple(
        Noise(float(m.noise.sigma), m.noise.kind, str(m.noise)) for fitted in models for m in fitted
    )
    scores = reference.score(source.pictures[0], results[0], crop) if reference else None
    page = None
    if settings.report and models[0]:
        progress("drawing the report", 0)
        from denoise.cli.page import report_page

        page = report_page(job.source.name, before.pictures[0], results[0], models[0][0])
    elif settings.report:
        warnings.warn("no report was written, as nothing was denoised", stacklevel=1)

    del source, before, pictures, reference  # the encoder needs the memory
    progress("writing", 0)
    conversion.write(list(results), quality=settings.quality, overwrite=settings.overwrite)
    if settings.report and page:
        with atomic_write(settings.report, overwrite=settings.overwrite) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="replace")
    return Outcome(
        job.source, job.target, "done", noise=noise, scores=scores, report=settings.report if page else None
    )


def _output_format(job: Job) -> Format:
    own = identify(job.source)
    if job.named_by_user or job.target.suffix != job.source.suffix:
        return format_for_output(job.target)
    named = format_for_output(job.target)
    if named.module != own.module and not (job.settings.dtype and own.depths):
        warnings.warn(f"is really {own.name}, and so is its output", stacklevel=1)
    return named if job.settings.dtype and own.depths else own


def check_outputs(job: Job) -> None:
    if not job.named_by_user:
        try:
            job.target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"the folder cannot be made ({reason(error)}); choose another with -o"
            raise FileError(job.target.parent, problem) from error
    for path in filter(None, (job.target, job.settings.report)):
        check_writable(path, overwrite=job.settings.overwrite)


def _denoise(
    job: Job,
    picture: Picture,
    box: Region | None,
    before: Picture,
    cluster: "Cluster | None",
    scratch: Scratch | None,
    progress: ProgressCallback,
) -> tuple[Picture, list["Model"]]:
    """Return the result for `box` and the model of each part. A lazy result lies in `scratch`."""
    settings = job.settings
    shape, dtype = before.pixels.shape, settings.dtype_of(before.pixels)
    if picture.maximum == 1:
        warnings.warn("a black-and-white image has no levels to smooth, so it is unchanged", stacklevel=1)
        return with_result(before, before.pixels.astype(dtype), settings), []
    models = fit_picture(picture, settings, job.dictionary, progress)
    if not (cluster or is_lazy(picture.pixels)):
        pixels = denoise_in_memory(picture, box, models, settings, progress)
        return with_result(before, pixels, settings), models

    from denoise.cli.blocks import denoise_blocks

    spool = scratch.new_spool(shape, dtype) if scratch and is_lazy(before.pixels) else None
    pixels = spool.pixels() if spool else np.empty(shape, dtype)
    for frame, top, left, block in denoise_blocks(picture, box, models, settings, cluster, progress):
        if spool:
            spool.write(frame, top, left, block)
        else:
            pixels[frame][top : top + block.shape[0], left : left + block.shape[1]] = block
    return with_result(before, pixels, settings), models
