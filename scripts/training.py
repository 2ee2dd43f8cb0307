"""What the fits of the networks share: the pictures, shards of examples, and the training loop."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch
from common import ROOT, parser, read
from simulator.scenes import Photos
from torch import Tensor, nn

from denoise import PRESETS, denoise

PICTURES = Path(__file__).with_name("training_pictures.txt")
SHARD = 250
_CHECKPOINT_STEPS = 500

Fields = Sequence[np.ndarray]
"""The arrays of one example, or of a shard, where each has a row for every example."""


def fit_parser(description: str | None, name: str, examples: int, steps: int) -> argparse.ArgumentParser:
    arguments = parser(description)
    arguments.add_argument("--examples", type=int, default=examples)
    arguments.add_argument("--steps", type=int, default=steps)
    arguments.add_argument("--workers", type=int, default=2)
    arguments.add_argument("--cache", type=Path, default=ROOT / ".cache" / name)
    return arguments


def simulate(
    example: Callable[[int, Photos], Fields], count: int, options: argparse.Namespace, folder: Path
) -> list[Fields]:
    """Shards of examples, which lie in `folder` and are read from there as they are needed."""
    folder.mkdir(parents=True, exist_ok=True)
    pictures, cleaned = tuple(_picture_paths(options.data)), options.cache.parent / "pictures"
    cleaned.mkdir(exist_ok=True)
    shards = [folder / str(index) for index in range(count // SHARD)]
    with ProcessPoolExecutor(options.workers) as pool:
        list(pool.map(partial(_clean, cleaned), pictures))
        list(pool.map(partial(_write_shard, example, pictures, cleaned), shards))
    return [[np.load(path, mmap_mode="r") for path in sorted(shard.glob("*.npy"))] for shard in shards]


def _picture_paths(data: Path) -> Iterable[Path]:
    lines = PICTURES.read_text(encoding="utf-8").splitlines()
    return (data / "training" / line for line in lines if line and not line.startswith("#"))


def _clean(cleaned: Path, path: Path) -> None:
    """Remove a picture's faint noise. This uses neither network, so that a fit needs no earlier one."""
    if not (target := cleaned / f"{path.stem}.npy").exists():
        # With σ given and values that pile up nowhere, the estimator does not run.
        picture = read(path)[..., :3]
        picture = picture + np.random.default_rng(0).uniform(-0.01, 0.01, picture.shape)
        preset = replace(PRESETS["fast"], detail=0)
        np.save(
            target.with_suffix(".part.npy"),
            denoise(picture, sigma=2.5, preset=preset, workers=1, dtype=np.float16),
        )
        target.with_suffix(".part.npy").replace(target)


@cache
def _photos(pictures: tuple[Path, ...], cleaned: Path) -> Photos:
    return [(read(path)[..., :3], np.load(cleaned / f"{path.stem}.npy")) for path in pictures]


def _write_shard(
    example: Callable[[int, Photos], Fields], pictures: tuple[Path, ...], cleaned: Path, shard: Path
) -> None:
    if not shard.exists():
        cv2.setNumThreads(1)
        first, unfinished = int(shard.name) * SHARD, shard.with_suffix(".part")
        examples = [example(seed, _photos(pictures, cleaned)) for seed in range(first, first + SHARD)]
        unfinished.mkdir(exist_ok=True)
        for index, field in enumerate(zip(*examples, strict=True)):
            np.save(unfinished / f"{index}.npy", np.array(field))
        unfinished.replace(shard)


def draw(shards: list[Fields], count: int, random: np.random.Generator) -> list[Fields]:
    picks = zip(random.integers(len(shards), size=count), random.integers(SHARD, size=count), strict=True)
    return [[field[row] for field in shards[shard]] for shard, row in picks]


def train(
    network: nn.Module, matrices: list[Tensor], loss_of: Callable[[list[Fields], np.random.Generator],
    Tensor],
    shards: list[Fields], steps: int, checkpoint: Path,
) -> None:  # fmt: skip
    """Muon fits the inner `matrices` and AdamW the rest. The first shard is held out, to show overfitting."""
    others = [weight for weight in network.parameters() if all(weight is not each for each in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.02),
        torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True),
    ]
    parts, done, losses = [network, *optimisers], 0, []
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(done, steps):
        # A short warm-up, a plateau, and a straight decay over the last 70% of the steps.
        pace = min((step + 1) / 100, 1, 0.01 + (1 - step / steps) / 0.7)
        for optimiser, rate in zip(optimisers, (0.008, 0.002), strict=True):
            optimiser.param_groups[0]["lr"] = rate * pace
        loss = loss_of(shards[1:], np.random.default_rng(step))
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimiser in optimisers:
            optimiser.step()
        losses.append(loss.item())
        if (step + 1) % _CHECKPOINT_STEPS == 0:
            with torch.no_grad():
                unseen = np.mean([loss_of(shards[:1], np.random.default_rng(seed)) for seed in range(20)])
            seen = np.mean(losses[-_CHECKPOINT_STEPS:])
            print(f"step {step + 1}: loss {seen:.4f}, on unseen examples {unseen:.4f}", flush=True)
            torch.save([step + 1, *(part.state_dict() for part in parts)], checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
