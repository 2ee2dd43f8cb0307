"""The denoiser for one group of channels, as a graph of local stages."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from denoise.color import from_opponent, to_opponent
from denoise.noise.brightness import Stabiliser
from denoise.noise.model import Noise
from denoise.parallel.simd import aligned_copy
from denoise.parallel.stages import Stage, source_extent
from denoise.parallel.tiles import Box
from denoise.restore import holes
from denoise.restore.coding import PatchCoder
from denoise.restore.groups import refine
from denoise.restore.presets import Preset, Recipe
from denoise.restore.removed import restore_detail, restore_flux
from denoise.restore.scales import halve, merge
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.sparse.omp import Stop

Reader = Callable[[Box], tuple[np.ndarray, np.ndarray]]
"""Gives the planes in a box, and where they are valid."""

_FARTHEST = 1e6
"""Beyond this many deviations from the centre, float32 cannot resolve the noise: such pixels are kept."""
_CHANNEL_FLOOR = 0.1

# Camera noise is uneven and not Gaussian, and assuming too little costs more than assuming too much. So no
# frequency counts as weaker than a share of luma's strongest, and a steep spectrum gets a margin.
_LUMA_FLOOR, _CHROMA_FLOOR = 0.31, 0.55
_FINE_MARGINS, _COARSE_MARGINS = np.array([1.05, 0.75, 0.75]), np.array([0.95, 1.05, 1.05])


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Everything that was fitted or chosen for one group of channels.

    Its stages work on opponent colours, in units of the noise's deviation around a typical pixel value.
    """

    noise: Noise
    centre: float
    level: float
    """The noise's deviation, where the picture spans 255."""
    strengths: np.ndarray
    """One for each opponent channel."""
    preset: Preset
    recipe: Recipe
    dictionary: Dictionary | None = None
    history: tuple[Iteration, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        # The cached tables are large, and a copy would lack the slack that kernels read into.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def stages(self, read: Reader, bounds: Box) -> Stage:
        noisy = Stage(bounds, partial(self._read_filled, read, bounds))
        result = self._denoise(noisy, scale=0)
        if self.preset.give_back:
            result = self._give_back(noisy, result)
        if self.strengths.min() >= 1:
            return result
        # Below full strength, part of the noise goes back evenly, which looks like natural grain.
        grain = (1 - self.strengths.clip(max=1)).astype(np.float32)[:, None, None]
        return Stage(
            bounds, lambda box, clean, planes: clean + grain * (planes - clean), (result, noisy), kept=False
        )

    @property
    def reach(self) -> int:
        """How far from a pixel its result may read the image."""
        middle = 2**20
        # Every alignment with the coarsest scale's grid occurs in this run of pixels.
        probes = [Box(at, at, at + 1, at + 1) for at in range(middle, middle + 2**self.recipe.scales)]
        stages = self.stages(lambda box: (np.empty(0), np.empty(0)), Box(0, 0, 2 * middle, 2 * middle))
        extents = [source_extent(stages, probe) for probe in probes]
        return holes.REACH + int(np.abs(np.subtract(extents, probes)).max())

    def _denoise(self, noisy: Stage, scale: int) -> Stage:
        fidelity = self.preset.fidelity / self.level
        estimate = self.coders[scale].stage(noisy, self.recipe.stride, fidelity)
        for settings in self.recipe.rounds:
            estimate = refine(noisy, estimate, settings, (self.deviations(8, scale) ** 2).mean(axis=(1, 2)))
        if scale + 1 < self.recipe.scales:
            # Coarse scales run far ahead, so reading the image again for them saves much memory.
            coarse = halve(noisy if scale else replace(noisy, kept=False))
            estimate = merge(estimate, self._denoise(coarse, scale + 1))
        return estimate

    def _give_back(self, noisy: Stage, estimate: Stage) -> Stage:
        if self.noise.is_white:
            return restore_flux(noisy, estimate, float(self.deviations(2, 0)[0, 0, 0]) ** 2)
        # Compression leaves far more fine noise at edges than the flat patches show.
        margin = np.interp(self.noise.hidden, [0, 0.15], [1.1, 1.8]) * max(self.strengths[0], 1)
        return restore_detail(noisy, estimate, margin * self.noise.dct_deviations(16)[0] / self._sigma)

    def deviations(self, size: int, scale: int) -> np.ndarray:
        """The deviations of a patch's DCT coefficients that the stages are to assume, in their units."""
        deviations = self.noise.dct_deviations(size, scale) / self._sigma
        if self.noise.is_white:
            # A grey picture that is stored as RGB has no chroma noise to divide by.
            deviations = deviations.clip(_CHANNEL_FLOOR * deviations.max())
        else:
            peak = deviations[0].max()
            steepness = min(peak / np.sqrt((deviations[0] ** 2).mean()), 2)
            deviations[0] = np.maximum(deviations[0], _LUMA_FLOOR * peak)
            deviations[1:] = np.maximum(deviations[1:], _CHROMA_FLOOR * peak)
            margins = (_COARSE_MARGINS if scale else _FINE_MARGINS)[: len(deviations), None, None]
            deviations *= margins * steepness**0.3
        return deviations * self.strengths.clip(min=1)[:, None, None]

    def stop(self, size: int) -> Stop:
        tolerance = len(self.strengths) * (size * self.recipe.tolerance) ** 2
        return Stop(self.preset.max_atoms, tolerance, self.recipe.penalty)

    @cached_property
    def coders(self) -> list[PatchCoder]:
        assert self.dictionary is not None
        size = self.dictionary.patch_shape[0]
        return [
            PatchCoder(self.dictionary, self.deviations(size, scale), self.stop(size))
            for scale in range(self.recipe.scales)
        ]

    @cached_property
    def _sigma(self) -> float:
        return self.noise.sigma

    @cached_property
    def _stabiliser(self) -> Stabiliser:
        return Stabiliser(self._sigma, self.centre, self.noise.curve, self.noise.clipped)

    def in_reach(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The valid pixels that are not too far from the centre to be denoised."""
        low, high = np.float64(self.centre) + np.array([-_FARTHEST, _FARTHEST]) * self._sigma
        if low <= planes.min() and planes.max() <= high:
            return valid
        return valid & ((planes >= low) & (planes <= high)).all(axis=0)

    def from_pixels(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Convert pixel values to the stages' units. Invalid ones become 0."""
        if not valid.all():
            planes = np.where(valid, planes, np.array(self.centre).astype(planes.dtype))
        return to_opponent(self._stabiliser.forward(planes))

    def to_pixels(self, planes: np.ndarray) -> np.ndarray:
        return self._stabiliser.backward(from_opponent(planes))

    def _read_filled(self, read: Reader, bounds: Box, box: Box) -> np.ndarray:
        planes, valid = read(box)
        valid = self.in_reach(planes, valid)
        if valid.all():
            return aligned_copy(self.from_pixels(planes, valid))
        around = box.grow(holes.REACH).clip(bounds)
        planes, valid = read(around)
        valid = self.in_reach(planes, valid)
        return aligned_copy(holes.fill(self.from_pixels(planes, valid), valid)[:, *box.inside(around)])
