"""A weighted average of learners, with weights from a genetic algorithm."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import has_fit_parameter

from miml.learners.base import SEED_LIMIT, seed_parameters
from miml.metrics import label_scores
from miml.solvers.genetic import error_correlation, evolve_weights
from miml.utils.progress import stage, track
from miml.utils.types import Array, Estimator, Labels, Seed
from miml.utils.validation import check_choice, check_count

_HOLD_OUT_ONE_IN = 5  # rows, on which the genetic algorithm judges the members


@dataclass(eq=False, repr=False)
class GAEnsemble(BaseEstimator):
    """Section 3.4 of Yin et al. 2016, for checked rows (or a Gram matrix) and labels.

    Members differ by their seed or, if ``estimator`` takes none, by a bootstrap resample. With
    ``weighting="ga"`` they are fitted on four fifths of the rows, weighted by their errors on
    the other fifth, and fitted again on all rows with the same seeds and resamples.

    Parameters
    ----------
    estimator : estimator
        What each member is a copy of.
    n_estimators, weighting
        As in :class:`~miml.MIMLELM`.
    random_state : int, RandomState or None
        Seeds the members, the held-out rows and the genetic algorithm.
    """

    estimator: Estimator
    n_estimators: int = 10
    weighting: str = "ga"
    random_state: Seed = None

    def fit(self, X: Array, Y: Labels) -> Self:
        """Weight and fit the members on ``X``. Every row of ``Y`` must have a known entry."""
        check_count("n_estimators", self.n_estimators)
        check_choice("weighting", self.weighting, ("ga", "equal"))
        rng = check_random_state(self.random_state)
        self.stage_seconds_ = {"genetic algorithm": 0.0}
        seeds = rng.randint(SEED_LIMIT, size=self.n_estimators)
        if self.weighting == "ga" and self.n_estimators > 1 and len(X) >= _HOLD_OUT_ONE_IN:
            self.weights_ = self._evolved_weights(X, Y, seeds, rng)
        else:
            self.weights_ = np.full(self.n_estimators, 1 / self.n_estimators)
        self.estimators_ = self._fit_members(X, Y, np.arange(len(X)), seeds)
        return self

    def _evolved_weights(
        self, X: Array, Y: Labels, seeds: Array, rng: np.random.RandomState
    ) -> Array:
        """Evolve the members' weights, from their errors on rows that they were not fitted on."""
        held, kept = np.split(rng.permutation(len(X)), [len(X) // _HOLD_OUT_ONE_IN])
        if get_tags(self.estimator).input_tags.pairwise:
            X = X[:, kept]  # a Gram matrix has a column for each training row
        members = self._fit_members(X, Y, kept, seeds)
        outputs = np.array([label_scores(member, X[held]) for member in members])
        with stage(self.stage_seconds_, "genetic algorithm"):
            return evolve_weights(error_correlation(outputs, 2 * Y[held] - 1), rng)

    def _fit_members(self, X: Array, Y: Labels, rows: Array, seeds: Array) -> list[Any]:
        """Fit one member for each seed, on the positions ``rows`` of ``X`` and ``Y``."""
        n_all = len(X)
        if len(rows) < n_all:
            X = X[rows]
        Y = Y[rows]
        members = [clone(self.estimator) for _ in seeds]
        for member, seed in track(list(zip(members, seeds, strict=True)), "members"):
            seed_names = seed_parameters(member)
            # Drawn over all rows, so that the member has the same resample in both of its fits.
            counts = _bootstrap_counts(n_all, seed)[rows]
            if seed_names or self.n_estimators == 1 or not counts.any():
                member.set_params(**dict.fromkeys(seed_names, int(seed)))
                member.fit(X, Y)
            elif has_fit_parameter(member, "sample_weight"):
                member.fit(X, Y, sample_weight=counts.astype(float))
            else:
                member.fit(X.repeat(counts, axis=0), Y.repeat(counts, axis=0))
        return members

    def decision_function(self, X: Array) -> Array:
        """Return the weighted mean of the members' scores for ``X``."""
        outputs = [label_scores(member, X) for member in self.estimators_]
        return np.average(outputs, axis=0, weights=self.weights_)


def _bootstrap_counts(n_rows: int, seed: int) -> Array:
    """Count how often each row occurs in a bootstrap resample."""
    draws = check_random_state(seed).randint(n_rows, size=n_rows)
    return np.bincount(draws, minlength=n_rows)
