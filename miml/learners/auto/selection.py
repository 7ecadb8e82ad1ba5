"""Choosing KernelELMCV's kernels, and refitting them to all examples as exactly as size allows."""

from typing import Any, NamedTuple

import numpy as np

from miml.core.bags import Array, label_frequencies, take
from miml.core.batching import require_memory, sample
from miml.core.groups import is_alone, of_rows
from miml.core.progress import track
from miml.learners.auto import blend, budget
from miml.learners.auto.blend import Candidate
from miml.learners.auto.families import all_families
from miml.learners.base import TrainingSet
from miml.solvers.ridge import known_groups

_MIN_LEAVE_ONE_OUT = 3000  # examples, in a whole fit, which has a larger matrix in any case


class FinalFit(NamedTuple):
    """The chosen candidates, fitted to all examples."""

    candidates: list[Candidate]
    support: Array  # the positions of the examples to which their weights apply
    loo_indices: Array  # the positions of those that have leave-one-out predictions
    targets: Array  # the labels that they were fitted to, perhaps with missing values filled
    groups: Array | None  # that were left out whole; None if single examples were
    approximations: dict[str, str]


def search_kernels(
    X: Any, Y: Array, groups: Array | None
) -> tuple[list[Candidate], list[Candidate]]:
    """Try every kernel and penalty by leave-one-out.

    Returns the candidates that earn a weight (at least one), heaviest first; and all candidates,
    with the least error first. Each pattern of unknown labels needs its own factorisation. If there
    are several, unknown labels get their label's frequency, and the winners must be refitted.
    """
    n, n_labels = Y.shape
    what = f"An exact fit to {n:,} examples with {n_labels:,} labels"
    # A few square matrices, and every candidate's weights and predictions.
    require_memory(n * (6 * n + 180 * n_labels), what, "Lower max_exact.")
    targets = np.where(np.isnan(Y), label_frequencies(Y), Y) if _has_several_patterns(Y) else Y
    candidates = blend.try_all(all_families(X, groups), X, targets, groups)
    weights, _ = blend.weigh(candidates, Y, targets, groups)
    errors = np.array([np.nansum((each.fit.left_out - Y) ** 2) for each in candidates])
    heaviest_first = np.lexsort((errors, -weights))  # ties go to the lower error
    winners = heaviest_first[: max(1, (weights > 0).sum())]
    return take(candidates, winners), take(candidates, np.argsort(errors, kind="stable"))


def _has_several_patterns(Y: Array) -> bool:
    """Check whether the labels are known on different examples."""
    return len(list(known_groups(Y))) > 1


def refit_exactly(winners: list[Candidate], training: TrainingSet) -> FinalFit:
    """Refit the winners if the search saw only some labels, or filled in unknown ones."""
    X, Y, groups = training.X, training.Y, training.groups
    approximations = {}
    if _has_several_patterns(Y) or len(winners[0].fit.intercept) < Y.shape[1]:
        n_affordable = budget.members_to_refit(Y)
        if n_affordable < len(winners):
            approximations["blend"] = f"{n_affordable} of {len(winners)} members"
        winners = blend.refit(winners[:n_affordable], X, Y, groups)
    everything = np.arange(len(Y))
    return FinalFit(winners, everything, everything, Y, groups, approximations)


def refit_large(
    winners: list[Candidate],
    training: TrainingSet,
    searched: Array,
    max_exact: int,
    random_state: Any,
) -> FinalFit:
    """Fit the first few winners to all examples: exactly if affordable, or else by Nyström.

    Those fits can leave out one example, but not a group. So they are validated on examples that
    are in no group or, if most are in one, by leaving groups out of the ``searched`` sample.
    """
    X, targets, groups = training.X, training.Y, training.groups
    n = len(targets)
    approximations = {"search": f"on {len(searched):,} of {n:,} examples"}
    if np.isnan(targets).any():
        approximations["unknown labels"] = "filled with their frequencies"
        targets = _imputed(targets)
    ungrouped = np.arange(n)
    if groups is not None and is_alone(groups).mean() >= 0.5:
        ungrouped, groups = np.flatnonzero(is_alone(groups)), None

    fitted = []
    if n_affordable := budget.members_to_fit_whole(X, targets, max_exact):
        support = np.arange(n)
        n_left_out = max(max_exact, _MIN_LEAVE_ONE_OUT)
        loo_indices = ungrouped[sample(len(ungrouped), n_left_out, random_state)]
        fitted = blend.refit_whole(winners[:n_affordable], X, targets, loo_indices)
    if not fitted:
        n_landmarks, n_kernels = budget.landmarks_and_kernels(X, max_exact)
        approximations["kernels"] = f"Nyström features from {n_landmarks:,} landmarks, streamed"
        support = sample(n, n_landmarks, random_state)
        loo_indices = np.intersect1d(searched, ungrouped)
        landmarks = take(X, support)
        for family, kernel in track(blend.kernels_of(winners)[:n_kernels], "kernels"):
            fitted += blend.refit_on_landmarks(family, kernel, X, targets, landmarks, loo_indices)

    if groups is not None:
        loo_indices = searched
        fitted = blend.judged_on(fitted, take(X, searched), targets[searched], groups[searched])
    return FinalFit(
        fitted, support, loo_indices, targets, of_rows(groups, loo_indices), approximations
    )


def _imputed(Y: Array) -> Array:
    """Fill in unknown labels by inverse probability weighting, so that all share one factorisation.

    An unknown entry gets the label's frequency. Known entries move away from that, so that the
    targets equal the labels on average.
    """
    frequencies = label_frequencies(Y)
    share_known = (~np.isnan(Y)).sum(axis=0).clip(min=1) / len(Y)
    return frequencies + np.nan_to_num(Y - frequencies) / share_known
