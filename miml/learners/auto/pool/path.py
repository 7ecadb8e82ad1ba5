"""Fitting one choice of features and pooling at falling penalties, and judging each fit."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from miml.core.bags import Array
from miml.learners.auto.pool.pooling import Design, Pooling
from miml.learners.auto.pool.task import Task
from miml.learners.calibration import Platt, fit_platt
from miml.solvers.lbfgs import minimise

_PENALTY_STEP = 5.0
_PENALTIES = 2.5 / _PENALTY_STEP ** np.arange(12)
_PATH_LENGTH = 6  # penalties, at most
_LEAST_FALL = 0.03  # a penalty is too high if the loss could not fall by this share
_STEPS = 12  # of L-BFGS at each penalty, which starts from the solution at the one before
_TOLERANCE = 1e-4
_BIAS_VARIANCE = 4.0  # of the prior, which keeps the bias of a label that is never seen finite
_BIAS_UNIT = 0.2  # the optimiser moves the bias in these, as the loss is far steeper in it
_LEARNT, _SOLVED = 0.95, 0.03  # held-out losses, as in Fit
_LEAST_GAIN = 0.01  # a share of the loss


class Fit(NamedTuple):
    """The models of a task at one setting, and how they do on the held-out bags.

    ``losses`` has each held-out bag's log-loss after calibration, as a share of the mean loss of
    the label frequencies. So a mean of 1 is no better than those, and 0 is perfect.
    """

    design: Design
    pooling: Pooling
    penalty: float
    models: Array
    held_out: Array
    platt: Platt
    losses: Array

    @property
    def loss(self) -> float:
        """The mean of ``losses``."""
        return float(self.losses.mean())

    @property
    def has_learnt(self) -> bool:
        """Whether it is clearly better than the label frequencies."""
        return self.loss < _LEARNT

    @property
    def is_solved(self) -> bool:
        """Whether the held-out bags are predicted so well that no other choice could gain much."""
        return self.loss < _SOLVED

    @property
    def description(self) -> dict[str, Any]:
        """The choices and their loss, for the user."""
        return {
            "features": self.design.features.name,
            "learnt_from": self.design.features.source,
            "pooling": self.pooling.name,
            "penalty": self.penalty,
            "loss": self.loss,
        }

    def beats(self, other: "Fit", standard_errors: float = 1) -> bool:
        """Whether this fit's loss is lower by 1%, and by so many standard errors of the gap."""
        gains = other.losses - self.losses
        noise = standard_errors * gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(noise, _LEAST_GAIN * other.loss))


def _judged(task: Task, design: Design, pooling: Pooling, penalty: float, models: Array) -> Fit:
    held_out = task.held_out(design.scores(models, pooling))
    platt = fit_platt(held_out, task.Y_held_out)
    log_odds = platt(held_out)
    by_entry = np.logaddexp(0, log_odds) - task.Y_held_out * log_odds
    losses = np.nansum(by_entry, axis=1) / task.base_loss
    return Fit(design, pooling, penalty, models, held_out, platt, losses)


def fit_path(task: Task, design: Design, pooling: Pooling) -> Fit:
    """The best fit, from no weights and the highest penalty at which they can matter."""
    models = np.zeros((task.targets.shape[1], len(design.features.centre) + 1))
    models[:, -1] = task.usual_bias(pooling)
    losses, gradients = design.loss(models, pooling, task.targets)
    # A convex loss could fall by no more than this, divided by the penalty.
    fall = np.square(gradients[:, :-1]).sum() / 2
    matters = max(fall / (_LEAST_FALL * losses.sum()), _PENALTIES[-1]) >= _PENALTIES
    return _descend(task, design, pooling, _PENALTIES[matters][:_PATH_LENGTH], models, None)


def with_pooling(task: Task, fit: Fit, pooling: Pooling) -> Fit:
    """``fit`` under another pooling. To start from it is much quicker than from nothing."""
    penalties = fit.penalty / np.array([1, _PENALTY_STEP])
    needs_larger_weights = pooling.sharpness < fit.pooling.sharpness
    if needs_larger_weights:
        penalties /= _PENALTY_STEP
    models = fit.models.copy()
    models[:, -1] += task.usual_bias(pooling) - task.usual_bias(fit.pooling)
    return _descend(task, fit.design, pooling, penalties, models, fit)


def _descend(
    task: Task, design: Design, pooling: Pooling, penalties: Array, models: Array, rival: Fit | None
) -> Fit:
    """The fit with the least held-out loss. It stops once lower ``penalties`` no longer help.

    A rare witness shows no gain until the penalty is low, so it goes on while nothing is learnt.
    It also stops if it is behind a ``rival``.
    """
    best = None
    for penalty in penalties.tolist():
        models = solve(task, design, pooling, penalty, models)
        fit = _judged(task, design, pooling, penalty, models)
        if best is None or fit.beats(best):
            best = fit
        has_stopped_gaining = best is not fit and best.has_learnt
        is_beaten = rival is not None and rival.loss < best.loss
        if best.is_solved or has_stopped_gaining or is_beaten:
            break
    assert best is not None
    return best


def solve(
    task: Task,
    design: Design,
    pooling: Pooling,
    penalty: float,
    start: Array,
    max_steps: int = _STEPS,
    tolerance: float = _TOLERANCE,
) -> Array:
    """The models after L-BFGS on :func:`objective`."""
    units = np.r_[np.ones(start.shape[1] - 1), _BIAS_UNIT]
    of_models = partial(objective, task, design, pooling, penalty)

    def in_units(points: Array) -> tuple[Array, Array]:
        values, gradients = of_models(points * units)
        return values, gradients * units

    return minimise(in_units, start / units, max_steps, tolerance) * units


def objective(
    task: Task, design: Design, pooling: Pooling, penalty: float, models: Array
) -> tuple[Array, Array]:
    """Each model's loss, plus ``penalty``·‖weights‖²/2 and the bias's prior; and the gradient."""
    losses, gradients = design.loss(models, pooling, task.targets)
    offsets = models.copy()
    offsets[:, -1] -= task.usual_bias(pooling)
    pulls = offsets * np.r_[np.full(models.shape[1] - 1, penalty), 1 / _BIAS_VARIANCE]
    return losses + np.vecdot(pulls, offsets) / 2, gradients + pulls
