"""Group refinement: a Wiener filter on groups of similar patches, guided by the estimate so far."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from denoise._kernels.filters import blend, weighted_means
from denoise.execute.stages import Stage
from denoise.image.region import Region
from denoise.steps.coding import LEAST_WEIGHT
from denoise.steps.frames import Frames, Tile
from denoise.steps.patches import as_tall_planes


def refine_groups(frames: Frames, estimate: Stage, round_index: int) -> Stage:
    """One round: match patches, filter each group, and average the patches into a better estimate."""
    work, noisy = _Round(frames, round_index), frames.noisy
    untouched: tuple[Stage, ...] = ()
    if work.filtered < frames.tuning.channels:
        estimate = replace(estimate, kept=True)
        untouched = (estimate.part(slice(work.filtered, None)),)
        noisy, estimate = noisy.part(slice(work.filtered)), estimate.part(slice(work.filtered))
    inputs = noisy, estimate, frames.variance_scale, *frames.guides
    summed = Stage(noisy.bounds, work.match_and_filter, inputs, margin=work.margin, spill=work.margin)
    # The sums of many frames are large, and are freed sooner if their average is kept.
    return Stage(
        noisy.bounds, work.average, (summed, *untouched), kept=not frames.is_single, is_pointwise=True
    )


@dataclass(frozen=True, eq=False)
class _Round:
    frames: Frames
    index: int

    @cached_property
    def margin(self) -> int:
        return self.frames.group_margin(self.index)

    @cached_property
    def variances(self) -> list[float]:
        return self.frames.tuning.variances(self.frames.scale).tolist()

    @cached_property
    def filters(self) -> list[tuple[slice, slice]]:
        """For each filter: its channels, and its planes of sums, of which the last holds the weights."""
        frames, tuning = self.frames, self.frames.tuning
        # Chroma shares luma's groups, but is smoother and so gets a filter of its own.
        parts = [slice(0, 1), slice(1, tuning.channels)][: tuning.channels]
        # A mosaic's planes lie a photosite apart, so their differences hold luma's edges too.
        if tuning.recipe.case == "mosaic" and not np.ptp(tuning.strengths.clip(min=1)):
            parts = [slice(0, tuning.channels)]
        if tuning.recipe.rounds[self.index].luma_only and frames.is_single and not frames.scale:
            parts = parts[:1]
        return [(part, slice(part.start + at, part.stop + at + 1)) for at, part in enumerate(parts)]

    @cached_property
    def weight_planes(self) -> np.ndarray:
        return np.array([own.stop - 1 for _, own in self.filters])

    @cached_property
    def filtered(self) -> int:
        """How many channels the round changes."""
        return self.filters[-1][0].stop

    def match_and_filter(
        self, region: Region, noisy: np.ndarray, estimate: np.ndarray, variance_scale: np.ndarray,
        *guides: np.ndarray,
    ) -> np.ndarray:  # fmt: skip
        tile, bounds = (
            self.frames.tile(region, self.margin, variance_scale, *guides),
            self.frames.noisy.bounds,
        )
        noisy, estimate = (as_tall_planes(each, self.filtered) for each in (noisy, estimate))
        sums = np.zeros((self.filters[-1][1].stop, *estimate.shape[1:]), np.float32)
        for settings, patch_sets in self.frames.reference_patches(tile, self.index):
            guide = blend(estimate[:1], noisy[:1], settings.match)[0]
            target = blend(estimate, noisy, settings.feedback)
            for references in patch_sets:
                groups = references.groups(guide, tile.covered, bounds, settings)
                for index, (channels, own) in enumerate(self.filters):
                    ridge = settings.ridge * sum(self.variances[channels]) * settings.patch**2
                    references.filter_groups(
                        estimate[channels], target[channels], groups, sums[own],
                        references.variance_scale[index],
                        size=settings.patch, ridge=ridge, flat=self.frames.tuning.preset.flat_group,
                        target_variance=settings.feedback**2, project=settings.project,
                    )  # fmt: skip
        if not self.frames.is_single:
            self._add_fallback(sums, estimate, tile)
        return sums.reshape(-1, *tile.covered.shape)

    def _add_fallback(self, sums: np.ndarray, estimate: np.ndarray, tile: Tile) -> None:
        """Let a pixel that no patch covers keep its estimate."""
        inner = np.s_[:, :, *tile.region.inside(tile.covered)]
        sums, estimate = (
            each.reshape(len(each), -1, *tile.covered.shape)[inner] for each in (sums, estimate)
        )
        for channels, own in self.filters:
            sums[own][:-1] += np.float32(LEAST_WEIGHT) * estimate[channels]
            sums[own][-1] += np.float32(LEAST_WEIGHT)

    def average(self, region: Region, sums: np.ndarray, untouched: np.ndarray | None = None) -> np.ndarray:
        sums = as_tall_planes(sums, self.filters[-1][1].stop)
        planes = weighted_means(sums, self.weight_planes, len(self.variances))
        if untouched is not None:
            planes[self.filtered :] = untouched
        return planes.reshape(-1, *region.shape)
