"""Make the samples and the before-and-after picture in images/, from scikit-image's photographs."""

import numpy as np
from common import ROOT
from PIL import Image
from skimage import data

from denoise import denoise, psnr
from denoise.noise.synthetic import add_noise

IMAGES = ROOT / "images"
SIGMA, CROP, ZOOM = 20, np.s_[70:230, 130:350], 2


def main() -> None:
    cat = data.chelsea()
    (IMAGES / "clean").mkdir(exist_ok=True)
    for name, pixels in ("camera", data.camera()), ("cat", cat), ("coffee", data.coffee()[10:330, 150:470]):
        Image.fromarray(pixels).save(IMAGES / "clean" / f"{name}.png", optimize=True)
    noisy = add_noise(cat, SIGMA, seed=0).round().clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(IMAGES / "noisy-cat.png", optimize=True)
    result = denoise(noisy)
    print(f"{psnr(cat, noisy):.1f} dB before, {psnr(cat, result):.1f} dB after")
    gap = np.full_like(noisy[CROP][:, :4], 255)
    pair = np.hstack([noisy[CROP], gap, result[CROP]]).repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)
    Image.fromarray(pair).save(IMAGES / "before-after.png", optimize=True)


if __name__ == "__main__":
    main()
