"""Small convolutions."""

import numpy as np

from denoise.parallel.kernel import kernel
from denoise.parallel.simd import LANES, aligned_copy, load, spread, store, zero, zeros


def correlate(planes: np.ndarray, taps: np.ndarray, row_step: int = 1) -> np.ndarray:
    """Slide taps[channel] over each plane, wherever it fits whole. `planes` comes from `zeros`."""
    channels, height, width = planes.shape
    result = zeros((channels, (height - taps.shape[-2]) // row_step + 1, width - taps.shape[-1] + 1))
    _correlate(planes, aligned_copy(np.broadcast_to(taps, (channels, *taps.shape[-2:]))), row_step, result)
    return result


@kernel
def _correlate(planes: np.ndarray, taps: np.ndarray, row_step: int, result: np.ndarray) -> None:
    channels, height, width = planes.shape
    _, rows, columns = result.shape
    _, tall, wide = taps.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(0, columns, LANES):
                at, value = (channel * height + row * row_step) * width + column, zero(result)
                for y in range(tall):
                    for x in range(wide):
                        value += spread(taps, (channel * tall + y) * wide + x) * load(
                            planes, at + y * width + x
                        )
                store(result, (channel * rows + row) * columns + column, value)
