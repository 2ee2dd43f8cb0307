"""All that a fit has found out about some channels of an image. `Model` is its public face."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from denoise.frames.alignment import find_offsets
from denoise.image.image import Image
from denoise.mending.mender import Mender
from denoise.noise.map import NoiseMap
from denoise.noise.model import NoiseModel
from denoise.notices import Notice
from denoise.pipeline import Pipeline
from denoise.series.local import LONGEST_SERIES, SHORTEST_SERIES
from denoise.series.low_rank import GlobalLowRank, LocalLowRank, LowRank
from denoise.series.work import SeriesBlock
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.work import DenoiseBlock


@dataclass(frozen=True, eq=False)
class Denoiser:
    noise: NoiseModel
    maps: tuple[NoiseMap, ...] = ()
    """One for each group of channels that has noise."""
    pipelines: tuple[Pipeline, ...] = ()
    """One for each group of channels that has something to remove."""
    menders: tuple[Mender, ...] = ()
    """Those for the groups of channels that have stripes, defects or holes to mend."""
    notices: tuple[Notice, ...] = ()
    """What the fit has to tell the user."""
    needs_dither: bool = False
    """Whether the values are such small counts that rounding the result would shift its mean."""
    joint_axis: int | None = None
    """The axis of frames along which they are denoised jointly, counted from the last, which is -1."""
    could_join: bool = False
    """Whether frames that are denoised separately were found to be alike."""
    has_shifts: bool = False
    """Whether joint frames shift so far as a whole that they must be lined up first."""
    low_ranks: tuple[LowRank, ...] = ()
    """One for each channel that is denoised along `series_axis`, or one for all if that is the channels'."""
    series_axis: int | None = None
    """Counted like `joint_axis`, so that 0 is the channels' axis."""
    could_join_channels: bool = False
    """Whether channels that are denoised independently were found to be redundant."""

    @classmethod
    def merged(cls, parts: Sequence["Denoiser"]) -> "Denoiser":
        """One denoiser from those for different channels of an image."""
        return cls(
            replace(parts[0].noise, parts=tuple(each for part in parts for each in part.noise.parts)),
            tuple(each for part in parts for each in part.maps),
            tuple(each for part in parts for each in part.pipelines),
            tuple(each for part in parts for each in part.menders),
            tuple(each for part in parts for each in part.notices),
            any(part.needs_dither for part in parts),
            next((part.joint_axis for part in parts if part.joint_axis), None),
            any(part.could_join for part in parts),
            any(part.has_shifts for part in parts),
            tuple(each for part in parts for each in part.low_ranks),
            next((part.series_axis for part in parts if part.low_ranks), None),
            any(part.could_join_channels for part in parts),
        )

    @property
    def is_spectrum(self) -> bool:
        """Whether it denoises the bands of a spectrum together."""
        return self.series_axis == 0 or any(isinstance(each, GlobalLowRank) for each in self.low_ranks)

    @property
    def components(self) -> float | None:
        """How many components the low-rank step keeps, in the mean over its blocks and channels."""
        return float(np.mean([each.rank for each in self.low_ranks])) if self.low_ranks else None

    @property
    def _shown_pipelines(self) -> tuple[Pipeline, ...]:
        spectra = (each for each in self.low_ranks if isinstance(each, GlobalLowRank))
        return self.pipelines or next((each.denoise_components.pipelines for each in spectra), ())

    @property
    def dictionary(self) -> Dictionary | None:
        return self._shown_pipelines[0].dictionary if self._shown_pipelines else None

    @property
    def history(self) -> tuple[Iteration, ...]:
        return self._shown_pipelines[0].history if self._shown_pipelines else ()

    def joined(self, image: Image) -> Image:
        """The image with this denoiser's joint axis and series, as far as it has such axes."""

        def own(axis: int | None, shortest: int) -> int | None:
            axis = -1 if axis is None else len(image.frame_shape) + axis
            return axis if axis >= 0 and image.values.shape[axis] >= shortest else None

        is_local = any(isinstance(each, LocalLowRank) for each in self.low_ranks) and self.series_axis != 0
        image = replace(
            image,
            joint_axis=own(self.joint_axis, 2),
            series_axis=own(self.series_axis, SHORTEST_SERIES if is_local else 2),
            longest_series=LONGEST_SERIES if is_local else None,
        )
        must_align = self.has_shifts and image.joint_axis is not None and image.offsets is None
        return replace(image, offsets=find_offsets(image)) if must_align else image

    def work(self, image: Image, dtype: np.dtype, workers: int | None) -> DenoiseBlock | SeriesBlock:
        """What is to be done to each block of an image that has been `joined`."""
        if self.low_ranks and image.series_axis is not None:
            return SeriesBlock(self.low_ranks, self.menders, dtype, workers)
        return DenoiseBlock(self.pipelines, self.menders, dtype, workers)
