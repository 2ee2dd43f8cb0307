import tracemalloc

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from denoise.analysis import LPP, RSLPP_AGE

SOLVER_PRESETS = ["dense", "general", "patch"]
ESTIMATORS = [*(RSLPP_AGE(preset=preset) for preset in SOLVER_PRESETS), LPP()]


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(80, 12)) * np.linspace(3, 0.3, 12) @ np.linalg.qr(rng.normal(size=(12, 12)))[0]


def planted(seed, outlier):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(50, 5)))[0]
    clean = rng.normal(size=(500, 5)) @ basis.T
    spikes = outlier * rng.choice([-1, 1], clean.shape) * (rng.random(clean.shape) < 0.05)
    return basis, spikes, clean + rng.normal(0, 0.01, clean.shape) + spikes


def degrees_off(basis, rows):
    return np.degrees(subspace_angles(basis, rows.T).max())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_follows_the_conventions_of_scikit_learn(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("seed", range(5))
def test_recovers_a_planted_subspace_that_pca_misses(seed):
    basis, spikes, data = planted(seed, 3)
    model = RSLPP_AGE(5, "patch").fit(data)
    assert degrees_off(basis, model.basis_) < 6
    assert degrees_off(basis, PCA(5).fit(data).components_) >= 15
    assert np.mean((np.abs(model.error_) > 1.5) == (spikes != 0)) > 0.995


def test_stronger_outliers_need_the_patch_preset():
    basis, _, data = planted(0, 5)
    assert degrees_off(basis, RSLPP_AGE(5, "patch").fit(data).basis_) < 10
    assert degrees_off(basis, RSLPP_AGE(5, "general").fit(data).basis_) > 40


@pytest.mark.parametrize("preset", SOLVER_PRESETS)
def test_solution_meets_its_constraints(samples, preset):
    model = RSLPP_AGE(4, preset).fit(samples)
    graph = csr_array(model.graph_).toarray()
    np.testing.assert_allclose(model.basis_ @ model.basis_.T, np.eye(4), rtol=0, atol=1e-10)
    np.testing.assert_allclose(graph.sum(axis=1), 1, rtol=0, atol=1e-10)
    assert graph.min() >= 0
    assert not graph.diagonal().any()
    assert issparse(model.graph_) == (preset != "dense")
    rebuilt = model.inverse_transform(model.transform(samples)) + model.error_
    assert np.linalg.norm(rebuilt - samples) < 1e-4 * np.linalg.norm(samples - samples.mean(axis=0))
    assert model.converged_
    assert len(model.objective_) == len(model.residual_) == model.n_iter_ < 200


@pytest.mark.parametrize("make", [*(lambda p=p: RSLPP_AGE(4, p) for p in SOLVER_PRESETS), lambda: LPP(4)])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1e160,
        lambda x: x * -1e-170,
        lambda x: x + 100,
        lambda x: np.random.default_rng(1).permutation(x),
    ],
    ids=["enlarged", "shrunk", "shifted", "reordered"],
)
def test_projection_ignores_units_origin_and_order(samples, make, change):
    expected, actual = make().fit(samples).components_, make().fit(change(samples)).components_
    signs = np.sign((expected * actual).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(signs * actual, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("preset", SOLVER_PRESETS)
@pytest.mark.parametrize("copies", [2, 10])
def test_duplicate_samples_converge(samples, preset, copies):
    model = RSLPP_AGE(4, preset).fit(samples[:20].repeat(copies, axis=0))
    assert model.converged_
    assert np.isfinite(model.components_).all()


@pytest.mark.parametrize(
    "model",
    [*(RSLPP_AGE(4, p) for p in SOLVER_PRESETS), RSLPP_AGE(), RSLPP_AGE(4, sparsity_penalty=0), LPP()],
    ids=repr,
)
def test_constant_feature_gets_no_weight(samples, model):
    samples[:, 3] = 0.1
    np.testing.assert_allclose(model.fit(samples).components_[:, 3], 0, atol=1e-10)


def test_components_default_to_the_preset_capped_at_the_features(samples):
    wide = np.random.default_rng(0).normal(size=(50, 40))
    assert [len(RSLPP_AGE(preset=preset).fit(wide).components_) for preset in SOLVER_PRESETS] == [20, 30, 16]
    assert RSLPP_AGE().fit_transform(samples).shape == (80, 12)


def test_parameters_override_the_preset(samples):
    def links(**parameters):
        return np.count_nonzero(csr_array(RSLPP_AGE(4, **parameters).fit(samples).graph_).toarray(), axis=1)

    assert links(preset="dense", n_neighbors=3).max() == 3
    assert links(preset="general", graph_penalty=1e3).min() == 79
    assert links(graph_penalty=1e-3).max() < 40
    general_as_dense = RSLPP_AGE(4, "general", graph_penalty=1, error_penalty=4, sparsity_penalty=0.3)
    np.testing.assert_array_equal(
        general_as_dense.fit_transform(samples), RSLPP_AGE(4, "dense").fit_transform(samples)
    )


def test_says_when_it_has_not_converged(samples):
    with pytest.warns(ConvergenceWarning, match="after 5 iterations"):
        assert not RSLPP_AGE(4, max_iter=5).fit(samples).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_neighbor_graph_needs_memory_linear_in_the_samples():
    peaks = []
    for size in (3000, 12_000):
        data = np.random.default_rng(0).normal(size=(size, 6))
        tracemalloc.start()
        RSLPP_AGE(3, "general", max_iter=1).fit(data)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4.4 * peaks[0]
    assert peaks[1] < 12_000**2 * 8 / 50


@pytest.mark.parametrize("estimator", [RSLPP_AGE(preset="general"), LPP()], ids=repr)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[:5], "too few samples"),
        (lambda x: x[:1], "1 sample"),
        (lambda x: np.full_like(x, 0.1), "all samples are equal"),
        (lambda x: np.where(x > 4, np.nan, x), "NaN"),
        (lambda x: np.where(x > 4, np.inf, x), "infinity"),
        (lambda x: np.tile(x, 400), "4,800 features and the limit is 4,096"),
    ],
)
def test_unusable_data_is_refused(samples, estimator, spoil, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(spoil(samples))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (RSLPP_AGE(13), "more than the data has features"),
        (LPP(13), "more than the data has features"),
        (RSLPP_AGE(0), "n_components"),
        (RSLPP_AGE(preset="sparse"), "patch, general, dense"),
        (RSLPP_AGE(n_neighbors=5, graph_penalty=1), "give one"),
        (RSLPP_AGE(graph_penalty=0), "graph_penalty"),
        (RSLPP_AGE(error_penalty=np.nan), "error_penalty"),
        (RSLPP_AGE(sparsity_penalty=-1), "sparsity_penalty"),
        (RSLPP_AGE(sparsity_penalty=1e3), "all zero"),
    ],
    ids=str,
)
def test_unusable_parameters_are_refused(samples, estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(samples)


def test_dense_graph_refuses_a_size_that_it_cannot_hold():
    with pytest.raises(ValueError, match=r"1\.2 GB.*preset='general'"):
        RSLPP_AGE().fit(np.random.default_rng(0).normal(size=(200_000, 2)))


def test_lpp_solves_its_eigenproblem(samples):
    model = LPP(3).fit(samples)
    scaled = (samples - model.mean_) / model.scale_
    distances = cdist(scaled, scaled, "sqeuclidean")
    linked = np.isin(distances.argsort(axis=1).argsort(axis=1), range(1, 6))
    weights = np.where(linked | linked.T, np.exp(-distances / distances[linked].mean()), 0)
    spread = scaled.T @ np.diag(weights.sum(axis=1)) @ scaled
    roughness = spread - scaled.T @ weights @ scaled
    smallest = np.sort(np.linalg.eigvals(np.linalg.solve(spread, roughness)).real)[:3]
    directions = model.components_
    np.testing.assert_allclose(directions @ spread @ directions.T, np.eye(3), atol=1e-4)
    np.testing.assert_allclose(directions @ roughness @ directions.T, np.diag(smallest), atol=1e-4)


def test_lpp_keeps_to_the_directions_in_which_wide_data_varies():
    wide = np.random.default_rng(0).normal(size=(15, 100))
    assert LPP(5).fit_transform(wide).std(axis=0).min() > 0.01
    with pytest.raises(ValueError, match="only 14 directions"):
        LPP(20).fit(wide)


def test_a_subclass_may_have_parameters_of_its_own():
    class Labelled(RSLPP_AGE):
        def __init__(self, label="mine", size=2):
            super().__init__(size, "general")
            self.label, self.size = label, size

    samples = np.random.default_rng(0).normal(size=(60, 3)) @ np.random.default_rng(1).normal(size=(3, 8))
    expected = RSLPP_AGE(2, "general").fit(samples).components_
    np.testing.assert_array_equal(Labelled().fit(samples).components_, expected)
