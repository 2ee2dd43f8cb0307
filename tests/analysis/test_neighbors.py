import numpy as np
import pytest
from scipy.spatial.distance import cdist

from denoise._kernels.neighbors import Shortlists
from denoise.analysis.neighbors import NeighborSearch


def all_distances(points):
    return cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))


def recall(search, points):
    """The share of the answers that are true neighbours, after checking that all are truthful."""
    (neighbors, distances), oracle = search.find(points), all_distances(points)
    np.testing.assert_allclose(distances, np.take_along_axis(oracle, neighbors, 1), atol=1e-9)
    assert (np.diff(distances) >= 0).all()
    assert np.diff(np.sort(neighbors)).all()
    last = neighbors.shape[1] - 1
    return np.mean(distances <= np.partition(oracle, last)[:, last, None] + 1e-9)


def cloud(count, width=20):
    return np.random.default_rng(0).normal(size=(count, width)) / np.arange(1, width + 1)


def test_a_thousand_points_get_their_true_neighbors():
    assert recall(NeighborSearch(6), np.random.default_rng(0).normal(size=(1000, 40))) == 1


@pytest.mark.parametrize(
    "points",
    [
        cloud(2051),
        cloud(1500, 1),
        cloud(1500) + 100 * np.eye(20)[np.arange(1500) % 20],
        np.repeat(cloud(30), 50, axis=0),
        np.zeros((1500, 3)),
        np.indices((40, 40)).reshape(2, -1).T,
    ],
    ids=["cloud", "line", "islands", "copies", "one place", "grid"],
)
def test_more_points_get_nearly_all_of_them(points):
    assert recall(NeighborSearch(6), points) > 0.97


def test_the_search_follows_points_that_move():
    search, points = NeighborSearch(6), cloud(1500)
    for step in range(5):
        assert recall(search, points * np.linspace(1, 1 + step / 2, 20)) > 0.95


def test_the_answer_is_always_the_same():
    points = np.random.default_rng(0).normal(size=(1500, 40))
    np.testing.assert_array_equal(NeighborSearch(6).find(points), NeighborSearch(6).find(points))


def test_the_comparisons_for_each_point_do_not_grow(monkeypatch):
    def counting(lists, groups, introduce=Shortlists.introduce):
        pairs[-1] += np.square((groups >= 0).sum(axis=1)).sum() / len(lists.neighbors)
        introduce(lists, groups)

    pairs = []
    monkeypatch.setattr(Shortlists, "introduce", counting)
    for count in 1500, 15_000:
        pairs.append(0)
        NeighborSearch(6).find(cloud(count))
    assert 0 < pairs[1] < 1.2 * pairs[0]


def test_one_group_of_all_points_gives_the_exact_lists():
    points = cloud(70, 33)
    lists = Shortlists(points, 5)
    lists.introduce(np.array([[*range(70), 3, -1, 4]]))
    np.testing.assert_array_equal(lists.neighbors, all_distances(points).argsort()[:, :5])
    heights = lists.heights(np.arange(70)[None], np.array([[2, 9]]))
    np.testing.assert_allclose(heights[0], points @ (points[9] - points[2]), atol=1e-5)
