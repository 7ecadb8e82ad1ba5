"""Each kind of claim has its rule. The leads here have known means and little doubt, or much."""

from math import log

import numpy as np
import pytest

from miml.study.differences import Choices, PairedDifference
from miml_compendium.verdicts import rules
from miml_compendium.verdicts.claims import FAILS, HOLDS, INCONCLUSIVE, NO_DIFFERENCE


def lead_of(*means, noise=0.001, metric="average_precision", test_size=0.1):
    """A data set for each of ``means``, with ten splits that lie ``noise`` above or below it."""
    differences = {n: mean + noise * np.resize([1, -1], 10) for n, mean in enumerate(means)}
    return PairedDifference(metric, differences, dict.fromkeys(differences, test_size))


def ratio_of(ratio, noise=0.001):
    return lead_of(log(ratio), noise=noise, metric="fit_seconds", test_size=0)


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [
        pytest.param(lead_of(0.05, 0.04, 0.06, 0.05), HOLDS, id="a clear gain"),
        pytest.param(lead_of(-0.05, -0.04, -0.06, -0.05), FAILS, id="a clear loss"),
        pytest.param(lead_of(0, 0, 0, 0), NO_DIFFERENCE, id="nothing"),
        pytest.param(lead_of(*[0.004] * 4), NO_DIFFERENCE, id="a sure gain within the margin"),
        pytest.param(lead_of(0.05, -0.05, 0.05, -0.05), INCONCLUSIVE, id="data sets disagree"),
        pytest.param(lead_of(*[0.02] * 4, noise=0.2), INCONCLUSIVE, id="noisy splits"),
        pytest.param(ratio_of(1.2), HOLDS, id="faster"),
        pytest.param(ratio_of(1.03), NO_DIFFERENCE, id="as fast"),
        pytest.param(ratio_of(0.8), FAILS, id="slower"),
    ],
)
def test_an_effect(lead, verdict):
    assert rules.effect(lead) == verdict


def test_another_margin_can_change_a_verdict():
    assert rules.effect(lead_of(*[0.007] * 6), Choices(margin=0.5)) == HOLDS
    assert rules.effect(lead_of(*[0.007] * 6)) == NO_DIFFERENCE


@pytest.mark.parametrize(
    ("means", "verdict"),
    [
        ((0.05, 0.04, 0.06, 0.05), HOLDS),
        ((0.05, 0.04, 0.06, -0.01), FAILS),
        ((0.05, 0.04, 0.06, 0), INCONCLUSIVE),
        ((0, 0, 0, 0), NO_DIFFERENCE),
    ],
)
def test_a_universal_claim(means, verdict):
    assert rules.everywhere([lead_of(*means)], lead_of(*means)) == verdict


def test_refuting_is_corrected_for_the_number_of_cases_and_confirming_is_not():
    # The corrected standard error is 0.01·√(10/9)·√(1/10 + 1/9) = 0.00484, so t = 2.48.
    # With 9 degrees of freedom that passes one test at 5% (2.26), but not one of 20 (4.15).
    behind = lead_of(-0.012, noise=0.01)
    ahead = lead_of(0.012, noise=0.01)
    assert rules.everywhere([behind], ahead) == FAILS
    assert rules.everywhere([behind, *[ahead] * 19], ahead) == INCONCLUSIVE
    assert rules.everywhere([ahead] * 20, ahead) == HOLDS


@pytest.mark.parametrize(
    ("ratios", "noise", "verdict"),
    [
        ((1, 1, 2.5), 0.01, HOLDS),
        ((1, 1, 1.95), 0.01, HOLDS),
        ((1, 1, 1.8), 0.01, FAILS),
        ((1, 1, 1.8), 0.5, INCONCLUSIVE),
    ],
)
def test_up_to_is_about_the_best_case(ratios, noise, verdict):
    assert rules.up_to([ratio_of(ratio, noise) for ratio in ratios], log(2)) == verdict


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [(1.1, HOLDS), (0.9, HOLDS), (1.25, INCONCLUSIVE), (2, FAILS), (0.5, FAILS)],
)
def test_a_slight_difference_in_time(ratio, verdict):
    assert rules.slight(ratio_of(ratio)) == verdict


@pytest.mark.parametrize(
    ("chances", "verdict"),
    [([0.96, 1], HOLDS), ([0.9, 1], INCONCLUSIVE), ([0.04], FAILS), ([0.04, 1], INCONCLUSIVE)],
)
def test_a_claim_about_ranks(chances, verdict):
    assert rules.by_chance(chances) == verdict


@pytest.mark.parametrize(
    ("lead", "pooled", "advice"),
    [
        # t = 0.07/(0.1·√(10/9)/√10) = 2.1 now, and 3.6 with three times the splits.
        (lead_of(0.07, noise=0.1, test_size=0), True, "About 30 splits would"),
        (lead_of(0.07, noise=0.1, test_size=0.5), False, "data sets 16 times as large would"),
        (ratio_of(1.1, noise=1), True, "a quieter machine"),
    ],
)
def test_what_would_settle_a_claim(lead, pooled, advice):
    assert rules.effect(lead) == INCONCLUSIVE
    assert advice in rules.advice(lambda leads: rules.effect(leads[0]), [lead], pooled=pooled)


def test_the_advised_number_of_data_sets_settles_it_and_half_as_many_do_not():
    means = [0.06, 0.05, -0.01, 0]
    advice = rules.advice(lambda leads: rules.effect(leads[0]), [lead_of(*means)], pooled=True)
    assert advice == "More splits would not settle it; about 16 data sets would."
    assert rules.effect(lead_of(*means * 2)) == INCONCLUSIVE
    assert rules.effect(lead_of(*means * 4)) == HOLDS
