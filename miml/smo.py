"""The dual of the soft-margin SVM, by sequential minimal optimisation.

This is LIBSVM's method (second-order working sets; Fan, Chen & Lin 2005), not its code, for two
reasons. A study solves millions of small problems that share a few Gram matrices, and
``sklearn.svm.SVC`` spends most of that time checking and copying them. And with rebalanced
classes and a small cost every multiplier belongs at its bound, where rounding leaves one a
hair inside; LIBSVM then takes the intercept from that one row, which shifts a label's scores by
±1 and ruins the ranking of labels. Here a multiplier that close to its bound is put on it.
"""

import numpy as np

from miml.bags import Array
from miml.compiled import compiled

_HAIR = 1e-10


@compiled()
def solve_svm(
    K: Array, y: Array, cost: Array, tol: float, max_iter: int
) -> tuple[Array, float, int]:
    """Return (β, b, iterations) for the decision function Kβ + b.

    Maximises yᵀβ − ½βᵀKβ subject to Σβ = 0 and 0 ≤ yᵢβᵢ ≤ costᵢ. ``y`` is ±1, a row of zero cost
    takes no part, and both classes need a row of positive cost.
    """
    n = len(y)
    low, high = np.minimum(y * cost, 0.0), np.maximum(y * cost, 0.0)
    beta, gradient, diagonal = np.zeros(n), y.copy(), np.diag(K).copy()
    # 0 where a multiplier can move that way and infinite where it cannot: no branches below.
    no_rise, no_fall = np.where(high > 0, 0.0, np.inf), np.where(low < 0, 0.0, np.inf)
    gain = np.empty(n)
    iterations = 0
    while True:
        i, top, bottom = 0, -np.inf, np.inf
        for t in range(n):
            if gradient[t] - no_rise[t] > top:
                i, top = t, gradient[t]
            bottom = min(bottom, gradient[t] + no_fall[t])
        if top - bottom < tol or iterations == max_iter:
            break
        iterations += 1

        row = K[i]
        for t in range(n):
            gap = max(top - gradient[t] - no_fall[t], 0.0)
            gain[t] = gap * gap / max(diagonal[i] + diagonal[t] - 2 * row[t], 1e-12)
        j = int(gain.argmax())
        curvature = max(diagonal[i] + diagonal[j] - 2 * row[j], 1e-12)
        step = min((top - gradient[j]) / curvature, high[i] - beta[i], beta[j] - low[j])

        beta[i] += step
        beta[j] -= step
        if high[i] - beta[i] < _HAIR * cost[i]:
            beta[i] = high[i]
        if beta[j] - low[j] < _HAIR * cost[j]:
            beta[j] = low[j]
        for t in (i, j):
            no_rise[t] = 0.0 if beta[t] < high[t] else np.inf
            no_fall[t] = 0.0 if beta[t] > low[t] else np.inf
        other = K[j]
        for t in range(n):
            gradient[t] -= step * (row[t] - other[t])

    free = (beta > low) & (beta < high)
    return beta, gradient[free].mean() if free.any() else (top + bottom) / 2, iterations
