"""Choosing a learner's setting on held-out examples, which also calibrate its scores."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from miml import metrics
from miml.core.bags import Array
from miml.core.progress import track
from miml.learners import calibration
from miml.learners.base import SEED_LIMIT, TrainingSet, check_magnitudes
from miml.learners.everyday.vectors import fit_scaler, pooled
from miml.learners.search import Setting, first_best
from miml.learners.self_tuning import (
    ENOUGH_HELD_OUT,
    CalibratedLearner,
    HeldOut,
    deal,
    folds_to_run,
)

_FEWEST_RANKED = 20
_AUC_WEIGHT = 0.1

Predictor = Any  # a record that, called with scaled vectors, gives their (n, labels) scores


class Tuned(CalibratedLearner):
    """A learner on vectors that picks one of its ``_settings``, and is then fitted to all examples.

    Subclasses write ``_predictors``. Scores are calibrated log-odds, so a label is predicted where
    it is more likely than not.

    Parameters
    ----------
    random_state : int, RandomState or None
        Seeds the folds, and the learner.
    """

    _settings: ClassVar[Sequence[Setting]]
    _is_path = False  # whether the settings go from simple to flexible, so that it may stop early
    _gives_log_odds = False  # or else estimates of probabilities
    _enough_held_out = ENOUGH_HELD_OUT
    _takes_stored_bags = True

    def __init__(self, *, random_state: Any = 0) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from bags or rows. Examples of one of the ``groups`` are held out together."""
        self._fit_held_out(X, y, groups)
        return self

    def _predictors(
        self, F: Any, Y: Array, settings: Sequence[Setting], seed: int
    ) -> Iterator[Predictor]:
        """A model for each of ``settings``, fitted to the vectors ``F``."""
        raise NotImplementedError

    def _fit_calibrated(self, training: TrainingSet) -> HeldOut:
        seed = check_random_state(self.random_state).randint(SEED_LIMIT)
        vectors = pooled(training.X)
        check_magnitudes(self, vectors)
        self.scaler_ = fit_scaler(vectors)
        F = self.scaler_(vectors)
        rows, scores = self._tune(F, training.Y, training.groups, seed)
        fit_link = calibration.fit_platt if self._gives_log_odds else calibration.fit_link
        self.link_ = fit_link(scores, training.Y[rows])
        return HeldOut(rows, self._calibrated(scores))

    def _tune(self, F: Any, Y: Array, groups: Array | None, seed: int) -> tuple[Array, Array]:
        """Set ``best_params_`` and ``predictor_``. Returns the held-out rows, and their scores."""
        folds = deal(Y, groups, seed)
        n_run = folds_to_run(folds, self._enough_held_out)
        held = [np.flatnonzero(folds == fold) for fold in range(n_run)]
        held = [own for own in held if len(own)]
        paths = []
        for own in held:
            others = np.setdiff1d(np.arange(len(Y)), own) if len(Y) > 1 else own
            paths.append(self._predictors(F[others], Y[others], self._settings, seed))
        rows = np.concatenate(held)

        merits = []
        for _ in track(self._settings, "settings"):
            scores = np.vstack([next(path)(F[own]) for path, own in zip(paths, held, strict=True)])
            merits.append(merit(Y[rows], scores))
            best = first_best(np.array(merits))
            if best == len(merits) - 1:
                best_scores = scores
            elif self._is_path and best < len(merits) - 2:
                break
        self.best_params_ = self._settings[best]
        (self.predictor_,) = self._predictors(F, Y, [self.best_params_], seed)
        return rows, best_scores

    def _calibrated(self, scores: Array) -> Array:
        if isinstance(self.link_, calibration.Platt):
            return self.link_(scores)
        return calibration.log_odds(scores, self.link_)

    def _scores(self, X: Any) -> Array:
        return self._calibrated(self.predictor_(self.scaler_(pooled(X))))


def merit(Y: Array, scores: Array) -> float:
    """Average precision, if enough rows have labels to rank, plus a little of the AUC.

    The AUC decides where the labels' order says nothing, as with one label or with nested ones.
    """
    if not ((Y == 0).any() and (Y == 1).any()):
        return 0.0
    can_rank = metrics.is_rankable(Y).sum() >= _FEWEST_RANKED
    precision = metrics.average_precision(Y, scores) if can_rank else 0.0
    return precision + _AUC_WEIGHT * metrics.auc(Y, scores)
