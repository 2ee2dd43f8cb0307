"""Time `denoise analyze` against a default denoising run on the 5-megapixel photo.

Each command runs as a new process, in turn, after one untimed round that fills the compile cache.
Exits with status 1 if an analysis takes more than twice the denoising run or 1 GB. Needs Linux or macOS.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from common import parser, run_command

MAX_RATIO, MAX_MEGABYTES = 2, 1000


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--rounds", type=int, default=3, help="timed rounds, of which the median counts (3)"
    )
    options = arguments.parse_args()
    photo, clean = (options.data / "photos" / f"Canon5D2_bicyc_{kind}.JPG" for kind in ("Real", "mean"))

    with tempfile.TemporaryDirectory() as folder:
        commands: dict[str, list[str | Path]] = {
            "denoise": [photo, "-o", Path(folder, "denoised.jpg")],
            "denoise analyze": ["analyze", photo, "-o", folder],
            "  with --reference": ["analyze", photo, "-o", folder, "--reference", clean],
        }
        rounds = [[run_command(*command) for command in commands.values()] for _ in range(options.rounds + 1)]

    runs = list(zip(*rounds[1:], strict=True))
    seconds = [median(duration for duration, _ in run) for run in runs]
    megabytes = [max(peak for _, peak in run) for run in runs]
    for name, duration, peak in zip(commands, seconds, megabytes, strict=True):
        print(f"{name:20}{duration:6.2f} s{duration / seconds[0]:6.2f}×{peak:6.0f} MB")
    return int(max(seconds) > MAX_RATIO * seconds[0] or max(megabytes[1:]) >= MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
