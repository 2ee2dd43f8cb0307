"""The presets: the settings that trade speed for quality, and a recipe for each kind of noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple, get_args

from denoise.sparse.dictionary import MAX_ATOMS, MAX_SIDE
from denoise.sparse.ksvd import Update

Case = Literal["grey", "color", "mosaic", "grain", "camera"]
"""White noise on a grey or a colour image or a raw file's mosaic, or correlated noise. A "camera" recipe
serves any of that, and a "grain" recipe only what has not been through a camera's processing."""


MAX_SCALES = 6
_STAND_INS = {"grain": "camera", "mosaic": "color"}


class Round(NamedTuple):
    """One round of group refinement. "Removed" is the noisy image less the estimate so far."""

    patch: int
    """The side of a patch."""
    group: int
    """Patches in a group: a multiple of 16."""
    radius: int
    """How far to search for them: a multiple of 8."""
    step: int
    """The distance between the groups' reference patches."""
    match: float
    """Patches are matched on the estimate plus this share of what was removed."""
    feedback: float
    """The filter is applied to the estimate plus this share. Near 0, the round only polishes the estimate."""
    ridge: float
    """The filter's regularisation, in noise variances. More is smoother."""
    project: bool = False
    """Project each patch on the estimate's patches, rather than mix the group's patches."""
    luma_only: bool = False
    """At full size, leave the colour differences as they are. They have little fine detail or noise."""


class Recipe(NamedTuple):
    """The settings for one kind and level of noise."""

    case: Case
    up_to: float
    """The highest σ that it serves, where the picture spans 255."""
    patch: int
    """The side of the dictionary's atoms."""
    stride: int
    """The distance between coded patches."""
    tolerance: float
    """OMP stops at a residual of this many standard deviations of the noise per pixel."""
    penalty: float
    """OMP also stops when an atom would gain less than this many noise variances."""
    scales: int
    """At how many sizes the image is denoised, each half the one before."""
    rounds: tuple[Round, ...]
    flatness: float = 0.1
    """No frequency of any channel counts as weaker than this share of luma's strongest."""
    coarse: float = 1.0
    """A factor on the noise's σ at the halved scales."""
    chroma: float = 1.0
    """A factor on the noise's σ in the colour differences."""


MAX_TUBE_FRAMES = 8
"""Through how many frames a patch is followed."""


class TubeRound(NamedTuple):
    """What takes the place of a `Round`, where patches can be followed through frames."""

    patch: int
    step: int
    match: float
    feedback: float
    ridge: float
    project: bool
    tube_length: int
    """The frames in a tube. Its matches are sought in the others of its track too."""
    mean_ridge: float | None
    """Each band has its own filter, and a group's mean change shrinks with this ridge. None: one for all."""


class TubeRecipe(NamedTuple):
    """The settings for frames that are denoised jointly."""

    least_gain: float
    """By how much motion must lower the logarithm of the mismatch, to be believed."""
    most_change: float
    """Places are the same if they differ, beyond the noise, by less than this share of their detail."""
    tube_length: int
    """How many frames a tube has when it is coded."""
    overlap: float
    """How many tubes of a round's grid pass each patch."""
    rounds: tuple[TubeRound, TubeRound, TubeRound]
    """For the first of a recipe's rounds, for those between or an only one, and for the last."""

    def round(self, index: int, count: int) -> TubeRound:
        return self.rounds[1 + (index > 0) - (index < count - 1)]


# fmt: off
#   TubeRecipe(least_gain, most_change, tube_length, overlap, (
#       TubeRound(patch, step, match, feedback, ridge, project, tube_length, mean_ridge), ...))
_SLICES = TubeRecipe(0.5, 0.5, 4, 1.3, (
    TubeRound(5, 5, 0.5, 1.45, 1.15, True,  3, None),
    TubeRound(4, 4, 0.0, 0.60, 0.80, False, 3, 0.0),
    TubeRound(4, 4, 0.0, 0.00, 0.20, False, 4, None)))
_REPEATS = TubeRecipe(0.04, 0.15, 8, 1.5, (
    TubeRound(6, 6, 0.5, 1.50, 0.80, True,  8, 0.4),
    TubeRound(4, 4, 0.0, 0.70, 1.00, False, 8, 0.4),
    TubeRound(5, 5, 0.0, 0.10, 0.25, False, 8, 0.4)))
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Preset:
    """How to learn and denoise. Change a copy with `dataclasses.replace(PRESETS["best"], ...)`."""

    recipes: tuple[Recipe, ...]
    """The first that fits the noise is used. One for colour serves a mosaic too."""
    iterations: int
    """Iterations of K-SVD; 0 keeps the overcomplete DCT. With `inertia`, correlated noise gets half."""
    training_patches: int
    """How many patches are drawn anew for each iteration."""
    atoms: int = 256
    update: Update = "approximate"
    inertia: float = 0.0
    """How firmly an atom keeps its shape. It counts as a patch with this many times the noise's energy."""
    learning_penalty: float = 0.0
    """The least penalty while learning from white noise, so that atoms do not learn the noise."""
    max_atoms: int = 32
    """The most atoms that OMP gives one patch."""
    fidelity: float = 0.0
    """When coded patches are averaged, the noisy pixel weighs this much, divided by the noise level."""
    detail: float = 1.0
    """The share of the detail step's correction that is made. 0 leaves the step out."""
    corrects_bias: bool = True
    """Whether to end by correcting biases, such as the brightness that clipping shifts."""
    unexplained: float = 2.0
    """A patch stays as it is if `max_atoms` leave more than this many times its noise's energy."""
    flat_group: float = 0.5
    """A group becomes its mean where the estimate's has less energy than this share of the ridge."""
    darkening_from: float = 4.0
    """From this noise level on, the shift in brightness that noise left in a developed photo is undone."""

    slices: TubeRecipe = _SLICES
    """For joint frames along a depth axis, where the picture changes steadily."""
    repeats: TubeRecipe = _REPEATS
    """For other joint frames, which show the same things again."""

    collected_patches: int = 60_000
    """How many `learn_dictionary` keeps of all its images."""
    lowest_level: float = 10.0
    """It takes cleaner images to have this noise level, so that atoms go to structure and not grain."""

    def __post_init__(self) -> None:
        # The kernels do not check their bounds, so every size is checked here.
        _require(1 <= self.atoms <= MAX_ATOMS, f"atoms must be 1 to {MAX_ATOMS}")
        _require(
            min(self.training_patches, self.max_atoms) >= 1,
            "training_patches and max_atoms must be 1 or more",
        )
        _require(
            min(self.iterations, self.inertia, self.fidelity) >= 0,
            "iterations, inertia and fidelity must be 0 or more",
        )
        _require(self.update in get_args(Update), f"update must be one of {get_args(Update)}")
        _require(0 <= self.detail <= 1, "detail must be from 0 to 1")
        self._check_recipes()
        self._check_tubes()

    def _check_recipes(self) -> None:
        for recipe in self.recipes:
            _require(2 <= recipe.patch <= MAX_SIDE, f"patch must be 2 to {MAX_SIDE}")
            _require(1 <= recipe.stride <= recipe.patch, "stride must be from 1 to the patch's side")
            _require(
                min(recipe.flatness, recipe.coarse, recipe.chroma) > 0,
                "flatness, coarse and chroma must be above 0",
            )
            _require(1 <= recipe.scales <= MAX_SCALES, f"scales must be 1 to {MAX_SCALES}")
            for each in recipe.rounds:
                _require(
                    1 <= each.step <= each.patch <= MAX_SIDE, f"a round needs 1 ≤ step ≤ patch ≤ {MAX_SIDE}"
                )
                _require(
                    each.group in range(16, 257, 16), "a round's group must be a multiple of 16, up to 256"
                )
                _require(each.radius in range(8, 65, 8), "a round's radius must be a multiple of 8, up to 64")
                _require(
                    each.ridge > 0 and math.isfinite(sum(each)),
                    "a round's numbers must be finite, and its ridge above 0",
                )

    def _check_tubes(self) -> None:
        for tubes in self.slices, self.repeats:
            _require(
                min(tubes[:4]) > 0 and len(tubes.rounds) == 3, "tubes need 3 rounds, and numbers above 0"
            )
            _require(
                all(2 <= part.tube_length <= MAX_TUBE_FRAMES for part in (tubes, *tubes.rounds)),
                f"a tube's length must be 2 to {MAX_TUBE_FRAMES}",
            )
            _require(
                all(1 <= part.step <= part.patch <= MAX_SIDE and part.ridge > 0 for part in tubes.rounds),
                f"a round of tubes needs 1 ≤ step ≤ patch ≤ {MAX_SIDE}, and a ridge above 0",
            )

    def recipe(self, case: Case, level: float) -> Recipe:
        for recipe in self.recipes:
            if recipe.case in (case, _STAND_INS.get(case)) and level <= recipe.up_to:
                return recipe
        raise ValueError(f"the preset has no recipe for {case} noise of level {level:.3g}; add one")


def as_preset(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise ValueError(f"preset must be one of {', '.join(PRESETS)} or a Preset, not {preset!r}")
    return PRESETS[preset]


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise ValueError(f"not a usable preset: {rule}")


ANY = math.inf

# fmt: off
#   Recipe(case, up_to, patch, stride, tolerance, penalty, scales, (
#       Round(patch, group, radius, step, match, feedback, ridge, project), ...), flatness, coarse)
PRESETS: Mapping[str, Preset] = MappingProxyType({
    # Elad and Aharon (2006).
    "paper": Preset(iterations=10, training_patches=62_001, update="svd", fidelity=30, corrects_bias=False,
                    detail=0, recipes=(
        Recipe("grey",   ANY, 8, 1, 1.15, 0, 1, ()),
        Recipe("color",  ANY, 8, 1, 1.15, 0, 1, ()),
        Recipe("camera", ANY, 8, 1, 1.15, 0, 1, (), 0.5),
    )),
    "fast": Preset(iterations=4, training_patches=5_000, inertia=2, recipes=(
        Recipe("grey",   ANY, 7, 2, 1.11, 3, 1, (
            Round( 8, 16, 16, 7,  0.47,  1.07, 0.35),
            Round( 7, 16,  8, 6, -0.80, -0.17, 0.41))),
        Recipe("color",  ANY, 7, 3, 0.92, 7, 1, (
            Round( 8, 16, 16, 6,  0.42,  0.19, 0.46),)),
        Recipe("grain",  ANY, 7, 3, 1.04, 2, 2, (
            Round( 8, 16,  8, 7,  2.50,  0.10, 0.70),), 0.22, 1.05, 0.78),
        Recipe("camera", ANY, 7, 6, 0.50, 5, 2, (
            Round( 8, 16, 16, 8,  1.50,  0.70, 1.60),), 1.0, 1.05, 1.3),
    )),
    "balanced": Preset(iterations=7, training_patches=8_000, inertia=2, learning_penalty=18, recipes=(
        Recipe("grey",    35, 7, 2, 1.07, 8, 1, (
            Round( 8, 32, 24, 7,  1.60,  1.54, 0.45, True),
            Round( 4, 16,  8, 3, -0.33,  0.53, 0.86),
            Round( 6, 32, 16, 6, -1.27, -0.06, 0.25))),
        Recipe("grey",   ANY, 8, 2, 1.03, 12, 1, (
            Round(11, 32, 24, 6,  0.90,  1.56, 0.22, True),
            Round( 6, 32, 24, 4,  0.36,  0.63, 0.46),
            Round( 8, 32, 24, 6, -0.32, -0.15, 0.19))),
        Recipe("mosaic", ANY, 7, 3, 0.82, 8, 2, (
            Round( 8, 32, 16, 7,  4.10,  1.10, 0.21, True),
            Round( 4, 16, 16, 4,  1.30,  0.30, 0.35),
            Round( 6, 32, 16, 6, -0.40,  0.00, 0.08))),
        Recipe("color",  ANY, 7, 2, 0.93, 6, 2, (
            Round( 9, 32, 16, 8,  1.22,  1.75, 0.52, True),
            Round( 4, 16,  8, 4,  0.78,  0.25, 0.80),
            Round( 6, 32, 16, 6, -0.42, -0.03, 0.28)), 0.1, 0.9),
        Recipe("grain",  ANY, 7, 2, 1.04, 2, 3, (
            Round( 8, 16, 16, 8,  2.50,  0.11, 0.70),
            Round( 7, 16,  8, 7,  2.40,  0.02, 0.14)), 0.22, 1.05, 0.78),
        Recipe("camera", ANY, 7, 6, 0.50, 5, 3, (
            Round( 8, 16, 16, 8,  1.40,  1.20, 1.40),
            Round(12, 16,  8, 12, 1.50,  0.30, 0.40)), 1.0, 1.05, 1.3),
    )),
    "best": Preset(iterations=15, training_patches=30_000, inertia=2, recipes=(
        Recipe("grey",   ANY, 7, 2, 1.05, 6, 2, (
            Round( 9, 32, 32, 6,  1.98,  1.44, 0.27, True),
            Round( 5, 16, 32, 3,  0.20,  0.64, 0.56),
            Round( 7, 32, 32, 4, -0.31,  0.85, 0.47, True),
            Round( 4, 16, 24, 4, -0.10,  0.35, 0.25),
            Round( 5, 32, 24, 4, -0.50,  0.40, 0.30, True),
            Round( 4, 16, 16, 2, -1.10,  0.15, 0.20),
            Round( 7, 32,  8, 3, -0.81, -0.09, 0.14))),
        Recipe("mosaic", ANY, 7, 1, 0.82, 8, 2, (
            Round( 8, 48, 24, 4,  4.10,  1.10, 0.25, True),
            Round( 4, 32, 24, 3,  1.30,  0.30, 0.35),
            Round( 6, 32, 24, 3, -0.40,  0.00, 0.08))),
        Recipe("color",  ANY, 7, 1, 0.97, 6, 2, (
            Round( 9, 32, 16, 4,  0.63,  1.53, 0.87, True),
            Round( 4, 32, 16, 3, -0.30,  0.78, 0.38),
            Round( 5, 32, 16, 3,  1.13,  0.36, 0.20, True),
            Round( 4, 32, 16, 3,  0.52,  0.18, 0.29),
            Round( 7, 32, 16, 3, -0.57, -0.01, 0.18))),
        Recipe("grain",  ANY, 7, 1, 1.04, 2, 3, (
            Round( 8, 16, 24, 4,  2.50,  0.11, 0.70),
            Round( 7, 16, 16, 3,  2.40,  0.02, 0.14)), 0.22, 1.05, 0.78),
        Recipe("camera", ANY, 7, 2, 0.80, 5, 3, (
            Round( 8, 16, 32, 4,  2.00,  0.97, 1.50),
            Round( 6, 16, 24, 3,  3.00, -0.04, 0.61),
            Round(12, 16,  8, 6,  1.20, -0.05, 0.22)), 0.55, 0.8, 1.2),
    )),
})
# fmt: on
