"""Pixels that wait on disk, because they are made in one order and needed in another."""

import math
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from denoise.files.errors import FileError, reason
from denoise.files.windows import DiskArray, Window, contiguous_runs, pieces_of, read_window
from denoise.image.lazy import load
from denoise.notices import Option

_CHUNK_ROWS, _CHUNK_ROW_BYTES = 256, 2**16  # A spool is read back in chunks of at most 16 MB.


class Spool(DiskArray):
    """Uncompressed pixels, (*frames, height, width, samples), that are stored with their axes in `order`."""

    def __init__(
        self, scratch: "Scratch", shape: tuple[int, ...], dtype: np.dtype, order: Sequence[int] | None = None
    ) -> None:
        self._order = list(order or range(len(shape)))
        self.shape, self.dtype = self._as_stored(shape), dtype
        columns = max(1, _CHUNK_ROW_BYTES // (shape[-1] * dtype.itemsize))
        self.chunks = self._as_stored((*[1] * (len(shape) - 3), _CHUNK_ROWS, columns, shape[-1]))
        self._file, self._lock = scratch.file, scratch.lock
        self._start = scratch.reserve(math.prod(shape) * dtype.itemsize)

    def __setitem__(self, window: Window, values: np.ndarray) -> None:
        starts, length = contiguous_runs(self.shape, self._as_stored(window))
        runs = np.ascontiguousarray(values.transpose(self._order), self.dtype).reshape(-1, length)
        with self._lock:
            for start, run in zip(starts.tolist(), runs.view(np.uint8), strict=True):
                self._file.seek(self._start + start * self.dtype.itemsize)
                self._file.write(run.data)

    def copy_from(self, pixels: Any, place: Window = (), threads: int | None = 1) -> None:
        """Store lazy or plain pixels piece by piece. `place` selects one step of any further first axes."""
        for piece in pieces_of(pixels):
            self[*place, *piece] = load(pixels[piece], threads)[*[None] * len(place)]

    def read(self, window: Window) -> np.ndarray:
        with self._lock:
            return read_window(self._file, self._start, self.shape, self.dtype, window)

    def pixels(self) -> Any:
        """Return what is written, as a lazy array."""
        return self.lazy().transpose(np.argsort(self._order).tolist())

    def _as_stored(self, entries: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(entries[axis] for axis in self._order)


def planar_order(ndim: int) -> list[int]:
    """Return the order of a picture's axes in which each sample has a plane of its own."""
    return [*range(ndim - 3), ndim - 1, ndim - 3, ndim - 2]


class Scratch:
    """One file for all spools of an output, which may have more pages than a process can open files."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.lock, self._end = file, threading.Lock(), 0

    def reserve(self, size: int) -> int:
        """Return where a new part of `size` bytes starts."""
        self._end += size
        return self._end - size


@contextmanager
def scratch_beside(target: Path, size: int, spare: int = 0) -> Iterator[Scratch]:
    """Make room on the disk of `target`, in a nameless file that ends with the process.

    `size` is that of the results in bytes, and `spare` that of anything else which is to wait there.
    """
    folder = Path(os.path.realpath(target)).parent
    # The output is written while the scratch file still stands, and denoised pixels may compress little.
    needed, free = 2 * size + spare, shutil.disk_usage(folder).free
    if needed > free:
        room = f"needs up to {needed / 1e9:,.1f} GB with its working space, and {free / 1e9:,.1f} GB are free"
        raise FileError(target, f"{room}; choose another disk with ", Option("output"))
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".denoise-") as file:
            yield Scratch(file)
    except OSError as error:
        problem = f"cannot be written ({reason(error)}); choose a disk with free space"
        raise FileError(target, problem) from error
