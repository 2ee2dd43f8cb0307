"""The pixels of a file and what they mean, in one form for every format."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from denoise.files.scaling import Scaling
from denoise.image.gaps import Gaps
from denoise.image.region import Region
from denoise.notices import Notice

Color = Literal["grey", "rgb", "cmyk", "mosaic"]  # A mosaic has a Bayer sensor's four planes: R, G, B, G.
COLOR_SAMPLES = {"grey": 1, "rgb": 3, "cmyk": 4, "mosaic": 4}
BayerSites = tuple[tuple[int, int], ...]
"""The row and column in a Bayer cell of red, a green, blue and the other green."""


@dataclass(frozen=True)
class GainMap:
    """The image that gives a photo its HDR look, and the ways in which the photo announced it."""

    jpeg: bytes
    attributes: int
    """Its type and flags in the file's index of images."""
    is_in_xmp: bool = False
    iso_segment: bytes | None = None
    has_apple_mark: bool = False


@dataclass(frozen=True)
class Metadata:
    """What a file records beside its pixels. `accounting.py` explains how a reader fills it in."""

    icc: bytes | None = None
    exif: bytes | None = None
    """The EXIF block, which always begins with `exif.PREFIX`."""
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None
    orientation: int = 1
    """The orientation as EXIF numbers it, wherever the file keeps it."""
    is_bottom_up: bool = False
    """Whether the first row is the lowest. Only a picture format turns it; crops count in stored rows."""
    cicp: tuple[int, int] | None = None
    """The ITU-T H.273 codes for primaries and transfer curve, unless they mean sRGB. They overrule `icc`."""
    durations: tuple[float, ...] | None = None
    """How long each frame of an animation is shown, in milliseconds."""
    plays: int = 0
    """How often an animation runs. Zero means for ever."""
    gaps: Gaps | None = None
    gain_map: GainMap | None = None
    record: tuple[str, ...] = ()
    """The lines from `provenance.py` that a writer is to record. Readers discard those of an earlier run."""
    native: Any = None
    """Blocks that belong to one format, and that only its own writer understands."""
    native_names: tuple[str, ...] = ()
    """The names of the `native` blocks that a user would miss in another format."""
    unconvertible: str | None = None
    """The name of a `native` property without which the pixel values would be misread."""
    lost: tuple[str, ...] = ()
    """The names of what the file holds and no output will."""
    notices: tuple[Notice, ...] = ()
    """Anything else that the reader has to tell the user."""
    may_name_patient: bool = False
    """Whether a patient's details may be written in the pixels, so that no page may show them."""

    def losing(self, names: Iterable[str]) -> "Metadata":
        """Return a copy with `names` added to `lost`."""
        return replace(self, lost=(*self.lost, *names))

    def without_gain_map(self) -> "Metadata":
        """A gain map shows the whole scene, with whatever has been cropped or painted out since."""
        return replace(self, gain_map=None).losing(["HDR gain map"] if self.gain_map else [])

    def frame_duration(self, index: int) -> float:
        """Return milliseconds. A stack that becomes an animation runs at ten frames a second."""
        return self.durations[index] if self.durations else 100


@dataclass(frozen=True)
class RecordedNoise:
    """What a raw file records about its noise, in the units of the picture's pixels.

    Each tuple has a number for each plane. By the camera's own account, a pixel of the plane `i` with the
    value `v` has the variance ``gain[i] * (v - offset) + read_noise[i] ** 2``.
    """

    offset: float
    """The black level, which all planes share."""
    gain: tuple[float, ...] | None = None
    """This and `read_noise` come from a DNG's NoiseProfile tag, and are None without one."""
    read_noise: tuple[float, ...] | None = None
    masked_read_noise: tuple[float, ...] | None = None
    """The standard deviation that was measured in the sensor's masked margins, if it has usable ones."""


@dataclass(frozen=True)
class Picture:
    """One image, or one stack of equal images.

    `pixels` has the shape ``(*frames, height, width, samples)``. The samples of `color` come first; any
    others are alpha or further bands. The pixels of a large file that was read with `ReadOptions.lazy` are
    lazy: a `LazyView`, or a Dask array.
    """

    pixels: np.ndarray
    color: Color = "grey"
    alpha: int | None = None
    """The index of alpha among the samples."""
    premultiplied: bool = False
    min_is_white: bool = False
    maximum: int | None = None
    """The top of the nominal range, if that is not the top of the dtype's range."""
    frame_axes: str = ""
    """A letter for each frame axis. "C" runs over channels, "E" along a spectrum and "Z" through a volume."""
    palette: np.ndarray | None = None
    """Rows of RGB or RGBA, if the pixels are the class numbers of a class map."""
    is_raw: bool = False
    """Whether the pixels are a camera sensor's planes, which `negatives.py` can develop."""
    deviations: np.ndarray | None = None
    """The standard deviation of each sample's noise, if the file states it."""
    metadata: Metadata = field(default_factory=Metadata)
    holes: np.ndarray | None = None
    """An array of shape (height, width) that is true where the user has marked pixels as missing."""
    recorded_noise: RecordedNoise | None = None
    scaling: Scaling | None = None
    """How the pixels relate to the file's integers, if they are floats only because those are scaled."""
    bayer_sites: BayerSites = ()
    """The colours of the pixels, if this grey picture is a whole colour mosaic."""
    is_diffusion: bool = False
    """Whether the frames are the directions of a diffusion scan."""
    name: str = ""
    """What the file calls it, if the file holds other images too."""

    @classmethod
    def from_samples(cls, pixels: np.ndarray, *, frame_axes: str = "", **fields: Any) -> "Picture":
        """Wrap a decoder's grey, grey and alpha, RGB or RGBA array."""
        if pixels.ndim == len(frame_axes) + 2:
            pixels = pixels[..., None]
        samples = pixels.shape[-1]
        alpha = samples - 1 if samples in (2, 4) else None
        return cls(pixels, "rgb" if samples > 2 else "grey", alpha, frame_axes=frame_axes, **fields)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height, as stored."""
        return self.pixels.shape[-2], self.pixels.shape[-3]

    @property
    def bounds(self) -> Region:
        return Region.from_crop(0, 0, *self.size)

    @property
    def frame_count(self) -> int:
        return int(np.prod(self.pixels.shape[:-3]))

    @property
    def bands(self) -> list[int]:
        """The indexes of the samples that are neither colour nor alpha."""
        return [i for i in range(COLOR_SAMPLES[self.color], self.pixels.shape[-1]) if i != self.alpha]

    @property
    def white_level(self) -> int:
        """The value of full brightness and of full opacity."""
        return self.maximum or (1 if self.pixels.dtype.kind == "f" else int(np.iinfo(self.pixels.dtype).max))

    @property
    def value_range(self) -> tuple[int, int] | None:
        return None if self.maximum is None else (0, self.maximum)

    def frames(self) -> list[np.ndarray]:
        """Return views of shape (height, width, samples), in the file's order."""
        return [self.pixels[index] for index in np.ndindex(self.pixels.shape[:-3])]

    def first_frame(self) -> "Picture":
        first = (0,) * (self.pixels.ndim - 3)
        deviations = None if self.deviations is None else self.deviations[first]
        return replace(self, pixels=self.pixels[first], deviations=deviations, frame_axes="")


def without_lone_sample(pixels: np.ndarray) -> np.ndarray:
    """Drop the sample axis of grey pixels, as encoders expect."""
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels
