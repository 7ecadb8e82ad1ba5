from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold

from miml import MIMLSVM, MLSTSVM, SSMLTSVM, RankSVM, datasets, hausdorff_distances, metrics
from miml.learners import SearchCV
from miml.learners.twin import mltsvm, ssmltsvm

DATA = datasets.make_rows(90, noise=1.5, random_state=0)
X, Y = DATA.X, DATA.Y.copy()
Y[60:] = np.nan
Y[:20, 0] = np.nan
TWIN_GRID = {"c_slack": [0.1, 1], "c_ridge": [0.1, 3], "gamma_factor": [0.5, 2]}
EXACT = {"kernel": "rbf", "tol": 1e-9, "max_iter": 100_000}


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (SSMLTSVM(**EXACT), TWIN_GRID | {"c_graph": [0, 1], "n_neighbors": [2, 9]}),
        (MLSTSVM(**EXACT), TWIN_GRID | {"c_structure": [1, 30], "n_clusters": [1, 4]}),
        (RankSVM(**EXACT), {"C": [3, 0.5, 9], "gamma_factor": [0.5, 2]}),
    ],
)
def test_reuse_gives_the_scores_of_separate_fits(model, grid):
    search = SearchCV(model, grid, random_state=0).fit(X, Y)
    results = search.cv_results_
    for setting, score in zip(results["params"], results["score"], strict=True):
        held_out = np.empty((60, 4))
        for _, held in KFold(3, shuffle=True, random_state=0).split(X[:60]):
            fitted = clone(model).set_params(**setting)
            fitted.fit(np.delete(X, held, 0), np.delete(Y, held, 0))
            held_out[held] = fitted.decision_function(X[held])
        assert score == pytest.approx(metrics.average_precision(Y[:60], held_out))
    assert search.best_score_ == max(search.cv_results_["score"])
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()
    assert "_cache" not in vars(search.best_estimator_)


def test_graphs_factors_and_solutions_are_reused(monkeypatch):
    def spy_on(owner, name):
        spy = Mock(wraps=getattr(owner, name))
        monkeypatch.setattr(owner, name, spy)
        return spy

    graph = spy_on(ssmltsvm, "neighbour_graph")
    cholesky = spy_on(mltsvm.linalg.lapack, "dpotrf")
    dual = spy_on(mltsvm, "_dual_by_woodbury")
    solver = spy_on(mltsvm, "solve_sor")
    SearchCV(SSMLTSVM(kernel="rbf"), TWIN_GRID, random_state=0).fit(X, Y)
    assert graph.call_count == 3 + 1  # folds, and the refit
    assert cholesky.call_count == 3 * 4 + 1  # none for a new c_slack
    assert dual.call_count == cholesky.call_count * 4  # labels
    cold_starts = [call for call in solver.call_args_list if call.args[-1] is None]
    assert len(cold_starts) == (3 + 1) * 4


def test_bags_and_precomputed_distances():
    bags = datasets.make_bags(45, noise=1, random_state=0)
    options = {"param_grid": {"n_medoids": [1, 9]}, "scoring": "hamming_loss", "random_state": 0}
    direct = SearchCV(MIMLSVM(random_state=0), **options).fit(bags.X, bags.Y)
    shared = SearchCV(MIMLSVM(metric="precomputed", random_state=0), **options)
    shared.fit(hausdorff_distances(bags.X, kind="average"), bags.Y)
    assert direct.best_params_ == {"n_medoids": 9}
    assert direct.best_score_ == shared.best_score_ < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 61}, "60 labelled"),
        ({"param_grid": {"c_slack": 1}}, "must be a list"),
        ({"param_grid": {"slack": [1]}}, "Invalid parameter 'slack'"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        SearchCV(SSMLTSVM(), TWIN_GRID).set_params(**options).fit(X, Y)
