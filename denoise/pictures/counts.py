"""Small counts, whose mean would shift if the result were plainly rounded to the file's steps."""

from dataclasses import replace

import numpy as np

from denoise.denoiser import Denoiser
from denoise.files.picture import Picture
from denoise.files.scaling import Scaling
from denoise.image.region import Region
from denoise.noise.sampling import take_sample
from denoise.options import Options
from denoise.pictures.planes import channel_groups
from denoise.steps.finishing import dither, needs_dither


def has_small_counts(picture: Picture, denoisers: list[Denoiser], options: Options) -> bool:
    """The denoiser knows this of integers. Scaled integers reach it as floats, and are judged here."""
    if picture.is_raw or not any(each.pipelines or each.low_ranks for each in denoisers):
        return False
    if (scaling := picture.scaling) is None:
        return any(each.needs_dither for each in denoisers)
    for image, group in channel_groups(picture, options):
        sample = take_sample(image, group, options.seed)
        steps = _in_steps(np.where(sample.valid, sample.planes, np.nan), scaling)[0]
        # A missing pixel gets a large count, so that its cell is not taken for a faint one.
        if needs_dither(replace(sample, planes=np.rint(np.nan_to_num(steps, nan=2**15)).astype(np.int64))):
            return True
    return False


def can_become_floats(picture: Picture, options: Options) -> bool:
    """Viewers take floats to run from 0 to 1, which would spoil colours, alpha and inverted greys."""
    is_color = picture.color != "grey" and options.channels in ("auto", "rgb")
    return not (is_color or picture.alpha is not None or picture.min_is_white)


def ready_for_rounding(
    result: Picture, before: Picture, region: Region, options: Options, *, dithers: bool, first_frame: int = 0
) -> Picture:
    """Do for scaled integers what the denoiser does for plain ones: dither, and avoid the no-data value."""
    if (scaling := before.scaling) is None or result.pixels.dtype != before.pixels.dtype:
        return result
    for number, (frame, noisy) in enumerate(zip(result.frames(), before.frames(), strict=True), first_frame):
        if dithers:
            old, zero = _in_steps(np.moveaxis(noisy, -1, 0), scaling)
            new = (np.moveaxis(frame, -1, 0) - zero) / scaling.slope
            dither(new, old, np.isfinite(old).all(axis=0), number, region)
            np.copyto(frame, np.moveaxis(new, 0, -1) * scaling.slope + zero, where=frame != noisy)
        if options.nodata is not None:
            np.copyto(frame, noisy, where=np.abs(frame - options.nodata) <= abs(scaling.slope) / 2)
    return result


def _in_steps(values: np.ndarray, scaling: Scaling) -> tuple[np.ndarray, float]:
    """Count stored steps from the stored 0 or from the true 0, whichever is nearer. Return that value too."""
    known = values[np.isfinite(values)]
    middle = float(np.median(known)) if known.size else 0.0
    true_zero = scaling.intercept - round(scaling.intercept / scaling.slope) * scaling.slope
    zero = min(scaling.intercept, true_zero, key=lambda each: abs(each - middle))
    return (values - zero) / scaling.slope, zero
