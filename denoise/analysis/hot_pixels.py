"""Pick the likely hot pixels from the errors of the patch model.

Noise, texture and glints have large errors too. A hot pixel's error is large for its surroundings, and its
light has not passed through a lens, so it does not spill onto its neighbours as a glint's does.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise.analysis.patch_model import Levels

HOT_PIXEL = np.dtype([("x", np.int64), ("y", np.int64), ("channel", np.int64), ("excess", np.float64)])

# Thresholds are in mean absolute errors of the surroundings, and floors in spans of the image's values.
_THRESHOLD, _FLOOR = 5.2, 0.17
_FLOOR_STEPS = 4  # A few counts on a black background are photons.
_SPILL_WEIGHT = 3.5
_TAIL_REACH = 2.8  # 4.4 deviations of Gaussian noise
# Demosaicing and JPEG smear a hot pixel. One that stands out this far is listed despite its spill.
_SMEARED_THRESHOLD, _SMEARED_FLOOR = 15.0, 0.25

_BLOCK, _BLOCKS_AROUND = 8, 2
_RADIUS = 15
_CANDIDATES_PER_BATCH = 1024
_DISTANCES = np.abs(np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]).max(axis=0)
_NEARBY = (_DISTANCES > 1) & (_DISTANCES <= 7)
_RING = np.abs(np.mgrid[-2:3, -2:3]).max(axis=0)
_ADJACENT = np.abs(np.mgrid[-2:3, -2:3]).sum(axis=0) == 1


def find_hot_pixels(plane: np.ndarray, errors: np.ndarray, levels: Levels, channel: int) -> np.ndarray:
    """Return `HOT_PIXEL` records for one normalised plane, with the excess in the image's units."""
    floor = max(_FLOOR, _FLOOR_STEPS * levels.step / levels.span)
    # The cap keeps one extreme pixel from hiding the milder ones near it.
    sizes = np.minimum(np.abs(errors), 3 * floor)
    regional = _regional_mean(sizes)
    lowest = np.hypot(_THRESHOLD * regional, floor).repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
    rows, columns = np.nonzero(errors > lowest[: errors.shape[0], : errors.shape[1]])
    value_windows, error_windows = _windows(plane, 2), _windows(errors, _RADIUS)

    found = np.zeros(len(rows), HOT_PIXEL)
    found["x"], found["y"], found["channel"] = columns, rows, channel
    for start in range(0, len(found), _CANDIDATES_PER_BATCH):
        batch = found[start : start + _CANDIDATES_PER_BATCH]
        y, x = batch["y"], batch["x"]
        around = error_windows[y, x]
        nearby = np.minimum(np.abs(around[:, _NEARBY]), 3 * floor).mean(axis=1)
        usual = np.maximum(regional[y // _BLOCK, x // _BLOCK], nearby)
        excess = _excess_if_hot(value_windows[y, x], errors[y, x], usual, floor)
        batch["excess"] = levels.span * excess * (errors[y, x] > _tail_limit(around))
    return found[found["excess"] > 0]


def merge_channels(channels: list[np.ndarray]) -> np.ndarray:
    """List each pixel once, under the channel where it stands out most, with the largest excess first."""
    found = np.concatenate(channels)
    found = found[np.argsort(-found["excess"], kind="stable")]
    _, firsts = np.unique(found["y"] << 32 | found["x"], return_index=True)
    return found[np.sort(firsts)]


def _excess_if_hot(windows: np.ndarray, error: np.ndarray, usual: np.ndarray, floor: float) -> np.ndarray:
    """Return how far each window's centre lies above its background, or 0 where it is no hot pixel."""
    centre = windows[:, 2, 2]
    outer = np.sort(windows[:, _RING == 2], axis=1)
    background = outer[:, 7:9].mean(axis=1)  # the median
    lead = centre - windows[:, _RING == 1].max(axis=1)
    clearance = centre - outer[:, -2]  # A bright line crosses the outer ring twice.
    spill = np.maximum(windows[:, _ADJACENT].mean(axis=1) - background - 0.7 * usual, 0)

    threshold = np.hypot(_THRESHOLD * usual, floor)
    sharp = (error - _SPILL_WEIGHT * spill > threshold) & (np.minimum(lead, clearance) > 0.55 * threshold)
    threshold = np.hypot(_SMEARED_THRESHOLD * usual, max(_SMEARED_FLOOR, floor))
    smeared = (np.minimum(error, centre - outer[:, -1]) > threshold) & (lead >= 0)
    return np.where(sharp | smeared, centre - background, 0)


def _tail_limit(windows: np.ndarray) -> np.ndarray:
    """Extend the upper tail of each window's errors to where noise all but never reaches.

    The mean error underrates noise that is skewed, as it is where photons are few or black clips it.
    """
    ranked = np.sort(windows.reshape(len(windows), -1), axis=1)
    upper_quartile, top = (ranked[:, int(share * ranked.shape[1])] for share in (0.75, 0.95))
    return top + _TAIL_REACH * (top - upper_quartile)


def _windows(values: np.ndarray, radius: int) -> np.ndarray:
    """View the square around each pixel, mirrored at the borders."""
    return sliding_window_view(np.pad(values, radius, mode="reflect"), (2 * radius + 1, 2 * radius + 1))


def _regional_mean(values: np.ndarray) -> np.ndarray:
    """Return, for each block of the plane, the mean over the blocks around it."""
    if any(side % _BLOCK for side in values.shape):
        values = np.pad(values, [(0, -side % _BLOCK) for side in values.shape], mode="reflect")
    strips = values.reshape(-1, _BLOCK, values.shape[1]).mean(axis=1)
    blocks = np.pad(strips.reshape(len(strips), -1, _BLOCK).mean(axis=2), _BLOCKS_AROUND, mode="symmetric")
    for axis in (0, 1):
        blocks = sliding_window_view(blocks, 2 * _BLOCKS_AROUND + 1, axis=axis).mean(axis=-1)
    return blocks
