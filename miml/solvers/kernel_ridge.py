"""Kernel ridge regression with a free intercept, and its closed-form leave-one-out predictions.

K is a kernel, A = K + penalty·I, and T holds the targets. SciPy's BLAS is used throughout: see
miml.utils.threads.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from miml.solvers.ridge import Fit, missingness_patterns
from miml.utils.groups import groups_of, is_alone, members_of
from miml.utils.types import Array

_FEW_MISSING = 0.35  # up to this share of rows, taking them out of A⁻¹ beats a new factorisation
_FEW_PATTERNS = 4  # for which that is not worth computing A⁻¹


class _Solved(NamedTuple):
    """A⁻¹1, A⁻¹T, and the diagonal of A⁻¹ on the last rows, which may be all.

    ``block`` gives the upper triangle of A⁻¹ among some of those rows.
    """

    ones: Array
    targets: Array
    diagonal: Array
    block: Callable[[Array], Array]

    def fit(self, T: Array, groups: Array | None) -> Fit:
        """Finish the regression. ``left_out`` covers the rows of ``diagonal``; all, with groups."""
        total = self.ones.sum()  # 1ᵀA⁻¹1
        intercept = self.targets.sum(axis=0) / total
        weights = np.outer(self.ones, -intercept)
        weights += self.targets
        last = slice(-len(self.diagonal), None)
        if len(T) == 1 or (groups is not None and np.ptp(groups) == 0):
            return Fit(weights, intercept, np.full(T.shape, np.nan))
        diagonal = self.diagonal - self.ones[last] ** 2 / total  # allowing for the intercept
        left_out = T[last] - weights[last] / diagonal[:, None]
        # A group's residuals are its weights divided by its block of A⁻¹, as a row's by its entry.
        for rows in _larger_groups(groups):
            block = self.block(rows) - np.outer(self.ones[rows], self.ones[rows] / total)
            left_out[rows] = T[rows] - lapack.dposv(block, weights[rows])[1]
        return Fit(weights, intercept, left_out)


def _larger_groups(groups: Array | None) -> list[Array]:
    """Return the positions of the examples in each group that has several."""
    if groups is None or is_alone(groups).all():
        return []
    shared = np.flatnonzero(~is_alone(groups))
    return [shared[places] for places in members_of(groups[shared])]


def kernel_leave_one_out(
    K: Array, T: Array, penalty: float, groups: Array | None = None
) -> Fit | None:
    """Fit kernel ridge regression, or return None if A is indefinite. NaN in ``T`` is unknown.

    Each column is fitted on its known rows. ``left_out`` is NaN on the other rows, and throughout
    a column that is known on only one. With ``groups``, a row is left out together with its group.
    """
    patterns = list(missingness_patterns(T))
    n_nearly_whole = sum(_is_nearly_whole(rows, len(K)) for rows, _ in patterns)
    inverse = _inverse(K, penalty) if n_nearly_whole > _FEW_PATTERNS else None
    fit = Fit(np.zeros(T.shape), np.zeros(T.shape[1]), np.full(T.shape, np.nan))
    for rows, columns in patterns:
        block = np.ix_(rows, columns)
        if inverse is not None and _is_nearly_whole(rows, len(K)):
            solved = _solve_without_others(inverse, rows, T[block])
            part: Fit | None = solved.fit(T[block], groups_of(groups, rows))
        else:
            own = K.copy() if len(rows) == len(K) else K[np.ix_(rows, rows)]
            part = fit_in_place(own, T[block], penalty, len(rows), groups_of(groups, rows))
        if part is None:
            return None
        fit.weights[block], fit.intercept[columns], fit.left_out[block] = part
    return fit


def fit_in_place(
    K: Array, T: Array, penalty: float, n_loo: int, groups: Array | None = None
) -> Fit | None:
    """Do as :func:`kernel_leave_one_out` for complete ``T``, with no second matrix of K's size.

    Only the upper triangle of ``K`` is read, and it is overwritten. It may be float32.
    ``left_out`` covers the last ``n_loo`` rows: their part of A⁻¹ needs only the last corner of
    its factor. With ``groups``, it must cover all rows.
    """
    K[np.diag_indices_from(K)] += penalty
    factorise, solve, invert = lapack.get_lapack_funcs(("potrf", "potrs", "trtri"), (K,))
    L, failed = factorise(K.T, lower=True, overwrite_a=True)
    if failed:
        return None
    right_side = np.ones((len(T), 1 + T.shape[1]), K.dtype, order="F")
    right_side[:, 1:] = T
    solved = solve(L, right_side, lower=True, overwrite_b=True)[0].astype(np.float64, copy=False)
    corner = L[-n_loo:, -n_loo:]
    root = invert(corner, lower=True, overwrite_c=True)[0].T  # A⁻¹ = root·rootᵀ there
    diagonal = np.einsum("ij,ij->i", root, root)

    def block(rows: Array) -> Array:
        return blas.dsyrk(1.0, root[rows].T, trans=True)

    return _Solved(solved[:, 0], solved[:, 1:], diagonal, block).fit(T, groups)


def _is_nearly_whole(rows: Array, n: int) -> bool:
    return len(rows) >= (1 - _FEW_MISSING) * n


def _inverse(K: Array, penalty: float) -> Array | None:
    """Return A⁻¹, or None if A is indefinite."""
    L, failed = lapack.dpotrf(K + penalty * np.eye(len(K)), lower=True)
    if failed:
        return None
    lower, _ = lapack.dpotri(L, lower=True, overwrite_c=True)
    return np.ascontiguousarray(lower + np.tril(lower, -1).T)


def _solve_without_others(inverse: Array, rows: Array, T: Array) -> _Solved:
    """Downdate the ``inverse`` G of A by a Schur complement, to solve on ``rows`` alone.

    With m the other rows, that smaller A has the inverse G − G[:, m]·G[m, m]⁻¹·G[m, :] = G − VVᵀ.
    """
    right_side = np.zeros((len(inverse), 1 + T.shape[1]))
    right_side[rows] = np.column_stack([np.ones(len(rows)), T])
    solved = blas.dgemm(1.0, inverse.T, right_side)
    diagonal = inverse.diagonal().copy()
    others = np.setdiff1d(np.arange(len(inverse)), rows)
    V = np.empty((len(inverse), 0))
    if others.size:
        of_others = inverse[others]
        R = linalg.cholesky(of_others[:, others], check_finite=False)
        V = blas.dtrsm(1.0, R, of_others.T, side=1, overwrite_b=True)
        solved -= blas.dgemm(1.0, V, blas.dgemm(1.0, V, right_side, trans_a=True))
        diagonal -= np.einsum("ij,ij->i", V, V)

    def block(places: Array) -> Array:
        own = rows[places]
        return inverse[np.ix_(own, own)] - np.einsum("ik,jk->ij", V[own], V[own])

    return _Solved(solved[rows, 0], solved[rows, 1:], diagonal[rows], block)


def relative_cost(T: Array) -> float:
    """Estimate the time of a fit to ``T``, counted in fits to complete targets."""
    shares = np.array([len(rows) / len(T) for rows, _ in missingness_patterns(T)])
    anew = shares**3
    taking_out = 1.5 * (1 - shares) ** 2 + 0.02
    return 1 + float(np.where(shares >= 1 - _FEW_MISSING, taking_out, anew).sum())
