"""The simulation's noise is what it claims to be, and its check can fail."""

import numpy as np
import pandas as pd
import pytest

from miml.study import Folds, Holdout
from miml_compendium.verdicts import simulation
from miml_compendium.verdicts.claims import FAILS, HOLDS, INCONCLUSIVE


def test_assumed_noise_has_the_variance_of_the_corrected_t_test():
    noise = simulation.assumed_noise(2000, Holdout(10, 0.25), np.random.RandomState(0))
    differences = noise[:, :, 0] - noise[:, :, 1]
    assert differences.var(axis=1, ddof=1).mean() == pytest.approx(simulation.SD**2, rel=0.03)
    of_the_mean = simulation.SD**2 * (1 / 10 + 0.25 / 0.75)
    assert differences.mean(axis=1).var() == pytest.approx(of_the_mean, rel=0.05)


def test_real_fits_on_overlapping_splits_share_their_luck():
    noise = simulation.fitted_noise(12, Holdout(10), np.random.RandomState(0))
    means = (noise[:, :, 0] - noise[:, :, 1]).mean(axis=1)
    if_independent = simulation.SD**2 / 10
    assert means.var() > 3 * if_independent


@pytest.mark.parametrize(("truth", "verdict"), [(0.1, HOLDS), (-0.1, FAILS)])
def test_a_large_true_lead_is_found(truth, verdict):
    noise = simulation.assumed_noise(8, Folds(5), np.random.RandomState(0))
    for trial in (simulation.effect(truth, tau=0), simulation.everywhere(0.1, on_first=truth)):
        assert simulation.studies(trial, noise, 5, 0.2, n=2) == [verdict] * 2


def test_an_inconclusive_verdict_is_neither_false_nor_right():
    found = simulation.rates([HOLDS, FAILS, FAILS, INCONCLUSIVE], wrong=[HOLDS])
    assert found == {"false": 0.25, "right": 0.5, "n": 4}


@pytest.mark.parametrize(("rate", "verdict"), [(0.05, HOLDS), (0.1, FAILS)])
def test_a_rule_that_errs_too_often_is_reported(rate, verdict):
    found = pd.DataFrame({"false": [0.01, rate], "n": 400})
    assert simulation.errs_seldom(found).verdict == verdict
