"""The network of the detail step. `scripts/fit_detail.py` has the same one for PyTorch, and fits its weights.

It has a level for each size of block, and runs from the largest blocks to the smallest. A level turns its
coefficients' features into a state, adds the state of the level above, refines it by residual blocks of two
3×3 convolutions, and scores each coefficient from it.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from denoise._kernels.convolution import FlatPlanes, Layer, doubled
from denoise._kernels.gains import (
    COEFFICIENTS,
    Trust,
    add_corrections,
    block_coefficients,
    describe_coefficients,
)
from denoise.image.color import PlaneKind
from denoise.noise.cells import CELL

STEPS = 2, 4, CELL
"""The distance between the blocks of each level, in pixels. A block's side is twice that."""
SIGMA_PLANES = 2 * len(STEPS)


class Description(NamedTuple):
    """The blocks of one level."""

    sigmas: np.ndarray
    removed: FlatPlanes
    estimate: FlatPlanes
    features: FlatPlanes


def describe_level(
    removed: np.ndarray, estimate: np.ndarray, cells: np.ndarray, level: int, channels: int, corner: int
) -> Description:
    """For the blocks that start in row and column `corner`, and end as far from the other side.

    `cells` are the `noise_conditions` of the cells that the planes touch. The planes start half a cell in.
    """
    step, is_top = STEPS[level], level == len(STEPS) - 1
    rows, columns = (
        (np.arange(corner + step, length - corner - step + 1, step) + CELL // 2) // CELL
        for length in removed.shape[1:]
    )
    sigmas = cells[[2 * level, *[2 * level + 1] * (channels - 1)]].take(rows, axis=1).take(columns, axis=2)
    lost, kept = (
        block_coefficients(planes[:channels], corner, step, sigmas) for planes in (removed, estimate)
    )
    features = describe_coefficients(lost, kept, (len(cells) - SIGMA_PLANES) * is_top)
    if is_top:
        features.image[3 * channels * COEFFICIENTS :] = (
            cells[SIGMA_PLANES:].take(rows, axis=1).take(columns, axis=2)
        )
    return Description(sigmas, lost, kept, features)


class _Level(NamedTuple):
    channels: int
    enter: Layer
    blocks: list[tuple[Layer, Layer]]
    score: Layer
    hand_down: Layer | None
    rim: int
    """By how many steps its scores reach beyond the region."""

    @property
    def outer_rim(self) -> int:
        """The same for its features. Each convolution uses up one step."""
        return self.rim + 2 * len(self.blocks)


class Network:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        def layer(name: str) -> Layer:
            return Layer(weights[f"{name}.weight"], weights[f"{name}.bias"])

        self._levels: list[_Level] = []
        for index in range(len(STEPS)):
            count = sum(name.startswith(f"{index}.first.") for name in weights) // 2
            blocks = [(layer(f"{index}.first.{at}"), layer(f"{index}.second.{at}")) for at in range(count)]
            channels = len(weights[f"{index}.score.bias"]) // (2 * COEFFICIENTS)
            rim = -(-self._levels[-1].outer_rim // 2) if index else 1
            hand_down = layer(f"{index}.hand_down") if index else None
            self._levels.append(
                _Level(channels, layer(f"{index}.enter"), blocks, layer(f"{index}.score"), hand_down, rim)
            )
        self.margin = self._levels[-1].outer_rim * CELL + CELL // 2

    def __call__(
        self, removed: np.ndarray, estimate: np.ndarray, cells: np.ndarray, trust: Trust
    ) -> np.ndarray:
        """The corrected estimate. The planes cover whole cells and a `margin`, which the result lacks."""
        result = estimate[:, self.margin : -self.margin, self.margin : -self.margin].copy()
        handed, rim_above = None, 0
        for index, level in reversed(list(enumerate(self._levels))):
            corner = self.margin - level.outer_rim * STEPS[index] - STEPS[index] // 2
            sigmas, lost, kept, features = describe_level(
                removed, estimate, cells, index, level.channels, corner
            )
            above = handed and doubled(handed, features.rows, features.width, 2 * rim_above - level.outer_rim)
            state = level.enter(features, rectified=True, plus=above)
            del features, above
            for first, second in level.blocks:
                state = second(first(state, rectified=True), plus=state)
            add_corrections(result, STEPS[index], level.score(state), lost, kept, sigmas, trust, level.rim)
            handed, rim_above = level.hand_down and level.hand_down(state), level.rim
        return result


@cache
def network_for(kind: PlaneKind) -> Network:
    with (files("denoise.steps") / f"detail_{kind.name.lower()}.npz").open("rb") as stream:
        return Network(dict(np.load(stream, allow_pickle=False)))
