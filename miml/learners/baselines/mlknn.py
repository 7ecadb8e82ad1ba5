"""ML-kNN: Bayes' rule on how many of a row's neighbours have each label."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from miml.geometry.neighbours import nearest
from miml.learners.base import Learner
from miml.solvers.ridge import missingness_patterns
from miml.utils.types import Array, ExamplesLike, Labels, Rows
from miml.utils.validation import check_count, check_positive


@dataclass(eq=False, repr=False)
class MLkNN(Learner):
    """Multi-label k-nearest neighbours (Zhang & Zhou 2007).

    For each label, it learns how often rows with and without the label have 0, 1, … k
    neighbours that carry it. Neighbours are taken among the rows where the label is known, and a
    training row is not its own neighbour. The score is the posterior probability minus ½.

    Parameters
    ----------
    n_neighbors : int
        k; reduced for a label that is known on no more rows than this.
    smoothing : float
        The count added to every frequency; 1 is Laplace's rule.

    Examples
    --------
    >>> X, Y = [[0], [1], [2], [7], [8], [9]], [[1, 0]] * 3 + [[0, 1]] * 3
    >>> MLkNN(2).fit(X, Y).predict_proba([[1.5]])
    array([[0.8, 0.2]])
    """

    _takes_sparse = True

    n_neighbors: int = 10
    _: KW_ONLY
    smoothing: float = 1.0

    def _fit(self, X: Rows, Y: Labels) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_positive("smoothing", self.smoothing)
        self.X_ = X.copy()
        self.Y_ = Y
        self.posterior_ = np.zeros((self.n_neighbors + 1, Y.shape[1]))  # by count and label
        counts = self._neighbour_counts(None)
        for label, y in enumerate(Y.T):
            n_known = int((~np.isnan(y)).sum())
            if n_known:
                k = min(self.n_neighbors, n_known - 1)
                self.posterior_[: k + 1, label] = self._posterior(y, counts[:, label], k)

    def _posterior(self, y: Array, counts: Array, k: int) -> Array:
        """Apply Bayes' rule: the probability of a label if 0, 1, … k neighbours have it."""
        # How often each count was seen among the rows without the label, and among those with it.
        seen = np.array([np.bincount(counts[y == value], minlength=k + 1) for value in (0, 1)])
        totals = seen.sum(axis=1, keepdims=True)
        prior = self.smoothing + totals  # up to a factor that cancels below
        joint = prior * (self.smoothing + seen) / (self.smoothing * (k + 1) + totals)
        return joint[1] / joint.sum(axis=0)

    def _neighbour_counts(self, X: Rows | None) -> Array:
        """Count the neighbours that have each label; for the training rows if ``X`` is None."""
        n_rows = len(self.Y_) if X is None else X.shape[0]
        counts = np.zeros((n_rows, self.Y_.shape[1]), dtype=int)
        for known_rows, labels in missingness_patterns(self.Y_):
            k = min(self.n_neighbors, len(known_rows) - 1)
            if k == 0:
                continue
            known = self.X_ if len(known_rows) == len(self.Y_) else self.X_[known_rows]
            _, neighbours = nearest(known, k, X)
            known_labels = self.Y_[np.ix_(known_rows, labels)]
            queries = known_rows if X is None else np.arange(n_rows)
            counts[np.ix_(queries, labels)] = known_labels[neighbours].sum(axis=1)
        return counts

    def _scores(self, X: Rows) -> Array:
        return np.take_along_axis(self.posterior_, self._neighbour_counts(X), axis=0) - 0.5

    def predict_proba(self, X: ExamplesLike) -> Array:
        """Return the ``(n, labels)`` posterior probabilities for the rows ``X``."""
        P = self._checked_scores(X) + 0.5
        return P if self.multilabel_ else P / P.sum(axis=1, keepdims=True)
