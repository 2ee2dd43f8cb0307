"""The page that the option `report` asks for on one file: `photo_report`, with strengths to choose from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from denoise.denoiser import Denoiser
from denoise.files.appearance import first_as_seen, visible_profile
from denoise.files.negatives import as_developed, place_of
from denoise.files.orientation import cut, stored_region, upright_pixels
from denoise.files.picture import Picture
from denoise.files.table import Format
from denoise.image.region import Region
from denoise.options import Options
from denoise.pictures.denoising import map_noise
from denoise.pictures.planes import with_color_in_samples
from denoise.report.choices import Choices
from denoise.report.display import Window
from denoise.report.paths import HIDDEN_FOLDER
from denoise.report.photo import photo_report
from denoise.report.strength_previews import StrengthPreviews, own_strengths, with_strengths

_CODED_BLOCK = 8  # A format that `codes_blocks_alone` has blocks of this side.


@dataclass(frozen=True)
class Shown:
    """The first of a file's `pages`. `before` and `after` are the `region` of the whole `picture`."""

    picture: Picture
    region: Region
    before: Picture
    after: Picture
    denoisers: list[Denoiser]
    pages: int = 1

    @property
    def has_previews(self) -> bool:
        """A preview of a stack, or of one of several channels, would also denoise all that is not shown."""
        first, *others = self.denoisers
        is_plain = not (others or first.is_spectrum or self.picture.bayer_sites)
        return self.picture.frame_count == 1 and is_plain and bool(first.maps)


def file_page(
    name: str, shown: Shown, options: Options, format: Format, *,
    noise: str, warnings: Sequence[object], remarks: Sequence[object],
    repeat: Options, spell: Callable[[Options], str],
) -> str:  # fmt: skip
    """Report on the first frame of the first denoiser's channels, as they are written in `format`.

    The options `repeat` write the whole picture again, and `spell` turns such options into a command.
    """
    before, after = (
        with_color_in_samples(as_developed(each), options) for each in (shown.before, shown.after)
    )
    denoiser, choices = shown.denoisers[0], None
    if shown.has_previews:
        choices = Choices(
            own_strengths(options),
            has_color=len(denoiser.noise.parts[0].spectrum) > 1,
            draw=_previewer(shown, before, options, format),
            command=lambda luma, color: spell(with_strengths(repeat, luma, color)),
            note=_note_on_choices(spell(repeat), format, options),
        )
    return photo_report(
        name, first_as_seen(before), first_as_seen(after), denoiser,
        value_range=before.value_range, orientation=shown.picture.metadata.orientation,
        profile=visible_profile(before), summary=noise, choices=choices,
        noise_map=map_noise(shown.picture, shown.region, denoiser, options) if denoiser.maps else None,
        warnings=warnings, remarks=[*_what_is_left_out(shown, before), *remarks],
    )  # fmt: skip


def _previewer(
    shown: Shown, before: Picture, options: Options, format: Format
) -> Callable[[float, float, Window], np.ndarray]:
    """Return a function that draws a window of `before`, upright, as the output at some strengths would."""
    previews = StrengthPreviews(shown.picture, shown.denoisers, options, shown.after.pixels.dtype)
    whole, crop = place_of(None, shown.picture), place_of(options.crop, shown.picture)
    orientation = shown.picture.metadata.orientation

    def draw(luma: float, color: float, window: Window) -> np.ndarray:
        upright = Region(window[0].start, window[1].start, window[0].stop, window[1].stop)
        wanted = stored_region(upright, before.size, orientation).shifted(crop.top, crop.left)
        # Whole blocks are compressed here just as they will be in the full picture.
        around = wanted.aligned(_CODED_BLOCK).clip(whole)
        pixels = np.atleast_3d(first_as_seen(previews.draw(luma, color, around)))
        if format.codes_blocks_alone:
            step = before.white_level / 255
            levels = np.rint(pixels / step).clip(0, 255).astype(np.uint8)
            pixels = step * format.as_decoded(levels, options.quality)
        return upright_pixels(cut(pixels, wanted.shifted(-around.top, -around.left)), orientation)

    return draw


def _note_on_choices(command: str, format: Format, options: Options) -> str:
    notes = []
    if HIDDEN_FOLDER in command:
        notes.append(
            f"Put the file's folder in place of {HIDDEN_FOLDER}, since this page holds no absolute path."
        )
    if format.is_lossy_at(options.quality) and not format.codes_blocks_alone:
        notes.append(f"The pictures are those before {format.name} compresses them.")
    return " ".join(notes)


def _what_is_left_out(shown: Shown, picture: Picture) -> list[str]:
    lengths = zip(picture.frame_axes, picture.pixels.shape, strict=False)
    steps = math.prod(length for axis, length in lengths if axis in "CE")
    in_samples = 1 + len(picture.bands) + 3 * (picture.color == "cmyk")
    counts = {"pages": shown.pages, "frames": picture.frame_count // steps, "channels": steps * in_samples}
    firsts = [f"the first of {count} {what}" for what, count in counts.items() if count > 1]
    if picture.color == "rgb" and counts["channels"] > 1:
        firsts[-1] = "the colour picture without the further channels"
    return [f"only {', and of that '.join(firsts)} is shown"] if firsts else []
