"""From bags to rows, by distances to k medoids, and back (Yin et al. 2016, sections 3.2, 2.1)."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from miml.geometry.distances import hausdorff_distances
from miml.geometry.medoids import aic, candidate_counts, k_medoids
from miml.learners.base import SEED_LIMIT, as_label_matrix, check_bags_or_distances, distances_among
from miml.solvers.ridge import leave_one_out
from miml.utils.batching import MAX_EXACT, in_batches, require_memory, sample
from miml.utils.progress import stage, track
from miml.utils.types import Array, Examples, ExamplesLike, Labels, LabelsLike, Seed
from miml.utils.validation import check_count

_ALWAYS_ALLOWED = 400  # medoids
_SEARCHED_CELLS = 4_000_000  # bags × medoids, at the largest k of a search
_BAGS_PER_MEDOID = 5  # for n_medoids="auto" without labels
_C_GRID = np.logspace(-3, 3, 13)  # of the ridge regression that judges a k, before division by k
_CONSTANT_SPREAD = 1e-9  # a column whose deviation is at most this share of its mean is constant


@dataclass(eq=False, repr=False)
class MedoidEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Cluster the training bags, and describe any bag by its distances to the k medoids.

    Fitting holds the distances between all pairs of at most ``max_exact`` training bags in memory.
    Transforming needs only the medoids.

    Parameters
    ----------
    n_medoids : int, float, "auto" or "aic"
        The paper's k: a count, or a fraction of the training bags. ``"auto"`` takes the k at
        which ridge regression has the least leave-one-out error on the training labels, or a
        fifth of the bags if there are no labels. ``"aic"`` minimises the paper's equation 5,
        which depends on the units of the features, and warns if that ends on the edge of the
        search. Both try about doubling values from 2: to all bags, and to half of them.
        Above 2,000 bags they stop sooner: at 4 million ÷ bags, or 400 if that is more.
    metric : {"average", "max", "min", "precomputed"}
        The kind of Hausdorff distance; the paper's is ``"max"``. With ``"precomputed"``, ``X``
        holds each bag's distances to all training bags.
    standardize : bool
        Give each column zero mean and unit variance on the training bags.
    max_exact : int
        With more training bags, a random sample of this many is clustered. A fraction then refers
        to the sample, and gives at most ``max_exact**2`` ÷ bags, or 400 if that is more.
    n_jobs : int, optional
        Threads, as in :func:`~miml.hausdorff_distances`.
    random_state : int, RandomState or None
        Seeds that sample, and the starts of k-medoids.

    Attributes
    ----------
    n_medoids_ : int
    medoid_indices_ : ndarray of shape (k,)
        Positions among the training bags.
    labels_ : ndarray
        The cluster of each training bag.
    criterion_ : dict
        The criterion at each k that was searched; lower is better.
    approximations_ : dict
        Says so if the bags were sampled.

    Examples
    --------
    >>> bags = [[[0.0]], [[1.0]], [[2.0]], [[10.0], [12.0]]]
    >>> MedoidEmbedding(2, metric="max", standardize=False, random_state=0).fit_transform(bags)
    array([[ 1., 12.],
           [ 0., 11.],
           [ 1., 10.],
           [11.,  0.]])
    """

    n_medoids: float | str = "auto"
    _: KW_ONLY
    metric: str = "average"
    standardize: bool = True
    max_exact: int = MAX_EXACT
    n_jobs: int | None = None
    random_state: Seed = None

    def fit(self, X: ExamplesLike, y: LabelsLike = None) -> Self:
        """Choose the medoids among the bags ``X``. Only ``n_medoids="auto"`` reads ``y``."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: ExamplesLike, y: LabelsLike = None) -> Array:
        """Do ``fit(X, y).transform(X)``, without measuring the bags' distances again."""
        X = check_bags_or_distances(self, X, reset=True)
        Y = None
        if self.n_medoids == "auto" and y is not None:
            Y, _ = as_label_matrix(y, len(X))
        seed = check_random_state(self.random_state).randint(SEED_LIMIT)
        rows = self._bags_to_cluster(len(X), seed)
        sampled = len(rows) < len(X)
        if Y is not None:
            Y = Y[rows]
        k, max_k = self._plan_count(len(rows), len(X), Y)

        self.approximations_: dict[str, str] = {}
        if sampled:
            self.approximations_["medoids"] = f"from {len(rows):,} of {len(X):,} bags"
        self.stage_seconds_: dict[str, float] = {}
        self.criterion_: dict[int, float] = {}
        with stage(self.stage_seconds_, "distances"):
            D = distances_among(X, rows, self.metric, self.n_jobs)
        with stage(self.stage_seconds_, "clustering"):
            self.n_medoids_ = self._search(D, Y, max_k, seed) if k is None else k
            medoids, self.labels_ = k_medoids(D, self.n_medoids_, seed)
        self._n_features_out = self.n_medoids_  # for get_feature_names_out
        self.medoid_indices_ = rows[medoids]
        if self.metric != "precomputed":
            self.medoids_ = [X[i].copy() for i in self.medoid_indices_]

        Z = D[:, medoids]
        self.mean_, self.scale_ = _mean_and_scale(Z, self.standardize)
        del D  # makes room for the embedding of all bags
        if sampled:
            with stage(self.stage_seconds_, "distances"):
                Z = self._to_medoids(X)
            self.labels_ = Z.argmin(axis=1)
        return self._standardized(Z)

    def transform(self, X: ExamplesLike) -> Array:
        """Compute the ``(bags, n_medoids_)`` distances from the bags ``X`` to the medoids."""
        check_is_fitted(self, "scale_")
        X = check_bags_or_distances(self, X, reset=False)
        return self._standardized(self._to_medoids(X))

    def _bags_to_cluster(self, n_bags: int, seed: int) -> Array:
        """Choose all bags, or a sample that is large enough for ``n_medoids``."""
        check_count("max_exact", self.max_exact, 2)
        size = self.max_exact
        if isinstance(self.n_medoids, Integral):
            size = max(size, int(self.n_medoids))
        return sample(n_bags, size, seed)

    def _plan_count(self, n_clustered: int, n_bags: int, Y: Array | None) -> tuple[int | None, int]:
        """Return k, or None if it has to be searched for, and the largest k that is allowed.

        Raises MemoryError if the distances and the embedding would not fit.
        """
        has_labels = Y is not None and not np.isnan(Y).all()
        k = self._fixed_count(n_clustered, has_labels)
        # Both limits fall smoothly with the number of bags, so that no size is a cliff.
        max_k = n_bags
        if k is None:
            max_k = max(_ALWAYS_ALLOWED, _SEARCHED_CELLS // n_bags)
        elif not isinstance(self.n_medoids, Integral):
            max_k = max(_ALWAYS_ALLOWED, n_clustered**2 // n_bags)
        max_k = min(max_k, n_bags)
        if k is not None:
            k = min(k, max_k)
        n_columns = max_k if k is None else k
        what = f"Clustering {n_clustered:,} of {n_bags:,} bags into {n_columns:,}"
        require_memory(n_clustered**2 + n_bags * n_columns, what, "Lower max_exact or n_medoids.")
        return k, max_k

    def _to_medoids(self, X: ExamplesLike) -> Array:
        """Return the distances from each bag to each medoid, before standardising."""
        if self.metric == "precomputed":
            return X[:, self.medoid_indices_]

        def distances(bags: Examples) -> Array:
            return hausdorff_distances(bags, self.medoids_, self.metric, n_jobs=self.n_jobs)

        return in_batches(distances, X, "distances")

    def _standardized(self, Z: Array) -> Array:
        """Return ``Z``, standardised in place."""
        Z -= self.mean_
        Z /= self.scale_
        return Z

    def _fixed_count(self, n_bags: int, has_labels: bool) -> int | None:
        """Return the k that ``n_medoids`` states, or None if it has to be searched for."""
        value: Any = self.n_medoids
        if isinstance(value, str) and value in ("auto", "aic"):
            if value == "aic" or has_labels:
                return None
            return max(1, round(n_bags / _BAGS_PER_MEDOID))
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if is_number and isinstance(value, Integral) and int(value) >= 1:
            if int(value) > n_bags:
                raise ValueError(f"n_medoids={value} is more than the {n_bags} training bags.")
            return int(value)
        if is_number and 0 < float(value) <= 1:
            return max(1, round(float(value) * n_bags))
        raise ValueError(
            f"n_medoids must be a count, a fraction in (0, 1], 'auto' or 'aic'; got {value!r}."
        )

    def _search(self, D: Array, Y: Array | None, max_k: int, seed: int) -> int:
        """Choose k by the least leave-one-out error on ``Y`` or, without ``Y``, by AIC."""
        max_share = 0.5 if Y is None else 1.0  # of the bags, as medoids
        counts = candidate_counts(D, min(max_share, max_k / len(D))).tolist()
        for k in track(counts, "medoids"):
            medoids, clusters = k_medoids(D, k, seed)
            if Y is None:
                self.criterion_[k] = aic(D, clusters)
            else:
                self.criterion_[k] = _leave_one_out_error(D[:, medoids], Y)
        best = min(counts, key=lambda k: self.criterion_[k])
        on_edge = len(counts) > 1 and best in (counts[0], counts[-1])
        if Y is None and on_edge:
            warnings.warn(
                f"AIC is lowest at k={best}, on the edge of the search from {counts[0]} to "
                f"{counts[-1]}. It depends on the features' units; consider n_medoids='auto'.",
                stacklevel=2,
            )
        return int(best)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _mean_and_scale(Z: Array, standardize: bool = True) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation, with 1 as that of a constant column."""
    if not standardize:
        return np.zeros(Z.shape[1]), np.ones(Z.shape[1])
    mean = Z.mean(axis=0)
    deviation = Z.std(axis=0)
    return mean, np.where(deviation > _CONSTANT_SPREAD * mean, deviation, 1.0)


def _leave_one_out_error(Z: Array, Y: Labels) -> float:
    """Compute the least leave-one-out error of ridge regression from the embedding to ±1."""
    mean, scale = _mean_and_scale(Z)
    T = 2 * Y - 1
    Cs = _C_GRID / Z.shape[1]
    predictions = leave_one_out((Z - mean) / scale, T, Cs, intercept=True)
    return float(np.nanmean((predictions - T) ** 2, axis=(1, 2)).min())


# Bags are not a table, so set_output must leave them alone.
class RowsToBags(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn a row x into the bag of x minus each label's mean training row.

    A label with no known positive gives no instance. All these bags are shifted copies of one
    another, so the ``"max"`` Hausdorff distance between two of them is just ‖x − y‖.

    Examples
    --------
    >>> RowsToBags().fit([[0], [2], [10]], [[1, 0], [1, 0], [0, 1]]).transform([[4]]).tolist()
    [[[3.0], [-6.0]]]
    """

    def fit(self, X: ExamplesLike, y: LabelsLike) -> Self:
        """Find ``means_``: for each label of ``y``, the mean of the rows of ``X`` that have it."""
        X = validate_data(self, X, dtype=np.float64)
        Y, _ = as_label_matrix(y, len(X))
        present = Y == 1
        present = present[:, present.any(axis=0)]
        if not present.size:
            raise ValueError("No label has a known positive row, so the bags would be empty.")
        self.means_ = present.T @ X / present.sum(axis=0)[:, None]
        return self

    def transform(self, X: ExamplesLike) -> Array:
        """Return the bags of the rows ``X``, as an array of shape (rows, labels, features)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return X[:, None, :] - self.means_
