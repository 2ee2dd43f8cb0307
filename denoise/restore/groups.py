"""Group refinement: filter groups of similar patches with the statistics of an earlier estimate, the pilot.

With a group's pilot patches in the rows of X and its noisy ones in Z, each less its mean row, and
A = X Xᵀ + λ I, there are two Wiener filters. One mixes the noisy patches, (I − λ A⁻¹) Z. The other projects
each noisy patch on the pilot's, Z Xᵀ A⁻¹ X. Their errors differ, so rounds that alternate gain from both.
"""

import numpy as np

from denoise.parallel.kernel import kernel, subroutine
from denoise.parallel.matrices import multiply, negated_inverse, transpose
from denoise.parallel.simd import LANES, load, padded, replace_lanes, splat, store, total, zero, zeros
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.restore.matching import match
from denoise.restore.patch_kernels import gather, grid_corners, scatter
from denoise.restore.presets import Round

_LEAST_RIDGE = 2e-4
"""As a share of the Gram matrix's largest entry. With less, float32 cannot invert it to within the noise."""
_FLAT = 0.5
"""Where the pilot's group has less energy than this share of the ridge, little but its mean would pass."""


def refine(noisy: Stage, pilot: Stage, settings: Round, variances: np.ndarray) -> Stage:
    """A better estimate than `pilot`. `variances` holds the noise's, for each opponent channel."""
    size, reach = settings.patch, settings.radius + settings.patch
    # Chroma shares luma's groups, but is smoother and so gets a filter of its own.
    parts = [slice(0, 1), slice(1, 3)] if len(variances) == 3 else [slice(0, 1)]
    ridges = [settings.ridge * float(variances[part].sum()) * size**2 for part in parts]
    # Each part's planes are followed by the sum of their weights.
    totals = [slice(part.start + index, part.stop + index + 1) for index, part in enumerate(parts)]

    def filter_groups(box: Box, removed: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        covered = box.grow(reach)
        removed -= estimate
        references = grid_corners(box, noisy.bounds, size, settings.step, covered)
        guide = _mix(estimate[0], removed[0], settings.match)
        groups = match(
            guide, covered, noisy.bounds, references, size=size, count=settings.group, radius=settings.radius
        )
        target = _mix(estimate, removed, settings.feedback)
        sums = zeros((totals[-1].stop, *covered.shape))
        for part, ridge, own in zip(parts, ridges, totals, strict=True):
            filter_part(estimate[part], target[part], groups, settings, ridge, sums[own])
        return sums

    def average(box: Box, sums: np.ndarray) -> np.ndarray:
        planes = zeros((len(variances), *box.shape))
        for part, own in zip(parts, totals, strict=True):
            np.divide(sums[own][:-1], sums[own][-1], out=planes[part])
        return planes

    summed = Stage(noisy.bounds, filter_groups, (noisy, pilot), margin=reach, spill=reach)
    return Stage(noisy.bounds, average, (summed,), kept=False)


def _mix(estimate: np.ndarray, removed: np.ndarray, share: float) -> np.ndarray:
    if not share:
        return estimate
    mixed = np.multiply(removed, np.float32(share), out=zeros(estimate.shape))
    mixed += estimate
    return mixed


def filter_part(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, settings: Round, ridge: float, sums: np.ndarray
) -> None:
    """Filter every group of `target`, and add the weighted results to `sums`."""
    count, length = groups.shape[1], padded(len(pilot) * settings.patch**2)
    # The extra row holds the mean, and takes what `gather` writes past the end.
    patches, squares = zeros((3, count + 1, length)), zeros((3, count, count))
    scratch = *patches, zeros((length, count)), *squares, zeros((count,))
    numbers = int(settings.patch), float(ridge), float(settings.feedback) ** 2, bool(settings.project)
    _filter(pilot, target, groups, sums, *numbers, *scratch)


@kernel
def _filter(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray,
    size: int, ridge: float, target_variance: float, project: bool,
    x: np.ndarray, z: np.ndarray, result: np.ndarray, transposed: np.ndarray,
    inverse: np.ndarray, mixing: np.ndarray, scratch: np.ndarray, weights: np.ndarray,
) -> None:  # fmt: skip
    length, count = transposed.shape
    depth = len(pilot) * size * size
    one = splat(np.float32(1))
    for index in range(len(groups)):
        corners = groups[index]
        gather(pilot, corners, size, x)
        energy = _centre(x)
        gather(target, corners, size, z)
        _centre(z)
        sign = one
        if energy < _FLAT * ridge:
            sign = zero(result)
            for i in range(count):
                weights[i] = 1
        else:
            transpose(transposed, x, count, length)
            multiply(inverse, x, transposed, count, depth, count)
            stable = ridge
            for i in range(count):
                if _LEAST_RIDGE * inverse[i, i] > stable:
                    stable = _LEAST_RIDGE * inverse[i, i]
            for i in range(count):
                inverse[i, i] += stable
            negated_inverse(inverse, scratch)

            # Where the ridge had to be raised, the filter fades out, so that it does not smooth more.
            scale = splat(np.float32(ridge * ridge / stable))
            for i in range(count):
                squares = zero(mixing)
                for j in range(0, count, LANES):
                    row = load(inverse, i * count + j) * scale + replace_lanes(zero(mixing), one, i - j, 1)
                    store(mixing, i * count + j, row)
                    squares += row * row
                # Less noise left, more weight. Without noise to justify it, that would drain small peaks.
                weights[i] = 1 / (1 + target_variance * count * total(squares))
            if project and stable == ridge:
                multiply(scratch, z, transposed, count, depth, count)
                multiply(mixing, scratch, inverse, count, count, count)
                multiply(result, mixing, x, count, count, length)
                sign = zero(result) - one
            else:
                multiply(result, mixing, z, count, count, length)
        for j in range(0, length, LANES):
            mean = load(z, count * length + j)
            for i in range(count):
                store(result, i * length + j, sign * load(result, i * length + j) + mean)
        scatter(sums, corners, size, result, weights)


@subroutine
def _centre(patches: np.ndarray) -> float:
    """Take the mean of the other rows from them, and put it in the last. Returns the energy that is left."""
    count, length = len(patches) - 1, patches.shape[1]
    squares = zero(patches)
    for j in range(0, length, LANES):
        even = odd = zero(patches)
        for i in range(0, count, 2):
            even += load(patches, i * length + j)
            odd += load(patches, (i + 1) * length + j)
        mean = (even + odd) * splat(np.float32(1 / count))
        store(patches, count * length + j, mean)
        for i in range(0, count, 2):
            even, odd = load(patches, i * length + j) - mean, load(patches, (i + 1) * length + j) - mean
            store(patches, i * length + j, even)
            store(patches, (i + 1) * length + j, odd)
            squares += even * even + odd * odd
    return total(squares)
