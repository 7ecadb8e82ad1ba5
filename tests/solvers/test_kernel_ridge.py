import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from miml.solvers.kernel_ridge import fit_in_place, kernel_leave_one_out, relative_cost

RNG = np.random.RandomState(0)
K = rbf_kernel(RNG.normal(size=(30, 3)))
T = RNG.normal(size=(30, 9))


def bordered(rows, t):
    """The weights on ``rows`` and then the intercept, from the system with a border of ones."""
    A = np.pad(K[np.ix_(rows, rows)] + 0.3 * np.eye(len(rows)), (0, 1), constant_values=1)
    A[-1, -1] = 0
    return np.linalg.solve(A, [*t[rows], 0])


def left_out(i, rows, t):
    rest = rows[rows != i]
    return np.r_[K[i, rest], 1] @ bordered(rest, t)


def test_one_triangle_in_place_gives_the_fit_and_the_last_rows_left_out():
    fit = fit_in_place(np.triu(K) + np.tril(np.full(K.shape, np.nan), -1), T, 0.3, n_loo=4)
    rows = np.arange(30)
    assert_allclose([*fit.weights[:, 2], fit.intercept[2]], bordered(rows, T[:, 2]))
    assert_allclose(fit.left_out[:, 2], [left_out(i, rows, T[:, 2]) for i in range(26, 30)])


def test_taking_rows_out_of_one_inverse_equals_fitting_without_them():
    shares_missing = [0, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 0.2, 0.7]
    gappy = np.where(np.random.RandomState(1).random(T.shape) < shares_missing, np.nan, T)
    fit = kernel_leave_one_out(K, gappy, 0.3)
    for j, t in enumerate(gappy.T):
        rows = np.flatnonzero(~np.isnan(t))
        assert_allclose([*fit.weights[rows, j], fit.intercept[j]], bordered(rows, t))
        assert fit.left_out[rows[0], j] == pytest.approx(left_out(rows[0], rows, t))
    assert not fit.weights[np.isnan(gappy)].any()
    assert relative_cost(T) < relative_cost(gappy) < 3


def test_an_indefinite_kernel_gives_no_fit():
    assert kernel_leave_one_out(-K, T, 0.3) is None


def test_float32_gives_nearly_the_same_fit():
    rng = np.random.RandomState(0)
    X, T = rng.normal(size=(200, 5)), rng.random((200, 2))
    K = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 10)
    single = fit_in_place(K.astype(np.float32), T, 0.03, n_loo=50)
    double = fit_in_place(K.copy(), T, 0.03, n_loo=50)
    assert_allclose(K @ single.weights, K @ double.weights, atol=1e-3)
    assert_allclose(single.left_out, double.left_out, atol=1e-3)
