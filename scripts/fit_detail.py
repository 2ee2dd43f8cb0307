"""Fit the detail step's gains to the denoiser's mistakes on simulated shots, and write them into the package.

    pip install --group train && python scripts/fit_detail.py

Examples and checkpoints are kept in .cache/detail, so a run that was cut off goes on where it stopped. Delete
that folder and fit again after changing the simulator, the noise estimator or the recipes.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import torch
from common import ROOT
from simulator.mistakes import KEPT, Mistake, mistake
from torch import Tensor, nn
from torch.nn import functional
from training import Fields, draw, fit_parser, simulate, train

from denoise._kernels.gains import COEFFICIENTS, GAIN_PER_SCORE, LARGEST_TAKEN, Trust, block_waves
from denoise.image.color import PlaneKind
from denoise.noise.cells import CELL
from denoise.steps import detail_network
from denoise.steps.detail_network import SIGMA_PLANES, STEPS, block_layout, describe_level

SHAPES = {
    # For each level, from the smallest blocks: how many channels it corrects, its width and its depth.
    PlaneKind.GREY: [(1, 16, 2), (1, 32, 2), (1, 32, 2)],
    PlaneKind.RGB: [(1, 16, 1), (3, 24, 2), (3, 32, 2)],
    PlaneKind.MOSAIC: [(4, 32, 1), (4, 32, 1), (4, 32, 1)],
}
EFFORT = {PlaneKind.GREY: 1, PlaneKind.RGB: 1, PlaneKind.MOSAIC: 0.25}
"""The share of the examples and steps that each network gets. Mosaics are all much alike."""
PLAIN_REPEATS = {PlaneKind.GREY: 5, PlaneKind.RGB: 2}
"""Plain shots are a quarter as many as the others, and are shown this many times as often.

Their errors are small and hard to mend. Without that weight, the large errors of odd shots drown them.
"""
_LEAST_ERROR = 0.12
"""In standard deviations of the noise. A smaller error cannot be seen."""
BATCH, CROP = 16, 112


class Convolution(nn.Module):
    """Its weights are a matrix, which is what Muon takes."""

    def __init__(self, inputs: int, outputs: int, side: int = 1, gain: float = 1, bias: float = 0) -> None:
        super().__init__()
        self.side, fan_in = side, inputs * side**2
        self.weight = nn.Parameter(gain * torch.randn(outputs, fan_in) / fan_in**0.5)
        self.bias = nn.Parameter(torch.full((outputs,), float(bias)))

    @property
    def taps(self) -> Tensor:
        return self.weight.view(len(self.weight), self.side, self.side, -1).permute(0, 3, 1, 2)

    def forward(self, planes: Tensor) -> Tensor:
        return functional.conv2d(planes, self.taps, self.bias, padding=self.side // 2)


class Level(nn.Module):
    def __init__(self, channels: int, width: int, blocks: int, extra: int, width_below: int) -> None:
        super().__init__()
        self.channels, self.enter = channels, Convolution(3 * channels * COEFFICIENTS + extra, width)
        self.first = nn.ModuleList(Convolution(width, width, 3) for _ in range(blocks))
        self.second = nn.ModuleList(Convolution(width, width, 3, gain=0.2) for _ in range(blocks))
        self.score = Convolution(width, 2 * channels * COEFFICIENTS, gain=0.1, bias=2)
        self.hand_down = Convolution(width, width_below, gain=0.3) if width_below else None


class Network(nn.ModuleList):
    """`denoise.steps.detail_network`, for PyTorch. It pads with zeros where that one needs a margin."""

    def __init__(self, shapes: list[tuple[int, int, int]], conditions: int) -> None:
        below = [0, *(width for _, width, _ in shapes)]
        extras = [0] * (len(shapes) - 1) + [conditions]
        super().__init__(
            Level(*shape, *others) for shape, *others in zip(shapes, extras, below, strict=False)
        )

    def forward(self, batch: Mistake) -> Tensor:
        """The corrections for a batch whose planes have half a cell of margin."""
        total, handed = 0, None
        for index, level in reversed(list(enumerate(self))):
            coefficients, features = _described(batch, index, level.channels)
            with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
                state = level.enter(features).relu()
                if handed is not None:
                    state = state + functional.interpolate(handed, scale_factor=2)
                for first, second in zip(level.first, level.second, strict=True):
                    state = state + second(first(state).relu())
                handed, scores = level.hand_down and level.hand_down(state), level.score(state)
            gains = _Gain.apply(scores.permute(0, 2, 3, 1).float())
            changes = _synthesised(gains * coefficients, STEPS[index])
            total = total + functional.pad(changes, (0, 0, 0, 0, 0, len(batch.removed) - level.channels))
        return total


def _described(batch: Mistake, level: int, channels: int) -> tuple[Tensor, ...]:
    """What the gains multiply, and the package's own features.

    The examples go through its kernels one above the other, and the blocks across two of them are dropped.
    """
    step, height = STEPS[level], batch.removed.shape[2]
    tall = (
        each.reshape(len(each), -1, each.shape[-1]) for each in (batch.removed, batch.estimate, batch.cells)
    )
    removed, estimate, cells = tall
    layout = block_layout(level, channels, (len(cells) - SIGMA_PLANES) * (step == STEPS[-1]))
    blocks = describe_level(removed, estimate, cells, layout, step, (CELL - step) // 2).image
    *coefficients, features, sigmas = np.split(blocks, [layout.estimate, layout.features, layout.sigmas])

    def by_example(image: Tensor) -> Tensor:
        return image.unfold(1, (height - CELL) // step, height // step).permute(1, 3, 2, 0).contiguous()

    lost, kept = (torch.from_numpy(each).unflatten(0, (channels, -1)) for each in coefficients)
    taken = kept * torch.rsqrt(1 + (kept / LARGEST_TAKEN) ** 2)
    taken[:, 0] = 0
    pairs = torch.stack([lost, -taken], dim=2) * torch.from_numpy(sigmas)[:, None, None]
    return by_example(pairs.flatten(0, 2)), by_example(torch.from_numpy(features)).permute(0, 3, 1, 2)


def _synthesised(changes: Tensor, step: int) -> Tensor:
    """From (examples, rows, columns, channels × coefficients × 2) to planes, by adding up the blocks."""
    count, rows, columns, _ = changes.shape
    waves = torch.from_numpy(np.kron(*[block_waves(step)[1]] * 2).repeat(2, axis=0))
    blocks = (changes.reshape(-1, len(waves)) @ waves).view(count, rows * columns, -1).transpose(1, 2)
    return functional.fold(blocks, (rows * step, columns * step), 2 * step, padding=step // 2, stride=step)


class _Gain(torch.autograd.Function):
    """The package's clipped gain. The gradient passes the clip, unless it would push a score further out.

    A sigmoid fits far worse: most gains are near 0, where it is flat and learning stops.
    """

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        unclipped = scores * GAIN_PER_SCORE
        gains = unclipped.clamp(0, 1)
        context.excess = unclipped.sub_(gains)
        return gains

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.where(context.excess * gradient >= 0, gradient, 0).mul_(GAIN_PER_SCORE)


def as_batch(examples: list[Fields], random: np.random.Generator) -> Mistake:
    """Random crops in any of eight orientations, as (planes, examples, rows, columns)."""
    crops = []
    for *planes, cells in examples:
        top, left = random.integers(KEPT // CELL - CROP // CELL - 1, size=2)
        window = np.s_[:, top * CELL + CELL // 2 :, left * CELL + CELL // 2 :]
        parts = [each[window][:, : CROP + CELL, : CROP + CELL] for each in planes]
        parts.append(cells[:, top:, left:][:, : CROP // CELL + 2, : CROP // CELL + 2])
        turns, is_mirrored = (random.integers(4), random.random() < 0.5) if len(parts[0]) != 4 else (0, False)
        parts = [np.rot90(each[..., ::-1] if is_mirrored else each, turns, (1, 2)) for each in parts]
        # Stacked, an example's last row of cells is the next one's first.
        crops.append([*parts[:3], parts[3][:, :-1]])
    *planes, cells = (
        torch.from_numpy(np.stack(field, axis=1)).float().numpy() for field in zip(*crops, strict=True)
    )
    return Mistake(*planes, cells)


def loss_of(network: Network, shards: list[Fields], random: np.random.Generator) -> Tensor:
    """The log of each crop's error over the estimate's own, so that every level of noise counts alike."""
    batch, inner = (
        as_batch(draw(shards, BATCH, random), random),
        np.s_[..., CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2],
    )
    missing, removed = (
        torch.from_numpy(each[inner]).transpose(0, 1)[inner] for each in (batch.missing, batch.removed)
    )
    errors = network(batch)[inner] - missing

    def size(planes: Tensor) -> Tensor:
        return (planes.square().mean((1, 2, 3)) + _LEAST_ERROR**2).sqrt()

    # Coming out worse than the noisy image counts twice.
    after = size(errors)
    return ((after / size(missing)).log() + (after / size(missing - removed)).log().clip(0, 1)).mean()


def weights_of(network: Network) -> dict[str, np.ndarray]:
    layers = {name: each for name, each in network.named_modules() if isinstance(each, Convolution)}
    parts = {"weight": lambda layer: layer.taps, "bias": lambda layer: layer.bias}
    return {
        f"{name}.{part}": take(layer).detach().numpy().astype(np.float16, order="C")
        for name, layer in layers.items()
        for part, take in parts.items()
    }


def check_the_package_agrees(network: Network, example: Fields) -> None:
    ours, half = detail_network.Network(weights_of(network)), CELL // 2
    removed, estimate, missing = (np.float32(each[:, half:-half, half:-half]) for each in example[:3])
    cells, margin = np.array(example[3]), ours.margin
    with torch.no_grad():
        wanted = network.eval()(Mistake(*(each[:, None] for each in (removed, estimate, missing, cells))))[0]
    found = (
        ours(removed, estimate, cells, Trust(np.ones(len(removed)), 0, 1))
        - estimate[:, margin:-margin, margin:-margin]
    )
    np.testing.assert_allclose(
        found,
        wanted[:, margin - half : half - margin, margin - half : half - margin],
        atol=0.01 * np.abs(found).max(),
    )


def fit(kind: PlaneKind, options: argparse.Namespace) -> None:
    name, steps = kind.name.lower(), round(EFFORT[kind] * options.steps)
    count = round(EFFORT[kind] * options.examples)
    shards = simulate(partial(mistake, kind), count, options, options.cache / name)
    if kind in PLAIN_REPEATS:
        plain = partial(mistake, kind, is_plain=True)
        shards += PLAIN_REPEATS[kind] * simulate(plain, count // 4, options, options.cache / f"{name}-plain")
    torch.manual_seed(0)
    torch.set_num_threads(options.workers)
    network = Network(SHAPES[kind], shards[0][3].shape[1] - SIGMA_PLANES)
    matrices = [layer.weight for level in network for layer in (*level.first, *level.second)]
    train(network, matrices, partial(loss_of, network), shards, steps, options.cache / f"{name}-{steps}.pt")
    np.savez(ROOT / "denoise" / "steps" / f"detail_{name}.npz", **weights_of(network))
    check_the_package_agrees(network, [field[0] for field in shards[0]])


if __name__ == "__main__":
    arguments = fit_parser(__doc__, "detail", examples=6_000, steps=16_000)
    arguments.add_argument(
        "--kinds", nargs="+", choices=["grey", "rgb", "mosaic"], default=["grey", "rgb", "mosaic"]
    )
    options = arguments.parse_args()
    for each in options.kinds:
        fit(PlaneKind[each.upper()], options)
