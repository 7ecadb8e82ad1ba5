import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from miml.solvers.sor import solve_sor


def problem(seed):
    V = np.random.default_rng(seed).normal(0.3, 1, (40, 6 + 10 * seed))
    V[0] = 0
    V[1] = V[2]
    return V


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("omega", [0.5, 1, 1.8])
def test_matches_scipy_and_satisfies_kkt(seed, omega):
    V = problem(seed)
    bound = 0.3
    Q = V @ V.T

    def objective(a):
        return a @ Q @ a / 2 - a.sum(), Q @ a - 1

    best = minimize(objective, np.zeros(40), jac=True, bounds=[(0, bound)] * 40, tol=1e-14)
    alpha, product, n_iter = solve_sor(V, bound, omega, tol=1e-9, max_iter=100_000)
    value, gradient = objective(alpha)
    assert value == pytest.approx(best.fun, rel=1e-8)
    assert 0 <= alpha.min() <= alpha.max() <= bound
    assert gradient[alpha > 0].max() < 1e-8
    assert gradient[alpha < bound].min() > -1e-8
    assert_allclose(product, V.T @ alpha, atol=1e-10)
    assert 0 < n_iter < 100_000


def test_one_step_is_relaxed_and_running_out_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        alpha, _, n_iter = solve_sor(np.array([[2.0]]), 9, omega=1.5, max_iter=1)
    assert (alpha[0], n_iter) == (1.5 / 4, 1)


def test_starting_at_the_solution_takes_no_sweep():
    V = problem(0)
    assert solve_sor(V, 1, alpha_init=solve_sor(V, 1, tol=1e-6).alpha).n_iter == 0
