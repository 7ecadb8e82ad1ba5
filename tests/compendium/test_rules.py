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


def test_a_ratio_of_times_that_varies_between_data_sets_is_not_shown_by_their_mean():
    times = {"metric": "fit_seconds", "test_size": 0}
    assert rules.effect(lead_of(log(2), log(2), 0, log(0.9), **times)) == INCONCLUSIVE
    assert rules.effect(lead_of(*np.log([1.4, 1.3, 1.35, 1.45]), **times)) == HOLDS
