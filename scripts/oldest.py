"""Run the tests with every dependency at the lowest version that pyproject.toml allows.

    python scripts/oldest.py                       # all tests
    python scripts/oldest.py tests/sparse -k ksvd  # any arguments of pytest

The packages go into .cache/oldest/. Use Python 3.11, for which the old releases all have wheels.
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".cache" / "oldest"


def main() -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    venv.create(FOLDER, with_pip=True)
    python = FOLDER / ("Scripts" if os.name == "nt" else "bin") / "python"

    def install(*requirements: str) -> None:
        pinned = [each.replace(">=", "==") for each in requirements]
        subprocess.run([python, "-m", "pip", "install", "-q", *pinned], cwd=ROOT, check=True)

    # napari asks for a newer rich than the rest needs, so its plugin is left out.
    names = extras.keys() - {"heic", "napari"}
    wanted = [each for name in names for each in extras[name] if project["name"] not in each]
    install("-e", ".", *project["dependencies"], *wanted)
    # pillow-heif asks for a newer Pillow than the rest needs, and would hide that floor.
    install("--no-deps", *extras["heic"])
    # Kernels that another numba compiled would only be replaced, and then replaced again.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(FOLDER / "kernels")}
    return subprocess.run([python, "-m", "pytest", *sys.argv[1:]], cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
