"""Weighted neighbour graphs over the rows of a matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

# The dense graph holds one float64 for each pair of samples: 800 MB at this size.
MAX_DENSE_SAMPLES = 10_000
_DISTANCES_PER_BLOCK = 2**17


class Graph(NamedTuple):
    """Weights whose rows sum to 1, and their cost λ1‖W‖² in the objective."""

    weights: np.ndarray | csr_array
    cost: float


def neighbor_graph(points: np.ndarray, n_neighbors: int) -> Graph:
    """Weigh each point's nearest neighbours by how much nearer they are than the next one.

    Each row is the simplex projection of `dense_graph`, with the largest λ1 that keeps it this sparse.
    """
    neighbors, distances = nearest_neighbors(points, n_neighbors + 1)
    margins = distances[:, -1:] - distances[:, :-1]
    totals = margins.sum(axis=1, keepdims=True)
    weights = np.divide(margins, totals, out=np.full_like(margins, 1 / n_neighbors), where=totals > 1e-12)
    return Graph(sparse_rows(neighbors[:, :-1], weights), float((totals / 2 * weights**2).sum()))


def dense_graph(points: np.ndarray, penalty: float) -> Graph:
    """Minimise Σ w_ij ‖y_i − y_j‖² + penalty · ‖W‖² over rows that are non-negative and sum to 1."""
    weights = np.empty((len(points), len(points)))
    for rows, distances in _distance_blocks(points):
        weights[rows] = project_onto_simplex(distances / (-2 * penalty))
    return Graph(weights, penalty * float(np.vdot(weights, weights)))


def project_onto_simplex(rows: np.ndarray) -> np.ndarray:
    """Move each row to the nearest non-negative row that sums to 1. An entry of −inf gets no weight."""
    rows = rows - rows.max(axis=1, keepdims=True)  # Keeps the sums exact when the entries are huge.
    descending = np.sort(rows, axis=1)[:, ::-1]
    shifts = (descending.cumsum(axis=1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.maximum(rows - shifts.max(axis=1, keepdims=True), 0)


def graph_scatter(samples: np.ndarray, weights: np.ndarray | csr_array) -> np.ndarray:
    """Return S such that qᵀSq = Σ w_ij (qᵀx_i − qᵀx_j)² for every direction q."""
    degrees = weights.sum(axis=0) + weights.sum(axis=1)
    cross = samples.T @ (weights @ samples)
    return (samples.T * degrees) @ samples - cross - cross.T


def nearest_neighbors(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each point's `count` nearest others, nearest first, and the squared distances."""
    neighbors = np.empty((len(points), count), np.intp)
    distances = np.empty((len(points), count))
    for rows, block in _distance_blocks(points):
        each = np.arange(len(block))
        # For the handful of neighbours in use, repeated minima beat a partition.
        for rank in range(count):
            neighbors[rows, rank] = nearest = block.argmin(axis=1)
            distances[rows, rank] = block[each, nearest]
            block[each, nearest] = np.inf
    return neighbors, np.maximum(distances, 0)


def sparse_rows(columns: np.ndarray, values: np.ndarray) -> csr_array:
    """Build the square matrix whose row i holds `values[i]` at `columns[i]`."""
    size, per_row = columns.shape
    return csr_array((values.ravel(), columns.ravel(), np.arange(size + 1) * per_row), shape=(size, size))


def _distance_blocks(points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield squared distances a few rows at a time, with each point infinitely far from itself."""
    lengths = np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(lengths)
    # One product gives ‖a‖² − 2a·b + ‖b‖².
    left = np.hstack([lengths, -2 * points, ones])
    right = np.hstack([ones, points, lengths]).T.copy()
    step = max(16, _DISTANCES_PER_BLOCK // len(points))
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        block = left[rows] @ right
        np.fill_diagonal(block[:, rows], np.inf)
        yield rows, block
