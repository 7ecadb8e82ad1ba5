"""Choosing KernelELMCV's members, and fitting them to all examples as exactly as size allows."""

from typing import Any

import numpy as np

from miml.core.bags import Array, Bags, label_frequencies, take
from miml.core.batching import require_memory, sample
from miml.core.groups import is_alone, of_rows
from miml.core.progress import track
from miml.learners.auto import blend, budget
from miml.learners.auto.families import all_families
from miml.learners.auto.scalings import Scaling, size_limit, thin
from miml.solvers.ridge import known_groups

_FEWEST_WATCHED = 3000  # in a whole fit, which has a larger matrix in any case
_INSTANCES_PER_BAG = 20  # the search holds at most max_exact times this many instances


class Selection:
    """The members that earn a weight on ``X`` and ``Y``. Making it does the work.

    Attributes
    ----------
    members : list of Member
        Their weights apply to the examples at the positions ``kept``. Their held-out predictions
        are for those at ``watched``.
    groups
        Those that the held-out predictions left out whole; None if they left out single examples.
    X, targets
        What they were fitted to: perhaps thinned bags, and labels with their gaps filled.
    max_bag_size, instance_kernel
        For bags: the size to which they were thinned, and the best kernel between instances.
    approximations : dict
    """

    def __init__(
        self, X: Any, Y: Array, groups: Array | None, max_exact: int, random_state: Any
    ) -> None:
        self.groups = groups
        self._max_exact = max_exact
        self._random_state = random_state
        self.approximations: dict[str, str] = {}
        is_exact = len(Y) <= max_exact
        searched = sample(len(Y), budget.examples_to_search(len(Y), max_exact), random_state)
        self.kept = self.watched = searched
        self.targets = Y
        labels = budget.labels_to_search(Y[searched])
        _require_memory_for_search(len(searched), len(labels))
        self.X = self._thinned(X, searched) if isinstance(X, list) else X
        if len(labels) < Y.shape[1]:
            self.approximations["labels"] = f"searched on {len(labels):,} of {Y.shape[1]:,}"

        self.members = self._search(searched, Y[np.ix_(searched, labels)])
        if not is_exact:
            self.approximations["search"] = f"on {len(searched):,} of {len(Y):,} examples"
            self._fit_many(searched)
        elif _has_scattered_gaps(Y) or len(labels) < Y.shape[1]:
            self._refit_exactly()

    def _thinned(self, bags: Bags, searched: Array) -> Bags:
        """Kernels cost the square of the number of instances, so that number has to be bounded."""
        limit = size_limit(take(bags, searched), _INSTANCES_PER_BAG * self._max_exact)
        self.max_bag_size = limit
        n_thinned = sum(len(bag) > limit for bag in bags)
        if n_thinned:
            self.approximations["instances"] = (
                f"at most {limit} to a bag, which thins {n_thinned:,}"
            )
        return thin(bags, limit)

    def _search(self, rows: Array, Y: Array) -> list[blend.Member]:
        """Try every kernel and strength, and return the members that earn a weight (at least one).

        Each pattern of unknown labels needs its own factorisation. If there are several, the search
        puts each label's frequency in its gaps, and the winners have to be fitted again.
        """
        X = take(self.X, rows)
        groups = of_rows(self.groups, rows)
        targets = np.where(np.isnan(Y), label_frequencies(Y), Y) if _has_scattered_gaps(Y) else Y
        members = blend.try_all(all_families(X, groups), X, targets, groups)
        weights, _ = blend.weigh(members, Y, targets, groups)
        errors = np.array([np.nansum((member.fit.left_out - Y) ** 2) for member in members])
        if isinstance(X, list):
            self.instance_kernel = _best_instance_kernel(members, errors)
        heaviest_first = np.lexsort((errors, -weights))  # ties go to the lower error
        n_kept = max(1, (weights > 0).sum())
        return [members[i] for i in heaviest_first[:n_kept]]

    def _refit_exactly(self) -> None:
        """Fit the winners to the labels as they are: all of them, and with their gaps."""
        n_members = budget.members_to_refit(self.targets)
        if n_members < len(self.members):
            self.approximations["blend"] = f"{n_members} of {len(self.members)} members"
        self.members = blend.refit(self.members[:n_members], self.X, self.targets, self.groups)

    def _fit_many(self, searched: Array) -> None:
        """Fit the first few members to all examples: whole if that is affordable, or else streamed.

        Those fits can leave out one example, but not a group. So they are judged on examples that
        are in no group or, if most are in one, by leaving groups out of the ``searched`` sample.
        """
        self._fill_gaps()
        alone = np.arange(len(self.targets))
        if self.groups is not None and is_alone(self.groups).mean() >= 0.5:
            alone, self.groups = np.flatnonzero(is_alone(self.groups)), None
        self.members = self._fitted_whole(alone) or self._streamed(np.intersect1d(searched, alone))
        if self.groups is not None:
            self.watched = searched
            X, Y = take(self.X, searched), self.targets[searched]
            self.members = blend.judged_on(self.members, X, Y, self.groups[searched])

    def _fill_gaps(self) -> None:
        """Make targets with no gaps that equal the labels on average, for one shared factorisation.

        A gap gets the label's frequency. Known entries move away from that, to make up for it.
        """
        Y = self.targets
        is_known = ~np.isnan(Y)
        if is_known.all():
            return
        self.approximations["unknown labels"] = "filled with their frequencies"
        frequencies = label_frequencies(Y)
        share_known = is_known.sum(axis=0).clip(min=1) / len(Y)
        self.targets = frequencies + np.nan_to_num(Y - frequencies) / share_known

    def _fitted_whole(self, candidates: Array) -> list[blend.Member]:
        """Fit the best kernels exactly, or return [] if that exceeds the budget."""
        n = len(self.targets)
        n_members = budget.members_to_fit_whole(self.X, self.targets, self._max_exact)
        if not n_members:
            return []
        self.kept = np.arange(n)
        n_watched = max(self._max_exact, _FEWEST_WATCHED)
        self.watched = candidates[sample(len(candidates), n_watched, self._random_state)]
        return blend.refit_whole(self.members[:n_members], self.X, self.targets, self.watched)

    def _streamed(self, searched: Array) -> list[blend.Member]:
        n_landmarks, n_kernels = budget.landmarks_and_kernels(self.X, self._max_exact)
        self.kept = sample(len(self.targets), n_landmarks, self._random_state)
        self.watched = searched
        self.approximations["kernels"] = (
            f"Nyström features from {n_landmarks:,} landmarks, streamed"
        )
        landmarks = take(self.X, self.kept)
        members = []
        for family, width in track(blend.kernels_of(self.members)[:n_kernels], "kernels"):
            members += blend.refit_on_landmarks(
                family, width, self.X, self.targets, landmarks, searched
            )
        return members


def _require_memory_for_search(n_examples: int, n_labels: int) -> None:
    """The search holds a few square matrices, and every member's weights and predictions."""
    what = f"An exact fit to {n_examples:,} examples with {n_labels:,} labels"
    require_memory(n_examples * (6 * n_examples + 180 * n_labels), what, "Lower max_exact.")


def _has_scattered_gaps(Y: Array) -> bool:
    """Whether the labels are known on different examples."""
    return len(list(known_groups(Y))) > 1


def _best_instance_kernel(members: list[blend.Member], errors: Array) -> tuple[Scaling, float]:
    """The scaling and gamma of the set kernel with the least error, for labelling instances."""
    by_error = (members[i] for i in np.argsort(errors, kind="stable"))
    best = next(member for member in by_error if member.family.kind == "set")
    return best.family.scaling, best.family.widths[best.width]
