"""Keeping a cropped FITS image's coordinates, colours and companion planes true."""

import re
from dataclasses import replace

from astropy.io import fits

from denoise.files.formats.fits import roles
from denoise.files.formats.fits.axes import bayer_pattern, is_bottom_up
from denoise.files.formats.fits.reader import Place
from denoise.files.formats.fits.units import Unit
from denoise.files.windows import Window
from denoise.image.region import Region

_SECTIONS = "DATASEC", "TRIMSEC", "BIASSEC", "CCDSEC", "DETSEC", "AMPSEC"
# Any of these keywords declares world coordinates. The group is the letter of an alternative set.
_WORLD = re.compile(r"(?:CTYPE|CRVAL|CRPIX|CDELT|CD\d_|PC\d_)\d([A-Z]?)")


def moved(place: Place, region: Region) -> tuple[Place, list[str]]:
    """Note a crop, so that the writer can keep its pixels' sky coordinates."""
    names = [f"keyword {keyword}" for keyword in _SECTIONS if keyword in place.unit.header]
    return replace(place, region=region), names


def window_in(unit: Unit, place: Place) -> Window | None:
    """Return the crop's part of a unit that has the image's rows and columns, whatever its other axes."""
    if place.region is None or roles.is_distortion(unit):
        return None
    parts = dict(zip("YX", place.region.slices, strict=True))
    window = [parts.get(letter, slice(None)) for letter in place.axes]
    sides = [side for side, letter in zip(place.unit.shape, place.axes, strict=True) if letter in parts]
    if len(unit.shape) == 2 and list(unit.shape) == sides:
        return tuple(parts[letter] for letter in place.axes if letter in parts)
    cut = [axis - len(window) for axis, letter in enumerate(place.axes) if letter in parts]
    if len(unit.shape) < -cut[0] or [unit.shape[axis] for axis in cut] != sides:
        return None
    return tuple(window[axis] if axis in cut else slice(None) for axis in range(-len(unit.shape), 0))


def move_coordinates(header: fits.Header, window: Window) -> None:
    sets = {found[1] for keyword in header if (found := _WORLD.fullmatch(keyword))}
    for axis, part in enumerate(window[::-1], 1):
        if not part.start:
            continue
        # An absent reference pixel counts as 0, and so does IRAF's offset beside its matrix.
        keywords = [f"CRPIX{axis}{letter}" for letter in sorted(sets)]
        keywords += [f"LTV{axis}"] * (f"LTV{axis}" in header or f"LTM{axis}_{axis}" in header)
        for keyword in keywords:
            header[keyword] = header.get(keyword, 0.0) - part.start
        if f"CNPIX{axis}" in header:  # This is the corner's place on a scanned plate.
            header[f"CNPIX{axis}"] += part.start
    for keyword in _SECTIONS:
        header.remove(keyword, ignore_missing=True)


def move_pattern(header: fits.Header, place: Place) -> None:
    """Restate the Bayer pattern for the crop's corner. Under ROWORDER it counts from the top, as in Siril."""
    first, region = place.units[0], place.region
    if region and (pattern := bayer_pattern(place.unit, first)):
        down = place.unit.shape[-2] - region.bottom if is_bottom_up(place.unit, first) else region.top
        shift = down % 2 * 2 + region.left % 2
        header["BAYERPAT"] = "".join(pattern[site ^ shift] for site in range(4))


def move_distortion(header: fits.Header, place: Place) -> None:
    """A table of distortions gives as its reference the image's pixel at which it starts."""
    assert place.region
    for axis, start in enumerate((place.region.left, place.region.top)[: header["NAXIS"]], 1):
        header[f"CRVAL{axis}"] = header.get(f"CRVAL{axis}", 0.0) - start
