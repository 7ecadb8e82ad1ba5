import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from miml import KernelELMCV, MLkNN, datasets, fit_model
from miml.learners import LabelFrequency
from miml.practice.estimate import stratified_folds
from miml.practice.labels import common_labels
from miml.practice.model import Model
from miml.practice.preprocessing import Preparation
from miml_compendium.studies.your_data import cross_validate

NAN = np.nan


def calls(n=40):
    rng = np.random.default_rng(0)
    site = rng.choice(["lake", "town", "wood"], n)
    pitch = rng.normal(size=n)
    labels = np.where(site == "wood", "wren", "jay") + np.where(pitch > 0, "|tit", "")
    return pd.DataFrame({"id": range(n), "site": site, "pitch": pitch, "labels": labels})


def test_preparation_by_hand():
    fitted = Preparation([1]).fit(np.array([[1, 5], [3, 7], [NAN, 7], [2, NAN]]))
    expected = [[2 / 0.5**0.5, 0, 0, 1], [0, 1, 0, 0]]  # value, was missing, is 5, is 7
    assert_allclose(fitted.transform(np.array([[4, 7], [NAN, 9]])), expected)


def test_sparse_preparation_equals_dense():
    X = np.array([[0, 5, 0], [3, 0, 0], [NAN, 7, 1]])
    found = Preparation([1]).fit_transform(sparse.csr_array(X))
    assert_allclose(found.toarray(), Preparation([1], False).fit_transform(X))


def test_features_and_categories_are_matched_by_name():
    frame = calls()
    model = Model(KernelELMCV()).fit(datasets.read(frame))
    woods = frame.site == "wood"  # alone in its file, so it gets another code there
    found = model.predict_proba(frame[woods][["pitch", "site"]].assign(note="x"))
    assert_allclose(found, model.predict_proba(frame)[woods])
    assert set(model.table(frame[woods]).predicted) == {"wren", "tit|wren"}
    with pytest.raises(ValueError, match="no column 'pitch'"):
        model.predict(frame.drop(columns="pitch"))
    with pytest.raises(ValueError, match="'pitch' held numbers in training, but now 'high'"):
        model.predict(frame.assign(pitch="high"))
    with pytest.warns(UserWarning, match="not seen in training, read as missing: 'moor'"):
        model.predict(frame.assign(site="moor"))
    with pytest.raises(ValueError, match="one row to an id, but '7' has 40"):
        model.predict(frame.assign(id=7))


@pytest.mark.filterwarnings("error")
def test_features_unlike_those_of_training_warn():
    frame = calls().assign(pitch=np.linspace(1000, 8000, 40))
    model = Model(MLkNN()).fit(datasets.read(frame))
    for odd, message in [
        (frame.assign(pitch=frame.pitch / 1000), "'pitch' runs from 1 to 8, but from 1000 to 8000"),
        (frame[:1].assign(pitch=1e6), "check its units"),
        (frame.assign(pitch=NAN), "'pitch' is empty throughout"),
    ]:
        with pytest.warns(UserWarning, match=message):
            model.predict(odd)
    for pitch in (9000, NAN):  # one example may well be new, or have a gap
        model.predict(frame[:1].assign(pitch=pitch))
    model.predict(frame.assign(pitch=frame.pitch * 2))


def test_a_model_of_bags_takes_single_rows_but_needs_their_ids():
    frame = calls().rename(columns={"id": "clip"})
    model = Model(KernelELMCV()).fit(
        datasets.read(frame.assign(clip=frame.labels), id_column="clip")
    )
    assert model.predict(frame).shape == (40, 3)
    with pytest.raises(ValueError, match=r"no column 'clip'.*`id_column`"):
        model.predict(frame.drop(columns="clip"))


def test_rare_labels_can_be_left_out():
    data = datasets.Dataset(np.eye(3), [[1, 1, 0], [1, NAN, 0], [0, 0, 0]])
    assert common_labels(data, 2).label_names == ["label_1"]
    with pytest.raises(ValueError, match="has only 2"):
        common_labels(data, 3)


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    frequencies = [0.02, 0.03, 0.1, 0.2, 0.3, 0.5]
    Y = (rng.random((300, 6)) < frequencies).astype(float)
    Y[:20] = NAN
    folds = stratified_folds(Y, 5, None, seed)
    assert_array_equal(folds < 0, np.arange(300) < 20)
    counts = np.array([Y[folds == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts, axis=0).max() <= 2
    groups = rng.integers(0, 40, 300)
    folds = stratified_folds(Y, 5, list(map(str, groups)), seed)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert set(folds) == set(range(5))


def test_a_held_out_row_reaches_neither_the_scaling_nor_the_fit():
    data = datasets.make_rows(60, random_state=0)
    folds = stratified_folds(data.Y, 3, None, 0)
    learners = {"k": MLkNN(3), "f": LabelFrequency()}
    before = cross_validate(learners, data, folds, 1).scores
    changed, *others = np.flatnonzero(folds == 0)
    data.X[changed, 0] = 1e6
    data.Y[changed] = 1
    after = cross_validate(learners, data, folds, 1).scores
    for name in learners:
        assert_array_equal(after[name][others], before[name][others])
        assert not np.array_equal(after[name], before[name])


def test_features_without_names_must_match_in_number():
    model = Model(MLkNN()).fit(datasets.make_rows(20, n_features=4, random_state=0))
    for data in (np.ones((2, 9)), datasets.make_rows(5, n_features=9)):
        with pytest.raises(ValueError, match=r"takes 4 features, but .* has 9"):
            model.predict(data)


def test_labels_that_are_only_ever_ticked_are_refused():
    with pytest.raises(ValueError, match="write 0 where a label is absent"):
        fit_model(datasets.Dataset(np.eye(2), [[1, NAN], [NAN, 1]]))
