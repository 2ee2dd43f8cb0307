"""Measure the denoising of raw files, and have other programs open the DNGs.

python scripts/raw_files.py quality    against bm3d on each plane, and against developing first
python scripts/raw_files.py hot        planted hot photosites, and sharp stars that must stay
python scripts/raw_files.py speed      24 megapixels as a DNG and as a JPEG
python scripts/raw_files.py editors    needs darktable-cli, rawtherapee-cli and exiftool; draws editors.png
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import ROOT, hardware, parser, run_command
from defective import star_field
from PIL import Image
from scipy.ndimage import gaussian_filter, shift

from denoise import denoise, denoise_file
from denoise.files import read_image
from denoise.files.options import ReadOptions
from denoise.metrics import psnr

sys.path.append(str(ROOT))
from tests.negatives import develop, filtered, mosaic_of, ratios, save_dng

GAIN, READ_NOISE = 0.004, 0.008  # where black is 0 and white is 1
BLACK, WHITE, SIDE = 1024, 16383, 512
CROPS = [
    ("PowerShot_S40.CRW", 600, 900, False),
    ("PowerShot_G2.CRW", 600, 900, False),
    ("PowerShot_S40.CRW", 100, 300, True),
    ("PowerShot_G2.CRW", 100, 300, True),
]


def light_of(path: Path) -> tuple[np.ndarray, dict]:
    """An RGGB mosaic from 0 to 1, and its colours as arguments for `save_dng`."""
    tags = read_image(path, ReadOptions(sensor=True)).pictures[0].metadata.native.tags
    matrix = {"ColorMatrix1": ratios(tags.numbers("ColorMatrix1"), 10)}
    return mosaic_of(path).astype(np.float32).clip(0, 1), {
        "neutral": tags.numbers("AsShotNeutral"),
        "tags": matrix,
    }


def quiet_half(light: np.ndarray) -> np.ndarray:
    """A mosaic of half the size, with about a quarter of the deviation of the camera's own noise."""
    red, blue = (shift(light[at::2, at::2], 0.25 - at / 2, order=1, mode="nearest") for at in (0, 1))
    colours = np.stack([red, (light[::2, 1::2] + light[1::2, ::2]) / 2, blue], axis=-1)
    return filtered(gaussian_filter(colours, (1, 1, 0)))


def with_noise(light: np.ndarray, seed: int = 0) -> np.ndarray:
    noise = np.random.default_rng(seed).standard_normal(light.shape, np.float32)
    return light + noise * np.sqrt(GAIN * light + READ_NOISE**2)


def saved(path: Path, light: np.ndarray, tags: dict) -> Path:
    values = np.rint(BLACK + light * (WHITE - BLACK)).clip(0, WHITE).astype(np.uint16)
    return save_dng(path, values, black=BLACK, white=WHITE, **tags)


def bm3d_by_plane(noisy: np.ndarray) -> np.ndarray:
    """With the true noise: the generalised Anscombe transform, and the inverse that has no bias."""
    import bm3d

    offset = 3 / 8 * GAIN**2 + READ_NOISE**2
    even, result = 2 / GAIN * np.sqrt((GAIN * noisy + offset).clip(0)), np.empty_like(noisy)
    for row, column in np.ndindex(2, 2):
        result[row::2, column::2] = bm3d.bm3d(even[row::2, column::2] / 32, 1 / 32) * 32
    return ((result * GAIN / 2) ** 2 - offset) / GAIN + GAIN / 4


def quality(data: Path, folder: Path) -> None:
    print("| Crop of | Noisy | bm3d | denoise | Developed, then denoised | Denoised, then developed |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, top, left, halved in CROPS:
        light, tags = light_of(data / "raw" / name)
        light = quiet_half(light) if halved else light
        light = light[top : top + SIDE, left : left + SIDE]
        clean, noisy = (
            saved(folder / "clean.dng", light, tags),
            saved(folder / "noisy.dng", with_noise(light), tags),
        )
        output = denoise_file(noisy, overwrite=True).output
        mosaics = mosaic_of(noisy), bm3d_by_plane(mosaic_of(noisy)), mosaic_of(output)
        pictures = denoise(develop(noisy, 16), value_range=(0, 65535)), develop(output, 16)
        scores = [psnr(light, each, data_range=1) for each in mosaics]
        scores += [psnr(develop(clean, 16), each, data_range=65535) for each in pictures]
        print(
            f"| `{name}`{', halved' * halved} | " + " | ".join(f"{score:.2f}" for score in scores) + " |",
            flush=True,
        )


def hot(data: Path, folder: Path) -> None:
    def run(light: np.ndarray, **options: bool) -> tuple[np.ndarray, int]:
        outcome = denoise_file(saved(folder / "a.dng", light, tags), overwrite=True, **options)
        return mosaic_of(outcome.output), outcome.repaired

    print("| Crop of | None planted | Replaced then | Planted, `--no-repair` | By default | Share replaced |")
    print("| --- | --- | --- | --- | --- | --- |")
    random = np.random.default_rng(1)
    for name, top, left, _ in CROPS[:2]:
        light, tags = light_of(data / "raw" / name)
        light = light[top : top + SIDE, left : left + SIDE]
        noisy, planted = with_noise(light), random.random(light.shape) < 0.001
        spoiled = noisy + planted * 10 ** random.uniform(-0.7, 0, light.shape)
        results, counts = zip(run(noisy), run(spoiled, repair=False), run(spoiled), strict=True)
        sound, left_in, repaired = (f"{psnr(light, each, data_range=1):.2f}" for each in results)
        share = counts[2] / planted.sum()
        print(f"| `{name}` | {sound} | {counts[0]} | {left_in} | {repaired} | {share:.0%} |", flush=True)
    for width in 1.25, 1.5, 2:
        sky, stars = star_field(width=width)
        colours = np.tile([[0.5, 1], [1, 0.7]], (SIDE // 2, SIDE // 2))
        count = run(with_noise(sky * colours / 3000))[1]
        print(f"Stars {width} photosites wide at half height: {count} of {len(stars)} replaced", flush=True)


def speed(data: Path, folder: Path) -> None:
    light, tags = light_of(data / "raw" / CROPS[0][0])
    raw = saved(folder / "large.dng", with_noise(np.tile(light, (3, 3))[:4000, :6000]), tags)
    Image.fromarray(develop(raw)).save(folder / "large.jpg", quality=95)
    print("| 24 megapixels | CPU seconds | Peak MB |\n| --- | --- | --- |")
    for source, output in ("dng", "dng"), ("dng", "jpg"), ("jpg", "jpg"):
        before = sum(os.times()[2:4])
        _, peak = run_command(folder / f"large.{source}", "-o", folder / f"out.{output}")
        seconds = sum(os.times()[2:4]) - before
        print(f"| {source.upper()} to {output.upper()} | {seconds:.1f} | {peak:.0f} |", flush=True)
    print(hardware())


def editors(data: Path, folder: Path) -> None:
    """A row for each file: the input and the output in darktable, then both in RawTherapee."""

    def darktable(source: Path, target: Path) -> list:
        private = "--configdir", folder, "--cachedir", folder, "--library", ":memory:"
        return ["darktable-cli", source, target, "--width", "480", "--height", "360", "--core", *private]

    def rawtherapee(source: Path, target: Path) -> list:
        return ["rawtherapee-cli", "-o", target, "-q", "-f", "-c", source]

    files = sorted((data / "raw").iterdir())
    sheet = Image.new("RGB", (4 * 480, len(files) * 360))
    print("| File | Mean difference in LibRaw, of 255 | ExifTool |\n| --- | --- | --- |")
    for row, source in enumerate(files):
        output = denoise_file(source, folder / f"{row}.dng", strength=0).output
        difference = np.abs(develop(source).astype(np.int16) - develop(output)).mean()
        verdict = subprocess.check_output(["exiftool", "-s3", "-validate", output], text=True).strip()
        print(f"| `{source.name}` | {difference:.3f} | {verdict} |", flush=True)
        for column, (editor, path) in enumerate(
            (e, p) for e in (darktable, rawtherapee) for p in (source, output)
        ):
            subprocess.run(
                editor(path, target := folder / f"{row}-{column}.jpg"), capture_output=True, check=False
            )
            if not target.exists():
                print(f"{editor.__name__} did not open {'its output' if path == output else 'the input'}")
                continue
            with Image.open(target) as image:
                image.thumbnail((480, 360))
                sheet.paste(image, (column * 480, row * 360))
    sheet.save("editors.png")


def main() -> None:
    arguments, tasks = parser(__doc__), {task.__name__: task for task in (quality, hot, speed, editors)}
    arguments.add_argument("task", choices=tasks)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        tasks[options.task](options.data, Path(folder))


if __name__ == "__main__":
    main()
