"""Filter groups of similar patches with the statistics of an earlier estimate, the pilot.

With a group's pilot patches in the rows of X and its noisy ones in Z, each less its mean row, and
A = X Xᵀ + λ I, there are two Wiener filters. One mixes the noisy patches, (I − λ A⁻¹) Z. The other projects
each noisy patch on the pilot's, Z Xᵀ A⁻¹ X. Their errors differ, so rounds that alternate gain from both.
"""

import numpy as np

from denoise._kernels.buffers import LANES, padded, with_room, zeros
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.matrices import multiply, negated_inverse, transpose
from denoise._kernels.patches import adding_to, end_of_patches, gather, scatter
from denoise._kernels.simd import load, replace_lanes, splat, store, total, zero

_LEAST_RIDGE = 2e-4
"""As a share of the Gram matrix's largest entry. With less, float32 cannot invert it to within the noise."""


def filter_groups(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray, *,
    size: int, ridges: np.ndarray, flat: float, target_variance: float, project: bool,
) -> None:  # fmt: skip
    """Filter every group of `target`, and add the weighted patches to sums[:-1] and the weights to sums[-1].

    A group whose pilot has less energy than `flat` × its ridge is replaced by its mean. Otherwise a patch
    weighs 1 / (1 + group size × noise left), where the target's noise has `target_variance`.
    """
    count, length = groups.shape[1], padded(len(pilot) * size**2)
    end = end_of_patches(pilot, groups, size)
    # The extra row holds the mean, and takes what `gather` writes past the end.
    patches, squares = zeros((3, count + 1, length)), zeros((3, count, count))
    scratch = *patches, zeros((length, count)), *squares, zeros((count,))
    numbers = (
        int(size),
        np.ascontiguousarray(ridges, float).reshape(len(groups)),
        float(flat),
        float(target_variance),
        bool(project),
    )
    with adding_to(sums, groups, size) as into:
        _filter(with_room(pilot, end), with_room(target, end), groups, into, *numbers, *scratch)


@kernel
def _filter(
    pilot: np.ndarray, target: np.ndarray, groups: np.ndarray, sums: np.ndarray,
    size: int, ridges: np.ndarray, flat: float, target_variance: float, project: bool,
    x: np.ndarray, z: np.ndarray, result: np.ndarray, transposed: np.ndarray,
    inverse: np.ndarray, mixing: np.ndarray, scratch: np.ndarray, weights: np.ndarray,
) -> None:  # fmt: skip
    length, count = transposed.shape
    depth = len(pilot) * size * size
    one = splat(np.float32(1))
    for index in range(len(groups)):
        corners, ridge = groups[index], ridges[index]
        gather(pilot, corners, size, x)
        energy = _centre(x)
        gather(target, corners, size, z)
        _centre(z)
        sign = one
        if energy < flat * ridge:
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
                # Patches with less noise left weigh more. In a clean target that would only drain peaks.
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
