"""Pixels that stay on disk and are read a window at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from denoise.image.lazy import is_lazy

LARGE = 2**27
"""Files with more bytes of pixels than this are worked through tile by tile."""
_PIECE_BYTES, _SPAN_BYTES = 2**25, 2**21
_WIDEST_GAP = 2**13  # Reading this many bytes between two rows costs less than a further call to the system.

Window = tuple[slice, ...]


class DiskArray:
    """An array on disk, which subclasses read by windows."""

    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]
    """The shape of the parts that are best read whole."""
    is_compressed = False

    def read(self, window: Window) -> np.ndarray:
        raise NotImplementedError

    def lazy(self) -> Any:
        return LazyView(self, whole(self.shape), tuple(range(len(self.shape))))


@dataclass(frozen=True, eq=False)
class LazyView:
    """A window of a `DiskArray` with its axes in any order. It stands in for a Dask array.

    Dask would list a task for every chunk of the file each time a window is taken, and read whole chunks.
    So slicing and transposing are done here, and only other operations are handed to Dask.
    """

    source: DiskArray
    window: Window
    axes: tuple[int | None, ...]
    """For each axis, the source's axis that it runs along, or None for an added one of length 1."""

    @property
    def shape(self) -> tuple[int, ...]:
        sides = shape_of(self.window)
        return tuple(1 if axis is None else sides[axis] for axis in self.axes)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def stored_order(self) -> list[int]:
        """Its axes, from the one that runs slowest on disk to the fastest."""
        return np.argsort([-1 if axis is None else axis for axis in self.axes], kind="stable").tolist()

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return tuple(1 if axis is None else self.source.chunks[axis] for axis in self.axes)

    def transpose(self, order: Sequence[int]) -> "LazyView":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        window, axes, old = list(self.window), list[int | None](), iter(self.axes)
        for entry in _spelled_out(index, self.ndim):
            if entry is None:
                axes.append(None)
                continue
            if not isinstance(entry, slice | int | np.integer):
                return self.as_dask()[index]
            axis = next(old)
            picked = (range(1) if axis is None else range(window[axis].start, window[axis].stop))[entry]
            if isinstance(picked, int):
                picked = range(picked, picked + 1)
            elif picked and picked.step == 1:
                axes.append(axis)
            else:
                return self.as_dask()[index]
            if axis is not None:
                window[axis] = slice(picked.start, picked.stop)
        return LazyView(self.source, tuple(window), tuple(axes))

    def compute(self, num_workers: int = 1, **ignored: Any) -> np.ndarray:
        order = [axis for axis in self.axes if axis is not None]
        order += [axis for axis in range(len(self.window)) if axis not in order]
        threads = num_workers if self.source.is_compressed else 1
        return _read(self.source, self.window, threads).transpose(order).reshape(self.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.compute(), dtype)

    def as_dask(self) -> Any:
        import dask.array as da

        meta = np.empty((0,) * self.ndim, self.dtype)
        return da.from_array(
            self, self.chunk_shape, name=False, asarray=True, fancy=False, meta=meta, inline_array=True
        )

    def __dask_graph__(self) -> None:
        """Having this method makes an array count as lazy. None tells Dask that it is not one of its own."""

    def __getattr__(self, name: str) -> Any:
        if name not in ("astype", "copy", "map_blocks", "max", "min", "rechunk", "reshape", "swapaxes"):
            raise AttributeError(name)
        return getattr(self.as_dask(), name)


def as_dask(pixels: Any) -> Any:
    """Return an array that NumPy's functions can work on without reading it."""
    return pixels.as_dask() if isinstance(pixels, LazyView) else pixels


def _spelled_out(index: Any, ndim: int) -> list[Any]:
    """Replace an ellipsis, or the missing end of an index, by whole slices."""
    entries = list(index) if isinstance(index, tuple) else [index]
    at = next((at for at, entry in enumerate(entries) if entry is Ellipsis), len(entries))
    given = sum(entry is not None and entry is not Ellipsis for entry in entries)
    return [*entries[:at], *[slice(None)] * (ndim - given), *entries[at + 1 :]]


def _read(source: DiskArray, window: Window, threads: int) -> np.ndarray:
    if threads == 1:
        return source.read(window)
    result = np.empty(shape_of(window), source.dtype)

    def read_piece(piece: Window) -> None:
        result[within(piece, window)] = source.read(piece)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_piece, pieces(window, source.chunks, result.size // (2 * threads))))
    return result


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, length) for length in shape)


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def within(inner: Window, outer: Window) -> Window:
    """Find where a window lies in an array that covers the `outer` one."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def pieces(window: Window, chunks: Sequence[int], most_values: int) -> Iterator[Window]:
    """Cut a window along the borders of chunks, into runs of as many chunks as have `most_values`."""
    sides = [min(pair) for pair in zip(chunks, shape_of(window), strict=True)]
    cuts = []
    for axis, part in reversed(list(enumerate(window))):
        step = chunks[axis] * max(1, most_values // math.prod(sides))
        starts = range(part.start - part.start % chunks[axis], part.stop, step)
        cuts.append([slice(max(at, part.start), min(at + step, part.stop)) for at in starts])
        sides[axis] = min(step, part.stop - part.start)
    return itertools.product(*cuts[::-1])


def pieces_of(pixels: Any, chunks: Sequence[int] | None = None) -> Iterator[Window]:
    """Cut an array into windows that are quick to read, and small enough to hold in memory."""
    if chunks is None:
        chunks = getattr(pixels, "chunk_shape", None) or getattr(pixels, "chunksize", [1] * pixels.ndim)
    order = pixels.stored_order if isinstance(pixels, LazyView) else list(range(pixels.ndim))
    stored = whole([pixels.shape[axis] for axis in order]), [chunks[axis] for axis in order]
    for piece in pieces(*stored, _PIECE_BYTES // pixels.dtype.itemsize):
        yield tuple(piece[order.index(axis)] for axis in range(pixels.ndim))


def with_last_axis(array: Any) -> Any:
    """Do `array[..., None]`. Dask's indexing lists a task for every chunk, and sends all with any part."""
    if isinstance(array, LazyView) or not is_lazy(array):
        return array[..., None]
    meta = np.empty((0,) * (array.ndim + 1), array.dtype)
    return array.map_blocks(np.expand_dims, -1, new_axis=array.ndim, meta=meta)


def contiguous_runs(shape: Sequence[int], window: Window) -> tuple[np.ndarray, int]:
    """Return where each unbroken run of a window's values starts in a flat array, and the runs' length."""
    sides = shape_of(window)
    last = max((axis for axis, side in enumerate(sides) if side < shape[axis]), default=0)
    starts = np.ix_(*(range(part.start, part.stop) for part in window[:last]))
    corner = [part.start for part in window[last:]]
    return np.ravel(np.ravel_multi_index((*starts, *corner), shape)), math.prod(sides[last:])


def read_window(
    file: IO[bytes], start: int, shape: Sequence[int], dtype: np.dtype, window: Window
) -> np.ndarray:
    """Read a window of the plain array at `start`. A memory map would count as memory in use."""
    starts, length = contiguous_runs(shape, window)
    runs = np.empty((len(starts), length), dtype)
    # Evenly spaced runs that lie close together are read in one call, with the gaps between them.
    steps = np.diff(starts)
    pitch = int(steps.min()) if len(steps) else length
    is_break = (steps != pitch) | ((pitch - length) * dtype.itemsize > _WIDEST_GAP)
    most = max(1, _SPAN_BYTES // (pitch * dtype.itemsize))
    is_break[most - 1 :: most] = True
    for first, stop in itertools.pairwise([0, *(np.flatnonzero(is_break) + 1).tolist(), len(starts)]):
        file.seek(start + int(starts[first]) * dtype.itemsize)
        if stop == first + 1:
            _fill(file, runs[first])
        else:
            span = np.empty((stop - first, pitch), dtype)
            _fill(file, span.reshape(-1)[: span.size - pitch + length])
            runs[first:stop] = span[:, :length]
    return runs.reshape(shape_of(window))


def _fill(file: Any, values: np.ndarray) -> None:
    if file.readinto(values.view(np.uint8)) != values.nbytes:
        raise ValueError("pixel data is missing")
