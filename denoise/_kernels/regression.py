"""Predict each patch of a group from the others.

With the patches, less their mean, in the rows of X, and A = X Xᵀ + λ I, ridge regression of row i on all the
others leaves the error (λ A⁻¹ X)ᵢ / (λ A⁻¹ᵢᵢ − 1/n). So one inverse serves the whole group. A Wiener filter
would hand a patch much of itself back, and with that the guesses in its holes.
"""

import numpy as np

from denoise._kernels.buffers import LANES, padded, with_room, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import multiply, negated_inverse, transpose
from denoise._kernels.patches import adding_to, end_of_patches, gather, scatter
from denoise._kernels.simd import load, splat, store, total, zero
from denoise._kernels.wiener import centre


def add_errors(
    planes: np.ndarray, groups: np.ndarray, sums: np.ndarray, *, size: int, least: float, share: float
) -> None:
    """Add each patch's weighted error of prediction to sums[:-1], and the weights to sums[-1].

    λ is `least` plus a `share`, of 0.001 or more, of the largest squared length in X.
    The better a patch is predicted, the more it weighs.
    """
    count, length = groups.shape[1], padded(len(planes) * size**2)
    scratch = (
        *zeros((2, count + 1, length)),
        zeros((length, count)),
        *zeros((2, count, count)),
        zeros((count,)),
    )
    with adding_to(sums, groups, size) as into:
        planes = with_room(planes, end_of_patches(planes, groups, size))
        _add_errors(planes, groups, into, int(size), float(least), float(share), *scratch)


@kernel
def _add_errors(
    planes: np.ndarray, groups: np.ndarray, sums: np.ndarray, size: int, least: float, share: float,
    x: np.ndarray, errors: np.ndarray, transposed: np.ndarray, inverse: np.ndarray, scratch: np.ndarray,
    weights: np.ndarray,
) -> None:  # fmt: skip
    length, count = transposed.shape
    for index in range(len(groups)):
        gather(planes, groups[index], size, x)
        centre(x)
        transpose(transposed, x, count, length)
        multiply(inverse, x, transposed, count, len(planes) * size * size, count)
        ridge = least
        for i in range(count):
            if least + share * inverse[i, i] > ridge:
                ridge = least + share * inverse[i, i]
        for i in range(count):
            inverse[i, i] += ridge
        negated_inverse(inverse, scratch)
        multiply(errors, inverse, x, count, count, length)
        for i in range(count):
            scale, squares = splat(np.float32(ridge / (ridge * inverse[i, i] + 1 / count))), zero(x)
            for j in range(i * length, (i + 1) * length, LANES):
                error = load(errors, j) * scale
                store(errors, j, error)
                squares += error * error
            weights[i] = 1 / (least + total(squares))
        scatter(sums, groups[index], size, errors, weights)
