"""The presets: every setting of the denoiser, in one table."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

Case = Literal["grey", "color", "camera"]


class Round(NamedTuple):
    patch: int
    group: int
    radius: int
    step: int
    match: float
    feedback: float
    ridge: float
    mode: int = 0


class Recipe(NamedTuple):
    case: Case
    up_to: float
    patch: int
    tolerance: float
    penalty: float
    scales: int
    rounds: tuple[Round, ...]


@dataclass(frozen=True)
class Preset:
    atoms: int
    iterations: int
    training_patches: int
    stride: int
    recipes: tuple[Recipe, ...]
    update: Literal["svd", "approximate", "mod"] = "approximate"
    max_atoms: int = 32
    fidelity: float = 0.0

    def recipe(self, case: Case, level: float) -> Recipe:
        return next(recipe for recipe in self.recipes if recipe.case == case and level <= recipe.up_to)


ANY = math.inf
R = (Round(7, 32, 16, 4, .3, 1, .5), Round(6, 32, 16, 4, 0, -.1, .3))
B = Preset(256, 6, 10000, 2, tuple(Recipe(c, ANY, 7, 1.1, 0 if c=='grey' else 8, 3 if c=='camera' else 1, R) for c in ("grey", "color", "camera")))
PRESETS = {
    "paper": Preset(256, 10, 62001, 1, tuple(Recipe(c, ANY, 8, 1.15, 0, 1, ()) for c in ("grey", "color", "camera")), "svd", fidelity=30),
    "fast": B, "balanced": B, "best": B,
}
