"""Gaussian kernels on rows: their width, their feature map, and a fast exponential."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.utils import check_random_state

from miml.utils.batching import in_batches
from miml.utils.jit import compiled
from miml.utils.types import Array
from miml.utils.validation import check_positive

# exp(−x) is exp(−x / 2⁶) squared six times, and so small an argument needs only a short series.
_SQUARINGS = 6
_SHRINK = 2**_SQUARINGS
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14, -1, -1))
_LARGEST_EXPONENT = 40.0


@compiled(inline="always", fastmath={"contract", "nnan", "nsz"})
def decay(x: float) -> float:
    """exp(−x) for 0 ≤ x ≤ 40, to 13 digits, in a form that vectorises. Beyond, it is constant."""
    y = max(min(x, _LARGEST_EXPONENT), 0.0) / -_SHRINK
    value = 0.0
    for coefficient in _TAYLOR:
        value = value * y + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return value


@compiled(fastmath={"contract", "nsz"})
def sigmoid(Z: Array, bias: Array) -> Array:
    """1 / (1 + exp(−Z − bias)), written over ``Z``."""
    for i in range(Z.shape[0]):
        for j in range(Z.shape[1]):
            z = Z[i, j] + bias[j]
            magnitude = abs(z)
            decayed = decay(magnitude)
            numerator = 1.0 if z > 0 else decayed
            Z[i, j] = numerator / (1 + decayed)
    return Z


def total_variance(X: Any) -> float:
    """The sum of the columns' variances."""
    if sparse.issparse(X):
        mean_square = X.power(2).sum() / X.shape[0]
        squared_mean = np.square(X.mean(axis=0)).sum()
        return max(0.0, float(mean_square - squared_mean))
    return float(X.var(axis=0).sum())


def centre_of(X: Any) -> Array:
    """The mean row, which is subtracted to keep digits; zero if that would fill a sparse matrix."""
    return np.zeros(X.shape[1]) if sparse.issparse(X) else X.mean(axis=0)


def centred(X: Any, centre: Array) -> Any:
    """``X − centre``, as a copy. A sparse matrix stays sparse if ``centre`` is zero."""
    return X - centre if centre.any() else X.copy()


def resolve_gamma(X: Any, gamma: float | str, factor: float) -> float:
    """``gamma`` times ``factor``, where ``"scale"`` is 1 over the sum of the columns' variances."""
    check_positive("gamma", gamma, also=("scale",))
    check_positive("gamma_factor", factor)
    if gamma == "scale":
        gamma = 1 / (total_variance(X) or 1)
    return float(gamma) * factor


def nystroem(K: Array, cutoff: float = 1e-12) -> Array:
    """Nyström's projection P: a row's kernels with the landmarks, times P, are its features.

    ``K`` is the kernel among the landmarks. Eigenvalues up to ``cutoff`` times the largest are left
    out. If ``K`` is indefinite, so are those no larger in size than its most negative one.
    """
    values, vectors = np.linalg.eigh(K)
    kept = values > max(cutoff * values[-1], -values[0])
    return vectors[:, kept] / np.sqrt(values[kept])


class GaussianMap(NamedTuple):
    """Features whose inner products are exp(−γ‖x − y‖²) whenever x or y is a landmark.

    With ``gamma=None`` they are x·y instead.
    """

    gamma: float | None
    centre: Array
    landmarks: Any  # with the centre subtracted
    projection: Array

    def kernel(self, X: Any) -> Array:
        """The kernel between the rows of ``X`` and the landmarks."""
        if self.gamma is None:
            return linear_kernel(X, self.landmarks)
        return rbf_kernel(centred(X, self.centre), self.landmarks, gamma=self.gamma)

    def features(self, X: Any) -> Array:
        """The rows of ``X`` in the kernel's feature space."""
        return in_batches(lambda rows: self.kernel(rows) @ self.projection, X, "kernel features")


def gaussian_map(X: Any, gamma: float | None, n_landmarks: int, random_state: Any) -> GaussianMap:
    """The feature map whose landmarks are the rows of ``X``, or ``n_landmarks`` random ones.

    It is exact on ``X`` in the first case, and Nyström's approximation in the second.
    """
    centre = np.zeros(X.shape[1]) if gamma is None else centre_of(X)
    n = X.shape[0]
    if n > n_landmarks:
        X = X[check_random_state(random_state).choice(n, n_landmarks, replace=False)]
    landmarks = centred(X, centre)
    K = linear_kernel(landmarks) if gamma is None else rbf_kernel(landmarks, gamma=gamma)
    return GaussianMap(gamma, centre, landmarks, nystroem(K))
