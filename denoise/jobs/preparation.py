"""All that comes before a file is denoised, so that a refusal is quick. Nothing here loads numba."""

from dataclasses import dataclass, replace

import numpy as np

from denoise.files import FileError, check_writable
from denoise.files.conversion import Conversion, plan_conversion
from denoise.files.digests import digest_source
from denoise.files.errors import reason
from denoise.files.negatives import as_developed
from denoise.files.picture import Picture
from denoise.files.provenance import SourceDigest
from denoise.files.table import Format, format_for_output, identify
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.jobs.job import Job
from denoise.jobs.scores import Reference
from denoise.jobs.sidecars import sidecar_losses
from denoise.notices import Notice, Option
from denoise.options import Options
from denoise.pictures.source import cropped, read_options, read_source

# Sensor data below this white level is written scaled up to 16 bits, which keeps fractions of a count.
_SCALED_UP_BELOW = 2**15


@dataclass(frozen=True)
class Part:
    """One picture of a file, and what the output is to hold of it."""

    picture: Picture
    region: Region
    """The whole picture, or the crop that was asked for."""
    before: Picture
    """That region as a picture of its own."""
    dtype: np.dtype
    """The type in which the result is handed to the writer."""
    dithers: bool = False
    """Whether the result is rounded to such small counts that it needs a dither."""


@dataclass(frozen=True)
class Prepared:
    """A job's input, and a checked plan for its output."""

    parts: tuple[Part, ...]
    conversion: Conversion
    reference: Reference | None
    notices: tuple[Notice, ...]
    digest: SourceDigest

    @property
    def streamed_bytes(self) -> int:
        """The size of the results that will wait on disk, and not in memory."""
        lazy = (part for part in self.parts if is_lazy(part.before.pixels))
        return sum(part.before.pixels.size * part.dtype.itemsize for part in lazy)


def prepare(job: Job, format: Format) -> Prepared:
    """Read a job's input, and check that its output, in `format`, can hold it."""
    options, notices = job.options, []
    source = read_source(job.source, options, format)
    regions, before = cropped(source, options, format)
    if options.holes or (options.fill and options.nodata is not None):
        painted = (replace(each, metadata=each.metadata.without_gain_map()) for each in before.pictures)
        before = replace(before, pictures=tuple(painted))
    conversion = plan_conversion(
        before, job.output, format, as_float=options.as_float, bit_depth=options.depth, fills=options.fills
    )
    if not format.shares_codec(format_for_output(job.output)):
        notices.append(Notice(f"is really {format.name}, and so is its output"))
    notices += source.notices
    if conversion.losses:
        notices.append(Notice(f"not kept in {job.output.name}: {', '.join(conversion.losses)}"))
    notices += sidecar_losses(job)
    if options.axes and not options.stack and not source.format.holds_any_type:
        notices.append(Notice(Option("axes"), f" has no effect on {source.format.name}"))
    if options.quality and not format.lossy:
        notices.append(Notice(Option("quality"), f" has no effect on {format.name}"))
    reference = None
    if options.reference:
        noisy = as_developed(source.pictures[0], blank=True)
        reference = Reference.load(options.reference, noisy, read_options(options))
    parts = tuple(
        Part(picture, region, part, _result_type(part, options.as_float or changes.is_finer))
        for picture, region, part, changes in zip(
            source.pictures, regions, before.pictures, conversion.changes, strict=True
        )
    )
    return Prepared(parts, conversion, reference, tuple(notices), digest_source(job.source, before.pictures))


def _result_type(picture: Picture, is_finer: bool) -> np.dtype:
    """An output with more levels than the input gets floats, which keep what rounding would lose."""
    is_finer = is_finer or (picture.is_raw and picture.white_level < _SCALED_UP_BELOW)
    return np.dtype(np.float32 if is_finer else picture.pixels.dtype)


def output_format(job: Job) -> Format:
    """A file whose suffix is wrong keeps its real format, unless the user asks for another."""
    own, named = identify(job.source), format_for_output(job.output)
    is_asked_for = job.named_by_user or job.options.format or job.output.suffix != job.source.suffix
    return named if is_asked_for or not can_hold(own, job.options) else own


def can_hold(format: Format, options: Options) -> bool:
    """Whether a format has the type of values that the options ask for."""
    return format.can_hold(as_float=options.as_float, bit_depth=options.depth)


def check_outputs(job: Job) -> None:
    """Make the output's folder if that is ours to make, and refuse an output that could not be written."""
    if job.output.exists() and job.output.samefile(job.source) and identify(job.source).is_raw:
        raise FileError(
            job.source, "a raw file is never replaced; choose another name with ", Option("output")
        )
    if not job.named_by_user:
        try:
            job.output.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"the folder cannot be made ({reason(error)}); choose another with "
            raise FileError(job.output.parent, problem, Option("output")) from error
    for path in filter(None, (job.output, job.options.report)):
        check_writable(path, overwrite=job.options.overwrite)
