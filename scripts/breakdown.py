"""The part of speed.py that looks inside a run, for each stage's share."""

import io
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np
from common import bicycles, timed
from PIL import Image

from denoise import denoise, fit

STAGES = {
    "patches to signals": ["steps.whitening.Whitener.extract"],
    "correlations and OMP": ["sparse.omp._encode"],
    "block matching": ["steps.groups.match"],
    "group filters": ["steps.groups.filter_groups"],
    "averaging": ["sparse.omp.Decoder.decode", "steps.coding.add_patches", "execute.stages._assemble"],
    "reading the noise": ["steps.noise_map.describe", "noise.reader.read"],
    "scales": ["steps.scales.correlate"],
    "pixels in and out": ["steps.units.NoiseUnits._filled", "steps.units.NoiseUnits.to_pixels"],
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
