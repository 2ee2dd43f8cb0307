"""The K-SVD step: extract patches, code them on the dictionary, and average them back."""

import numpy as np

from denoise._kernels.patches import add_patches, take_patches
from denoise._kernels.tubes import mix_frames
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.omp import SIGNALS_PER_TASK, Coder, Codes, Decoder
from denoise.steps.tubes import FARTHEST, Joining, Tubes, grid_tubes, one_above_another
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
        self._decoder = Decoder(self._whitener.unwhiten(atoms).reshape(len(atoms), -1), len(deviations))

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

    def denoise_tubes(
        self, planes: np.ndarray, tubes: Tubes, local: np.ndarray, echoes: np.ndarray
    ) -> np.ndarray:
        """The tubes' patches. Bands are coded alone: an atom is one of the dictionary's, times a cosine."""
        (analyses, syntheses), size, channels = tubes.transforms(echoes), self.size, len(planes)
        bands = mix_frames(analyses, take_patches(planes, tubes.corners, size))[:, : channels * size**2]
        column = bands.reshape(-1, channels, size, size).swapaxes(0, 1).reshape(channels, -1, size)
        corners = np.arange(len(bands), dtype=np.int32) * size**2
        patches = self.denoise(column, corners, local.repeat(tubes.depth, axis=0))
        return mix_frames(syntheses, patches)


def code_patches(
    noisy: Stage, factors: Stage, coder: PatchCoder, tuning: Tuning, joining: Joining | None
) -> Stage:
    """The first estimate: at each pixel, the mean of the coded patches that cover it."""
    size, channels = coder.size, len(tuning.strengths)
    step, depths = min(tuning.recipe.stride, size), range(1, 1 + (joining.recipe.depth if joining else 1))
    reach = size + FARTHEST * bool(joining)
    # Tubes that move apart may leave a pixel out, which then stays noisy for now.
    fidelity = np.float32(max(tuning.preset.fidelity / tuning.level, 1e-5 * bool(joining)))

    def code(
        region: Region, planes: np.ndarray, variances: np.ndarray, motion: np.ndarray | None = None
    ) -> np.ndarray:
        covered, planes = region.grow(reach), one_above_another(planes, channels)
        sums = np.zeros((channels + 1, *planes.shape[1:]), np.float32)
        for tubes in grid_tubes(
            region, noisy.bounds, covered, variances, motion, size=size, step=step, depths=depths
        ):
            for some in tubes.batches(SIGNALS_PER_TASK):
                local = tuning.local_deviations(some.band_factors)
                if joining and some.depth > 1:
                    patches = coder.denoise_tubes(planes, some, local, joining.echoes)
                else:
                    patches = coder.denoise(planes, some.corners, local)
                add_patches(sums, some.corners, size, patches)
        return sums.reshape(-1, *covered.shape)

    def average(region: Region, sums: np.ndarray, planes: np.ndarray | None = None) -> np.ndarray:
        sums = one_above_another(sums, channels + 1)
        if planes is not None:  # The noisy pixel counts as `fidelity` more patches.
            sums[:-1] += fidelity * one_above_another(planes, channels)
            sums[-1] += fidelity
        sums[:-1] /= sums[-1]
        return sums[:-1].reshape(-1, *region.shape)

    inputs = noisy, factors, *([joining.motion] if joining and joining.motion else [])
    summed = Stage(noisy.bounds, code, inputs, margin=reach, spill=reach)
    return Stage(noisy.bounds, average, (summed, noisy) if fidelity else (summed,), kept=bool(joining))
