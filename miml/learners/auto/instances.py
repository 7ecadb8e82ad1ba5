"""KernelELMCV's instance scores: instance annotation, learned from the bags' labels alone."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from miml.geometry.kernels import GaussianMap, gaussian_map
from miml.utils.bags import label_frequencies
from miml.utils.batching import in_batches
from miml.utils.progress import track
from miml.utils.types import Array, Bags, Labels

_LANDMARKS = 1500  # instances, for the kernel's Nyström features
_PENALTY = 0.3  # the ridge
_ROUNDS = 10  # of sharing out the labels and learning the shares
_BALANCING_ROUNDS = 10  # within one sharing
_TEMPERATURE = 0.07  # of the softmax from scores to shares; lower is more decisive
_SCORE_RANGE = (-1, 2)  # scores are clipped to this, so that no share underflows
_BACKGROUND = 0.3  # an instance that scores less for all its bag's labels tends to get none


class Annotator(NamedTuple):
    """Kernel ridge regression from an instance to its share in each label."""

    mapping: GaussianMap
    weights: Array

    def scores(self, instances: Array) -> Array:
        """Return the ``(instances, labels)`` shares, from about 0 to about 1."""
        return in_batches(
            lambda batch: self.mapping.kernel(batch) @ self.weights, instances, "instances"
        )


def fit_annotator(bags: Bags, Y: Labels, gamma: float) -> Annotator:
    """Alternate, as in EM, between assigning a bag's labels to instances and regressing on that.

    The start is the regression in which a bag's score is the sum of its instances' scores. In each
    round an instance is judged by the model that leaves it out, so that it cannot vote for itself.
    """
    instances = np.concatenate(bags)
    bag_index = np.arange(len(bags)).repeat([len(bag) for bag in bags])  # each instance's bag
    sum_by_bag = sparse.csr_array((np.ones(len(bag_index)), (bag_index, np.arange(len(bag_index)))))
    mapping = gaussian_map(instances, gamma, _LANDMARKS, random_state=0)
    F = mapping.features(instances)
    scores = F @ _bag_regression(sum_by_bag @ F, Y)

    # With U = FR⁻¹, ridge regression predicts UUᵀ·targets, and the leverages are UUᵀ's diagonal.
    R = _ridge_factor(F)
    U = linalg.solve_triangular(R, F.T, trans="T", overwrite_b=True).T
    leverage = np.einsum("ij,ij->i", U, U)[:, None]
    for _ in track(range(_ROUNDS), "instance labels"):
        shares = _share_labels(scores, Y[bag_index], sum_by_bag, bag_index)
        scores = (U @ (U.T @ shares) - leverage * shares) / (1 - leverage)  # leave-one-out
    weights = linalg.solve_triangular(R, U.T @ shares)
    return Annotator(mapping, mapping.projection @ weights)


def _bag_regression(bag_features: Array, Y: Labels) -> Array:
    """Fit ridge regression from bags to labels. An unknown label counts as its frequency."""
    targets = np.where(np.isnan(Y), label_frequencies(Y), Y)
    R = _ridge_factor(bag_features)
    return linalg.cho_solve((R, False), bag_features.T @ targets)


def _ridge_factor(F: Array) -> Array:
    """Compute the Cholesky factor R, with RᵀR = FᵀF + penalty·I."""
    return linalg.cholesky(F.T @ F + _PENALTY * np.eye(F.shape[1]))


def _share_labels(
    scores: Array, bag_labels: Array, sum_by_bag: sparse.csr_array, bag_index: Array
) -> Array:
    """Assign each bag's labels softly to its instances, by Sinkhorn-like scaling of a softmax.

    An instance has no share in a label that its bag lacks. Two more rules are enforced in turn:
    an instance's shares, with that of the background, add up to 1; and the shares in a label that
    a bag has add up to at least 1 over the bag.
    """
    background = np.full(len(scores), _BACKGROUND)
    logits = np.c_[np.where(bag_labels == 0, -np.inf, scores.clip(*_SCORE_RANGE)), background]
    shares = softmax(logits / _TEMPERATURE, axis=1)
    label_shares = shares[:, :-1]  # a view: dividing either one changes both
    for _ in range(_BALANCING_ROUNDS):
        shares /= shares.sum(axis=1, keepdims=True)
        bag_totals = (sum_by_bag @ label_shares).clip(1e-300, 1)  # only totals below 1 are raised
        label_shares /= np.where(bag_labels == 1, bag_totals[bag_index], 1)
    return label_shares
