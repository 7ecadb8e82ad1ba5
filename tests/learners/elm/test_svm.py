import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from miml.learners.elm import mimlsvm
from miml.learners.elm.mimlsvm import GramSVM


def problem(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 4))
    X[-5:] = X[:5]
    return rbf_kernel(X, gamma=0.3), (X[:, :2] + rng.normal(size=(80, 2)) > 0.8).astype(float)


@pytest.mark.parametrize("C", [0.5, 10, 1000])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_agrees_with_libsvm(C, class_weight):
    K, Y = problem(0)
    Y[:10, 1] = np.nan
    scores = GramSVM(C, class_weight).fit(K, Y).decision_function(K)
    for column, y in zip(scores.T, Y.T, strict=True):
        known = ~np.isnan(y)
        model = SVC(C=C, kernel="precomputed", class_weight=class_weight, tol=1e-8)
        model.fit(K[known][:, known], y[known])
        assert_allclose(column, model.decision_function(K[:, known]), atol=3e-3)


def test_weights_are_repeated_rows():
    K, Y = problem(1)
    draws = np.random.default_rng(0).integers(0, 80, 80)
    weighted = GramSVM(2, "balanced").fit(K, Y, np.bincount(draws, minlength=80).astype(float))
    repeated = GramSVM(2, "balanced").fit(K[draws][:, draws], Y[draws])
    assert_allclose(weighted.decision_function(K), repeated.decision_function(K[:, draws]), 0, 1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_tiny_balanced_cost_leaves_the_intercept_central(seed):
    K, Y = problem(seed)
    assert abs(GramSVM(1e-3, "balanced").fit(K, Y).intercept_).max() < 0.05


def test_constant_labels():
    K, _ = problem(0)
    scores = GramSVM().fit(K, np.tile([0, 1, np.nan], (80, 1))).decision_function(K)
    assert (scores == [-1, 1, -1]).all()


def test_running_out_of_iterations_warns(monkeypatch):
    monkeypatch.setattr(mimlsvm, "_MAX_ITER", 2)
    with pytest.warns(ConvergenceWarning):
        GramSVM().fit(*problem(0))
