"""Stages between pixels and a coarser grid of square cells."""

from collections.abc import Callable
from functools import partial

import numpy as np

from denoise._kernels.filters import enlarged
from denoise.execute.stages import Stage
from denoise.image.region import Region

CELL_TILE = 64, 192
"""For a stage that reads only other cells. Cells are so few that the usual tiles would be mostly overhead."""


def to_cells(summarise: Callable[..., np.ndarray], sources: tuple[Stage, ...], side: int) -> Stage:
    """A value for each cell. `summarise` gets the planes of the sources, in whole cells of `side` pixels."""
    bounds = sources[0].bounds.coarser(side)
    return Stage(bounds, lambda region, *planes: summarise(*planes), sources, summarises=side)


def from_cells(cells: Stage, bounds: Region, side: int) -> Stage:
    """Interpolate linearly between the centres of cells of `side` pixels."""

    def enlarge(region: Region, planes: np.ndarray) -> np.ndarray:
        return enlarged(planes, side)[:, *region.inside(region.aligned(side))]

    return Stage(
        bounds, enlarge, (cells,), margin=1, kept=False, rescale=partial(Region.coarser, factor=side)
    )
