"""Converting between the axes of a stored array and those of a picture, which are (*frames, Y, X, S)."""

import numpy as np

from denoise.files.errors import UnsupportedError
from denoise.files.windows import with_last_axis
from denoise.image.axes import AXES_HELP
from denoise.notices import Option


def check_axes_fit(axes: str, shape: tuple[int, ...]) -> None:
    if len(axes) != len(shape):
        problem = Option("axes"), f" names {len(axes)} axes; give {len(shape)}"
        raise UnsupportedError(f"has the shape {shape}, but ", *problem)
    if "S" in axes and shape[axes.index("S")] > 4:
        remedy = "in ", Option("axes"), " use C, not S"
        raise UnsupportedError(f"has the shape {shape}, too many samples for RGB(A); ", *remedy)


def plain_axes(shape: tuple[int, ...]) -> str:
    """Return the axes of an array that can only be a grey or an RGB image, and refuse any other shape."""
    if shape[2:] not in ((), (1,), (3,)):
        example = Option("axes", "ZCYX" if len(shape) == 4 else "TZCYX")
        remedy: tuple[object, ...] = "name its axes, as in ", example, f" ({AXES_HELP})"
        if len(shape) == 3:
            remedy = (
                "give ", Option("axes", "YXC"), " or ", Option("axes", "CYX"), " for channels or bands (",
                Option("channels"), " joins or separates them), ", Option("axes", "ZYX"),
                " for a volume, or ", Option("axes", "TYX"), " for frames",
            )  # fmt: skip
        raise UnsupportedError(f"has the shape {shape}, which can be read in several ways; ", *remedy)
    return "YXS"[: len(shape)]


def frame_axes(axes: str) -> str:
    return "".join(letter for letter in axes if letter not in "YXS")


def from_stored(array: np.ndarray, axes: str) -> np.ndarray:
    """View an array with the given axes as a picture's pixels."""
    pixels = array.transpose(_order(axes))
    return pixels if "S" in axes else with_last_axis(pixels)


def to_stored(pixels: np.ndarray, axes: str) -> np.ndarray:
    """Undo `from_stored`."""
    return (pixels if "S" in axes else pixels[..., 0]).transpose(np.argsort(_order(axes)).tolist())


def _order(axes: str) -> list[int]:
    return sorted(range(len(axes)), key=lambda index: "YXS".find(axes[index]))
