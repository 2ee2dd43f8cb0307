"""The inner loops of the search for nearest neighbours among points."""

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, padded
from denoise._kernels.compiling import kernel, subroutine
from denoise._kernels.simd import load, total, zero


class Shortlists:
    """For each point, the nearest others that it has met so far, nearest first."""

    def __init__(self, points: np.ndarray, length: int) -> None:
        self._points = aligned_copy(points, (len(points), padded(points.shape[1])), np.float64)
        self._rough = aligned_copy(points, self._points.shape)  # A cut needs no precision.
        self.neighbors = np.full((len(points), length), -1, np.intp)
        self.distances = np.full((len(points), length), np.inf)

    def introduce(self, groups: np.ndarray) -> None:
        """Let all points in each row of indices meet. A row ends at its first negative entry."""
        _introduce(self._points, np.ascontiguousarray(groups, np.intp), self.neighbors, self.distances)

    def circles(self) -> np.ndarray:
        """Groups of each point's neighbours, and at most as many others that have it as theirs."""
        count, length = self.neighbors.shape
        groups = np.full((count, 2 * length), -1, np.intp)
        groups[:, :length] = self.neighbors
        _add_admirers(self.neighbors, groups, np.full(count, length, np.intp))
        return groups

    def heights(self, groups: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """How far each point of a group lies along the line through that group's two `ends`."""
        result = np.empty(groups.shape, np.float32)
        _heights(self._rough, np.ascontiguousarray(groups, np.intp), ends.astype(np.intp), result)
        return result


@kernel
def _introduce(points: np.ndarray, groups: np.ndarray, neighbors: np.ndarray, distances: np.ndarray) -> None:
    width, last = points.shape[1], neighbors.shape[1] - 1
    for group in range(len(groups)):
        for place in range(1, groups.shape[1]):
            one = groups[group, place]
            if one < 0:
                break
            for earlier in range(place):
                other, sums = groups[group, earlier], zero(points)
                for at in range(0, width, LANES):
                    gap = load(points, one * width + at) - load(points, other * width + at)
                    sums += gap * gap
                distance = total(sums)
                if distance < distances[one, last]:
                    _insert(neighbors, distances, one, other, distance)
                if distance < distances[other, last]:
                    _insert(neighbors, distances, other, one, distance)


@subroutine
def _insert(neighbors: np.ndarray, distances: np.ndarray, one: int, other: int, distance: float) -> None:
    if one == other or _has(neighbors, one, other):
        return
    rank = neighbors.shape[1] - 1
    while rank and distances[one, rank - 1] > distance:
        neighbors[one, rank], distances[one, rank] = neighbors[one, rank - 1], distances[one, rank - 1]
        rank -= 1
    neighbors[one, rank], distances[one, rank] = other, distance


@subroutine
def _has(neighbors: np.ndarray, one: int, other: int) -> bool:
    found = False
    for rank in range(neighbors.shape[1]):
        found |= neighbors[one, rank] == other
    return found


@kernel
def _add_admirers(neighbors: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> None:
    for rank in range(neighbors.shape[1]):  # Those that rank a point highest get its places.
        for one in range(len(neighbors)):
            other = neighbors[one, rank]
            if other >= 0 and sizes[other] < groups.shape[1] and not _has(neighbors, other, one):
                groups[other, sizes[other]] = one
                sizes[other] += 1


@kernel
def _heights(points: np.ndarray, groups: np.ndarray, ends: np.ndarray, result: np.ndarray) -> None:
    width = points.shape[1]
    for group in range(len(groups)):
        start, end = ends[group, 0] * width, ends[group, 1] * width
        for place in range(groups.shape[1]):
            sums = zero(points)
            for at in range(0, width, LANES):
                line = load(points, end + at) - load(points, start + at)
                sums += line * load(points, groups[group, place] * width + at)
            result[group, place] = total(sums)
