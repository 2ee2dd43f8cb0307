"""The ADMM solver of RSLPP_AGE, on standardised samples in rows.

It minimises  Σ w_ij ‖Qᵀx_i − Qᵀx_j‖² + λ1‖W‖² + λ2‖E‖₁ + λ3‖Q‖₂,₁  subject to  X = XQPᵀ + E,
where Q is the projection, P the orthonormal basis, W the graph and E the error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from denoise.analysis.graphs import Graph, dense_graph, graph_scatter, neighbor_graph
from denoise.analysis.samples import fix_signs

MAX_ITERATIONS = 200
RESIDUAL_TOLERANCE = 1e-4
CHANGE_TOLERANCE = 1e-3
_GRAPH_INTERVAL = 10
_COUPLING_GROWTH = 1.1
_MAX_COUPLING = 1e5


@dataclass(frozen=True)
class SolverSettings:
    """The solver's constants. Penalties are relative, so that one value suits data of any size."""

    n_components: int
    n_neighbors: int | None  # None selects the dense graph.
    error_penalty: float  # λ2 · √features
    sparsity_penalty: float  # λ3 · √(features · components) / samples
    first_coupling: float  # ADMM's μ
    graph_penalty: float = 1.0  # λ1 / (samples − 1), for the dense graph


SOLVER_PRESETS = {
    "patch": SolverSettings(16, n_neighbors=5, error_penalty=1.5, sparsity_penalty=0.01, first_coupling=1.0),
    "general": SolverSettings(
        30, n_neighbors=5, error_penalty=3.0, sparsity_penalty=0.01, first_coupling=0.01
    ),
    "dense": SolverSettings(
        20, n_neighbors=None, error_penalty=4.0, sparsity_penalty=0.3, first_coupling=0.01
    ),
}


@dataclass(frozen=True)
class Convergence:
    """The solver's progress, with one entry for each iteration."""

    objective: np.ndarray
    residual: np.ndarray  # RMS length of the rows of X − XQPᵀ − E
    change: np.ndarray  # ‖Q − previous Q‖ / ‖previous Q‖
    converged: bool


@dataclass(frozen=True)
class Solution:
    projection: np.ndarray  # features × components
    basis: np.ndarray  # features × components
    graph: np.ndarray | csr_array
    error: np.ndarray
    convergence: Convergence


def solve(samples: np.ndarray, settings: SolverSettings, *, max_iter: int = MAX_ITERATIONS) -> Solution:
    """Fit RSLPP_AGE to the output of `standardize`."""
    # The products are small, and NumPy's and SciPy's thread pools would only get in each other's way.
    with threadpool_limits(1, "blas"):
        return _iterate(samples, settings, max_iter)


def _iterate(samples: np.ndarray, settings: SolverSettings, max_iter: int) -> Solution:
    n_samples, n_features = samples.shape
    error_weight = settings.error_penalty / np.sqrt(n_features)
    sparsity_weight = settings.sparsity_penalty * n_samples / np.sqrt(n_features * settings.n_components)
    coupling = settings.first_coupling

    gram = samples.T @ samples
    projection = basis = fix_signs(np.linalg.eigh(gram)[1][:, ::-1][:, : settings.n_components])
    graph = _adapt_graph(samples @ projection, settings)
    scatter = graph_scatter(samples, graph.weights)
    error, multiplier = np.zeros_like(samples), np.zeros_like(samples)
    history = []

    for iteration in range(1, max_iter + 1):
        previous = projection
        shifted = samples + multiplier / coupling
        target = shifted - error
        row_weights = sparsity_weight / np.maximum(np.linalg.norm(previous, axis=1), 1e-8)
        projection = best_projection(gram, scatter, samples.T @ (target @ basis), row_weights, coupling)
        features = samples @ projection
        basis = best_basis(target, features)
        if iteration % _GRAPH_INTERVAL == 0:
            del graph  # Two dense graphs at once would double the peak memory.
            graph = _adapt_graph(features, settings)
            scatter = graph_scatter(samples, graph.weights)

        # Shrinking splits the misfit in two: the error, and a clipped part that is the next multiplier.
        misfit = shifted - features @ basis.T
        clipped = np.clip(misfit, -error_weight / coupling, error_weight / coupling)
        error = misfit - clipped
        residual = np.linalg.norm(clipped - multiplier / coupling) / np.sqrt(n_samples)
        multiplier = coupling * clipped
        coupling = min(_COUPLING_GROWTH * coupling, _MAX_COUPLING)

        objective = (
            np.vdot(projection, scatter @ projection)
            + graph.cost
            + error_weight * np.abs(error).sum()
            + sparsity_weight * np.linalg.norm(projection, axis=1).sum()
        )
        change = np.linalg.norm(projection - previous) / max(float(np.linalg.norm(previous)), 1e-300)
        history.append((objective, residual, change))
        if converged := bool(residual < RESIDUAL_TOLERANCE and change < CHANGE_TOLERANCE):
            break

    objectives, residuals, changes = np.array(history).T
    convergence = Convergence(objectives, residuals, changes, converged)
    return Solution(projection, basis, graph.weights, error, convergence)


def best_projection(
    gram: np.ndarray, scatter: np.ndarray, pull: np.ndarray, row_weights: np.ndarray, coupling: float
) -> np.ndarray:
    """Minimise tr(QᵀSQ) + ½ Σ h_i ‖q_i‖² + (μ/2) ‖M − XQPᵀ‖², given XᵀX, S, XᵀMP, h and μ."""
    system = 2 * scatter + coupling * gram
    # The ridge keeps data of deficient rank solvable when the sparsity penalty is zero.
    system[np.diag_indices_from(system)] += row_weights + 1e-14 * system.trace()
    return cho_solve(cho_factor(system, overwrite_a=True), coupling * pull)


def best_basis(target: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the P with orthonormal columns that brings `features @ P.T` nearest to `target`."""
    left, _, right = np.linalg.svd(target.T @ features, full_matrices=False)
    return left @ right


def _adapt_graph(features: np.ndarray, settings: SolverSettings) -> Graph:
    if settings.n_neighbors is None:
        return dense_graph(features, settings.graph_penalty * (len(features) - 1))
    return neighbor_graph(features, settings.n_neighbors)
