import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from denoise.analysis.graphs import (
    dense_graph,
    dense_weights,
    graph_scatter,
    neighbor_graph,
    project_onto_simplex,
)
from denoise.analysis.neighbors import NeighborSearch


def onto_simplex(row):
    """The oracle: search for the shift that makes the positive part sum to 1."""
    shift = brentq(lambda t: np.maximum(row - t, 0).sum() - 1, row.max() - 2, row.max(), xtol=1e-15)
    return np.maximum(row - shift, 0)


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=30))
def test_simplex_projection_matches_a_search(values):
    row = np.array(values)
    np.testing.assert_allclose(project_onto_simplex(row[None])[0], onto_simplex(row), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_scatter_gives_the_weighted_distances_of_an_asymmetric_graph(form):
    rng = np.random.default_rng(0)
    samples, projection, weights = rng.normal(size=(30, 7)), rng.normal(size=(7, 3)), rng.random((30, 30))
    distances = cdist(samples @ projection, samples @ projection, "sqeuclidean")
    scatter = graph_scatter(samples, form(weights))
    assert np.trace(projection.T @ scatter @ projection) == pytest.approx((weights * distances).sum())


@pytest.mark.parametrize("k", [1, 5])
def test_neighbor_row_is_the_simplex_projection_with_half_its_total_as_penalty(k):
    points = np.random.default_rng(1).normal(size=(500, 4))  # more than one block of distances
    graph = neighbor_graph(points, NeighborSearch(k + 1))
    weights, cost = graph.weights.toarray(), 0
    assert not weights.diagonal().any()
    assert np.count_nonzero(weights, axis=1).max() <= k
    for i, distances in enumerate(cdist(points, points, "sqeuclidean")):
        others = np.delete(distances, i)
        nearest = np.sort(others)[: k + 1]
        total = (nearest[k] - nearest[:k]).sum()
        np.testing.assert_allclose(np.delete(weights[i], i), onto_simplex(-others / total), atol=1e-9)
        cost += total / 2 * weights[i] @ weights[i]
    assert graph.cost == pytest.approx(cost)


@pytest.mark.parametrize("penalty", [0.01, 3, 1e4])
def test_dense_row_is_the_simplex_projection_of_its_distances(penalty):
    points = np.random.default_rng(2).normal(size=(400, 3))
    weights = dense_graph(points, penalty).weights
    assert not weights.diagonal().any()
    for i, distances in enumerate(cdist(points, points, "sqeuclidean")):
        expected = onto_simplex(-np.delete(distances, i) / (2 * penalty))
        np.testing.assert_allclose(np.delete(weights[i], i), expected, atol=1e-10)


def test_tied_neighbors_share_the_weight_equally():
    weights = neighbor_graph(np.ones((9, 2)), NeighborSearch(5)).weights
    np.testing.assert_array_equal(weights.data, 0.25)
    assert not weights.diagonal().any()


@pytest.mark.parametrize("penalty", [0.05, 1])
def test_groups_estimate_the_scatter_of_all_pairs(penalty):
    random = np.random.default_rng(3)
    # Four classes in turn, which groups of every fourth point would keep apart.
    points = (random.normal(size=(1801, 5)) + np.resize(2 * np.eye(4, 5), (1801, 5))) / 3
    weights = dense_weights(points, penalty)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert not weights.diagonal().any()
    assert weights.nnz <= 500 * len(points)
    exact = graph_scatter(points, dense_graph(points, penalty * 1800).weights)
    assert np.linalg.norm(graph_scatter(points, weights) - exact) < 0.02 * np.linalg.norm(exact)
