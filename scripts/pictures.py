"""Make the samples and the before-and-after picture in images/, from scikit-image's photographs."""

import numpy as np
from common import ROOT
from PIL import Image
from scipy.ndimage import convolve
from skimage import data

from denoise import denoise, psnr

IMAGES = ROOT / "images"
CROP, ZOOM = np.s_[40:200, 130:350], 2
PHOTONS, READ_NOISE, GAMMA = 250, 3, 2.2
"""At white, and in electrons: a small sensor in dim light."""


def with_camera_noise(picture: np.ndarray) -> np.ndarray:
    """Photon and read noise on a Bayer sensor, demosaiced and put through a tone curve."""
    light = PHOTONS * (picture / 255) ** GAMMA
    rows, columns = np.indices(light.shape[:2]) % 2
    sites = np.eye(3)[rows + columns]
    noise = np.random.default_rng(0).normal(0, np.sqrt(light + READ_NOISE**2)) * sites
    tent = np.outer([1, 2, 1], [1, 2, 1])[..., None]
    noisy = light + convolve(noise, tent) / convolve(sites, tent)
    return np.rint(255 * (noisy / PHOTONS).clip(0, 1) ** (1 / GAMMA)).astype(np.uint8)


def main() -> None:
    cat = data.chelsea()
    (IMAGES / "clean").mkdir(exist_ok=True)
    for name, pixels in ("camera", data.camera()), ("cat", cat), ("coffee", data.coffee()[10:330, 150:470]):
        Image.fromarray(pixels).save(IMAGES / "clean" / f"{name}.png", optimize=True)
    noisy = with_camera_noise(cat)
    Image.fromarray(noisy).save(IMAGES / "noisy-cat.png", optimize=True)
    result = denoise(noisy)
    print(f"{psnr(cat, noisy):.1f} dB before, {psnr(cat, result):.1f} dB after")
    gap = np.full_like(noisy[CROP][:, :4], 255)
    pair = np.hstack([noisy[CROP], gap, result[CROP]]).repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)
    Image.fromarray(pair).save(IMAGES / "before-after.png", optimize=True)


if __name__ == "__main__":
    main()
