"""The K-SVD stage: extract patches, code them on the dictionary, and average them back."""

import numpy as np

from denoise.parallel.matrices import multiply, product
from denoise.parallel.simd import aligned_copy, padded, zeros
from denoise.parallel.stages import Stage
from denoise.parallel.tiles import Box
from denoise.patches import dct_matrix
from denoise.restore.patch_kernels import gather, grid_corners, scatter
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import unit_rows
from denoise.sparse.omp import Coder, Codes, Stop, decode

_CHUNK = 1024


class Whitener:
    """Turns patches into signals whose noise is white with unit variance.

    A signal holds each channel's DCT coefficients but the mean, divided by the noise's deviation there.
    """

    def __init__(self, deviations: np.ndarray) -> None:
        self.channels, self.size, _ = deviations.shape
        waves = dct_matrix(self.size)
        basis = np.kron(waves, waves)[1:]
        deviations = deviations.reshape(self.channels, -1)[:, 1:, None]
        self.freedom = self.channels * len(basis)
        self._width = padded(len(basis))
        self._analyses = [
            aligned_copy((basis / scale).T, (self.size**2, self._width)) for scale in deviations
        ]
        self._syntheses = basis * deviations

    def extract(self, planes: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signals of the patches at `corners`, and the mean of each of their channels."""
        count, area = len(corners), self.size**2
        patches = zeros((padded(count), padded(area)))
        signals = zeros((padded(count) + 1, self.channels * self._width))
        means = np.empty((count, self.channels), np.float32)
        for channel, analysis in enumerate(self._analyses):
            gather(planes[channel : channel + 1], corners, self.size, patches)
            # The same rows, starting at this channel's columns.
            target = signals.ravel()[channel * self._width :][: signals[1:].size].reshape(signals[1:].shape)
            multiply(target, patches, analysis, count, area, self._width)
            means[:, channel] = np.einsum("ij->i", patches[:count]) / np.float32(area)
        return signals[:count], means

    def whiten(self, dictionary: Dictionary) -> np.ndarray:
        """The dictionary's atoms as signals of unit length, less any that are constant."""
        atoms = unit_rows(dictionary.atoms).reshape(len(dictionary.atoms), -1, self.channels)
        varies = np.ptp(atoms, axis=1).max(axis=1) > 1e-4
        if not varies.any():
            raise ValueError("the dictionary has only constant atoms; learn another")
        parts = [
            product(atoms[varies, :, channel], analysis) for channel, analysis in enumerate(self._analyses)
        ]
        return unit_rows(np.hstack(parts))

    def unwhiten(self, signals: np.ndarray) -> np.ndarray:
        """The patches that signals stand for, as (signals, channels, pixels)."""
        parts = signals.reshape(len(signals), self.channels, -1)[:, :, : self.size**2 - 1]
        return np.stack(
            [product(parts[:, channel], basis) for channel, basis in enumerate(self._syntheses)], axis=1
        )


class PatchCoder:
    """A dictionary made ready for one noise spectrum."""

    def __init__(self, dictionary: Dictionary, deviations: np.ndarray, stop: Stop) -> None:
        self.whitener = Whitener(deviations)
        self._noise_energy = float((deviations**2).sum())
        atoms = self.whitener.whiten(dictionary)
        self.coder = Coder(atoms, stop)
        patches = self.whitener.unwhiten(atoms).reshape(len(atoms), -1)
        self._atoms = aligned_copy(patches, (len(atoms), padded(patches.shape[1])))

    def stage(self, noisy: Stage, stride: int, fidelity: float) -> Stage:
        """The average of the coded patches. The noisy pixel counts as `fidelity` more of them."""
        size, channels = self.whitener.size, self.whitener.channels

        def code(box: Box, planes: np.ndarray) -> np.ndarray:
            covered = box.grow(size)
            sums = zeros((channels + 1, *covered.shape))
            corners = grid_corners(box, noisy.bounds, size, min(stride, size), covered)
            weights = np.ones(_CHUNK, np.float32)
            for start in range(0, len(corners), _CHUNK):
                chunk = corners[start : start + _CHUNK]
                signals, means = self.whitener.extract(planes, chunk)
                patches = zeros((len(chunk), self._atoms.shape[1]))
                for channel in range(channels):
                    patches[:, channel * size**2 : (channel + 1) * size**2] = means[:, channel, None]
                codes = self.coder.encode(signals)
                decode(codes, self._atoms, patches)
                self._keep_unexplained(planes, chunk, codes, patches)
                scatter(sums, chunk, size, patches, weights)
            return sums

        def average(box: Box, sums: np.ndarray, planes: np.ndarray | None = None) -> np.ndarray:
            if planes is not None:
                sums[:-1] += np.float32(fidelity) * planes
                sums[-1] += np.float32(fidelity)
            sums[:-1] /= sums[-1]
            return sums[:-1]

        summed = Stage(noisy.bounds, code, (noisy,), margin=size, spill=size)
        return Stage(noisy.bounds, average, (summed, noisy) if fidelity else (summed,), kept=False)

    def _keep_unexplained(
        self, planes: np.ndarray, corners: np.ndarray, codes: Codes, patches: np.ndarray
    ) -> None:
        """Where the atoms ran out with much more than noise left, the noisy patch is the better estimate."""
        full = np.flatnonzero(codes.counts == codes.indices.shape[1])
        if len(full):
            noisy = zeros((len(full), patches.shape[1]))
            gather(planes, corners[full], self.whitener.size, noisy)
            errors = noisy - patches[full]
            worse = np.einsum("ij,ij->i", errors, errors) > 2 * self._noise_energy
            patches[full[worse]] = noisy[worse]
