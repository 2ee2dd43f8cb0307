"""Filter groups of similar patches with the statistics of an earlier estimate, the pilot.

With a group's pilot patches in the rows of X and its noisy ones in Z, each less its mean row, and
A = X Xᵀ + λ I, there are two Wiener filters. One mixes the noisy patches, (I − λ A⁻¹) Z. The other projects
each noisy patch on the pilot's, Z Xᵀ A⁻¹ X. Their errors differ, so rounds that alternate gain from both.
"""

import numpy as np

from denoise._kernels.buffers import LANES, padded, scratch, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.matrices import multiply, negated_inverse, transpose
from denoise._kernels.patches import gather, scatter
from denoise._kernels.simd import load, replace_lanes, splat, store, total, zero
from denoise._kernels.tubes import mix

_LEAST_RIDGE = 2e-4
"""As a share of the Gram matrix's largest entry. With less, float32 cannot invert it to within the noise."""


def filter_groups(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray, variance_scale: np.ndarray,
    *,
    size: int, ridge: float, flat: float, target_variance: float, project: bool,
) -> None:  # fmt: skip
    """Filter every group of `target`, and add the weighted patches to sums[:-1] and the weights to sums[-1].

    The planes are C-contiguous float32, with a row to spare below the last patch.
    A group's ridge is `ridge` × its `variance_scale`. If its pilot has less energy than `flat` × that, it is
    replaced by its mean. Otherwise a patch weighs 1 / (1 + group size × noise left), where the target's
    noise has `target_variance`.
    """
    patches, others = _room(groups, 3, len(pilot) * size**2)
    numbers = _numbers(size, variance_scale, ridge, flat, target_variance, project)
    _filter(pilot, target, groups, sums, *numbers, *patches, *others)


def filter_tubes(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray, variance_scale: np.ndarray,
    *, shifts: np.ndarray, transforms: tuple[np.ndarray, np.ndarray],
    size: int, ridge: float, flat: float, target_variance: float, project: bool,
    mean_ridge: float | None,
) -> None:  # fmt: skip
    """As `filter_groups`, where each group's row of `shifts` leads to its patches in several frames.

    The group's first matrix in `transforms` turns its frames into bands, and the second turns them back.
    Without `mean_ridge`, one filter takes all bands, as if they were channels. With it each has its own, and
    after the first the group's mean is shrunk too, by a Wiener gain with `mean_ridge` × the ridge / count.
    """
    depth = shifts.shape[1]
    frames = zeros((depth, groups.shape[1] + 1, padded(len(pilot) * size**2)))
    filters = 1 if mean_ridge is None else depth
    patches, others = _room(groups, 3 * filters, frames.shape[2] * depth // filters)
    numbers = _numbers(size, variance_scale, ridge * (depth // filters), flat, target_variance, project)
    _filter_tubes(
        pilot, target, groups, sums, np.ascontiguousarray(shifts),
        *(np.ascontiguousarray(each, np.float32) for each in transforms), float(mean_ridge or 0),
        np.empty_like(groups[0]), *numbers, *np.split(patches, 3), frames, *others,
    )  # fmt: skip


def _room(groups: np.ndarray, matrices: int, pixels: int) -> tuple[np.ndarray, list[np.ndarray]]:
    count, length = groups.shape[1], padded(pixels)
    # The extra row holds the mean, and takes what `gather` writes past the end.
    patches, *others = scratch(
        (matrices, count + 1, length), (length, count), *[(count, count)] * 3, (count,)
    )
    return patches, others


def _numbers(
    size: int, variance_scale: np.ndarray, ridge: float, flat: float, target_variance: float, project: bool
) -> tuple:
    scales = np.ascontiguousarray(variance_scale, np.float32)
    return int(size), scales, float(ridge), float(flat), float(target_variance), bool(project)


@kernel
def _filter(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray,
    size: int, variance_scale: np.ndarray, ridge: float, flat: float, target_variance: float, project: bool,
    x: np.ndarray, z: np.ndarray, result: np.ndarray, transposed: np.ndarray,
    inverse: np.ndarray, mixing: np.ndarray, spare: np.ndarray, weights: np.ndarray,
) -> None:  # fmt: skip
    count, pixels = len(weights), len(pilot) * size * size
    for index in range(len(groups)):
        gather(pilot, groups[index], size, x)
        gather(target, groups[index], size, z)
        for i in range(count):
            weights[i] = 0
        _filter_one(
            x, z, result, pixels, ridge * variance_scale[index], flat, 0.0,
            project, transposed, inverse, mixing, spare, weights,
        )  # fmt: skip
        _weigh(weights, target_variance * count)
        scatter(sums, groups[index], size, result, weights)


@kernel
def _filter_tubes(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray,
    shifts: np.ndarray, analyses: np.ndarray, syntheses: np.ndarray, mean_ridge: float, corners: np.ndarray,
    size: int, variance_scale: np.ndarray, ridge: float, flat: float, target_variance: float, project: bool,
    x: np.ndarray, z: np.ndarray, result: np.ndarray, frames: np.ndarray, transposed: np.ndarray,
    inverse: np.ndarray, mixing: np.ndarray, spare: np.ndarray, weights: np.ndarray,
) -> None:  # fmt: skip
    count, (depth, _, length) = len(weights), frames.shape
    pixels, step = x.shape[2] - length + len(pilot) * size * size, (count + 1) * length
    # A band is a matrix of its own, or a part of each row of the only one.
    rows, run, stride = (1, count * length, step) if len(x) > 1 else (count, length, length)
    for index in range(len(groups)):
        for planes, bands in ((pilot, x), (target, z)):
            for frame in range(depth):
                for i in range(count):
                    corners[i] = groups[index, i] + shifts[index, frame]
                gather(planes, corners, size, frames[frame])
            for i in range(rows):
                mix(bands, i * x.shape[2], stride, analyses[index], frames, i * length, step, run)
        for i in range(count):
            weights[i] = 0
        for band in range(len(x)):
            _filter_one(
                x[band], z[band], result[band], pixels, ridge * variance_scale[index], flat,
                mean_ridge if band else 0.0,
                project, transposed, inverse, mixing, spare, weights,
            )  # fmt: skip
        _weigh(weights, target_variance * count / len(x))
        for i in range(rows):
            mix(frames, i * length, step, syntheses[index], result, i * x.shape[2], stride, run)
        for frame in range(depth):
            for i in range(count):
                corners[i] = groups[index, i] + shifts[index, frame]
            scatter(sums, corners, size, frames[frame], weights)


@subroutine
def _weigh(noise_left: np.ndarray, scale: float) -> None:
    """Patches with less noise left weigh more. In a clean target that would only drain peaks."""
    for i in range(len(noise_left)):
        noise_left[i] = 1 / (1 + scale * noise_left[i])


@subroutine
def _filter_one(
    x: np.ndarray, z: np.ndarray, result: np.ndarray,
    pixels: int, ridge: float, flat: float, mean_ridge: float, project: bool,
    transposed: np.ndarray, inverse: np.ndarray, mixing: np.ndarray, spare: np.ndarray,
    noise_left: np.ndarray,
) -> None:  # fmt: skip
    """Filter the patches in `z` into `result`, and add the share of the noise that each keeps."""
    length, count = transposed.shape
    one = splat(np.float32(1))
    energy = centre(x)
    centre(z)
    if mean_ridge:
        squares = zero(x)
        for j in range(count * length, x.size, LANES):
            squares += load(x, j) * load(x, j)
        gain = splat(np.float32(total(squares) / (total(squares) + mean_ridge * ridge / count)))
        for j in range(count * length, x.size, LANES):
            store(z, j, gain * load(z, j))
    sign = one
    if energy < flat * ridge:
        sign = zero(result)
    else:
        transpose(transposed, x, count, length)
        multiply(inverse, x, transposed, count, pixels, count)
        stable = ridge
        for i in range(count):
            if _LEAST_RIDGE * inverse[i, i] > stable:
                stable = _LEAST_RIDGE * inverse[i, i]
        for i in range(count):
            inverse[i, i] += stable
        negated_inverse(inverse, spare)

        # Where the ridge had to be raised, the filter fades out, so that it does not smooth more.
        scale = splat(np.float32(ridge * ridge / stable))
        for i in range(count):
            squares = zero(mixing)
            for j in range(0, count, LANES):
                row = load(inverse, i * count + j) * scale + replace_lanes(zero(mixing), one, i - j, 1)
                store(mixing, i * count + j, row)
                squares += row * row
            noise_left[i] += total(squares)
        if project and stable == ridge:
            multiply(spare, z, transposed, count, pixels, count)
            multiply(mixing, spare, inverse, count, count, count)
            multiply(result, mixing, x, count, count, length)
            sign = zero(result) - one
        else:
            multiply(result, mixing, z, count, count, length)
    for j in range(0, length, LANES):
        mean = load(z, count * length + j)
        for i in range(count):
            store(result, i * length + j, sign * load(result, i * length + j) + mean)


@subroutine
def centre(patches: np.ndarray) -> float:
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
