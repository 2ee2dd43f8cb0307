"""The whole job for one file. Jobs and outcomes are picklable, and running one prints nothing."""

import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from denoise.cli import parts
from denoise.cli.pictures import denoise_picture
from denoise.cli.scores import Reference, Scores
from denoise.cli.settings import Settings
from denoise.cli.terminal import ProgressCallback
from denoise.files import FileError, atomic_write, check_writable, read_image
from denoise.files.conversion import plan_conversion
from denoise.files.errors import reason
from denoise.files.look import as_min_is_black
from denoise.files.orientation import Box, cut, stored_box
from denoise.files.picture import Picture, without_lone_sample
from denoise.files.reading import ImageFile
from denoise.files.table import Format, format_for_output, identify

if TYPE_CHECKING:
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


def run_job(job: Job, progress: ProgressCallback | None = None) -> Outcome:
    """Read, denoise and write one file. Trouble with the file is returned, not raised."""
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            outcome = _process(job, progress or (lambda stage, fraction: None))
        except (ValueError, OSError, MemoryError) as error:
            return Outcome(job.source, job.target, "failed", error=_explain(error, job.source))
    notes = dict.fromkeys(str(note.message) for note in caught if issubclass(note.category, UserWarning))
    return replace(outcome, warnings=tuple(notes), seconds=time.perf_counter() - start)


def _explain(error: Exception, source: Path) -> str:
    if isinstance(error, MemoryError):
        return f"{source}: out of memory; free some, or split the image"
    return str(error) if isinstance(error, FileError) else f"{source}: {error}"


def _process(job: Job, progress: ProgressCallback) -> Outcome:
    settings = job.settings
    format = _output_format(job)
    _check_outputs(job)
    source = read_image(job.source, settings.read_options)
    conversion = plan_conversion(source, job.target, format, as_float=bool(settings.dtype))
    if conversion.losses:
        warnings.warn(f"not kept in {job.target.name}: {', '.join(conversion.losses)}", stacklevel=1)
    if settings.axes and source.format.depths:
        warnings.warn(f"--axes has no effect on {source.format.name}", stacklevel=1)
    if settings.quality and not format.lossy:
        warnings.warn(f"--quality has no effect on {format.name}", stacklevel=1)

    results, outcome, page = _denoise(job, source, progress)
    del source  # the encoder needs the memory
    progress("writing", 0)
    conversion.write(results, quality=settings.quality, overwrite=settings.overwrite)
    if settings.report and page:
        with atomic_write(settings.report, overwrite=settings.overwrite) as temporary:
            temporary.write_text(page, encoding="utf-8", errors="replace")
        return replace(outcome, report=settings.report)
    return outcome


def _output_format(job: Job) -> Format:
    own = identify(job.source)
    if job.named_by_user or job.target.suffix != job.source.suffix:
        return format_for_output(job.target)
    named = format_for_output(job.target)
    if named.module != own.module and not (job.settings.dtype and own.depths):
        warnings.warn(f"is really {own.name}, and so is its output", stacklevel=1)
    return named if job.settings.dtype and own.depths else own


def _check_outputs(job: Job) -> None:
    if not job.named_by_user:
        try:
            job.target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"the folder cannot be made ({reason(error)}); choose another with -o"
            raise FileError(job.target.parent, problem) from error
    for path in filter(None, (job.target, job.settings.report)):
        check_writable(path, overwrite=job.settings.overwrite)


def _denoise(
    job: Job, source: ImageFile, progress: ProgressCallback
) -> tuple[list[Picture], Outcome, str | None]:
    """Return the denoised pictures, what was found, and the report's page."""
    settings, first = job.settings, source.pictures[0]
    crop = settings.crop_box()
    boxes = [
        crop and stored_box(crop, picture.size, picture.metadata.orientation) for picture in source.pictures
    ]
    reference = settings.reference and Reference.load(settings.reference, first, settings.read_options)

    results: list[Picture] = []
    models: list[list[Model]] = []
    for picture, box in zip(source.pictures, boxes, strict=True):
        result, fitted = denoise_picture(picture, box, settings, job.dictionary, progress)
        results.append(result)
        models.append(fitted)

    noise = tuple(
        Noise(float(m.noise.sigma), m.noise.kind, str(m.noise)) for fitted in models for m in fitted
    )
    scores = reference.score(first, results[0], crop) if reference else None
    page = None
    if settings.report and models[0]:
        progress("drawing the report", 0)
        page = _report_page(job.source.name, first, results[0], boxes[0], models[0][0])
    elif settings.report:
        warnings.warn("no report was written, as nothing was denoised", stacklevel=1)
    return results, Outcome(job.source, job.target, "done", noise=noise, scores=scores), page


def _report_page(name: str, noisy: Picture, denoised: Picture, box: Box | None, model: "Model") -> str:
    """Report on the first frame of the first part."""
    from denoise.report.photo import photo_report

    noisy, denoised = as_min_is_black(noisy), as_min_is_black(denoised)
    index = next(parts.split(noisy, None)).index
    pair = cut(noisy.pixels, box)[index], denoised.pixels[index]
    before, after = (without_lone_sample(pixels[(0,) * (pixels.ndim - 3)]) for pixels in pair)
    orientation = noisy.metadata.orientation
    return photo_report(name, before, after, model, value_range=noisy.value_range, orientation=orientation)
