"""How the default preset does with no settings on noise other than a camera's (for that, see quality.py).

python scripts/blind.py                       every check
python scripts/blind.py stars --chart docs/flux-bias.png
"""

import warnings
from pathlib import Path

import numpy as np
from common import clean_images, hardware, parser

from denoise import denoise, estimate_noise, fit, psnr
from denoise.noise.synthetic import add_noise

SKY, READ_NOISE, OFFSET = 20, 1, 100
STAR_WIDTH, APERTURE, SPACING = 1.5, 5, 32


def mean_psnr(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    return float(np.mean([psnr(clean, result.clip(0, 255), data_range=255) for clean, result in pairs]))


def sigma(data: Path) -> None:
    for name in ("set12", "kodak24"):
        images = clean_images(data / name)
        for level in (10, 15, 25, 50):
            found = [
                estimate_noise(add_noise(clean, level, seed=seed)).sigma for seed, clean in enumerate(images)
            ]
            errors = 100 * np.abs(np.divide(found, level) - 1)
            print(f"{name}, σ = {level}: off by {errors.mean():.1f}% on average, {errors.max():.1f}% at most")


def clean(data: Path) -> None:
    changes = [psnr(image, denoise(image)) for image in clean_images(data / "kodak24")]
    print(f"kodak24, no noise added: {np.mean(changes):.1f} dB to the input, {min(changes):.1f} at worst")


def clipped(data: Path) -> None:
    images = clean_images(data / "set12")
    noisy = [add_noise(image, 50, seed=seed) for seed, image in enumerate(images)]
    whole = mean_psnr([(image, denoise(shot)) for image, shot in zip(images, noisy, strict=True)])
    cut = mean_psnr(
        [
            (image, denoise(shot.round().clip(0, 255).astype(np.uint8)))
            for image, shot in zip(images, noisy, strict=True)
        ]
    )
    print(f"set12, σ = 50: {whole:.2f} dB unclipped, {cut:.2f} clipped to 8 bits")


def counts(photons: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (
        (random.poisson(photons) + random.normal(OFFSET, READ_NOISE, photons.shape)).round().astype(np.uint16)
    )


def photons(data: Path) -> None:
    images, random, per_level = clean_images(data / "set12"), np.random.default_rng(0), 30 / 255
    shots = [counts(image * per_level, random) for image in images]

    def run(level: float | None) -> list[tuple[np.ndarray, np.ndarray]]:
        results = [fit(shot, sigma=level).apply(shot, dtype=np.float32) for shot in shots]
        return [(image, (result - OFFSET) / per_level) for image, result in zip(images, results, strict=True)]

    best, level = max((mean_psnr(run(level)), level) for level in (3.75, 4, 4.25, 4.5, 4.75))
    blind = run(None)
    drift = max(
        abs(result.mean() / ((shot.mean() - OFFSET) / per_level) - 1)
        for (_, result), shot in zip(blind, shots, strict=True)
    )
    print(
        f"set12, peak of 30 photons: {mean_psnr(blind):.2f} dB; the best single σ, {level}, gives {best:.2f}"
    )
    print(f"  mean brightness moves by {100 * drift:.2f}% at most")


def stars(chart: Path | None) -> None:
    """Stars of every brightness at random places on one field, measured through a fixed aperture."""
    ratios, cells, random = np.array([1, 2, 3, 5, 7, 10, 20, 50, 100]), 36, np.random.default_rng(0)
    variance = SKY + READ_NOISE**2
    snr = random.permutation(np.resize(ratios, cells**2)).reshape(cells, 1, cells, 1)
    rows, columns = random.uniform(10, SPACING - 10, (2, cells, 1, cells, 1))
    squared = (np.arange(SPACING)[:, None, None] - rows) ** 2 + (np.arange(SPACING) - columns) ** 2
    light = snr * np.sqrt(variance) * np.exp(-squared / (2 * STAR_WIDTH**2))
    shot = counts(SKY + light.reshape(cells * SPACING, -1), random)
    result = fit(shot).apply(shot, dtype=np.float32).reshape(light.shape) - OFFSET - SKY
    true, found = ((field * (squared <= APERTURE**2)).sum(axis=(1, 3)) for field in (light, result))
    bias = [100 * (found / true - 1)[snr[:, 0, :, 0] == ratio].mean() for ratio in ratios]
    print(
        "star field, flux bias by peak SNR:",
        ", ".join(f"{r}: {b:+.1f}%" for r, b in zip(ratios, bias, strict=True)),
    )
    between = np.broadcast_to(squared > 8**2, result.shape)
    print(f"  between stars: the peak is {result[between].max() / np.sqrt(variance):.2f} noise deviations")
    sky = denoise(counts(np.full((1024, 1024), SKY), random).astype(np.float32)) - OFFSET - SKY
    print(f"  empty sky: the peak is {sky.max() / np.sqrt(variance):.2f} noise deviations")
    if chart:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.semilogx(ratios, bias, "o-", color="#0072b2")
        axes.set_xticks(ratios, map(str, ratios))
        axes.set(xlabel="Peak signal over the sky's noise", ylabel="Mean error of aperture flux (%)")
        axes.grid(alpha=0.3)
        figure.savefig(chart, dpi=110)


def main() -> None:
    checks = {check.__name__: check for check in (sigma, clean, clipped, photons)}
    arguments = parser(__doc__)
    arguments.add_argument("checks", nargs="*", help=f"any of {', '.join(checks)}, stars")
    arguments.add_argument("--chart", type=Path, help="where to draw the stars' flux bias")
    options = arguments.parse_args()
    warnings.simplefilter("error", UserWarning)
    print(hardware())
    for name in options.checks or [*checks, "stars"]:
        stars(options.chart) if name == "stars" else checks[name](options.data)


if __name__ == "__main__":
    main()
