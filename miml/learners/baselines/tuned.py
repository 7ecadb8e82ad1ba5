"""The base of the ordinary learners: one scaled vector to a bag, and a tuned setting."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from miml import metrics
from miml.geometry.scaling import inverse_frequencies, tf_idf
from miml.learners import calibration
from miml.learners.base import SEED_LIMIT, TrainingSet, check_magnitudes
from miml.learners.search import Setting, first_best
from miml.learners.self_tuning import (
    ENOUGH_HELD_OUT,
    CalibratedLearner,
    HeldOut,
    assign_folds,
    folds_to_run,
)
from miml.utils.bags import bag_summaries, bag_sums, blocks, dense, is_bags, join
from miml.utils.progress import track
from miml.utils.types import Array, Examples, ExamplesLike, Labels, LabelsLike, Rows, Seed

_MIN_RANKED = 20
_AUC_WEIGHT = 0.1

Predictor = Any  # a record that, called with scaled vectors, gives their (n, labels) scores


_MAX_DENSITY = 0.25  # the share of cells that are not zero, at most
_NEARLY_FULL = 0.5  # the same share, in one column
_ROUNDING = 1e-12  # a deviation below this share of the mean is only rounding error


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

    def __init__(self, *, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def fit(self, X: ExamplesLike, y: LabelsLike, groups: Any = None) -> Self:
        """Learn from bags or rows. Examples of one of the ``groups`` are held out together."""
        self._fit_and_validate(X, y, groups)
        return self

    def _predictors(
        self, F: Rows, Y: Labels, settings: Sequence[Setting], seed: int
    ) -> Iterator[Predictor]:
        """Fit a model to the vectors ``F`` for each of ``settings``."""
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

    def _tune(self, F: Rows, Y: Labels, groups: Array | None, seed: int) -> tuple[Array, Array]:
        """Set ``best_params_`` and ``predictor_``. Returns the held-out rows, and their scores."""
        folds = assign_folds(Y, groups, seed)
        n_run = folds_to_run(folds, self._enough_held_out)
        held = [np.flatnonzero(folds == fold) for fold in range(n_run)]
        held = [own for own in held if len(own)]
        paths = []
        for own in held:
            others = np.setdiff1d(np.arange(len(Y)), own) if len(Y) > 1 else own
            paths.append(self._predictors(F[others], Y[others], self._settings, seed))
        rows = np.concatenate(held)

        signed_by_setting = []
        for _ in track(self._settings, "settings"):
            scores = np.vstack([next(path)(F[own]) for path, own in zip(paths, held, strict=True)])
            signed_by_setting.append(validation_score(Y[rows], scores))
            best = first_best(np.array(signed_by_setting))
            if best == len(signed_by_setting) - 1:
                best_scores = scores
            elif self._is_path and best < len(signed_by_setting) - 2:
                break
        self.best_params_ = self._settings[best]
        (self.predictor_,) = self._predictors(F, Y, [self.best_params_], seed)
        return rows, best_scores

    def _calibrated(self, scores: Array) -> Array:
        if isinstance(self.link_, calibration.Platt):
            return self.link_(scores)
        return calibration.log_odds(scores, self.link_)

    def _scores(self, X: Examples) -> Array:
        return self._calibrated(self.predictor_(self.scaler_(pooled(X))))


def validation_score(Y: Labels, scores: Array) -> float:
    """Score a setting: average precision, if enough rows can be ranked, plus a little AUC.

    The AUC decides where the labels' order says nothing, as with one label or with nested ones.
    """
    if not ((Y == 0).any() and (Y == 1).any()):
        return 0.0
    can_rank = metrics.is_rankable(Y).sum() >= _MIN_RANKED
    precision = metrics.average_precision(Y, scores) if can_rank else 0.0
    return precision + _AUC_WEIGHT * metrics.auc(Y, scores)


def pooled(X: Examples) -> Any:
    """Pool a dense bag to its mean, minimum and maximum, and a sparse one to its sum. Rows stay."""
    if not is_bags(X):
        return X
    if sparse.issparse(X[0]):
        return bag_sums(X)
    runs = ([bag.astype(np.float64, copy=False) for bag in X[block]] for block in blocks(X))
    return join([bag_summaries(bags) for bags in runs])


class Scaler(NamedTuple):
    """Gives rows a length of about 1.

    ``"tf-idf"`` is for counts, ``"largest"`` divides other sparse features by their extremes, and
    ``"standard"`` is for the rest.
    """

    name: str
    centre: Array
    factors: Array

    def __call__(self, X: Rows) -> Any:
        if self.name == "standard":
            return (dense(X) - self.centre) * self.factors
        X = sparse.csr_array(X)
        if self.name == "tf-idf":
            return tf_idf(X, self.factors)
        return X @ sparse.diags_array(self.factors)


def fit_scaler(X: Rows) -> Scaler:
    """Fit the scaler that suits the rows ``X``."""
    n_rows, n_features = X.shape
    n_not_zero = (X != 0).sum()
    no_centre = np.zeros(n_features)
    if n_not_zero <= _MAX_DENSITY * n_rows * n_features:
        if _could_be_counts(X):
            return Scaler("tf-idf", no_centre, inverse_frequencies(X))
        if sparse.issparse(X):
            extremes = dense(abs(X).max(axis=0)).ravel()
            return Scaler("largest", no_centre, _inverse(extremes * np.sqrt(n_not_zero / n_rows)))
    X = dense(X)
    centre = X.mean(axis=0)
    deviations = X.std(axis=0)
    deviations[deviations <= _ROUNDING * abs(centre)] = 0
    return Scaler("standard", centre, _inverse(deviations * np.sqrt(n_features)))


def _could_be_counts(X: Rows) -> bool:
    """Check for counts. In a table of measurements, the full columns outweigh the rest."""
    is_full = (X != 0).sum(axis=0) > _NEARLY_FULL * X.shape[0]
    totals = X.sum(axis=0)
    return bool(X.min() >= 0 and totals[is_full].sum() <= totals.sum() / 2)


def _inverse(sizes: Array) -> Array:
    """Return 1 ÷ ``sizes``, with 0 for a feature that does not vary."""
    return 1 / np.where(sizes > 0, sizes, np.inf)
