import pandas as pd
import pytest

from miml_compendium.studies import speed
from miml_compendium.verdicts import claims

RUNS = pd.DataFrame(
    {
        "method": "a",
        "n": [10, 30, 100, 1000],
        "seconds": [1, 2, 20, 60],
        "peak_gb": [0.1, 0.2, 0.5, 1.5],
    }
)


@pytest.mark.parametrize(("ratio", "verdict"), [(1.2, claims.HOLDS), (0.9, claims.FAILS)])
def test_one_lost_race_refutes_the_lead_over_the_peers(ratio, verdict):
    races = pd.DataFrame({"work": ["fit", "fit", "distances"], "ratio": [5, ratio, 40.2]})
    finding = speed.faster_than_peers("faster_than_peers", races)
    assert finding.verdict == verdict
    assert finding.evidence == f"The least speed-up in each: fit {ratio}×; distances 40×."


def test_growth_needs_a_run_at_ten_times_the_size():
    assert speed.tenfold_growth(RUNS).loc["a"].to_dict() == {10: 20, 100: 3}
    assert speed.tenfold_growth(RUNS[:2]).empty


@pytest.mark.parametrize(
    ("seconds", "peak_gb", "verdict"),
    [(120, 2, claims.HOLDS), (59, 2, claims.FAILS), (120, 1, claims.FAILS)],
)
def test_the_budget_limits_both_time_and_memory(seconds, peak_gb, verdict):
    growth = speed.tenfold_growth(RUNS)
    finding = speed.within_budget("within_budget", RUNS, growth, seconds=seconds, peak_gb=peak_gb)
    assert finding.verdict == verdict
    assert finding.evidence == (
        "At most 60 s and 1.50 GB. The last tenfold growth costs at most 3.0 times the time; "
        "any, at most 20 times."
    )


def test_the_peers_setting_is_chosen_by_its_held_out_loss():
    runs = pd.DataFrame({"seconds": [2, 10, 30], "auc": [0.9, 0.8, 0.95], "loss": [None, 1, 2]})
    found = speed.beats_attention("pool_beats_attention", runs)
    assert (found.verdict, "20 times" in found.evidence) == (claims.HOLDS, True)
    runs.loc[2, "loss"] = 0
    assert speed.beats_attention("pool_beats_attention", runs).verdict == claims.FAILS


@pytest.mark.parametrize(("seconds", "verdict"), [(13, claims.HOLDS), (14, claims.FAILS)])
def test_growth_and_slides_are_held_to_their_budgets(seconds, verdict):
    runs = pd.DataFrame({"method": "a", "n": [1, 10], "seconds": [1, seconds]})
    assert speed.linear_in_instances("pool_is_linear", runs).verdict == verdict
    slides = pd.Series({"auc": 0.99, "seconds": 47 + seconds, "beyond_gb": 0.5})
    assert speed.slides_in_budget("pool_on_slides", slides).verdict == verdict


@pytest.mark.parametrize(("precision", "verdict"), [(0.41, claims.HOLDS), (0.4, claims.FAILS)])
def test_each_large_benchmark_has_its_own_goal(precision, verdict):
    columns = {"precision": [precision, 0.62], "seconds": [80, 50], "peak_gb": 2}
    runs = pd.DataFrame(columns, ["delicious", "bibtex"])
    assert speed.on_large_rows("large_rows", runs).verdict == verdict
