"""Print the `paper` preset's PSNR beside Table I of Elad and Aharon (2006).

Exits with status 1 if a mean is 0.15 dB short.
"""

import sys

import numpy as np
from common import parser, read

from denoise import denoise, psnr
from denoise.noise.synthetic import add_noise

IMAGES = {"Lena": "08", "Barbara": "09", "Boat": "10", "House": "02", "Peppers": "03"}
PUBLISHED = {
    10: [35.47, 34.42, 33.64, 35.98, 34.28],
    15: [33.70, 32.37, 31.73, 34.32, 32.22],
    25: [31.32, 29.60, 29.28, 32.15, 29.73],
    50: [27.79, 25.47, 25.95, 27.95, 26.13],
}


def main() -> int:
    data = parser(__doc__).parse_args().data
    images = [read(data / "set12" / f"{number}.png") for number in IMAGES.values()]
    names = "".join(f"{name:>8}" for name in [*IMAGES, "Mean"])
    print(f"{'':3}{'published':^48} | {'measured':^48}\n{'σ':>3}{names} | {names}  difference")
    differences = []
    for sigma, published in PUBLISHED.items():
        measured = [
            psnr(
                clean,
                denoise(add_noise(clean, sigma, seed=seed), sigma=sigma, preset="paper").clip(0, 255),
                data_range=255,
            )
            for seed, clean in enumerate(images)
        ]
        differences.append(np.mean(measured) - np.mean(published))
        left, right = (
            "".join(f"{value:8.2f}" for value in [*row, np.mean(row)]) for row in (published, measured)
        )
        print(f"{sigma:3}{left} | {right}  {differences[-1]:+10.2f}", flush=True)
    return int(min(differences) < -0.15)


if __name__ == "__main__":
    sys.exit(main())
