"""The everyday rivals, against scikit-learn's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeRegressor

from miml import datasets
from miml.learners import LabelFrequency
from miml.learners.base import SEED_LIMIT
from miml.learners.baselines.linear import KernelRidge, Logistic
from miml.learners.baselines.trees import Boosting, TunedTrees, grow
from miml.learners.baselines.tuned import fit_scaler, pooled

DATA = datasets.make_rows(200, noise=1.5, random_state=0)
F = fit_scaler(DATA.X)(DATA.X)
GAPPY = np.where(np.random.RandomState(0).random(DATA.Y.shape) < 0.3, np.nan, DATA.Y)


def test_bags_are_pooled():
    bags = [np.array([[1.0, 4], [3, 0]]), np.array([[5.0, 6]])]
    assert pooled(bags).tolist() == [[2, 2, 1, 0, 3, 4], [5, 6, 5, 6, 5, 6]]
    assert pooled([sparse.csr_array(bag) for bag in bags]).toarray().tolist() == [[4, 4], [5, 6]]


def test_counts_get_tf_idf_and_signed_sparse_rows_stay_sparse():
    counts = np.zeros((4, 8))
    counts[0, :2] = 4, 1
    counts[1, 0] = 1
    weighted = np.array([2 * (1 + np.log(5 / 3)), 1 + np.log(5 / 2)])
    found = fit_scaler(counts)(counts).toarray()[0, :2]
    assert_allclose(found, weighted / np.linalg.norm(weighted))
    signed = sparse.csr_array(-counts)
    assert fit_scaler(signed)(signed)[:2, 0].toarray() * 0.75**0.5 == pytest.approx([-1, -0.25])


def test_logistic_regression_is_scikit_learns_on_the_known_entries():
    (ours,) = Logistic()._predictors(F, GAPPY, [{"C": 4}], seed=0)
    for y, log_odds in zip(GAPPY.T, ours(F).T, strict=True):
        known = ~np.isnan(y)
        theirs = LogisticRegression(C=4, tol=1e-8).fit(F[known], y[known])
        assert_allclose(log_odds, theirs.decision_function(F), atol=0.1)


def test_kernel_ridge_is_scikit_learns():
    (ours,) = KernelRidge()._predictors(F, DATA.Y, [{"width": 2, "penalty": 0.3}], seed=0)
    mean = DATA.Y.mean(axis=0)
    theirs = kernel_ridge.KernelRidge(0.3, kernel="rbf", gamma=2).fit(F, DATA.Y - mean)
    assert_allclose(ours(F), theirs.predict(F) + mean, atol=1e-8)


def test_a_tree_predicts_as_scikit_learns_and_never_judges_what_it_saw():
    Y = DATA.Y[:, :1]
    forest = grow(F, Y, [np.arange(150)], seed=0, features="many", leaf=3)
    seed = np.random.RandomState(0).randint(SEED_LIMIT)
    theirs = ExtraTreeRegressor(min_samples_leaf=3, random_state=seed).fit(F[:150], Y[:150])
    assert_allclose(forest(F)[:, 0], theirs.predict(F), atol=1e-3)
    assert_allclose(
        forest.out_of_bag(F, [np.arange(150)]), np.r_[np.full((150, 1), Y.mean()), forest(F[150:])]
    )


@pytest.mark.parametrize("kind", [Logistic, KernelRidge, TunedTrees, Boosting])
def test_each_learns_from_labels_with_gaps(kind):
    Y = np.c_[GAPPY[:120, :2], np.zeros(120)]
    Y_test = np.c_[DATA.Y[120:, :2], np.zeros(80)]
    model = kind().fit(DATA.X[:120], Y)
    baseline = LabelFrequency().fit(DATA.X[:120], Y)
    errors, base_errors = ((m.predict(DATA.X[120:]) != Y_test).sum() for m in (model, baseline))
    assert errors < 0.75 * base_errors


def test_measurements_beside_indicators_are_not_counts():
    table = np.c_[np.arange(1, 21), np.eye(20)]
    assert fit_scaler(table).name == "standard"
    assert fit_scaler(sparse.csr_array(table)).name == "largest"
    assert fit_scaler(table[:, 1:]).name == "tf-idf"


def test_a_constant_float32_feature_is_dropped():
    bags = [np.full((size, 1), 0.1, np.float32) for size in range(1, 30)]
    assert not fit_scaler(pooled(bags)).factors.any()


def test_nested_labels_are_tuned_for_too():
    X = np.random.RandomState(0).uniform(-3, 3, (200, 1))
    z = np.sin(3 * X)
    assert KernelRidge().fit(X, np.c_[z > -0.5, z > 0.5]).best_params_["width"] == 2
