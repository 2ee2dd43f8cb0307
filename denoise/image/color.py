"""The opponent colour space: luma and two colour differences."""

import numpy as np

# Orthonormal, so that white noise stays white and keeps its deviation.
TO_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
OPPONENT_NAMES = ("luma", "red-blue", "magenta-green")


def to_opponent(planes: np.ndarray) -> np.ndarray:
    """Convert RGB along the first axis. A single grey plane is returned as it is."""
    return _mix(TO_OPPONENT, planes)


def from_opponent(planes: np.ndarray) -> np.ndarray:
    return _mix(TO_OPPONENT.T, planes)


def _mix(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    if len(planes) == 1:
        return planes
    mixed = np.empty(planes.shape, planes.dtype)
    # Plain arithmetic rounds alike at every position in an array, which a matrix product does not.
    for target, (a, b, c) in zip(mixed, matrix.astype(planes.dtype), strict=True):
        np.multiply(planes[0], a, out=target)
        target += b * planes[1]
        target += c * planes[2]
    return mixed
