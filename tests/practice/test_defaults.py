"""Under its defaults miml gives the right answer, or asks. cases/ has a file of each kind."""

import io
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score

from miml import AutoMIML, KernelELMCV, MLkNN, datasets, fit_model, load_model, metrics, save_model
from miml.cli import main
from miml.io.dataset import subset
from miml.practice.model import Model

QUICK = "--learner KernelELMCV --folds 0 --out m"
SENTENCES = "sentences.csv --labels topics.csv --text-column sentence"
NEW_SENTENCES = "new_sentences.csv --labels new_topics.csv"


@pytest.fixture(autouse=True)
def among_the_cases(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("cases"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def overall(printed):
    return table(printed).query("label == '(all)'").set_index("metric")


def sentences(prefix=""):
    files = f"{prefix}sentences.csv", f"{prefix}topics.csv"
    return datasets.read(*files, text_column="sentence", unlisted="absent")


@pytest.mark.parametrize(
    ("data", "question", "answer"),
    [
        (SENTENCES, "--unlisted absent if they have no label", "--unlisted absent"),
        ("blank_tags.csv", "--unlisted unknown if their labels", "--unlisted unknown"),
        ("ticks.csv --labels ticks_labels.csv", "'wren', 'crow' is never", "--unlisted absent"),
        ("patients.csv", "'patient' look like a group", "--group-column patient"),
        ("patient_numbers.csv", "'patient' look like a group", "--group-column patient"),
        ("counter.csv", "'sample_id' numbers the examples", "--id-column sample_id"),
        ("dates.csv", "'date' numbers the examples", "--ignore-columns date"),
        ("dates.csv", "--feature-columns; '*'", "--feature-columns '*'"),
        ("comma_in_class.csv", "could be one label or several", "--label-separator '|'"),
    ],
)
def test_what_is_ambiguous_is_asked_and_the_answer_works(run, data, question, answer):
    assert question in run(f"fit {data} {QUICK}", 1).err
    run(f"fit {data} {answer} --folds 0 --out m")


def test_only_a_fit_asks_what_unlisted_examples_mean():
    data = datasets.read("blank_tags.csv")
    assert np.isnan(data.Y).any()
    with pytest.raises(ValueError, match="`unlisted='absent'`"):
        fit_model(data)
    model = fit_model(data, MLkNN(), n_folds=0, unlisted="absent")
    assert not model.predict(data).any(axis=1).all()
    with pytest.warns(UserWarning, match="seen in training"):
        assert model.evaluate(data).n_examples == 120


@pytest.mark.parametrize(
    "cells", [["a", "b", "-", ""], ["1", "0", "1", ""], ["a", "b", "a|b", "b"]]
)
def test_a_file_that_can_say_no_label_is_not_asked(cells):
    frame = pd.DataFrame({"x": np.sin(np.arange(24)), "label": cells * 6})
    assert fit_model(datasets.read(frame), MLkNN(), n_folds=0).predict(frame).shape[0] == 24


def test_evaluate_uses_the_answer_and_counts_what_it_leaves_out(run):
    n_listed = pd.read_csv("new_topics.csv").document.nunique()
    run(f"fit {SENTENCES} --unlisted unknown --folds 0 --out m")
    printed = run(f"evaluate m {NEW_SENTENCES} --out -")
    assert f"{600 - n_listed} bags are not scored" in printed.err
    assert overall(printed).left_out["F1"] == 600 - n_listed
    run(f"fit {SENTENCES} --unlisted absent --folds 0 --out m")
    left_out = overall(run(f"evaluate m {NEW_SENTENCES} --out -")).left_out
    assert left_out["F1"] == 0
    assert left_out["average precision"] >= 600 - n_listed


def test_one_more_document_makes_no_jump():
    data, new = sentences(), sentences("new_")
    fits = (Model(AutoMIML()).fit(subset(data, np.arange(n))) for n in (489, 490))
    before, after = (model.predict_proba(new) for model in fits)
    assert metrics.auc(new.Y, after) == pytest.approx(metrics.auc(new.Y, before), abs=0.005)
    assert after.mean() == pytest.approx(new.Y.mean(), abs=0.03)


def test_the_precision_holds_on_new_documents():
    new = sentences("new_")
    assert new.Y[fit_model(sentences()).predict(new, precision=0.8) == 1].mean() >= 0.8


def test_dropped_classes_stay_in_the_estimate(run):
    run("fit rare_classes.csv --min-label-count 10 --learner KernelELMCV --out m")
    model, truth = load_model("m"), pd.read_csv("rare_classes.csv").label
    assert model.estimate["accuracy"]["left_out"] == 0
    predicted = table(run("predict m rare_classes.csv --out -")).predicted.fillna("other")
    assert "other" in set(predicted)
    accuracy = (predicted == truth.where(truth.isin(model.label_names), "other")).mean()
    assert model.estimate["accuracy"]["value"] <= accuracy + 0.02
    printed = run("evaluate m rare_classes.csv --out -")
    assert overall(printed).value["accuracy"] == pytest.approx(accuracy)
    assert f"The {(~truth.isin(model.label_names)).sum()} examples that have it are" in printed.err


@pytest.mark.parametrize("file", ["twice.csv", "fifth_twice.csv"])
@pytest.mark.parametrize("learner", [KernelELMCV(), MLkNN(1)], ids=repr)
def test_duplicates_with_random_labels_are_of_no_use(file, learner):
    assert "not shown to be of use" in fit_model(datasets.read(file), learner).verdict


def test_training_examples_are_found_under_new_ids(run):
    run(f"fit twice.csv {QUICK}")
    printed = run("evaluate m twice_new_ids.csv")
    assert "no fair test: 300 of the 300 examples equal some that were seen" in printed.out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[0, 1], ["low", "high"]])
def test_natural_repeats_are_learnt_and_are_no_overlap(values):
    bits = np.random.RandomState(0).randint(2, size=(400, 3))
    frame = pd.DataFrame(np.array(values)[bits], columns=list("abc")).assign(label=bits.sum(1) % 2)
    model = fit_model(datasets.read(frame[:200]), n_folds=2)
    assert model.estimate["accuracy"]["value"] == 1
    assert model.evaluate(frame[200:]).overall.value["accuracy"] == 1


def test_a_saved_model_hides_ids_and_groups_but_still_knows_them(run):
    printed = run(f"fit patients.csv --group-column patient {QUICK}")
    assert "m contains training examples" in printed.err
    with zipfile.ZipFile("m") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"s17_3" not in content
    assert b"P017" not in content
    save_model(load_model("m"), "again")
    frame = pd.read_csv("patients.csv").assign(f0=0.5)
    with pytest.warns(UserWarning, match="300 of the 300 ids"):
        load_model("again").evaluate(frame)
    with pytest.warns(UserWarning, match="60 groups"):
        load_model("again").evaluate(frame.assign(id="new" + frame.id))
    assert "contains" not in run("fit case.csv --learner RELM --folds 0 --out m").err


@pytest.mark.parametrize("as_classes", [False, True])
def test_a_rare_label_that_is_found_is_of_use(as_classes):
    rng = np.random.RandomState(0)
    y = rng.random(1400) < 0.05
    X = rng.normal(size=(1400, 4)) + 1.2 * y[:, None]
    data = datasets.Dataset(X, np.c_[~y, y] if as_classes else y[:, None])
    model = fit_model(subset(data, np.arange(600)), KernelELMCV())
    assert model.verdict.startswith("The model is of use: its balanced accuracy")
    new = subset(data, np.arange(600, 1400))
    scores = model.evaluate(new).overall.loc["balanced accuracy"]
    expected = balanced_accuracy_score(y[600:], model.predict(new)[:, -1])
    assert (scores.value, scores.baseline) == pytest.approx((expected, 0.5))


def test_the_encoding_is_remembered_and_unknown_words_get_no_class(run):
    run(f"fit cp1251.csv --text-column text --encoding cp1251 {QUICK}")
    assert overall(run("evaluate m cp1251_new.csv --out -")).value["accuracy"] == 1
    assert "No text has a word" in run("predict m unknown_words.csv --out -", 1).err
    Path("mixed.csv").write_bytes(Path("cp1251_new.csv").read_bytes() + b"z,the cat,sport\n")
    printed = run("predict m mixed.csv --out -")
    assert "1 of the 101 texts have no word" in printed.err
    assert table(printed).predicted.isna().tolist() == [False] * 100 + [True]
    assert_allclose(table(printed).iloc[-1, 2:].astype(float), load_model("m").frequencies)


def test_the_decimal_mark_is_remembered(run):
    run(f"fit thousands.csv --decimal , {QUICK}")
    assert load_model("m").read("thousands_new.csv").X[0].tolist() == [5162, 3]
    Path("points.csv").write_text("id,price,rooms\na,5162.5,3\n")
    assert "set --decimal to '.'" in run("predict m points.csv --out -", 1).err
    run("predict m points.csv --out - --decimal .")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spelling", ["{}.0", "0{}", "{}.00"])
def test_a_nominal_number_matches_however_it_is_written(spelling):
    model = Model(MLkNN()).fit(datasets.read("codes.csv", nominal_columns="zip"))
    assert_allclose(model.prepare("codes_new.csv")[1:], model.prepare("codes.csv")[1:])
    frame = pd.read_csv("codes.csv")
    respelt = frame.assign(zip=frame.zip.map(spelling.format))
    assert_allclose(model.prepare(respelt), model.prepare(frame))


def test_a_label_in_another_case_is_the_same_label(run):
    run(f"fit case.csv {QUICK}")
    new, old = (overall(run(f"evaluate m {file} --out -")) for file in ("case_new.csv", "case.csv"))
    assert new.value["accuracy"] == old.value["accuracy"] > 0.97


def test_columns_in_another_case_are_found_without_a_search_for_each(monkeypatch):
    from miml.io import sheet

    folded = []
    monkeypatch.setattr(sheet, "fold", lambda name: folded.append(name) or name.lower())
    header = [f"gene{i}" for i in range(3000)]
    assert sheet.find([name.upper() for name in header], header, "") == header
    assert len(folded) <= 3 * len(header)


def test_classes_that_look_like_lists_or_flags(run):
    classes = ["carcinoma, ductal", "carcinoma, lobular", "normal"]
    model = Model(MLkNN()).fit(datasets.read("comma_in_class.csv", label_separator="|"))
    assert model.label_names == classes
    assert datasets.read("letter_classes.csv").label_names == ["F", "N"]
    frame = pd.read_csv("letter_classes.csv")
    assert datasets.read(frame.replace("F", "T")).label_names == ["N", "T"]
    assert datasets.read(frame.replace("F", "Y")).label_names == ["label"]
    model = Model(MLkNN()).fit(datasets.read(frame))
    assert model.read_labelled(frame[frame.label == "N"]).label_names == ["N"]


def test_a_bag_has_every_label_that_its_rows_list():
    data = datasets.read("row_tags.csv", instance_label_column="aspect")
    assert data.label_names == ["food", "price", "staff"]
    assert data.Y[:2].tolist() == [[1, 1, 1], [1, 0, 0]]
    assert [own.tolist() for own in data.instance_labels[:2]] == [[-1, 2], [0, -1]]


def test_groups_may_be_an_array():
    data = datasets.make_rows(60, random_state=0)
    data.groups = np.arange(60) // 3
    assert fit_model(data, MLkNN()).groups == [str(i // 3) for i in range(60)]


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("labels", [[0], [0, 1, 2]])
def test_a_model_of_scikit_learn(labels):
    rows = datasets.make_rows(120, random_state=0)
    data = datasets.Dataset(rows.X, rows.Y[:, labels])
    data.Y[100:] = np.nan
    model = fit_model(data, ExtraTreesClassifier(20, random_state=0))
    assert model.verdict.startswith("The model is of use:")
    assert_allclose(model.predict_proba(data)[:100], data.Y[:100])  # each has a leaf of its own
    assert_allclose(model.predict(data)[:100], data.Y[:100])
    assert model.table(data).shape == (120, 2 + len(labels))
    trees = ["sklearn.tree._tree.Tree"]
    save_model(model, "m", trusted=trees)
    assert_allclose(load_model("m", trusted=trees).predict_proba(data), model.predict_proba(data))
