"""A FITS file's header-and-data units (HDUs), as bytes.

astropy's own writer mends headers, rescales data and quantises floats anew. So astropy is used only to parse
cards, compress tiles and compute checksums, and a unit that is not denoised is copied byte for byte.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy.io import fits

from denoise.files.scaling import Scaling
from denoise.files.streams import read_exactly

BLOCK = 2880  # Headers and data are padded to blocks of this many bytes. A card has 80.
TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}  # The keys are BITPIX.
SUMS = "CHECKSUM", "DATASUM"
EMPTY_PRIMARY = fits.PrimaryHDU().header.tostring().encode()
_MOST_BLOCKS = 4096  # A longer header is taken to have lost its END card.
_CARD = re.compile(rb".{80}", re.DOTALL)
_END = re.compile(rb"(?:.{80})*?END[ \0]{5}", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Unit:
    head: bytes
    data: bytes = b""  # The padding is left off.

    @classmethod
    def of(cls, header: fits.Header, data: bytes) -> "Unit":
        """Build a unit, and update its checksums if the header has any."""
        unit = cls(header.tostring().encode(), data)
        if not any(keyword in header for keyword in SUMS):
            return unit
        hdu = unit._opened(disable_image_compression=True)
        # A fixed comment replaces astropy's time stamp, so that equal pixels give equal files.
        if "CHECKSUM" in header:
            hdu.add_checksum("checksum")
        else:
            hdu.add_datasum("checksum")
        return cls(hdu.header.tostring().encode(), data)

    @cached_property
    def header(self) -> fits.Header:
        """The stored header. For a compressed image, that is the header of the table which holds it."""
        return _parsed(self.head)

    def with_cards_of(self, source: "Unit") -> "Unit":
        """Restore the cards of `source` that astropy mended, unless that would break a checksum."""
        if "CHECKSUM" in self.header:
            return self
        # A long text's cards make sense only together.
        cards = [
            card for card in _CARD.findall(source.head) if not re.match(rb"END[ \0]|CONTINUE|[ \0]*$", card)
        ]
        mended = {_parsed(card).tostring()[:80].encode(): card for card in cards}
        return Unit(_CARD.sub(lambda card: mended.get(card[0], card[0]), self.head), self.data)

    def get(self, keyword: str, default: Any = "") -> Any:
        try:
            value = self.header.get(keyword)
        except fits.VerifyError:  # Some cameras write cards that cannot be parsed.
            return default
        return default if value is None else value

    @property
    def is_packed(self) -> bool:
        return self.get("XTENSION") == "BINTABLE" and self.get("ZIMAGE") is True

    @property
    def is_primary(self) -> bool:
        """Whether it is the file's first unit, or was before compression."""
        return "SIMPLE" in self.header or "ZSIMPLE" in self.header

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of its image, slowest axis first. It is empty for a table."""
        if not self.is_packed and (self.get("XTENSION", "IMAGE") != "IMAGE" or self.get("GROUPS") is True):
            return ()
        return self._sides("ZNAXIS" if self.is_packed else "NAXIS")

    @property
    def data_size(self) -> int:
        sides = self._sides("NAXIS")
        count = math.prod(sides[:-1] if self.get("GROUPS") is True else sides) if sides else 0
        return abs(self.header["BITPIX"]) // 8 * self.get("GCOUNT", 1) * (self.get("PCOUNT", 0) + count)

    @property
    def scaling(self) -> Scaling:
        stored = np.dtype(TYPES[self.header["ZBITPIX" if self.is_packed else "BITPIX"]])
        blank = self.get("BLANK", self.get("ZBLANK"))
        is_blank = stored.kind != "f" and isinstance(blank, int)
        return Scaling(stored, self.get("BSCALE", 1), self.get("BZERO", 0), blank if is_blank else None)

    def image_header(self) -> fits.Header:
        """Return a copy of its image's header, fit for an uncompressed unit in the same place."""
        if not self.is_packed:
            return self.header.copy()
        header = self._opened().header.copy()
        header.update({keyword: "0" for keyword in SUMS if keyword in self.header})
        if self.scaling.blank is not None:
            header["BLANK"] = self.scaling.blank
        return header

    def columns(self) -> Any:
        """Return the columns of the table that holds a compressed image."""
        return self._opened(disable_image_compression=True).columns

    def samples(self) -> np.ndarray:
        if self.is_packed:
            return self._opened().section[...].astype(self.scaling.stored)
        return np.frombuffer(self.data, self.scaling.stored, math.prod(self.shape)).reshape(self.shape)

    def values(self) -> np.ndarray:
        return self.scaling.to_values(self.samples())

    def parts(self) -> tuple[bytes, bytes, bytes]:
        return (
            self.head,
            self.data,
            (b" " if self.get("XTENSION") == "TABLE" else b"\0") * (-len(self.data) % BLOCK),
        )

    def _opened(self, **options: bool) -> Any:
        is_first = "SIMPLE" in self.header
        file = io.BytesIO(b"".join([b"" if is_first else EMPTY_PRIMARY, *self.parts()]))
        return fits.open(file, do_not_scale_image_data=True, **options)[0 if is_first else 1]

    def _sides(self, keyword: str) -> tuple[int, ...]:
        sides = tuple(self.header[f"{keyword}{axis}"] for axis in range(self.header[keyword], 0, -1))
        if not all(isinstance(side, int) and side >= 0 for side in sides):
            raise ValueError(f"its header gives the shape {sides}")
        return sides


def _parsed(cards: bytes) -> fits.Header:
    return fits.Header.fromstring(re.sub(rb"[^ -~]", b"?", cards.replace(b"\0", b" ")).decode())


def read_head(file: Any, start: bytes) -> bytes:
    """Read a header, of which the bytes `start` have been read already."""
    blocks = [start + read_exactly(file, BLOCK - len(start))]
    while not _END.match(blocks[-1]):
        if len(blocks) == _MOST_BLOCKS:
            raise ValueError("its header has no end")
        blocks.append(read_exactly(file, BLOCK))
    return b"".join(blocks)


def read_units(file: Any, check_size: Callable[[float], None]) -> tuple[list[Unit], bytes]:
    """Return all units, and the first bytes after them.

    Before each unit's data is read, `check_size` is called with the number of pixels up to its end.
    """
    units, pixels = list[Unit](), 0.0
    while (start := file.read(8)) and (not units or b"XTENSION".startswith(start)):
        unit = Unit(read_head(file, start))
        # Four bytes of a table count as a pixel. So does each byte of a header, since parsing is slow.
        pixels += max(math.prod(unit.shape), unit.data_size / (8 if unit.shape else 4)) + len(unit.head)
        check_size(pixels)
        units.append(Unit(unit.head, read_exactly(file, unit.data_size)))
        file.read(-unit.data_size % BLOCK)  # Many programs leave out the last padding.
    return units, start


def packed(header: fits.Header, samples: np.ndarray) -> Unit:
    """Compress an image in tiles. Floats are not quantised, as that would add noise again."""
    method = "RICE_1" if samples.dtype.kind != "f" else "GZIP_2"
    hdu = fits.CompImageHDU(
        samples, header, compression_type=method, quantize_level=0, do_not_scale_image_data=True
    )
    for keyword in "BSCALE", "BZERO":  # astropy drops them when it is given data.
        if keyword in header:
            hdu.header.insert(header.index(keyword), header.cards[keyword])
    file = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(file, output_verify="ignore", checksum=False)
    file.seek(0)
    return read_units(file, lambda _: None)[0][1]
