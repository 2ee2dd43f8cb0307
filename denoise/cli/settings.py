"""The options that say how each file is treated, checked as soon as they are given."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    import numpy as np

    from denoise.files.options import ReadOptions
    from denoise.files.picture import Picture

PresetName = Literal["paper", "fast", "balanced", "best"]

DENOISING = Group("Denoising", sort_key=1)
FILES = Group("Files", sort_key=2)
FEEDBACK = Group("Feedback", sort_key=3)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """The options that `denoise` and `denoise learn` share.

    Parameters
    ----------
    preset
        The balance of speed and quality; paper is Elad and Aharon's method as published.
    sigma
        Deviation of white noise, in the image's own units. By default the noise is measured.
    seed
        Seed of the random choices.
    workers
        Threads to use; all allowed cores by default. The result does not depend on it.
    axes
        The axes of a TIFF, Zarr or .npy array, as in ZCYX: C is channels, S is RGB(A), others are frames.
    nodata
        A pixel value that marks missing data and stays as it is.
    max_megapixels
        Refuse to decode whole a file with more pixels than this, over all its frames.
    overwrite
        Replace existing outputs.
    """

    preset: Annotated[PresetName, Parameter(group=DENOISING)] = "balanced"
    sigma: Annotated[float | None, Parameter(group=DENOISING)] = None
    seed: Annotated[int, Parameter(group=DENOISING)] = 0
    workers: Annotated[int | None, Parameter(group=DENOISING)] = None
    axes: Annotated[str | None, Parameter(group=FILES)] = None
    nodata: Annotated[float | None, Parameter(group=FILES)] = None
    max_megapixels: Annotated[float, Parameter(group=FILES)] = 250
    overwrite: Annotated[bool, Parameter(group=FILES)] = False

    def check(self) -> None:
        _require_at_least("--sigma", self.sigma, 0)
        _require_at_least("--seed", self.seed, 0)
        _require_at_least("--workers", self.workers, 1)
        if not self.max_megapixels > 0:
            raise ValueError(f"--max-megapixels must be above 0, not {self.max_megapixels:g}")
        if self.axes is not None:
            from denoise.files.axes import check_axes

            check_axes(self.axes.upper())

    @property
    def read_options(self) -> "ReadOptions":
        from denoise.files.options import ReadOptions

        return ReadOptions(self.max_megapixels, self.axes and self.axes.upper())

    def nodata_of(self, picture: "Picture") -> float | None:
        return picture.metadata.nodata if self.nodata is None else self.nodata


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    """The options of `denoise`.

    Parameters
    ----------
    strength
        Scales all denoising; 0 returns the input.
    color_strength
        Multiplies the strength for colour noise alone.
    dictionary
        Use a dictionary from `denoise learn` instead of learning one.
    crop
        X,Y,W,H: denoise only this region of the upright image, to try settings quickly.
    quality
        1 to 100, for JPEG, AVIF, HEIC and WebP. By default high enough to keep the result.
    dtype
        Write unrounded values in the input's units, to TIFF, Zarr or .npy.
    reference
        A clean image: print PSNR and SSIM against it, before and after.
    report
        Write an HTML page that shows the result, the noise and the atoms.
    """

    strength: Annotated[float, Parameter(group=DENOISING)] = 1
    color_strength: Annotated[float, Parameter(group=DENOISING)] = 1
    dictionary: Annotated[Path | None, Parameter(group=DENOISING)] = None
    crop: Annotated[str | None, Parameter(group=DENOISING)] = None
    quality: Annotated[int | None, Parameter(group=FILES)] = None
    dtype: Annotated[Literal["float32"] | None, Parameter(group=FILES)] = None
    reference: Annotated[Path | None, Parameter(group=FEEDBACK)] = None
    report: Annotated[Path | None, Parameter(group=FEEDBACK)] = None

    def check(self) -> None:
        super().check()
        _require_at_least("--strength", self.strength, 0)
        _require_at_least("--color-strength", self.color_strength, 0)
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise ValueError(f"--quality must be from 1 to 100, not {self.quality}")
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"{self.report}: a report is a web page; end its name in .html")
        self.crop_box()

    def dtype_of(self, pixels: "np.ndarray") -> "np.dtype":
        """The type of the result for these pixels."""
        import numpy as np

        return np.dtype(self.dtype or pixels.dtype)

    def crop_box(self) -> tuple[int, int, int, int] | None:
        if self.crop is None:
            return None
        fields = [field.strip() for field in self.crop.split(",")]
        if len(fields) == 4 and all(field.isdecimal() for field in fields):
            x, y, width, height = map(int, fields)
            if width and height:
                return x, y, width, height
        raise ValueError(f"--crop {self.crop} is not a region; give X,Y,W,H in pixels, as in 800,600,400,300")


def in_command_terms(notice: object) -> str:
    """Reword a notice of the library's, which names arguments, for a user who has options."""
    return re.sub(r"(?<![\w-])(sigma|color_strength|value_range)\b(?: =)?", _as_option, str(notice))


def _as_option(argument: re.Match[str]) -> str:
    return "--" + argument[1].replace("_", "-")


def _require_at_least(option: str, value: float | None, lowest: int) -> None:
    if value is not None and not lowest <= value < math.inf:
        raise ValueError(f"{option} must be a finite number, {lowest} or more, not {value:g}")
