"""The MIMLSVM+ of Li et al. 2009, which compares bags by a kernel and needs no clustering."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from miml.core.bags import Array, Bags
from miml.core.batching import MAX_EXACT, in_batches, sample
from miml.geometry.kernels import nystroem, resolve_gamma
from miml.geometry.set_kernel import set_kernels
from miml.learners.base import Learner, check_bags_for
from miml.learners.elm.svm import N_LANDMARKS, FeatureSVM, GramSVM


class MIMLSVMPlus(Learner):
    """One SVM to a label, with rebalanced classes, on the set kernel between bags.

    The kernel is the mean of a Gaussian kernel over all pairs of the two bags' instances, so
    fitting takes time quadratic in the number of instances, and memory quadratic in the bags.
    Above 5,000 bags the kernel is Nyström's approximation, and both grow linearly.
    This is a reconstruction, and is not what Yin et al. 2016 run under the name: see
    :class:`~miml.MIMLSVM`.

    Parameters
    ----------
    C : float
        The SVMs' cost.
    gamma, gamma_factor
        The width of the kernel between instances, as in :class:`~miml.MLTSVM`.
    at_least_one
        As in :class:`~miml.MIMLELM`.

    Examples
    --------
    >>> from miml import datasets
    >>> data = datasets.make_bags(100, random_state=0)
    >>> MIMLSVMPlus().fit(data.X[:50], data.Y[:50]).score(data.X[50:], data.Y[50:]) > 0.9
    True
    """

    projection_: Array | None
    _takes = ("bags",)
    _cheap_to_change = ("C",)

    def __init__(
        self,
        C: float = 10.0,
        *,
        gamma: float | str = "scale",
        gamma_factor: float = 1.0,
        at_least_one: bool | str = "auto",
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.gamma_factor = gamma_factor
        self.at_least_one = at_least_one

    def _check_input(self, X: Any, *, reset: bool) -> Bags:
        return check_bags_for(self, X, reset=reset)

    def _fit(self, X: Bags, Y: Array) -> None:
        self.gamma_ = resolve_gamma(np.concatenate(X), self.gamma, self.gamma_factor)
        if len(X) <= MAX_EXACT:
            self.bags_ = [bag.copy() for bag in X]
            self.projection_ = None
            self.svm_ = GramSVM(self.C, "balanced").fit(self._gram_matrix(), Y)
        else:
            landmarks = sample(len(X), N_LANDMARKS, random_state=0)
            self.bags_ = [X[i].copy() for i in landmarks]
            self.projection_ = nystroem(self._gram_matrix())
            self.approximations_["kernel"] = f"Nyström features from {N_LANDMARKS:,} landmarks"
            features = in_batches(self._svm_input, X, "kernel features")
            self.svm_ = FeatureSVM(self.C, "balanced").fit(features, Y)

    def _gram_matrix(self) -> Array:
        """The kernel between all pairs of ``bags_``."""
        return self._memo.reuse(
            "K", self.gamma_, lambda: set_kernels(self.bags_, None, self.gamma_)[0]
        )

    def _svm_input(self, X: Bags) -> Array:
        """The kernel between ``X`` and ``bags_`` after an exact fit, or else Nyström features."""
        K = set_kernels(X, self.bags_, self.gamma_)[0]
        return K if self.projection_ is None else K @ self.projection_

    def _scores(self, X: Bags) -> Array:
        return self.svm_.decision_function(self._svm_input(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
