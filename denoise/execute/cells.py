"""Stages between pixels and a coarser grid of square cells."""

from collections.abc import Callable
from functools import partial

import numpy as np

from denoise._kernels.filters import correlate, enlarged
from denoise.execute.stages import Stage
from denoise.execute.tiles import TILE
from denoise.image.region import Region


def to_cells(summarise: Callable[..., np.ndarray], sources: tuple[Stage, ...], side: int) -> Stage:
    """A value for each cell. `summarise` gets the planes of the sources, in whole cells of `side` pixels."""
    return Stage(
        sources[0].bounds.coarser(side),
        lambda region, *planes: summarise(*planes),
        sources,
        rescale=partial(Region.finer, factor=side),
        tile=(TILE[0] // side, TILE[1] // side),
    )


def from_cells(cells: Stage, bounds: Region, side: int) -> Stage:
    """Interpolate linearly between the centres of cells of `side` pixels."""

    def enlarge(region: Region, planes: np.ndarray) -> np.ndarray:
        return enlarged(planes, side)[:, *region.inside(region.aligned(side))]

    return Stage(
        bounds, enlarge, (cells,), margin=1, kept=False, rescale=partial(Region.coarser, factor=side)
    )


def cell_means(planes: np.ndarray, side: int) -> np.ndarray:
    """The means of the cells of `side` pixels that tile the planes."""
    rows = correlate(planes, np.full((side, 1), 1 / side**2), row_step=side)
    return np.einsum("crij->cri", rows.reshape(*rows.shape[:2], -1, side))
