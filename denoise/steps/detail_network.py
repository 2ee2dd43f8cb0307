"""The network of the detail step. `scripts/fit_detail.py` has the same one for PyTorch, and fits its weights.

It has a level for each size of block, and runs from the largest blocks to the smallest. A level turns its
coefficients' features into a state, adds the state of the level above, refines it by residual blocks of two
3×3 convolutions, and scores each coefficient from it.
"""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from denoise._kernels.convolution import FlatPlanes, Layer, Layers, double
from denoise._kernels.gains import COEFFICIENTS, BlockLayout, Trust, add_corrections, describe_blocks
from denoise.image.color import PlaneKind
from denoise.noise.cells import CELL

STEPS = 2, 4, CELL
"""The distance between the blocks of each level, in pixels. A block's side is twice that."""
SIGMA_PLANES = 2 * len(STEPS)


def block_layout(level: int, channels: int, conditions: int) -> BlockLayout:
    """Of the `noise_conditions`, each level reads its own σ.

    The top one is also told the other `conditions`.
    """
    told = range(SIGMA_PLANES, SIGMA_PLANES + conditions)
    return BlockLayout(channels, np.array([*told, 2 * level, *[2 * level + 1] * (channels - 1)]))


def describe_level(
    removed: np.ndarray, estimate: np.ndarray, cells: np.ndarray, layout: BlockLayout, step: int, corner: int,
    spare: int = 0,
) -> FlatPlanes:  # fmt: skip
    """The blocks that start in row and column `corner`, and end as far from the other side; then `spare`
    planes.

    `cells` are the `noise_conditions` of the cells that the planes touch. The planes start half a cell in.
    """
    _, height, width = removed.shape
    blocks = FlatPlanes.empty(
        layout.end + spare, (height - 2 * corner) // step - 1, (width - 2 * corner) // step - 1
    )
    describe_blocks(blocks, layout, removed, estimate, cells, corner, step)
    return blocks


class _Level:
    """Its states take turns in two runs of spare planes.

    The first starts with the state of the level above.
    """

    def __init__(self, weights: dict[str, np.ndarray], index: int, rim: int) -> None:
        def layer(name: str, *planes: Any, **options: Any) -> Layer:
            return Layer(
                weights[f"{index}.{name}.weight"], weights[f"{index}.{name}.bias"], *planes, **options
            )

        (width, inputs, _, _), is_top = weights[f"{index}.enter.weight"].shape, index == len(STEPS) - 1
        channels = len(weights[f"{index}.score.bias"]) // (2 * COEFFICIENTS)
        self.layout = layout = block_layout(index, channels, inputs - 3 * channels * COEFFICIENTS)
        count = sum(name.startswith(f"{index}.first.") for name in weights) // 2
        other, state = layout.end, layout.end + width
        layers = [layer("enter", layout.features, state, rectified=True, plus=-1 if is_top else other)]
        for block in range(count):
            layers.append(layer(f"first.{block}", state, layout.features, rectified=True))
            layers.append(layer(f"second.{block}", layout.features, other, plus=state))
            state, other = other, state
        layers.append(layer("score", state, layout.features))
        if index:
            layers.append(layer("hand_down", state, other))
        self.handed_down = slice(other, other + (len(layers[-1].biases) if index else 0))
        self.layers, self.step, self.spare = Layers(layers), STEPS[index], 2 * width
        self.rim = rim
        """By how many steps its scores reach beyond the region."""
        self.outer_rim = rim + 2 * count
        """The same for its features. Each 3×3 convolution uses up one step."""


class Network:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._levels = [_Level(weights, 0, 1)]
        for index in range(1, len(STEPS)):
            self._levels.insert(0, _Level(weights, index, -(-self._levels[0].outer_rim // 2)))
        self.margin = self._levels[0].outer_rim * CELL + CELL // 2

    def __call__(
        self, removed: np.ndarray, estimate: np.ndarray, cells: np.ndarray, trust: Trust
    ) -> np.ndarray:
        """The corrected estimate. The planes cover whole cells and a `margin`, which the result lacks."""
        result = estimate[:, self.margin : -self.margin, self.margin : -self.margin].copy()
        handed, rim_above = None, 0
        for level in self._levels:
            corner = self.margin - level.outer_rim * level.step - level.step // 2
            blocks = describe_level(removed, estimate, cells, level.layout, level.step, corner, level.spare)
            if handed:
                double(handed, blocks, level.layout.end, 2 * rim_above - level.outer_rim)
            level.layers.run(blocks)
            add_corrections(
                result, blocks, level.layout, level.step, trust, level.rim, level.outer_rim - level.rim
            )
            handed = FlatPlanes(blocks.values[level.handed_down].copy(), blocks.rows, blocks.width)
            rim_above = level.rim
            del blocks  # The next level needs the memory.
        return result


@cache
def network_for(kind: PlaneKind) -> Network:
    with (files("denoise.steps") / f"detail_{kind.name.lower()}.npz").open("rb") as stream:
        return Network(dict(np.load(stream, allow_pickle=False)))
