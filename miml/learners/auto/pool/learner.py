"""MIMLPool: a learner of instances, whose time and memory are linear in their number."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from miml.core.bags import (
    Array,
    Bags,
    blocks,
    check_instance_labels,
    join,
    sizes_of,
    split_like,
)
from miml.core.parameters import check_choice
from miml.learners.auto import calibration
from miml.learners.auto.holding_out import HeldOut
from miml.learners.auto.pool.features import Gaussian
from miml.learners.auto.pool.pooling import POOLINGS
from miml.learners.auto.pool.search import Search
from miml.learners.auto.pool.task import Task
from miml.learners.base import SEED_LIMIT, Learner, check_bags_for, first_identical_labels


class MIMLPool(Learner):
    """Scores each instance, and pools the scores of a bag by log-sum-exp. There is nothing to tune.

    Use it where a few instances, its witnesses, cause each label, or where bags are large or
    sparse. Where a label describes the whole bag, :class:`~miml.KernelELMCV` is usually more
    accurate. Bags may be dense, sparse, float32 or memory-mapped, and need no scaling.

    It chooses its features (linear, TF-IDF, projected or Gaussian), its penalty and its pooling on
    held-out bags, which also calibrate its probabilities and set its thresholds. Bags with no known
    label shape the features if that helps on the held-out ones. docs/methods.md has the details.

    Parameters
    ----------
    pooling : {"auto", "sum", "max", "share", "mean"}
        ``"sum"`` adds the instances' odds, and ``"max"`` is nearer to the highest. Under those two,
        no instance can lower its bag's score. ``"share"`` averages the odds, for labels that depend
        on the share of witnesses. ``"mean"`` is nearer to the mean of the log-odds. ``"auto"``
        takes the sum, unless another is clearly better on held-out bags.
    threshold : {"f1", "hamming"}
        As in :class:`~miml.KernelELMCV`.
    at_least_one, verbose
        As in :class:`~miml.MIMLELM`.
    random_state : int, RandomState or None
        Seeds the folds, and the samples from which features are learnt.

    Attributes
    ----------
    best_params_ : dict
        The chosen ``features``, the bags that they were ``learnt_from``, the ``pooling`` and the
        ``penalty``, with their held-out log-``loss``.
    tried_ : list of dict
        The same for every choice that was tried.
    thresholds_ : ndarray of shape (labels,)
        ``predict`` gives the labels whose probability is above these. After a fit on a vector of
        classes it gives the likeliest, and they play no part.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(80, random_state=0)
    >>> model = MIMLPool().fit(data.X[:60], data.Y[:60])
    >>> model.predict(data.X[65:66])
    array([[1, 0, 1, 0]])
    >>> model.instance_scores(data.X[65:66])[0].argmax(axis=1), data.instance_labels[65]
    (array([0, 2, 2]), array([0, 2, 2]))
    """

    _takes = ("bags",)
    _uses_unlabelled = True
    _scales_features = True

    def __init__(
        self,
        *,
        pooling: str = "auto",
        threshold: str = "f1",
        at_least_one: bool | str = "auto",
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.pooling = pooling
        self.threshold = threshold
        self.at_least_one = at_least_one
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, instance_labels: Any = None, groups: Any = None) -> Self:
        """Learn from bags, their known labels, and the labels of any of their instances.

        Parameters
        ----------
        X : n bags of shape (instances, features)
        y : array of shape (n, labels) or (n,)
            As for every learner: 1, 0, or NaN for unknown; or one class for each bag. Of two
            classes, the second in sorted order is the one that witnesses cause.
        instance_labels : list of n int arrays, optional
            For each instance, the one label that it stands for, as a column of ``y`` (or a position
            in ``classes_``); −1 if that is not known. A bag's entry may be None.
        groups : n names or numbers, optional
            Bags of one group, such as a patient, are held out together. None, NaN and ``""`` are
            no group.
        """
        return self._learn(X, y, groups, instance_labels=instance_labels)

    @property
    def _keeps_examples(self) -> bool:
        return any(isinstance(step, Gaussian) for step in self.features_.steps)

    def _check_input(self, X: Any, *, reset: bool) -> Bags:
        return check_bags_for(self, X, reset=reset, as_stored=True)

    def _fit(
        self, X: Bags, Y: Array, instance_labels: Any = None, groups: Array | None = None
    ) -> None:
        check_choice("pooling", self.pooling, ("auto", *POOLINGS))
        check_choice("threshold", self.threshold, ("f1", "hamming"))
        self.binary_ = not self.multilabel_ and Y.shape[1] == 2
        if self.binary_:  # no instance causes the first class; it is the lack of the second
            Y = np.c_[np.full(len(Y), np.nan), Y[:, 1]]
        if instance_labels is not None:
            instance_labels = check_instance_labels(instance_labels, X, Y)
        seed = check_random_state(self.random_state).randint(SEED_LIMIT)
        task = Task(X, Y, instance_labels, seed, first_label=int(self.binary_), groups=groups)
        search = Search(task, self.pooling, seed)
        best = search.run(X)

        self.best_params_ = best.description
        self.tried_ = search.tried
        self.features_ = best.design.features
        self.pooling_ = best.pooling
        self.coef_, self.intercept_ = best.design.unfolded(best.models[task.final_models])
        self.platt_ = best.platt
        self._held_out = HeldOut(task.rows_held_out, self.platt_(best.held_out))
        P = expit(self._held_out.log_odds)
        self.thresholds_ = calibration.label_thresholds(P, task.Y_held_out, self.threshold)
        seen = task.targets[:, task.final_models]
        self.thresholds_[~(seen == 1).any(axis=0)] = 1
        # Instance labels may tell apart labels that are identical on the bags.
        self.first_identical_label_ = np.arange(2) if self.binary_ else first_identical_labels(seen)

    def _of_instances(self, bags: Bags) -> Array:
        """The scores of all instances of a few bags, before pooling and calibration."""
        return self.features_(join(bags)) @ self.coef_ + self.intercept_

    def _scores(self, X: Bags) -> Array:
        runs = [X[block] for block in blocks(X)]
        pooled = [self.pooling_(self._of_instances(bags), sizes_of(bags)) for bags in runs]
        return self._calibrated(np.vstack(pooled))

    def _calibrated(self, scores: Array) -> Array:
        """Log-odds. Of two classes each has half, so that their difference is the second's."""
        log_odds = self.platt_(scores)
        return np.c_[-log_odds, log_odds] / 2 if self.binary_ else log_odds

    def _probabilities(self, log_odds: Array) -> Array:
        return expit(2 * log_odds if self.binary_ else log_odds)

    def _cuts(self) -> Array:
        return logit(self.thresholds_)

    def predict_proba(self, X: Any) -> Array:
        """Calibrated ``(n, labels)`` probabilities for the bags ``X``.

        ``decision_function`` gives their log-odds.
        """
        P = self._probabilities(self._checked_scores(X))
        return P if self.multilabel_ else P / P.sum(axis=1, keepdims=True)

    def instance_scores(self, X: Any) -> list[Array]:
        """For each bag of ``X``, the ``(instances, labels)`` scores of its instances, from 0 to 1.

        A score is the probability of the label for a bag that holds this instance alone. The
        bag's own probability is pooled from these very scores. Unlike a bag's, those of three or
        more exclusive classes need not add up to 1: an instance may stand for none.
        """
        check_is_fitted(self, "classes_")
        bags = self._check_input(X, reset=False)
        scores = np.vstack([self._of_instances(bags[block]) for block in blocks(bags)])
        log_odds = self._calibrated(scores)[:, self.first_identical_label_]
        return split_like(self._probabilities(log_odds), bags)
