"""The K-SVD step: extract patches, code them on the dictionary by OMP, and average them back."""

import numpy as np

from denoise._kernels.filters import weighted_means
from denoise._kernels.patches import add_patches, take_patches
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.omp import Coder, Codes, Decoder
from denoise.steps.frames import Frames
from denoise.steps.patches import as_tall_planes
from denoise.steps.tuning import Tuning
from denoise.steps.whitening import Whitener

_BATCH = 6144
"""Patches are coded this many at a time. Fewer would stay in the cache, but spend more time in Python."""
LEAST_WEIGHT = 1e-5
"""Where patches need not cover every pixel, the step's input counts as this much of a patch."""


def code_patches(frames: Frames, coder: "PatchCoder") -> Stage:
    """The first estimate: at each pixel, the mean of the coded patches that cover it."""
    noisy, tuning, size = frames.noisy, frames.tuning, coder.size
    channels, step, margin = tuning.channels, min(tuning.recipe.stride, size), frames.coding_margin(size)
    noisy_weight = np.float32(
        max(tuning.preset.fidelity / tuning.level, LEAST_WEIGHT * (not frames.is_single))
    )

    def code(
        region: Region, planes: np.ndarray, variance_scale: np.ndarray, *guides: np.ndarray
    ) -> np.ndarray:
        """The sums of the coded patches, followed by a plane that counts them."""
        tile, planes = (
            frames.tile(region, margin, variance_scale, *guides),
            as_tall_planes(planes, channels),
        )
        sums = np.zeros((channels + 1, *planes.shape[1:]), np.float32)
        for patches in frames.patches_to_code(tile, size, step):
            for batch in patches.batches(_BATCH):
                add_patches(sums, batch.corners, size, batch.denoised(planes, size, coder.denoise))
        return sums.reshape(-1, *tile.covered.shape)

    def average(region: Region, sums: np.ndarray, planes: np.ndarray | None = None) -> np.ndarray:
        sums = as_tall_planes(sums, channels + 1)
        if planes is not None:
            sums[:-1] += noisy_weight * as_tall_planes(planes, channels)
            sums[-1] += noisy_weight
        return weighted_means(sums, weight_planes, channels).reshape(-1, *region.shape)

    weight_planes = np.array([channels])
    inputs = noisy, frames.variance_scale, *frames.guides
    summed = Stage(noisy.bounds, code, inputs, margin=margin, spill=margin)
    return Stage(
        noisy.bounds,
        average,
        (summed, noisy) if noisy_weight else (summed,),
        kept=not frames.is_single,
        is_pointwise=True,
    )


class PatchCoder:
    """A dictionary that is made ready for the noise at one scale."""

    def __init__(self, dictionary: Dictionary, tuning: Tuning, scale: int) -> None:
        self.size, self._tuning = dictionary.patch_shape[0], tuning
        sigmas = tuning.coding_sigmas(self.size, scale)
        self._whitener = Whitener(sigmas)
        self._largest_errors = tuning.preset.unexplained * (sigmas**2).sum(axis=(1, 2))
        atoms = self._whitener.whiten(dictionary)
        self._coder = Coder(atoms, tuning.stop(self.size))
        self._decoder = Decoder(self._whitener.unwhiten(atoms).reshape(len(atoms), -1), len(sigmas))

    def encode(
        self, planes: np.ndarray, corners: np.ndarray, sigma_scale: np.ndarray
    ) -> tuple[Codes, np.ndarray]:
        """The codes of the patches at `corners`, by OMP, and the mean of each of their channels."""
        signals, means = self._whitener.extract(planes, corners, sigma_scale)
        return self._coder.encode(signals), means

    def denoise(self, planes: np.ndarray, corners: np.ndarray, variance_scale: np.ndarray) -> np.ndarray:
        """The patches at `corners`, rebuilt from their codes."""
        sigma_scale = self._tuning.sigma_scale(variance_scale)
        codes, means = self.encode(planes, corners, sigma_scale)
        patches = self._decoder.decode(codes, sigma_scale, means)
        # Where the atoms ran out with much more than noise left, the noisy patch is the better estimate.
        full = np.flatnonzero(codes.counts == codes.indices.shape[1])
        if len(full):
            noisy = take_patches(planes, corners[full], self.size)
            errors = noisy - patches[full]
            allowed = np.einsum("ij,j->i", sigma_scale[full] ** 2, self._largest_errors)
            is_worse = np.einsum("ij,ij->i", errors, errors) > allowed
            patches[full[is_worse]] = noisy[is_worse]
        return patches
