"""The K-SVD step: extract patches, code them on the dictionary, and average them back."""

import numpy as np

from denoise._kernels.patches import add_patches, take_patches
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.omp import SIGNALS_PER_TASK, Coder, Codes, Decoder
from denoise.steps.noise_map import at_patches
from denoise.steps.patches import grid_corners
from denoise.steps.tuning import Tuning
from denoise.steps.whitening import Whitener


class PatchCoder:
    """A dictionary made ready for the noise at one scale."""

    def __init__(self, dictionary: Dictionary, tuning: Tuning, scale: int) -> None:
        self.size = dictionary.patch_shape[0]
        deviations = tuning.deviations(self.size, scale)
        self._whitener = Whitener(deviations)
        self._most_errors = tuning.preset.unexplained * (deviations**2).sum(axis=(1, 2))
        atoms = self._whitener.whiten(dictionary)
        self._coder = Coder(atoms, tuning.stop(self.size))
        self._decoder = Decoder(self._whitener.unwhiten(atoms).reshape(len(atoms), -1))

    def encode(self, planes: np.ndarray, corners: np.ndarray, local: np.ndarray) -> tuple[Codes, np.ndarray]:
        """The codes of the patches at `corners`, by OMP, and the mean of each of their channels."""
        signals, means = self._whitener.extract(planes, corners, local)
        return self._coder.encode(signals), means

    def denoise(self, planes: np.ndarray, corners: np.ndarray, local: np.ndarray) -> np.ndarray:
        """The patches at `corners`, rebuilt from their codes. `local` is as for `Whitener.extract`."""
        codes, means = self.encode(planes, corners, local)
        patches = self._decoder.decode(codes, local, means)
        # Where the atoms ran out with much more than noise left, the noisy patch is the better estimate.
        full = np.flatnonzero(codes.counts == codes.indices.shape[1])
        if len(full):
            noisy = take_patches(planes, corners[full], self.size)
            errors = noisy - patches[full]
            worse = np.einsum("ij,ij->i", errors, errors) > np.einsum(
                "ij,j->i", local[full] ** 2, self._most_errors
            )
            patches[full[worse]] = noisy[worse]
        return patches


def code_patches(noisy: Stage, factors: Stage, coder: PatchCoder, tuning: Tuning) -> Stage:
    """The first estimate: at each pixel, the mean of the coded patches that cover it."""
    size, fidelity = coder.size, np.float32(tuning.preset.fidelity / tuning.level)

    def code(region: Region, planes: np.ndarray, variances: np.ndarray) -> np.ndarray:
        covered = region.grow(size)
        corners = grid_corners(region, noisy.bounds, size, min(tuning.recipe.stride, size), covered)
        local = tuning.local_deviations(at_patches(variances, corners, size))
        sums = np.zeros((len(planes) + 1, *covered.shape), np.float32)
        for start in range(0, len(corners), SIGNALS_PER_TASK):
            some = corners[start : start + SIGNALS_PER_TASK]
            add_patches(sums, some, size, coder.denoise(planes, some, local[start : start + len(some)]))
        return sums

    def average(region: Region, sums: np.ndarray, planes: np.ndarray | None = None) -> np.ndarray:
        if planes is not None:  # The noisy pixel counts as `fidelity` more patches.
            sums[:-1] += fidelity * planes
            sums[-1] += fidelity
        sums[:-1] /= sums[-1]
        return sums[:-1]

    summed = Stage(noisy.bounds, code, (noisy, factors), margin=size, spill=size)
    return Stage(noisy.bounds, average, (summed, noisy) if fidelity else (summed,), kept=False)
