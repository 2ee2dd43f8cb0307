"""PSNR, SSIM and time of presets and peers, on the same noisy arrays.

    python scripts/quality.py set12 --levels 15 25 50 --methods fast balanced best bm3d
    python scripts/quality.py cc15 polyu --methods balanced
    python scripts/quality.py set12 --ablation

A set is a folder under --data, or any path. One with *_real and *_mean files holds camera noise, and nothing
is added. The peers' PSNR and SSIM are cached in .cache/. Times are never cached: each method is timed on the
set's largest image, and the ratio is to the last method.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import numpy as np
from common import ROOT, add_noise, camera_pairs, clean_images, hardware, parser, timed

from denoise import PRESETS, Preset, denoise, estimate_noise, psnr
from denoise.metrics import ssim
from denoise.report.methods import METHODS

Run = Callable[[np.ndarray, float | None], np.ndarray]
CACHE = ROOT / ".cache" / "peers"


def run_preset(preset: Preset, blind: bool, noisy: np.ndarray, sigma: float | None) -> np.ndarray:
    return denoise(noisy, sigma=None if blind else sigma, preset=preset)


def run_peer(name: str, noisy: np.ndarray, sigma: float | None) -> np.ndarray:
    method = METHODS[name]
    return method.run(noisy.astype(float), sigma or method.grain_factor * estimate_noise(noisy).sigma)


def ablations() -> dict[str, Preset]:
    variants = {}
    for name in ("fast", "balanced", "best"):
        whole = PRESETS[name]
        coding = replace(whole, recipes=tuple(recipe._replace(rounds=()) for recipe in whole.recipes))
        variants[f"{name}: DCT"] = replace(coding, iterations=0)
        variants[f"{name}: learned"] = coding
        variants[f"{name}: DCT, refined"] = replace(whole, iterations=0)
        variants[f"{name}: learned, refined"] = whole
    return variants


def score(run: Run, noisy: np.ndarray, clean: np.ndarray, sigma: float | None) -> list[float]:
    result = run(noisy, sigma).clip(0, 255)
    return [psnr(clean, result, data_range=255), ssim(clean, result, data_range=255)]


def cached_score(
    name: str, run: Run, noisy: np.ndarray, clean: np.ndarray, sigma: float | None
) -> list[float]:
    """A peer's score, stored under everything that it depends on."""
    method = METHODS[name]
    level = sigma or estimate_noise(noisy).sigma
    settings = f"{method.description} {version(method.package or 'scikit-image')} {level}"
    path = CACHE / f"{hashlib.sha256(settings.encode() + noisy.tobytes() + clean.tobytes()).hexdigest()}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(score(run, noisy, clean, sigma)))
    return json.loads(path.read_text())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="+")
    arguments.add_argument("--levels", type=float, nargs="+", default=[25])
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=["fast", "balanced", "best"])
    arguments.add_argument("--blind", action="store_true", help="withhold sigma from the presets")
    arguments.add_argument("--ablation", action="store_true", help="run each preset with parts left out")
    arguments.add_argument("--no-times", action="store_true")
    options = arguments.parse_args()
    presets = ablations() if options.ablation else PRESETS
    runs: dict[str, Run] = {
        name: partial(run_preset, presets[name], options.blind)
        if name in presets
        else partial(run_peer, name)
        for name in (presets if options.ablation else options.methods)
    }
    print(hardware())
    for name in options.sets:
        folder = options.data / name
        shots = camera_pairs(folder)
        for sigma in [None] if shots else options.levels:
            pairs = shots or [
                (add_noise(clean, sigma, seed), clean) for seed, clean in enumerate(clean_images(folder))
            ]
            if not pairs:
                arguments.error(f"{folder} holds no PNG files and no camera pairs")
            report(
                f"{name}, {f'σ = {sigma:g}' if sigma else 'camera noise'}",
                pairs,
                sigma,
                runs,
                presets,
                not options.no_times,
            )


def report(
    title: str,
    pairs: list[tuple[np.ndarray, np.ndarray]],
    sigma: float | None,
    runs: dict[str, Run],
    presets: dict[str, Preset],
    times: bool,
) -> None:
    before = np.array([psnr(clean, noisy, data_range=255) for noisy, clean in pairs])
    print(f"\n{title}: {len(pairs)} images, noisy {before.mean():.2f} dB")
    seconds = {}
    if times:
        largest = max((noisy for noisy, _ in pairs), key=np.size)
        for name, run in runs.items():
            run(largest[:64, :64], sigma)  # Warm up.
            seconds[name] = timed(run, largest, sigma)[1]
    print(f"{'':28}  PSNR    SSIM  least gain" + "  seconds  speed" * times)
    for name, run in runs.items():
        measure = score if name in presets else partial(cached_score, name)
        psnrs, ssims = np.transpose([measure(run, noisy, clean, sigma) for noisy, clean in pairs])
        line = f"{name:28} {psnrs.mean():5.2f}  {ssims.mean():.4f}  {(psnrs - before).min():+10.2f}"
        if times:
            line += f"  {seconds[name]:7.3f}  {list(seconds.values())[-1] / seconds[name]:4.1f}×"
        print(line, flush=True)


if __name__ == "__main__":
    main()
