"""What other strengths would make of some regions of a picture."""

from dataclasses import dataclass, field, replace

import numpy as np

from denoise.denoiser import Denoiser
from denoise.files.negatives import as_developed, raw_part
from denoise.files.orientation import cut
from denoise.files.picture import Picture
from denoise.image.image import Image
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.notices import no_progress
from denoise.options import Options
from denoise.pictures.denoising import denoise_picture
from denoise.pictures.fitting import fit_picture
from denoise.pictures.panorama import wrapped
from denoise.report.choices import Strengths, at_least_full
from denoise.steps.finishing import Finishing
from denoise.steps.tuning import strengths_of


class StrengthPreviews:
    """Gives the very pixels of a full run, for a single grey or RGB frame that `denoisers` were fitted to.

    A strength below 1 differs from 1 only in the finishing. So the other steps run once for all such
    strengths, and their result is finished anew for each.
    """

    def __init__(
        self, picture: Picture, denoisers: list[Denoiser], options: Options, dtype: np.dtype
    ) -> None:
        self._picture, self._options, self._dtype = picture, options, dtype
        self._wrapped, self._place = wrapped(picture, picture.bounds)
        # A fit that was to remove nothing has no pipeline, and so serves no other strength.
        self._denoisers = {at_least_full(own_strengths(options)): denoisers} if denoisers[0].pipelines else {}
        self._runs: dict[tuple[Strengths, Region], tuple[Picture, list[_Postponed]]] = {}

    def draw(self, luma: float, color: float, region: Region) -> Picture:
        """Return `region` of the developed picture, as it is stored, denoised at these strengths."""
        if not self._picture.is_raw:
            return self._denoised((luma, color), region)
        place, part = raw_part(self._picture, region)
        return as_developed(replace(part, pixels=self._denoised((luma, color), place).pixels))

    def _denoised(self, strengths: Strengths, region: Region) -> Picture:
        region, full = region.shifted(self._place.top, self._place.left), at_least_full(strengths)
        if (full, region) not in self._runs:
            self._runs[full, region] = self._run_unfinished(full, region)
        mended, postponed = self._runs[full, region]
        pixels, options = mended.first_frame().pixels.copy(), with_strengths(self._options, *strengths)
        for each in postponed:
            each.finish(options, np.moveaxis(pixels, -1, 0), region)
        return replace(mended, pixels=pixels, frame_axes="")

    def _run_unfinished(self, strengths: Strengths, region: Region) -> tuple[Picture, list["_Postponed"]]:
        """Return the region mended but not denoised, and each pipeline's finishing that would denoise it."""
        options = with_strengths(self._options, *strengths)
        if strengths not in self._denoisers:
            self._denoisers[strengths] = fit_picture(self._picture, options, no_progress, lambda notice: None)
        (denoiser,) = self._denoisers[strengths]
        postponed = [
            _Postponed(**vars(each.finishing), original=each.finishing) for each in denoiser.pipelines
        ]
        pairs = zip(denoiser.pipelines, postponed, strict=True)
        denoiser = replace(denoiser, pipelines=tuple(replace(each, finishing=later) for each, later in pairs))
        before = replace(self._wrapped, pixels=cut(self._wrapped.pixels, region))
        return denoise_picture(self._wrapped, region, before, [denoiser], options, self._dtype)[0], postponed


@dataclass(frozen=True, eq=False, kw_only=True)
class _Postponed(Finishing):
    """Keeps the tiles that a pipeline delivers, so that they can be finished at any strength."""

    original: Finishing
    tiles: list[tuple[np.ndarray, Image, Frame, Region]] = field(default_factory=list)

    def store(
        self, planes: np.ndarray, image: Image, frame: Frame, tile: Region, result: np.ndarray, region: Region
    ) -> None:
        self.tiles.append((planes.copy(), image, frame, tile))

    def finish(self, options: Options, result: np.ndarray, region: Region) -> None:
        finishing = replace(self.original, strengths=strengths_of(options, len(self.strengths)))
        for planes, image, frame, tile in self.tiles if finishing.strengths.any() else ():
            finishing.store(planes.copy(), image, frame, tile, result, region)


def own_strengths(options: Options) -> Strengths:
    """Return a run's strengths for luma and for colour. Rounding makes 0.1 × 3 read 0.3 in a command."""
    luma, color = (
        round(options.strength * each, 9) for each in (options.luma_strength, options.color_strength)
    )
    return luma, color


def with_strengths(options: Options, luma: float, color: float) -> Options:
    return replace(options, strength=1, luma_strength=luma, color_strength=color)
