"""A weighted mean of several learners' probabilities, with weights from held-out examples."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, log_expit, logsumexp

from miml.core.bags import Array
from miml.learners.self_tuning import HeldOut

_SHRINKAGE = 1.0  # towards equal weights, in units of squared error; it matters on small data only
_LEAST_WEIGHT = 0.03  # a lighter member is not worth its time in prediction
_FIRMNESS = 1e3  # of the equation that makes the weights add up to 1


def in_common(held_out: Sequence[HeldOut]) -> tuple[Array, Array]:
    """The rows that all learners held out, and their ``(learners, rows, labels)`` log-odds."""
    rows = reduce(np.intersect1d, (each.rows for each in held_out), np.sort(held_out[0].rows))
    log_odds = []
    for each in held_out:
        order = np.argsort(each.rows)
        log_odds.append(each.log_odds[order[np.searchsorted(each.rows, rows, sorter=order)]])
    return rows, np.array(log_odds)


def weigh(log_odds: Array, Y: Array, frequencies: Array) -> tuple[Array, Array]:
    """Find stacking weights by non-negative least squares, and each learner's own error.

    The weights add up to 1. An error is a squared error as a share of that of the labels'
    ``frequencies``, over the entries that are known and that every learner predicted.
    """
    usable = ~np.isnan(Y + log_odds.sum(axis=0))
    residuals = expit(log_odds[:, usable]) - Y[usable]
    n_learners = len(residuals)
    # As the weights add up to 1, the mixture's residuals are the same mixture of the learners'.
    gram = residuals @ residuals.T
    penalised = gram + _SHRINKAGE * np.eye(n_learners)
    root = np.linalg.cholesky(penalised / penalised.trace(), upper=True)
    equations = np.vstack([root, np.full(n_learners, _FIRMNESS)])
    weights, _ = nnls(equations, np.r_[np.zeros(n_learners), _FIRMNESS])
    weights[weights < _LEAST_WEIGHT] = 0
    baseline_error = np.square(Y - frequencies)[usable].sum() or np.nan
    return weights / weights.sum(), gram.diagonal() / baseline_error


def mix(log_odds: Array, weights: Iterable[float]) -> Array:
    """The log-odds of the weighted mean of the probabilities, with all digits near 0 and 1."""
    shares = np.fromiter(weights, float)[:, None, None]
    present = logsumexp(log_expit(log_odds), axis=0, b=shares)
    absent = logsumexp(log_expit(-log_odds), axis=0, b=shares)
    return present - absent
