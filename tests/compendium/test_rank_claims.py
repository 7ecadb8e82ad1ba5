"""Conditions on mean ranks agree with ``stats``, and their chances with Student's t."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

from miml import stats
from miml.study.differences import PairedDifference
from miml_compendium.verdicts import rank_claims

METHODS = list("abcde")


def test_the_conditions_are_the_papers_tests():
    rng = np.random.RandomState(0)
    ahead = rank_claims.is_ahead("a", ["c", "d", "e"], needed=2)
    outcomes = set()
    for _ in range(60):
        merit = pd.DataFrame(rng.normal(size=(6, 5)) - rng.rand() * np.arange(5), columns=METHODS)
        friedman = stats.friedman(merit, higher_is_better=True)
        holm = stats.holm(merit, higher_is_better=True, control="a").loc[["c", "d", "e"]]
        differs = friedman.p < 0.05
        beats_two = differs and (holm.reject & (holm.z > 0)).sum() >= 2
        ranks = friedman.ranks[METHODS].to_frame().T
        assert rank_claims.differ(ranks, 6) == [differs]
        assert rank_claims.are_level(ranks, 6) == [not differs]
        assert ahead(ranks, 6) == [beats_two]
        outcomes.add((differs, beats_two))
    assert len(outcomes) == 3


def test_the_best_mean_rank_may_be_shared():
    ranks = pd.DataFrame({"a": [1.5, 1.2, 1.8], "b": [1.5, 1.8, 1.2]})
    assert rank_claims.is_first("a")(ranks, 5).tolist() == [True, True, False]


def test_the_chance_that_one_of_two_is_first_is_that_of_the_correlated_t_test():
    values = np.random.RandomState(0).normal([0.3, 0], 1, size=(10, 2))
    standing = PairedDifference("average_precision", {"d": values}, {"d": 0.1})
    difference = values[:, 0] - values[:, 1]
    error = difference.std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)
    expected = t.cdf(difference.mean() / error, 9)
    assert 0.6 < expected < 0.97
    chance = rank_claims.chance(standing, ["a", "b"], rank_claims.is_first("a"))
    assert chance == pytest.approx(expected, abs=0.015)  # three standard errors of the draws
