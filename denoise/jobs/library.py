"""What the command does to files, as functions."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from numpy.typing import DTypeLike

from denoise.jobs.batch import run_plan
from denoise.jobs.cluster import connect
from denoise.jobs.job import Outcome
from denoise.jobs.plan import plan_file, plan_jobs
from denoise.jobs.running import process
from denoise.notices import InputError, Notice, Option, Progress, no_progress, warn
from denoise.options import Channels, FrameMode, Options

if TYPE_CHECKING:
    from denoise.noise.model import NoiseModel
    from denoise.presets import Preset
    from denoise.sparse.dictionary import Dictionary


class FileOptions(TypedDict, total=False):
    """The keywords of `denoise_file`, for type checkers and editors. `Options` explains and checks each."""

    preset: "str | Preset"
    sigma: float | None
    noise: "NoiseModel | str | os.PathLike[str] | None"
    gain: float | None
    offset: float | None
    read_noise: float | None
    strength: float
    luma_strength: float
    color_strength: float
    frames: FrameMode
    channels: Channels
    rician: bool
    repair: bool | None
    destripe: Literal["rows", "columns"] | None
    fill: bool
    dictionary: "Dictionary | str | os.PathLike[str] | None"
    seed: int
    workers: int | None
    crop: tuple[int, int, int, int] | None
    axes: str | None
    nodata: float | None
    holes: str | os.PathLike[str] | None
    max_megapixels: float
    overwrite: bool
    format: str | None
    depth: Literal[8, 16] | None
    quality: int | None
    dtype: DTypeLike | None
    stack: bool
    reference: str | os.PathLike[str] | None
    report: str | os.PathLike[str] | None


def denoise_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[FileOptions],
) -> Outcome:
    """Denoise an image file and keep everything else about it. A large TIFF or Zarr array is streamed.

    Parameters
    ----------
    source : path
    output : path, optional
        A file, whose suffix picks the format, or a folder. By default photo.jpg gives photo.denoised.jpg.
    scheduler : str, optional
        The address of a Dask cluster to do the work.
    progress : callable, optional
        Called as progress(activity, fraction) on the calling thread.
    **options
        The command's options, as `denoise.options.Options` declares them: ``overwrite=True`` for
        ``--overwrite``, ``color_strength=2`` for ``--color-strength 2``, ``crop=(x, y, width, height)``,
        ``dtype=np.float32``.

    Returns
    -------
    Outcome
        With the `output` path, the `noise` that was found, and the `notices`, which also come as warnings.
        With `reference` it has `scores`.
    """
    checked = _checked(options, "denoise_file")
    if checked.stack:
        raise InputError(Option("stack", True), " takes several files; give them to denoise_files")
    job = plan_file(source, output, checked)
    with nullcontext() if scheduler is None else connect(scheduler) as cluster:
        outcome = process(job, progress or no_progress, cluster)
    warn(outcome.notices)
    return outcome


def denoise_files(
    sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output: str | os.PathLike[str] | None = None,
    *,
    recursive: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[FileOptions],
) -> list[Outcome]:
    """Denoise a batch, a folder of DICOM series or, with ``stack=True``, the files of one stack.

    Parameters
    ----------
    sources : path or iterable of paths
        Files, folders or wildcards.
    output : path, optional
        A folder. By default each output lies beside its source.
    recursive : bool
        Look inside folders within folders.
    scheduler, progress, **options
        As for `denoise_file`.

    Returns
    -------
    list of Outcome
        One for each file. As with the command, a file whose output exists has the `status` "skipped", and a
        bad file has "failed" and does not stop the others.
    """
    names = [os.fspath(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    folder = None if output is None else os.path.join(output, "")  # noqa: PTH118 - The slash marks a folder.
    plan = plan_jobs(names, folder, recursive, _checked(options, "denoise_files"))
    with nullcontext() if scheduler is None else connect(scheduler) as cluster:
        outcomes = list(run_plan(plan, cluster, lambda *_: nullcontext(progress or no_progress)))
    warn(
        Notice(each.source, ": ", notice)
        for each in outcomes
        for notice in (*each.notices, each.error)
        if notice
    )
    return outcomes


def _checked(options: FileOptions, function: str) -> Options:
    known = ["output", "scheduler", "progress", *(field.name for field in fields(Options))]
    for name in (name for name in options if name not in known):
        guess = "".join(f"; did you mean {each!r}?" for each in get_close_matches(name, known, 1))
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{guess}")
    return Options(**cast(dict[str, Any], options))
