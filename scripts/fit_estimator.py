"""Fit the noise estimator's weights to simulated examples, and write them into the package.

    pip install --group train && python scripts/fit_estimator.py

Examples and checkpoints are kept in .cache/estimator, so a run that was cut off goes on where it stopped.
Delete that folder after changing the simulator or the features.
"""

import argparse

import numpy as np
import torch
from common import ROOT
from simulator.examples import Example, example
from torch import Tensor, nn
from torch.nn import functional
from training import Fields, draw, fit_parser, simulate, train

from denoise.noise.network import DILATIONS, TONES, TRAITS, WIDTH, run

WEIGHTS = ROOT / "denoise" / "noise" / "network.npz"

BATCH = 16


class Network(nn.Module):
    """`denoise.noise.network`, for PyTorch. Tensors are (examples, windows, rows, columns, channels)."""

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(features, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.trust = nn.ModuleList(nn.Linear(WIDTH, 1) for _ in DILATIONS)
        self.around = nn.ModuleList(nn.Linear(9 * WIDTH, WIDTH) for _ in DILATIONS)
        self.pooled = nn.ModuleList(nn.Linear(2 * WIDTH, WIDTH, bias=False) for _ in DILATIONS)
        self.gaps = nn.ModuleList(nn.Linear(3, WIDTH, bias=False) for _ in DILATIONS)
        self.update = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in DILATIONS)
        self.blend = nn.ModuleList(nn.Linear(WIDTH, 5) for _ in DILATIONS)
        self.hidden, self.answer = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, outputs)
        for layer in *self.trust, *self.update, *self.blend, self.answer:
            layer.weight.data *= 0.1

    def forward(self, features: Tensor, level: Tensor, tone: Tensor) -> tuple[Tensor, Tensor]:
        """The refined level, and the outputs that go with it."""
        state = self.narrow(self.widen(features).relu())
        shares = (1 - (tone[..., None] * (TONES - 1) - torch.arange(TONES)).abs()).clip(0).flatten(1, 3)
        level = level[..., None]
        for index, dilation in enumerate(DILATIONS):
            trust = (4 * torch.tanh(self.trust[index](state).float() / 4)).exp()
            with torch.autocast("cpu", enabled=False):
                weights = (shares * trust.flatten(1, 3)).transpose(1, 2)
                sums = torch.cat([weights @ state.flatten(1, 3).float(), weights @ level.flatten(1, 3)], 2)
                totals = weights.sum(2, keepdim=True)
                overall = sums.sum(1, keepdim=True) / totals.sum(1, keepdim=True)
                prior = 0.01 * totals.sum(1, keepdim=True)  # A tone with few trusted cells leans on the rest.
                by_tone = (sums + prior * overall) / (totals + prior)
                both = torch.cat([by_tone[..., :-1], overall[..., :-1].expand(-1, TONES, -1)], 2)
                alike = (shares @ by_tone[..., -1:]).view(level.shape)
                near = _sum_around(trust * level, dilation) / _sum_around(trust, dilation)
                gaps = (
                    torch.cat([near, alike, overall[:, None, None, :, -1:].expand(level.shape)], -1) - level
                )
            around = self.around[index]
            taps = around.weight.view(WIDTH, 3, 3, WIDTH).permute(0, 3, 1, 2)
            mixed = functional.conv2d(
                state.flatten(0, 1).permute(0, 3, 1, 2), taps, around.bias, 1, dilation, dilation
            )
            mixed = mixed.permute(0, 2, 3, 1).reshape(state.shape) + (shares @ self.pooled[index](both)).view(
                state.shape
            )
            state = state + self.update[index]((mixed + self.gaps[index](gaps.asinh())).relu())
            blend = self.blend[index](state).float()
            level = (
                level + (blend[..., :4].softmax(-1)[..., :3] * gaps).sum(-1, keepdim=True) + blend[..., 4:]
            )
        return level, self.answer(self.hidden(state).relu()).float()


def _sum_around(plane: Tensor, step: int) -> Tensor:
    padded = functional.pad(plane, (0, 0, step, step, step, step))
    rows = padded[:, :, : -2 * step] + padded[:, :, step:-step] + padded[:, :, 2 * step :]
    return rows[:, :, :, : -2 * step] + rows[:, :, :, step:-step] + rows[:, :, :, 2 * step :]


def loss_of(network: Network, batch: Example) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        level, outputs = network(batch.features, batch.level, batch.tone)
    found = level - batch.level[..., None] + 2 * outputs[..., : -len(TRAITS)]
    present = ~batch.noise.isnan()
    noise, observed = batch.noise.nan_to_num(), batch.observed.nan_to_num()
    # Noise far under the image's own energy hardly matters, so both sides get a floor. The lower one keeps
    # the spectrum meaningful at coarse frequencies, where texture nearly always wins.
    floors = (observed - 4).minimum(noise.amax(-1, keepdim=True).maximum(observed[..., 8:9] - 3) - 1)
    errors = functional.huber_loss(
        found.logaddexp(floors), noise.logaddexp(floors), reduction="none", delta=0.15
    )
    # In doubt, leaving a camera's blotches costs more than smoothing; elsewhere, smearing detail does.
    is_photo = batch.traits[:, TRAITS.index("developed"), None, None, None, None] == 1
    errors = errors * torch.where((found < noise) == is_photo, 1.25, 0.75)
    weights = present * torch.tensor([1.0, 0.5, 0.5]).repeat_interleave(noise.shape[-1] // 3)
    spectrum = ((errors * weights).sum(-1) / weights.sum(-1).clip(1)).mean() / 0.15
    traits = batch.traits[:, None, None, None].expand(*level.shape[:-1], -1)
    guesses = functional.binary_cross_entropy_with_logits(
        outputs[..., -len(TRAITS) :], traits.nan_to_num(), reduction="none"
    )
    return spectrum + (guesses * ~traits.isnan() * torch.tensor([0.1, 0.1, 0.1, 0.25, 0.5])).mean()


def as_batch(examples: list[Fields], random: np.random.Generator) -> Example:
    """A large image is sampled in windows, so some batches are cut into four."""
    *maps, traits = map(np.array, zip(*examples, strict=True))
    cuts = 2 if random.random() < 0.25 else 1
    mirrored = [2, 3] if random.random() < 0.5 else []  # Half a turn keeps each cell's direction.

    def in_windows(array: np.ndarray) -> Tensor:
        side, rest = array.shape[1] // cuts, array.shape[3:]
        windows = torch.from_numpy(array).view(len(array), cuts, side, cuts, side, *rest).transpose(2, 3)
        return windows.reshape(len(array), cuts**2, side, side, *rest).flip(mirrored).float()

    return Example(*map(in_windows, maps), torch.from_numpy(traits))


def main(options: argparse.Namespace) -> None:
    shards = simulate(example, options.examples, options, options.cache)
    torch.manual_seed(0)
    torch.set_num_threads(options.workers)
    network = Network(shards[0][0].shape[-1], shards[0][3].shape[-1] + len(TRAITS))
    matrices = [weight for weight in network.parameters() if weight.ndim == 2 and min(weight.shape) >= WIDTH]

    def loss_on(some: list[Fields], random: np.random.Generator) -> Tensor:
        return loss_of(network, as_batch(draw(some, BATCH, random), random))

    train(network, matrices, loss_on, shards, options.steps, options.cache / f"checkpoint-{options.steps}.pt")
    np.savez(WEIGHTS, **{name: np.float16(weight.numpy().T) for name, weight in network.state_dict().items()})
    random = np.random.default_rng(0)
    check_the_package_agrees(network, as_batch(draw(shards[:1], 1, random), random))


def check_the_package_agrees(network: Network, batch: Example) -> None:
    with torch.no_grad():
        level, outputs = network(batch.features[:1], batch.level[:1], batch.tone[:1])
    cells = torch.cat([batch.features[0], batch.level[0, ..., None], batch.tone[0, ..., None]], -1)
    found = run(cells.numpy())[0]
    np.testing.assert_allclose(found.ravel(), (level + 2 * outputs[..., : -len(TRAITS)]).ravel(), atol=3e-2)


if __name__ == "__main__":
    main(fit_parser(__doc__, "estimator", examples=64_000, steps=45_000).parse_args())
