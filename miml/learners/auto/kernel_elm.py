"""KernelELMCV: a kernel ELM for bags or rows that tunes, calibrates and explains itself."""

from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, log_expit, logit
from sklearn.utils.validation import check_is_fitted

from miml.core.bags import (
    Array,
    count_examples,
    label_frequencies,
    split_like,
    take,
)
from miml.core.batching import in_batches
from miml.core.groups import of_rows
from miml.core.parameters import check_choice, check_count
from miml.core.progress import showing
from miml.learners.auto import blend, calibration
from miml.learners.auto.annotation import Annotator, fit_annotator
from miml.learners.auto.correction import Correction, corrected, fit_correction
from miml.learners.auto.families import Family
from miml.learners.auto.holding_out import HeldOut
from miml.learners.auto.scalings import thin
from miml.learners.auto.selection import Selection
from miml.learners.base import BagsOrRows

_LEAST_MAX_EXACT = 20

# Each model's examples in every form that it compares new ones with. They are kept out of the model
# itself, so that they are never saved with it.
_prepared: WeakKeyDictionary[Any, dict[tuple[str, bool], Any]] = WeakKeyDictionary()


class KernelELMCV(BagsOrRows):
    """A blend of kernel ELMs, chosen by closed-form leave-one-out. There is nothing to tune.

    It tries up to four scalings of the features, five kernels for bags or four for rows, and three
    ridge strengths, and weights them by their leave-one-out predictions on the training data. Those
    predictions also teach it how labels depend on each other, calibrate its probabilities and set
    its thresholds. Features need no scaling beforehand. docs/methods.md has the details.

    Parameters
    ----------
    threshold : {"f1", "hamming"}
        What each label's threshold aims at: micro-averaged F1, or the fewest wrong entries, which
        predicts fewer labels. Scores and probabilities do not depend on it.
    label_correlation : bool
        Whether a second kernel ELM may correct each label's score from the scores of all labels.
        It is kept only if it lowers the leave-one-out error.
    max_exact : int
        Up to this many labelled examples the fit is exact, in time cubic in their number. Above,
        kernels are chosen on a sample of half this size. Up to 4.5 times this size, the best are
        then fitted to all examples, through one matrix over their pairs. Beyond that, or for large
        bags, three to six are fitted through Nyström features, in linear time.
    at_least_one, verbose
        As in :class:`~miml.MIMLELM`.
    random_state : int, RandomState or None
        Seeds those samples. An exact fit involves no chance.

    Attributes
    ----------
    blend_ : list of dict
        The scaling, kernel, width, penalty and weight of each member, the heaviest first.
    thresholds_ : ndarray of shape (labels,)
        ``predict`` gives the labels whose probability is above these.
    support_ : ndarray
        The positions of the training examples that the model keeps, and compares new ones with.
    approximations_ : dict
        What was approximated, in words; empty if nothing was.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(80, random_state=0)
    >>> model = KernelELMCV().fit(data.X[:60], data.Y[:60])
    >>> model.predict_proba(data.X[65:66]).round()
    array([[1., 0., 1., 0.]])
    >>> model.instance_scores(data.X[65:66])[0].argmax(axis=1), data.instance_labels[65]
    (array([0, 2, 2]), array([0, 2, 2]))
    """

    binary_ = False  # whether it learnt two classes; a file of format 1 does not say

    def __init__(
        self,
        *,
        threshold: str = "f1",
        label_correlation: bool = True,
        max_exact: int = 3000,
        at_least_one: bool | str = "auto",
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.threshold = threshold
        self.label_correlation = label_correlation
        self.max_exact = max_exact
        self.at_least_one = at_least_one
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from the examples and their known labels.

        Parameters
        ----------
        X : rows of shape (n, features), or n bags of shape (instances, features)
        y : array of shape (n, labels) or (n,)
            As for every learner: 1, 0, or NaN for unknown; or one class for each example.
        groups : n names or numbers, optional
            Examples of one group, such as a patient, are left out together. None, NaN and ``""``
            are no group.
        """
        return self._learn(X, y, groups)

    def _restrict(self, X: Any, rows: Array) -> Any:
        self.support_ = rows
        return super()._restrict(X, rows)

    def _fit(self, X: Any, Y: Array, groups: Array | None = None) -> None:
        check_choice("threshold", self.threshold, ("f1", "hamming"))
        check_choice("label_correlation", self.label_correlation, (True, False))
        check_count("max_exact", self.max_exact, _LEAST_MAX_EXACT)
        _prepared.pop(self, None)
        self.binary_ = not self.multilabel_ and Y.shape[1] == 2
        chosen = Selection(X, Y, groups, self.max_exact, self.random_state)
        self.approximations_ |= chosen.approximations
        watched = chosen.watched
        watched_rows = self.support_[watched]
        self._keep_examples(chosen, Y)

        groups = of_rows(chosen.groups, watched)
        targets = chosen.targets if groups is None else chosen.targets[watched]
        left_out = self._combine(chosen.members, Y[watched], targets, groups)
        X_watched = take(chosen.X, watched)
        del chosen  # its members may fill a gigabyte
        left_out = self._correct(left_out, X_watched, Y[watched], groups)
        self._held_out = HeldOut(watched_rows, self._calibrate(left_out, Y, watched))
        self._annotator: Annotator | None = None  # instance_scores fits it on first use

    def _keep_examples(self, chosen: Selection, Y: Array) -> None:
        """Keep those with which new examples are compared."""
        self.support_ = self.support_[chosen.kept]
        self.examples_ = take(chosen.X, chosen.kept)
        self.labels_ = Y[chosen.kept]
        if self.takes_bags_:
            self.examples_ = [bag.copy() for bag in self.examples_]
            self.max_bag_size_ = chosen.max_bag_size
            self.instance_kernel_ = chosen.instance_kernel

    def _combine(
        self, members: list[blend.Member], Y: Array, targets: Array, groups: Array | None
    ) -> Array:
        """Weight the members, which were judged on ``targets``, and add them up.

        Returns the blend's leave-one-out scores for the watched examples, whose labels are ``Y``.
        Each of ``terms_`` is a family, its summed coefficients and its summed weights, the last
        two with one entry for each width.
        """
        weights, left_out = blend.weigh(members, Y, targets, groups)
        # The weight that the members leave over goes to the labels' frequencies.
        self.intercept_ = (1 - weights.sum()) * label_frequencies(targets)
        self.terms_: list[tuple[Family, Array, Array]] = []
        self.blend_: list[dict[str, Any]] = []
        for family in blend.families_of(members):
            width_weights = np.zeros(len(family.widths))
            coefficients = np.zeros((len(family.widths), *self.labels_.shape))
            for member, weight in zip(members, weights.tolist(), strict=True):
                if member.family is family and weight != 0:
                    coefficients[member.width] += weight * member.fit.weights
                    width_weights[member.width] += weight
                    self.intercept_ += weight * member.fit.intercept
                    self.blend_.append(_describe(member, weight))
            if not weights.any():  # no kernel helps, but most_similar still needs some
                width_weights[:] = 1
            if width_weights.any():
                self.terms_.append((family, coefficients, width_weights))
        self.blend_.sort(key=lambda description: -description["weight"])
        return left_out

    def _correct(self, scores: Array, X: Any, Y: Array, groups: Array | None) -> Array:
        """Keep a ``correction_`` if one helps, and return the leave-one-out ``scores`` after it."""
        self.correction_: Correction | None = None
        if not self.label_correlation or Y.shape[1] < 2:
            return scores
        inputs = scores
        gaps = np.isnan(scores)
        if gaps.any():  # an unknown label took no part in the fit, so its plain score is held out
            inputs = np.where(gaps, self._blended(X), scores)
        found = fit_correction(inputs, Y - scores, groups)
        if found is None:
            return scores
        self.correction_, changes = found
        return scores + changes

    def _calibrate(self, left_out: Array, Y: Array, watched: Array) -> Array:
        """Fit ``link_`` and ``thresholds_`` to leave-one-out scores, and return their log-odds."""
        self.link_ = calibration.fit_link(left_out, Y[watched])
        log_odds = calibration.log_odds(left_out, self.link_)
        self.thresholds_ = calibration.label_thresholds(expit(log_odds), Y[watched], self.threshold)
        never_positive = ~(Y == 1).any(axis=0)
        self.thresholds_[never_positive] = 1
        return log_odds

    def _thinned(self, X: Any) -> Any:
        """New bags, thinned as the training bags were. Rows are returned as they are."""
        return thin(X, self.max_bag_size_) if self.takes_bags_ else X

    def _kernels(self, family: Family, X: Any) -> Array:
        """The family's kernels between ``X`` and ``examples_``, one matrix to a width."""
        prepared = _prepared.setdefault(self, {})
        if family.preparation not in prepared:
            prepared[family.preparation] = family.prepare(self.examples_)
        return family.compare(family.prepare(X), prepared[family.preparation])

    def _blended(self, X: Any) -> Array:
        """The blend's scores, before correction and calibration."""
        scores = np.tile(self.intercept_, (count_examples(X), 1))
        for family, coefficients, _ in self.terms_:
            scores += (self._kernels(family, X) @ coefficients).sum(axis=0)
        return scores

    def _scores(self, X: Any) -> Array:
        scores = self._blended(self._thinned(X))
        if self.correction_ is not None:
            scores = corrected(scores, self.correction_)
        log_odds = calibration.log_odds(scores, self.link_)
        # Of two classes, the difference of these is the log-odds of the second.
        return log_expit(log_odds) if self.binary_ else log_odds

    def _cuts(self) -> Array:
        return logit(self.thresholds_)

    def predict_proba(self, X: Any) -> Array:
        """Calibrated ``(n, labels)`` probabilities for the examples ``X``.

        ``decision_function`` gives their log-odds.
        """
        P = (np.exp if self.binary_ else expit)(self._checked_scores(X))
        return P if self.multilabel_ else P / P.sum(axis=1, keepdims=True)

    def instance_scores(self, X: Any) -> list[Array]:
        """For each bag of ``X``, the ``(instances, labels)`` scores of its instances.

        Scores run from about 0 to about 1. They come from a model of single instances, which the
        first call learns from the training bags' labels. They do not add up to the bag's scores.
        """
        check_is_fitted(self, "classes_")
        if not self.takes_bags_:
            raise ValueError("This model was fitted on rows, which have no instances.")
        bags = self._check_input(X, reset=False)
        scaling, gamma = self.instance_kernel_
        with showing(self.verbose):
            if self._annotator is None:
                self._annotator = fit_annotator(scaling(self.examples_), self.labels_, gamma)
            scores = self._annotator.scores(scaling(np.concatenate(bags)))
        scores = scores[:, self.first_identical_label_]
        return split_like(scores, bags)

    def most_similar(self, X: Any, n_neighbors: int = 3) -> tuple[Array, Array]:
        """The training examples most like each of ``X``, by the blend of the model's kernels.

        Parameters
        ----------
        X : bags or rows
            Whichever the model was fitted on.
        n_neighbors : int
            How many to find for each. Only the examples in ``support_`` are searched.

        Returns
        -------
        positions, similarities : ndarrays of shape (n, n_neighbors)
            Positions in the training data, and similarities from 0 to 1; the most similar first.
        """
        check_is_fitted(self, "classes_")
        check_count("n_neighbors", n_neighbors)

        def nearest(batch: Any) -> Array:
            K = self._similarities(self._thinned(batch))
            order = np.argsort(-K, axis=1, kind="stable")[:, :n_neighbors]
            # Stacked, because in_batches collects a single array.
            return np.stack([self.support_[order], np.take_along_axis(K, order, axis=1)], axis=1)

        found = in_batches(nearest, self._check_input(X, reset=False), "similar examples")
        positions = found[:, 0].astype(int)
        similarities = found[:, 1].clip(0, 1)
        return positions, similarities

    def _similarities(self, X: Any) -> Array:
        """The weighted mean of the blend's kernels between ``X`` and ``examples_``."""
        K = np.zeros((count_examples(X), len(self.support_)))
        for family, _, width_weights in self.terms_:
            K += np.tensordot(width_weights, self._kernels(family, X), axes=1)
        return K / sum(width_weights.sum() for _, _, width_weights in self.terms_)


def _describe(member: blend.Member, weight: float) -> dict[str, Any]:
    """A member's entry in ``blend_``."""
    return {
        "scaling": member.family.scaling.name,
        "kernel": member.family.kind,
        "width": member.family.widths[member.width],
        "penalty": member.penalty,
        "weight": weight,
    }
