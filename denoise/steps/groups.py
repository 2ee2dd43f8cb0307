"""Group refinement: filter groups of similar patches with the statistics of the estimate so far."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from denoise._kernels.filters import blend
from denoise._kernels.wiener import filter_groups, filter_tubes
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.presets import Round, TubeRound
from denoise.steps.matching import match
from denoise.steps.tubes import FARTHEST, NEAR, Joining, Tubes, grid_tubes, one_above_another
from denoise.steps.tuning import Tuning

_LEAST_WEIGHT = np.float32(1e-5)


def refine(
    noisy: Stage, pilot: Stage, factors: Stage, tuning: Tuning, scale: int, number: int,
    joining: Joining | None,
) -> Stage:  # fmt: skip
    """One round: a better estimate than `pilot`. Plain patches serve where there are no deeper tubes."""
    settings = tuning.recipe.rounds[number]
    variances, reach = tuning.variances(scale), settings.patch + settings.radius
    if joining:
        deep = joining.recipe.round(number, len(tuning.recipe.rounds))
        of_tubes = _for_tubes(settings, deep, tuning)
        reach = max(reach, of_tubes.patch + FARTHEST + NEAR)
    # Chroma shares luma's groups, but is smoother and so gets a filter of its own.
    parts = [slice(0, 1), slice(1, len(variances))][: len(variances)]
    # A mosaic's planes lie a photosite apart, so their differences hold luma's edges too.
    if tuning.recipe.case == "mosaic" and not np.ptp(tuning.strengths.clip(min=1)):
        parts = [slice(0, len(variances))]
    if settings.luma_only and not scale and not joining:
        parts = parts[:1]
    filtered = parts[-1].stop
    # Each part's planes are followed by the sum of their weights.
    totals = [slice(part.start + index, part.stop + index + 1) for index, part in enumerate(parts)]

    def match_and_filter(
        region: Region, given: np.ndarray, estimate: np.ndarray, local: np.ndarray,
        motion: np.ndarray | None = None,
    ) -> np.ndarray:  # fmt: skip
        covered = region.grow(reach)
        given, estimate = (one_above_another(each, filtered) for each in (given, estimate))
        sums = np.zeros((totals[-1].stop, *estimate.shape[1:]), np.float32)
        grid = partial(grid_tubes, region, noisy.bounds, covered, local, motion)

        def add(found: list[Tubes], each: Round, filter_for: Callable[[Tubes], Callable[..., None]]) -> None:
            guide = blend(estimate[0], given[0], each.match)
            target = blend(estimate, given, each.feedback)
            for tubes in found:
                radius = int(min(each.radius, tubes.radius))
                groups = match(
                    guide, covered, noisy.bounds, tubes.centres, tubes.shifts,
                    size=each.patch, count=each.group, radius=radius,
                )  # fmt: skip
                run = filter_for(tubes)
                for part, own, factor in zip(parts, totals, tubes.band_factors, strict=False):
                    ridges = each.ridge * float(variances[part].sum()) * each.patch**2 * factor.astype(float)
                    run(
                        estimate[part], target[part], groups, sums[own], size=each.patch, ridges=ridges,
                        flat=tuning.preset.flat_group, target_variance=each.feedback**2, project=each.project,
                    )  # fmt: skip

        add(
            grid(size=settings.patch, step=settings.step, depths=range(1, 2)),
            settings,
            lambda _: filter_groups,
        )
        if joining:
            depths, overlap = range(2, deep.depth + 1), joining.recipe.overlap
            add(
                grid(size=of_tubes.patch, step=of_tubes.step, depths=depths, overlap=overlap),
                of_tubes,
                lambda tubes: partial(
                    filter_tubes, shifts=tubes.shifts, transforms=tubes.transforms(joining.echoes),
                    mean_ridge=deep.mean_ridge,
                ),
            )  # fmt: skip
            # Tubes that move apart may leave a pixel out, which then keeps its estimate.
            inner = np.s_[:, :, reach:-reach, reach:-reach]
            frames, known = (
                planes.reshape(len(planes), -1, *covered.shape)[inner] for planes in (sums, estimate)
            )
            for part, own in zip(parts, totals, strict=True):
                frames[own][:-1] += _LEAST_WEIGHT * known[part]
                frames[own][-1] += _LEAST_WEIGHT
        return sums.reshape(-1, *covered.shape)

    def average(region: Region, sums: np.ndarray, rest: np.ndarray | None = None) -> np.ndarray:
        sums = one_above_another(sums, totals[-1].stop)
        planes = np.empty((len(variances), *sums.shape[1:]), np.float32)
        for part, own in zip(parts, totals, strict=True):
            np.divide(sums[own][:-1], sums[own][-1], out=planes[part])
        if rest is not None:
            planes[filtered:] = rest
        return planes.reshape(-1, *region.shape)

    rest: tuple[Stage, ...] = ()
    if filtered < len(variances):
        pilot = replace(pilot, kept=True)
        rest = (pilot.part(slice(filtered, None)),)
        noisy, pilot = noisy.part(slice(filtered)), pilot.part(slice(filtered))
    inputs = noisy, pilot, factors, *([joining.motion] if joining and joining.motion else [])
    summed = Stage(noisy.bounds, match_and_filter, inputs, margin=reach, spill=reach)
    # The sums of many frames are large, and are let go sooner if their average is kept.
    return Stage(noisy.bounds, average, (summed, *rest), kept=bool(joining))


def _for_tubes(settings: Round, deep: TubeRound, tuning: Tuning) -> Round:
    """Correlated noise keeps its own filters, whose patches are large enough for its grain."""
    if not tuning.noise.is_white:
        return settings
    patch, step, match, feedback, ridge, project = deep[:6]
    first = tuning.recipe.rounds[0]
    return Round(patch, first.group, first.radius, min(step, settings.step), match, feedback, ridge, project)
