"""Confidence intervals for scores between 0 and 1, on examples that may come in groups.

Each example pulls a score up or down a little: that is its *influence*. The influences of a group
add up, and the squares of those sums give the variance. The interval is Wilson's, for the number of
independent trials that would have this variance.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from miml.utils.types import Array, Labels

_TRIALS_OF_A_RANK = 3  # a uniform rank varies a third as much as a coin


class Statistic(NamedTuple):
    """One score or several. The matrices have a row to an example and a column to a score."""

    value: Array
    influence: Array
    counted: Array  # nonzero where the example takes part
    max_trials: Array | float


def ratio(above: Array, below: Array, *, of_counts: bool = True) -> Statistic:
    """Divide the columns' sums in ``above`` by those in ``below``; NaN where the latter is 0."""
    total = below.sum(axis=0).astype(float)
    total[total == 0] = np.nan
    value = above.sum(axis=0) / total
    return Statistic(value, (above - value * below) / total, below, total if of_counts else np.inf)


def auc(Y: Labels, scores: Array) -> Statistic:
    """Compute each label's AUC, with influences from the ranks, as DeLong's method does."""
    from scipy.stats import rankdata  # slow to import

    def rank_among(chosen: Array) -> Array:
        return rankdata(np.where(chosen, scores, np.inf), axis=0)

    present, absent = Y == 1, Y == 0
    rank = rank_among(present | absent)
    n_present, n_absent = present.sum(axis=0), absent.sum(axis=0)
    outscores = (rank - rank_among(present)) / n_absent.clip(min=1)
    is_outscored = 1 - (rank - rank_among(absent)) / n_present.clip(min=1)
    of_present = ratio(present * outscores, present)
    influence = of_present.influence + ratio(absent * is_outscored, absent).influence
    rarer = np.where(n_present <= n_absent, present, absent)
    value = np.where(n_absent > 0, of_present.value, np.nan)
    return Statistic(value, influence, rarer, _TRIALS_OF_A_RANK * rarer.sum(axis=0))


def weighted_mean(statistic: Statistic, weights: Array | None = None) -> Statistic:
    """Average several scores, by default weighted by the examples that each counts."""
    weights = statistic.counted.sum(axis=0) if weights is None else weights
    weights = weights / (weights.sum() or np.nan)
    return Statistic(
        np.array([np.nan_to_num(statistic.value) @ weights]),
        np.nan_to_num(statistic.influence) @ weights[:, None],
        statistic.counted.sum(axis=1, keepdims=True),
        np.sum(statistic.max_trials),
    )


def bounds(statistic: Statistic, group_ids: Array, one_sided: float = 0.975) -> tuple[Array, Array]:
    """Compute Wilson's lower and upper bounds, each with the confidence ``one_sided``."""
    value = statistic.value
    variance = _variance(statistic.influence, group_ids)
    n_counted = (_sums(statistic.counted, group_ids) > 0).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A score that no example moves, such as a perfect one, has one trial for each group.
        trials = np.where(variance > 1e-18, value * (1 - value) / variance, n_counted)
        spread = _quantile(group_ids, one_sided) ** 2 / np.minimum(trials, statistic.max_trials)
        centre = (value + spread / 2) / (1 + spread)
        half = np.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    return (centre - half).clip(0, 1), (centre + half).clip(0, 1)


def is_ahead(ours: Statistic, theirs: Statistic, group_ids: Array, one_sided: float) -> bool:
    """Test, by a paired t-test, whether one score is above another on the same examples."""
    error = np.sqrt(_variance(ours.influence - theirs.influence, group_ids))
    difference = ours.value - theirs.value
    least_error = difference / len(np.unique(group_ids))  # a few groups can agree by chance
    return bool(
        difference > 1e-12
        and difference > _quantile(group_ids, one_sided) * np.maximum(error, least_error)
    )


def _sums(values: Array, group_ids: Array) -> Array:
    membership = sparse.csr_array((np.ones(len(group_ids)), (group_ids, np.arange(len(group_ids)))))
    return membership @ values


def _variance(influence: Array, group_ids: Array) -> Array:
    n_groups = len(np.unique(group_ids))
    return np.square(_sums(influence, group_ids)).sum(axis=0) * n_groups / max(n_groups - 1, 1)


def _quantile(group_ids: Array, confidence: float) -> float:
    """Return the quantile of Student's t, as few groups leave the variance itself in doubt."""
    return stdtrit(max(len(np.unique(group_ids)) - 1, 1), confidence)
