"""Run one photo and the kernels' tests on an emulated 64-bit Arm processor, and look for NEON instructions.

    apt-get install qemu-user && python scripts/arm.py
    python scripts/arm.py tests/sparse -k ksvd    other arguments for pytest

Needs Debian on x86-64. Debian's Python for Arm and the aarch64 wheels are unpacked into .cache/arm.
Emulation says nothing about speed.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from common import ROOT, read

from denoise import denoise, psnr
from denoise._kernels import convolution, gains, matching, matrices, patches, wiener
from denoise.sparse import omp

FOLDER = ROOT / ".cache" / "arm"
SYSTEM, WHEELS = FOLDER / "system", FOLDER / "wheels"
PHOTO = ROOT / "images" / "noisy-cat.png"
HOT_KERNELS = (
    convolution._convolve, gains._analyse, gains._correct, matching._match, matrices.multiply,
    patches._transform, wiener._filter, omp._encode,
)  # fmt: skip
# The tests that start another Python are left out, since only this one is emulated.
TESTS = (
    "tests/_kernels", "tests/steps/test_oracles.py", "tests/steps/test_detail.py",
    "tests/sparse/test_encode.py",
    "--ignore=tests/_kernels/test_compiling.py", "--ignore=tests/_kernels/test_buffers.py",
)  # fmt: skip
LEAST_AGREEMENT = 50
"""In dB, between the two processors' results. They round differently, and so match a few other patches."""


def unpack_python() -> None:
    """apt gets a state of its own, so the host's packages stay as they are."""
    for name in "lists", "archives":
        (FOLDER / name / "partial").mkdir(parents=True, exist_ok=True)
    (FOLDER / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64"}
    settings |= {"Dir::State": FOLDER, "Dir::State::status": FOLDER / "status", "Dir::Cache": FOLDER}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    wanted = "python3", "libstdc++6"
    subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *wanted], check=True)
    for package in (FOLDER / "archives").glob("*.deb"):
        subprocess.run(["dpkg", "--extract", package, SYSTEM], check=True)


def unpack_wheels() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_26", "_2_27", "_2_28")]
    version = (SYSTEM / "usr" / "bin" / "python3").resolve().name.removeprefix("python")
    options = "--only-binary=:all:", f"--python-version={version}", f"--target={WHEELS}", *platforms
    wanted = *project["dependencies"], "hypothesis", "pytest", "pytest-xdist"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, *wanted], check=True)


def on_arm(scratch: str, *arguments: str) -> None:
    python = "qemu-aarch64", "-cpu", "neoverse-n1", "-L", SYSTEM, SYSTEM / "usr" / "bin" / "python3"
    # LLVM would read the host's processor from /proc/cpuinfo.
    variables = {"NUMBA_CPU_NAME": "neoverse-n1", "NUMBA_CPU_FEATURES": "+neon", "NUMBA_CACHE_DIR": scratch}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, (ROOT, WHEELS)))
    subprocess.run([*python, *arguments], cwd=ROOT, env=os.environ | variables, check=True)


def denoise_and_inspect(result: str) -> None:
    """This part runs on Arm."""
    np.save(result, denoise(read(PHOTO)))
    for kernel in HOT_KERNELS:
        code = "".join(kernel.inspect_asm().values())
        vector, scalar = (len(re.findall(rf"\bf(?:mla|madd|mul|add)\s+{each}\d", code)) for each in "vs")
        print(f"{kernel.__name__:12}{vector:6} sums and products on NEON vectors,{scalar:4} on single floats")
        if vector <= scalar:
            sys.exit(f"{kernel.__name__} is not vectorised")


def main() -> None:
    if not WHEELS.exists():
        unpack_python()
        unpack_wheels()
    with tempfile.TemporaryDirectory() as scratch:
        result = str(Path(scratch, "result.npy"))
        on_arm(scratch, __file__, "--inside", result)
        agreement = psnr(denoise(read(PHOTO)), np.load(result))
        print(f"The photo agrees with this processor's to {agreement:.1f} dB", flush=True)
        if agreement < LEAST_AGREEMENT:
            sys.exit(f"That is below {LEAST_AGREEMENT} dB")
        on_arm(scratch, "-m", "pytest", "-n0", "-q", *(sys.argv[1:] or TESTS))


if __name__ == "__main__":
    denoise_and_inspect(sys.argv[2]) if sys.argv[1:2] == ["--inside"] else main()
