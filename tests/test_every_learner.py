"""What every learner promises. These tests find a new one by its line of export."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import get_tags

from miml import datasets, load_model, save_model
from miml.learners import LEARNERS, base
from miml.learners.base import seed_parameters

DATA = {
    "bags": datasets.make_bags(60, noise=1.5, random_state=0),
    "rows": datasets.make_rows(60, random_state=0),
}
CASES = [(name, unit) for name, kind in LEARNERS.items() for unit in kind._takes]
REFIT = """
import pickle, sys
from pathlib import Path
file = Path(sys.argv[1])
cases = pickle.loads(file.read_bytes())
file.write_bytes(pickle.dumps([m.fit(X, Y).decision_function(X) for m, X, Y in cases]))
"""


def example(name, unit):
    """An unfitted, seeded learner, and data that it takes."""
    model = LEARNERS[name]()
    model.set_params(**dict.fromkeys(seed_parameters(model), 0))
    data = DATA[unit]
    is_multi_label = get_tags(model).classifier_tags.multi_label
    return model, data.X, data.Y if is_multi_label else data.Y[:, 0]


@pytest.mark.parametrize(("name", "unit"), CASES)
def test_it_survives_saving(tmp_path, name, unit):
    model, X, Y = example(name, unit)
    save_model(model.fit(X, Y), tmp_path / "m")
    assert_array_equal(load_model(tmp_path / "m").decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("name", [name for name, unit in CASES if unit == "rows"])
def test_it_takes_sparse_rows_with_64_bit_indices(name, monkeypatch):
    monkeypatch.setattr(base, "FASTER_DENSE_CELLS", 0)
    model, X, Y = example(name, "rows")
    narrow = sparse.csr_array(X)
    wide = narrow.copy()
    wide.indices, wide.indptr = narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)
    expected = model.fit(narrow, Y).decision_function(narrow)
    assert_allclose(model.fit(wide, Y).decision_function(wide), expected)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize(("name", "unit"), CASES)
def test_extreme_units_are_refused_or_make_no_difference(name, unit, factor):
    model, X, Y = example(name, unit)
    scaled = [factor * bag for bag in X] if unit == "bags" else factor * X
    if name in ("LabelFrequency", "MIMLPool"):
        found = model.fit(scaled, Y).decision_function(scaled)
        assert_allclose(found, model.fit(X, Y).decision_function(X), atol=1e-5)
    else:
        with pytest.raises(ValueError, match=r"Feature 0 of X reaches .* Rescale it"):
            model.fit(scaled, Y)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names an x86 kernel")
def test_an_old_processors_blas_gives_the_same_scores(tmp_path):
    cases = [example(*case) for case in CASES]
    file = tmp_path / "cases"
    file.write_bytes(pickle.dumps(cases))
    old_processor = os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    subprocess.run([sys.executable, "-c", REFIT, file], env=old_processor, check=True)
    for (model, X, Y), theirs in zip(cases, pickle.loads(file.read_bytes()), strict=True):
        assert_allclose(model.fit(X, Y).decision_function(X), theirs, atol=1e-6, err_msg=str(model))


@pytest.mark.parametrize(("name", "unit"), CASES)
def test_on_one_label_its_calls_are_sound_or_it_refuses(name, unit):
    model, X, Y = example(name, unit)
    truth = 1 * (np.arange(60) % 3 == 0)
    X = [x + 6 * np.std(X[0]) * y for x, y in zip(X, truth, strict=True)]  # an easy task
    Y = truth[:, None] if Y.ndim == 2 else truth
    if model._ranks_labels:
        with pytest.raises(ValueError, match="needs at least two columns"):
            model.fit(X, Y)
    elif name != "LabelFrequency":
        assert (model.fit(X[:45], Y[:45]).predict(X[45:]).ravel() == truth[45:]).mean() > 0.9
