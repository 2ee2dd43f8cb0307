"""Dictionary learning: alternate sparse coding with an update of the atoms."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from denoise._kernels.buffers import LANES, aligned_copy, as_padded_rows, padded, zeros
from denoise._kernels.compiling import kernel
from denoise._kernels.matrices import product
from denoise._kernels.simd import load, splat, store, total, zero
from denoise.execute.pool import Pool
from denoise.sparse.omp import SIGNALS_PER_TASK, Coder, Codes, Stop, add_decoded

Update = Literal["svd", "approximate", "mod"]
_DUPLICATE_COSINE = 0.99
_WEIGHTED_STEPS = {"approximate": 1, "svd": 10}
"""With weights the best atom is no singular vector, and alternating steps approach it."""


class Iteration(NamedTuple):
    """The state after one round of coding and updating."""

    error: float
    """The root mean square of the residual, per entry."""
    atoms_per_signal: float


def learn(
    batches: Iterable[np.ndarray | tuple[np.ndarray, ...]],
    atoms: np.ndarray,
    stop: Stop,
    *,
    update: Update,
    pool: Pool,
    inertia: float = 0.0,
    on_iteration: Callable[[int], None] = lambda done: None,
) -> tuple[np.ndarray, tuple[Iteration, ...]]:
    """Improve `atoms` by one iteration on each batch: signals, or signals and weights as for `Coder`.

    With `inertia`, an approximate update counts the old atom as a user of that much energy, and a weaker
    signal replaces no dead atom. So atoms with little evidence stay as they are, and do not learn the noise.
    """
    length = atoms.shape[1]
    atoms = aligned_copy(atoms, (len(atoms), padded(length)), atoms.dtype)
    history = []
    for batch in batches:
        arrays = [
            as_padded_rows(rows, atoms.shape[1], atoms.dtype)
            for rows in (batch if isinstance(batch, tuple) else [batch])
        ]
        signals, weights = arrays[0], arrays[1] if len(arrays) > 1 else None
        residual, coder = zeros(signals.shape, atoms.dtype), Coder(atoms[:, :length], stop)
        parts = [slice(start, start + SIGNALS_PER_TASK) for start in range(0, len(signals), SIGNALS_PER_TASK)]
        coded = pool.map(partial(_encode, coder, -atoms, arrays, residual), parts)
        codes = Codes(*map(np.concatenate, zip(*coded, strict=True)))
        uses = update_atoms(atoms, codes, residual, update, weights, inertia)
        errors = np.einsum("ij,ij->i", residual, residual if weights is None else residual * weights)
        known = length if weights is None else weights.sum(dtype=float) / len(weights)
        history.append(Iteration(math.sqrt(errors.mean(dtype=float) / known), float(codes.counts.mean())))
        if weights is not None:  # A new atom takes what the old ones make of the missing entries.
            signals = signals - (1 - weights) * residual
        _redraw_dead_atoms(atoms, uses, signals, errors, inertia)
        on_iteration(len(history))
    return atoms[:, :length].copy(), tuple(history)


def _encode(
    coder: Coder, negated: np.ndarray, arrays: list[np.ndarray], residual: np.ndarray, some: slice
) -> Codes:
    """Code some of the signals, and fill in their residual."""
    codes = coder.encode(*(rows[some] for rows in arrays))
    residual[some] = arrays[0][some]
    add_decoded(*codes, negated, residual[some])
    return codes


def update_atoms(
    atoms: np.ndarray,
    codes: Codes,
    residual: np.ndarray,
    update: Update,
    weights: np.ndarray | None = None,
    inertia: float = 0.0,
) -> np.ndarray:
    """Update the atoms and the residual in place, with the supports fixed. Returns how often each is used."""
    values, indices = codes.packed()
    order = np.argsort(indices.astype(np.min_scalar_type(len(atoms))), kind="stable")  # Narrow: a radix sort.
    users, values = np.arange(len(codes.counts)).repeat(codes.counts)[order], values[order]
    uses = np.bincount(indices, minlength=len(atoms))
    starts = np.concatenate([[0], np.cumsum(uses)])
    if update == "mod":
        _least_squares(atoms, starts, users, values, residual, weights)
    elif weights is not None:
        scratch = zeros((2, atoms.shape[1]), atoms.dtype)
        _weighted_steps(atoms, starts, users, values, residual, weights, _WEIGHTED_STEPS[update], scratch)
    elif update == "approximate":
        _power_steps(
            atoms, starts, users, values, residual, float(inertia), zeros((atoms.shape[1],), atoms.dtype)
        )
    else:
        _singular_vectors(atoms, starts, users, values, residual)
    return uses


def _singular_vectors(
    atoms: np.ndarray, starts: np.ndarray, users: np.ndarray, values: np.ndarray, residual: np.ndarray
) -> None:
    for k in np.flatnonzero(np.diff(starts)):
        own = slice(starts[k], starts[k + 1])
        without = residual[users[own]] + np.outer(values[own], atoms[k])
        if without.any():
            atom = _first_singular_vector(without)
            atoms[k] = atom if (atom * atoms[k]).sum() >= 0 else -atom
        residual[users[own]] = without - np.outer(np.einsum("ij,j->i", without, atoms[k]), atoms[k])


def _first_singular_vector(rows: np.ndarray) -> np.ndarray:
    """The first right singular vector, to rounding. LAPACK's last digits would depend on its threads."""
    rows = rows / np.abs(rows).max()
    wide = len(rows) < rows.shape[1]
    gram = product(rows, rows.T, rows.dtype) if wide else product(rows.T, rows, rows.dtype)
    # Each squaring squares the share of every other eigenvector. With trace 1, the last one then has rank 1.
    rounding = np.finfo(rows.dtype).eps
    for _ in range(40):
        gram /= gram.trace()
        gram[np.abs(gram) < rounding**2] = 0  # These would decay into slow denormals.
        gram = product(gram, gram, rows.dtype)
        if gram.trace() > 1 - np.sqrt(rounding):
            break
    vector = gram[gram.diagonal().argmax()]
    return unit_rows((np.einsum("i,ij->j", vector, rows) if wide else vector)[None])[0]


def _least_squares(
    atoms: np.ndarray, starts: np.ndarray, users: np.ndarray, values: np.ndarray, residual: np.ndarray,
    weights: np.ndarray | None,
) -> None:  # fmt: skip
    from scipy.sparse import csr_array  # Slow to import, and the denoiser does not need it.

    codes = csr_array((values, users, starts), shape=(len(atoms), len(residual)))

    def solve(weighted: csr_array, errors: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq((weighted @ codes.T).toarray(), weighted @ errors)[0]

    if weights is None:
        change = solve(codes, residual)
    else:  # Each feature is known in other signals.
        features = zip(weights.T, residual.T, strict=True)
        change = np.stack([solve(codes * known, errors) for known, errors in features], axis=1)
    residual -= codes.T @ change
    atoms[:] = unit_rows(atoms + change)


@kernel
def _power_steps(
    atoms: np.ndarray,
    starts: np.ndarray,
    users: np.ndarray,
    values: np.ndarray,
    residual: np.ndarray,
    inertia: float,
    update: np.ndarray,
) -> None:
    length = atoms.shape[1]
    for k in range(len(atoms)):
        for i in range(length):
            update[i] = inertia * atoms[k, i]
        for use in range(starts[k], starts[k + 1]):
            row, value = users[use] * length, splat(values[use])
            for i in range(0, length, LANES):
                without = load(residual, row + i) + value * load(atoms, k * length + i)
                store(residual, row + i, without)
                store(update, i, load(update, i) + value * without)
        norm = 0.0
        for i in range(length):
            norm += np.float64(update[i]) * update[i]
        if norm > 0:
            scale = 1 / np.sqrt(norm)
            for i in range(length):
                atoms[k, i] = update[i] * scale
        for use in range(starts[k], starts[k + 1]):
            row, products = users[use] * length, zero(update)
            for i in range(0, length, LANES):
                products += load(residual, row + i) * load(atoms, k * length + i)
            value = splat(total(products))
            for i in range(0, length, LANES):
                store(residual, row + i, load(residual, row + i) - value * load(atoms, k * length + i))


@kernel
def _weighted_steps(
    atoms: np.ndarray, starts: np.ndarray, users: np.ndarray, values: np.ndarray, residual: np.ndarray,
    weights: np.ndarray, steps: int, sums: np.ndarray,
) -> None:  # fmt: skip
    """Fit each atom to its values, and those to the atom, by weighted least squares."""
    length = atoms.shape[1]
    for k in range(len(atoms)):
        for _ in range(steps):
            for i in range(0, 2 * length, LANES):
                store(sums, i, zero(sums))
            for use in range(starts[k], starts[k + 1]):
                row, value = users[use] * length, splat(values[use])
                for i in range(0, length, LANES):
                    without = load(residual, row + i) + value * load(atoms, k * length + i)
                    store(residual, row + i, without)
                    weighted = value * load(weights, row + i)
                    store(sums, i, load(sums, i) + weighted * without)
                    store(sums, length + i, load(sums, length + i) + weighted * value)
            norm = 0.0
            for i in range(length):  # An entry that no user knows stays as it is.
                sums[0, i] = sums[0, i] / sums[1, i] if sums[1, i] > 0 else atoms[k, i]
                norm += np.float64(sums[0, i]) * sums[0, i]
            if norm > 0:
                for i in range(length):
                    atoms[k, i] = sums[0, i] / np.sqrt(norm)
            for use in range(starts[k], starts[k + 1]):
                row, products, squares = users[use] * length, zero(sums), zero(sums)
                for i in range(0, length, LANES):
                    atom = load(atoms, k * length + i)
                    weighted = atom * load(weights, row + i)
                    products += weighted * load(residual, row + i)
                    squares += weighted * atom
                values[use] = total(products) / total(squares) if total(squares) > 0 else 0
                value = splat(values[use])
                for i in range(0, length, LANES):
                    store(residual, row + i, load(residual, row + i) - value * load(atoms, k * length + i))


def _redraw_dead_atoms(
    atoms: np.ndarray, uses: np.ndarray, signals: np.ndarray, errors: np.ndarray, least: float
) -> None:
    """Replace unused and repeated atoms by the worst coded signals, if those have the `least` energy."""
    repeats = np.tril(np.abs(product(atoms, atoms.T, atoms.dtype)) > _DUPLICATE_COSINE, -1).any(axis=1)
    dead = np.flatnonzero((uses == 0) | repeats)[: len(signals)]
    if len(dead):
        worst = np.argpartition(-errors, len(dead) - 1)[: len(dead)]
        worst = np.sort(worst[np.einsum("ij,ij->i", signals[worst], signals[worst]) > least])
        atoms[dead[: len(worst)]] = unit_rows(signals[worst])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. Rows of zeros stay so."""
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)


def overcomplete_dct(shape: tuple[int, ...], count: int) -> np.ndarray:
    """`count` separable cosine atoms for signals of `shape`, from the constant one up in frequency."""
    varying = max(1, sum(length > 1 for length in shape))
    per_axis = math.ceil(count ** (1 / varying) - 1e-9)
    atoms, frequency = np.ones((1, 1)), np.zeros(1)
    for length in [length for length in shape if length > 1] or [1]:
        waves = np.cos(np.pi * np.outer(np.arange(per_axis), np.arange(length)) / per_axis)
        if length > 1:
            waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
        atoms = np.kron(atoms, unit_rows(waves))
        frequency = np.add.outer(frequency, np.arange(per_axis) ** 2).ravel()
    return unit_rows(atoms[np.argsort(frequency, kind="stable")[:count]])
