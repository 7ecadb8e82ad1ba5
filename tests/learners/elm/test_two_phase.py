import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from miml import MIMLELM, MIMLSVM, datasets, hausdorff_distances, metrics, study

DATA = datasets.make_bags(90, noise=0.8, random_state=0)
X, Y = DATA.X, DATA.Y


@pytest.fixture(
    params=[
        MIMLELM(n_hidden=100),
        MIMLELM("aic", metric="max", n_hidden=20, C=np.inf, n_estimators=3),
        MIMLSVM(),
        MIMLSVM("aic", class_weight="balanced", n_estimators=3),
    ],
    ids=["elm", "paper elm", "svm", "paper svm"],
)
def model(request):
    return clone(request.param).set_params(random_state=0)


def test_learns_repeats_and_pickles(model):
    scores = model.fit(X[:60], Y[:60]).decision_function(X[60:])
    assert metrics.average_precision(Y[60:], scores) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X[60:]), scores)
    with config_context(transform_output="pandas"):
        again = clone(model).fit(X[:60], 2 * Y[:60] - 1)
        assert_array_equal(again.decision_function(X[60:]), scores)
    assert_allclose(model.decision_function(X[60:61]), scores[:1], atol=1e-8)


def test_precomputed_distances_give_the_same_scores(model):
    D = hausdorff_distances(X, kind=model.metric)
    partial = Y.copy()
    partial[::7] = np.nan
    options = {"cv": KFold(3), "scoring": metrics.scorer("coverage"), "error_score": "raise"}
    direct = cross_val_score(model, X, partial, **options)
    assert_allclose(
        cross_val_score(model.set_params(metric="precomputed"), D, partial, **options), direct
    )


def test_unlabelled_bags_are_left_out(model):
    hidden = np.where(np.arange(90)[:, None] < 60, Y, np.nan)
    expected = clone(model).fit(X[:60], Y[:60]).decision_function(X)
    assert_array_equal(model.fit(X, hidden).decision_function(X), expected)


def test_constant_labels_duplicates_and_single_instances(model):
    bags = [bag[:1] for bag in X[:20]] * 3
    labels = np.c_[np.tile(Y[:20], (3, 1)), np.zeros((60, 9)), np.ones(60)]
    scores = model.fit(bags, labels).decision_function(bags)
    assert np.isfinite(scores).all()
    assert (scores[:, 4:13] == scores[:, [4]]).all()
    assert (model.predict(bags)[:, -2:] == [0, 1]).all()


@pytest.mark.parametrize("n", [1, 2, 3, 5, 6])
def test_tiny_and_identical_training_sets(model, n):
    assert np.isfinite(model.fit(X[:n], Y[:n]).decision_function(X)).all()
    assert np.isfinite(model.fit(X[:1] * n, Y[:n]).decision_function(X)).all()


def test_a_vector_of_classes(model):
    y = np.where(Y[:, 0], "yes", "no")
    assert model.fit(X, y).score(X, y) > 0.85
    assert model.decision_function(X).shape == (90,)


def test_frames_with_other_columns_are_refused(model):
    frames = [pd.DataFrame(bag, columns=[*"abcdefgh"]) for bag in X]
    with pytest.raises(ValueError, match="Bag 1 of X has the columns"):
        model.fit(frames, Y).predict([frames[0], frames[1].iloc[:, ::-1]])


def test_a_last_step_that_gives_probabilities():
    model = MIMLELM(10, learner=KNeighborsClassifier(), random_state=0).fit(X, Y)
    inner = model.ensemble_.estimators_[0].predict(model.embedding_.transform(X))
    assert_array_equal(model.predict(X)[inner.any(axis=1)], inner[inner.any(axis=1)])


def test_bad_data(model):
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="90 examples, but Y has 89"):
        model.fit(X, Y[1:])
    with pytest.raises(ValueError, match="no known entry"):
        model.fit(X, Y * np.nan)
    with pytest.raises(ValueError, match="Bag 0 of X has 2 features, but 8"):
        model.fit(X, Y).predict([np.ones((1, 2))])


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        (MIMLELM, "n_medoids", 91),
        (MIMLELM, "n_hidden", 0),
        (MIMLELM, "C", -1),
        (MIMLELM, "metric", "mean"),
        (MIMLELM, "n_estimators", 1.5),
        (MIMLELM, "weighting", "best"),
        (MIMLELM, "at_least_one", "yes"),
        (MIMLSVM, "gamma", 0),
        (MIMLSVM, "C", np.nan),
        (MIMLSVM, "class_weight", "auto"),
    ],
)
def test_a_bad_parameter_is_named(learner, name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        learner(**{name: value}).fit(X, Y)


def test_mimlsvm_is_a_gaussian_svm_on_the_embedding():
    model = MIMLSVM(random_state=0).fit(X[:60], Y[:60])
    Z = model.embedding_.transform(X)
    expected = SVC(C=model.C, gamma="scale", tol=1e-8).fit(Z[:60], Y[:60, 0]).decision_function(Z)
    assert_allclose(model.decision_function(X)[:, 0], expected, atol=2e-3)


def test_grid_search_with_unknown_labels_needs_an_explicit_splitter():
    partial = np.where(np.random.default_rng(0).random(Y.shape) < 0.2, np.nan, Y)
    pipeline = Pipeline([("elm", MIMLELM(n_hidden=50, random_state=0))])
    search = GridSearchCV(pipeline, {"elm__n_medoids": [1, 15]}, cv=KFold(3))
    search.set_params(scoring=metrics.scorer("average_precision"))
    assert search.fit(X, partial).best_params_ == {"elm__n_medoids": 15}
    with pytest.raises(ValueError, match="NaN"), np.errstate(invalid="ignore"):
        search.set_params(cv=3).fit(X, partial)


@pytest.mark.parametrize(
    ("name", "floor"), [("image", 0.77), ("text", 0.94), ("geobacter", 0.27), ("azotobacter", 0.25)]
)
def test_default_accuracy(benchmark, name, floor):
    options = {"protocol": study.Holdout(2), "n_jobs": 1, "progress": False}
    rows = study.compare({"default": MIMLELM()}, benchmark(name), **options)
    assert rows.average_precision.mean() >= floor


def literal_distances(model):
    """The test bags' and the training bags' raw distances to the medoids, on features in [0, 1]."""
    instances = np.vstack(X[:60])
    bags = [(bag - instances.min(axis=0)) / np.ptp(instances, axis=0) for bag in X]
    Z = hausdorff_distances(bags, kind="max")[:, model.embedding_.medoid_indices_]
    return Z[60:], Z[:60]


def test_the_literal_svm_has_its_gamma_on_the_raw_distances():
    model = MIMLSVM(8, metric="max", scaling="instances", gamma=2, C=3).fit(X[:60], Y[:60])
    test, train = literal_distances(model)
    expected = SVC(C=3, gamma=2, tol=1e-6).fit(train, Y[:60, 0]).decision_function(test)
    assert_allclose(model.decision_function(X[60:])[:, 0], expected, atol=1e-3)


def test_the_literal_elm_has_uniform_weights_on_the_raw_distances():
    model = MIMLELM(8, metric="max", scaling="instances", n_hidden=12, C=np.inf, random_state=0)
    (elm,) = model.fit(X[:60], Y[:60]).ensemble_.estimators_
    W, b = elm.hidden_weights_, elm.hidden_bias_
    assert -1 < W.min() < -0.9 < 0 < b.min() < b.max() < 1
    assert 0.9 < W.max() < 1
    test, train = (1 / (1 + np.exp(-Z @ W - b)) for Z in literal_distances(model))
    expected = test @ np.linalg.pinv(train) @ (2 * Y[:60] - 1)
    assert_allclose(model.decision_function(X[60:]), expected, atol=1e-5)


def test_given_distances_have_no_instances_to_scale():
    with pytest.raises(ValueError, match="needs the bags"):
        MIMLELM(metric="precomputed", scaling="instances").fit(hausdorff_distances(X), Y)
