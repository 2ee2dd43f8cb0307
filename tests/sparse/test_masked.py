import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from denoise import KSVD, sparse_encode
from denoise.sparse.ksvd import unit_rows, update_atoms
from denoise.sparse.omp import Coder, Codes, Stop
from tests.sparse.test_encode import naive_omp, problem, rules


def naive_weighted_omp(signal, weights, atoms, **rules):
    seen = atoms * np.sqrt(weights)
    return naive_omp(signal * np.sqrt(weights), unit_rows(seen), **rules) / np.linalg.norm(seen, axis=1)


@given(st.integers(0, 99), st.integers(14, 40), st.integers(7, 70), rules)
def test_masked_codes_are_the_oracles_whatever_lies_under_the_mask(seed, length, count, rules):
    signals, atoms = problem(seed, length, count, signals=10)
    missing = np.random.default_rng(seed).random(signals.shape).argsort() < length // 3
    rules = {"n_nonzero": 6} | rules
    codes = sparse_encode(np.ma.masked_invalid(np.where(missing, np.nan, signals)), atoms, **rules)
    expected = [
        naive_weighted_omp(*each, atoms, **rules) for each in zip(signals, 1.0 - missing, strict=True)
    ]
    np.testing.assert_allclose(codes.toarray(), expected, rtol=1e-7, atol=1e-9)


def test_weights_between_0_and_1_give_the_oracles_codes():
    signals, atoms = problem(1)
    weights = np.random.default_rng(1).random(signals.shape)
    codes = Coder(atoms, Stop(4)).encode(signals, weights)
    for signal, own, indices, values in zip(signals, weights, codes.indices, codes.values, strict=True):
        np.testing.assert_allclose(values, naive_weighted_omp(signal, own, atoms, n_nonzero=4)[indices])


def test_a_hidden_signal_or_atom_is_not_used():
    signals = np.ma.masked_array([[1.0, 2, 3], [4, 5, 6]], [[1, 1, 1], [0, 1, 0]])
    assert sparse_encode(signals, np.eye(3), tolerance=0).toarray().tolist() == [[0, 0, 0], [4, 0, 6]]
    with pytest.raises(ValueError, match="every entry of X is masked"):
        KSVD(2).fit(signals[:1])
    with pytest.raises(ValueError, match="dictionary has masked entries"):
        sparse_encode(signals, signals, n_nonzero=1)


def test_the_weighted_update_is_one_round_of_alternating_least_squares():
    random = np.random.default_rng(0)
    signals, weights, values = (
        random.normal(size=(30, 16)),
        random.random((30, 16)),
        random.normal(size=(30, 1)),
    )
    atoms = unit_rows(random.normal(size=(1, 16)))
    residual = signals - values * atoms
    update_atoms(
        atoms, Codes(np.ones(30, int), np.zeros((30, 1), int), values), residual, "approximate", weights
    )
    atom = unit_rows(((weights * values * signals).sum(axis=0) / (weights * values**2).sum(axis=0))[None])
    np.testing.assert_allclose(atoms, atom)
    np.testing.assert_allclose(
        residual, signals - (weights * signals) @ atom.T / (weights @ atom.T**2) * atom
    )


@pytest.mark.parametrize("update", ["svd", "approximate", "mod"])
def test_ksvd_learns_to_predict_what_it_never_saw(update):
    random = np.random.default_rng(0)
    atoms = unit_rows(random.normal(size=(12, 32)))
    signals = (random.normal(size=(900, 12)) * (random.random((900, 12)).argsort() < 2)) @ atoms
    missing = random.random(signals.shape) < 0.3
    masked = np.ma.masked_invalid(np.where(missing, np.nan, signals))
    model = KSVD(16, n_nonzero=2, update=update, max_iter=20).fit(masked)
    errors = (model.inverse_transform(model.transform(masked)) - signals)[missing]
    assert np.mean(errors**2) < 0.1 * np.mean(signals**2)
    assert model.history_[-1].error < 0.3 * model.history_[0].error
