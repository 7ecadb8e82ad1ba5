"""Ai et al. (2021): the gain by the ``share`` of data without labels, and the tuned settings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from miml.learners.search import SearchCV, first_best
from miml.study.differences import PairedDifference, paired_difference
from miml.utils.types import Array, Estimator, Labels, Rows, Seed


@dataclass(eq=False, repr=False)
class StagedSearch(BaseEstimator):
    """Coordinate search: each grid is searched in turn, from the best setting of the one before.

    All stages have the same folds, and the best-scoring stage's model is kept.
    """

    estimator: Estimator
    grids: list[dict[str, Any]]
    random_state: Seed = None

    def fit(self, X: Rows, y: Labels) -> Self:
        """Search by average precision, on the rows ``X`` and their known labels."""
        setting: dict[str, Any] = {}
        stages = []
        for grid in self.grids:
            start = clone(self.estimator).set_params(**setting)
            search = SearchCV(start, grid, random_state=self.random_state).fit(X, y)
            setting = setting | search.best_params_
            stages.append((setting, search))
        best = first_best(np.array([search.best_score_ for _, search in stages]))
        self.best_params_, self.search_ = stages[best]
        return self

    def decision_function(self, X: Rows) -> Array:
        """Return the best model's scores."""
        return self.search_.decision_function(X)

    def predict(self, X: Rows) -> Array:
        """Return the best model's labels."""
        return self.search_.predict(X)


def _by_share(
    rows: pd.DataFrame, better: str, worse: str, metric: str
) -> dict[float, PairedDifference]:
    return {
        share: paired_difference(own, better, worse, metric) for share, own in rows.groupby("share")
    }


def growth(rows: pd.DataFrame, better: str, worse: str, metric: str) -> PairedDifference:
    """Measure how much the gain's least-squares line rises from the least share to the largest."""
    by_share = _by_share(rows, better, worse, metric)
    shares = list(by_share)
    first = by_share[shares[0]]
    rises = {}
    for dataset in first.differences:
        slopes, _ = np.polyfit(shares, [each.differences[dataset] for each in by_share.values()], 1)
        rises[dataset] = slopes * (shares[-1] - shares[0])
    return first._replace(differences=rises)


def intervals_by_share(rows: pd.DataFrame, better: str, worse: str) -> pd.DataFrame:
    """Tabulate one data set's gain in average precision by share: ``mean``, ``low``, ``high``."""
    by_share = _by_share(rows, better, worse, "average_precision")
    (dataset,) = rows.dataset.unique()
    return pd.DataFrame([each.intervals()[dataset] for each in by_share.values()], list(by_share))


def chosen_settings(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the setting that the search of each run chose, with a column to a parameter."""
    return pd.DataFrame([json.loads(fitted)["best_params"] for fitted in runs.fitted])


def choices_by_value(runs: pd.DataFrame, grid: Mapping[str, Sequence[Any]]) -> dict[str, list[int]]:
    """Count the runs that chose each value of each parameter, in the order of ``grid``."""
    chosen = chosen_settings(runs)
    return {
        parameter: [int((chosen[parameter] == value).sum()) for value in values]
        for parameter, values in grid.items()
    }


def usual_setting(runs: pd.DataFrame, grid: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Find each parameter's commonest choice. A 0, which switches a part off, is passed over."""
    setting = {}
    for parameter, counts in choices_by_value(runs, grid).items():
        count_of = dict(zip(grid[parameter], counts, strict=True))
        count_of.pop(0, None)
        setting[parameter] = max(count_of, key=count_of.__getitem__)
    return setting
