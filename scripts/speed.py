"""Every speed and memory figure, each beside its peer in the same run. Run nothing else meanwhile.

    python scripts/speed.py                 everything, in about ten minutes
    python scripts/speed.py grey photos     some parts

Needs the `benchmark` dependency group, the `dask` extra, and Linux or macOS.
"""

import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import bm3d
import cv2
import numpy as np
import spams
from common import ROOT, bicycles, camera_pairs, hardware, median_seconds, parser, read, timed
from footprint import memory, start, tiff

from denoise import denoise, extract_patches, psnr, sparse_encode
from denoise.execute.pool import worker_count
from denoise.noise.synthetic import add_noise
from denoise.sparse.ksvd import overcomplete_dct

RELEASE = "ce288ab"


def race(title: str, runs: dict[str, Callable[[], object]], peer: str, rounds: int = 3) -> None:
    print(title)
    seconds = median_seconds(runs, rounds)
    for name, own in seconds.items():
        ratio = "" if name == peer else f"{seconds[peer] / own:5.2f}× as fast as {peer}"
        print(f"  {name:10}{own:8.3f} s  ", ratio)


def presets(image: np.ndarray, sigma: float | None = None) -> dict[str, Callable[[], object]]:
    return {name: partial(denoise, image, sigma=sigma, preset=name) for name in ("fast", "balanced", "best")}


def grey(data: Path) -> None:
    noisy = add_noise(read(data / "set12" / "09.png"), 25, seed=0)
    ours = presets(noisy, 25)
    # A race of their own, since a short run is slower straight after bm3d.
    opencv = partial(cv2.fastNlMeansDenoising, noisy.round().clip(0, 255).astype(np.uint8), h=25)
    race("Grey 512², σ = 25", {"fast": ours["fast"], "OpenCV": opencv}, "OpenCV", rounds=21)
    race("The same", ours | {"bm3d": partial(bm3d.bm3d, noisy / 255, 25 / 255)}, "bm3d", rounds=5)


def colour(data: Path) -> None:
    shot = camera_pairs(data / "cc15")[0][0]
    race(
        "Camera crop, 512²",
        presets(shot) | {"bm3d_rgb": partial(bm3d.bm3d_rgb, shot / 255, 0.04)},
        "bm3d_rgb",
    )


def photos(data: Path) -> None:
    def opencv(shot: np.ndarray, h: float) -> np.ndarray:
        return cv2.fastNlMeansDenoisingColored(shot[..., ::-1], h=h, hColor=h)[..., ::-1]

    for shot, mean in camera_pairs(data / "photos"):
        theirs, h = max((psnr(mean, opencv(shot, h)), h) for h in (3, 4, 5, 6))
        ours = {name: run for name, run in presets(shot).items() if name != "best"}
        race(
            f"A photo of {shot[..., 0].size / 1e6:.1f} MP",
            ours | {"OpenCV": partial(opencv, shot, h)},
            "OpenCV",
            2,
        )
        scores = ", ".join(f"{name} {psnr(mean, run()):.2f}" for name, run in ours.items())
        print(f"  dB: noisy {psnr(mean, shot):.2f}, OpenCV at its best h ({h}) {theirs:.2f}, {scores}")


def release(data: Path) -> None:
    """Against release 0.2, which is taken from git and imported under another name."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["git", "archive", "--prefix=released/", "-o", f"{folder}/old.zip", f"{RELEASE}:denoise"],
            cwd=ROOT,
            check=True,
        )
        shutil.unpack_archive(f"{folder}/old.zip", folder)
        for path in Path(folder).rglob("*.py"):
            path.write_text(
                re.sub(r'(from |import |")denoise(?=[.]| import)', r"\1released", path.read_text())
            )
        sys.path.append(folder)
        old, photo = import_module("released").denoise, bicycles(data)[0]
        grey, colour = (
            add_noise(read(data / name), 25, seed=0) for name in ("set12/09.png", "kodak24/kodim05.png")
        )
        holed = np.where(
            np.random.default_rng(0).random(grey.shape) < 0.1, np.nan, read(data / "set12/09.png")
        )
        for title, image, options, rounds in (
            ("The 5 MP photo", photo, {}, 5),
            ("The same with fast", photo, {"preset": "fast"}, 3),
            ("Kodak, σ = 25", colour, {"sigma": 25}, 11),
            ("Grey 512², σ = 25", grey, {"sigma": 25}, 21),
            ("Filling a tenth of it", holed, {"fill": True, "strength": 0}, 5),
        ):
            runs = {name: partial(run, image, **options) for name, run in (("now", denoise), ("0.2", old))}
            race(title, runs, "0.2", rounds)


def alone(shot: np.ndarray, preset: str) -> float:
    return timed(partial(denoise, shot, preset=preset, workers=1))[1]


def threads(data: Path) -> None:
    """Two processes that each denoise the photo share no lock and no work, and so show what two cores
    can give."""
    shot = bicycles(data)[0]
    print("The 5 MP photo on two cores, against one")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        for preset in "fast", "balanced":
            rounds = []
            for _ in range(12):
                one, two = alone(shot, preset), timed(partial(denoise, shot, preset=preset, workers=2))[1]
                rounds.append((one / two, 4 * one / sum(processes.map(alone, [shot] * 2, [preset] * 2))))
            for name, gains in zip(("threads", "processes"), np.transpose(rounds[1:]), strict=True):
                low, middle, high = np.quantile(gains, [0.25, 0.5, 0.75])
                print(f"  {preset:10}{name:10}{middle:5.2f}× as fast, quartiles {low:.2f} to {high:.2f}")


def lock(data: Path) -> None:
    """The share of the time that holds the interpreter's lock, which caps the gain from more cores."""
    program = "; ".join(
        [
            "import common, denoise, pathlib, sys",
            "photo = common.bicycles(pathlib.Path(sys.argv[1]))[0]",
            "denoise.denoise(photo, workers=1)",
            "[denoise.denoise(photo, workers=1) for _ in range(12)]",
        ]
    )

    def samples(*options: str) -> int:
        with tempfile.NamedTemporaryFile("r") as stacks:
            spy = (
                "py-spy",
                "record",
                "--nonblocking",
                "--rate",
                "500",
                "--format",
                "raw",
                "--output",
                stacks.name,
            )
            command = *spy, *options, "--", sys.executable, "-c", program, data
            subprocess.run(command, cwd=ROOT / "scripts", capture_output=True, check=False)
            return sum(int(line.split()[-1]) for line in stacks if "<listcomp> (<string>" in line)

    print(f"The lock is held for {samples('--gil') / samples():.1%} of the time")


def size(data: Path) -> None:
    shot = bicycles(data)[0]
    large = np.tile(shot, (3, 4, 1))[:, :9000]
    small_cost = median_seconds({"small": partial(denoise, shot)})["small"] / shot[..., 0].size * 1e6
    large_cost = timed(denoise, large)[1] / large[..., 0].size * 1e6
    print(
        f"Seconds per MP: {small_cost:.3f} at 5 MP, {large_cost:.3f} at 50 MP, {large_cost / small_cost:.2f}×"
    )


def omp(data: Path) -> None:
    patches = extract_patches(add_noise(read(data / "set12" / "09.png"), 25, seed=0).astype(np.float32))
    patches -= patches.mean(axis=1, keepdims=True)
    atoms, tolerance = overcomplete_dct((8, 8), 256).astype(np.float32), 64 * (1.15 * 25) ** 2
    runs = {
        "ours": partial(sparse_encode, patches, atoms, tolerance=tolerance, n_nonzero=32),
        "spams.omp": partial(
            spams.omp, patches.T, atoms.T, L=32, eps=tolerance, numThreads=worker_count(None)
        ),
    }
    race("OMP on every 8×8 patch of Barbara, σ = 25", runs, "spams.omp", rounds=7)
    print(
        "  atoms per patch:",
        ", ".join(f"{name} {run().nnz / len(patches):.2f}" for name, run in runs.items()),
    )


def main() -> None:
    in_process = {part.__name__: part for part in (grey, colour, photos, release, threads, lock, size, omp)}
    on_files = {part.__name__: part for part in (start, memory, tiff)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", help=f"any of {', '.join(in_process | on_files)}")
    options = arguments.parse_args()
    if unknown := set(options.parts) - {*in_process, *on_files}:
        arguments.error(f"there is no part {unknown.pop()!r}")
    cv2.setNumThreads(worker_count(None))
    print(
        hardware(),
        *(f"{name} {version(name)}" for name in ("numba", "bm3d", "spams-bin")),
        sep="; ",
        end="; ",
    )
    print("OpenCV", cv2.__version__)
    for name in options.parts or [*in_process, *on_files]:
        if name in in_process:
            in_process[name](options.data)
        else:
            with tempfile.TemporaryDirectory() as folder:
                on_files[name](options.data, Path(folder))


if __name__ == "__main__":
    main()
