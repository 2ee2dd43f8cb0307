import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from denoise.analysis.graphs import graph_scatter
from denoise.analysis.samples import standardize
from denoise.analysis.solver import SOLVER_PRESETS, best_basis, best_projection, solve


def test_projection_step_zeroes_the_finite_difference_gradient():
    rng = np.random.default_rng(0)
    samples, target, weights = rng.normal(size=(20, 6)), rng.normal(size=(20, 6)), rng.random((20, 20))
    basis = np.linalg.qr(rng.normal(size=(6, 2)))[0]
    previous_lengths, sparsity, coupling = rng.random(6) + 0.1, 0.7, 1.3

    def cost(flat):
        projection = flat.reshape(6, 2)
        features = samples @ projection
        return (
            (weights * cdist(features, features, "sqeuclidean")).sum()
            + sparsity / 2 * (np.square(projection).sum(axis=1) / previous_lengths).sum()
            + coupling / 2 * np.square(target - features @ basis.T).sum()
        )

    gram, scatter, pull = samples.T @ samples, graph_scatter(samples, weights), samples.T @ target @ basis
    anywhere = rng.normal(size=(6, 2))
    system = 2 * scatter + np.diag(sparsity / previous_lengths) + coupling * gram
    gradient = system @ anywhere - coupling * pull
    np.testing.assert_allclose(approx_fprime(anywhere.ravel(), cost), gradient.ravel(), atol=1e-3)

    best = best_projection(gram, scatter, pull, sparsity / previous_lengths, coupling)
    np.testing.assert_allclose(approx_fprime(best.ravel(), cost), 0, atol=1e-4)


def test_no_nearby_orthonormal_matrix_improves_on_the_basis_step():
    rng = np.random.default_rng(1)
    target, features = rng.normal(size=(40, 8)), rng.normal(size=(40, 3))
    basis = best_basis(target, features)
    misfit = np.linalg.norm(target - features @ basis.T)
    for size in np.geomspace(1e-4, 1, 200):
        left, _, right = np.linalg.svd(basis + size * rng.normal(size=basis.shape), full_matrices=False)
        assert np.linalg.norm(target - features @ (left @ right).T) > misfit


def test_recorded_objective_and_residual_are_those_of_the_solution():
    n, m, settings = 60, 24, SOLVER_PRESETS["dense"]
    samples = standardize(np.random.default_rng(2).standard_t(3, (n, m)))[0]
    solution = solve(samples, settings, max_iter=65)
    features = samples @ solution.projection
    objective = (
        (solution.graph * cdist(features, features, "sqeuclidean")).sum()
        + (n - 1) * np.square(solution.graph).sum()
        + 4 / np.sqrt(m) * np.abs(solution.error).sum()
        + 0.3 * n / np.sqrt(m * 20) * np.linalg.norm(solution.projection, axis=1).sum()
    )
    residual = np.linalg.norm(samples - features @ solution.basis.T - solution.error) / np.sqrt(n)
    assert solution.error.any()
    assert solution.convergence.objective[-1] == pytest.approx(objective)
    assert solution.convergence.residual[-1] == pytest.approx(residual)
