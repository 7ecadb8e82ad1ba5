"""One vector for each bag or row, scaled as a practitioner would."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from miml.core.bags import Array, bag_sums, blocks, dense, join
from miml.learners.auto.families import summaries
from miml.learners.auto.scalings import inverse_frequencies, tf_idf

_MOSTLY_ZERO = 0.25  # the share of cells that are not zero, at most
_NEARLY_FULL = 0.5  # the same share, in one column
_ROUNDING = 1e-12  # a deviation below this share of the mean is only rounding error


def pooled(X: Any) -> Any:
    """Rows as they are. A dense bag's mean, least and greatest values; a sparse bag's sum."""
    if not isinstance(X, list):
        return X
    if sparse.issparse(X[0]):
        return bag_sums(X)
    runs = ([bag.astype(np.float64, copy=False) for bag in X[block]] for block in blocks(X))
    return join([summaries(bags) for bags in runs])


class Scaler(NamedTuple):
    """Gives rows a length of about 1.

    ``"tf-idf"`` is for counts, ``"largest"`` divides other sparse features by their extremes, and
    ``"standard"`` is for the rest.
    """

    name: str
    centre: Array
    factors: Array

    def __call__(self, X: Any) -> Any:
        if self.name == "standard":
            return (dense(X) - self.centre) * self.factors
        X = sparse.csr_array(X)
        if self.name == "tf-idf":
            return tf_idf(X, self.factors)
        return X @ sparse.diags_array(self.factors)


def fit_scaler(X: Any) -> Scaler:
    """The scaler that suits the rows ``X``."""
    n_rows, n_features = X.shape
    n_not_zero = (X != 0).sum()
    no_centre = np.zeros(n_features)
    if n_not_zero <= _MOSTLY_ZERO * n_rows * n_features:
        if _could_be_counts(X):
            return Scaler("tf-idf", no_centre, inverse_frequencies(X))
        if sparse.issparse(X):
            extremes = dense(abs(X).max(axis=0)).ravel()
            return Scaler("largest", no_centre, _inverse(extremes * np.sqrt(n_not_zero / n_rows)))
    X = dense(X)
    centre = X.mean(axis=0)
    deviations = X.std(axis=0)
    deviations[deviations <= _ROUNDING * abs(centre)] = 0
    return Scaler("standard", centre, _inverse(deviations * np.sqrt(n_features)))


def _could_be_counts(X: Any) -> bool:
    """False for a table of measurements and indicators, in which full columns outweigh the rest."""
    is_full = (X != 0).sum(axis=0) > _NEARLY_FULL * X.shape[0]
    totals = X.sum(axis=0)
    return bool(X.min() >= 0 and totals[is_full].sum() <= totals.sum() / 2)


def _inverse(sizes: Array) -> Array:
    """1 ÷ ``sizes``, with 0 for a feature that does not vary."""
    return 1 / np.where(sizes > 0, sizes, np.inf)
