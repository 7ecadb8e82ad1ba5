"""Ways to scale features, each learned from training instances, and the thinning of bags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from miml.geometry.kernels import centre_of, centred, total_variance
from miml.utils.bags import is_bags, issparse, split_like
from miml.utils.groups import group_sums
from miml.utils.jit import compiled
from miml.utils.types import Array, Bags, Rows

_KNOTS = 256  # of a feature's distribution function
_MAX_WHITENED = 1000  # features
_WHITENING_RIDGE = 0.01  # keeps directions of almost no variance from being blown up
_MAX_LEVERAGE = 0.1  # of an example on the whitening, on average
_ROUNDING = 1e-12  # a scale below this share of the largest value is only rounding error
_MIN_SIZE_LIMIT = 16  # instances; no bag is thinned to fewer
_MAX_SIZE_LIMIT = 1000  # instances; a larger bag is always thinned


@dataclass
class Scaling:
    """A map of instances, after which those of training have a total variance of 1.

    ``"raw"`` keeps the features' units. ``"root"`` takes signed square roots and gives each
    instance length 1, which suits counts. ``"rank"`` replaces a value by its place among the
    training values. ``"whitened"`` standardises the features and removes their correlations.
    ``"tf-idf"`` is ``"root"`` with each feature weighted by its rarity, for sparse rows.

    ``tables`` is what the map learned: for ``"rank"``, some values of each feature and their
    ranks; for ``"whitened"``, the mean and the whitening matrix; for ``"tf-idf"``, the weights.
    """

    name: str
    tables: tuple[Array, ...]
    centre: Array
    scale: float

    def __call__(self, X: Rows) -> Any:
        """Scale rows, or the instances of bags."""
        if is_bags(X):
            return split_like(self(np.concatenate(X)), X)
        return centred(_apply(self.name, self.tables, X), self.centre) / self.scale


def fit_scalings(X: Rows, group_ids: Array) -> list[Scaling]:
    """Fit the scalings that suit ``X``: sparse rows stay sparse, and whitening needs many rows.

    ``group_ids`` numbers the rows' bags or groups, which cross-validation holds out whole.
    """
    tables_by_name: dict[str, tuple[Array, ...]] = {"raw": (), "root": ()}
    if issparse(X):
        tables_by_name["tf-idf"] = (inverse_frequencies(X),)
    else:
        tables_by_name["rank"] = _rank_tables(X)
        if 1 < X.shape[1] <= min(_MAX_WHITENED, len(X) / 2):
            tables_by_name["whitened"] = _whitening_tables(X, group_ids)
    scalings = []
    for name, tables in tables_by_name.items():
        mapped = _apply(name, tables, X)
        scale = float(np.sqrt(total_variance(mapped)))
        varies = scale > _ROUNDING * abs(mapped).max()
        # An infinite scale maps all instances to 0, in place of magnifying rounding errors.
        scalings.append(Scaling(name, tables, centre_of(mapped), scale if varies else np.inf))
    return scalings


def _rank_tables(X: Array) -> tuple[Array, Array]:
    """Tabulate evenly spaced quantiles and their ranks, each as (features, knots)."""
    ordered = np.sort(X, axis=0)
    knots = np.unique(np.linspace(0, len(X) - 1, _KNOTS).round().astype(int))
    values = ordered[knots].T.copy()
    ranks = rankdata(ordered, axis=0)[knots].T.copy()
    return values, ranks


def _whitening_tables(X: Array, group_ids: Array) -> tuple[Array, Array]:
    """Fit ZCA whitening: the mean, and the matrix that standardises and decorrelates about it."""
    mean = X.mean(axis=0)
    deviation = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)  # drops constant features
    Z = (X - mean) / deviation
    values, vectors = np.linalg.eigh(Z.T @ Z / len(Z))
    values = values.clip(min=0)
    ridge = _whitening_ridge(values, group_sums(Z, group_ids) @ vectors, group_ids)
    # This root of the inverse turns the features least, which matters to the city-block distance.
    inverse_root = (vectors / np.sqrt(values + ridge)) @ vectors.T
    return mean, inverse_root / deviation[:, None]


def _whitening_ridge(variances: Array, sums_by_group: Array, group_ids: Array) -> float:
    """Shrink the covariance until a bag or group has little leverage on it, on average.

    Whitening pulls in the very examples that it is learnt from, each by its leverage. New ones are
    then farther out than leave-one-out can see. ``sums_by_group`` has, for each row, the sum of its
    unit along the principal directions, whose ``variances`` are given.
    """
    sizes = np.bincount(group_ids)
    between_groups = np.square(sums_by_group / sizes[group_ids, None]).mean(axis=0)

    def excess(ridge: float) -> float:
        leverage = (between_groups / (variances + ridge)).sum() / np.count_nonzero(sizes)
        return leverage - _MAX_LEVERAGE

    if excess(_WHITENING_RIDGE) <= 0:
        return _WHITENING_RIDGE
    return brentq(excess, _WHITENING_RIDGE, len(variances) / _MAX_LEVERAGE)


def _apply(name: str, tables: tuple[Array, ...], X: Rows) -> Any:
    """Apply the map ``name`` to rows, before they are centred and divided by the scale."""
    if name == "raw":
        return X
    if name == "root":
        return normalize(_signed_root(X))
    if name == "tf-idf":
        return tf_idf(X, tables[0])
    if issparse(X):
        X = X.toarray()
    if name == "rank":
        by_feature = zip(X.T, *tables, strict=True)
        return np.column_stack([np.interp(x, values, ranks) for x, values, ranks in by_feature])
    mean, whitening = tables
    return (X - mean) @ whitening


def inverse_frequencies(X: Rows) -> Array:
    """Compute each feature's inverse document frequency, its weight in TF-IDF."""
    n_rows_with = (X != 0).sum(axis=0)
    return 1 + np.log((1 + X.shape[0]) / (1 + n_rows_with))


def tf_idf(X: Rows, weights: Array) -> Any:
    """Compute TF-IDF: the roots of the counts ``X``, times the ``weights``, in rows of length 1."""
    return normalize(_signed_root(X) @ sparse.diags_array(weights))


def _signed_root(X: Rows) -> Any:
    if issparse(X):
        return X.sign().multiply(abs(X).sqrt())
    return np.sign(X) * abs(X) ** 0.5


def size_limit(bags: Bags, total: int) -> int:
    """Find the largest bag size, from 16 to 1,000, that leaves at most ``total`` instances."""
    sizes = np.minimum([len(bag) for bag in bags], _MAX_SIZE_LIMIT)
    bags_of_size = np.bincount(sizes, minlength=_MAX_SIZE_LIMIT + 1)
    bags_larger_than = len(bags) - bags_of_size.cumsum()[:-1]  # than 0, 1, …
    instances_kept = bags_larger_than.cumsum()  # at the limits 1, 2, …
    return max(_MIN_SIZE_LIMIT, int((instances_kept <= total).sum()))


def thin(bags: Bags, limit: int) -> Bags:
    """Cut larger bags down to ``limit`` instances that cover them, so that outliers are kept."""
    return [bag if len(bag) <= limit else _thinned(bag, limit) for bag in bags]


def _thinned(bag: Array, limit: int) -> Array:
    bag = bag[np.lexsort(bag.T)]  # the instances' order must not break ties
    standardised = (bag - bag.mean(axis=0)) / bag.std(axis=0).clip(min=1e-300)
    return bag[_farthest_first(np.ascontiguousarray(standardised.T), limit)]


@compiled()  # strict arithmetic: rounding must break ties alike on every processor
def _farthest_first(features: Array, count: int) -> Array:
    """Choose ``count`` points by farthest-first traversal, and return their positions.

    ``features`` has a column for each point.
    """
    n_points = features.shape[1]
    chosen = np.empty(count, np.int64)
    nearest = np.full(n_points, 1e300)  # squared distances to the nearest chosen point
    for step in range(count):
        last = nearest.argmax()
        chosen[step] = last
        squares = np.zeros(n_points)
        for values in features:
            origin = values[last]
            for i in range(n_points):
                difference = values[i] - origin
                squares[i] += difference * difference
        for i in range(n_points):
            nearest[i] = min(nearest[i], squares[i])
    return chosen
