"""The whole job for one file. Jobs and outcomes are picklable, and running one prints nothing."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from denoise.cli.pictures import denoise_in_memory, fit_picture, with_result
from denoise.cli.scores import Reference, Scores
from denoise.cli.settings import Settings
from denoise.cli.terminal import ProgressCallback
from denoise.files import FileError, atomic_write, check_writable, read_image, windows
from denoise.files.conversion import plan_conversion
from denoise.files.errors import reason
from denoise.files.look import as_min_is_black, as_seen
from denoise.files.orientation import Box, cut, stored_box
from denoise.files.picture import COLOR_SAMPLES, Color, Picture, without_lone_sample
from denoise.files.previews import without_previews
from denoise.files.reading import ImageFile
from denoise.files.table import Format, format_for_output, identify
from denoise.files.windows import is_lazy, spool_beside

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
    return str(error) if isinstance(error, FileError) else f"{source}: {error}"


def _process(job: Job, cluster: "Cluster | None", cleanup: ExitStack, progress: ProgressCallback) -> Outcome:
    settings, crop = job.settings, job.settings.crop_box()
    format = _output_format(job)
    check_outputs(job)
    source = _read(job, format)
    boxes = [crop and stored_box(crop, each.size, each.metadata.orientation) for each in source.pictures]
    before = _cropped(source, boxes, settings, format)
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

    pictures = zip(source.pictures, boxes, before.pictures, strict=True)
    results, models = zip(
        *[_denoise(job, *each, cluster, cleanup, progress) for each in pictures], strict=True
    )
    noise = tuple(
        Noise(float(m.noise.sigma), m.noise.kind, str(m.noise)) for fitted in models for m in fitted
    )
    scores = reference.score(source.pictures[0], results[0], crop) if reference else None
    page = None
    if settings.report and models[0]:
        progress("drawing the report", 0)
        page = _report_page(job.source.name, before.pictures[0], results[0], models[0][0])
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


def _read(job: Job, format: Format) -> ImageFile:
    """Leave a large file on disk, unless the job needs all of it at once."""
    settings = job.settings
    source = read_image(job.source, replace(settings.read_options, lazy=True))
    if not any(is_lazy(picture.pixels) for picture in source.pictures):
        return source
    if settings.reference or not (settings.crop or _can_stream(settings, format)):
        _check_fits_memory(source.pictures, settings)
        return read_image(job.source, settings.read_options)
    return source


def _can_stream(settings: Settings, format: Format) -> bool:
    return format.streams and not settings.report


def _check_fits_memory(pictures: Sequence[Picture], settings: Settings) -> None:
    pixels = sum(math.prod(picture.pixels.shape[:-1]) for picture in pictures)
    remedy = "to work a tile at a time, write TIFF or Zarr without --report and --reference"
    settings.read_options.check_size(pixels, remedy)


def _cropped(source: ImageFile, boxes: list[Box | None], settings: Settings, format: Format) -> ImageFile:
    """The noisy pixels that the output will stand for. Those that are to be streamed stay lazy."""
    if not settings.crop:
        return source
    pictures = [
        without_previews(replace(picture, pixels=cut(picture.pixels, box)), source.format)
        for picture, box in zip(source.pictures, boxes, strict=True)
    ]
    if (
        not _can_stream(settings, format)
        or sum(picture.pixels.nbytes for picture in pictures) <= windows.LARGE
    ):
        _check_fits_memory(pictures, settings)
        pictures = [replace(each, pixels=windows.load(each.pixels, settings.workers)) for each in pictures]
    return replace(source, pictures=tuple(pictures))


def _denoise(
    job: Job,
    picture: Picture,
    box: Box | None,
    before: Picture,
    cluster: "Cluster | None",
    cleanup: ExitStack,
    progress: ProgressCallback,
) -> tuple[Picture, list["Model"]]:
    """Return the result for `box` and the model of each part. A lazy result lasts until `cleanup` ends."""
    settings = job.settings
    shape, dtype = before.pixels.shape, np.dtype(settings.dtype or before.pixels.dtype)
    if picture.maximum == 1:
        warnings.warn("a black-and-white image has no levels to smooth, so it is unchanged", stacklevel=1)
        return with_result(before, before.pixels.astype(dtype), settings), []
    spool = cleanup.enter_context(spool_beside(job.target, shape, dtype)) if is_lazy(before.pixels) else None
    models = fit_picture(picture, settings, job.dictionary, progress)
    if not (cluster or is_lazy(picture.pixels)):
        return with_result(
            before, denoise_in_memory(picture, box, models, settings, progress), settings
        ), models

    from denoise.cli.blocks import denoise_blocks

    pixels = spool.pixels() if spool else np.empty(shape, dtype)
    for frame, top, left, block in denoise_blocks(picture, box, models, settings, cluster, progress):
        if spool:
            spool.write(frame, top, left, block)
        else:
            cut(pixels[frame], (left, top, *block.shape[1::-1]))[:] = block
    return with_result(before, pixels, settings), models


def _report_page(name: str, noisy: Picture, denoised: Picture, model: "Model") -> str:
    """Report on the first frame of the first part."""
    from denoise.report.photo import photo_report

    before, after = _first_part_as_seen(noisy), _first_part_as_seen(denoised)
    orientation = noisy.metadata.orientation
    return photo_report(name, before, after, model, value_range=noisy.value_range, orientation=orientation)


def _first_part_as_seen(picture: Picture) -> np.ndarray:
    frame = picture.pixels[(0,) * (picture.pixels.ndim - 3)]
    color: Color = "rgb" if picture.color == "rgb" else "grey"  # of CMYK, the first ink
    seen = as_seen(as_min_is_black(replace(picture, pixels=frame, frame_axes="", color=color)))
    return without_lone_sample(seen.pixels[..., : COLOR_SAMPLES[color]])
