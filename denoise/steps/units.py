"""Even out the noise on the way in, and go back to pixels on the way out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from denoise.execute.stages import Stage
from denoise.image.color import from_opponent, to_opponent
from denoise.image.image import Frame, Image
from denoise.image.region import Region
from denoise.noise.brightness import Stabiliser
from denoise.noise.model import Noise
from denoise.steps import holes

_FARTHEST = 1e6
"""Beyond this many deviations from the centre, float32 cannot resolve the noise: such pixels are kept."""


@dataclass(frozen=True, eq=False)
class NoiseUnits:
    """What the steps work in: opponent colours, in deviations of the noise from a typical pixel value."""

    noise: Noise
    centre: float

    def even_out(self, image: Image, frame: Frame, channels: slice) -> Stage:
        """One frame in these units, with stand-ins for missing pixels. It reads `holes.REACH` further."""

        def read(region: Region) -> np.ndarray:
            planes, valid = self.read(image, frame, channels, region)
            if valid.all():
                return self.from_pixels(planes, valid)
            around = region.grow(holes.REACH).clip(image.bounds)
            planes, valid = self.read(image, frame, channels, around)
            return holes.fill(self.from_pixels(planes, valid), valid)[:, *region.inside(around)]

        return Stage(image.bounds, read)

    def read(
        self, image: Image, frame: Frame, channels: slice, region: Region
    ) -> tuple[np.ndarray, np.ndarray]:
        planes, valid = image.read(frame, channels, region)
        return planes, self.usable(planes, valid)

    def usable(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The valid pixels that are not too far from the centre to be denoised."""
        low, high = np.float64(self.centre) + np.array([-_FARTHEST, _FARTHEST]) * self._sigma
        if low <= planes.min() and planes.max() <= high:
            return valid
        return valid & ((planes >= low) & (planes <= high)).all(axis=0)

    def from_pixels(self, planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Convert pixel values to these units. Invalid ones become 0."""
        if not valid.all():
            planes = np.where(valid, planes, np.array(self.centre).astype(planes.dtype))
        return to_opponent(self._stabiliser.forward(planes))

    def to_pixels(self, planes: np.ndarray) -> np.ndarray:
        return self._stabiliser.backward(from_opponent(planes))

    @cached_property
    def _sigma(self) -> float:
        return self.noise.sigma

    @cached_property
    def _stabiliser(self) -> Stabiliser:
        return Stabiliser(self._sigma, self.centre, self.noise.curve, self.noise.clipped)
