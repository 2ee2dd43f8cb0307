"""The 3×3 median."""

import numpy as np

from denoise._kernels.compiling import kernel, subroutine


def median_of_nine(planes: np.ndarray) -> np.ndarray:
    """Of each plane, in float32, with the borders mirrored."""
    padded = np.pad(np.ascontiguousarray(planes, np.float32), [(0, 0), (1, 1), (1, 1)], "reflect")
    result = np.empty(planes.shape, np.float32)
    _medians(padded, result, *np.empty((3, padded.shape[2]), np.float32))
    return result


@kernel
def _medians(
    padded: np.ndarray, result: np.ndarray, lows: np.ndarray, middles: np.ndarray, highs: np.ndarray
) -> None:
    """Each column of three is sorted once, for the three squares that hold it."""
    for channel in range(len(result)):
        for y in range(result.shape[1]):
            for x in range(len(lows)):
                a, b, c = padded[channel, y, x], padded[channel, y + 1, x], padded[channel, y + 2, x]
                lows[x], middles[x], highs[x] = min(a, b, c), _middle(a, b, c), max(a, b, c)
            for x in range(result.shape[2]):
                low, high = max(lows[x], lows[x + 1], lows[x + 2]), min(highs[x], highs[x + 1], highs[x + 2])
                result[channel, y, x] = _middle(
                    low, _middle(middles[x], middles[x + 1], middles[x + 2]), high
                )


@subroutine
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))
