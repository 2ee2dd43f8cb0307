"""From pixels to the units that the steps work in, and back."""

from dataclasses import dataclass, replace

import numpy as np

from denoise.execute.stages import Stage
from denoise.image import holes
from denoise.image.color import from_opponent, to_opponent
from denoise.image.image import Image, PixelOrigin
from denoise.image.region import Region
from denoise.image.runs import Frame
from denoise.noise.prewhitening import Prewhitener
from denoise.noise.sample import Sample
from denoise.noise.stabiliser import Stabiliser


@dataclass(frozen=True, eq=False)
class NoiseUnits:
    """The steps work on opponent colours, in standard deviations of the noise from a typical pixel value."""

    stabiliser: Stabiliser
    prewhitener: Prewhitener | None = None

    def stabilised(self, image: Image, frame: Frame, channels: slice) -> Stage:
        """One frame in these units, with stand-ins for missing pixels. It reads `holes.REACH` further."""
        noisy = self._unfiltered(replace(image, least_origin=PixelOrigin.STAND_IN), frame, channels)
        return self.prewhitener.whitened(noisy) if self.prewhitener else noisy

    def unwhitened(self, image: Image, frame: Frame, channels: slice, estimate: Stage) -> Stage:
        """Undo any prewhitening in the `estimate` of a `stabilised` frame."""
        if self.prewhitener is None:
            return estimate
        unfiltered = self._unfiltered(replace(image, least_origin=PixelOrigin.STAND_IN), frame, channels)
        return self.prewhitener.restored(unfiltered, estimate)

    def with_validity(self, image: Image, frame: Frame, channels: slice) -> Stage:
        """As `stabilised` with the colours unmixed, and a last plane that is 1 at measured pixels."""
        image = replace(image, least_origin=PixelOrigin.MEASUREMENT)

        def read(region: Region, whitened: np.ndarray | None = None) -> np.ndarray:
            planes, valid = self.filled(image, frame, channels, region)
            planes = planes if whitened is None else from_opponent(whitened)
            return np.concatenate([planes, valid[None]], dtype=np.float32)

        inputs = (self.stabilised(image, frame, channels),) if self.prewhitener else ()
        return Stage(image.bounds, read, inputs, kept=False)

    def read(
        self, image: Image, frame: Frame, channels: slice, region: Region
    ) -> tuple[np.ndarray, np.ndarray]:
        planes, valid = image.read(frame, channels, region)
        planes = np.ascontiguousarray(planes)  # Each pass over interleaved channels would be as slow as this.
        return planes, self.stabiliser.resolves(planes, valid)

    def from_pixels(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Convert pixel values to these units, but for prewhitening. Invalid ones become 0."""
        return to_opponent(self.stabiliser.forward(planes, valid))

    def from_windows(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Convert (channels, windows, rows, columns) to these units, with stand-ins for invalid pixels."""
        planes = self.from_pixels(planes, valid)
        for window in np.flatnonzero(~valid.all(axis=(1, 2))):
            planes[:, window] = holes.fill(planes[:, window], valid[window])
        return self.prewhitener.whitened_windows(planes) if self.prewhitener else planes

    def as_seen_by_steps(self, sample: Sample) -> tuple[Sample, "NoiseUnits"]:
        """The sample after any prewhitening, and the units that then remain to be applied to it."""
        if self.prewhitener is None:
            return sample, self
        valid = self.stabiliser.resolves(sample.planes, sample.valid)
        planes = from_opponent(self.from_windows(sample.planes, valid))
        return Sample(planes, valid & sample.noisy, sample.kind), NoiseUnits(Stabiliser(1, 0))

    @property
    def coarse_gain(self) -> float:
        return self.prewhitener.coarse_gain if self.prewhitener else 1

    def granularity(self, means: np.ndarray) -> np.ndarray:
        """See `Stabiliser.granularity`. Prewhitened means no longer tell how bright a place is."""
        return np.zeros_like(means) if self.prewhitener else self.stabiliser.granularity(means)

    def to_pixels(self, planes: np.ndarray) -> np.ndarray:
        return self.stabiliser.backward(from_opponent(planes))

    def _unfiltered(self, image: Image, frame: Frame, channels: slice) -> Stage:
        return Stage(image.bounds, lambda region: to_opponent(self.filled(image, frame, channels, region)[0]))

    def filled(
        self, image: Image, frame: Frame, channels: slice, region: Region
    ) -> tuple[np.ndarray, np.ndarray]:
        """A region's stabilised channels, with stand-ins for missing pixels, and where they are valid."""
        planes, valid = self.read(image, frame, channels, region)
        if valid.all():
            return self.stabiliser.forward(planes), valid
        around = region.grow(holes.REACH).clip(image.bounds)
        planes, known = self.read(image, frame, channels, around)
        return holes.fill(self.stabiliser.forward(planes, known), known)[:, *region.inside(around)], valid
