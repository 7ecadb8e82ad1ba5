"""Logistic regression and kernel ridge regression, each tuned on held-out examples."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics.pairwise import rbf_kernel

from miml.geometry.kernels import total_variance
from miml.learners.base import first_identical_labels
from miml.learners.baselines.tuned import Tuned
from miml.learners.search import Setting
from miml.solvers.lbfgs import minimise
from miml.solvers.ridge import kernel_ridge
from miml.utils.bags import dense, issparse, label_frequencies
from miml.utils.batching import require_memory
from miml.utils.threads import on_threads
from miml.utils.types import Array, Labels, Rows

_MAX_ITER = 40  # of L-BFGS at each C
_TOL = 1e-4
_BIAS_VARIANCE = 25.0  # of the prior, which keeps the bias of a label that is never seen finite
_BIAS_UNIT = 0.2  # the optimiser moves the bias in these, as the loss is far steeper in it
_LABELS_AT_ONCE = 32


_FASTER_DENSE = 3e7  # cells; up to this, products of dense rows take less time than of sparse ones


class Linear(NamedTuple):
    """Log-odds that are linear in the features."""

    weights: Array
    intercept: Array

    def __call__(self, F: Rows) -> Array:
        return F @ self.weights + self.intercept


class Logistic(Tuned):
    """Logistic regression, on TF-IDF for counts. ``C`` is as in scikit-learn."""

    _settings: ClassVar = [{"C": 4.0**power} for power in range(-1, 7)]
    _is_path = True
    _gives_log_odds = True

    def _predictors(
        self, F: Rows, Y: Labels, settings: Sequence[Setting], seed: int
    ) -> Iterator[Linear]:
        distinct, model_of = np.unique(first_identical_labels(Y), return_inverse=True)
        n_features = F.shape[1]
        used: Any = slice(None)
        if issparse(F) and F.nnz < n_features:  # an empty column's weights would stay 0
            used = np.unique(F.indices)
            F = F[:, used]
        what = f"Fitting {len(distinct):,} labels on {F.shape[1]:,} features"
        require_memory(4 * len(distinct) * F.shape[1], what, "Drop rare labels or features.")
        parts = np.array_split(Y[:, distinct], -(-len(distinct) // _LABELS_AT_ONCE), axis=1)
        problems = [_Problem(F, part) for part in parts]
        for setting in settings:
            models = np.vstack(on_threads(partial(_Problem.solve, **setting), problems))[model_of]
            weights = np.zeros((n_features, len(models)))
            weights[used] = models[:, :-1].T
            yield Linear(weights, _BIAS_UNIT * models[:, -1])


class _Problem:
    """Some labels' models, a row for each: its weights, and then its bias in ``_BIAS_UNIT``."""

    def __init__(self, F: Rows, Y: Labels) -> None:
        self._F = F
        self._known = ~np.isnan(Y)
        self._Y = np.nan_to_num(Y)
        frequencies = (self._Y.sum(axis=0) + 0.5) / (self._known.sum(axis=0) + 1)
        self._usual = np.zeros((Y.shape[1], F.shape[1] + 1))
        self._usual[:, -1] = logit(frequencies) / _BIAS_UNIT
        self._models = self._usual

    def solve(self, C: float) -> Array:
        """Fit the models at ``C`` by L-BFGS, with a warm start from the last call."""
        penalties = np.r_[np.full(self._F.shape[1], 1 / C), _BIAS_UNIT**2 / _BIAS_VARIANCE]
        objective = partial(self._objective, penalties)
        self._models = minimise(objective, self._models, _MAX_ITER, _TOL)
        return self._models

    def _objective(self, penalties: Array, models: Array) -> tuple[Array, Array]:
        log_odds = self._F @ models[:, :-1].T + _BIAS_UNIT * models[:, -1]
        softplus = np.log1p(np.exp(-abs(log_odds))) + log_odds.clip(min=0)
        losses = (softplus - self._Y * log_odds).sum(axis=0, where=self._known)
        errors = (expit(log_odds) - self._Y) * self._known
        gradients = np.c_[errors.T @ self._F, _BIAS_UNIT * errors.sum(axis=0)]
        offsets = models - self._usual
        pulls = offsets * penalties
        return losses + np.vecdot(pulls, offsets) / 2, gradients + pulls


class KernelModel(NamedTuple):
    """A weighted sum of Gaussians around the training vectors."""

    vectors: Any
    gamma: float
    weights: Array
    intercept: Array

    def __call__(self, F: Rows) -> Array:
        return rbf_kernel(F, self.vectors, gamma=self.gamma) @ self.weights + self.intercept


class KernelRidge(Tuned):
    """Kernel ridge regression. Its gamma is a ``width`` over the vectors' total variance."""

    _settings: ClassVar = [
        {"width": width, "penalty": penalty}
        for width in (0.125, 0.5, 2.0)
        for penalty in (0.03, 0.3, 3.0)
    ]

    def _predictors(
        self, F: Rows, Y: Labels, settings: Sequence[Setting], seed: int
    ) -> Iterator[KernelModel]:
        require_memory(3 * len(Y) ** 2, f"A kernel among {len(Y):,} examples", "Use AutoMIML.")
        if F.shape[0] * F.shape[1] <= _FASTER_DENSE:
            F = dense(F)
        variance = total_variance(F) or 1
        intercept = label_frequencies(Y)
        gamma = 0.0
        for setting in settings:
            if gamma != setting["width"] / variance:
                gamma = setting["width"] / variance
                K = rbf_kernel(F, gamma=gamma)
            weights = kernel_ridge(K, Y - intercept, C=1 / setting["penalty"])
            yield KernelModel(F, gamma, weights, intercept)
