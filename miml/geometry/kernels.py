"""Gaussian kernels on rows: their width, their feature map, and a fast exponential."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.utils import check_random_state

from miml.utils.bags import issparse
from miml.utils.batching import in_batches
from miml.utils.jit import compiled
from miml.utils.types import Array, Rows, Seed
from miml.utils.validation import check_positive

# exp(−x) is exp(−x / 2⁶) squared six times, and so small an argument needs only a short series.
_SQUARINGS = 6
_SHRINK = 2**_SQUARINGS
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14, -1, -1))
_MAX_EXPONENT = 40.0


@compiled(inline="always", fastmath={"contract", "nnan", "nsz"})
def decay(x: float) -> float:
    """Compute exp(−x) to 13 digits, in a form that vectorises. Beyond x = 40 it is constant."""
    y = max(min(x, _MAX_EXPONENT), 0.0) / -_SHRINK
    value = 0.0
    for coefficient in _TAYLOR:
        value = value * y + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return value


@compiled(fastmath={"contract", "nsz"})
def sigmoid(Z: Array, bias: Array) -> Array:
    """Compute 1 / (1 + exp(−Z − bias)) in place."""
    for i in range(Z.shape[0]):
        for j in range(Z.shape[1]):
            z = Z[i, j] + bias[j]
            magnitude = abs(z)
            decayed = decay(magnitude)
            numerator = 1.0 if z > 0 else decayed
            Z[i, j] = numerator / (1 + decayed)
    return Z


def total_variance(X: Rows) -> float:
    """Add up the columns' variances."""
    if issparse(X):
        mean_square = X.power(2).sum() / X.shape[0]
        squared_mean = np.square(X.mean(axis=0)).sum()
        return max(0.0, float(mean_square - squared_mean))
    return float(X.var(axis=0).sum())


def centre_of(X: Rows) -> Array:
    """Return the mean row, or zeros for a sparse matrix, which centring would fill."""
    return np.zeros(X.shape[1]) if issparse(X) else X.mean(axis=0)


def centred(X: Rows, centre: Array) -> Any:
    """Return a copy of ``X − centre``. A sparse matrix stays sparse if ``centre`` is zero."""
    return X - centre if centre.any() else X.copy()


def resolve_gamma(X: Rows, gamma: float | str, factor: float) -> float:
    """Multiply ``gamma`` by ``factor``, where ``"scale"`` is 1 over the total variance."""
    check_positive("gamma", gamma, also=("scale",))
    check_positive("gamma_factor", factor)
    if gamma == "scale":
        gamma = 1 / (total_variance(X) or 1)
    return float(gamma) * factor


def nystroem(K: Array, cutoff: float = 1e-12) -> Array:
    """Compute Nyström's projection P: a row's kernels with the landmarks, times P, are features.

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

    def kernel(self, X: Rows) -> Array:
        """Return the kernel between the rows of ``X`` and the landmarks."""
        if self.gamma is None:
            return linear_kernel(X, self.landmarks)
        return rbf_kernel(centred(X, self.centre), self.landmarks, gamma=self.gamma)

    def features(self, X: Rows) -> Array:
        """Return the rows of ``X`` in the kernel's feature space."""
        return in_batches(lambda rows: self.kernel(rows) @ self.projection, X, "kernel features")


def gaussian_map(X: Rows, gamma: float | None, n_landmarks: int, random_state: Seed) -> GaussianMap:
    """Fit a kernel feature map on the rows of ``X``, or on ``n_landmarks`` random ones.

    It is exact on ``X`` in the first case, and Nyström's approximation in the second.
    """
    centre = np.zeros(X.shape[1]) if gamma is None else centre_of(X)
    n = X.shape[0]
    if n > n_landmarks:
        X = X[check_random_state(random_state).choice(n, n_landmarks, replace=False)]
    landmarks = centred(X, centre)
    K = linear_kernel(landmarks) if gamma is None else rbf_kernel(landmarks, gamma=gamma)
    return GaussianMap(gamma, centre, landmarks, nystroem(K))
