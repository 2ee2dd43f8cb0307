"""Denoising one picture of a file. Its colour and each of its separate channels get their own denoiser."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from denoise.denoiser import Denoiser
from denoise.execute.blocks import Block, Spread, run_blocks
from denoise.files.exif import PREFIX, entries
from denoise.files.negatives import sites_of
from denoise.files.orientation import is_transposed
from denoise.files.picture import COLOR_SAMPLES, Picture, RecordedNoise
from denoise.files.spool import Scratch
from denoise.fitting.groups import NOT_JOINED, fit_bands, fit_groups
from denoise.fitting.series import has_redundant_channels
from denoise.image.gaps import Gaps
from denoise.image.image import Image
from denoise.image.layout import Layout
from denoise.image.lazy import is_lazy
from denoise.image.region import Region
from denoise.mending.hints import find_hints
from denoise.mending.mender import Tally
from denoise.mending.photosites import Sites
from denoise.notices import Notice, Option, Progress, no_progress
from denoise.options import Options
from denoise.pictures.levels import NoiseLevel
from denoise.steps.finishing import DITHER_NOTICE
from denoise.work import MapNoiseBlock

_MAP_SIDE = 640  # The longer side of a noise map for a page has at most this many pixels.
_MAP_STRIP = 2**22  # The map is computed in strips of this many pixels.
_MAKE_AND_MODEL = 271, 272  # EXIF tags
_CHANNELS_SEARCHED_FOR_HINTS = 4


def channel_groups(picture: Picture, options: Options) -> Iterator[tuple[Image, slice]]:
    """Yield each group of channels that gets a denoiser, with the image that it lies in."""
    return (
        (image, group) for _, image in _images(picture, options) for group in _layout(picture, options).groups
    )


def fit_picture(
    picture: Picture, options: Options, progress: Progress, notify: Callable[[Notice], None]
) -> list[Denoiser]:
    """Fit a denoiser to each of the `channel_groups`, or none if the picture must stay as it is."""
    if picture.palette is not None:
        remedy = "to denoise it as a photo, give ", Option("sigma")
        notify(Notice("its palette looks like a map of classes, so it is unchanged; ", *remedy))
        return []
    if picture.maximum == 1:
        notify(Notice("a black-and-white image has no levels to smooth, so it is unchanged"))
        return []
    if options.destripe:
        options = replace(options, destripe=_stored_lines(picture)[options.destripe])
    bands = _as_bands(picture, options)
    if bands and (
        spectrum := fit_bands(bands, options, partial(progress, "learning"), "E" in picture.frame_axes)
    ):
        _tell(spectrum, "", picture, options, notify)
        return [spectrum]
    if options.channels == "joint" and options.strength:
        notify(NOT_JOINED)
    groups = list(channel_groups(picture, options))
    labels = [
        f"channel {number} of {len(groups)}" * (len(groups) > 1) for number in range(1, len(groups) + 1)
    ]

    def report(index: int, fraction: float) -> None:
        progress(f"learning {labels[index]}".strip(), fraction)

    denoisers = fit_groups(groups, options, report, notify, sites=_sites_to_repair(picture, options))
    for denoiser, label in zip(denoisers, labels, strict=True):
        _tell(denoiser, label, picture, options, notify)
    if (
        bands
        and options.channels == "auto"
        and options.strength
        and has_redundant_channels(bands, options.seed)
    ):
        denoisers[0] = replace(denoisers[0], could_join_channels=True)
    return denoisers


def _tell(
    denoiser: Denoiser, label: str, picture: Picture, options: Options, notify: Callable[[Notice], None]
) -> None:
    is_rounded = not (
        options.dtype or picture.is_raw or (options.depth or 0) > picture.white_level.bit_length()
    )
    notices = *denoiser.notices, *[DITHER_NOTICE] * (denoiser.needs_dither and is_rounded)
    for notice in notices if options.strength else ():
        notify(Notice(label and f"{label}: ", notice))


def mending_hints(picture: Picture, denoisers: list[Denoiser], options: Options) -> Iterator[Notice]:
    """Name the options that would mend the defects or stripes that the first channels show."""
    groups = zip(denoisers[:_CHANNELS_SEARCHED_FOR_HINTS], channel_groups(picture, options), strict=False)
    hints = {
        hint
        for denoiser, (image, _) in groups
        for each in denoiser.maps[:_CHANNELS_SEARCHED_FOR_HINTS]
        for hint in find_hints(image, each)
    }
    is_settled = options.repair is not None or options.holes or _sites_to_repair(picture, options)
    if "defects" in hints and not is_settled:
        yield Notice("there seem to be hot pixels or cosmic rays; ", Option("repair", True), " replaces them")
    for upright, stored in _stored_lines(picture).items():
        if stored in hints and not options.destripe:
            yield Notice(
                f"the {upright} seem to have offsets; ", Option("destripe", upright), " removes them"
            )


def _sites_to_repair(picture: Picture, options: Options) -> Sites:
    """Unless told otherwise, a raw file's single hot photosites are removed along with its noise."""
    return sites_of(picture) if options.repair is None and options.strength else ()


def _stored_lines(picture: Picture) -> dict[str, Any]:
    """Say whether the upright picture's rows, and its columns, are stored as rows or as columns."""
    if is_transposed(picture.metadata.orientation):
        return {"rows": "columns", "columns": "rows"}
    return {"rows": "rows", "columns": "columns"}


def noise_levels(picture: Picture, denoisers: list[Denoiser], options: Options) -> Iterator[NoiseLevel]:
    for denoiser, (image, group) in zip(denoisers, channel_groups(picture, options), strict=False):
        level = NoiseLevel.of(denoiser.noise, image, group, options.seed)
        if denoiser.is_spectrum:
            yield from (
                replace(level, noise=replace(level.noise, parts=(part,))) for part in level.noise.parts
            )
        else:
            yield level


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
    # Floats in the input's units still have the input's white level.
    maximum = before.maximum if dtype == before.pixels.dtype else before.white_level
    if not denoisers:
        return replace(before, pixels=before.pixels.astype(dtype), maximum=maximum), Tally()
    spool = scratch.new_spool(shape, dtype) if scratch and is_lazy(before.pixels) else None
    pixels = spool.pixels() if spool else np.empty(shape, dtype)
    for frames, block, planes, tally in _blocks(picture, region, denoisers, options, dtype, progress, spread):
        tallies.append(tally)
        values, (rows, columns) = np.moveaxis(planes, -3, -1), block.region.inside(region)
        if spool:
            for frame, each in zip(block.frames, values, strict=True):
                place = tuple((part.start or 0) + at for part, at in zip(frames, frame, strict=True))
                spool.write(place, rows.start, columns.start, each)
        elif block.frames:
            for frame, each in zip(block.frames, values, strict=True):
                pixels[frames][frame][rows, columns] = each
        elif values.shape == shape:
            pixels = values.ravel().reshape(shape)  # Encoders check strides, even of axes of length one.
        else:
            pixels[frames] = values
    return replace(before, pixels=pixels, maximum=maximum), Tally.total(tallies)


def count_mended(picture: Picture, region: Region, denoisers: list[Denoiser], options: Options) -> Tally:
    """Return the counts that `denoise_picture` would, without denoising."""
    if not any(each.menders for each in denoisers):
        return Tally()
    menders = [replace(each, pipelines=(), low_ranks=()) for each in denoisers]
    blocks = _blocks(picture, region, menders, options, picture.pixels.dtype, no_progress, None)
    return Tally.total([tally for *_, tally in blocks])


def _blocks(
    picture: Picture, region: Region, denoisers: list[Denoiser], options: Options, dtype: np.dtype,
    progress: Progress, spread: Spread | None,
) -> Iterator[tuple[tuple[slice, ...], Block, np.ndarray, Tally]]:  # fmt: skip
    """Yield each finished block: where its image lies in the picture, the block, its planes and its tally."""
    images, count = _images(picture, options), len(_layout(picture, options).groups)
    if denoisers[0].is_spectrum:
        images = [((slice(None),) * (picture.pixels.ndim - 3), _whole_image(picture, options))]
    # A cluster runs a block on each of its threads. On this machine, all threads share one block at a time.
    threads = (options.workers or 1) if spread else options.workers
    for number, (frames, image) in enumerate(images):
        image = Denoiser.merged(denoisers).joined(image)
        work = Denoiser.merged(denoisers[number * count : (number + 1) * count]).work(image, dtype, threads)

        def report(fraction: float, done: int = number) -> None:
            progress("denoising", (done + fraction) / len(images))

        for block, (planes, tally) in run_blocks(work, image, region, report, spread):
            yield frames, block, planes, tally


def map_noise(picture: Picture, region: Region, denoiser: Denoiser, options: Options) -> np.ndarray:
    """Map the first frame's σ in `region`, as (rows, columns, channels), thinned out to suit a page."""
    image, _ = next(channel_groups(picture, options))
    run, step = next(image.runs()), -(-max(region.shape) // _MAP_SIDE)
    work = MapNoiseBlock(denoiser.maps, np.dtype(np.float32), options.workers)
    # Work a strip at a time, as the map at full size would take more memory than the photo.
    rows, strips = step * max(1, _MAP_STRIP // (step * region.shape[1])), []
    for top in range(region.top, region.bottom, rows):
        strip = region._replace(top=top, bottom=min(top + rows, region.bottom))
        window = image.window(run, strip.grow(work.reach(image)))
        planes = Block((), strip, window).run(work)[0][..., ::step, ::step]
        planes = planes.reshape(planes.shape[-3:])
        strips.append(np.concatenate([planes[each.channels] for each in denoiser.maps]))
    return np.moveaxis(np.concatenate(strips, axis=1), 0, -1)


def _layout(picture: Picture, options: Options) -> Layout:
    if picture.color == "mosaic":
        return Layout(-1, 4, (slice(0, 4),), is_mosaic=True)
    samples = picture.pixels.shape[-1]
    could_be_rgb = samples >= 3 and picture.alpha not in (0, 1, 2)
    rgb = picture.color == "rgb" if options.channels == "auto" else options.channels == "rgb" and could_be_rgb
    return Layout.split(-1, samples, rgb=rgb, alpha=picture.alpha)


def _images(picture: Picture, options: Options) -> list[tuple[tuple[slice, ...], Image]]:
    """Return the frames as one image, or as one for each step along a "C" axis, with where each lies."""
    axis, whole, images = picture.frame_axes.find("C"), _whole_image(picture, options), []
    for step in range(picture.pixels.shape[axis] if axis >= 0 else 1):
        frames = tuple(
            slice(step, step + 1) if at == axis else slice(None) for at in range(picture.pixels.ndim - 3)
        )
        arrays: dict[str, Any] = {name: array[frames] for name, array in whole.arrays.items()}
        images.append((frames, replace(whole, **arrays)))
    return images


def _whole_image(picture: Picture, options: Options) -> Image:
    gaps, axes = picture.metadata.gaps, picture.frame_axes
    is_declared = any(each is not None for each in (options.sigma, options.noise, options.gain))
    return _layout(picture, options).image(
        picture.pixels,
        None if picture.holes is None else ~picture.holes,
        None if is_declared else picture.deviations,
        gaps=gaps if options.nodata is None else (gaps or Gaps()).with_value(options.nodata),
        value_range=picture.value_range,
        premultiplied=COLOR_SAMPLES[picture.color] if picture.premultiplied else 0,
        depth_axis=axes.index("Z") if "Z" in axes else None,
        is_photo=picture.is_raw or _names_a_camera(picture.metadata.exif),
        recorded_line=_recorded_line(picture.recorded_noise),
    )


def _as_bands(picture: Picture, options: Options) -> Image | None:
    """The whole picture with its series along the axis that might hold the bands of a spectrum, if
    it has one."""
    image, axes, samples = _whole_image(picture, options), picture.frame_axes, picture.pixels.shape[-1]
    if samples > 1:
        return (
            replace(image, series_axis=len(axes))
            if len(_layout(picture, options).groups) == samples and "C" not in axes
            else None
        )
    # Files seldom name the axis of a plain stack of bands, or they call any stack a volume.
    letters = "EC" + axes * (options.channels == "joint" and len(axes) == 1)
    axis = next((axes.index(letter) for letter in letters if letter in axes), None)
    if axis is None or ("C" in axes and axes[axis] != "C" and image.frame_shape[axes.index("C")] > 1):
        return None
    return replace(image, series_axis=axis, depth_axis=None if image.depth_axis == axis else image.depth_axis)


def _names_a_camera(exif: bytes | None) -> bool:
    return any(tag in _MAKE_AND_MODEL for tag, _ in entries((exif or b"").removeprefix(PREFIX)))


def _recorded_line(recorded: RecordedNoise | None) -> tuple[float, float | None, float] | None:
    if recorded is None or not (read_noise := recorded.masked_read_noise or recorded.read_noise):
        return None
    return (
        recorded.offset,
        float(np.mean(recorded.gain)) if recorded.gain else None,
        float(np.mean(read_noise)),
    )
