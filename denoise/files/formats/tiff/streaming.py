"""Handing lazy pixels to tifffile a strip or tile at a time."""

import math
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np

from denoise.files.windows import load, with_last_axis

_STRIP_BYTES = 2**18  # tifffile's own choice
_PIECE_BYTES = 2**24


def streamed(array: Any, storage: dict[str, Any], byte_order: str) -> dict[str, Any]:
    """The arguments of `TiffWriter.write` that store `array` as `storage` asks."""
    arguments = storage | {"shape": array.shape, "dtype": array.dtype}
    planes = array if storage.get("planarconfig") == "contig" else with_last_axis(array)
    dtype = array.dtype.newbyteorder(byte_order)
    if storage.get("tile"):
        return arguments | {"data": _tiles(planes, *storage["tile"]), "buffersize": _PIECE_BYTES}
    rows = max(1, _STRIP_BYTES // (math.prod(planes.shape[-2:]) * dtype.itemsize))
    # Given arrays, tifffile wants whole pages to cut its strips from. Coded strips it takes one by one.
    strips = (
        _encode(strip.astype(dtype, order="C"), storage) for strip in _tiles(planes, rows, planes.shape[-2])
    )
    coded = storage.get("compression") or "bitspersample" in storage
    return arguments | {"data": strips, "rowsperstrip": rows if coded else None}


def _tiles(planes: Any, tall: int, wide: int) -> Iterator[np.ndarray]:
    """Yield tiles in the file's order, loading as many at a time as fit in a piece."""
    height, width, samples = planes.shape[-3:]
    count = max(1, _PIECE_BYTES // (tall * wide * samples * planes.dtype.itemsize))
    across = -(-width // wide)
    rows, columns = tall * max(1, count // across), wide * min(count, across)
    for index in np.ndindex(planes.shape[:-3]):
        for top in range(0, height, rows):
            for left in range(0, width, columns):
                piece = load(planes[*index, top : top + rows, left : left + columns])
                for row in range(0, piece.shape[0], tall):
                    for column in range(0, piece.shape[1], wide):
                        yield piece[row : row + tall, column : column + wide]


def _encode(strip: np.ndarray, storage: dict[str, Any]) -> bytes:
    if "bitspersample" in storage:
        return bytes(imagecodecs.packints_encode(strip, storage["bitspersample"], runlen=strip[0].size))
    if not storage.get("compression"):
        return strip.tobytes()
    if storage.get("predictor"):
        strip = imagecodecs.delta_encode(strip, axis=-2)
    if storage["compression"] == "lzw":
        return bytes(imagecodecs.lzw_encode(strip.tobytes()))
    return bytes(imagecodecs.deflate_encode(strip.tobytes(), **storage["compressionargs"]))
