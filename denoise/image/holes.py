"""Stand-in values for missing pixels, so that filters can pass over them, and the sizes of holes."""

import numpy as np

_RADII = (1, 3, 9, 27)
REACH = _RADII[-1]


def fill(planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Replace invalid pixels by a mean of the valid ones around, the nearest counting most, or by 0."""
    known = np.concatenate([np.where(valid, planes, 0), valid[None]], dtype=np.float64)
    integral = np.pad(known, ((0, 0), (REACH + 1, REACH), (REACH + 1, REACH))).cumsum(axis=1).cumsum(axis=2)
    height, width = valid.shape
    sums = np.zeros_like(known)
    for radius in _RADII:
        before, after = REACH - radius, REACH + radius + 1
        strips = integral[:, after : after + height] - integral[:, before : before + height]
        sums += (strips[:, :, after : after + width] - strips[:, :, before : before + width]) / radius**3.5
    means = sums[:-1] / (sums[-1] + 1e-4)
    # Rounding hides the last digits of the running sums, which depend on where the tile starts.
    return np.where(valid, planes, means.round(3)).astype(np.float32)


def wider_than(missing: np.ndarray, width: int) -> np.ndarray:
    """The parts of holes that are more than an even `width` across both ways, with their rims."""
    cores = ~within(~missing, width // 2)
    if cores.any():
        for _ in range(width):
            cores = within(cores, 1) & missing
    return cores


def within(flags: np.ndarray, distance: int) -> np.ndarray:
    """The pixels that have a flag at most `distance` rows and columns away. Of numbers, the largest there."""
    flags = flags.copy()
    for view in flags, flags.swapaxes(-1, -2):
        for _ in range(distance):
            np.maximum(view[..., 1:, :], view[..., :-1, :], out=view[..., 1:, :])
            np.maximum(view[..., :-1, :], view[..., 1:, :], out=view[..., :-1, :])
    return flags


def all_within(flags: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Whether the rectangle whose top left corner is at each position is true throughout, where it fits."""
    for length in shape[::-1]:
        covered = 1
        while covered < length:
            step = min(covered, length - covered)
            flags, covered = flags[..., :-step] & flags[..., step:], covered + step
        flags = flags.swapaxes(-1, -2)
    return flags
