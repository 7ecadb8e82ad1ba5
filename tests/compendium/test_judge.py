"""What a finding says."""

import numpy as np
import pandas as pd
import pytest

from miml.study.differences import PairedDifference
from miml_compendium.verdicts import judge, rank_claims
from miml_compendium.verdicts.claims import (
    DEPENDS,
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    NO_DIFFERENCE,
    UNTESTED,
)


def lead_of(*means, metric="average_precision"):
    differences = {f"set {n}": mean + np.resize([1e-3, -1e-3], 10) for n, mean in enumerate(means)}
    return PairedDifference(metric, differences, dict.fromkeys(differences, 0.1))


def test_a_row_is_a_sentence_with_the_effect_and_its_interval():
    found = judge.effect("weights", lead_of(-0.002))
    assert found.verdict == NO_DIFFERENCE
    assert found.evidence == "The weights change average precision by −0.002 (−0.003 to −0.001)."


def test_a_metric_that_decides_the_other_way_is_named():
    found = judge.effect("weights", lead_of(0.05), lead_of(-0.05, metric="one_error"))
    assert found.verdict == HOLDS
    assert found.evidence.endswith("In one-error, it does not hold.")


def test_an_inconclusive_row_gives_the_extremes_and_what_would_settle_it():
    found = judge.effect("weights", lead_of(0.06, 0.05, -0.01, 0))
    assert found.verdict == INCONCLUSIVE
    assert "from −0.010 on set 2 to +0.060 on set 0" in found.evidence
    assert found.evidence.endswith("data sets would.")


def test_a_universal_claim_can_fail_and_be_true_on_average():
    found = judge.everywhere("svm_always_better", [lead_of(*[0.05] * 7, -0.01)])
    assert (found.verdict, found.caveat) == (FAILS, "true on average")
    assert "exception is average precision on set 7, at −0.010" in found.evidence

    always = judge.everywhere("svm_always_better", [lead_of(0.05)])
    caveat = judge.by_reading({"a": found, "b": always}).caveat
    assert caveat == "holds in 1, does not hold in 1; true on average in 1 of 2 readings"


def test_the_verdict_under_other_choices_is_kept():
    found = judge.effect("weights", lead_of(0.007))
    assert found.otherwise["half the margin"] == HOLDS
    assert found.otherwise["twice the margin"] == NO_DIFFERENCE


def test_readings_that_differ_say_so_in_the_verdict():
    gains = {"wide": -0.05, "narrow": 0.03, "narrowest": 0.05}
    findings = {name: judge.effect("weights", lead_of(gain)) for name, gain in gains.items()}
    found = judge.by_reading(findings)
    assert (found.verdict, found.caveat) == (DEPENDS, "holds in 2, does not hold in 1")
    assert [reading.name for reading in found.readings] == list(gains)
    assert "Holds with narrowest" in found.evidence
    assert "Does not hold with wide" in found.evidence

    level = judge.effect("weights", lead_of(0))
    caveat = judge.by_reading({"wide": findings["wide"], "level": level}).caveat
    assert caveat == "holds in none, no practical difference in 1, does not hold in 1"

    del findings["wide"]
    assert judge.by_reading(findings).verdict == HOLDS


@pytest.mark.parametrize(
    ("n_datasets", "method", "verdict"), [(3, "a", HOLDS), (3, "b", FAILS), (1, "a", UNTESTED)]
)
def test_a_mean_rank_is_judged_in_the_metrics_direction(n_datasets, method, verdict):
    rows = pd.DataFrame(
        {"dataset": n, "method": name, "split": split, "one_error": error + step * split}
        for n in range(n_datasets)
        for name, error, step in [("a", 0.1, 0.001), ("b", 0.3, 0.002)]
        for split in range(5)
    ).assign(test_size=0.2)
    first = rank_claims.is_first(method)
    assert judge.by_ranks("best_rank", rows, ["a", "b"], ["one_error"], first).verdict == verdict


def test_an_unknown_key_is_refused():
    with pytest.raises(ValueError, match=r"claims\.toml"):
        judge.effect("no such claim", lead_of(0))


def test_a_lead_that_is_not_significant_can_be_clear_on_average():
    rows = pd.DataFrame(
        {"dataset": n, "method": name, "split": split, "one_error": error + step * split}
        for n in range(2)
        for name, error, step in [("a", 0.1, 0.001), ("b", 0.3, 0.002)]
        for split in range(5)
    ).assign(test_size=0.2)
    ahead = rank_claims.is_ahead("a", ["b"], needed=1)  # two data sets are too few for that

    def judged(lead):
        return judge.by_ranks("full_method", rows, ["a", "b"], ["one_error"], ahead, lead)

    found = judge.by_reading({"large": judged(lead_of(0.3, -0.1)), "clear": judged(lead_of(0.05))})
    assert (found.verdict, found.caveat) == (FAILS, "ahead on average in 1 of 2 readings")
    assert "Kindest reading: clear" in found.evidence
