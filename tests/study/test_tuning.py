"""A search for every metric at once gives what a search for each metric gives."""

import json

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from miml import MLTSVM, datasets, metrics, study
from miml.learners import SearchCV
from miml.learners.search import SearchByMetric

GRID = {"c_ridge": [0.01, 1, 30], "c_slack": [0.01, 1]}


def test_each_metric_of_a_row_comes_from_the_model_tuned_for_it():
    def tuned(search, **options):
        return make_pipeline(MinMaxScaler(), search(MLTSVM(), GRID, **options))

    methods = {name: tuned(SearchCV, scoring=name) for name in metrics.NAMES}
    methods["all"] = tuned(SearchByMetric)
    data = datasets.make_rows(120, noise=2, random_state=0)
    protocol = study.Folds(3, labelled=0.5, first=1)
    rows = study.compare(methods, [data], protocol, n_jobs=1, progress=False).set_index("method")

    fitted = rows.fitted.map(json.loads)
    chosen = {name: fitted[name]["best_params"] for name in metrics.NAMES}
    assert len(set(map(str, chosen.values()))) > 1
    assert fitted["all"]["params_by_metric"] == chosen
    for name in metrics.NAMES:
        assert rows.loc["all", name] == pytest.approx(rows.loc[name, name])
