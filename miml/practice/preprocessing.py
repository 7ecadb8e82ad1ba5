"""Preprocessing: imputation, one-hot encoding and standardisation of a user's features."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from miml.utils.bags import blocks, dense, is_bags, issparse, join, split_like
from miml.utils.types import Array, Bags, Examples, LabelsLike, Rows

_MAX_LEVELS = 100  # of a nominal feature; rarer ones are treated as never seen
_TOO_MANY_FOR_CHANCE = 10  # values of one feature that are all missing, or all out of range
_MAX_CELLS_CHECKED = 10**7
_ROUNDING_ERROR = 1e-12  # a deviation below this share of the mean marks a constant feature


# Bags are not a table, so set_output must leave them alone.
class Preparation(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Imputes missing values, encodes the ``nominal`` columns one-hot, and can standardise.

    A missing value takes the training mean. A feature that had some in training gets a column that
    marks them. A nominal value that is missing, or was not seen, sets none of the indicators.
    All that it keeps is plain arrays, so a saved model does not depend on scikit-learn's version.

    Parameters
    ----------
    nominal : sequence of int
        The positions of the columns that hold the codes of categories.
    standardize : bool
        Whether to give the other columns mean 0 and deviation 1. Sparse data is never scaled.
    """

    def __init__(self, nominal: Sequence[int] = (), standardize: bool = True) -> None:
        self.nominal = nominal
        self.standardize = standardize

    def fit(self, X: Any, y: LabelsLike = None) -> Self:
        """Learn from rows, or from the instances of bags."""
        if is_bags(X) and self.standardize:
            X = instances_of(X)
        first = X[0] if is_bags(X) else X
        self.numeric_ = np.setdiff1d(np.arange(first.shape[1]), self.nominal)
        self.keeps_sparse_ = issparse(first)
        # Bags may be larger than memory, so a few at a time are looked at.
        parts = (instances_of(X[block]) for block in blocks(X)) if is_bags(X) else [X]
        codes = []
        n_rows = 0
        n_missing = sums = np.zeros(len(self.numeric_))
        extremes = np.full((2, len(self.numeric_)), np.nan)
        for part in parts:
            codes.append(dense(part[:, list(self.nominal)]))
            numbers = part[:, self.numeric_]
            n_rows += numbers.shape[0]
            n_missing = n_missing + _map_entries(numbers, np.isnan).sum(axis=0)
            sums = sums + _map_entries(numbers, np.nan_to_num).sum(axis=0)
            if not self.keeps_sparse_:
                extremes = _range(np.vstack([extremes, _range(numbers)]))
        self.levels_ = [_common_levels(column) for column in np.vstack(codes).T]
        self.range_ = None if self.keeps_sparse_ else extremes
        self.incomplete_ = np.flatnonzero(n_missing)
        self.mean_ = sums / (n_rows - n_missing).clip(min=1)
        self.scale_ = np.ones(len(self.numeric_))
        if self.standardize and not self.keeps_sparse_:
            deviation = self._filled(X[:, self.numeric_]).std(axis=0)
            varies = deviation > _ROUNDING_ERROR * np.abs(self.mean_)
            self.scale_ = np.where(varies, deviation, 1.0)
        return self

    def transform(self, X: Examples) -> Any:
        """Return the numbers, then indicators of missing values, then those of nominal values.

        Bags that need no change are not copied, so they stay float32 or memory-mapped.
        """
        if not is_bags(X):
            return self._transform_rows(X)
        if self._would_change(X):
            return by_instances(self._transform_rows, X)
        return X

    def _would_change(self, bags: Bags) -> bool:
        changes_all = self.standardize or len(self.nominal) or len(self.incomplete_)
        if changes_all or issparse(bags[0]) != self.keeps_sparse_:
            return True
        return any(_map_entries(join(bags[block]), np.isnan).sum() for block in blocks(bags))

    def _transform_rows(self, X: Rows) -> Any:
        X = sparse.csr_array(X) if self.keeps_sparse_ else dense(X)
        numbers = X[:, self.numeric_]
        indicators = [np.isnan(dense(numbers[:, self.incomplete_]))]
        for j, levels in zip(self.nominal, self.levels_, strict=True):
            indicators.append(dense(X[:, [j]]) == levels)
        filled = self._filled(numbers)
        if self.keeps_sparse_:
            return sparse.hstack([filled, np.hstack(indicators)], format="csr", dtype=float)
        centre = self.mean_ if self.standardize else 0.0
        return np.hstack([(filled - centre) / self.scale_, *indicators])

    def range_warnings(self, X: Examples) -> Iterator[tuple[int, str]]:
        """Yield the columns of new rows that look like a slip, such as other units, with a reason.

        None of their values is in the training range, and they are far from it or too many for
        chance. Sparse data is not checked, and of very large bags only a sample is.
        """
        if self.range_ is None or issparse(X[0] if is_bags(X) else X):
            return
        if is_bags(X):
            step = 1 + sum(bag.size for bag in X) // _MAX_CELLS_CHECKED
            X = instances_of([bag[::step] for bag in X])
        for j, (low, high) in zip(self.numeric_, self.range_.T, strict=True):
            reason = _range_warning(X[:, j], low, high)
            if reason:
                yield j, reason

    def _filled(self, X: Rows) -> Any:
        """Impute the training mean for each missing value of the numeric columns ``X``."""
        means = self.mean_[X.indices] if issparse(X) else self.mean_
        return _map_entries(X, lambda values: np.where(np.isnan(values), means, values))


def _range_warning(column: Array, low: float, high: float) -> str | None:
    """Say why a feature that ran from ``low`` to ``high`` in training looks wrong, if it does."""
    varied_in_training = low < high  # False for NaN too
    if not varied_in_training:
        return None
    values = column[~np.isnan(column)]
    if not values.size:
        if len(column) < _TOO_MANY_FOR_CHANCE:
            return None
        return "is empty throughout, so it takes the training mean"
    least_excess = np.maximum(low - values, values - high).min()
    if least_excess <= 0:  # some value is in the range
        return None
    is_far = least_excess > high - low
    if not is_far and len(np.unique(values)) < _TOO_MANY_FOR_CHANCE:
        return None
    return (
        f"runs from {values.min():.4g} to {values.max():.4g}, but from {low:.4g} to {high:.4g} in "
        "training; check its units"
    )


def _map_entries(X: Rows, function: Callable[[Array], Array]) -> Any:
    """Apply ``function`` to every entry. It must map 0 to 0, because ``X`` may be sparse."""
    if issparse(X):
        return sparse.csr_array((function(X.data), X.indices, X.indptr), shape=X.shape)
    return function(X)


def _range(X: Array) -> Array:
    """Return each column's minimum and maximum, as two rows. Missing values are passed over."""
    return np.array([np.fmin.reduce(X), np.fmax.reduce(X)])


def instances_of(bags: Bags) -> Any:
    """Return all instances of dense or sparse bags, as one float64 matrix."""
    return join(bags).astype(np.float64, copy=False)


def by_instances(function: Callable[..., Any], X: Examples, *arguments: Any) -> Any:
    """Call ``function(rows, *arguments)`` on the rows ``X``, or on the instances of bags."""
    if is_bags(X):
        return split_like(function(instances_of(X), *arguments), X)
    return function(X, *arguments)


def _common_levels(codes: Array) -> Array:
    """Return the commonest codes, in rising order."""
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return np.sort(levels[commonest])
