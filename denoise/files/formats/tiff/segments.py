"""Reading windows of a TIFF stack, from only the strips or tiles that they touch."""

import itertools
import math
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from tifffile import TiffPage

from denoise.files.errors import FileError, reason, undecodable
from denoise.files.formats.tiff.gdal import fill_of
from denoise.files.formats.tiff.pages import Stack, open_tiff
from denoise.files.windows import DiskArray, Window, read_window, shape_of

_LARGEST_SEGMENT = 2**25  # A compressed strip or tile is decoded whole, so it may have this many bytes.
_CHUNK_SIDE = 512


def has_windows(stack: Stack) -> bool:
    """Whether a window of the stack can be read without the rest."""
    page = stack.pages[0]
    fits = stack.shape[-page.ndim :] == page.shape and page.imagedepth == 1 and page.bitspersample != 1
    return fits and all(
        _has_plain_rows(each) or math.prod(each.chunks) * page.dtype.itemsize <= _LARGEST_SEGMENT
        for each in stack.pages
    )


def lazy_stack(path: Path, stack: Stack) -> Any:
    page = stack.pages[0]
    if _is_plain_array(page) and page.dataoffsets[0] + page.nbytes > path.stat().st_size:
        raise ValueError("pixel data is missing")
    return _TiffWindows(path, stack).lazy()


def _chunks(page: Any, ndim: int) -> tuple[int, ...]:
    """Return a shape of whole strips or tiles."""
    samples = page.shape[-1:] if page.axes.endswith("S") else ()
    side = max(1, _CHUNK_SIDE // math.isqrt(max(samples, default=1) // 4 + 1))
    rows, columns = (1, 1) if _has_plain_rows(page) else _segment_size(page)
    columns *= max(1, side // columns)
    rows *= max(1, min(side, 4 * side**2 // columns) // rows)
    return *[1] * (ndim - 2 - len(samples)), rows, columns, *samples


def _is_plain_array(page: Any) -> bool:
    """Whether all of the page's values lie in one run. Its strips' own byte counts may then be wrong."""
    return _has_plain_rows(page) and page.is_contiguous


def _has_plain_rows(page: Any) -> bool:
    """Whether the page's strips hold uncompressed rows of whole bytes."""
    whole_bytes = page.bitspersample == 8 * page.dtype.itemsize
    return whole_bytes and not page.is_tiled and page.compression == page.predictor == page.fillorder == 1


def _segment_size(page: Any) -> tuple[int, int]:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


class _TiffWindows(DiskArray):
    """A stack on disk. It holds no open file, so that another process can read through a copy of it."""

    def __init__(self, path: Path, stack: Stack) -> None:
        page, series = stack.pages[0], None if stack.is_read_by_pages else stack.series
        self.shape, self.dtype, self.chunks = stack.shape, page.dtype, _chunks(page, len(stack.shape))
        self._name, self._path = str(path), path.resolve()
        self._stamp = _stamp(self._path)
        self._planes = page.shaped[0]
        self._has_samples = page.axes.endswith("S")
        # ImageJ's largest files have one directory, and the further frames simply follow the first.
        self._frame_bytes = page.nbytes if series is not None and series.dataoffset is not None else 0
        pages = stack.pages if series is None or self._frame_bytes else series
        self._directories = np.array([each.offset for each in pages], np.int64)
        self._page_shape, self._stored = page.shape, page.dtype.newbyteorder(page.parent.byteorder)
        # Plain pages are read without their directories, which take longer to parse than a small page does.
        self.is_compressed = not all(map(_is_plain_array, stack.pages))
        if self._frame_bytes:
            self._starts = page.dataoffsets[0] + page.nbytes * np.arange(stack.nbytes // page.nbytes)
        else:
            self._starts = np.array([each.dataoffsets[0] for each in pages], np.int64)

    def read(self, window: Window) -> np.ndarray:
        try:
            with self._path.open("rb") as file:
                if _stamp(self._path) != self._stamp:
                    raise FileError(
                        self._name, "changed while it was being read; run again when it is complete"
                    )
                return (self._decode if self.is_compressed else self._read_plain)(file, window)
        except (FileError, MemoryError):
            raise
        except OSError as error:
            problem = (
                f"cannot be read ({reason(error)}); keep it at {self._path} on every machine that works on it"
            )
            raise FileError(self._name, problem) from None
        except Exception as error:  # On damaged data, decoders raise nearly every kind of exception.
            raise undecodable(self._name, "TIFF", error) from None

    def _read_plain(self, file: IO[bytes], window: Window) -> np.ndarray:
        out, leading = np.empty(shape_of(window), self.dtype), len(self.shape) - len(self._page_shape)
        starts = self._starts.reshape(self.shape[:leading])[*window[:leading], ...]
        for place, start in np.ndenumerate(starts):
            out[place] = read_window(file, int(start), self._page_shape, self._stored, window[leading:])
        return out

    def _decode(self, file: IO[bytes], window: Window) -> np.ndarray:
        *leading, rows, columns = window[:-1] if self._has_samples else window
        samples: Any = window[-1] if self._has_samples else 0
        out = np.empty(shape_of(window), self.dtype)
        for place in np.ndindex(out.shape[: len(leading)]):
            index = [part.start + step for part, step in zip(leading, place, strict=True)]
            flat = int(np.ravel_multi_index(index, self.shape[: len(leading)])) if leading else 0
            frame, plane = divmod(flat, self._planes)
            page = _page(self._path, self._stamp, int(self._directories[0 if self._frame_bytes else frame]))
            pixels = _read_plane(file, page, plane, rows, columns, frame * self._frame_bytes)
            out[place] = pixels[:, :, samples]
        return out


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


@lru_cache(maxsize=4)
def _page(path: Path, stamp: tuple[int, int], offset: int) -> Any:
    """Parse a page, which may list very many tiles. `stamp` keeps the cache from serving a changed file."""
    with open_tiff(path) as file:
        file.filehandle.seek(offset)
        page = TiffPage(file, index=0)
        page.nodata = fill_of(page)
        page.decode  # noqa: B018 - tifffile builds this on first use, and needs the open file for it.
        return page


def _read_plane(
    file: IO[bytes], page: Any, plane: int, rows: slice, columns: slice, shift: int
) -> np.ndarray:
    """Read (rows, columns, samples) from one plane, whose data lies `shift` bytes after the page's own."""
    height, width, samples = page.shaped[2:]
    tall, wide = _segment_size(page)
    if _is_plain_array(page):
        tall, counts = height, [page.nbytes // page.shaped[0]] * page.shaped[0]
        offsets = [page.dataoffsets[0] + index * count for index, count in enumerate(counts)]
    else:
        offsets, counts = page.dataoffsets, page.databytecounts
    dtype = page.dtype.newbyteorder(page.parent.byteorder)
    out = np.empty((rows.stop - rows.start, columns.stop - columns.start, samples), dtype)
    down, across = -(-height // tall), -(-width // wide)
    tops = range(rows.start // tall * tall, rows.stop, tall)
    lefts = range(columns.start // wide * wide, columns.stop, wide)
    for top, left in itertools.product(tops, lefts):
        index = (plane * down + top // tall) * across + left // wide
        row, column = max(top, rows.start), max(left, columns.start)
        part = out[
            row - rows.start : top + tall - rows.start, column - columns.start : left + wide - columns.start
        ]
        if not (offsets[index] and counts[index]):
            part[:] = page.nodata
        elif _has_plain_rows(page):
            inside = slice(row - top, row - top + len(part)), columns, slice(0, samples)
            part[:] = read_window(file, offsets[index] + shift, (tall, width, samples), dtype, inside)
        else:
            file.seek(offsets[index] + shift)
            data = file.read(counts[index])
            segment = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0][0]
            part[:] = segment[row - top :, column - left :][: part.shape[0], : part.shape[1]]
    return out
