"""Dividing a user's examples into folds, with every group kept whole."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import row_norms

from miml.core.bags import Array, check_labels, is_labelled
from miml.core.duplicates import as_vectors, fingerprints
from miml.core.groups import check_groups
from miml.core.parameters import check_count
from miml.datasets.wording import option

NO_FOLD = -1
_ANY_LABEL = -1  # the last column of a table of counts, which counts labelled examples

_MIN_ORDERED = 50  # examples, below which neighbours can be alike by chance
_MAX_COMPARED = 1000
_NEIGHBOURS = 5  # on each side
_ALIKE = 0.25  # the share of examples, beyond chance, whose most similar one is such a neighbour
_STRETCHES = 20


def stratified_folds(Y: Array, n_folds: int, groups: Any, seed: int) -> Array:
    """A fold for each example, with every label spread as evenly as whole groups allow.

    This is iterative stratification (Sechidis, Tsoumakas & Vlahavas 2011) with groups as its units:
    the label with the fewest examples left is dealt out first, each unit to the fold that most
    lacks it. Units with no known label get −1, and are in no fold.
    """
    Y = check_labels(Y)
    unit_of = _checked_units(Y, n_folds, groups)
    counts = np.zeros((unit_of.max() + 1, Y.shape[1] + 1))  # of examples, by unit and label
    np.add.at(counts, unit_of, np.c_[Y == 1, is_labelled(Y)])
    return _deal(counts, n_folds, np.random.RandomState(seed))[unit_of]


def blocked_folds(Y: Array, n_folds: int, groups: Any) -> Array:
    """A fold for each example, where a fold is one stretch of the data in its given order.

    The folds have about equally many labelled groups. A group goes where it first occurs.
    """
    Y = check_labels(Y)
    unit_of = _checked_units(Y, n_folds, groups)
    is_usable = np.bincount(unit_of, is_labelled(Y)) > 0
    place = (is_usable.cumsum() - 1).clip(min=0)
    return (place * n_folds // is_usable.sum())[unit_of]


def stretches_of_alike(X: Any, Y: Array) -> Array | None:
    """Number stretches of the examples if neighbours in the file are alike, as in a time series.

    Return None if they are not. A stretch ends where two neighbours differ most.
    """
    n = len(Y)
    if n < _MIN_ORDERED:
        return None
    vectors = as_vectors(X)
    if sparse.issparse(vectors):
        vectors = normalize(vectors)
    else:
        vectors = np.nan_to_num(StandardScaler().fit_transform(vectors))
    start = max(0, n - _MAX_COMPARED) // 2
    rows = np.arange(start, min(n, start + _MAX_COMPARED))
    distances = euclidean_distances(vectors[rows])
    np.fill_diagonal(distances, np.inf)
    is_nearest = distances <= distances.min(axis=1, keepdims=True) + 1e-6
    is_beside = abs(rows - rows[:, None]) <= _NEIGHBOURS
    # Where several are equally near, each has its share.
    shares = (is_nearest & is_beside).sum(axis=1) / is_nearest.sum(axis=1)
    # A file that is only sorted by its labels also has alike examples side by side.
    kinds = fingerprints(Y[rows])
    by_chance = 2 * _NEIGHBOURS / (kinds == kinds[:, None]).sum(axis=1).clip(min=2 * _NEIGHBOURS)
    if shares.mean() - min(by_chance.mean(), _ALIKE) < _ALIKE:
        return None
    steps = row_norms(vectors[1:] - vectors[:-1])
    # Every other window gets a cut, so that no stretch is tiny.
    windows = np.array_split(np.arange(n - 1), 2 * min(_STRETCHES, n // 10) - 1)[1::2]
    ends = [window[steps[window].argmax()] for window in windows]
    return np.searchsorted(ends, np.arange(n))


def count_units(Y: Array, groups: Any) -> int:
    """How many folds there could be: the labelled groups, and labelled examples in no group."""
    return len(np.unique(units(groups, len(Y))[is_labelled(Y)]))


def units(groups: Any, n_examples: int) -> Array:
    """A number for each example, which it shares with the rest of its group, if it has one."""
    return np.arange(n_examples) if groups is None else check_groups(groups, n_examples)


def _checked_units(Y: Array, n_folds: int, groups: Any) -> Array:
    check_count("n_folds", n_folds, 2)
    n_usable = count_units(Y, groups)
    if n_usable < n_folds:
        kind = "examples" if groups is None else "groups"
        raise ValueError(
            f"{option('n_folds')} is {n_folds}, but there are only {n_usable} labelled {kind}."
        )
    return units(groups, len(Y))


def _deal(counts: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """A fold for each unit, given how many of its examples have each label."""
    folds = np.full(len(counts), NO_FOLD)
    undealt = counts.sum(axis=0)
    lacking = np.tile(undealt / n_folds, (n_folds, 1))  # by fold and label
    shuffled = rng.permutation(len(counts))
    while undealt.any():
        label = _rarest_label(undealt)
        waiting = shuffled[(folds[shuffled] == NO_FOLD) & (counts[shuffled, label] > 0)]
        largest_first = np.argsort(-counts[waiting, label], kind="stable")
        for unit in waiting[largest_first]:
            fold = _neediest_fold(lacking, label, rng)
            folds[unit] = fold
            lacking[fold] -= counts[unit]
            undealt -= counts[unit]
    return folds


def _rarest_label(undealt: Array) -> int:
    """The label with the fewest examples left; ``_ANY_LABEL`` once those left have none."""
    by_label = undealt[:_ANY_LABEL]
    if not by_label.any():
        return _ANY_LABEL
    return int(np.where(by_label > 0, by_label, np.inf).argmin())


def _neediest_fold(lacking: Array, label: int, rng: np.random.RandomState) -> int:
    """The fold that most lacks ``label``. Ties go to the smallest fold, and then by chance."""
    lacks_label = lacking[:, label].round(6)  # rounding errors must not break ties
    lacks_examples = lacking[:, _ANY_LABEL].round(6)
    chance = rng.random(len(lacking))
    return int(np.lexsort((chance, lacks_examples, lacks_label))[-1])
