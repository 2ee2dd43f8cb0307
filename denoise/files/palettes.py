"""Pictures whose pixels are indexes into a table of colours."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from denoise.files.options import ReadOptions
from denoise.files.picture import Picture
from denoise.image.lazy import is_lazy, load

_FEW_COLORS = 32  # too few for a photo's noise
_ROWS, _COLUMNS = 64, 4096  # to look at


def is_class_map(indexes: Any, options: ReadOptions) -> bool:
    """Whether to keep (*frames, height, width, 1) indexes, as a mix of two classes' colours means nothing."""
    if not options.class_maps:
        return False
    frame = indexes[(0,) * (indexes.ndim - 3)]
    left = max(0, frame.shape[1] - _COLUMNS) // 2
    rows = load(frame[:: max(1, len(frame) // _ROWS), left : left + _COLUMNS, 0])
    if len(np.unique(rows)) <= _FEW_COLORS:
        return True
    # More classes show by their flat areas. The commonest may be a photo's background, so it does not count.
    others = rows[:, 1:] != np.bincount(rows.ravel()).argmax()
    return bool(2 * (others & (rows[:, 1:] == rows[:, :-1])).sum() > others.sum())


def with_colors(picture: Picture) -> Picture:
    """Look the indexes up. Gaps are transparent in the palette, so no value marks them any more."""
    if picture.palette is None:
        return picture
    return Picture.from_samples(
        _look_up(picture.palette, picture.pixels),
        frame_axes=picture.frame_axes,
        metadata=replace(picture.metadata, gaps=None),
    )


def _look_up(table: np.ndarray, indexes: Any) -> Any:
    if not is_lazy(indexes):
        return table[indexes[..., 0].astype(np.uint16) if indexes.dtype.kind != "u" else indexes[..., 0]]
    chunks = (*indexes.chunks[:-1], table.shape[1:])
    return indexes.map_blocks(partial(_look_up, table), chunks=chunks, meta=indexes._meta.astype(table.dtype))
