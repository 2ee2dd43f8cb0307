"""Every option, declared once for the library, for files and for the command. This loads no NumPy."""

import math
import numbers
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from denoise.notices import InputError, Notice, Option, check_number

if TYPE_CHECKING:
    from denoise.noise.model import NoiseModel
    from denoise.presets import Preset
    from denoise.sparse.dictionary import Dictionary

PresetName = Literal["paper", "fast", "balanced", "best"]
Channels = Literal["auto", "rgb", "independent", "joint"]
FrameMode = Literal["auto", "joint", "separate"]


def _option(default: Any, topic: str, help: str, shapes_output: bool = True, **limits: Any) -> Any:
    """`topic` and `help` go into the command's help, and `limits` to `check_number`.

    An option that `shapes_output` is recorded in outputs, and repeated in the commands that a report shows.
    """
    metadata = {"topic": topic, "help": help, "shapes_output": shapes_output, "limits": limits}
    return field(default=default, metadata=metadata)


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one run, which are checked at once. Arrays use only those of the topic Denoising."""

    preset: "PresetName | str | Preset" = _option("balanced", "Denoising",
        "The balance of speed and quality; paper is Elad and Aharon's method as published.")
    sigma: float | None = _option(None, "Denoising",
        "The standard deviation σ of white noise, in the image's own units. By default it is estimated.",
        lowest=0)
    noise: "NoiseModel | str | os.PathLike[str] | None" = _option(None, "Denoising",
        "Use a profile from `denoise measure` instead of estimating the noise in each image.")
    gain: float | None = _option(None, "Denoising",
        "Give a sensor's noise model: variance = gain × (value − offset) + read noise², in the file's units.",
        lowest=0)
    offset: float | None = _option(None, "Denoising", "With --gain: the value in the dark.", lowest=-math.inf)
    read_noise: float | None = _option(None, "Denoising", "With --gain: the noise's σ in the dark.", lowest=0)
    strength: float = _option(1, "Denoising", "Scales all denoising; 0 removes no noise.", lowest=0)
    luma_strength: float = _option(1, "Denoising",
        "Multiplies the strength for brightness noise alone; below 1 keeps grain.", lowest=0)
    color_strength: float = _option(1, "Denoising",
        "Multiplies the strength for colour noise alone.", lowest=0)
    frames: FrameMode = _option("auto", "Denoising",
        "Whether a stack's frames are denoised jointly (3-D denoising). With auto, only a volume's are.")
    channels: Channels = _option("auto", "Denoising",
        "rgb: colours. independent: each channel alone. joint: as the bands of a spectrum, by PCA.")
    rician: bool = _option(False, "Denoising",
        "The pixels are magnitudes, as in MRI: remove the Rician bias, which brightens dark areas.")
    repair: bool | None = _option(None, "Denoising",
        "Replace hot and dead pixels, cosmic rays and fireflies. By default, only hot ones in raw files.")
    destripe: Literal["rows", "columns"] | None = _option(None, "Denoising",
        "Remove stripes: a brightness offset that differs from row to row, or from column to column.")
    fill: bool = _option(False, "Denoising", "Paint NaN and no-data pixels, in holes up to 16 pixels across.")
    dictionary: "Dictionary | str | os.PathLike[str] | None" = _option(None, "Denoising",
        "Use a dictionary from `denoise learn` instead of learning one.")
    seed: int = _option(0, "Denoising", "Seed of the random choices.", lowest=0, whole=True)
    workers: int | None = _option(None, "Denoising",
        "Threads to use; all allowed cores by default. The result does not depend on it.",
        shapes_output=False, lowest=1, whole=True)
    crop: tuple[int, int, int, int] | None = _option(None, "Denoising",
        "X,Y,W,H: denoise only this region of the upright image, to try settings quickly.")

    axes: str | None = _option(None, "Files",
        "A stack's axes, slowest first, as in ZCYX: C channels, E spectrum, S RGB(A), Z depth, T time.")
    nodata: float | None = _option(None, "Files", "A pixel value that marks missing data and stays as it is.")
    holes: Path | None = _option(None, "Files",
        "A mask of the same size: pixels are painted where it is not black. It implies --fill.")
    max_megapixels: float = _option(250, "Files",
        "Refuse to load a file into memory if all its frames have more megapixels than this.",
        shapes_output=False)
    overwrite: bool = _option(False, "Files", "Replace existing outputs.", shapes_output=False)
    format: str | None = _option(None, "Files",
        "The outputs' suffix, such as tif or jpg; by default, each input's.", shapes_output=False)
    depth: Literal[8, 16] | None = _option(None, "Files",
        "The outputs' bits per sample; by default, each input's. 16 keeps what rounding to 8 would lose.")
    quality: int | None = _option(None, "Files",
        "1 to 100, for JPEG, AVIF, HEIC and WebP. By default high enough to keep the result.",
        lowest=1, highest=100, whole=True)
    dtype: Literal["float32", "same"] | None = _option(None, "Files",
        "float32 keeps unrounded values, in TIFF, Zarr, FITS, NIfTI or .npy; small counts get it by default.")
    stack: bool = _option(False, "Files",
        "The input files, in natural order, are the frames of one stack. Each gets its own output.")

    reference: Path | None = _option(None, "Feedback",
        "A clean image: print PSNR and SSIM against it, before and after.", shapes_output=False)
    report: Path | None = _option(None, "Feedback",
        "Write an HTML page: strengths to choose from, the noise and the atoms; for a batch, an index.",
        shapes_output=False)

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is None and each.default is None:
                continue
            if each.metadata["limits"]:
                check_number(each.name, value, **each.metadata["limits"])
            if isinstance(value, str | os.PathLike) and "Path" in str(each.type):
                object.__setattr__(self, each.name, Path(value))
        self._check_types()
        self._check_choices()
        self._check_combinations()

    def _check_types(self) -> None:
        for name in "rician", "repair", "fill", "overwrite", "stack":
            if (value := getattr(self, name)) not in (True, False, None):
                raise InputError(Option(name), f" must be True or False, not {value!r}")
        for name in "nodata", "max_megapixels":
            if not isinstance(value := getattr(self, name), numbers.Real | None):
                raise InputError(Option(name), f" must be a number, not {value!r}")
        if not isinstance(self.dtype, str | None):
            object.__setattr__(self, "dtype", _type_name(self.dtype))

    def _check_choices(self) -> None:
        if self.depth not in (None, 8, 16):
            raise InputError(Option("depth"), f" must be 8 or 16, not {self.depth!r}")
        if self.channels not in get_args(Channels):
            choices = "auto, rgb, independent or joint"
            raise InputError(Option("channels"), f" must be {choices}, not {self.channels!r}")
        if self.frames not in get_args(FrameMode):
            raise InputError(Option("frames"), f" must be auto, joint or separate, not {self.frames!r}")
        if self.destripe not in (None, "rows", "columns"):
            raise InputError(Option("destripe"), f' must be "rows" or "columns", not {self.destripe!r}')
        if not self.max_megapixels > 0:
            raise InputError(Option("max_megapixels"), f" must be above 0, not {self.max_megapixels:g}")
        if self.dtype not in (None, "float32", "same"):
            raise InputError(Option("dtype"), f' must be "float32", "same" or left out, not {self.dtype!r}')
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{self.report}: a report is a web page; end its name in .html")
        if self.crop is not None and not _is_crop(self.crop):
            remedy = "give X,Y,W,H in pixels, as in ", Option("crop", (800, 600, 400, 300))
            raise InputError(Option("crop", self.crop), " is not a region; ", *remedy)

    def _check_combinations(self) -> None:
        for name in "offset", "read_noise":
            if getattr(self, name) is not None and self.gain is None:
                raise InputError(Option(name), " describes a sensor; give its ", Option("gain"), " too")
        for rivals in ("sigma", "gain", "noise"), ("depth", "dtype"), ("depth", "nodata"):
            if len(given := [Option(name) for name in rivals if getattr(self, name) is not None]) > 1:
                raise InputError("give ", given[0], " or ", given[1], ", not both")

    def why_idle(self) -> tuple[Notice, ...]:
        """Explain why a run that found noise removed none, unless that is plainly what was asked."""
        if self.strength == 0 and (self.luma_strength != 1 or self.color_strength != 1):
            cause = Option("strength", 0), " multiplies the other strengths too"
            remedy = "to remove colour noise alone, give ", Option("luma_strength", 0), " in its place"
            return (Notice("nothing was denoised, as ", *cause, "; ", *remedy),)
        if self.strength and self.color_strength:
            cause = Option("luma_strength", 0), " leaves only colour noise, and this is not a colour picture"
            return (Notice("nothing was denoised, as ", *cause),)
        return ()

    @property
    def declares_noise(self) -> bool:
        return any(each is not None for each in (self.sigma, self.noise, self.gain))

    @property
    def as_float(self) -> bool:
        """Whether the user asked for an output of floats."""
        return self.dtype == "float32"

    @property
    def fills(self) -> bool:
        """Whether missing pixels are to be painted."""
        return bool(self.fill or self.holes)

    @property
    def mends(self) -> bool:
        """Whether the user asked for holes, defects or stripes to be mended."""
        return bool(self.fills or self.repair or self.destripe)

# fmt: on


def _type_name(dtype: Any) -> str:
    """Both `np.float32` and `np.dtype("float32")` give "float32"."""
    return getattr(dtype, "__name__", None) or str(dtype)


def _is_crop(crop: Any) -> bool:
    is_whole = isinstance(crop, tuple | list) and all(isinstance(number, numbers.Integral) for number in crop)
    return is_whole and len(crop) == 4 and min(crop[:2]) >= 0 and min(crop[2:]) >= 1
