"""How much of KernelELMCV's search is carried into its final fit, where not all can be."""

from typing import Any

import numpy as np

from miml.core.bags import Array, count_examples, sizes_of
from miml.solvers.kernel_ridge import relative_cost

_SEARCH_CELLS = 300_000  # examples × labels, of which each of up to 60 members holds two arrays
_HELD_CELLS = 4.5e7  # the same, over all the members of a final fit
_REFITS = 50  # to labels with gaps, counted in fits to complete labels

_WHOLE_FACTOR = 4.5  # up to max_exact times this many examples can be fitted whole
_WHOLE_OPERATIONS = 4e12  # of floating point, in all its factorisations and solves
_WHOLE_PAIRS = 3e10  # of instances that it compares
_MOST_WHOLE_MEMBERS = 12

_STREAMED_PAIRS = 1.5e10  # about half a minute's work
_OVERHEAD_PAIRS = 50  # comparing two examples costs this many pairs beyond those of their instances
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 300, 1500
_FEWEST_KERNELS, _MOST_KERNELS = 3, 6


def examples_to_search(n_labelled: int, max_exact: int) -> int:
    """On how many examples kernels are chosen."""
    return n_labelled if n_labelled <= max_exact else max_exact // 2


def labels_to_search(Y: Array) -> Array:
    """The columns on which kernels are chosen: all, or else the labels that vary most."""
    n_labels = max(1, _SEARCH_CELLS // len(Y))
    rarer_count = np.minimum((Y == 1).sum(axis=0), (Y == 0).sum(axis=0))
    return np.sort(np.argsort(-rarer_count, kind="stable")[:n_labels])


def members_to_refit(Y: Array) -> int:
    """How many members can be fitted exactly to all of ``Y``."""
    return max(1, int(min(_HELD_CELLS / Y.size, _REFITS / relative_cost(Y))))


def members_to_fit_whole(X: Any, Y: Array, max_exact: int) -> int:
    """How many members can be fitted to all examples with no approximation; 0 if too few."""
    n, n_labels = Y.shape
    by_pairs = _WHOLE_PAIRS / n**2 / _pairs_per_comparison(X)
    if n > _WHOLE_FACTOR * max_exact or by_pairs < _FEWEST_KERNELS:
        return 0
    by_operations = _WHOLE_OPERATIONS / (n**3 / 3 + 2 * n**2 * n_labels)
    return max(1, int(min(by_pairs, by_operations, _HELD_CELLS / Y.size, _MOST_WHOLE_MEMBERS)))


def landmarks_and_kernels(X: Any, max_exact: int) -> tuple[int, int]:
    """The numbers of landmarks and of kernels of a streamed fit."""
    n = count_examples(X)
    product = _STREAMED_PAIRS / n / _pairs_per_comparison(X)
    n_landmarks = int(np.clip(product / _FEWEST_KERNELS, _FEWEST_LANDMARKS, _MOST_LANDMARKS))
    n_landmarks = min(n_landmarks, int(_WHOLE_FACTOR * max_exact), n)
    n_kernels = int(np.clip(product / n_landmarks, _FEWEST_KERNELS, _MOST_KERNELS))
    return n_landmarks, n_kernels


def _pairs_per_comparison(X: Any) -> float:
    bag_size = sizes_of(X).mean() if isinstance(X, list) else 1
    return bag_size**2 + _OVERHEAD_PAIRS
