"""Pictures whose pixels are indexes into a table of colours."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from denoise.files.options import ReadOptions
from denoise.files.picture import Picture
from denoise.files.windows import as_dask
from denoise.image.lazy import is_lazy, load

_FEW_COLORS = 32  # So few colours cannot show a photo's noise.
_ROWS, _COLUMNS = 64, 4096  # Only a sample of this size is examined.


def is_class_map(indexes: Any, options: ReadOptions) -> bool:
    """Whether indexes of shape (*frames, height, width, 1) number classes, such as kinds of land cover.

    Such a picture is not denoised, because a mix of two classes' colours means nothing.
    """
    if not options.class_maps:
        return False
    frame = indexes[(0,) * (indexes.ndim - 3)]
    left = max(0, frame.shape[1] - _COLUMNS) // 2
    rows = load(frame[:: max(1, len(frame) // _ROWS), left : left + _COLUMNS, 0])
    if len(np.unique(rows)) <= _FEW_COLORS:
        return True
    # A map with more classes is known by its flat areas: most pixels equal their left neighbour.
    # The commonest index does not count, since it may be a photo's plain background.
    others = rows[:, 1:] != np.bincount(rows.ravel()).argmax()
    return bool(2 * (others & (rows[:, 1:] == rows[:, :-1])).sum() > others.sum())


def with_colors(picture: Picture) -> Picture:
    """Replace the indexes by their colours. The palette makes gaps transparent, so no value marks them."""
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
    indexes = as_dask(indexes)
    chunks = (*indexes.chunks[:-1], table.shape[1:])
    meta = np.empty((0,) * indexes.ndim, table.dtype)
    return indexes.map_blocks(partial(_look_up, table), chunks=chunks, meta=meta)
