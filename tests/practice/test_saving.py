import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import miml
from miml import datasets, learners, load_model, save_model

STORED = Path(__file__).parent / "format_1"
BAGS, ROWS = datasets.make_bags(24, random_state=0), datasets.make_rows(24, random_state=0)
ON_BAGS = {
    "KernelELMCV_bags": miml.KernelELMCV(),
    "KernelELMCV_streamed": miml.KernelELMCV(max_exact=20),
    "MIMLELM": miml.MIMLELM(4, n_hidden=9, n_estimators=2, random_state=0),
    "MIMLSVM": miml.MIMLSVM(random_state=0),
    "MIMLSVM_sampled": miml.MIMLSVM(max_exact=12, random_state=0),
    "MIMLSVMPlus": miml.MIMLSVMPlus(),
    "MIMLkNN": miml.MIMLkNN(),
    "MIMLRBF": miml.MIMLRBF(random_state=0),
    "embedded": make_pipeline(miml.MedoidEmbedding(4, random_state=0), learners.KELM()),
}
ON_ROWS = {
    "KernelELMCV_rows": miml.KernelELMCV(),
    "SSMLTSVM": miml.SSMLTSVM(kernel="rbf"),
    "MLSTSVM": miml.MLSTSVM(),
    "RankSVM": miml.RankSVM(),
    "BPMLL": miml.BPMLL(random_state=0),
    "MLkNN": miml.MLkNN(),
    "LabelFrequency": learners.LabelFrequency(),
    "search": learners.SearchCV(miml.MLTSVM(), {"c_ridge": [1, 9]}, random_state=0),
    "rows_as_bags": make_pipeline(learners.RowsToBags(), miml.MIMLkNN()),
    **{
        name: getattr(learners, name)(9, random_state=0)
        for name in ("ELM", "RELM", "MCVELM", "DropELM", "GEELM")
    },
}
MODELS = ON_BAGS | ON_ROWS


def data_for(name):
    return BAGS if name in ON_BAGS else ROWS


@pytest.mark.parametrize("name", MODELS)
def test_pipelines_and_other_settings_survive_saving(tmp_path, name):
    data = data_for(name)
    save_model(model := MODELS[name].fit(data.X, data.Y), tmp_path / "m")
    assert_array_equal(
        load_model(tmp_path / "m").decision_function(data.X), model.decision_function(data.X)
    )


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("name", MODELS)
def test_files_of_format_1_still_give_their_scores(name):
    """These files stand for users' models. Never write them again: migrate on loading instead."""
    expected = json.loads((STORED / "scores.json").read_text())[name]
    found = load_model(STORED / f"{name}.miml").decision_function(data_for(name).X[:2])
    assert_allclose(found, expected, atol=1e-6)


def test_a_model_of_miml_fit_in_format_1():
    model, expected = load_model(STORED / "calls.miml"), pd.read_csv(STORED / "predictions.csv")
    found = model.table(STORED / "calls.csv")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-6)
    assert len(model.instance_scores(STORED / "calls.csv")) == len(expected)


def test_scikit_learns_own_steps_and_explained_models_are_saved(tmp_path):
    model = make_pipeline(MinMaxScaler(), miml.MLkNN()).fit(
        pd.DataFrame(ROWS.X).add_prefix("x"), ROWS.Y
    )
    save_model(model, tmp_path / "m")
    assert list(load_model(tmp_path / "m").feature_names_in_) == [f"x{i}" for i in range(10)]
    scores = (model := miml.KernelELMCV().fit(BAGS.X, BAGS.Y)).instance_scores(BAGS.X)
    save_model(model, tmp_path / "m")
    assert_array_equal(load_model(tmp_path / "m").instance_scores(BAGS.X)[3], scores[3])


def test_code_in_a_file_is_refused(tmp_path):
    model = make_pipeline(FunctionTransformer(os.getcwd), miml.MLkNN())
    with pytest.raises(ValueError, match=r"holds \w+\.getcwd"):
        save_model(model, tmp_path / "m")
    save_model(model, tmp_path / "m", trusted=[f"{os.name}.getcwd"])
    with pytest.raises(ValueError, match=r"holds \w+\.getcwd"):
        load_model(tmp_path / "m")


def archive(path, **members):
    with zipfile.ZipFile(path, "w") as file:
        for name, text in members.items():
            file.writestr(f"{name}.json", text)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda p: p.write_bytes((STORED / "MLkNN.miml").read_bytes()[:900]), "cut short"),
        (lambda p: p.write_bytes(pickle.dumps(np.eye(2))), "it is a pickle"),
        (lambda p: p.touch(), "it is empty"),
        (lambda p: archive(p, other="{}"), "not a miml model"),
        (lambda p: archive(p, miml='{"format": 99}'), "format 99; this miml reads up to 2"),
        (lambda p: archive(p, miml='{"format": 1}'), "damaged"),
    ],
)
def test_bad_files_get_a_clear_error(tmp_path, write, message):
    write(tmp_path / "m")
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path / "m")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError("disk full")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="disk full"):
        save_model(miml.MLkNN(), tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
