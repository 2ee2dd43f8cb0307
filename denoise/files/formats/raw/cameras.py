"""The tags that make a DNG of a maker's own format, from what LibRaw knows of it."""

import numpy as np
import rawpy

from denoise.files.formats.raw.tags import (
    BYTE,
    LONG,
    SHORT,
    SRATIONAL,
    Tags,
    blob,
    directory,
    ratios,
    text,
    whole,
)  # fmt: skip
from denoise.image.region import Region

_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7, 90: 6, 180: 3, 270: 8}  # by LibRaw's flip
_XYZ_TO_SRGB = np.array([[3.2405, -1.5371, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0556, -0.2040, 1.0572]])
_D65 = 21


def visible_area(raw: rawpy.RawPy) -> Region:
    sizes = raw.sizes
    return Region.from_crop(sizes.left_margin, sizes.top_margin, sizes.width, sizes.height)


def colours_of(pattern: np.ndarray) -> list[int]:
    """As a DNG numbers them. LibRaw calls the second green 3."""
    return np.where(pattern == 3, 1, pattern).ravel().tolist()


def camera_tags(raw: rawpy.RawPy, photo: Tags, samples: int) -> Tags:
    """`photo` holds the file's own tags for the shot, if it has any."""
    make, model = (photo.content(each).decode(errors="replace").strip() for each in ("Make", "Model"))
    name = model if model.lower().startswith(make.lower().partition(" ")[0]) else f"{make} {model}"
    exif = _shot(raw) | next(iter(photo.linked("ExifTag")), Tags())
    tags = Tags().setting(Artist=text(raw.other.artist) if raw.other.artist else None) | photo
    tags = tags.setting(
        DNGVersion=whole(BYTE, (1, 4, 0, 0)),
        DNGBackwardVersion=whole(BYTE, (1, 1, 0, 0)),
        UniqueCameraModel=text(name or "Unknown camera"),
        Orientation=whole(SHORT, _ORIENTATIONS.get(raw.sizes.flip % 360, 1)),
        ExifTag=directory(exif),
    )
    return tags | _geometry(raw) | _levels(raw, samples) | (_colour(raw) if raw.num_colors > 1 else Tags())


def _geometry(raw: rawpy.RawPy) -> Tags:
    sizes, area = raw.sizes, visible_area(raw)
    crop = Region.from_crop(
        sizes.crop_left_margin, sizes.crop_top_margin, sizes.crop_width, sizes.crop_height
    )
    crop = (crop.clip(area) if min(crop.clip(area).shape) > 0 else area).shifted(-area.top, -area.left)
    aspect = sizes.pixel_aspect
    return Tags().setting(
        ActiveArea=whole(LONG, area),
        DefaultCropOrigin=whole(LONG, crop.crop[:2]),
        DefaultCropSize=whole(LONG, crop.crop[2:]),
        DefaultScale=ratios((max(aspect, 1), max(1 / aspect, 1))),
    )


def _levels(raw: rawpy.RawPy, samples: int) -> Tags:
    blacks, tags = np.array(raw.black_level_per_channel), Tags()
    if raw.num_colors > 1 and samples == 1:
        pattern = np.roll(np.asarray(raw.raw_pattern), [-side for side in visible_area(raw)[:2]], (0, 1))
        blacks = blacks[pattern]
        tags = tags.setting(
            CFARepeatPatternDim=whole(SHORT, (2, 2)),
            CFAPattern=whole(BYTE, colours_of(pattern)),
            BlackLevelRepeatDim=whole(SHORT, (2, 2)),
        )
    else:
        blacks = blacks[:samples]
    return tags.setting(BlackLevel=ratios(blacks), WhiteLevel=whole(LONG, [raw.white_level] * samples))


def _colour(raw: rawpy.RawPy) -> Tags:
    matrix, balance = raw.rgb_xyz_matrix[:3], np.array(raw.camera_whitebalance[:3])
    if not matrix.any():  # LibRaw then has a matrix from balanced values to sRGB, or takes them to be sRGB.
        to_srgb = raw.color_matrix[:, :3] if raw.color_matrix.any() else np.eye(3)
        daylight = np.array(raw.daylight_whitebalance[:3])
        matrix = np.linalg.inv(to_srgb * (daylight / daylight[1] if daylight.all() else 1)) @ _XYZ_TO_SRGB
    return Tags().setting(
        ColorMatrix1=ratios(matrix, SRATIONAL),
        CalibrationIlluminant1=whole(SHORT, _D65),
        AsShotNeutral=ratios(balance[1] / balance) if balance.min() > 0 else None,
    )


def _shot(raw: rawpy.RawPy) -> Tags:
    """LibRaw has zero, or no text, for what it does not know."""
    shot, lens = raw.other, raw.lens
    numbers = {"ExposureTime": shot.shutter_speed, "FNumber": shot.aperture, "FocalLength": shot.focal_length}
    texts = {"LensMake": lens.make, "LensModel": lens.model}
    texts["DateTimeOriginal"] = f"{shot.timestamp:%Y:%m:%d %H:%M:%S}" if shot.timestamp.year > 1970 else ""
    return Tags().setting(
        ExifVersion=blob(b"0230"),
        ISOSpeedRatings=whole(SHORT, min(round(shot.iso_speed), 65535)) if shot.iso_speed > 0 else None,
        **{name: ratios(value) for name, value in numbers.items() if 0 < value < 1e6},
        **{name: text(value) for name, value in texts.items() if value},
    )
