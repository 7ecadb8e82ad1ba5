"""AutoMIML: the default learner, which fits those that suit the data and blends them."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from miml.core.bags import (
    Array,
    Bags,
    is_labelled,
    label_frequencies,
)
from miml.core.progress import track
from miml.core.stopwatch import stage
from miml.learners.auto import mixture
from miml.learners.auto.members import AS_GIVEN, line_up
from miml.learners.base import TrainingSet
from miml.learners.calibration import fit_platt
from miml.learners.self_tuning import HeldOut, SelfTuningLearner


class AutoMIML(SelfTuningLearner):
    """The learner to start with: a stacked ensemble for bags or rows, with nothing to tune.

    Its members are :class:`~miml.KernelELMCV` and :class:`~miml.MIMLPool` on bags; and KernelELMCV,
    extra trees and logistic regression on rows. It leaves out what the data's size or shape rules
    out. Each member predicts examples that it was fitted without. Those predictions give the
    weights with which the members' probabilities are averaged, calibrate the average, and set its
    thresholds. :meth:`explain` says what it chose, and docs/methods.md has the details.

    Its instance scores are those of the member with the greater weight, the bag kernels or
    MIMLPool. They are MIMLPool's if it was given instance labels, or if the bag kernels were left
    out.

    Bags may be dense, sparse, float32 or memory-mapped, and rows dense or sparse. Most labels may
    be unknown.

    Parameters
    ----------
    threshold : {"f1", "hamming"}
        As in :class:`~miml.KernelELMCV`.
    at_least_one, verbose
        As in :class:`~miml.MIMLELM`.
    random_state : int, RandomState or None
        Seeds the members.

    Attributes
    ----------
    weights_ : dict
        Each member's weight, by name. They add up to 1.
    thresholds_ : ndarray of shape (labels,)
        ``predict`` gives the labels whose probability is above these. After a fit on a vector of
        classes it gives the likeliest, and they play no part.
    approximations_ : dict
        What its members approximated, in words; empty if nothing was.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(80, random_state=0)
    >>> model = AutoMIML().fit(data.X[:60], data.Y[:60])
    >>> list(model.weights_), model.predict(data.X[65:66])
    (['bag kernels', 'MIMLPool'], array([[1, 0, 1, 0]]))
    """

    _takes_stored_bags = True
    _uses_unlabelled = True

    def __init__(
        self,
        *,
        threshold: str = "f1",
        at_least_one: bool | str = "auto",
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.threshold = threshold
        self.at_least_one = at_least_one
        self.verbose = verbose
        self.random_state = random_state

    def _tune(self, training: TrainingSet) -> HeldOut:
        X, Y = training.X, training.Y
        self.knows_instances_ = any((own >= 0).any() for own in training.instance_labels or ())
        self.members_, self.left_out_ = line_up(X, Y, self.knows_instances_)

        # 1. Fit each member, which also predicts examples that it has held out.
        self.stage_seconds_: dict[str, float] = {}
        held_out: dict[str, HeldOut] = {}
        for name, member in track(self.members_.items(), "members"):
            rows = member.training_rows(Y, held_out.values(), self.random_state)
            with stage(self.stage_seconds_, name):
                held_out[name] = member.fit(training, rows, self.get_params())
            if member.sample_size is not None:
                counts = f"{len(rows):,} of {is_labelled(Y).sum():,}"
                self.approximations_[f"fit of {name}"] = f"on {counts} examples"
            self.approximations_ |= member.learner.approximations_

        # 2. Weight the members by their errors on the examples that all of them held out.
        rows, log_odds = mixture.in_common(list(held_out.values()))
        weights, errors = mixture.weigh(log_odds, Y[rows], label_frequencies(Y))
        self.weights_ = dict(zip(held_out, weights.tolist(), strict=True))
        self.errors_ = dict(zip(held_out, errors.tolist(), strict=True))
        self.n_held_out_ = len(rows)

        # 3. Recalibrate the average by Platt scaling: averaged probabilities are underconfident.
        rows, log_odds = mixture.in_common([held_out[name] for name in self._used_weights])
        averaged = mixture.mix(log_odds, self._used_weights.values())
        self.platt_ = fit_platt(averaged, np.where(np.isnan(averaged), np.nan, Y[rows]))

        if self.knows_instances_:  # they can tell apart labels that are identical on the bags
            self.first_identical_label_ = self.members_["MIMLPool"].learner.first_identical_label_
        return HeldOut(rows, self.platt_(averaged))

    @property
    def _used_weights(self) -> dict[str, float]:
        """The weights that are not 0."""
        return {name: weight for name, weight in self.weights_.items() if weight}

    def _log_odds(self, X: Any) -> Array:
        log_odds = np.array([self.members_[name].log_odds(X) for name in self._used_weights])
        return self.platt_(mixture.mix(log_odds, self._used_weights.values()))

    def _instance_scores(self, bags: Bags) -> Array:
        all_see_instances = all(member.form == AS_GIVEN for member in self.members_.values())
        heaviest = max(self.weights_, key=self.weights_.__getitem__)
        name = heaviest if all_see_instances and not self.knows_instances_ else "MIMLPool"
        scores = np.vstack(self.members_[name].learner.instance_scores(bags)).clip(0, 1)
        if self.binary_:
            scores[:, 0] = 1 - scores[:, 1]
        return scores

    def explain(self) -> str:
        """A few lines on the members that it chose, those that it left out, and why."""
        check_is_fitted(self, "classes_")
        lines = [f"Members, with their errors on {self.n_held_out_:,} held-out examples:"]
        for name in sorted(self.weights_, key=self.weights_.__getitem__, reverse=True):
            error = "not known" if np.isnan(self.errors_[name]) else f"{self.errors_[name]:.2f}"
            lines.append(f"  {name}: weight {self.weights_[name]:.2f}, error {error}")
        lines.append("  (An error of 1 is that of the labels' frequencies, and 0 is perfect.)")
        lines += [f"Left out {name}: {reason}." for name, reason in self.left_out_.items()]
        return "\n".join(lines)
