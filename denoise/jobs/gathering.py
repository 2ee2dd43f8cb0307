"""Copying the files of a stack into one picture on disk, which also finds any bad file before the work.

Frames are read many times, in small windows, and most formats can only be decoded whole.
"""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from denoise.files import FileError
from denoise.files.picture import Picture
from denoise.files.spool import Scratch, Spool, planar_order, scratch_beside
from denoise.files.windows import Window
from denoise.image.layout import describe_size
from denoise.jobs.job import FileStack, Job, Outcome
from denoise.jobs.preparation import Part, check_outputs, output_format, prepare
from denoise.jobs.running import as_file_error, failure
from denoise.notices import Option, Progress
from denoise.pictures.source import split_axes


@dataclass(frozen=True)
class Gathered:
    part: Part
    """Its picture is the whole stack, and its `before` is the first file's."""
    scratch: Scratch
    holds_floats: bool
    """Whether the format of every output does."""


def gather(
    stack: FileStack, pending: list[Job], cleanup: ExitStack, progress: Progress
) -> Gathered | list[Outcome]:
    """Read all files, and check the outputs of the `pending` ones.

    A bad file in a DICOM series is returned as a failure, and one in any other stack raises `FileError`.
    """
    store, failures, holds_floats, outputs = None, [], True, {job.output for job in pending}
    for number, job in enumerate(stack.jobs):
        try:
            format = output_format(job)
            if job.output in outputs:
                check_outputs(job)
            part = _only_part(job, prepare(job, format).parts, stack)
            store = store or _Store(stack, job, part, pending[0], cleanup)
            store.add(number, job, part)
        except (ValueError, MemoryError) as error:
            if not stack.is_series:
                raise as_file_error(job.source, error) from error
            failures.append(failure(job, error))
            continue
        holds_floats &= format.holds_any_type
        progress("reading", (number + 1) / len(stack.jobs))
    return failures if failures or not store else Gathered(store.whole(), store.scratch, holds_floats)


def place_of_file(stack: FileStack, number: int) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(number, stack.shape)))


def _only_part(job: Job, parts: tuple[Part, ...], stack: FileStack) -> Part:
    if len(parts) > 1:
        problem = f"holds {len(parts)} separate images, so it cannot be one frame of a stack"
        raise FileError(job.source, f"{problem}; save them apart, or leave out ", Option("stack", True))
    own, (letter, stated) = parts[0].picture.frame_axes, split_axes(job.options)
    is_misnamed = job.options.axes and stated is None and own
    if is_misnamed or (letter in own and letter in "ZCE" and not stack.is_series):
        example = Option("axes", f"T{own}YX")
        raise FileError(
            job.source, "has frames of its own; name the files' axis and then theirs, as in ", example
        )
    return parts[0]


class _Store:
    def __init__(self, stack: FileStack, job: Job, first: Part, beside: Job, cleanup: ExitStack) -> None:
        self._stack, self._job, self._first = stack, job, first
        count, picture = math.prod(stack.shape), first.picture
        arrays = {"pixels": picture.pixels, "deviations": picture.deviations}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        size = count * first.before.pixels.size * first.dtype.itemsize
        spare = count * sum(array.nbytes for array in arrays.values() if array is not None)
        self.scratch = cleanup.enter_context(scratch_beside(beside.output, size, spare))
        shape = (*stack.shape, *picture.pixels.shape)
        self._spools = {
            name: Spool(self.scratch, shape, array.dtype, planar_order(len(shape)))
            for name, array in arrays.items()
            if array is not None
        }

    def add(self, number: int, job: Job, part: Part) -> None:
        ours, theirs = _traits(part), _traits(self._first)
        if unlike := next((name for name in ours if ours[name] != theirs[name]), None):
            other = self._job.source
            problem = f"is {ours[unlike]}, but {other} is {theirs[unlike]}"
            problem = problem if unlike == "size and type" else f"differs from {other} in its {unlike}"
            raise FileError(job.source, f"{problem}; the files of a stack must be alike, so leave it out")
        place: Window = tuple(slice(at, at + 1) for at in place_of_file(self._stack, number))
        for name, spool in self._spools.items():
            array = getattr(part.picture, name)
            # A file that states no noise gets the typical noise of the others.
            spool.copy_from(np.full(part.picture.pixels.shape, np.nan) if array is None else array, place)

    def whole(self) -> Part:
        arrays: dict[str, Any] = {name: spool.pixels() for name, spool in self._spools.items()}
        first: Picture = self._first.picture
        picture = replace(first, frame_axes=self._stack.axes + first.frame_axes, name="", **arrays)
        return replace(self._first, picture=picture)


def _traits(part: Part) -> dict[str, object]:
    """Return what the files of a stack must share, under names for the user."""
    picture, pixels = part.picture, part.picture.pixels
    kind = pixels.dtype.name if picture.scaling is None else "scaled values"
    return {
        "size and type": f"{describe_size(pixels.shape)} of {kind}",
        "type": (pixels.dtype.name, picture.maximum, part.dtype.name, picture.palette is None),
        "channels": (
            pixels.shape[-1],
            picture.color,
            picture.alpha,
            picture.premultiplied,
            picture.min_is_white,
        ),
        "kind of sensor data": (picture.is_raw, bool(picture.bayer_sites)),
        "axes": picture.frame_axes,
        "no-data value": repr(picture.metadata.gaps),
        "orientation": part.region,
    }
