"""Joint frames (3-D denoising), against separate frames and against bm4d. Times are CPU seconds.

python scripts/frames.py volume stacks spot memory
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from common import cpu_timed, hardware, parser, read, run_command

from denoise import denoise, fit, psnr


def with_noise(clean: np.ndarray, sigma: float, seed: int = 0) -> np.ndarray:
    return clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)


def volume(data: Path, cache: Path | None) -> None:
    brain = np.asarray(nibabel.load(data / "volumes" / "mni_t1.nii.gz").dataobj).T
    clean = brain[*(slice((side - 96) // 2, (side + 96) // 2) for side in brain.shape)].astype(float)
    denoise(with_noise(clean[:9], 9), depth_axis=0, rician=True)  # Loads the kernels.
    for percent in 3, 9:
        sigma, random = 2.55 * percent, np.random.default_rng(percent)
        noisy = np.hypot(*(part + random.normal(0, sigma, clean.shape) for part in (clean, 0)))
        saved = cache and cache / f"bm4d-{percent}.npz"
        if saved and saved.exists():
            peer = np.load(saved).values()
        else:
            from bm4d import bm4d

            peer = cpu_timed(bm4d, noisy, sigma)
            if saved:
                np.savez(saved, *peer)
        options = {"separate": {"frames": "separate"}, "joint": {}, "joint, rician": {"rician": True}}
        runs = {
            name: cpu_timed(denoise, noisy, depth_axis=0, workers=1, **each) for name, each in options.items()
        }
        for name, (result, seconds) in ({"bm4d": peer} | runs).items():
            score = psnr(clean[clean > 0], result[clean > 0], data_range=255)
            # A streak is an error that changes more from slice to slice than within one.
            across, *within = (np.diff(result - clean, axis=axis).std() for axis in range(3))
            figures = f"{score:6.2f} dB {seconds:6.1f} s, streaks {across / np.mean(within):.2f}"
            print(f"Rician {percent}%  {name:14} {figures}", flush=True)


def _stacks(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, dict]]:
    grey, known = {"channel_axis": None}, {"channel_axis": None, "sigma": 25}
    for mean in sorted((data / "fmd").glob("*_mean.png")):
        shots = np.stack([read(mean.with_stem(mean.stem[:-4] + number)) for number in "1234"])
        yield "fmd", np.broadcast_to(read(mean), shots.shape), shots, grey
    photo = read(sorted((data / "kodak24").glob("*.png"))[10])
    pan = np.stack([photo[100:356, 3 * at : 3 * at + 384] for at in range(8)])
    yield "pan", pan, with_noise(pan, 25), {"channel_axis": -1, "sigma": 25}
    video = np.stack([read(path) for path in sorted((data / "volumes" / "snowboard").glob("*.png"))])
    yield "snowboard", video, with_noise(video, 25), known
    unrelated = np.stack([read(data / "set12" / f"{number:02}.png") for number in range(1, 8)])
    yield "unrelated", unrelated, with_noise(unrelated, 25), known


def stacks(data: Path) -> None:
    rows: dict[str, list] = {}
    for name, clean, noisy, options in _stacks(data):
        denoise(noisy[:2, :64, :64], frames="joint", **options)  # Loads the kernels.
        for frames in "separate", "joint":
            result, seconds = cpu_timed(denoise, noisy, frames=frames, workers=1, **options)
            scores = [psnr(*pair, data_range=255) for pair in zip(clean, result.clip(0, 255), strict=True)]
            rows.setdefault(f"{name:10} {frames:9}", []).append((np.mean(scores), seconds))
    for label, row in rows.items():
        score, seconds = np.mean(row, axis=0)
        print(f"{label} {score:6.2f} dB {seconds:6.2f} s")


def spot(data: Path) -> None:
    rows, columns = np.indices((256, 256)) % 32 - 16
    noisy = with_noise(np.repeat([read(data / "set12" / "02.png")], 8, axis=0), 10)
    model = fit(noisy, sigma=10, channel_axis=None, frames="joint")
    dark = model.apply(noisy)
    for width in 0.3, 0.7, 1, 2, 4:
        spots = 80 * np.exp(-(rows**2 + columns**2) / 2 / width**2)
        change = model.apply(noisy + np.eye(8)[4, :, None, None] * spots) - dark
        shares = change[:, np.hypot(rows, columns) <= 3 * width + 1].sum(axis=1) / spots.sum()
        print(f"spot of width {width}: keeps {shares[4]:.1%}, leaks {max(shares[3], shares[5]):.1%}")


def memory(data: Path, counts: list[int], side: int, preset: str) -> None:
    scene = 40 * np.tile(read(data / "set12" / "10.png"), (2, 2))[:side, :side].astype(float) + 4000
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "stack.tif")
            frames = (with_noise(np.roll(scene, at, 1), 600, at).astype(np.uint16) for at in range(count))
            tifffile.imwrite(path, frames, shape=(count, *scene.shape), dtype=np.uint16)
            seconds, megabytes = run_command(path, "--frames", "joint", "--preset", preset)
            print(f"{count} frames of {side}²: {megabytes:.0f} MB, {seconds:.0f} s by the clock", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (volume, stacks, spot, memory)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--cache", type=Path, help="a folder that keeps bm4d's results and times")
    arguments.add_argument("--counts", type=int, nargs="+", default=[200], help="frames, for memory")
    arguments.add_argument("--side", type=int, default=1024, help="of the frames, 1024 at most, for memory")
    arguments.add_argument("--preset", default="balanced", help="for memory")
    given = arguments.parse_args()
    print(hardware())
    for name in given.parts:
        parts[name](
            given.data,
            *{"volume": [given.cache], "memory": [given.counts, given.side, given.preset]}.get(name, []),
        )
