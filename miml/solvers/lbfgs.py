"""L-BFGS on many independent problems at once, so that they share each pass over the data."""

from collections import deque
from collections.abc import Callable

import numpy as np

from miml.utils.types import Array

# From (problems, unknowns) points to each problem's value and gradient.
Objective = Callable[[Array], tuple[Array, Array]]
# Past steps, the changes in the gradient over them, and 1 ÷ curvature; 0 where a step is not used.
History = deque[tuple[Array, Array, Array]]

_MEMORY = 8  # past steps that shape the next
_SUFFICIENT_FALL = 1e-4  # Armijo's constant
_BACKTRACK = 0.25
_MAX_STEP_FACTOR = 1024  # times the proposed step
_FLAT = 1e-30  # a curvature that counts as none


def minimise(objective: Objective, w_init: Array, max_iter: int, tol: float) -> Array:
    """Minimise each row's problem by L-BFGS, with at most ``max_iter`` evaluations.

    It stops when no problem expects to fall by ``tol`` times its value. A row whose step
    fails stays where it is and tries a shorter one, while the others go on.
    """
    points = w_init.copy()
    values, gradients = objective(points)
    history: History = deque(maxlen=_MEMORY)
    scales = 1 / np.maximum(np.linalg.norm(gradients, axis=1, keepdims=True), 1)
    lengths = np.ones_like(scales)
    for _ in range(max_iter):
        directions = _directions(gradients, history, scales)
        slopes = _dot(gradients, directions)
        if history and (-slopes[:, 0] <= tol * values).all():
            break
        steps = lengths * directions
        new_values, new_gradients = objective(points + steps)
        fell = (values - new_values)[:, None] >= -_SUFFICIENT_FALL * lengths * slopes
        changes = new_gradients - gradients

        curvatures = _dot(steps, changes)
        is_convex = curvatures > _FLAT
        weights = np.divide(1, curvatures, out=np.zeros_like(scales), where=fell & is_convex)
        history.append((steps, changes, weights))
        np.divide(curvatures, _dot(changes, changes), out=scales, where=fell & is_convex)
        # Where the slope has only grown steeper, a longer step is in order.
        longer = np.minimum(2 * lengths, _MAX_STEP_FACTOR)
        lengths = np.where(fell, np.where(is_convex, 1, longer), _BACKTRACK * lengths)

        np.add(points, steps, out=points, where=fell)
        np.copyto(gradients, new_gradients, where=fell)
        np.copyto(values, new_values, where=fell[:, 0])
    return points


def _directions(gradients: Array, history: History, scales: Array) -> Array:
    """Return the two-loop recursion (Nocedal & Wright, algorithm 7.4), row by row."""
    directions = -gradients
    shares = []
    for steps, changes, weights in reversed(history):
        shares.append(weights * _dot(steps, directions))
        directions -= shares[-1] * changes
    directions *= scales
    for steps, changes, weights in history:
        directions += (shares.pop() - weights * _dot(changes, directions)) * steps
    return directions


def _dot(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)[:, None]
