"""K-SVD as a scikit-learn transformer."""

import itertools
import numbers
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from denoise.execute.pool import Pool
from denoise.sparse.encode import sparse_encode, stopping_rules, unit_scale, without_mask
from denoise.sparse.ksvd import Iteration, Update, learn, overcomplete_dct, unit_rows


class KSVD(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn a dictionary D and sparse codes C that make ‖X − C D‖ small.

    X may be a masked array. Only its unmasked entries count, and C D predicts the others.

    Parameters
    ----------
    n_components : int
        The number of atoms: fewer than the features, as many, or more.
    tolerance, n_nonzero, penalty : optional
        The stopping rules of `sparse_encode`. With none, n_nonzero is a tenth of the features.
    init : "samples", "dct" or array_like of shape (n_components, n_features)
        The first atoms. "dct" is the overcomplete DCT, in two dimensions if n_features is a square.
    update : "svd", "approximate" or "mod"
        Refit each atom by its exact first singular vector or by one power step, or all by least squares.
    max_iter : int
        The number of iterations.
    random_state : int, RandomState or None
        Seeds the choice of the first atoms.
    workers : int, optional
        Threads to use. The result does not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The atoms, of unit length. Unused and repeated atoms are redrawn from the samples coded worst.
    history_ : tuple of Iteration
        For each iteration, `error` (the residual's root mean square) and `atoms_per_signal`.
    n_iter_ : int
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        tolerance: float | None = None,
        n_nonzero: int | None = None,
        penalty: float | None = None,
        init: Literal["samples", "dct"] | ArrayLike = "samples",
        update: Update = "svd",
        max_iter: int = 10,
        random_state: int | np.random.RandomState | None = 0,
        workers: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.tolerance = tolerance
        self.n_nonzero = n_nonzero
        self.penalty = penalty
        self.init = init
        self.update = update
        self.max_iter = max_iter
        self.random_state = random_state
        self.workers = workers

    def fit(self, X: ArrayLike, y: None = None) -> "KSVD":
        X, known = without_mask(X)
        if known is not None and not known.any():
            raise ValueError("every entry of X is masked, so there is nothing to learn from")
        signals = validate_data(self, X, dtype=[np.float64, np.float32])
        check_scalar(self.n_components, "n_components", numbers.Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", numbers.Integral, min_val=0)
        if self.update not in get_args(Update):
            raise ValueError(f"update must be one of {get_args(Update)}, not {self.update!r}")
        length, scale = signals.shape[1], unit_scale(signals)
        stop = stopping_rules(**self._rules(), length=length).scaled(scale)
        rows = signals * scale
        atoms = unit_rows(self._first_atoms(rows)).astype(signals.dtype)
        with Pool(self.workers) as pool:
            batches = itertools.repeat(rows if known is None else (rows, known), self.max_iter)
            self.components_, history = learn(batches, atoms, stop, update=self.update, pool=pool)
        self.history_ = tuple(Iteration(error / scale, sparsity) for error, sparsity in history)
        self.n_iter_ = self.max_iter
        self._n_features_out = self.n_components
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The codes, as a dense array. `sparse_encode(X, components_, ...)` gives them as a sparse one."""
        check_is_fitted(self)
        X, known = without_mask(X)
        signals = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        signals = signals if known is None else np.ma.masked_array(signals, ~known)
        return sparse_encode(signals, self.components_, **self._rules(), workers=self.workers).toarray()

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The signals that codes stand for."""
        check_is_fitted(self)
        return check_array(X, accept_sparse="csr") @ self.components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _rules(self) -> dict[str, Any]:
        rules = {"tolerance": self.tolerance, "n_nonzero": self.n_nonzero, "penalty": self.penalty}
        if all(value is None for value in rules.values()):
            rules["n_nonzero"] = max(1, self.n_features_in_ // 10)
        return rules

    def _first_atoms(self, signals: np.ndarray) -> np.ndarray:
        count, length = self.n_components, signals.shape[1]
        if not isinstance(self.init, str):
            atoms = check_array(self.init, dtype=np.float64, input_name="init")
            if atoms.shape != (count, length) or not atoms.any(axis=1).all():
                raise ValueError(
                    f"init must have shape {(count, length)} and no row of zeros; it has {atoms.shape}"
                )
            return atoms
        if self.init == "dct":
            side = round(length**0.5)
            return overcomplete_dct((side, side) if side * side == length else (length,), count)
        if self.init != "samples":
            raise ValueError(f'init must be "samples", "dct" or an array, not {self.init!r}')
        random = check_random_state(self.random_state)
        drawn = signals[random.permutation(np.flatnonzero(signals.any(axis=1)))[:count]]
        return np.vstack([drawn, random.standard_normal((count - len(drawn), length))])
