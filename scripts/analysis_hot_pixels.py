"""Measure how well the patch analysis finds hot pixels, and how often it lists a pixel that is not one.

Hot pixels are planted at random: set to 255 after the noise is added, in one channel of a colour image.
A smeared one also lifts its neighbours, as bilinear demosaicing does to a red or blue sensor pixel.
AUC ranks all pixels by the outlier map, or by their distance from a 3×3 median for comparison.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.ndimage import convolve, median_filter
from sklearn.metrics import roc_auc_score

from denoise.analysis.outliers import find_outliers
from denoise.analysis.patch_model import fit_patch_model
from denoise.files import read_picture

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# The files, the deviation of the noise to add, the share of hot pixels to plant, and whether to smear them.
PLANTED = [
    ("set12/0[125].png", 25, 0.005, False),
    ("set12/*.png", 25, 0.005, False),
    ("set12/*.png", 5, 0.005, False),
    ("kodak24/*.png", 10, 0.001, False),
    ("cc15/*_real.png", 0, 0.001, False),
    ("cc15/*_real.png", 0, 0.0001, True),
    ("polyu/*_real.JPG", 0, 0.001, False),
]
UNTOUCHED = [
    ("set12/*.png", 0),
    ("set12/*.png", 10),
    ("set12/*.png", 25),
    ("set12/*.png", 50),
    ("kodak24/*.png", 0),
    ("kodak24/*.png", 25),
    ("cc15/*_real.png", 0),
    ("polyu/*_real.JPG", 0),
    ("photos/*_Real.JPG", 0),
]


def plant(
    clean: np.ndarray, sigma: float, share: float, seed: int, *, smear: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (H, W, channels) image with unclipped noise and hot pixels, and a mask of the latter."""
    rng = np.random.default_rng([seed, 1])
    image = np.atleast_3d(clean + sigma * rng.standard_normal(clean.shape, np.float32))
    hot = rng.random(clean.shape[:2]) < share
    weights = np.zeros_like(image)
    weights[*np.nonzero(hot), rng.integers(image.shape[2], size=hot.sum())] = 1
    if smear:
        weights = convolve(weights, np.outer([0.5, 1, 0.5], [0.5, 1, 0.5])[..., None], mode="constant").clip(
            0, 1
        )
    return (1 - weights) * image + weights * 255, hot


def detect(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the outlier map and the list, as `analyze` does, without fitting a denoiser."""
    return find_outliers(image, fit_patch_model(image, np.random.default_rng(0)), None)


def planted_row(files: Iterable[Path], sigma: float, share: float, smear: bool) -> str:
    areas, median_areas, listed, found, planted = [], [], 0, 0, 0
    for seed, file in enumerate(files):
        image, hot = plant(read_picture(file), sigma, share, seed, smear=smear)
        outliers, pixels = detect(image)
        from_median = np.abs(image - median_filter(image, (3, 3, 1))).max(axis=2)
        areas.append(roc_auc_score(hot.ravel(), outliers.ravel()))
        median_areas.append(roc_auc_score(hot.ravel(), from_median.ravel()))
        listed += len(pixels)
        found += hot[pixels["y"], pixels["x"]].sum()
        planted += hot.sum()
    return (
        f"AUC {np.mean(areas):.3f} (lowest {min(areas):.3f}, median filter {np.mean(median_areas):.3f})  "
        f"precision {found / max(listed, 1):.3f}  recall {found / planted:.3f}"
    )


def untouched_row(files: Iterable[Path], sigma: float) -> str:
    shares = []
    for seed, file in enumerate(files):
        # Stored in 8 bits, since clipping skews the noise and makes false alarms likelier.
        image = plant(read_picture(file), sigma, 0, seed)[0].round().clip(0, 255).astype(np.uint8)
        outliers, pixels = detect(image)
        shares.append(len(pixels) / outliers.size)
    return f"listed {np.mean(shares):.4%} of the pixels (highest {max(shares):.4%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DATA, help="the folder of public test sets")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the sets whose name holds this")
    options = parser.parse_args()

    def files(pattern: str) -> list[Path]:
        return sorted(options.data.glob(pattern)) or parser.error(f"no {pattern} in {options.data}")

    for pattern, sigma, share, smear in PLANTED:
        if options.only in pattern:
            kind = f"{share:.2%} {'smeared' if smear else 'hot'}"
            print(f"{pattern:18} σ {sigma:<3}{kind:15}{planted_row(files(pattern), sigma, share, smear)}")
    for pattern, sigma in UNTOUCHED:
        if options.only in pattern:
            print(f"{pattern:18} σ {sigma:<3}{'none':15}{untouched_row(files(pattern), sigma)}")


if __name__ == "__main__":
    main()
