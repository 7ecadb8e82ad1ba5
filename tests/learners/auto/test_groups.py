"""Near copies in one group, with random labels: only a leak could make those look predictable."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from miml import AutoMIML, KernelELMCV, MIMLPool, metrics
from miml.learners.baselines import trees
from miml.learners.baselines.trees import Trees
from miml.learners.self_tuning import assign_folds, folds_to_run
from miml.solvers.kernel_ridge import kernel_leave_one_out
from miml.utils.groups import check_groups, group_duplicates

RNG = np.random.RandomState(0)
GROUPS = RNG.permutation(np.arange(40).repeat(4))
X = RNG.normal(size=(40, 30))[GROUPS] + 0.05 * RNG.normal(size=(160, 30))
Y = (RNG.random((40, 3)) < 0.5)[GROUPS]
COPIES = RNG.normal(size=(40, 30))[GROUPS]


@pytest.mark.parametrize(
    ("model", "examples"),
    [
        (KernelELMCV(), X),
        (KernelELMCV(max_exact=150), X),
        (MIMLPool(), X[:, None]),
        (AutoMIML(), X),
    ],
    ids=["exact", "large", "pool", "auto"],
)
def test_groups_stop_the_leak(model, examples):
    def held_out_auc(groups):
        rows, log_odds = model._fit_and_validate(examples, Y, groups=groups)
        return metrics.auc(Y[rows], log_odds)

    assert held_out_auc(None) > 0.9
    assert held_out_auc(GROUPS) < 0.75  # choosing among kernels on 40 groups flatters a little


def test_groups_keep_a_large_fit_calibrated():
    rng = np.random.RandomState(0)
    centres = rng.normal(size=(2400, 10))
    truth = centres @ rng.normal(size=(10, 3)) + 2 * rng.normal(size=(2400, 3)) > 0
    groups = rng.permutation(np.arange(400).repeat(3))
    copies = centres[groups] + 0.05 * rng.normal(size=(1200, 10))
    model = KernelELMCV(max_exact=500).fit(copies, truth[groups], groups=groups)
    P = model.predict_proba(centres[400:])
    for in_bin in (P < 0.1, (P > 0.6) & (P < 0.9), P > 0.9):
        assert P[in_bin].mean() == pytest.approx(truth[400:][in_bin].mean(), abs=0.06)


@pytest.mark.parametrize("n_gappy", [1, 6])  # many labels with gaps share one inverse
def test_leaving_a_group_out_equals_fitting_without_it(n_gappy):
    K = np.exp(X[:30] @ X[:30].T / 30)
    T = np.tile(Y[:30], 3).astype(float)
    for label in range(n_gappy):
        T[label::7, label] = np.nan
    groups = np.r_[np.arange(8).repeat(3), np.arange(8, 14)]
    left_out = kernel_leave_one_out(K, T, 0.5, groups).left_out
    for group in range(14):
        own, others = groups == group, groups != group
        fit = kernel_leave_one_out(K[others][:, others], T[others], 0.5)
        expected = K[own][:, others] @ fit.weights + fit.intercept
        assert_allclose(left_out[own], expected + 0 * T[own])


def test_groups_are_dealt_whole_into_even_folds():
    folds = assign_folds(Y.astype(float), GROUPS, seed=0)
    assert (pd.Series(folds).groupby(GROUPS).nunique() == 1).all()
    assert sorted(np.bincount(folds)) == [52, 52, 56]


def test_an_example_without_a_group_is_one_by_itself():
    groups = ["b", "", "a", None, "b", np.nan, pd.NA, "", "None", "None"]
    assert check_groups(groups, 10).tolist() == [0, 1, 2, 3, 0, 4, 5, 6, 7, 7]


def test_unusable_groups_are_refused():
    with pytest.raises(ValueError, match="each of the 160 examples"):
        AutoMIML().fit(X, Y, groups=GROUPS[1:])
    with pytest.raises(ValueError, match="in one group"):
        AutoMIML().fit(X, Y, groups=["a"] * 160)


def test_a_giant_group_is_not_held_out():
    folds = assign_folds(np.zeros((2000, 1)), np.r_[np.zeros(1980, int), 1:21], seed=0)
    assert np.bincount(folds).tolist() == [10, 10, 1980]
    assert folds_to_run(folds) == 2


def test_trees_that_see_only_some_rows_do_not_judge_the_rest_of_their_groups(monkeypatch):
    monkeypatch.setattr(trees, "_MAX_ROWS", 60)
    assert metrics.auc(Y, Trees()._fit_and_validate(X, Y, groups=GROUPS).log_odds) < 0.6


@pytest.mark.parametrize(
    ("model", "examples"),
    [
        (KernelELMCV(), COPIES),
        (KernelELMCV(), sparse.csr_array(COPIES.clip(min=0))),
        (KernelELMCV(max_exact=150), COPIES),
        (MIMLPool(), [RNG.permutation(row.reshape(3, 10)) for row in COPIES]),
        (AutoMIML(), COPIES),
    ],
    ids=["exact", "sparse", "large", "bags in any order", "auto"],
)
def test_duplicates_are_held_out_together_unasked(model, examples):
    rows, log_odds = model._fit_and_validate(examples, Y)
    assert metrics.auc(Y[rows], log_odds) < 0.75


def test_duplicates_join_groups_but_natural_repeats_do_not():
    rows = np.random.RandomState(0).normal(size=(7, 4))[[0, 1, 2, 3, 4, 5, 6, 1]]
    assert group_duplicates(rows[:7], None) is None
    assert group_duplicates(rows, np.arange(8) // 2).tolist() == [0, 0, 1, 1, 2, 2, 0, 0]
    indicators = np.hstack([np.eye(k)[RNG.randint(k, size=300)] for k in (2, 2, 3, 5)])
    assert group_duplicates(indicators, None) is None
    assert group_duplicates(RNG.randint(2, size=(150, 10)).repeat(2, axis=0), None).max() < 150


def test_a_large_fit_with_a_few_duplicates_is_judged_on_the_other_examples():
    rng = np.random.RandomState(0)
    examples = rng.normal(size=(200, 5))[np.r_[:200, :20]]
    rows, _ = KernelELMCV(max_exact=100)._fit_and_validate(examples, examples[:, :2] > 0)
    assert rows.tolist() == list(range(20, 200))
