"""Group refinement: filter groups of similar patches with the statistics of the estimate so far."""

import numpy as np

from denoise._kernels.wiener import filter_groups
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.presets import Round
from denoise.steps.matching import match
from denoise.steps.noise_map import at_patches
from denoise.steps.patches import grid_corners
from denoise.steps.tuning import Tuning


def refine(noisy: Stage, pilot: Stage, factors: Stage, settings: Round, tuning: Tuning, scale: int) -> Stage:
    """One round: a better estimate than `pilot`."""
    size, reach, variances = settings.patch, settings.radius + settings.patch, tuning.variances(scale)
    # Chroma shares luma's groups, but is smoother and so gets a filter of its own.
    parts = [slice(0, 1), slice(1, len(variances))][: len(variances)]
    # Each part's planes are followed by the sum of their weights.
    totals = [slice(part.start + index, part.stop + index + 1) for index, part in enumerate(parts)]

    def match_and_filter(
        region: Region, removed: np.ndarray, estimate: np.ndarray, local: np.ndarray
    ) -> np.ndarray:
        covered = region.grow(reach)
        removed -= estimate
        references = grid_corners(region, noisy.bounds, size, settings.step, covered)
        guide = _mix(estimate[0], removed[0], settings.match)
        groups = match(
            guide, covered, noisy.bounds, references, size=size, count=settings.group, radius=settings.radius
        )
        target = _mix(estimate, removed, settings.feedback)
        sums = np.zeros((totals[-1].stop, *covered.shape), np.float32)
        for part, own, factor in zip(parts, totals, at_patches(local, references, size), strict=False):
            ridges = settings.ridge * float(variances[part].sum()) * size**2 * factor.astype(float)
            filter_groups(
                estimate[part], target[part], groups, sums[own],
                size=size, ridges=ridges,
                flat=tuning.preset.flat_group, target_variance=settings.feedback**2, project=settings.project,
            )  # fmt: skip
        return sums

    def average(region: Region, sums: np.ndarray) -> np.ndarray:
        planes = np.empty((len(variances), *region.shape), np.float32)
        for part, own in zip(parts, totals, strict=True):
            np.divide(sums[own][:-1], sums[own][-1], out=planes[part])
        return planes

    summed = Stage(noisy.bounds, match_and_filter, (noisy, pilot, factors), margin=reach, spill=reach)
    return Stage(noisy.bounds, average, (summed,), kept=False)


def _mix(estimate: np.ndarray, removed: np.ndarray, share: float) -> np.ndarray:
    if not share:
        return estimate
    mixed = removed * np.float32(share)
    mixed += estimate
    return mixed
