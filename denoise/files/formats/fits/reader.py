"""Reading the science images of a FITS file as pictures."""

from dataclasses import dataclass, replace
from pathlib import Path

from denoise.files import streams
from denoise.files.accounting import label
from denoise.files.axes import check_axes_fit, frame_axes, from_stored
from denoise.files.errors import UnsupportedError
from denoise.files.formats.fits import roles
from denoise.files.formats.fits.axes import bayer_sites, is_bottom_up, named_axes
from denoise.files.formats.fits.checks import check_sums, check_tiles
from denoise.files.formats.fits.units import Unit, read_head, read_units
from denoise.files.options import ReadOptions
from denoise.files.picture import Metadata, Picture
from denoise.files.quiet import ignoring_warnings
from denoise.image.region import Region
from denoise.notices import Notice

INDENT = "  "  # A HISTORY card that begins with this continues the one before.


@dataclass(frozen=True)
class Place:
    """Where in its file a picture comes from."""

    units: list[Unit]
    unit: Unit
    axes: str
    is_fpacked: bool  # The file's name ends in .fz, which says that it is tile-compressed.
    region: Region | None = None  # This is set if the picture was cropped.


def read(path: Path, options: ReadOptions) -> list[Picture]:
    with ignoring_warnings():  # astropy warns of nonstandard cards, which we only copy.
        with streams.reading(path) as file:
            units, rest = read_units(file, options.check_size)
            lost = streams.trailer(file, rest)
        images = roles.science_images(units)
        if not images and any(map(roles.is_image, units)):
            raise UnsupportedError(
                "holds only planes of variance or quality; give the image that they belong to"
            )
        if not images:
            raise UnsupportedError("holds no image, only headers, tables or spectra; give a file with one")
        if options.axes and all(len(unit.shape) != len(options.axes) for unit in images):
            check_axes_fit(options.axes, images[0].shape)
        notices = *check_sums(units), *_notices(units, images)
        for unit in (unit for unit in units if unit.is_packed):
            check_tiles(unit)
        names = ("FITS headers", *["other FITS extensions"] * any(u.data and u not in images for u in units))
        metadata = Metadata(native_names=names, lost=tuple(lost), notices=notices)
        is_fpacked = path.suffix.lower() == ".fz"
        return [_picture(unit, images, units, metadata, is_fpacked, options) for unit in images]


def _picture(
    unit: Unit,
    images: list[Unit],
    units: list[Unit],
    metadata: Metadata,
    is_fpacked: bool,
    options: ReadOptions,
) -> Picture:
    given = options.axes if options.axes and len(options.axes) == len(unit.shape) else None
    axes = given or named_axes(unit, guesses_color=options.guesses_color and not options.expects_frames)
    check_axes_fit(axes, unit.shape)
    pixels, deviations = from_stored(unit.values(), axes), roles.deviations_of(unit, images, units)
    # A debayered image may still have the keyword, and `--axes` is the way to say that it is not true.
    may_be_mosaic = options.guesses_color and not given and axes.endswith("YX") and "S" not in axes
    place = Place(units, unit, axes, is_fpacked)
    return Picture.from_samples(
        pixels,
        frame_axes=frame_axes(axes),
        deviations=None if deviations is None else from_stored(deviations, axes),
        metadata=replace(
            metadata, native=place, gaps=unit.scaling.gaps, is_bottom_up=is_bottom_up(unit, units[0])
        ),
        scaling=unit.scaling.if_rounded,
        bayer_sites=bayer_sites(unit, units[0], pixels[(0,) * (pixels.ndim - 3)][..., 0])
        if may_be_mosaic
        else (),
        name=_label(unit, units) if sum(map(roles.is_image, units)) > 1 else "",
    )


def _label(unit: Unit, units: list[Unit]) -> str:
    name = label(roles.name_of(unit).encode())
    is_unique = name and sum(roles.name_of(each) == roles.name_of(unit) for each in units) == 1
    return name if is_unique else f"{name} (HDU {units.index(unit)})".strip()


def history(path: Path) -> list[bytes]:
    """Read the HISTORY lines of the first header."""
    with streams.reading(path) as file, ignoring_warnings():
        cards = Unit(read_head(file, b"")).header.get("HISTORY", [])
        return "\n".join(cards).replace("\n" + INDENT, " ").encode().splitlines()


def _notices(units: list[Unit], images: list[Unit]) -> tuple[Notice, ...]:
    left = [
        unit for unit in units if roles.is_image(unit) and not (unit in images or roles.is_companion(unit))
    ]
    names = dict.fromkeys(label(roles.name_of(unit).encode()) or "unnamed images" for unit in left)
    notice = Notice(f"copied and not denoised, as it is not the science image: {', '.join(names)}")
    return (notice,) if left else ()
