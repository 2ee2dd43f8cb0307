"""Time `denoise analyze` against a default denoising run on the 5-megapixel photo.

Each command runs as a new process, in turn, after one untimed round that fills the compile cache.
Exits with status 1 if an analysis takes more than twice the denoising run or 1 GB. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COMMAND = [sys.executable, "-c", "import sys, denoise.cli; sys.exit(denoise.cli.main())"]
MAX_RATIO, MAX_MEGABYTES = 2, 1000


def measure(arguments: list[str | Path]) -> tuple[float, float]:
    """Run the command and return its seconds and its peak resident megabytes."""
    start = time.perf_counter()
    with subprocess.Popen([*COMMAND, *arguments, "--quiet", "--overwrite"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"denoise {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DATA, help="the folder of public test sets")
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds, of which the median counts (3)")
    options = parser.parse_args()
    photo, clean = (options.data / "photos" / f"Canon5D2_bicyc_{kind}.JPG" for kind in ("Real", "mean"))

    with tempfile.TemporaryDirectory() as folder:
        commands: dict[str, list[str | Path]] = {
            "denoise": [photo, "-o", Path(folder, "denoised.jpg")],
            "denoise analyze": ["analyze", photo, "-o", folder],
            "  with --reference": ["analyze", photo, "-o", folder, "--reference", clean],
        }
        rounds = [[measure(command) for command in commands.values()] for _ in range(options.rounds + 1)]

    runs = list(zip(*rounds[1:], strict=True))
    seconds = [median(duration for duration, _ in run) for run in runs]
    megabytes = [max(peak for _, peak in run) for run in runs]
    for name, duration, peak in zip(commands, seconds, megabytes, strict=True):
        print(f"{name:20}{duration:6.2f} s{duration / seconds[0]:6.2f}×{peak:6.0f} MB")
    return int(max(seconds) > MAX_RATIO * seconds[0] or max(megabytes[1:]) >= MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
