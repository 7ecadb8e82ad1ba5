"""MIMLPool's objective and optimiser, against direct formulas and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression

from miml import datasets
from miml.learners.auto import pool_objective
from miml.learners.auto.pool_features import FeatureLearner
from miml.learners.auto.pool_objective import POOLINGS, Design, Task
from miml.learners.auto.pool_search import objective, solve
from miml.learners.calibration import fit_platt
from miml.utils import bags

DATA = datasets.make_bags(24, n_labels=3, n_features=4, noise=1.5, random_state=0)
Y = np.where(np.random.RandomState(0).random(DATA.Y.shape) < 0.2, np.nan, DATA.Y)
PENALTY = 0.3


def set_up(X=DATA.X):
    task = Task(X, Y, None, seed=0)
    return task, Design(task.blocks, FeatureLearner(X, "", seed=0).linear()[0])


def direct(model, y, features, pooling, prior_bias):
    """One model's objective, bag by bag."""
    weights, bias = model[:-1], model[-1]
    total = PENALTY * weights @ weights / 2 + (bias - prior_bias) ** 2 / 8
    for bag, label in zip(DATA.X, y, strict=True):
        scores = (bag - features.centre) / features.scale @ weights
        share = 1 / len(bag) if pooling.averaged else 1
        p = expit(logsumexp(pooling.sharpness * scores, b=share) / pooling.sharpness + bias)
        total -= 0 if np.isnan(label) else np.log(p if label else 1 - p)
    return total


@pytest.mark.parametrize("form", ["dense", "sparse", "in blocks that are not kept"])
@pytest.mark.parametrize("pooling", POOLINGS.values(), ids=POOLINGS)
def test_the_value_is_the_formulas_and_the_gradient_is_numerical(pooling, form, monkeypatch):
    if form.startswith("in blocks"):
        monkeypatch.setattr(bags, "_BLOCK_INSTANCES", 10)
        monkeypatch.setattr(pool_objective, "_KEPT_JOINED_BYTES", 1000)
    task, design = set_up([sparse.csr_array(bag) for bag in DATA.X] if form == "sparse" else DATA.X)
    models = np.random.RandomState(1).normal(size=(12, 5))
    values, gradients = objective(task, design, pooling, PENALTY, models)
    for j in (0, 7):
        given = task.targets[:, j], design.features, pooling, task.prior_bias(pooling)
        assert values[j] == pytest.approx(direct(models[j], *given))
        assert_allclose(gradients[j], approx_fprime(models[j], direct, 1e-7, *given), atol=1e-4)


@pytest.mark.parametrize("pooling", [POOLINGS["sum"], POOLINGS["mean"]], ids=["sum", "mean"])
def test_the_optimum_is_scipys(pooling):
    task, design = set_up()
    models = solve(task, design, pooling, PENALTY, np.zeros((12, 5)), 200, 1e-13)
    for j in (0, 7):
        given = task.targets[:, j], design.features, pooling, task.prior_bias(pooling)
        assert_allclose(models[j], minimize(direct, np.zeros(5), given).x, atol=1e-3)


def test_no_model_sees_the_labels_that_it_is_judged_on():
    task = Task(DATA.X, DATA.Y, DATA.instance_labels, seed=0)
    assert np.isnan(task.held_out(task.targets)).all()
    by_fold = np.isnan(task.targets)
    of_bags, of_instances = by_fold[:24], by_fold[24:]
    assert (of_instances == of_bags.repeat(bags.sizes_of(DATA.X), axis=0)).all()


def test_platts_line_is_logistic_regression_when_there_is_much_data():
    rng = np.random.RandomState(0)
    scores = rng.normal(0, 3, (5000, 1))
    y = (rng.random(scores.shape) < expit(0.4 * scores - 1)).astype(float)
    theirs = LogisticRegression(C=1e6).fit(scores, y.ravel())
    assert_allclose(
        fit_platt(scores, y), [theirs.coef_.item(), theirs.intercept_.item()], atol=0.01
    )
