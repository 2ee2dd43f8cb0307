"""What a picture's values mean as colours, as an ICC profile, however its file says so."""

from collections.abc import Sequence
from functools import cache

import imagecodecs
import numpy as np

from denoise.files.picture import Color, Picture

_D65 = (0.3127, 0.329)
SRGB_POINTS = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # x and y of white, red, green and blue
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
# The keys of these three tables are the codes of ITU-T H.273.
_POINTS = {
    1: SRGB_POINTS,
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    **dict.fromkeys((6, 7), (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
_LIKE_SRGB = (1, 2, 6, 13, 14, 15)  # 2 is "unspecified", and viewers show the video curves much like 13
HDR_CURVES = (16, 18)
_SPACES = {b"GRAY": "gray", b"RGB ": "rgb", b"CMYK": "cmyk"}
_SAMPLES = {"gray": 1, "rgb": 3, "cmyk": 4}
_FITTING: dict[Color, tuple[bytes, ...]] = {"grey": (b"GRAY", b"RGB "), "rgb": (b"RGB ",), "cmyk": (b"CMYK",)}


def unless_srgb(primaries: int, transfer: int) -> tuple[int, int] | None:
    primaries, transfer = 1 if primaries == 2 else primaries, 13 if transfer == 2 else transfer
    return None if primaries == 1 and transfer in _LIKE_SRGB else (primaries, transfer)


def profile_of(picture: Picture) -> bytes | None:
    """None if the picture is sRGB, or says nothing that a profile can: it is HDR, or its own is broken."""
    profile = picture.metadata.icc
    if picture.metadata.cicp:
        primaries, transfer = picture.metadata.cicp
        if primaries not in _POINTS or transfer not in (*_GAMMAS, *_LIKE_SRGB):
            return None
        return make_profile(picture.color, _POINTS[primaries], _GAMMAS.get(transfer))
    if not profile or profile[16:20] not in _FITTING[picture.color]:
        return None
    count = _SAMPLES[_SPACES[profile[16:20]]]
    probe = np.indices((9,) * count).reshape(count, 1, -1).transpose(1, 2, 0) / 8
    try:
        seen = to_srgb(probe, profile)
    except imagecodecs.CmsError:  # viewers pass over it too
        return None
    return None if count < 4 and np.abs(seen - probe).max() < 2 / 255 else profile


def make_profile(color: Color, points: Sequence[float], gamma: float | None) -> bytes:
    """Without `gamma`, the curve is sRGB's."""
    white, *primaries = ((x, y, 1.0) for x, y in zip(points[::2], points[1::2], strict=True))
    levels = np.linspace(0, 1, 1024)
    curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    profile = imagecodecs.cms_profile(
        "gray" if color == "grey" else "rgb",
        whitepoint=white,
        primaries=None if color == "grey" else [number for point in primaries for number in point],
        gamma=gamma,
        transferfunction=None if gamma else np.rint(curve * 65535).astype(np.uint16),
    )
    # A fixed date, so that the same input gives the same bytes.
    return profile[:24] + np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes() + profile[36:]


def to_srgb(samples: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert (height, width, samples) values of 0..1. Grey stays grey."""
    space = _SPACES[profile[16:20]]
    values = np.broadcast_to(np.nan_to_num(samples).clip(0, 1), (*samples.shape[:2], _SAMPLES[space]))
    values = np.ascontiguousarray(values * (100 if space == "cmyk" else 1), np.float32)  # inks in percent
    rgb = imagecodecs.cms_transform(
        values[..., 0] if space == "gray" else values,
        profile,
        _srgb(),
        colorspace=space,
        outcolorspace="rgb",
        outdtype=np.float32,
    ).clip(0, 1)
    return rgb[..., 1:2] if samples.shape[-1] == 1 else rgb


@cache
def _srgb() -> bytes:
    return imagecodecs.cms_profile("srgb")
