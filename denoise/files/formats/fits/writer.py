"""Writing pictures as FITS, together with all the other units of the file that they came from."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits

from denoise.files import streams
from denoise.files.axes import to_stored
from denoise.files.formats.fits import crops, roles
from denoise.files.formats.fits.axes import AXIS_TYPES
from denoise.files.formats.fits.reader import INDENT, Place
from denoise.files.formats.fits.units import EMPTY_PRIMARY, SUMS, TYPES, Unit, packed
from denoise.files.picture import Metadata, Picture
from denoise.files.quiet import ignoring_warnings
from denoise.files.scaling import Scaling

_CARD_TEXT = 72  # A card has this many characters after its keyword.
_BITPIX = {np.dtype(code): bits for bits, code in TYPES.items()}


def write(path: Path, pictures: list[Picture], quality: int | None) -> None:
    is_fpacked = path.suffix.lower() == ".fz"
    record = pictures[0].metadata.record
    with ignoring_warnings(), streams.writing(path) as file:
        for number, unit in enumerate(_units(pictures, is_fpacked, record)):
            if number == 0 and unit.is_packed:  # Only an extension can be compressed.
                file.writelines(_with_history(Unit(EMPTY_PRIMARY), record).parts())
            file.writelines(unit.parts())


def left_out(metadata: Metadata) -> list[str]:
    return metadata.gaps.beyond_first() if metadata.gaps else []


def _units(pictures: list[Picture], is_fpacked: bool, record: tuple[str, ...]) -> Iterator[Unit]:
    places: list[Place] = [picture.metadata.native for picture in pictures]
    if places[0] is None:
        for number, picture in enumerate(pictures):
            header, samples = _as_new(picture, is_first=number == 0)
            yield _image(header, samples, is_fpacked and _can_be_packed(samples), record)
        return
    denoised = {place.unit: picture for place, picture in zip(places, pictures, strict=True)}
    for number, unit in enumerate(places[0].units):
        is_packed = unit.is_packed if is_fpacked == places[0].is_fpacked else is_fpacked
        changed = _changed(unit, denoised.get(unit), places, is_packed)
        if changed is None:
            yield unit if number else _with_history(unit, record)
            continue
        header, samples = changed
        is_packed = is_packed and _can_be_packed(samples)
        if number and not is_packed:
            _as_extension(header)
        lines = record if unit in denoised or not number else ()
        yield _image(header, samples, is_packed, lines).with_cards_of(unit)


def _changed(
    unit: Unit, picture: Picture | None, places: list[Place], is_packed: bool
) -> tuple[fits.Header, np.ndarray] | None:
    """Return a unit's new header and samples, or None if it can be copied. `picture` is its result."""
    places = [picture.metadata.native] if picture else places
    # Variance and quality must stay in register with a cropped image.
    window = next(filter(None, (crops.window_in(unit, place) for place in places)), None)
    if picture:
        header, samples = _as_before(picture, places[0])
        crops.move_pattern(header, places[0])
    elif places[0].region and roles.is_distortion(unit):
        header, samples = unit.image_header(), unit.samples()
        crops.move_distortion(header, places[0])
    elif window or (unit.is_packed and not is_packed):
        header, samples = unit.image_header(), unit.samples()[window or ...]
    else:
        return None
    if window:
        crops.move_coordinates(header, window)
    return header, samples


def _can_be_packed(samples: np.ndarray) -> bool:
    """CFITSIO, and so funpack and most other programs, cannot unpack 64-bit integers."""
    return samples.dtype.kind == "f" or samples.itemsize < 8


def _image(header: fits.Header, samples: np.ndarray, is_packed: bool, record: tuple[str, ...]) -> Unit:
    for axis, side in enumerate(samples.shape[::-1], 1):
        _set(header, f"NAXIS{axis}", side)
    _add_history(header, record)
    if not is_packed:
        return Unit.of(header, samples.tobytes())
    sums = [keyword for keyword in SUMS if header.pop(keyword, None) is not None]
    unit = packed(header, samples)
    unit.header.update(dict.fromkeys(sums, "0"))
    return Unit.of(unit.header, unit.data)


def _as_before(picture: Picture, place: Place) -> tuple[fits.Header, np.ndarray]:
    header, scaling = place.unit.image_header(), place.unit.scaling
    values = to_stored(picture.pixels, place.axes)
    if values.dtype == scaling.dtype:
        return header, scaling.to_samples(values)
    for keyword in "BSCALE", "BZERO", "BLANK":
        header.remove(keyword, ignore_missing=True)
    return header, _as_samples(values, picture.metadata, header)


def _as_new(picture: Picture, *, is_first: bool) -> tuple[fits.Header, np.ndarray]:
    last = "" if picture.pixels.shape[-1] == 1 else "C" if picture.bands or picture.color == "cmyk" else "S"
    values = to_stored(picture.pixels, picture.frame_axes + "S" * bool(last) + "YX")
    header = (fits.PrimaryHDU if is_first else fits.ImageHDU)(np.zeros([1] * values.ndim, np.uint8)).header
    if not is_first:
        header["EXTNAME"] = "SCI"
    for axis, letter in enumerate((picture.frame_axes + last)[::-1], 3):
        # Three planes of no type would be read as colours.
        if letter in AXIS_TYPES or values.shape[:-2] == (3,):
            header[f"CTYPE{axis}"] = AXIS_TYPES.get(letter, "FRAME")
    return header, _as_samples(values, picture.metadata, header)


def _as_samples(values: np.ndarray, metadata: Metadata, header: fits.Header) -> np.ndarray:
    """Return the samples that store these values, and record their type and blank in the `header`."""
    size, gaps = values.itemsize, metadata.gaps
    if values.dtype.kind == "f":
        scaling = Scaling(np.dtype(">f4" if size <= 4 else ">f8"))
        values = np.where(gaps.find(values), np.nan, values) if gaps else values
    else:
        stored = np.dtype(TYPES[8 * size])
        scaling = Scaling(stored, 1, np.iinfo(values.dtype).min - np.iinfo(stored).min)
        if scaling.intercept:
            header.update(BSCALE=1, BZERO=scaling.intercept)
        if gaps and (blank := gaps.first(values.dtype)) is not None:
            header["BLANK"] = blank - scaling.intercept
    header["BITPIX"] = _BITPIX[scaling.stored]
    return scaling.to_samples(values.astype(scaling.dtype, copy=False))


def _as_extension(header: fits.Header) -> None:
    """Make an extension's header for a primary image that compression had moved to an extension."""
    if header.pop("SIMPLE", None) is not None:
        header.remove("EXTEND", ignore_missing=True)
        header.insert(0, ("XTENSION", "IMAGE"))
        header.set("PCOUNT", 0, after=f"NAXIS{header['NAXIS']}")
        header.set("GCOUNT", 1, after="PCOUNT")


def _set(header: fits.Header, keyword: str, value: int) -> None:
    if header[keyword] != value:  # An unchanged card keeps its layout.
        header[keyword] = value


def _with_history(unit: Unit, record: tuple[str, ...]) -> Unit:
    header = unit.header.copy()
    _add_history(header, record)
    return Unit.of(header, unit.data).with_cards_of(unit)


def _add_history(header: fits.Header, record: tuple[str, ...]) -> None:
    for each in record:
        for text in textwrap.wrap(each, _CARD_TEXT, subsequent_indent=INDENT, break_on_hyphens=False):
            header.add_history(text)
