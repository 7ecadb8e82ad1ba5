"""An edit to a user's estimator gives new rows, and nothing else does."""

import sys
from importlib import import_module

import pytest
from scipy.sparse import eye_array
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer

from miml import datasets, study
from miml.study import identity
from miml.study.identity import describe
from miml.study.store import Store

WITH_OPTIONS = """
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
OPTIONS = {"alpha": 1.0}
class Mine(BaseEstimator):
    def fit(self, X, Y):
        OPTIONS.setdefault("fit_intercept", True)
        self.ridge_ = Ridge(**OPTIONS).fit(X, Y)
        return self
    def predict(self, X):
        return self.ridge_.predict(X)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write some modules, and import the one called ``mine`` anew."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text)
            monkeypatch.delitem(sys.modules, name, raising=False)
        return import_module("mine")

    return load


@pytest.fixture
def run(tmp_path):
    """The score of an estimator, and the number of rows in the store afterwards."""
    data = datasets.make_rows(60, random_state=0)
    store = tmp_path / "rows.csv"

    def run(estimator, n_jobs=1):
        options = {"store": store, "n_jobs": n_jobs, "progress": False}
        rows = study.compare({"mine": estimator}, data, study.Holdout(2), **options)
        return rows.ranking_loss.mean(), len(Store(store).rows)

    return run


def test_options_edited_in_the_file_give_new_scores(load, run):
    first = run(load(mine=WITH_OPTIONS).Mine())
    assert run(load(mine=WITH_OPTIONS).Mine()) == first
    score, n_rows = run(load(mine=WITH_OPTIONS.replace("1.0", "1e9")).Mine())
    assert score > first[0]
    assert n_rows == 4


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_options_edited_in_memory_give_new_scores(load, run, n_jobs):
    mine = load(mine=WITH_OPTIONS)
    first = run(mine.Mine(), n_jobs)
    assert run(mine.Mine(), n_jobs) == first  # the fit's own setdefault is no edit
    mine.OPTIONS["alpha"] = 1e9
    score, n_rows = run(mine.Mine(), n_jobs)
    assert score > first[0]
    assert n_rows == 4


def test_an_edited_file_that_is_not_loaded_again_stores_nothing_under_the_new_code(
    load, run, tmp_path
):
    mine = load(mine=WITH_OPTIONS)
    edited = WITH_OPTIONS.replace("return self.ridge_", "return -self.ridge_")
    (tmp_path / "mine.py").write_text(edited)
    by_old_code, _ = run(mine.Mine())
    by_new_code, _ = run(load(mine=edited).Mine())
    assert by_old_code + by_new_code == pytest.approx(1)


def test_two_lambdas_on_one_line_differ():
    double, triple = (lambda x: 2 * x), (lambda x: 3 * x)
    assert describe(FunctionTransformer(double)) != describe(FunctionTransformer(triple))


SCRIPT = """
import dataclasses, functools, logging, helpers
from numpy import float64 as Kind
from sklearn.linear_model import Ridge
RATE, CALLS, LOG = 1, [], logging.getLogger()
@dataclasses.dataclass
class Settings:
    depth: int
SETTINGS = Settings(7)
@functools.cache
def power(x):
    return x**3 * OPTIONS["a"]
OPTIONS = {"a": 2, "itself": power}
def scaled(method):
    @functools.wraps(method)
    def wrapper(self):
        return 8 * method(self)
    return wrapper
class Mine:
    base = Ridge(0)
    @property
    def size(self):
        return 5
    @scaled
    def fit(self):
        CALLS.append(self)
        LOG.debug("fitting")
        return Kind(RATE * SETTINGS.depth * power(self.size) * helpers.nine())
"""


@pytest.mark.parametrize("old", [*"01235789", "float64"])
def test_an_edit_to_what_a_class_uses_changes_its_identity(load, old):
    def edited(new):
        helpers = "def nine():\n    return 9"
        return load(mine=SCRIPT.replace(old, new), helpers=helpers.replace(old, new)).Mine

    kind = edited(old)
    before = describe(kind)
    with identity.fitting():
        kind().fit()
    assert describe(kind) == describe(edited(old)) == before
    assert describe(edited("4" if old.isdigit() else "float32")) != before


def test_what_a_library_object_holds_is_part_of_the_identity():
    def holding(thing):
        return describe(type("Mine", (), {"held": [thing]}))

    assert holding(KFold(3)) == holding(KFold(3)) != holding(KFold(10))
    assert holding(eye_array(3)) == holding(eye_array(3)) != holding(2 * eye_array(3))
    frozen = [describe(FrozenEstimator(Ridge().fit([[0], [1]], [0, y]))) for y in (1, 1, 2)]
    assert frozen[0] == frozen[1] != frozen[2]
