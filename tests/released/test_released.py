"""What release adbae7b wrote, and programs written against it, still work.

That release wrote the files in adbae7b/, from generated data. They stand for users' files: never
write them again. Its first models and store are in ../practice/format_1 and ../study.
"""

import inspect
import json
import shutil
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

import miml
from miml import datasets, learners, load_model, metrics, study

FILES = Path(__file__).with_name("adbae7b")
SCORES = json.loads((FILES / "scores.json").read_text())
BAGS, ROWS = datasets.make_bags(24, random_state=0), datasets.make_rows(24, random_state=0)

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")


def test_a_saved_twin_svm():
    model = load_model(FILES / "TwinSVM.miml")
    assert type(model) is learners.TwinSVM
    assert_allclose(model.decision_function(ROWS.X[:2]), SCORES["TwinSVM"], atol=1e-6)


def test_a_saved_model_that_has_given_instance_scores():
    model = load_model(FILES / "explained.miml")
    scores = model.decision_function(BAGS.X[:2])
    assert_allclose(scores, SCORES["explained"], atol=1e-6)
    assert_array_equal(scores[:, 0], scores[:, -1])  # those two labels were identical
    by_instance = np.concatenate(model.instance_scores(BAGS.X[:2]))
    assert_allclose(by_instance, SCORES["instance_scores"], atol=1e-6)


def test_a_saved_search_that_holds_a_scorer():
    search = load_model(FILES / "search_with_scorer.miml")
    assert_allclose(search.decision_function(ROWS.X[:2]), SCORES["search_with_scorer"], atol=1e-6)
    assert search.score(ROWS.X, ROWS.Y) == pytest.approx(SCORES["search_score"])


def test_the_rows_of_a_store_keep_their_keys(tmp_path):
    store = Path(shutil.copy(FILES / "store.csv", tmp_path))
    search = GridSearchCV(
        miml.MIMLkNN(), {"n_neighbors": [3, 5]}, scoring=metrics.scorer("coverage"), cv=2
    )
    methods = {
        "svm": miml.MIMLSVM(),
        "elm": miml.MIMLELM(learner=learners.KELM()),
        "auto": miml.KernelELMCV(),
        "search": search,
    }
    data = datasets.make_bags(40, random_state=0)
    rows = study.compare(methods, data, study.Holdout(2), store=store, n_jobs=1, progress=False)
    assert rows.average_precision.count() == 8
    assert store.read_text() == (FILES / "store.csv").read_text()  # nothing was computed


def test_every_released_name_is_there_with_its_parameters_in_order():
    """Those that the API reference of 082622b shows."""
    names = json.loads((FILES.with_name("082622b") / "names.json").read_text())
    for name, parameters in names.items():
        found, released = resolve_name(name), parameters.split()
        if released:
            present = inspect.signature(found).parameters
            by_position = [key for key, each in present.items() if each.kind != each.KEYWORD_ONLY]
            assert set(released) <= set(present), name
            assert by_position[: len(released)] == released[: len(by_position)], name
