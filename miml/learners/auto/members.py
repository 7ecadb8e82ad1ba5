"""Which learners take part in AutoMIML. The data's size and shape decide, before any fit."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context

from miml.core.bags import Array, Bags, is_labelled, sizes_of, take
from miml.core.batching import sample
from miml.core.groups import of_rows
from miml.learners.auto import budget
from miml.learners.auto.kernel_elm import KernelELMCV
from miml.learners.auto.pool.learner import MIMLPool
from miml.learners.base import TrainingSet
from miml.learners.everyday.logistic import Logistic
from miml.learners.everyday.trees import Trees
from miml.learners.everyday.vectors import pooled
from miml.learners.self_tuning import HeldOut

_MOST_POOL_LABELS = 64  # with more, MIMLPool takes many times as long as the kernels
_MOST_POOL_INSTANCES = 200_000  # likewise
_MOST_LOGISTIC_CELLS = 3e6  # examples × labels; likewise
_MOST_KERNEL_WORK = 5e10  # pairs of instances × their cost; about half a minute
_PAIR_OVERHEAD = 30  # a pair of instances costs this much beyond its number of features
_MOST_COPIED_CELLS = 1e8  # the bag kernels want all instances in float64

KINDS = (KernelELMCV, MIMLPool, Logistic, Trees)
AS_GIVEN, POOLED, AS_BAGS = "as given", "pooled", "as bags"


class Member(NamedTuple):
    """A learner, and the ``form`` in which it gets the examples.

    If there is a ``sample_size``, it learns from about that many of the labelled ones.
    """

    learner: Any
    form: str = AS_GIVEN
    sample_size: int | None = None

    def view(self, X: Any) -> Any:
        """The bags or rows ``X`` as the learner takes them."""
        if self.form == POOLED:
            return pooled(X)
        if self.form == AS_BAGS:
            return [X[row : row + 1] for row in range(X.shape[0])]
        return X

    def training_rows(self, Y: Array, earlier: Iterable[HeldOut], random_state: Any) -> Array:
        """Choose the member's training rows, including those that earlier members held out."""
        if self.sample_size is None:
            return np.arange(len(Y))
        labelled = np.flatnonzero(is_labelled(Y))
        sampled = labelled[sample(len(labelled), self.sample_size, random_state)]
        return np.unique(np.concatenate([sampled, *(each.rows for each in earlier)]))

    def fit(self, training: TrainingSet, rows: Array, params: dict[str, Any]) -> HeldOut:
        """Fit the learner to some ``rows``, with those of AutoMIML's ``params`` that it shares."""
        shared = {"threshold", "verbose", "random_state"} & self.learner.get_params().keys()
        self.learner.set_params(**{name: params[name] for name in shared})
        X = training.X if len(rows) == len(training.Y) else take(training.X, rows)
        instance_labels = None
        if training.instance_labels and isinstance(self.learner, MIMLPool):
            instance_labels = take(training.instance_labels, rows)
        with config_context(assume_finite=True):  # AutoMIML has checked every value
            own_rows, log_odds = self.learner._fit_held_out(
                self.view(X), training.Y[rows], of_rows(training.groups, rows), instance_labels
            )
        return HeldOut(rows[own_rows], log_odds)

    def log_odds(self, X: Any) -> Array:
        """Predict for examples that AutoMIML has checked."""
        with config_context(assume_finite=True):
            return self.learner.decision_function(self.view(X))


class Lineup(NamedTuple):
    """The members by name, and the reason for each candidate that is left out."""

    members: dict[str, Member]
    left_out: dict[str, str]


def line_up(X: Any, Y: Array, has_instance_labels: bool) -> Lineup:
    """The unfitted members for bags or rows."""
    if isinstance(X, list):
        return _for_bags(X, Y, has_instance_labels)
    return _for_rows(X, Y)


def _for_bags(bags: Bags, Y: Array, has_instance_labels: bool) -> Lineup:
    kernels = KernelELMCV()
    pool = Member(MIMLPool())
    labelled = take(bags, np.flatnonzero(is_labelled(Y)))
    obstacle = _against_bag_kernels(labelled, kernels.max_exact)
    if obstacle:
        members = {"kernels on pooled features": Member(kernels, POOLED), "MIMLPool": pool}
        return Lineup(members, {"bag kernels": obstacle})
    members = {"bag kernels": Member(kernels)}
    if not has_instance_labels:
        if Y.shape[1] > _MOST_POOL_LABELS:
            return Lineup(members, {"MIMLPool": f"it would be slow on {Y.shape[1]:,} labels"})
        affordable = int(_MOST_POOL_INSTANCES / sizes_of(labelled).mean())
        if affordable < len(labelled):
            pool = pool._replace(sample_size=affordable)
    return Lineup(members | {"MIMLPool": pool}, {})


def _against_bag_kernels(labelled: Bags, max_exact: int) -> str | None:
    """Why kernels that compare all pairs of instances cannot be used, if they cannot."""
    if sparse.issparse(labelled[0]):
        return "the bags are sparse"
    sizes = sizes_of(labelled)
    n_features = labelled[0].shape[1]
    n_compared = sizes.mean() * budget.examples_to_search(len(sizes), max_exact)
    is_slow = n_compared**2 * (n_features + _PAIR_OVERHEAD) > _MOST_KERNEL_WORK
    if is_slow or sizes.sum() * n_features > _MOST_COPIED_CELLS:
        return f"comparing {sizes.sum():,} instances in pairs would take too long"
    return None


def _for_rows(X: Any, Y: Array) -> Lineup:
    kernels = KernelELMCV()
    members = {"kernels": Member(kernels), "extra trees": Member(Trees())}
    labelled = is_labelled(Y)
    n_labelled, n_labels = labelled.sum(), Y.shape[1]
    if n_labelled < len(Y) / 2 and n_labels <= _MOST_POOL_LABELS:
        # On bags of one row it is logistic regression, with features that unlabelled rows shape.
        return Lineup(members | {"MIMLPool": Member(MIMLPool(), AS_BAGS)}, {})
    kernels_see_all = budget.members_to_fit_whole(X, Y[labelled], kernels.max_exact) > 0
    if kernels_see_all and n_labelled * n_labels > _MOST_LOGISTIC_CELLS:
        reason = f"it would be slow on {n_labelled:,} rows with {n_labels:,} labels"
        return Lineup(members, {"logistic regression": reason})
    return Lineup(members | {"logistic regression": Member(Logistic())}, {})
