"""What the benchmarks share: the test sets, the noise protocol and a line about the machine."""

import argparse
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from PIL import Image

from denoise.parallel.pool import worker_count

ROOT = Path(__file__).resolve().parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared" / "data", help="the folder of test sets"
    )
    return arguments


def read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)


def clean_images(folder: Path) -> list[np.ndarray]:
    return [read(path) for path in sorted(folder.glob("*.png"))]


def camera_pairs(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each single shot, with the mean of many."""
    shots = sorted(folder.glob("*_[rR]eal.*"))
    return [(read(shot), read(shot.with_stem(shot.stem[:-4] + "mean"))) for shot in shots]


def add_noise(clean: np.ndarray, sigma: float, seed: int) -> np.ndarray:
    """White Gaussian noise, as floats and not clipped."""
    return clean + sigma * np.random.default_rng(seed).standard_normal(clean.shape)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def hardware() -> str:
    return f"{worker_count(None)} cores of {get_host_cpu_name()}, {platform.system()}, Python {platform.python_version()}"
