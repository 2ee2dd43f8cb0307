"""PSNR, SSIM and time of presets and peers, on the same noisy arrays.

    python scripts/quality.py set12 --levels 15 25 50 --methods fast balanced best bm3d
    python scripts/quality.py cc15 polyu --methods balanced
    python scripts/quality.py kodak24+cc15 --held-out
    python scripts/quality.py set12 --ablation

A set is a folder under --data, or any path. One with *_real and *_mean files holds camera noise, and nothing
is added. kodak24+cc15 lays the second set's real noise on the first one's sharp pictures.

The peers' PSNR and SSIM are cached in .cache/. Times are never cached: each method is timed on the
set's largest image, and the ratio is to the last method.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version

import numpy as np
from common import ROOT, hardware, parser, run_preset, timed, trials

from denoise import PRESETS, Preset
from denoise.report.methods import METHODS
from denoise.report.peers import Aid, best_aid, possible_aids
from denoise.report.records import REAL
from denoise.report.trials import Trial

Run = Callable[[Trial], np.ndarray]
CACHE = ROOT / ".cache" / "peers"
AIDS: dict[tuple[str, float], Aid] = {}


def run_peer(name: str, trial: Trial) -> np.ndarray:
    """On real noise, with the help that `denoise compare` gives. The search for that is not timed."""
    if trial.noise != REAL:
        return METHODS[name].run(trial.noisy, trial.sigma)
    if (key := (name, trial.sigma)) not in AIDS:
        AIDS[key] = best_aid(METHODS[name], trial, possible_aids(trial) or [Aid(0)])
    return AIDS[key].run(METHODS[name], trial.noisy)


def ablations() -> dict[str, Preset]:
    """The default preset, with its steps added one by one, and with the dictionary learned or not."""
    whole = PRESETS["balanced"]
    groups = replace(whole, detail=0)
    coding = replace(groups, recipes=tuple(recipe._replace(rounds=()) for recipe in whole.recipes))
    return {
        f"{steps}, {atoms}": replace(preset, iterations=iterations)
        for steps, preset in (("coding", coding), ("with groups", groups), ("with gains", whole))
        for atoms, iterations in (("DCT", 0), ("K-SVD", whole.iterations))
    }


def score(run: Run, trial: Trial) -> tuple[float, float]:
    return trial.score(trial.finish(run(trial)))


def cached_score(name: str, run: Run, trial: Trial) -> tuple[float, float]:
    """A peer's score, stored under everything that it depends on."""
    method = METHODS[name]
    told = [(aid.sigma, str(aid)) for aid in possible_aids(trial)] if trial.noise == REAL else trial.sigma
    settings = f"{method.description} {version(method.package or 'scikit-image')} {told}"
    key = hashlib.sha256(settings.encode() + trial.noisy.tobytes() + trial.clean.tobytes()).hexdigest()
    if not (path := CACHE / f"{key}.json").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(score(run, trial)))
    return json.loads(path.read_text())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="+")
    arguments.add_argument("--levels", type=float, nargs="+", default=[25])
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=["fast", "balanced", "best"])
    arguments.add_argument("--blind", action="store_true", help="withhold sigma from the presets")
    arguments.add_argument(
        "--ablation", action="store_true", help="run the default preset with parts left out"
    )
    arguments.add_argument("--held-out", action="store_true", help="only the images that tune.py holds out")
    arguments.add_argument("--no-times", action="store_true")
    options = arguments.parse_args()
    presets = ablations() if options.ablation else PRESETS
    runs: dict[str, Run] = {
        name: partial(run_preset, presets[name], blind=options.blind)
        if name in presets
        else partial(run_peer, name)
        for name in (presets if options.ablation else options.methods)
    }
    print(hardware())
    for name in options.sets:
        for sigma in options.levels:
            cases = trials(options.data / name, sigma)[slice(1, None, 2) if options.held_out else slice(None)]
            is_real = cases[0].noise == REAL
            title = f"{name}, {'camera noise' if is_real else f'σ = {sigma:g}'}"
            report(title, cases, runs, presets, not options.no_times)
            if is_real:
                break


def report(
    title: str, cases: list[Trial], runs: dict[str, Run], presets: dict[str, Preset], times: bool
) -> None:
    before = np.array([trial.score(trial.noisy)[0] for trial in cases])
    print(f"\n{title}: {len(cases)} images, noisy {before.mean():.2f} dB")
    seconds = {}
    if times:
        largest = max(cases, key=lambda trial: trial.noisy.size)
        for name, run in runs.items():
            is_helped = largest.noise == REAL and name not in presets
            run(largest if is_helped else replace(largest, noisy=largest.noisy[:64, :64]))  # Warm up.
            seconds[name] = timed(run, largest)[1]
    print(f"{'':28}  PSNR    SSIM  least gain" + "  seconds  speed" * times)
    for name, run in runs.items():
        measure = score if name in presets else partial(cached_score, name)
        psnrs, ssims = np.transpose([measure(run, trial) for trial in cases])
        line = f"{name:28} {psnrs.mean():5.2f}  {ssims.mean():.4f}  {(psnrs - before).min():+10.2f}"
        if times:
            line += f"  {seconds[name]:7.3f}  {list(seconds.values())[-1] / seconds[name]:4.1f}×"
        print(line, flush=True)


if __name__ == "__main__":
    main()
