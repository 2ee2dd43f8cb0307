"""Search for better numbers for one recipe of a preset, and print them for presets.py.

    python scripts/tune.py balanced set12 --sigma 25
    python scripts/tune.py fast cc15 polyu kodak24+cc15 kodak24+polyu --side 256

The recipe is the one that the preset picks for the sets' noise. The search moves one number at a time, keeps
what raises the score on crops of every second image, and halves its steps after each pass. The other images
are held out, and show whether the gain is real. Sizes and strides set the speed, so they stay.

The score is the mean PSNR, in which a picture that comes out worse than it went in has its loss counted
twice.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean, mode

from common import middle, parser, run_preset, trials

from denoise import PRESETS, Preset, fit, psnr
from denoise.presets import Recipe
from denoise.report.records import REAL
from denoise.report.trials import Trial

# How each number moves by a step of -1 to 1. Those that must stay above 0 are scaled.
Move = Callable[[float, float], float]
RECIPE_MOVES: dict[str, Move] = {
    "tolerance": lambda value, step: value * 1.1**step,
    "penalty": lambda value, step: max(value + 3 * step, 0),
    "flatness": lambda value, step: value * 1.3**step,
    "chroma": lambda value, step: value * 1.3**step,
    "coarse": lambda value, step: value * 1.2**step,
}
ROUND_MOVES: dict[str, Move] = {
    "match": lambda value, step: value + 0.4 * step,
    "feedback": lambda value, step: value + 0.2 * step,
    "ridge": lambda value, step: max(value * 1.5**step, 0.01),
}


def numbers(recipe: Recipe) -> Iterator[tuple[int | None, str]]:
    """The round and the name of each number to tune. The recipe's own have no round."""
    yield from ((None, name) for name in RECIPE_MOVES)
    yield from ((index, name) for index in range(len(recipe.rounds)) for name in ROUND_MOVES)


def moved(recipe: Recipe, index: int | None, name: str, step: float) -> Recipe:
    if index is None:
        return recipe._replace(**{name: round(RECIPE_MOVES[name](getattr(recipe, name), step), 2)})
    rounds = list(recipe.rounds)
    value = round(ROUND_MOVES[name](getattr(rounds[index], name), step), 2)
    rounds[index] = rounds[index]._replace(**{name: value})
    return recipe._replace(rounds=tuple(rounds))


def search(recipe: Recipe, score: Callable[[Recipe], float], passes: int) -> Recipe:
    best = score(recipe)
    for done in range(passes):
        for index, name in numbers(recipe):
            for step in (0.5**done, -(0.5**done)):
                while (found := score(candidate := moved(recipe, index, name, step))) > best + 1e-4:
                    recipe, best = candidate, found
        print(f"pass {done + 1}: {best:.3f} dB", flush=True)
    return recipe


def recipe_for(preset: Preset, trial: Trial) -> Recipe | None:
    given = (
        {"image": trial.noisy.astype(trial.dtype)}
        if trial.noise == REAL
        else {"image": trial.noisy, "sigma": trial.sigma}
    )
    return next((each.tuning.recipe for each in fit(**given, preset=preset)._denoiser.pipelines), None)


def cropped(trial: Trial, side: int) -> Trial:
    return replace(trial, clean=middle(trial.clean, side), noisy=middle(trial.noisy, side))


def merit(preset: Preset, trial: Trial) -> float:
    before, after = (
        psnr(trial.clean, each, data_range=255)
        for each in (trial.noisy, trial.finish(run_preset(preset, trial)))
    )
    return after + min(after - before, 0)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("preset", choices=PRESETS)
    arguments.add_argument("sets", nargs="+", help="as for quality.py")
    arguments.add_argument("--sigma", type=float, default=25, help="of the noise added to clean images")
    arguments.add_argument("--side", type=int, default=192, help="of the crops")
    arguments.add_argument("--passes", type=int, default=3)
    options = arguments.parse_args()
    preset = PRESETS[options.preset]
    sets = (trials(options.data / name, options.sigma) for name in options.sets)
    crops = [cropped(trial, options.side) for each in sets for trial in each]
    picked = [recipe_for(preset, crop) for crop in crops]
    start = mode(picked)
    crops = [crop for crop, recipe in zip(crops, picked, strict=True) if recipe == start]
    if start is None or len(crops) < 2:
        arguments.error("fewer than two crops share a recipe; give more images, or a larger --side")

    def score(recipe: Recipe, cases: list[Trial]) -> float:
        changed = replace(preset, recipes=tuple(recipe if each == start else each for each in preset.recipes))
        return fmean(merit(changed, each) for each in cases)

    tuned = search(start, lambda recipe: score(recipe, crops[::2]), options.passes)
    for name, cases in ("tuned on", crops[::2]), ("held out", crops[1::2]):
        print(f"{name}: {len(cases)} crops, {score(start, cases):.3f} -> {score(tuned, cases):.3f} dB")
    print(tuned)


if __name__ == "__main__":
    main()
