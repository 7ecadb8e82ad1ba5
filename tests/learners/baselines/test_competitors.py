from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from miml import BPMLL, MLkNN, RankSVM, datasets, metrics
from miml.learners.baselines.bpmll import _epoch

DATA = datasets.make_rows(16, n_features=2, random_state=0)
X, Y = DATA.X + 2, DATA.Y.copy()
Y[0] = 0
Y[1] = 1
Y[2:6, 3] = np.nan


def pairs(y):
    return list(product(np.flatnonzero(y == 1), np.flatnonzero(y == 0)))


@pytest.mark.parametrize(
    ("k", "published"),
    [
        (10, [0.1980, 0.2345, 6.4144, 0.1715, 0.7585]),
        (15, [0.1987, 0.2410, 6.4318, 0.1733, 0.7567]),
    ],
)
def test_mlknn_gives_the_published_yeast_figures(benchmark, k, published):
    """From doi:10.1016/j.knosys.2019.04.002 and doi:10.1016/j.neucom.2018.09.033."""
    data = benchmark("yeast")
    model = MLkNN(k).fit(data.X[:1500], data.Y[:1500])
    test = data.X[1500:], data.Y[1500:]
    names = ["hamming_loss", "one_error", "coverage", "ranking_loss", "average_precision"]
    assert [round(abs(metrics.scorer(name)(model, *test)), 4) for name in names] == published


def test_mlknn_excludes_a_row_by_index_not_by_distance():
    # Each row's one neighbour is its twin, which has the opposite label.
    model = MLkNN(1).fit([[0], [0], [5], [5]], [[1], [0], [1], [0]])
    assert_allclose(model.posterior_[:, 0], [3 / 4, 1 / 4])


def test_mlknn_fits_each_label_on_its_known_rows():
    known = ~np.isnan(Y[:, 3])
    alone = MLkNN(3).fit(X[known], Y[known, 3:]).predict_proba(X + 0.1)
    assert_allclose(MLkNN(3).fit(X, Y).predict_proba(X + 0.1)[:, 3:], alone)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_ranksvm_matches_a_generic_solver(kernel):
    K = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    F = X if kernel == "linear" else np.linalg.cholesky(K)
    triples = [(i, k, j) for i, y in enumerate(Y) for k, j in pairs(y)]
    cost = np.array([2 / len(pairs(Y[i])) for i, _, _ in triples])
    J = np.c_[F, np.ones(16)]
    eye = np.eye(4)
    margins = np.array([np.outer(eye[k] - eye[j], J[i]).ravel() for i, k, j in triples])
    penalised = np.tile(np.r_[np.ones(F.shape[1]), 0], 4)
    d = margins.shape[1]
    A = np.c_[margins, np.eye(len(cost))]
    best = minimize(
        lambda v: (penalised @ v[:d] ** 2 / 2 + cost @ v[d:], np.r_[penalised * v[:d], cost]),
        np.r_[np.zeros(d), np.ones(len(cost))],
        jac=True,
        bounds=[(None, None)] * d + [(0, None)] * len(cost),
        constraints={"type": "ineq", "fun": lambda v: A @ v - 1, "jac": lambda v: A},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    model = RankSVM(2, kernel=kernel, gamma=0.5, tol=1e-9, max_iter=100_000).fit(X, Y)
    W = model.coef_ if kernel == "linear" else model.coef_ @ F
    S = model.decision_function(X)
    hinge = np.array([max(0, 1 - S[i, k] + S[i, j]) for i, k, j in triples])
    assert (W**2).sum() / 2 + cost @ hinge == pytest.approx(best.fun, rel=1e-6)
    assert_allclose(W, best.x[:d].reshape(4, -1)[:, :-1], atol=1e-4)


def test_ranksvm_warns_when_it_runs_out():
    with pytest.warns(ConvergenceWarning):
        RankSVM(max_iter=1).fit(X, Y)


def test_ranksvm_on_yeast(benchmark):
    data = benchmark("yeast")
    assert RankSVM().fit(data.X[:1500], data.Y[:1500]).score(data.X[1500:], data.Y[1500:]) >= 0.75


@pytest.mark.parametrize("row", [0, 1, 3, 9, 15])
def test_bpmll_steps_down_the_gradient_of_the_pairwise_loss(row):
    inputs = np.c_[X - 2, np.ones(16)]
    start = np.random.default_rng(row).normal(0, 0.5, 39)

    def loss(theta):
        V, W = theta[:15].reshape(5, 3), theta[15:].reshape(4, 6)
        c = np.tanh(W @ np.r_[np.tanh(V @ inputs[row]), 1])
        return np.mean([np.exp(c[j] - c[k]) for k, j in pairs(Y[row])] or 0)

    theta = start.copy()
    value = _epoch(
        inputs, Y, np.array([row]), theta[:15].reshape(5, 3), theta[15:].reshape(4, 6), 1.0
    )
    assert value == pytest.approx(loss(start))
    assert_allclose(start - theta, approx_fprime(start, loss), atol=1e-6)


def test_bpmll_has_the_papers_size_and_its_loss_falls():
    data = datasets.make_rows(60, n_features=30, random_state=0)
    model = BPMLL(random_state=0).fit(data.X, data.Y)
    assert (len(model.hidden_weights_), len(model.loss_curve_)) == (6, 100)
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2
