import pandas as pd
import pytest

from miml import MIMLkNN, datasets
from miml.learners import LabelFrequency
from miml.study import Holdout, paths
from miml_compendium.experiment import Experiment
from miml_compendium.verdicts import claims

METHODS = {"baseline": LabelFrequency()}


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "RESULTS", tmp_path / "stored")

    def start(profile, fresh=False, wanted="digit_bags"):
        stand_ins = [datasets.make_bags(20, random_state=0)]
        return Experiment("demo", profile, tmp_path / "out", fresh, 1, wanted, stand_ins)

    return start


def test_stored_needs_the_rows_of_the_paper_profile(start):
    start("quick").compare(METHODS, Holdout(2))
    with pytest.raises(LookupError, match=r"baseline on digit_bags, split 0.*--profile paper"):
        start("stored").compare(METHODS, Holdout(2))
    computed = start("paper").compare(METHODS, Holdout(2))
    start("paper", fresh="false")
    pd.testing.assert_frame_equal(start("stored").compare(METHODS, Holdout(2)), computed)


def complete(experiment, methods=METHODS):
    """What a notebook does."""
    rows = experiment.compare(methods, Holdout(2))
    names = experiment.datasets
    experiment.measure("sizes", lambda: pd.DataFrame({"dataset": names, "n": map(len, names)}))
    experiment.conclude(claims.Finding("claim", f"{len(rows)} rows", claims.HOLDS))
    experiment.verify()


def test_a_stale_verdict_is_caught(start):
    start("paper").conclude(claims.Finding("claim", "", claims.HOLDS))
    changed = start("stored")
    changed.conclude(claims.Finding("claim", "", claims.FAILS))
    with pytest.raises(AssertionError, match="stale"):
        changed.verify()


def stored_files():
    return {path.name: path.read_text() for path in paths.RESULTS.glob("*.csv")}


def test_a_fresh_run_gives_up_nothing_until_it_is_complete(start):
    complete(start("paper"))
    before = stored_files()
    start("paper", fresh=True).compare({"new": MIMLkNN()}, Holdout(1))  # and then it is killed
    assert stored_files() == before
    complete(start("stored"))

    complete(start("paper"), {"new": MIMLkNN()})  # this continues the fresh run
    assert list(pd.read_csv(paths.RESULTS / "demo.csv").method) == ["new", "new"]
    assert not list((paths.RESULTS / paths.UNFINISHED).glob("*.csv"))


def test_a_fresh_run_with_the_same_results_changes_no_line(start):
    complete(start("paper"))
    before = stored_files()
    complete(start("paper", fresh=True))
    assert stored_files() == before


def test_a_subset_is_checked_against_its_own_rows(start, benchmark):
    benchmark("flags"), benchmark("emotions")
    complete(start("paper", wanted="flags,emotions"))
    before = stored_files()
    complete(start("stored", wanted="emotions"))
    complete(start("paper", fresh=True, wanted="flags"))
    assert stored_files() == before

    (paths.RESULTS / "demo.sizes.csv").write_text("dataset,n\nflags,0\nemotions,8\n")
    complete(start("stored", wanted="emotions"))
    with pytest.raises(AssertionError, match="stale"):
        complete(start("stored", wanted="flags"))


def test_only_the_quick_profile_takes_stand_ins(start, tmp_path, monkeypatch):
    monkeypatch.setenv("MIML_DATA", str(tmp_path / "empty"))
    monkeypatch.setenv("MIML_CACHE", str(tmp_path / "empty"))
    assert start("quick", wanted="image").datasets == ["synthetic_bags"]
    assert start("quick", wanted="image,digit_bags").datasets == ["digit_bags"]
    with pytest.raises(FileNotFoundError, match="miml-image-data"):
        start("paper", wanted="image")


def test_a_stale_measurement_is_caught(start):
    start("paper").measure("size", lambda: pd.DataFrame({"n": [1.0]}))
    stored = start("stored")
    assert stored.measure("size", lambda: pd.DataFrame({"n": [2.0]})).n[0] == 1
    with pytest.raises(AssertionError, match=r"(?s)stale.*demo\.size\.csv"):
        stored.verify()


def test_stored_rows_keep_their_machine(start):
    def run(fresh):
        experiment = start("paper", fresh)
        experiment.compare(METHODS, Holdout(1))
        experiment.conclude(claims.Finding("claim", "evidence", claims.HOLDS))
        experiment.finish()

    run(False)
    (path := paths.RESULTS / "demo.machine.csv").write_text("Processor\nanother\n")
    run(False)
    assert "another" in path.read_text()
    run(True)
    assert "another" not in path.read_text()


def test_stored_times_keep_their_machine(start):
    def run(fresh):
        experiment = start("paper", fresh)
        experiment.compare(METHODS, Holdout(1), timed=True)
        experiment.machine()
        experiment.finish()

    run(False)
    (path := paths.RESULTS / "demo.machine.csv").write_text("Processor\nanother\n")
    run(False)
    assert "another" in path.read_text()
    run(True)
    assert "another" not in path.read_text()
