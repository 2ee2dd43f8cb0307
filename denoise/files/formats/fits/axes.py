"""What the axes and the pixels of a FITS image mean, by the standard and by amateurs' conventions."""

import re

import numpy as np

from denoise.files.formats.fits.units import Unit
from denoise.files.picture import BayerSites

AXIS_TYPES = {"Z": "Z", "T": "TIME", "C": "CHANNEL", "E": "SPECTRAL", "S": "RGB"}
"""The CTYPE that is written for each letter. Nothing says in which unit another format's spectrum runs."""
_LETTERS = {name: letter for letter, name in AXIS_TYPES.items()} | {"DEPTH": "Z", "STOKES": "C", "RGBA": "S"}
_LETTERS |= dict.fromkeys(["UTC", "TAI", "TT", "TDB", "MJD"], "T")
# The standard has the first ten. The others come from older and from careless programs.
_SPECTRAL = "FREQ|ENER|WAVN|VRAD|WAVE|VOPT|ZOPT|AWAV|VELO|BETA|FELO|VLSR|LAMBDA"
_CELESTIAL = "RA|DEC|.LON|.LAT|..LN|..LT"
_CLEARLY_CLOSER = 0.7  # Two planes are the greens if they differ this much less than the other two.
_MOST_CELLS = 512  # So many cells along each side are compared.


def named_axes(unit: Unit, *, guesses_color: bool) -> str:
    """An axis of an unknown type is a plain run of frames."""
    types = [
        str(unit.get(f"CTYPE{number}")).upper().partition("-")[0] for number in range(len(unit.shape), 0, -1)
    ]
    if guesses_color and unit.shape[:-2] == (3,) and not types[0].strip():
        return "SYX"
    is_sky = [bool(re.fullmatch(_CELESTIAL, each)) for each in types]
    if len(types) == 3 and is_sky[0] and sum(is_sky) == 2 and re.match(_SPECTRAL, types[is_sky.index(False)]):
        return "YXE" if is_sky[1] else "YEX"
    axes = "YX"
    for name, side in zip(types[-3::-1], unit.shape[-3::-1], strict=True):
        letter = "E" if re.match(_SPECTRAL, name) else _LETTERS.get(name, "Q")
        axes = ("Q" if letter in axes or (letter == "S" and side > 4) else letter) + axes
    return axes


def is_bottom_up(unit: Unit, first: Unit) -> bool:
    """Siril stored its images so before there was a keyword to say it."""
    order, program = (str(unit.get(name, first.get(name))).upper() for name in ("ROWORDER", "PROGRAM"))
    return order == "BOTTOM-UP" or (not order and program.startswith("SIRIL"))


def bayer_pattern(unit: Unit, first: Unit) -> str:
    """Return the colours of a Bayer cell in reading order, or nothing. The first header may state them."""
    pattern = str(unit.get("BAYERPAT", first.get("BAYERPAT"))).strip().upper()
    return pattern if pattern in ("RGGB", "BGGR", "GRBG", "GBRG") else ""


def bayer_sites(unit: Unit, first: Unit, frame: np.ndarray) -> BayerSites:
    """Find the colours of an image's first `frame`, if it is a mosaic.

    Programs disagree on whether the pattern counts from the top or from the first stored row. Denoising
    treats red and blue alike, so only the greens must be found, and the pixels show those where it matters.
    """
    if not (pattern := bayer_pattern(unit, first)) or min(frame.shape) < 2:
        return ()
    offsets = (unit.get(name, first.get(name, 0)) for name in ("YBAYROFF", "XBAYROFF"))
    down, across = (int(each) if isinstance(each, int | float) else 0 for each in offsets)
    down += is_bottom_up(unit, first) * (len(frame) - 1)
    row, column = divmod(pattern.index("R"), 2)
    row, column = (row + down) % 2, (column + across) % 2
    steps = (2 * (side // 2 // _MOST_CELLS + 1) for side in frame.shape)
    rows, columns = (np.arange(0, side - 1, step) for side, step in zip(frame.shape, steps, strict=True))

    def difference(row: int) -> float:
        """Compare the planes that would be the greens if red lay in this row."""
        one, other = (
            frame[np.ix_(rows + row, columns + 1 - column)],
            frame[np.ix_(rows + 1 - row, columns + column)],
        )
        return float(np.nanmean(np.abs(one.astype(float) - other)))

    if difference(1 - row) < _CLEARLY_CLOSER * difference(row):
        row = 1 - row
    return (row, column), (row, 1 - column), (1 - row, 1 - column), (1 - row, column)
