"""What the benchmarks share: the test sets, the noise protocol and a line about the machine."""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.util import view_as_windows

from denoise import Preset, denoise
from denoise.execute.pool import worker_count
from denoise.report.records import REAL
from denoise.report.trials import Shot, Trial, real_trial, synthetic_trial

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("DENOISE_DATA") or ROOT.parent / "shared" / "data")
COMMAND = [sys.executable, "-c", "import sys, denoise.cli; sys.exit(denoise.cli.main())"]
# A child's peak memory starts at its parent's, so a small process stands between.
_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""

Pair = tuple[np.ndarray, np.ndarray]
"""A noisy image and its clean reference."""


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    arguments.add_argument(
        "--data", type=Path, default=DATA, help="the folder of test sets; DENOISE_DATA sets the default"
    )
    return arguments


def read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)


def clean_images(folder: Path) -> list[np.ndarray]:
    return [read(path) for path in sorted(folder.glob("*.png"))]


def camera_pairs(folder: Path) -> list[Pair]:
    """Each single shot, with the mean of many."""
    shots = sorted(folder.glob("*_[rR]eal.*"))
    return [(read(shot), read(shot.with_stem(shot.stem[:-4] + "mean"))) for shot in shots]


def bicycles(data: Path) -> Pair:
    """The whole 5-megapixel photo, and the mean of many shots."""
    shot, mean = (read(data / "photos" / f"Canon5D2_bicyc_{name}.JPG") for name in ("Real", "mean"))
    return shot, mean


def under_noise_of(pairs: list[Pair], pictures: list[np.ndarray], side: int = 256) -> list[Pair]:
    """The middles of sharp pictures, under the real noise of a camera's eight flattest mid-grey blocks.

    The camera sets show soft things, on which wiping texture costs nothing.
    """
    candidates = []
    for pair in pairs:
        for shot, mean in zip(*(_blocks(each, side) for each in pair), strict=True):
            # Broad differences of exposure between a shot and its mean are not noise.
            noise = shot - mean - gaussian_filter(shot - mean, 16, axes=(0, 1))
            texture = np.abs(np.diff(gaussian_filter(mean, 1, axes=(0, 1)), axis=0)).mean()
            candidates += [(texture / noise.std(), noise)] if 45 < mean.mean() < 200 else []
    noises = cycle(noise for _, noise in sorted(candidates, key=itemgetter(0))[:8])
    crops = [middle(each, side) for each in pictures]
    return [((crop + next(noises)).clip(0, 255).round().astype(np.uint8), crop) for crop in crops]


def _blocks(image: np.ndarray, side: int) -> np.ndarray:
    return view_as_windows(image.astype(np.float32), (side, side, 3), side).reshape(-1, side, side, 3)


def middle(image: np.ndarray, side: int) -> np.ndarray:
    return image[*(slice(max(length - side, 0) // 2, (length + side) // 2) for length in image.shape[:2])]


def trials(folder: Path, sigma: float) -> list[Trial]:
    """The folder's camera pairs if it has any, or else its images with white noise of `sigma`.

    A name such as kodak24+cc15 stands for the first set's pictures under the second one's noise.
    """
    pictures, _, camera = folder.name.partition("+")
    if camera and not folder.exists():
        pairs = under_noise_of(
            camera_pairs(folder.with_name(camera)), clean_images(folder.with_name(pictures))
        )
    else:
        pairs = camera_pairs(folder)
    shots = [real_trial(Shot(*pair), (0, 255)) for pair in pairs]
    images = [] if shots else clean_images(folder)
    if not shots and not images:
        sys.exit(f"{folder} holds no PNG files and no camera pairs; give the test sets' folder with --data")
    return shots or [
        synthetic_trial(each, sigma, "gaussian", seed, (0, 255)) for seed, each in enumerate(images)
    ]


def run_preset(preset: Preset, trial: Trial, blind: bool = False) -> np.ndarray:
    """As a user would: a camera shot in its own type and with no settings, and added noise declared."""
    if trial.noise == REAL:
        return denoise(trial.noisy.astype(trial.dtype), preset=preset)
    return denoise(trial.noisy, sigma=None if blind else trial.sigma, preset=preset)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def cpu_timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def median_seconds(runs: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """The runs take turns, so that a slow moment hits them alike. A first round warms them up."""
    seconds = [[timed(run)[1] for run in runs.values()] for _ in range(rounds + 1)]
    return dict(zip(runs, map(median, zip(*seconds[1:], strict=True)), strict=True))


def run_command(*arguments: str | Path) -> tuple[float, float]:
    """Run `denoise` in a new process, and return its seconds and its peak resident megabytes."""
    command = [sys.executable, "-c", _REPORT_PEAK, *COMMAND, *arguments, "--quiet", "--overwrite"]
    peak, seconds = timed(subprocess.check_output, command)
    return seconds, int(peak) / 1e6


def hardware() -> str:
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{worker_count(None)} cores of {get_host_cpu_name()}, {system}"
