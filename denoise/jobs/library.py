"""What the command does to one file, as a function."""

import os
from contextlib import nullcontext
from dataclasses import fields
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from numpy.typing import DTypeLike

from denoise.jobs.cluster import connect
from denoise.jobs.job import Outcome
from denoise.jobs.plan import plan_file
from denoise.jobs.running import process
from denoise.notices import Progress, no_progress, warn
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
    known = ["output", "scheduler", "progress", *(field.name for field in fields(Options))]
    for name in (name for name in options if name not in known):
        guess = "".join(f"; did you mean {each!r}?" for each in get_close_matches(name, known, 1))
        raise TypeError(f"denoise_file() got an unexpected keyword argument {name!r}{guess}")
    job = plan_file(source, output, Options(**cast(dict[str, Any], options)))
    with nullcontext() if scheduler is None else connect(scheduler) as cluster:
        outcome = process(job, progress or no_progress, cluster)
    warn(outcome.notices)
    return outcome
