"""The parts of speed.py that look inside a run: each stage's share, and the kernels' arithmetic rate."""

import io
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np
from common import bicycles, median_seconds, timed
from PIL import Image
from threadpoolctl import threadpool_limits

from denoise import denoise, fit
from denoise._kernels.buffers import aligned_copy, zeros
from denoise._kernels.matrices import multiply
from denoise._kernels.wiener import filter_groups
from denoise.image.region import Region
from denoise.steps.matching import match
from denoise.steps.patches import grid_corners

STAGES = {
    "patches to signals": ["steps.whitening.Whitener.extract"],
    "correlations and OMP": ["sparse.omp._encode"],
    "block matching": ["steps.groups.match"],
    "group filters": ["steps.groups.filter_groups"],
    "averaging": ["sparse.omp.Decoder.decode", "steps.coding.add_patches", "execute.stages._assemble"],
    "scales": ["steps.scales.correlate"],
    "pixels in and out": ["steps.units.NoiseUnits.from_pixels", "steps.units.NoiseUnits.to_pixels"],
}


def stages(data: Path) -> None:
    shot, seconds = bicycles(data)[0], Counter[str]()

    def clocked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            result, spent = timed(function, *arguments, **options)
            seconds[name] += spent
            return result

        return call

    denoise(shot[:512, :512])
    model, seconds["noise and dictionary"] = timed(fit, shot, workers=1)
    start = time.perf_counter()
    with ExitStack() as patches:
        for name, targets in STAGES.items():
            for target in targets:
                original = resolve_name(f"denoise.{target}")
                patches.enter_context(patch(f"denoise.{target}", clocked(name, original)))
        result = model.apply(shot, workers=1)
    seconds["other array work"] = time.perf_counter() - start - sum(seconds[name] for name in STAGES)
    seconds["JPEG in and out"] = timed(bicycles, data)[1] / 2 + timed(save_jpeg, result)[1]
    print(f"Stages of balanced on the 5 MP photo, one thread, {seconds.total():.1f} s")
    for name, spent in seconds.most_common():
        print(f"  {name:22}{spent / seconds.total():5.0%}")


def save_jpeg(pixels: np.ndarray) -> None:
    Image.fromarray(pixels).save(io.BytesIO(), "JPEG", quality=95, subsampling=0, optimize=True)


def kernels(data: Path) -> None:
    """Counts the useful arithmetic alone; selection, gathering and scattering take time but count nothing."""
    random, covered = np.random.default_rng(0), Region(0, 0, 176, 176)
    planes, square = aligned_copy(random.normal(size=(1, *covered.shape))), random.random((1024, 1024), "f")
    signals, atoms = aligned_copy(square[:, :192]), aligned_copy(square[:192, :272])
    references = grid_corners(covered.grow(-24), covered, 8, 2, covered)
    find = partial(match, planes[0], covered, covered, references, size=8, count=32, radius=16)
    settings = {"size": 8, "ridge": 20, "flat": 0.5, "target_variance": 1, "project": False}
    sums = zeros((2, *covered.shape))
    work = {
        "OpenBLAS, 1024³": (partial(np.matmul, square, square), 2 * 1024**3),
        "correlations": (
            partial(multiply, zeros((1024, 272)), signals, atoms, 1024, 192, 256),
            2 * 1024 * 192 * 256,
        ),
        "block matching": (find, len(references) * 3 * 32**2 * 64),
        "group filter": (
            partial(filter_groups, planes, planes, find(), sums, **settings),
            len(references) * 2 * (2 * 32**2 * 64 + 32**3),
        ),
    }
    with threadpool_limits(1):
        seconds = median_seconds({name: run for name, (run, _) in work.items()}, rounds=15)
    rates = {name: operations / seconds[name] / 1e9 for name, (_, operations) in work.items()}
    print("float32 GFLOP/s on one thread")
    for name, rate in rates.items():
        print(f"  {name:18}{rate:6.0f}{rate / rates['OpenBLAS, 1024³']:6.0%}")
