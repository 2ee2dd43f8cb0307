"""Pixels that stay on disk and are read a window at a time, through Dask."""

import math
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from denoise.files.errors import FileError, reason

LARGE = 2**27
"""Files with more bytes of pixels than this are worked through tile by tile."""

Window = tuple[slice, ...]


def is_lazy(pixels: Any) -> bool:
    return hasattr(pixels, "__dask_graph__")


def as_lazy(source: Any, chunks: tuple[int, ...]) -> Any:
    """A Dask array over anything that has a shape and a dtype and can be sliced."""
    import dask.array as da

    meta = np.empty((0,) * len(source.shape), source.dtype)
    return da.from_array(source, chunks, name=False, fancy=False, meta=meta, inline_array=True)


def load(pixels: Any, threads: int | None = 1) -> np.ndarray:
    """Read lazy pixels in this process, also where it is a cluster's worker."""
    if not is_lazy(pixels):
        return pixels
    # Each thread holds a chunk, and a few decode faster than any number of cores can denoise.
    threads = min(threads or os.cpu_count() or 1, 4)
    return pixels.compute(scheduler="threads" if threads > 1 else "synchronous", num_workers=threads)


class Slices:
    """An array on disk. Subclasses read windows; this turns Dask's indexes into them."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        index = (*index, *[slice(None)] * (self.ndim - len(index)))
        picks = [range(length)[entry] for length, entry in zip(self.shape, index, strict=True)]
        runs = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        shape = [len(pick) for pick in picks if isinstance(pick, range)]
        if not all(runs):
            return np.empty(shape, self.dtype)
        window = tuple(slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs)
        return self.read(window)[*(slice(None, None, run.step) for run in runs)].reshape(shape)

    def read(self, window: Window) -> np.ndarray:
        raise NotImplementedError


def read_rows(file: IO[bytes], start: int, pitch: int, out: np.ndarray) -> None:
    """Fill the rows of `out` from places `pitch` bytes apart. A memory map would count as memory in use."""
    for number, row in enumerate(out):
        file.seek(start + number * pitch)
        if file.readinto(row.reshape(-1).view(np.uint8)) != row.nbytes:  # type: ignore[attr-defined]
            raise ValueError("pixel data is missing")


class Spool(Slices):
    """Uncompressed pixels, (*frames, height, width, samples), written in any order and read in any other."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype, self._file, self._lock = shape, dtype, file, threading.Lock()
        self._pitch = math.prod(shape[-2:]) * dtype.itemsize

    def write(self, frame: tuple[int, ...], top: int, left: int, block: np.ndarray) -> None:
        start = self._position(frame, top, left)
        with self._lock:
            for number, row in enumerate(block):
                self._file.seek(start + number * self._pitch)
                self._file.write(row.astype(self.dtype, copy=False).tobytes())

    def read(self, window: Window) -> np.ndarray:
        *frames, rows, columns, samples = window
        out = np.empty([part.stop - part.start for part in window[:-1]] + [self.shape[-1]], self.dtype)
        with self._lock:
            for place in np.ndindex(out.shape[:-3]):
                frame = tuple(part.start + step for part, step in zip(frames, place, strict=True))
                read_rows(
                    self._file, self._position(frame, rows.start, columns.start), self._pitch, out[place]
                )
        return out[..., samples]

    def pixels(self) -> Any:
        """What was written, as a lazy array."""
        *frames, _, width, samples = self.shape
        columns = max(1, min(width, 2**16 // (samples * self.dtype.itemsize)))
        return as_lazy(self, (*[1] * len(frames), 256, columns, samples))

    def _position(self, frame: tuple[int, ...], row: int, column: int) -> int:
        return int(np.ravel_multi_index((*frame, row, column, 0), self.shape)) * self.dtype.itemsize


@contextmanager
def spool_beside(target: Path, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[Spool]:
    """A spool on the disk of `target`. It has no name, so it cannot outlast the process."""
    folder = Path(os.path.realpath(target)).parent
    needed, free = math.prod(shape) * dtype.itemsize, shutil.disk_usage(folder).free
    if needed > free:
        room = f"needs {needed / 1e9:,.1f} GB of working space beside it, and {free / 1e9:,.1f} GB are free"
        raise FileError(target, f"{room}; choose another disk with -o")
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".denoise-") as file:
            yield Spool(file, shape, dtype)
    except OSError as error:
        raise FileError(
            target, f"cannot be written ({reason(error)}); choose a disk with free space"
        ) from error
