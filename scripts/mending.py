"""Measure filling, repair and destriping. The noise is not declared. Times are CPU seconds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import numpy as np
from defective import hot_sky, stars_touched, with_impulses
from skimage.restoration import inpaint_biharmonic

from denoise import denoise, fit
from denoise.execute.pool import Pool
from denoise.image.color import PlaneKind
from denoise.mending.painting import Painter, Schedule
from denoise.metrics import psnr
from denoise.noise.sample import Sample
from denoise.noise.synthetic import add_noise


def decibels(clean: np.ndarray, result: np.ndarray) -> float:
    return psnr(clean, result.clip(0, 255), data_range=255)


def coded_alone(clean: np.ndarray, known: np.ndarray, learns: bool) -> np.ndarray:
    with Pool(1) as pool:
        painter = Painter.fit(Sample(clean[None, None], known[None], PlaneKind.GREY), 0, learns, 0, pool)
    result = clean.astype(float)
    result[~known] = painter.paint(clean[None], known[None], ~known[None], Schedule(sides=()))
    return result


def filling(data: Path, step: int) -> None:
    denoise(np.where(np.eye(96), np.nan, add_noise(np.zeros((96, 96)), 1)), fill=True)  # Loads the kernels.
    rows = []
    for seed, clean in enumerate(common.clean_images(data / "set12")[::step]):
        missing = np.random.default_rng(seed).random(clean.shape) < 0.5
        ours, seconds = common.cpu_timed(denoise, np.where(missing, np.nan, clean), fill=True, workers=1)
        peer, peer_seconds = common.cpu_timed(inpaint_biharmonic, np.where(missing, 0.0, clean), missing)
        results = ours, peer, coded_alone(clean, ~missing, True), coded_alone(clean, ~missing, False)
        rows.append([*(decibels(clean, each) for each in results), seconds, peer_seconds])
    words = (
        "fill {:.2f} dB, biharmonic {:.2f}, coding alone {:.2f}, with the DCT {:.2f}; {:.2f} s against {:.2f}"
    )
    print("Set12, half missing:", words.format(*np.mean(rows, axis=0)))


def scattered(data: Path, step: int) -> None:
    rows = []
    for seed, clean in enumerate(common.clean_images(data / "set12")[::step]):
        missing = np.random.default_rng(seed).random(clean.shape) < 0.1
        holed = np.where(missing, np.nan, clean)
        # The first run loads the kernels.
        ours, seconds = [
            common.cpu_timed(denoise, holed, fill=True, strength=0, workers=1) for _ in range(2)
        ][-1]
        peer, peer_seconds = common.cpu_timed(inpaint_biharmonic, np.where(missing, 0.0, clean), missing)
        rows.append([decibels(clean, ours), decibels(clean, peer), seconds, peer_seconds])
    words = "fill {:.2f} dB, biharmonic {:.2f}; {:.3f} s against {:.3f}"
    print("Set12, a tenth missing:", words.format(*np.mean(rows, axis=0)))


def flawed_set12(data: Path, step: int) -> None:
    def striped(noisy: np.ndarray, seed: int) -> np.ndarray:
        return noisy + np.random.default_rng([seed, 3]).normal(0, 5, (len(noisy), 1))

    repair, rows = {"repair": True}, {"destripe": "rows"}
    cases: dict[str, tuple[Callable[[np.ndarray, int], np.ndarray], dict[str, Any]]] = {
        "0.2% hot pixels": (lambda noisy, seed: with_impulses(noisy, 0.002, (255,), seed), repair),
        "0.2% raised by 100": (
            lambda noisy, seed: noisy + with_impulses(0 * noisy, 0.002, (100,), seed),
            repair,
        ),
        "5% salt and pepper": (lambda noisy, seed: with_impulses(noisy, 0.05, (0, 255), seed), repair),
        "3% random values": (lambda noisy, seed: with_impulses(noisy, 0.03, tuple(range(256)), seed), repair),
        "row offsets of 5": (striped, rows),
        "no row offsets": (lambda noisy, seed: noisy, rows),
    }
    images = common.clean_images(data / "set12")[::step]
    noisy = [add_noise(clean, 10, seed=seed) for seed, clean in enumerate(images)]
    plain = [decibels(clean, denoise(each, workers=1)) for clean, each in zip(images, noisy, strict=True)]
    for name, (spoil, options) in cases.items():
        losses = [
            plain[seed] - decibels(clean, denoise(spoil(noisy[seed], seed), workers=1, **options))
            for seed, clean in enumerate(images)
        ]
        print(f"Set12, σ = 10, {name}: {np.mean(losses):.2f} dB lost (at most {max(losses):.2f})")


def sound_kodak(data: Path, step: int) -> None:
    rows = []
    for seed, clean in enumerate(common.clean_images(data / "kodak24")[::step]):
        noisy = add_noise(clean, 10, seed=seed)
        plain, seconds = common.cpu_timed(denoise, noisy, workers=1)
        model, fitting = common.cpu_timed(fit, noisy, repair=True, workers=1)
        repaired, applying = common.cpu_timed(model.apply, noisy, workers=1)
        loss = decibels(clean, plain) - decibels(clean, repaired)
        rows.append([100 * model.defects(noisy).any(axis=2).mean(), loss, (fitting + applying) / seconds])
    words = "{:.4f}% replaced, {:.3f} dB lost, {:.2f} times the time"
    print("Kodak24, σ = 10:", words.format(*np.mean(rows, 0)), "- at most", words.format(*np.max(rows, 0)))


def astronomy(data: Path, step: int) -> None:
    import astroscrappy
    from astropy.io import fits
    from scipy.ndimage import binary_dilation

    rows = []
    for seed in range(0, 5, step):
        sky, hot, stars = hot_sky(seed)
        found = fit(sky, repair=True, strength=0).defects(sky)
        rows.append([found[hot].mean(), stars_touched(found & ~hot, stars)])
    print(
        "Star fields: {:.1%} of the hot pixels found, {:.2%} of the stars touched".format(
            *np.mean(rows, axis=0)
        )
    )
    spectrum = fits.getdata(data / "volumes" / "gmos.fits", "SCI").astype(np.float32)
    peer, found = (
        astroscrappy.detect_cosmics(spectrum)[0],
        fit(spectrum, repair=True, strength=0).defects(spectrum),
    )
    elsewhere = found & ~binary_dilation(peer, iterations=4)
    print(
        f"gmos.fits: {(found & peer).sum()} of astroscrappy's {peer.sum()}, and {elsewhere.sum()} elsewhere"
    )


def main() -> None:
    parts = {part.__name__: part for part in (filling, scattered, flawed_set12, sound_kodak, astronomy)}
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth image")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.data, options.every)


if __name__ == "__main__":
    main()
