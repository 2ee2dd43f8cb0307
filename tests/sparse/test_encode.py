import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise import sparse_encode
from denoise.sparse.ksvd import unit_rows


def naive_omp(signal, atoms, tolerance=0.0, n_nonzero=None, penalty=0.0):
    support, code, residual = [], np.zeros(len(atoms)), signal
    while len(support) < (n_nonzero or min(atoms.shape)) and residual @ residual > tolerance:
        longer = [*support, np.abs(atoms @ residual).argmax()]
        values = np.linalg.lstsq(atoms[longer].T, signal)[0]
        smaller = signal - values @ atoms[longer]
        if residual @ residual - smaller @ smaller < penalty:
            break
        support, residual, code[longer] = longer, smaller, values
    return code


def problem(seed, length=20, atoms=50, signals=40):
    random = np.random.default_rng(seed)
    return random.normal(size=(signals, length)), unit_rows(random.normal(size=(atoms, length)))


rules = st.fixed_dictionaries(
    {},
    optional={"tolerance": st.floats(0.5, 30), "n_nonzero": st.integers(1, 6), "penalty": st.floats(0.1, 4)},
).filter(len)


@given(st.integers(0, 99), st.integers(7, 40), st.integers(7, 70), rules)
def test_float64_codes_are_the_oracles(seed, length, count, rules):
    signals, atoms = problem(seed, length, count)
    codes = sparse_encode(signals, atoms, **rules).toarray()
    expected = np.array([naive_omp(signal, atoms, **rules) for signal in signals])
    assert np.array_equal(codes != 0, expected != 0)
    np.testing.assert_allclose(codes, expected, rtol=1e-7, atol=1e-9)


def test_float32_stays_float32_and_differs_only_on_near_ties():
    signals, atoms = problem(0, signals=500)
    single = sparse_encode(signals.astype(np.float32), atoms, n_nonzero=5)
    assert single.dtype == np.float32
    difference = np.abs(single - sparse_encode(signals, atoms, n_nonzero=5)).toarray()
    assert (difference.max(axis=1) < 1e-4).mean() > 0.99


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_repeated_and_dependent_atoms_end_the_pursuit(dtype):
    signals, atoms = problem(0, atoms=3)
    dependent = unit_rows(np.vstack([atoms, atoms, -atoms, atoms[0] + atoms[1]]))
    codes = sparse_encode(signals.astype(dtype), dependent, tolerance=0)
    assert np.diff(codes.indptr).max() == 3
    np.testing.assert_allclose(codes @ dependent, signals @ np.linalg.pinv(atoms) @ atoms, atol=1e-4)


def test_an_exact_signal_gets_no_spare_atoms():
    atoms = problem(0)[1]
    codes = sparse_encode([2 * atoms[7] - atoms[30], np.zeros(20)], atoms, n_nonzero=10)
    assert codes.indices.tolist() == [7, 30]


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_the_signals_does_not_matter(scale):
    signals, atoms = problem(0)
    codes = sparse_encode((signals * scale).astype(np.float32), atoms, tolerance=5 * scale**2)
    np.testing.assert_allclose(
        codes.toarray() / scale, sparse_encode(signals, atoms, tolerance=5).toarray(), atol=1e-4
    )


def test_threads_do_not_change_the_codes():
    signals, atoms = problem(0, signals=9000)
    one, three = (sparse_encode(signals, atoms, n_nonzero=3, workers=workers) for workers in (1, 3))
    assert (one != three).nnz == 0


@pytest.mark.parametrize(
    ("signals", "atoms", "rules", "message"),
    [
        (np.ones((1, 2)), np.eye(2), {}, "stopping rule"),
        (np.ones((1, 2)), 2 * np.eye(2), {"n_nonzero": 1}, "unit length"),
        (np.ones((1, 3)), np.eye(2), {"n_nonzero": 1}, "same length"),
        (np.full((1, 2), np.nan), np.eye(2), {"n_nonzero": 1}, "finite"),
        (np.ones((1, 2)), np.eye(2), {"tolerance": -1}, "tolerance"),
        (np.ones((1, 2)), np.eye(2), {"n_nonzero": 0}, "n_nonzero"),
    ],
)
def test_bad_arguments_are_named(signals, atoms, rules, message):
    with pytest.raises(ValueError, match=message):
        sparse_encode(signals, atoms, **rules)
