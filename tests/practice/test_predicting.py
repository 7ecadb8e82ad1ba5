"""Predictions that fit the job, and what ``miml evaluate`` says of them."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from miml import KernelELMCV, MIMLPool, datasets, load_model
from miml.cli import main
from miml.io.dataset import subset
from miml.practice.model import Model

CASES = Path(__file__).parents[1] / "io" / "cases"
SLIDES = "slides.csv --labels slides_labels.csv --unlisted unknown"
QUICK = "--learner KernelELMCV --folds 0 --out m"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command among copies of the tables, and returns what it printed."""
    shutil.copytree(CASES / "tables", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(command.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_exclusive_classes_get_one_each(run):
    printed = run(f"fit {SLIDES} --learner KernelELMCV --out m")
    assert "accuracy" in printed.err.splitlines()[-1]
    found = table(run("predict m slides.csv --out -"))
    assert_array_equal(found.predicted, found[["normal", "tumor"]].idxmax(axis=1))
    assert_allclose(found.normal + found.tumor, 1)
    printed = run(f"evaluate m {SLIDES}")
    assert "ids were seen in training" in printed.err
    assert "predicted  normal  tumor" in printed.out
    run(f"fit {SLIDES} {QUICK} --not-exclusive")
    assert not load_model("m").has_classes


def test_rules_and_the_long_form(run):
    run(f"fit {SLIDES} {QUICK}")
    wide = table(run("predict m slides.csv --out -")).set_index("slide")[["normal", "tumor"]]
    for rule, expected in [
        ("", wide.eq(wide.max(axis=1), axis=0)),
        ("--top-k 5", wide > -1),
        ("--threshold 0.49", wide >= 0.49),
    ]:
        lines = table(run(f"predict m slides.csv --out - --long {rule}"))
        found = lines.pivot(index="slide", columns="label", values="score").reindex_like(wide)
        assert_allclose(found, wide.where(expected))
    assert "needs held-out predictions" in run("predict m slides.csv --out - --precision .9", 1).err
    assert "--threshold must be" in run("predict m slides.csv --out - --threshold 80", 1).err


def test_instances_keep_the_files_order(run):
    run(f"fit {SLIDES} {QUICK}")
    rows = pd.read_csv("slides.csv").sample(frac=1, random_state=0)
    rows.to_csv("shuffled.csv", index=False)
    found = table(run("predict m shuffled.csv --out p.csv --instances -"))
    assert_array_equal(found.slide, rows.slide)
    assert_array_equal(found.instance, rows.groupby("slide").cumcount() + 1)
    in_order = table(run("predict m slides.csv --out p.csv --instances -"))
    assert_allclose(found.tumor, in_order.tumor[rows.index], atol=1e-6)


def test_settings_reach_the_learner(run):
    run(f"fit {SLIDES} {QUICK} --set threshold=hamming --set at_least_one=false")
    assert load_model("m").learner.get_params().items() >= {
        ("threshold", "hamming"),
        ("at_least_one", False),
    }
    assert "Did you mean threshold?" in run(f"fit {SLIDES} {QUICK} --set treshold=f1", 1).err


def test_an_index_stays_the_id(run):
    run(f"fit index_train.csv {QUICK}")
    assert table(run("predict m index_new.csv --out -")).iloc[:, 0].tolist() == [0, 1]


def test_a_wide_sparse_file_gives_a_model(run):
    run(f"fit {CASES / 'libsvm/wide.svm'} --folds 0 --out m")
    assert len(table(run(f"evaluate m {CASES / 'libsvm/wide.svm'} --out -"))) > 5


def test_positives_alone_are_a_choice(run):
    Path("tumours.csv").write_text("slide,label\ns1,tumor\ns3,tumor\ns5,tumor\n")
    assert "--unlisted to absent" in run(f"fit slides.csv --labels tumours.csv {QUICK}", 1).err
    assert (
        "(0 unlabelled)"
        in run(f"fit slides.csv --labels tumours.csv {QUICK} --unlisted absent").err
    )


def test_labels_are_matched_by_name_and_a_list_leaves_the_others_absent():
    rows = pd.DataFrame({"x": np.arange(12) / 7, "tags": ["a|b", "b", "c"] * 4})
    model = Model(KernelELMCV()).fit(datasets.read(rows))
    with pytest.warns(UserWarning, match="does not know 'z'"):
        listed = model.evaluate(pd.DataFrame({"x": [0.1, 0.2], "tags": ["B|z", "c"]}))
    assert listed.by_label.positives[:, "F1"].to_dict() == {"a": 0, "b": 1, "c": 1}
    with pytest.warns(UserWarning, match="12 of the 12 examples equal some"):
        model.evaluate(rows)
    flagged = model.read_labelled(pd.DataFrame({"x": [0.1, 0.2], "c": [1, 0]}), label_columns="c")
    assert model.evaluate(flagged, top_k=3).overall.value["precision"] == 0.5


def test_the_vocabulary_comes_from_the_training_rows_alone():
    texts = ["red fox", "red hen", "blue sea", "blue sky", "red ant", "unseen words"]
    rows = pd.DataFrame({"id": list("aabbcd"), "text": texts, "tags": list("xxyyxy")})
    data = datasets.read(rows, text_column="text")
    model = Model(MIMLPool()).fit(subset(data, np.arange(3)))
    assert model.feature_names == ["ant", "blue", "fox", "hen", "red", "sea", "sky"]
    (bag,) = model.prepare(pd.DataFrame({"id": ["n", "n"], "text": ["Red red cow", "sky"]}))
    assert bag.toarray().tolist() == [[0, 0, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0, 1]]


def test_stored_bags_reach_the_learner_uncopied():
    data = datasets.make_bags(20, random_state=0)
    data.X = [bag.astype(np.float32) for bag in data.X]
    prepared = Model(MIMLPool()).fit(data).prepare(data)
    assert all(ours is given for ours, given in zip(prepared, data.X, strict=True))


def test_evaluation_finds_the_labels_as_training_did(run):
    rows = pd.DataFrame({"x": np.arange(30) % 3 + np.arange(30) / 99, "label": np.arange(30) % 3})
    rows.assign(note="-").to_csv("all.csv", index=False)
    rows.query("label > 0").to_csv("some.csv", index=False)
    Path("names").write_text("cat\ndog\nowl")
    run(f"fit all.csv {QUICK} --label-names names --ignore-columns note")
    scores = table(run("evaluate m some.csv --out -")).query("metric == 'recall'")
    assert scores.set_index("label").positives.to_dict() == {"cat": 0, "dog": 10, "owl": 10}


@pytest.mark.parametrize(("last", "has_classes"), [("rare", True), ("a|rare", False)])
def test_rare_labels_still_decide_whether_labels_are_exclusive(run, last, has_classes):
    tags = ["a", "b"] * 5 + [last]
    pd.DataFrame({"x": np.arange(11) / 7, "tags": tags}).to_csv("t.csv", index=False)
    run(f"fit t.csv {QUICK} --min-label-count 2")
    assert load_model("m").has_classes == has_classes


def test_one_group_proves_nothing_and_longer_vectors_are_refused():
    rows = pd.DataFrame({"v": [[i % 2, i / 50] for i in range(20)], "tags": ["a", "b"] * 10})
    model = Model(KernelELMCV()).fit(datasets.read(rows, feature_columns="*"))
    new = rows.assign(v=[[i % 2, 0.01] for i in range(20)], patient="p")
    assert "is of use" in model.evaluate(new).verdict
    assert "not shown" in model.evaluate(model.read_labelled(new, group_column="patient")).verdict
    with pytest.raises(ValueError, match="longer than they were"):
        model.predict(pd.DataFrame({"v": [[0, 0.1, 5]]}))
