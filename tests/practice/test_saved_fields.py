"""The fields of the saved classes are the file format.

If a test here fails, a file that users have may no longer open. Raise ``saving.FORMAT``, add the
step to ``migrations``, and only then write the new fields into saved_fields.json.
"""

import json
import zipfile
from collections import defaultdict
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils import get_tags

from miml import AutoMIML, datasets, fit_model, load_model, save_model
from miml.learners import ESTIMATORS, MedoidEmbedding, MLkNN, SearchCV, calibration
from miml.learners.baselines.linear import KernelRidge
from miml.learners.baselines.trees import TunedTrees
from miml.practice.saving import SAVED_CLASSES

PINNED = json.loads(Path(__file__).with_name("saved_fields.json").read_text())
OLD_FILES = sorted(Path(__file__).parents[1].rglob("*.miml"))
BAGS, ROWS = datasets.make_bags(24, random_state=0), datasets.make_rows(24, random_state=0)


def saved_fields(models, folder):
    """The attributes that the files of these models hold, by class."""
    found = defaultdict(set)

    def note(node):
        if node.get("__loader__") == "ObjectNode" and node["__module__"].startswith("miml."):
            found[node["__class__"]] |= set(node["content"]["content"])
        return node

    for model in models:
        save_model(model, folder / "m")
        with zipfile.ZipFile(folder / "m") as archive:
            json.loads(archive.read("schema.json"), object_hook=note)
    return found


def fitted_models():
    for kind in [*ESTIMATORS.values(), KernelRidge, TunedTrees]:
        model = kind(MLkNN(), {"n_neighbors": [3]}) if kind is SearchCV else kind()
        units = getattr(kind, "_takes", ["bags" if kind is MedoidEmbedding else "rows"])
        tags = get_tags(model).classifier_tags
        for data in [BAGS if unit == "bags" else ROWS for unit in units]:
            yield model.fit(data.X, data.Y if not tags or tags.multi_label else data.Y[:, 0])
    yield ESTIMATORS["MIMLSVM"](max_exact=12).fit(BAGS.X, BAGS.Y)
    yield fit_model(ROWS, AutoMIML(), n_folds=2)


def present_fields(folder):
    found = {name: sorted(own) for name, own in saved_fields(fitted_models(), folder).items()}
    for name, kind in SAVED_CLASSES.items():
        if is_dataclass(kind) and not hasattr(kind, "fit"):
            found[name] = [each.name for each in fields(kind)]
        elif issubclass(kind, tuple):  # which is stored by position
            found[name] = list(kind._fields)
    return {name: " ".join(found[name]) for name in SAVED_CLASSES}


def test_each_saved_class_has_its_pinned_fields(tmp_path):
    assert present_fields(tmp_path) == PINNED


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: path.name)
def test_an_old_file_is_migrated_to_those_fields(path, tmp_path):
    for name, own in saved_fields([load_model(path)], tmp_path).items():
        assert own - UNUSED.get(name, set()) <= set(PINNED[name].split()), name


UNUSED = {"MLkNN": {"centre_"}}  # which the first files have, and nothing reads


def test_a_saved_link_keeps_its_knots():
    knots = [-0.5, -0.1, 0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.5]
    assert calibration.log_odds(np.array(knots), np.arange(13)) == pytest.approx(range(13))
