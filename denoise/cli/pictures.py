"""Denoising one picture of a file."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from denoise.cli import parts
from denoise.cli.settings import Settings, in_command_terms
from denoise.cli.terminal import ProgressCallback
from denoise.files.orientation import cut
from denoise.files.picture import COLOR_SAMPLES, Picture
from denoise.image.region import Region

if TYPE_CHECKING:
    from denoise.restore.model import Model
    from denoise.sparse.dictionary import Dictionary


def fit_picture(
    picture: Picture, settings: Settings, dictionary: "Dictionary | None", progress: ProgressCallback
) -> list["Model"]:
    """Return the model of each part."""
    from denoise.restore.api import fit

    models, total = [], parts.count(picture)
    for index, part in enumerate(parts.split(picture, settings.nodata_of(picture))):
        report = _for_part(progress, index, total)
        report("learning", 0)
        with _notices_about(f"channel {index + 1} of {total}: " if total > 1 else ""):
            if not settings.strength:  # nothing is to be removed, so doubts about the noise do not matter
                warnings.simplefilter("ignore", UserWarning)
            model = fit(
                part.pixels,
                sigma=settings.sigma,
                strength=settings.strength,
                color_strength=settings.color_strength,
                preset=settings.preset,
                dictionary=dictionary,
                channel_axis=-1,
                channels="rgb",
                value_range=picture.value_range,
                mask=part.mask,
                seed=settings.seed,
                workers=settings.workers,
                progress=report,
            )
        models.append(model)
    return models


def denoise_in_memory(
    picture: Picture,
    box: Region | None,
    models: list["Model"],
    settings: Settings,
    progress: ProgressCallback,
) -> np.ndarray:
    """Return the result for `box`, in stored coordinates."""

    def apply(index: int, part: parts.Part) -> np.ndarray:
        report = _for_part(progress, index, len(models))
        return models[index].apply(
            part.pixels,
            mask=part.mask,
            crop=box and box.crop,
            dtype=settings.dtype,
            workers=settings.workers,
            progress=report,
        )

    return join_parts(picture, box, settings.nodata_of(picture), apply)


def join_parts(
    picture: Picture, box: Region | None, nodata: float | None, apply: Callable[[int, parts.Part], np.ndarray]
) -> np.ndarray:
    """Put together the picture's pixels in `box` from what `apply` gives there for each numbered part."""
    before, after = cut(picture.pixels, box), None
    for index, part in enumerate(parts.split(picture, nodata)):
        result = apply(index, part)
        if nodata is not None and result.dtype.kind != "f":  # rounding must not turn data into a gap
            np.copyto(result, before[part.index], where=result == nodata)
        if result.shape == before.shape:
            after = result
        else:
            after = before.astype(result.dtype) if after is None else after
            after[part.index] = result
    assert after is not None
    if picture.premultiplied and after.dtype.kind != "f":
        _limit_to_alpha(after, before, picture)
    return after


def with_result(picture: Picture, pixels: np.ndarray, settings: Settings) -> Picture:
    # Floats in the input's units still have the input's white.
    return replace(picture, pixels=pixels, maximum=picture.white if settings.dtype else picture.maximum)


def _for_part(progress: ProgressCallback, index: int, total: int) -> ProgressCallback:
    suffix = f" channel {index + 1} of {total}" if total > 1 else ""
    return lambda stage, fraction: progress(stage + suffix, fraction)


@contextmanager
def _notices_about(subject: str) -> Iterator[None]:
    """Say which channel a notice such as "left unchanged" is about."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for notice in caught:
        warnings.warn(subject + in_command_terms(notice.message), notice.category, stacklevel=1)


def _limit_to_alpha(after: np.ndarray, before: np.ndarray, picture: Picture) -> None:
    """Premultiplied colour above its alpha would overflow in viewers."""
    for sample in range(COLOR_SAMPLES[picture.color]):
        ceiling = np.maximum(before[..., picture.alpha], before[..., sample])
        np.minimum(after[..., sample], ceiling, out=after[..., sample])
