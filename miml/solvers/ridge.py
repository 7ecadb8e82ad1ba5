"""Least squares for label matrices with unknown entries, and its closed-form leave-one-out.

H holds the features, K a kernel and T the targets, with NaN where unknown. The penalty is 1/C.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from miml.utils.batching import batches
from miml.utils.progress import track
from miml.utils.threads import one_blas_thread
from miml.utils.types import Array

# Reciprocal condition numbers of a Gram matrix, at or below which Cholesky's solution is
_RCOND_TO_REFINE = 1e-6  # improved by iterative refinement,
_RCOND_TO_ABANDON = 1e-12  # or given up for the SVD.
_REFINEMENTS = 2
_MAX_CONDITION = 1e13  # for Cholesky, where only an upper bound on it is known
_EIGENVALUE_CUTOFF = 1e-14  # below this share of the largest, an eigenvalue is rounding noise
_LEVERAGE_MARGIN = 1e-12  # the least that a leverage stays below 1
_MAX_GRAM_CELLS = 50_000_000  # held at once by streamed_ridge: 400 MB


def missingness_patterns(T: Array) -> Iterator[tuple[Array, Array]]:
    """Yield (rows, columns) for each set of columns that are known on the same rows.

    Columns that are known nowhere are left out.
    """
    known = ~np.isnan(T)
    if known.all():
        yield np.arange(len(T)), np.arange(T.shape[1])
        return
    groups: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(known.any(axis=0)):
        groups.setdefault(known[:, column].tobytes(), []).append(int(column))
    for columns in groups.values():
        yield np.flatnonzero(known[:, columns[0]]), np.array(columns)


def least_squares(H: Array, T: Array, C: float) -> Array:
    """Solve (HᵀH + I/C)⁻¹HᵀT, or H⁺T for infinite C. Each column uses its known rows."""
    weights = np.zeros((H.shape[1], T.shape[1]))
    for rows, columns in missingness_patterns(T):
        H_known = H if len(rows) == len(H) else H[rows]
        weights[:, columns] = _solve(H_known, T[rows][:, columns], C)
    return weights


def _solve(H: Array, T: Array, C: float) -> Array:
    """Solve by Cholesky on the smaller Gram matrix, or by SVD if that is ill-conditioned."""
    wide = H.shape[1] > len(H)
    gram = H @ H.T if wide else H.T @ H
    gram[np.diag_indices_from(gram)] += 1 / C
    with one_blas_thread():
        # The transpose is the same matrix in Fortran's order, which LAPACK need not copy.
        norm = linalg.lapack.dlange("1", gram.T)
        factor, failed = linalg.lapack.dpotrf(gram.T, overwrite_a=True, clean=False)
        rcond = 0 if failed else linalg.lapack.dpocon(factor, norm)[0]
        if rcond > _RCOND_TO_ABANDON:
            right_side = T if wide else (T.T @ H).T
            x = linalg.cho_solve((factor, False), right_side, check_finite=False)
            if rcond <= _RCOND_TO_REFINE:
                for _ in range(_REFINEMENTS):  # these regain the digits that forming gram lost
                    residual = T - H @ (H.T @ x) if wide else H.T @ (T - H @ x)
                    x += linalg.cho_solve((factor, False), residual - x / C, check_finite=False)
            return H.T @ x if wide else x
    return _solve_by_svd(H, T, C)


def _solve_by_svd(H: Array, T: Array, C: float) -> Array:
    U, s, Vt = linalg.svd(H, full_matrices=False, check_finite=False)
    kept = s > s[0] * max(H.shape) * np.finfo(float).eps
    gain = s[kept] / (s[kept] ** 2 + 1 / C)
    return Vt[kept].T @ (gain[:, None] * (U[:, kept].T @ T))


def penalised_least_squares(
    H: Array, T: Array, C: float, penalty: Callable[[Array], Array]
) -> Array:
    """Solve (HᵀH + P + I/C)⁻¹HᵀT with P = penalty(HᵀH). Each column uses its known rows."""
    weights = np.zeros((H.shape[1], T.shape[1]))
    for rows, columns in missingness_patterns(T):
        H_known = H[rows]
        gram = H_known.T @ H_known
        moments = H_known.T @ T[np.ix_(rows, columns)]
        weights[:, columns] = _solve_shifted(gram + penalty(gram), moments, C)
    return weights


def kernel_ridge(K: Array, T: Array, C: float) -> Array:
    """Solve (K + I/C)⁻¹T. Each column uses its known rows, and is zero on the others."""
    weights = np.zeros(T.shape)
    for rows, columns in missingness_patterns(T):
        block = np.ix_(rows, columns)
        weights[block] = _solve_shifted(K[np.ix_(rows, rows)], T[block], C)
    return weights


def _solve_shifted(A: Array, B: Array, C: float) -> Array:
    """Solve (A + I/C)⁺B for a positive semi-definite A, which is overwritten."""
    A[np.diag_indices_from(A)] += 1 / C
    condition_bound = np.trace(A) * C
    if condition_bound < _MAX_CONDITION:
        return linalg.cho_solve(linalg.cho_factor(A, check_finite=False), B, check_finite=False)
    return linalg.pinvh(A) @ B


def leave_one_out(H: Array, T: Array, Cs: Array, *, intercept: bool = False) -> Array:
    """Compute ridge regression's leave-one-out predictions in closed form, for every C.

    Returns shape ``(len(Cs), *T.shape)``, NaN where ``T`` is unknown. One eigendecomposition
    serves all of ``Cs``. The ``intercept``, if any, is not penalised.
    """
    predictions = np.full((len(Cs), *T.shape), np.nan)
    for rows, columns in missingness_patterns(T):
        block = np.ix_(rows, columns)
        features = H[rows]
        targets = T[block]
        if intercept and len(rows) > 1:
            features = features - features.mean(axis=0)
            centred_targets = targets - targets.mean(axis=0)
            intercept_leverage = 1 / len(rows)
        else:
            centred_targets = targets
            intercept_leverage = 0.0
        eigenvalues, scores = _principal_scores(features)
        projected = scores.T @ centred_targets
        squared_scores = scores**2
        for prediction, C in zip(predictions, Cs, strict=True):
            gain = 1 / (eigenvalues + 1 / C)
            residual = centred_targets - scores @ (gain[:, None] * projected)
            leverage = squared_scores @ gain + intercept_leverage
            prediction[block] = targets - residual / (1 - leverage[:, None])
    return predictions


def _principal_scores(H: Array) -> tuple[Array, Array]:
    """Compute s² and U·s of the SVD of H, through the smaller Gram matrix."""
    wide = H.shape[1] > len(H)
    eigenvalues, vectors = np.linalg.eigh(H @ H.T if wide else H.T @ H)
    eigenvalues = eigenvalues.clip(min=0)
    scores = vectors * np.sqrt(eigenvalues) if wide else H @ vectors
    return eigenvalues, scores


class Fit(NamedTuple):
    """A ridge regression, which predicts ``features @ weights + intercept``."""

    weights: Array
    intercept: Array
    left_out: Array  # the leave-one-out predictions


def streamed_ridge(
    features: Callable[[Array], Array], T: Array, Cs: Any, loo_indices: Array, *, intercept: bool
) -> list[Fit]:
    """Fit ridge regression for each C from normal equations summed in batches; H is never held.

    ``features(rows)`` gives those rows of H. ``left_out`` covers only the rows ``loo_indices``.
    """
    H_loo = features(loo_indices)
    T_loo = T[loo_indices]
    width = H_loo.shape[1]
    n_labels = T.shape[1]
    # Roughly centring the features before they are summed keeps digits.
    shift = H_loo.mean(axis=0) if intercept else np.zeros(width, H_loo.dtype)
    fits = [Fit(np.zeros((width, n_labels)), np.zeros(n_labels), T_loo * np.nan) for _ in Cs]

    for rows, columns, gram, sums, moments in _normal_equations(features, T, shift):
        target_mean = T[np.ix_(rows, columns)].mean(axis=0)
        if intercept:
            intercept_leverage = 1 / len(rows)
        else:  # nothing is centred
            sums = np.zeros(width)
            target_mean *= 0
            intercept_leverage = 0.0
        feature_mean = sums / len(rows)
        eigenvalues, vectors = np.linalg.eigh(gram - np.outer(sums, feature_mean))
        kept = eigenvalues > _EIGENVALUE_CUTOFF * eigenvalues[-1]
        projected = vectors.T @ (moments - np.outer(sums, target_mean))
        scores = (H_loo - shift - feature_mean) @ vectors
        targets = T_loo[:, columns]
        for fit, C in zip(fits, Cs, strict=True):
            gain = 1 / np.where(kept, eigenvalues + 1 / C, np.inf)
            solution = gain[:, None] * projected
            weights = vectors @ solution
            fit.weights[:, columns] = weights
            fit.intercept[columns] = target_mean - (shift + feature_mean) @ weights
            residual = targets - target_mean - scores @ solution
            one_less_leverage = 1 - scores**2 @ gain - intercept_leverage
            divisor = one_less_leverage.clip(min=_LEVERAGE_MARGIN)
            fit.left_out[:, columns] = targets - residual / divisor[:, None]
    return fits


def _normal_equations(
    features: Callable[[Array], Array], T: Array, shift: Array
) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
    """Yield (rows, columns, HᵀH, Hᵀ1, HᵀT) for each of the :func:`missingness_patterns` of ``T``.

    H is ``features(rows) − shift``. As many groups as memory allows share one pass over the data.
    """
    width = len(shift)
    all_groups = list(missingness_patterns(T))
    groups_per_pass = max(1, _MAX_GRAM_CELLS // width**2)
    for first in range(0, len(all_groups), groups_per_pass):
        groups = all_groups[first : first + groups_per_pass]
        grams = np.zeros((len(groups), width, width))
        sums = np.zeros((len(groups), width))
        moments = np.zeros((width, T.shape[1]))
        for batch in track(batches(len(T)), "normal equations"):
            H = features(batch)
            H -= shift
            moments += H.T @ np.nan_to_num(T[batch])
            for group, (_, columns) in enumerate(groups):
                known = ~np.isnan(T[batch, columns[0]])
                H_known = H if known.all() else H[known]
                grams[group] += H_known.T @ H_known
                sums[group] += H_known.sum(axis=0)
        for group, (rows, columns) in enumerate(groups):
            yield rows, columns, grams[group], sums[group], moments[:, columns]
