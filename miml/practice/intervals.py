"""Confidence intervals for scores between 0 and 1, on examples that may come in groups.

Each example pulls a score up or down a little: that is its *influence*. The influences of a group
add up, and the squares of those sums give the variance. The interval is Wilson's, for the number of
independent trials that would have this variance.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from miml.utils.types import Array

_TRIALS_OF_A_RANK = 3  # a uniform rank varies a third as much as a coin


class Measure(NamedTuple):
    """One score or several. The matrices have a row to an example and a column to a score."""

    value: Array
    influence: Array
    counted: Array  # nonzero where the example takes part
    most_trials: Array | float


def ratio(above: Array, below: Array, *, of_counts: bool = True) -> Measure:
    """The columns' sums in ``above`` over those in ``below``; NaN where the latter is 0."""
    total = below.sum(axis=0).astype(float)
    total[total == 0] = np.nan
    value = above.sum(axis=0) / total
    return Measure(value, (above - value * below) / total, below, total if of_counts else np.inf)


def auc(Y: Array, scores: Array) -> Measure:
    """Each label's area under the ROC curve. An example's influence is that of its own rank."""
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
    return Measure(value, influence, rarer, _TRIALS_OF_A_RANK * rarer.sum(axis=0))


def weighted_mean(measure: Measure, weights: Array | None = None) -> Measure:
    """The mean of several scores. By default each is weighted by the examples that it counts."""
    weights = measure.counted.sum(axis=0) if weights is None else weights
    weights = weights / (weights.sum() or np.nan)
    return Measure(
        np.array([np.nan_to_num(measure.value) @ weights]),
        np.nan_to_num(measure.influence) @ weights[:, None],
        measure.counted.sum(axis=1, keepdims=True),
        np.sum(measure.most_trials),
    )


def bounds(measure: Measure, units: Array, one_sided: float = 0.975) -> tuple[Array, Array]:
    """The lower and the upper bounds, each with the confidence ``one_sided``."""
    value = measure.value
    variance = _variance(measure.influence, units)
    n_counted = (_sums(measure.counted, units) > 0).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A score that no example moves, such as a perfect one, has one trial for each group.
        trials = np.where(variance > 1e-18, value * (1 - value) / variance, n_counted)
        spread = _quantile(units, one_sided) ** 2 / np.minimum(trials, measure.most_trials)
        centre = (value + spread / 2) / (1 + spread)
        half = np.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    return (centre - half).clip(0, 1), (centre + half).clip(0, 1)


def is_ahead(ours: Measure, theirs: Measure, units: Array, one_sided: float) -> bool:
    """Whether one score is above another on the same examples, with that confidence."""
    error = np.sqrt(_variance(ours.influence - theirs.influence, units))
    lead = ours.value - theirs.value
    least_error = lead / len(np.unique(units))  # a few groups can agree by chance
    return bool(
        lead > 1e-12 and lead > _quantile(units, one_sided) * np.maximum(error, least_error)
    )


def _sums(values: Array, units: Array) -> Array:
    membership = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
    return membership @ values


def _variance(influence: Array, units: Array) -> Array:
    n_units = len(np.unique(units))
    return np.square(_sums(influence, units)).sum(axis=0) * n_units / max(n_units - 1, 1)


def _quantile(units: Array, confidence: float) -> float:
    """Of Student's t, as few groups leave the variance itself in doubt."""
    return stdtrit(max(len(np.unique(units)) - 1, 1), confidence)
