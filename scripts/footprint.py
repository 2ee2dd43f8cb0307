"""The parts of speed.py that run the command in processes of its own: start-up time and peak memory."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from common import COMMAND, bicycles, median_seconds, run_command, timed
from PIL import Image


def start(data: Path, folder: Path) -> None:
    Image.fromarray(bicycles(data)[0][900:964, 900:964]).save(folder / "small.png")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    small = partial(run, [*COMMAND, folder / "small.png", "--overwrite"])
    first = timed(small)[1]
    runs = {
        "import numpy": partial(run, [sys.executable, "-c", "import numpy"]),
        "--help": partial(run, [*COMMAND, "--help"]),
        "warm 64² run": small,
    }
    seconds = median_seconds(runs, rounds=11) | {"first run": first}
    print("Start-up")
    for name, own in seconds.items():
        print(f"  {name:14}{own:7.3f} s{own / seconds['import numpy']:7.1f}×")


def peaks(title: str, *arguments: str | Path) -> None:
    seconds, megabytes = run_command(*arguments)
    print(f"{title:44}{megabytes:6.0f} MB{seconds:7.1f} s", flush=True)


def memory(data: Path, folder: Path) -> None:
    shot = bicycles(data)[0]
    for name, pixels in ("5 MP", shot), ("24 MP", np.tile(shot, (3, 3, 1))[:4000, :6000]):
        Image.fromarray(pixels).save(folder / "photo.jpg", quality=98)
        peaks(f"{name} colour JPEG", folder / "photo.jpg")


def tiff(data: Path, folder: Path) -> None:
    scene, random = bicycles(data)[1][:1536, :2560, 1] * 8.0 + 200, np.random.default_rng(0)
    for side in 5000, 15_812:
        corners = [(top, left) for top in range(0, side, 512) for left in range(0, side, 512)]
        tiles = (
            random.normal(scene[top % 1536 :, left % 2560 :][:512, :512], 60).clip(0).astype(np.uint16)
            for top, left in corners
        )
        tifffile.imwrite(folder / "scan.tif", tiles, shape=(side, side), dtype=np.uint16, tile=(512, 512))
        peaks(f"{side**2 / 1e6:.0f} MP tiled 16-bit TIFF, fast", folder / "scan.tif", "--preset", "fast")
