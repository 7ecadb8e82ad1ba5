"""MIML-kNN and MIMLRBF: describe a bag by the training bags near it, then fit least squares."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from miml.bags import Array, label_frequencies, take
from miml.distances import hausdorff_distances
from miml.learners.embedding import DistanceLearner
from miml.medoids import k_medoids
from miml.parameters import check_count, check_positive
from miml.ridge import least_squares
from miml.scale import MAX_EXACT, in_batches, sample


class PrototypeLearner(DistanceLearner):
    """Subclasses choose reference bags, and turn the distances to those into features."""

    random_state: Any

    def _choose(self, D: Array, Y: Array) -> tuple[Array, Array]:
        """From the distances among some bags: the references among them, and their features."""
        raise NotImplementedError

    def _features(self, D: Array) -> Array:
        raise NotImplementedError

    def _fit(self, X: Any, Y: Array) -> None:
        check_count("max_exact", self.max_exact, 2)
        rows, given = (
            sample(len(Y), self.max_exact, self.random_state),
            self.metric == "precomputed",
        )
        D = take(X, rows, rows) if given else hausdorff_distances(take(X, rows), kind=self.metric)
        chosen, features = self._choose(D, Y[rows])
        self.reference_indices_ = rows[chosen]
        self.references_ = None if given else [X[i].copy() for i in self.reference_indices_]
        if len(rows) < len(Y):
            self.approximations_["references"] = f"from {len(rows):,} of {len(Y):,} bags"
            own, features = features, in_batches(self._describe, X, "features")
            features[rows] = own
        self.weights_ = least_squares(features, 2 * Y - 1, np.inf)
        self.never_known_ = np.isnan(Y).all(axis=0)

    def _describe(self, X: Any) -> Array:
        if self.references_ is None:
            return self._features(X[:, self.reference_indices_])
        return self._features(hausdorff_distances(X, self.references_, self.metric))

    def _scores(self, X: Any) -> Array:
        return np.where(self.never_known_, -1.0, self._describe(X) @ self.weights_)


class MIMLkNN(PrototypeLearner):
    """k-nearest neighbours for bags (Zhang 2010).

    A bag's *neighbours* are its nearest training bags, and its *citers* are the training bags
    that would count it among their own nearest. How many of all these carry each label is mapped
    to ±1 by least squares. An unknown label counts as that label's frequency.

    Parameters
    ----------
    n_neighbors, n_citers : int
        The paper's r and c.
    metric
        As in :class:`~miml.MedoidEmbedding`.
    max_exact : int
        With more training bags, neighbours and citers come from a random sample of this many.
    at_least_one, random_state
        As in :class:`~miml.MIMLELM`. Only that sample is random.

    Examples
    --------
    >>> bags, Y = [[[0]], [[1]], [[8]], [[9]]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> MIMLkNN(1, 1).fit(bags, Y).predict([[[2], [1]]])
    array([[1, 0]])
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        n_citers: int = 20,
        *,
        metric: str = "average",
        max_exact: int = MAX_EXACT,
        at_least_one: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_citers = n_citers
        self.metric = metric
        self.max_exact = max_exact
        self.at_least_one = at_least_one
        self.random_state = random_state

    def _choose(self, D: Array, Y: Array) -> tuple[Array, Array]:
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_citers", self.n_citers, 0)
        self.votes_ = np.where(np.isnan(Y), label_frequencies(Y), Y)
        np.fill_diagonal(D, np.inf)
        self.reach_ = _radius(D, self.n_citers) if self.n_citers else np.full(len(D), -1.0)
        return np.arange(len(D)), self._features(D)

    def _features(self, D: Array) -> Array:
        near = (_radius(D, self.n_neighbors)[:, None] >= D) | (self.reach_ >= D)
        return (near & np.isfinite(D)) @ self.votes_


def _radius(D: Array, count: int) -> Array:
    """How far each row's ``count`` nearest reach. Bags tied for the last place are all within."""
    last = min(count, D.shape[1]) - 1
    return np.partition(D, last, axis=1)[:, last] * (1 + 1e-9)


class MIMLRBF(PrototypeLearner):
    """A radial basis function network for bags (Zhang & Wang 2009).

    The bags of each label are clustered by k-medoids. Each medoid is a hidden unit that gives
    exp(−d²/2σ²) at distance d. Those and a bias are mapped to ±1 by unregularised least squares.

    Parameters
    ----------
    fraction : float in (0, 1]
        The paper's α: a label gets this share of its bags as medoids, rounded up.
    width : float
        The paper's μ: σ is this times the mean distance between medoids.
    metric, max_exact, at_least_one, random_state
        As in :class:`MIMLkNN`. The starts of k-medoids are random too.

    Examples
    --------
    >>> bags, Y = [[[0]], [[1]], [[8]], [[9]]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> MIMLRBF().fit(bags, Y).predict([[[2], [1]]])
    array([[1, 0]])
    """

    def __init__(
        self,
        fraction: float = 0.1,
        width: float = 0.6,
        *,
        metric: str = "average",
        max_exact: int = MAX_EXACT,
        at_least_one: bool | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.fraction = fraction
        self.width = width
        self.metric = metric
        self.max_exact = max_exact
        self.at_least_one = at_least_one
        self.random_state = random_state

    def _choose(self, D: Array, Y: Array) -> tuple[Array, Array]:
        check_positive("fraction", self.fraction, below=1, also=(1,))
        check_positive("width", self.width)
        seed, found = check_random_state(self.random_state).randint(2**31 - 1), []
        for bags in filter(len, map(np.flatnonzero, Y.T == 1)):
            k = int(np.ceil(round(self.fraction * len(bags), 9)))
            found += bags[k_medoids(D[np.ix_(bags, bags)], k, seed)[0]].tolist()
        medoids = np.unique(found or [0])  # one that two labels share is one unit
        pairs = len(medoids) * (len(medoids) - 1)
        mean = D[np.ix_(medoids, medoids)].sum() / max(pairs, 1) or D.mean() or 1
        self.sigma_ = float(self.width * mean)
        return medoids, self._features(D[:, medoids])

    def _features(self, D: Array) -> Array:
        return np.column_stack([np.ones(len(D)), np.exp(-0.5 * (D / self.sigma_) ** 2)])
