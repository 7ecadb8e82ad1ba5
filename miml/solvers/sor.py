"""Successive over-relaxation (SOR) for the twin SVMs' dual problem."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from miml.utils.jit import compiled
from miml.utils.types import Array

_SLICE = 10**9  # entries of V that one call of the compiled loop reads: about a second

# The "minimal standard" random number generator of Park and Miller.
_MULTIPLIER = 48271
_MODULUS = 2**31 - 1


class Solution(NamedTuple):
    """The multipliers α, the product Vᵀα, and the number of sweeps."""

    alpha: Array
    product: Array
    n_iter: int


def solve_sor(
    V: Array,
    bound: float,
    omega: float = 1.0,
    tol: float = 1e-3,
    max_iter: int = 1000,
    alpha_init: Array | None = None,
    *,
    is_gram: bool = False,
) -> Solution:
    """Maximise 1ᵀα − ½‖Vᵀα‖² subject to 0 ≤ α ≤ ``bound``.

    Each multiplier in turn takes ``omega`` times its best step, and is clipped at once. Keeping
    Vᵀα makes a sweep linear in the size of ``V``, and VVᵀ is never formed. The order of a sweep
    is shuffled, in a fixed way: similar neighbouring rows make a cyclic order very slow.

    It stops when no projected gradient exceeds ``tol``, and warns if ``max_iter`` sweeps do not
    get there. Passes over only the multipliers that are still moving count as parts of a sweep.

    With ``is_gram``, the matrix that is given is VVᵀ, which is the faster if V is wide. The steps
    are the same, and the ``product`` is VVᵀα.
    """
    V = np.ascontiguousarray(V)
    alpha = np.zeros(len(V)) if alpha_init is None else np.clip(alpha_init, 0, bound)
    product = V.T @ alpha
    bound, omega, tol = float(bound), float(omega), float(tol)  # so it is compiled only once
    max_visits = max_iter * len(V)  # a sweep visits each multiplier once
    visits = 0
    state = 1
    violation = np.inf
    while violation > tol and visits < max_visits:  # Ctrl-C is heard between these calls
        visits_per_call = max(len(V), _SLICE // V.shape[1])
        stop_at = min(max_visits, visits + visits_per_call)
        visits, state, violation = _sweep(
            V, is_gram, alpha, product, bound, omega, tol, visits, stop_at, state
        )
    if violation > tol:
        message = (
            f"SOR did not converge in max_iter={max_iter} sweeps. Scale the features, raise "
            "max_iter or c_ridge, or lower c_slack."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    n_sweeps = (visits + len(V) - 1) // len(V)  # rounded up
    return Solution(alpha, product, n_sweeps)


@compiled(fastmath={"reassoc", "contract"})
def dot(a: Array, b: Array) -> float:
    """Compute an inner product, vectorised and without the cost of calling BLAS."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled()
def add_scaled(target: Array, scale: float, source: Array) -> None:
    """Add scale · source to ``target``, with no temporary array."""
    for i in range(len(target)):
        target[i] += scale * source[i]


@compiled()
def shuffle(order: Array, state: int) -> int:
    """Shuffle in place with a small fixed generator, and return its next state."""
    for i in range(len(order) - 1, 0, -1):
        state = state * _MULTIPLIER % _MODULUS
        j = state % (i + 1)
        order[i], order[j] = order[j], order[i]
    return state


@compiled()
def projected(gradient: float, value: float, bound: float) -> float:
    """Return the size of the projected gradient, for minimising over [0, bound]."""
    blocked = (gradient > 0 and value <= 0) or (gradient < 0 and value >= bound)
    return 0.0 if blocked else abs(gradient)


@compiled()
def _sweep(
    V: Array,
    is_gram: bool,
    alpha: Array,
    product: Array,
    bound: float,
    omega: float,
    tol: float,
    visits: int,
    stop_at: int,
    state: int,
) -> tuple[int, int, float]:
    """Update ``alpha`` and ``product`` until they converge or ``visits`` reaches ``stop_at``.

    Returns the visits so far, the shuffler's state, and the largest projected gradient.
    """
    n = len(V)
    diagonal = np.array([max(V[i, i] if is_gram else dot(V[i], V[i]), 1e-300) for i in range(n)])
    active = np.empty(n, np.int64)
    while True:
        # Look at every multiplier without moving any, and set aside those firmly on a bound.
        gradients = (product if is_gram else V @ product) - 1
        violation = 0.0
        for i in range(n):
            violation = max(violation, projected(gradients[i], alpha[i], bound))
        if violation <= tol or visits >= stop_at:
            return visits, state, violation
        n_active = 0
        for i in range(n):
            if projected(gradients[i], alpha[i], bound) > 0 or abs(gradients[i]) < violation:
                active[n_active] = i
                n_active += 1

        # Pass over the others, setting more aside, until they are ten times nearer to optimal.
        goal = max(0.5 * tol, 0.1 * violation)
        worst = violation
        while worst > goal and visits < stop_at:
            state = shuffle(active[:n_active], state)
            previous_worst = worst
            worst = 0.0
            n_kept = 0
            for i in active[:n_active]:
                gradient = (product[i] if is_gram else dot(V[i], product)) - 1
                distance = projected(gradient, alpha[i], bound)
                if distance > 0:
                    relaxed = alpha[i] - omega * gradient / diagonal[i]
                    clipped = min(max(relaxed, 0.0), bound)
                    add_scaled(product, clipped - alpha[i], V[i])
                    alpha[i] = clipped
                    worst = max(worst, distance)
                if distance > 0 or abs(gradient) < previous_worst:
                    active[n_kept] = i
                    n_kept += 1
            visits += n_active
            n_active = n_kept
