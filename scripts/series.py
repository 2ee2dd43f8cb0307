"""Low-rank denoising of cubes, diffusion scans and movies: against peers, and what it does to a measurement.

    python scripts/series.py                 every part
    python scripts/series.py events cells

Times are CPU seconds on one thread. Needs the `benchmark` dependency group and the `science` extra.
"""

from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from common import cpu_timed, hardware, parser
from scipy.ndimage import gaussian_filter
from skimage.data import camera
from threadpoolctl import threadpool_limits

from denoise import denoise, psnr

PLACES = np.mgrid[12:128:26, 12:128:26].reshape(2, -1).T
HEIGHTS = 1, 2, 3, 5
"""Of the planted spots, in standard deviations of one pixel's noise."""


def cube(data: Path) -> None:
    from bm4d import bm4d

    clean = np.load(data / "series" / "jasper_ridge.npz")["cube"]
    clean = clean / clean.max()
    noisy, ours = np.random.default_rng(0).normal(clean, 0.05), partial(denoise, axes="YXC", workers=1)
    ours(noisy)  # Loads the kernels.
    for channels in "joint", "independent":
        result, seconds = cpu_timed(ours, noisy, channels=channels)
        print(f"Jasper Ridge, {channels}: {psnr(clean, result, data_range=1):.2f} dB, {seconds:.2f} s")
    for place, band in (0, 0), (30, 40), (30, 80), (60, 120):
        crop = np.s_[place : place + 40, place : place + 40, band : band + 40]
        for title, run in ("joint", ours), ("bm4d", partial(bm4d, sigma_psd=0.05)):
            result, seconds = cpu_timed(run, noisy[crop])
            score = psnr(clean[crop], result, data_range=1)
            print(f"  40³ from band {band}, {title}: {score:.2f} dB, {seconds:.2f} s")


def diffusion(data: Path) -> None:
    """Tensors in the tissues of a real brain, with b = 1000 s/mm² and Rician noise."""
    from dipy.core.gradients import gradient_table
    from dipy.denoise.localpca import mppca
    from dipy.reconst.dti import TensorModel

    brain = nibabel.load(data / "volumes" / "mni_t1.nii.gz").get_fdata()[50:146:2, 68:164:2, 80:100:2].T
    shade, random = brain / np.quantile(brain, 0.99), np.random.default_rng(0)
    white, fluid = np.interp(shade, [0.72, 0.92], [0, 1]), np.interp(shade, [0.3, 0.65], [1, 0])
    fibres = _unit(gaussian_filter(random.normal(size=(*brain.shape, 3)), 2.5, axes=(0, 1, 2)))
    for count in 64, 20:
        gradients = _unit(random.normal(size=(count, 3)))
        along = np.einsum("zyxk,gk->gzyx", fibres, gradients) ** 2
        tissues = (1000 * white, 0.3 + 1.4 * along), (1300 * (1 - white - fluid), 0.8), (2000 * fluid, 3)
        unweighted = sum(signal for signal, _ in tissues)
        clean = np.concatenate([[unweighted], sum(signal * np.exp(-rate) for signal, rate in tissues)])
        noisy = np.abs(clean + 80 * random.normal(size=(*clean.shape, 2)) @ [1, 1j])
        table = gradient_table(np.append(0, [1000] * count), bvecs=np.vstack([np.zeros(3), gradients]))
        ours = partial(denoise, axes="TZYX", workers=1)
        ours(noisy[..., :24, :24], frames="joint")  # Loads the kernels.
        runs = {
            "no denoising": np.asarray,
            "each direction alone": ours,
            "joint": partial(ours, frames="joint"),
            "DIPY's MP-PCA": lambda scan: mppca(scan.T).T,
        }
        anisotropy = TensorModel(table, fit_method="OLS").fit(clean[:, white > 0.8].T).fa
        for title, run in runs.items():
            result, seconds = cpu_timed(run, noisy)
            found = TensorModel(table, fit_method="OLS").fit(result[:, white > 0.8].T).fa
            error = np.sqrt(np.mean((found - anisotropy) ** 2))
            print(f"{count} directions, {title}: RMS error of FA {error:.4f}, {seconds:.1f} s")


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _spots(width: float) -> np.ndarray:
    """One plane for each of the places, with a Gaussian of height 1."""
    offsets = np.indices((128, 128)) - PLACES[:, :, None, None]
    return np.exp(-(offsets**2).sum(axis=1) / (2 * width**2))


def _report(title: str, background: np.ndarray, pattern: np.ndarray, ways: dict[str, dict]) -> None:
    """Plant the pattern under white noise of σ = 1, and print the share of it that each way keeps."""
    noisy = np.random.default_rng(0).normal(background)
    for way, options in ways.items():
        without = denoise(noisy, **options)
        changes = (denoise(noisy + height * pattern, **options) - without for height in HEIGHTS)
        kept = [np.vdot(each, pattern) / np.vdot(pattern, pattern) for each in changes] / np.array(HEIGHTS)
        print(
            f"{title}, {way}:", ", ".join(f"{h}σ {share:.0%}" for h, share in zip(HEIGHTS, kept, strict=True))
        )


def _scene() -> np.ndarray:
    return gaussian_filter(camera()[::4, ::4] / 20, 1)


_FRAMES = {way: {"axes": "TYX", "frames": way} for way in ("joint", "separate")}


def events(data: Path) -> None:
    """In a still movie of 200 frames, each spot lights once, for one frame."""
    pattern = np.zeros((200, 128, 128))
    pattern[4::8] = _spots(2)
    _report("A flash", np.broadcast_to(_scene(), pattern.shape), pattern, _FRAMES)


def activations(data: Path) -> None:
    """As in fMRI, the spots are on for ten frames and off for ten. Each lags the last by a frame."""
    is_on = (np.arange(200)[:, None] - np.arange(len(PLACES))) // 10 % 2
    pattern = np.tensordot(is_on - 0.5, _spots(1), 1)
    _report("An activation", np.broadcast_to(_scene(), pattern.shape), pattern, _FRAMES)


def cells(data: Path) -> None:
    """Three dyes fill 40 channels, and each spot shows in one channel alone."""
    spectra = np.exp(-(((np.arange(40) - np.array([[10], [20], [30]])) / 8) ** 2))
    background = np.stack([_scene(), _scene().T, _scene()[::-1]], axis=-1) @ spectra
    pattern = np.zeros(background.shape)
    pattern[..., 7:32] = np.moveaxis(_spots(2), 0, -1)
    ways = {way: {"axes": "YXC", "channels": way} for way in ("joint", "independent")}
    _report("A rare cell", background, pattern, ways)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cube, diffusion, events, activations, cells)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    options = arguments.parse_args()
    print(hardware())
    with threadpool_limits(1):
        for name in options.parts or parts:
            parts[name](options.data)
