"""Decide along which axis frames are denoised jointly, and with which settings."""

from collections.abc import Sequence
from functools import cache

from denoise.frames.likeness import Likeness, compare_frames
from denoise.frames.tubes import JointSettings
from denoise.image.image import Image
from denoise.noise.map import NoiseMap
from denoise.options import FrameMode
from denoise.steps.tuning import Tuning

_FEWEST_REPEATS = 4
"""So many repeats of a slice tell more about it than its neighbours in the volume do."""


def long_axes(image: Image) -> tuple[int | None, int | None]:
    """The axis of depth and the last other axis of frames, each if it has more than one frame."""
    axes = [axis for axis, count in enumerate(image.frame_shape) if count > 1]
    depth_axis = image.depth_axis if image.depth_axis in axes else None
    return depth_axis, max((axis for axis in axes if axis != depth_axis), default=None)


def choose_joint_axis(
    image: Image, channels: Sequence[tuple[NoiseMap, Tuning]], mode: FrameMode, seed: int
) -> tuple[int | None, list[JointSettings], bool]:
    """The axis, or None, and the settings for each group of `channels`. An image's own joint axis stands.

    The last value says whether frames that stay separate are alike, so that joining them would gain.
    """
    depth_axis, other_axis = long_axes(image)

    @cache
    def likeness(index: int, axis: int) -> Likeness:
        return compare_frames(image, axis, *channels[index], seed)

    axis = depth_axis if image.joint_axis is None else image.joint_axis
    if other_axis is not None and image.joint_axis is None:
        if (mode == "auto" or image.is_settled) and depth_axis is None:
            return None, [], mode == "auto" and likeness(0, other_axis).is_alike
        has_repeats = image.frame_shape[other_axis] >= _FEWEST_REPEATS
        if mode == "joint" and (depth_axis is None or (has_repeats and likeness(0, other_axis).is_alike)):
            axis = other_axis
    if axis is None:
        return None, [], False
    settings = []
    for index, (_, tuning) in enumerate(channels):
        found = likeness(index, axis)
        # Files often call any stack a volume, and the settings for one would link unrelated pictures.
        recipe = tuning.preset.slices if axis == depth_axis and found.is_alike else tuning.preset.repeats
        is_still = found.is_still and found.is_alike
        settings.append(
            JointSettings(found.suited(recipe), found.frame_correlation, found.tail_factor, is_still)
        )
    return axis, settings, False
