"""The eight EXIF orientations, applied to pixels of shape (..., height, width, samples)."""

import numpy as np

Box = tuple[int, int, int, int]  # x, y, width, height

# To show a stored image: whether to transpose it, then to reverse its rows, and its columns.
_STEPS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def valid_orientation(number: object) -> int:
    """Viewers take anything but 1 to 8 as upright."""
    return int(number) if isinstance(number, int) and number in _STEPS else 1


def to_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    transpose, rows, columns = _STEPS[orientation]
    pixels = pixels.swapaxes(-3, -2) if transpose else pixels
    return pixels[..., :: -1 if rows else 1, :: -1 if columns else 1, :]


def from_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    return to_upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def stored_box(box: Box, stored_size: tuple[int, int], orientation: int) -> Box:
    """Find a region of the upright image among the stored pixels."""
    transpose, rows, columns = _STEPS[orientation]
    full_width, full_height = stored_size[::-1] if transpose else stored_size
    x, y, width, height = box
    if x + width > full_width or y + height > full_height:
        raise ValueError(
            f"--crop {x},{y},{width},{height} reaches outside the image, "
            f"which is {full_width} wide and {full_height} high; choose a region inside it"
        )
    x = full_width - x - width if columns else x
    y = full_height - y - height if rows else y
    return (y, x, height, width) if transpose else (x, y, width, height)


def cut(pixels: np.ndarray, box: Box | None) -> np.ndarray:
    if box is None:
        return pixels
    x, y, width, height = box
    return pixels[..., y : y + height, x : x + width, :]
