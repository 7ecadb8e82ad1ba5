"""Rank-SVM: a large margin between every relevant and every irrelevant label of a row."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from miml.learners.base import label_order
from miml.learners.planes import PlaneLearner
from miml.solvers.sor import add_scaled, dot, projected, shuffle
from miml.utils.batching import require_memory
from miml.utils.jit import compiled
from miml.utils.types import Array, Labels, Seed
from miml.utils.validation import check_positive

_RHO = 0.1  # the penalty on imbalance, as a share of the rows' mean squared length


_OUTER_GAP = 0.2  # the gap that is assumed below a row's lowest score and above its highest


@dataclass(eq=False, repr=False)
class RankSVM(PlaneLearner):
    """Rank-SVM (Elisseeff & Weston 2001), solved by coordinate descent on its dual.

    Minimises ½Σ‖w_k‖² plus C times each row's mean of max(0, 1 − f_k + f_l) over its known
    relevant labels k and irrelevant labels l. The intercepts are not penalised. Scores are f
    less a threshold that is learned as a linear function of f. It keeps one multiplier for each
    such pair of labels in each row.

    Parameters
    ----------
    C : float
        The cost of ranking errors: smaller values regularise more.
    kernel, gamma, gamma_factor, n_landmarks, tol, max_iter, random_state
        As in :class:`~miml.MLTSVM`.

    Examples
    --------
    >>> X, Y = [[0], [1], [4], [5]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> RankSVM().fit(X, Y).predict([[0.5]])
    array([[1, 0]])
    """

    _ranks_labels = True
    _cheap_to_change = ("C",)

    C: float = 4.0
    _: KW_ONLY
    kernel: str = "rbf"
    gamma: float | str = "scale"
    gamma_factor: float = 1.0
    n_landmarks: int = 1000
    tol: float = 1e-3
    max_iter: int = 2000
    random_state: Seed = 0

    def _fit(self, X: Array, Y: Labels) -> None:
        check_positive("C", self.C)
        F = self._features(X)
        order = label_order(Y)
        mean = F.mean(axis=0)
        rows, relevant, irrelevant = self._cache.reuse("pairs", None, lambda: _pairs(Y[:, order]))
        pairs_per_row = np.bincount(rows, minlength=len(Y))
        row_starts = np.r_[0, pairs_per_row.cumsum()]
        bounds = self.C / pairs_per_row.clip(min=1)  # on each multiplier of a row

        # One multiplier for each pair. A search starts from those of its last setting.
        previous = self._cache.last("alpha")
        alpha = np.zeros(len(rows)) if previous is None else np.minimum(previous, bounds[rows])
        beta = np.zeros(Y.shape)  # the weight of each row in each label's plane
        np.add.at(beta, (rows, relevant), alpha)
        np.subtract.at(beta, (rows, irrelevant), alpha)
        W = beta.T @ (F - mean)
        pairs = row_starts, relevant, irrelevant, bounds
        intercepts = self._descend(F - mean, pairs, alpha, W, imbalance=beta.sum(axis=0))
        self._cache.put("alpha", alpha)

        # Undo the centring, and go back to the caller's order of labels.
        intercepts = (intercepts - W @ mean)[order.argsort()]
        W = W[order.argsort()]
        self._keep_planes(W, intercepts)
        self.threshold_coef_, self.threshold_intercept_ = fit_threshold(F @ W.T + intercepts, Y)

    def _descend(self, F: Array, pairs: Any, alpha: Array, W: Array, imbalance: Array) -> Array:
        """Update ``alpha`` and ``W`` in place, and return the intercepts.

        Free intercepts require that each label's multipliers as a relevant label add up to those
        as an irrelevant one; ``imbalance`` is the difference. The method of multipliers drives it
        to 0: within a sweep the intercepts are ``anchor + rho * imbalance``, and after it the
        anchor moves there.
        """
        squared_norms = np.einsum("ij,ij->i", F, F)
        rho = _RHO * squared_norms.mean() + 1e-12  # positive even for constant features
        curvatures = squared_norms + rho
        anchor = np.zeros(len(W))
        order = np.arange(len(F))
        shuffle_state = 1
        for sweep in range(1, self.max_iter + 1):  # Ctrl-C is heard between sweeps
            self.n_iter_ = sweep
            shuffle_state = shuffle(order, shuffle_state)
            worst = _sweep(F, curvatures, order, pairs, alpha, W, imbalance, anchor, rho)
            anchor += rho * imbalance
            if max(worst, rho * np.abs(imbalance).max()) <= self.tol:
                return anchor
        warnings.warn(
            f"RankSVM did not converge in max_iter={self.max_iter} sweeps. "
            "Scale the features, or lower C.",
            ConvergenceWarning,
            stacklevel=4,
        )
        return anchor

    def _scores(self, X: Array) -> Array:
        f = self._planes(X)
        thresholds = f @ self.threshold_coef_ + self.threshold_intercept_
        return f - thresholds[:, None]


def _pairs(Y: Labels) -> tuple[Array, Array, Array]:
    """Return every (row, relevant label, irrelevant label), as three arrays in order of rows."""
    count = int((Y == 1).sum(axis=1) @ (Y == 0).sum(axis=1))
    require_memory(6 * count, f"Ranking {count:,} pairs of labels", "Use SSMLTSVM or KernelELMCV.")
    rows, relevant = np.nonzero(Y == 1)
    positive, irrelevant = np.nonzero((Y == 0)[rows])  # pairs each positive with its row's zeros
    return rows[positive], relevant[positive], irrelevant.copy()  # the copy is contiguous


@compiled()
def _sweep(
    F: Array,
    curvatures: Array,
    order: Array,
    pairs: Any,
    alpha: Array,
    W: Array,
    imbalance: Array,
    anchor: Array,
    rho: float,
) -> float:
    """Give each multiplier its best step, and return the largest projected gradient."""
    row_starts, relevant, irrelevant, bounds = pairs
    n_labels = len(W)
    f = np.empty(n_labels)  # the current row's scores
    moved = np.empty(n_labels)  # the change of its weight in each plane, applied to W once a row
    worst = 0.0
    for i in order:
        if row_starts[i] == row_starts[i + 1]:
            continue
        for label in range(n_labels):
            f[label] = dot(W[label], F[i]) + anchor[label] + rho * imbalance[label]
            moved[label] = 0.0
        for pair in range(row_starts[i], row_starts[i + 1]):
            above, below = relevant[pair], irrelevant[pair]
            gradient = f[above] - f[below] - 1
            worst = max(worst, projected(gradient, alpha[pair], bounds[i]))
            unbounded = alpha[pair] - gradient / (2 * curvatures[i])
            updated = min(max(unbounded, 0.0), bounds[i])
            step = updated - alpha[pair]
            alpha[pair] = updated
            f[above] += step * curvatures[i]
            f[below] -= step * curvatures[i]
            moved[above] += step
            moved[below] -= step
        for label in range(n_labels):
            if moved[label]:
                add_scaled(W[label], moved[label], F[i])
                imbalance[label] += moved[label]
    return worst


def best_thresholds(scores: Array, Y: Labels) -> Array:
    """Find, for each row, the threshold on its labels' scores that misclassifies the fewest.

    Among equally good ones it takes the widest gap. Every row needs a known label.
    """
    known = ~np.isnan(Y)
    order = np.argsort(np.where(known, scores, np.inf), axis=1, kind="stable")
    top = scores.max(axis=1, where=known, initial=-np.inf, keepdims=True)
    ceiling = top + _OUTER_GAP
    ranked = np.take_along_axis(np.where(known, scores, ceiling), order, axis=1)
    edges = np.hstack([ranked[:, :1] - _OUTER_GAP, ranked, ceiling])
    # Raising a threshold past a relevant label adds an error; past an irrelevant one removes one.
    change = np.take_along_axis(np.nan_to_num(2 * Y - 1), order, axis=1)
    errors = np.hstack([np.zeros((len(Y), 1)), change.cumsum(axis=1)])
    gaps = np.diff(edges, axis=1)
    errors[gaps <= 0] = np.inf  # no threshold separates equal scores
    has_fewest = errors == errors.min(axis=1, keepdims=True)
    widest = np.where(has_fewest, gaps, -1).argmax(axis=1)
    midpoints = edges[:, :-1] + gaps / 2
    return midpoints[np.arange(len(Y)), widest]


def fit_threshold(scores: Array, Y: Labels) -> tuple[Array, float]:
    """Regress each row's best threshold on its scores. Return the slopes and the intercept."""
    targets = best_thresholds(scores, Y)
    mean = scores.mean(axis=0)
    slopes = np.linalg.lstsq(scores - mean, targets - targets.mean(), rcond=1e-6)[0]
    return slopes, float(targets.mean() - mean @ slopes)
