"""What was done with a picture's frames and channels, in the terms of the summary and the JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from denoise.denoiser import Denoiser
    from denoise.pictures.planes import Planes

FramesDone = Literal["separate", "depth", "tubes", "low rank"]
ChannelsDone = Literal["colour", "mosaic", "stains", "independent", "joint"]

_FRAME_WORDS = {
    "separate": "frames separate",
    "depth": "frames joint along depth only (3-D denoising)",
    "tubes": "frames joint in tubes that follow motion (3-D denoising)",
    "low rank": "frames joint by low rank",
}
_CHANNEL_WORDS = {
    "colour": "channels as colour",
    "mosaic": "channels as a colour mosaic",
    "stains": "channels independent, as stains",
    "independent": "channels independent",
    "joint": "channels joint",
}


class Treatment(NamedTuple):
    frames: FramesDone | None = None
    """None if there is one frame."""
    channels: ChannelsDone | None = None
    """None if there is one channel."""
    components: float | None = None

    @classmethod
    def of(cls, planes: "Planes", denoisers: Sequence["Denoiser"]) -> "Treatment":
        if not denoisers:
            return cls()
        ranks = [each.components for each in denoisers if each.components is not None]
        components = round(sum(ranks) / len(ranks), 1) if ranks else None
        return cls(_frames_done(planes, denoisers), _channels_done(planes, denoisers), components)

    @property
    def phrases(self) -> list[str]:
        frames, channels = _FRAME_WORDS.get(self.frames or ""), _CHANNEL_WORDS.get(self.channels or "")
        if self.components is not None:
            count = f", with {self.components:g} component{'s' * (self.components != 1)}"
            if self.channels == "joint":
                channels = f"{channels}{count}"
            else:
                frames = f"{frames}{count} in the mean block"
        return [each for each in (frames, channels) if each]


def _frames_done(planes: "Planes", denoisers: Sequence["Denoiser"]) -> FramesDone | None:
    axes, shape, first = planes.picture.frame_axes, planes.image.frame_shape, denoisers[0]
    if any(each.low_ranks and not each.is_spectrum for each in denoisers):
        return "low rank"
    if joint_axis := next((each.joint_axis for each in denoisers if each.joint_axis), None):
        return "depth" if axes[joint_axis] == "Z" else "tubes"
    band_axis = first.series_axis if first.is_spectrum else None
    is_long = (shape[at] > 1 and axes[at] not in "CE" and at != band_axis for at in range(-len(axes), 0))
    return "separate" if any(is_long) else None


def _channels_done(planes: "Planes", denoisers: Sequence["Denoiser"]) -> ChannelsDone | None:
    if denoisers[0].is_spectrum:
        return "joint"
    if planes.image.is_mosaic:
        return "mosaic"
    if planes.groups[0].stop > 1:
        return "stains" if len(denoisers[0].noise.parts) > 1 else "colour"
    lengths = dict(zip(planes.picture.frame_axes, planes.image.frame_shape, strict=True))
    return "independent" if len(denoisers) > 1 or lengths.get("E", 1) > 1 else None
