"""The page that the option `report` asks for."""

from dataclasses import replace

import numpy as np

from denoise.files.appearance import as_min_is_black, as_seen, visible_profile
from denoise.files.picture import COLOR_SAMPLES, Color, Picture, without_lone_sample
from denoise.model import Model
from denoise.report.photo import photo_report


def report_page(
    name: str, noisy: Picture, denoised: Picture, model: Model, noise_map: np.ndarray | None
) -> str:
    """Report on the first frame of the first model's channels."""
    before, after = _first_as_seen(noisy), _first_as_seen(denoised)
    orientation, profile = noisy.metadata.orientation, visible_profile(noisy)
    return photo_report(
        name, before, after, model,
        value_range=noisy.value_range, orientation=orientation, profile=profile, noise_map=noise_map,
    )  # fmt: skip


def _first_as_seen(picture: Picture) -> np.ndarray:
    color: Color = "rgb" if picture.color == "rgb" else "grey"  # of CMYK, the first ink
    seen = as_seen(as_min_is_black(replace(picture.first_frame(), color=color)))
    return without_lone_sample(seen.pixels[..., : COLOR_SAMPLES[color]])
