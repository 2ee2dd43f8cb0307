"""Find the parts of an image that hide its noise: borders, blown highlights, text and flat graphics."""

import numpy as np

from denoise.noise.sample import Sample, all_within

_BLOCK = 8
_FEWEST_BLOCKS = 6


def photographic(sample: Sample) -> np.ndarray:
    """The valid pixels that lie clear of any graphics. All false if too few do."""
    channels, windows, rows, columns = sample.planes.shape
    grid = windows, rows // _BLOCK, columns // _BLOCK
    usable = np.zeros_like(sample.valid)
    if 0 in grid:
        return usable
    inner = np.s_[..., : grid[1] * _BLOCK, : grid[2] * _BLOCK]
    shape = windows, grid[1], _BLOCK, grid[2], _BLOCK
    blocks = sample.with_centre_outside(sample.valid)[inner].reshape(channels, *shape)
    # Pixels lead, so that every reduction runs along long rows.
    blocks = np.ascontiguousarray(blocks.transpose(0, 3, 5, 1, 2, 4))
    repeats = np.maximum(
        (blocks[:, 1:] == blocks[:, :-1]).all(axis=0).mean(axis=(0, 1)),
        (blocks[:, :, 1:] == blocks[:, :, :-1]).all(axis=0).mean(axis=(0, 1)),
    )
    contrast = (blocks.max(axis=(1, 2)).astype(np.float64) - blocks.min(axis=(1, 2))).max(axis=0)
    constant = contrast == 0
    # Faint noise repeats values too, but then it spans only a few steps.
    graphic = constant | ((repeats > 0.35) & (contrast > 24 * sample.quantum))
    clear = all_within(np.pad(~graphic, ((0, 0), (1, 1), (1, 1)), constant_values=True), 3)
    if clear.sum() >= max(_FEWEST_BLOCKS, 0.1 * (~constant).sum()):
        usable[inner] = clear.repeat(_BLOCK, axis=1).repeat(_BLOCK, axis=2)
    return usable & sample.valid
