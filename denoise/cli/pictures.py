"""Denoising one picture of a file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from denoise.cli import parts
from denoise.cli.settings import Settings
from denoise.cli.terminal import ProgressCallback
from denoise.files.exif import without_thumbnail
from denoise.files.orientation import Box, cut
from denoise.files.picture import COLOR_SAMPLES, Picture

if TYPE_CHECKING:
    from denoise.restore.model import Model
    from denoise.sparse.dictionary import Dictionary


def denoise_picture(
    picture: Picture,
    box: Box | None,
    settings: Settings,
    dictionary: "Dictionary | None",
    progress: ProgressCallback,
) -> tuple[Picture, list["Model"]]:
    """Return the result for `box`, in stored coordinates, and the model of each part."""
    from denoise.restore.api import fit

    before = cut(picture.pixels, box)
    metadata = picture.metadata
    if box is not None:
        metadata = replace(metadata, exif=without_thumbnail(metadata.exif))
    # Floats in the input's units still have the input's white.
    blank = replace(picture, metadata=metadata, maximum=picture.white if settings.dtype else picture.maximum)
    if picture.maximum == 1:
        warnings.warn("a black-and-white image has no levels to smooth, so it is unchanged", stacklevel=1)
        return replace(blank, pixels=before.astype(settings.dtype or before.dtype)), []

    nodata = metadata.nodata if settings.nodata is None else settings.nodata
    after, models, total = None, [], parts.count(picture)
    for number, part in enumerate(parts.split(picture, nodata), 1):

        def report(stage: str, fraction: float, number: int = number) -> None:
            progress(stage if total == 1 else f"{stage} channel {number} of {total}", fraction)

        report("learning", 0)
        with _notices_about(f"channel {number} of {total}: " if total > 1 else ""):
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
        dtype = np.float32 if settings.dtype else None
        result = model.apply(
            part.pixels, mask=part.mask, crop=box, dtype=dtype, workers=settings.workers, progress=report
        )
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
    return replace(blank, pixels=after), models


@contextmanager
def _notices_about(subject: str) -> Iterator[None]:
    """Say which channel a notice such as "left unchanged" is about."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for notice in caught:
        warnings.warn(f"{subject}{notice.message}", notice.category, stacklevel=1)


def _limit_to_alpha(after: np.ndarray, before: np.ndarray, picture: Picture) -> None:
    """Premultiplied colour above its alpha would overflow in viewers."""
    for sample in range(COLOR_SAMPLES[picture.color]):
        ceiling = np.maximum(before[..., picture.alpha], before[..., sample])
        np.minimum(after[..., sample], ceiling, out=after[..., sample])
