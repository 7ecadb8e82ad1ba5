"""The base of the learners that see bags only through the distances between them."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_array

from miml.core.bags import Array, take
from miml.core.parameters import check_choice
from miml.geometry.distances import KINDS, hausdorff_distances
from miml.learners.base import Learner, check_bags_for

_DIAGONAL_TOLERANCE = 1e-6  # of the largest distance; allows for rounding


def check_bags_or_distances(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Validate ``X`` as ``estimator.metric`` asks, and set or check ``n_features_in_``."""
    check_choice("metric", estimator.metric, (*KINDS, "precomputed"))
    if estimator.metric != "precomputed":
        return check_bags_for(estimator, X, reset=reset)
    X = check_array(X, dtype=np.float64, order="C", ensure_non_negative=True, input_name="X")
    n_training = len(X) if reset else estimator.n_features_in_
    if X.shape[1] != n_training:
        raise ValueError(
            f"With metric='precomputed', X needs one column for each of the {n_training} "
            f"training bags; got shape {X.shape}."
        )
    if reset and X.diagonal().max() > _DIAGONAL_TOLERANCE * X.max():
        raise ValueError("With metric='precomputed', X must hold distances: 0 on the diagonal.")
    estimator.n_features_in_ = n_training
    return X


def distances_among(X: Any, rows: Array, metric: str, n_jobs: int | None = None) -> Array:
    """The square matrix of distances between the training bags at the positions ``rows``."""
    if metric == "precomputed":
        return take(X, rows, rows)
    return hausdorff_distances(take(X, rows), kind=metric, n_jobs=n_jobs)


class DistanceLearner(Learner):
    """A learner that sees bags only through their Hausdorff distances, which may be precomputed."""

    _takes = ("bags",)
    metric: str
    max_exact: int

    def _check_input(self, X: Any, *, reset: bool) -> Any:
        X = check_bags_or_distances(self, X, reset=reset)
        if self.metric == "precomputed" and not reset:
            return X[:, self.labelled_]  # the fit saw only these training bags
        return X

    def fit(self, X: Any, y: Any) -> Self:
        with self._fitting(X, y) as training:
            self.labelled_ = training.indices
            self._fit(training.X, training.Y)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags
