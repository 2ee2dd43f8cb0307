"""What is to be done to one file, and how it went. Jobs and outcomes are picklable."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from denoise.files.sidecars import Sidecar
from denoise.jobs.scores import Scores
from denoise.noise.model import NoiseModel
from denoise.notices import Notice, Option
from denoise.options import Options
from denoise.pictures.levels import NoiseLevel
from denoise.pictures.treatment import ChannelsDone, FramesDone, Treatment


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    options: Options
    """The options, with any noise profile and dictionary already loaded."""
    named_by_user: bool = False
    """Whether the user named the output file. Then its suffix picks the format, and its folder must exist."""
    typed: Options | None = None
    """The options as the user gave them, with the paths of those files."""
    sidecars: tuple[Sidecar, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """How one file went. `denoise_file` returns one, and raises an error where a batch would go on.

    Attributes
    ----------
    source, output : Path
        The file that was read, and the one that was written.
    status : "done", "skipped" or "failed"
        Only a batch skips a file or reports it as failed.
    error : str or None
        Why the file failed.
    notices : tuple of str
        The warnings about this file.
    levels : tuple of NoiseLevel
        The noise of each page's colour, and of each of its separate channels. `noise` holds them all.
    scores : Scores or None
        With ``reference``: `psnr_before`, `psnr_after`, `ssim_before`, `ssim_after` and `data_range`.
    report : Path or None
        The page that was written.
    seconds : float
        How long the file took.
    earlier : "same", "different", "unknown" or None
        For a skipped file: how the settings that its output records compare with this run's.
    made_with : str or None
        Those settings, if it records any.
    repaired, filled : int
        How many pixels were replaced as defects, and how many were painted in holes.
    hints : tuple of str
        Messages that name an option which would mend hot pixels or stripes.
    frames : "separate", "depth", "tubes", "low rank" or None
        How frames were denoised: each alone, or jointly along depth only, in tubes that follow motion, or by
        low rank. It is None for a single frame. `is_joint` says whether they were joined in any way.
    channels : "colour", "mosaic", "stains", "independent", "joint" or None
        How channels were denoised. Stains are RGB samples that proved to be independent. None means one.
    components : float or None
        How many components the low-rank step kept; for frames, in the mean over its blocks.
    extensions : tuple of str
        The names of the images that were denoised, if a FITS file holds more than one.
    could_join : bool
        Whether frames were denoised separately, but are so alike that ``frames="joint"`` would do better.
    could_join_channels : bool
        The same for independent channels, and ``channels="joint"``.
    is_noise_estimated : bool
        Whether the noise was estimated from the pixels, and not declared.
    """

    source: Path
    output: Path | None
    status: Literal["done", "skipped", "failed"]
    error: Notice | None = None
    notices: tuple[Notice, ...] = ()
    levels: tuple[NoiseLevel, ...] = ()
    scores: Scores | None = None
    report: Path | None = None
    seconds: float = 0
    earlier: Literal["same", "different", "unknown"] | None = None
    made_with: str | None = None
    repaired: int = 0
    filled: int = 0
    hints: tuple[Notice, ...] = ()
    frames: FramesDone | None = None
    channels: ChannelsDone | None = None
    components: float | None = None
    extensions: tuple[str, ...] = ()
    could_join: bool = False
    could_join_channels: bool = False
    is_noise_estimated: bool = False

    @property
    def is_joint(self) -> bool:
        return self.frames not in (None, "separate")

    @property
    def treatment(self) -> list[str]:
        """Phrases that say what was done with the frames, the channels and the extensions."""
        named = [f"denoised {', '.join(self.extensions)}"] * bool(self.extensions)
        return [*Treatment(self.frames, self.channels, self.components).phrases, *named]

    @property
    def noises(self) -> tuple[NoiseModel, ...]:
        """The noise model of each of the `levels`."""
        return tuple(level.noise for level in self.levels)

    @property
    def noise(self) -> NoiseModel | None:
        """All of `noises` in one noise model, or None if nothing was denoised."""
        parts = tuple(part for each in self.noises for part in each.parts)
        return replace(self.noises[0], parts=parts) if parts else None

    @property
    def remarks(self) -> list[Notice]:
        """What the summary and the pages say apart from warnings: what was mended, and what would help."""
        remarks = []
        if self.could_join:
            advice = Option("frames", "joint"), " would remove more noise, by mixing them"
            remarks.append(Notice("the frames are alike: ", *advice))
        if self.could_join_channels:
            advice = Option("channels", "joint"), " would remove more noise, by mixing them"
            remarks.append(Notice("the channels share much: ", *advice))
        if self.is_noise_estimated and self.levels and all(level.is_faint for level in self.levels):
            remarks.append(
                Notice("if there is more noise than was found, ", Option("sigma"), " overrules that")
            )
        counts = (self.repaired, "repaired"), (self.filled, "filled")
        if mended := [f"{count:,} pixel{'s' * (count > 1)} {verb}" for count, verb in counts if count]:
            remarks.append(Notice(f"{' and '.join(mended)}, with estimates"))
        return [*remarks, *self.hints]


@dataclass(frozen=True)
class FileStack:
    """Jobs whose files are the frames of one picture. They come in the order of its flattened `shape`."""

    jobs: tuple[Job, ...]
    shape: tuple[int, ...]
    axes: str
    is_series: bool = False
    """Whether it is a DICOM series that was found, and not a stack that the user asked for."""
