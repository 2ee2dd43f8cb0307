"""Applying a picture's denoisers to a region of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from denoise.denoiser import Denoiser
from denoise.execute.blocks import Block, Spread, run_blocks
from denoise.files.picture import Picture
from denoise.files.spool import Scratch, Spool
from denoise.files.windows import LazyView, Window
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.mending.mender import Tally
from denoise.notices import Progress, no_progress
from denoise.options import Options
from denoise.pictures.planes import Planes
from denoise.work import MapNoiseBlock

_MAP_SIDE = 640  # The longer side of a noise map for a page has at most this many pixels.
_MAP_STRIP = 2**24  # The map is computed in strips of this many values.

IsWanted = Callable[[tuple[int, ...]], bool]


def denoise_picture(
    picture: Picture, region: Region, before: Picture, denoisers: list[Denoiser],
    options: Options, dtype: np.dtype,
    progress: Progress = no_progress, spread: Spread | None = None, scratch: Scratch | None = None,
) -> tuple[Picture, Tally]:  # fmt: skip
    """Denoise `region` of a picture, and count the pixels that were mended there.

    `before` is that region as a picture of its own, and the result has its shape and metadata. If it is
    lazy, the result is kept in `scratch`. `spread` sends the blocks to a cluster.
    """
    shape, tallies = before.pixels.shape, []
    if not denoisers:
        return with_result(before, before.pixels.astype(dtype)), Tally()
    result: Any = np.empty(shape, dtype)
    if scratch and is_lazy(source := before.pixels):
        # The writer is likeliest to want the order in which the source was stored.
        result = Spool(scratch, shape, dtype, source.stored_order if isinstance(source, LazyView) else None)
    for window, values, tally in denoised_windows(
        picture, region, denoisers, options, dtype, progress, spread
    ):
        tallies.append(tally)
        if values.shape == shape and not isinstance(result, Spool):
            result = values.ravel().reshape(shape)  # Encoders check strides, even of axes of length one.
        else:
            result[window] = values
        del values  # The next block needs the memory.
    return with_result(before, result.pixels() if isinstance(result, Spool) else result), Tally.total(tallies)


def with_result(before: Picture, pixels: Any) -> Picture:
    """Floats in the input's units still have the input's white level."""
    is_same_type = pixels.dtype == before.pixels.dtype
    return replace(before, pixels=pixels, maximum=before.maximum if is_same_type else before.white_level)


def count_mended(picture: Picture, region: Region, denoisers: list[Denoiser], options: Options) -> Tally:
    """Return the counts that `denoise_picture` would, without denoising."""
    if not any(each.menders for each in denoisers):
        return Tally()
    menders = [replace(each, pipelines=(), low_ranks=()) for each in denoisers]
    windows = denoised_windows(picture, region, menders, options, picture.pixels.dtype, no_progress, None)
    return Tally.total([tally for *_, tally in windows])


def denoised_windows(
    picture: Picture, region: Region, denoisers: list[Denoiser], options: Options, dtype: np.dtype,
    progress: Progress, spread: Spread | None, is_wanted: IsWanted | None = None,
) -> Iterator[tuple[Window, np.ndarray, Tally]]:  # fmt: skip
    """Yield each finished block's place in `region`, its pixels and its tally.

    A block is left out if none of its frames `is_wanted`, which is asked with the frame's index.
    """
    planes = Planes.of(picture, options)
    images, count = list(planes.along_channels()), len(planes.groups)
    if len(denoisers) == 1:  # A spectrum's denoiser takes all channels at once.
        images = [(images[0][0], planes.image)]
    # A cluster runs a block on each of its threads. On this machine, all threads share one block at a time.
    threads = (options.workers or 1) if spread else options.workers
    for number, (origin, image) in enumerate(images):
        image = Denoiser.merged(denoisers).joined(image)
        work = Denoiser.merged(denoisers[number * count : (number + 1) * count]).work(image, dtype, threads)

        def report(fraction: float, done: int = number) -> None:
            progress("denoising", (done + fraction) / len(images))

        runner = partial(_run_wanted, is_wanted, origin, spread) if is_wanted else spread
        for block, (values, tally) in run_blocks(work, image, planes.region_of(region), report, runner):
            first = origin
            if block.frames:  # They fill a box, and come in a row.
                first = tuple(np.add(origin, block.frames[0]).astype(int).tolist())
                sides = np.subtract(block.frames[-1], block.frames[0]).astype(int) + 1
                values = values.reshape(*sides, *values.shape[-3:])
            yield *planes.as_pixels(values, first, block.region, region), tally
            del values  # The next block needs the memory.


def _run_wanted(
    is_wanted: IsWanted, origin: tuple[int, ...], spread: Spread | None,
    run: Callable[[Block], Any], blocks: Iterable[Block],
) -> Iterator[tuple[Block, Any]]:  # fmt: skip
    wanted = (
        each for each in blocks if any(map(is_wanted, map(tuple, np.add(origin, each.frames).tolist())))
    )
    return spread(run, wanted) if spread else ((block, run(block)) for block in wanted)


def map_noise(picture: Picture, region: Region, denoiser: Denoiser, options: Options) -> np.ndarray:
    """Map the first frame's σ in `region`, as (rows, columns, channels), thinned out to suit a page."""
    seen = Planes.of(picture, options)
    (image, _), region = next(seen.channel_groups()), seen.region_of(region)
    run, step = next(image.runs()), -(-max(region.shape) // _MAP_SIDE)
    maps = denoiser.maps[: 1 if denoiser.is_spectrum else None]
    work = MapNoiseBlock(maps, np.dtype(np.float32), options.workers)
    # Work a strip at a time, as the map at full size would take more memory than the photo.
    row = region.shape[1] * image.values.shape[-3]
    rows, strips = step * max(1, _MAP_STRIP // (step * row)), []
    for top in range(region.top, region.bottom, rows):
        strip = region._replace(top=top, bottom=min(top + rows, region.bottom))
        window = image.window(run, strip.grow(work.reach(image)))
        planes = Block((), strip, window).run(work)[0][..., ::step, ::step]
        planes = planes.reshape(planes.shape[-3:])
        strips.append(np.concatenate([planes[each.channels] for each in maps]))
    return np.moveaxis(np.concatenate(strips, axis=1), 0, -1)
