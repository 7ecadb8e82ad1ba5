"""``fit_model``: a model, and an estimate of it by cross-validation with every group kept whole.

Each fold's model is fitted from the start, with its scaling, vocabulary and every choice that its
learner makes. So the scores have no part in choosing anything.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.extmath import row_norms
from tqdm import tqdm

from miml.io.dataset import Dataset, subset
from miml.io.errors import option
from miml.learners.auto.auto_miml import AutoMIML
from miml.practice.evaluation import Evaluation, Outcome
from miml.practice.labels import select_labels, with_unlisted
from miml.practice.model import Model
from miml.utils.bags import is_labelled, label_frequencies, take
from miml.utils.groups import (
    as_vectors,
    check_groups,
    count_groups,
    fingerprints,
    group_duplicates,
    group_index,
)
from miml.utils.types import Array, Estimator, Examples, Labels
from miml.utils.validation import check_count, check_labels

_PROGRESS_DELAY = 30  # seconds before a progress bar appears
_BLOCKS_IN_FOLD = 4  # which the learner holds out in turn
# Further folds are not run once this many examples, in this many groups, have been held out.
_ENOUGH_EXAMPLES = 1000
_ENOUGH_GROUPS = 100


NO_FOLD = -1
_ANY_LABEL = -1  # the last column of a table of counts, which counts labelled examples

_MIN_ORDERED = 50  # examples, below which neighbours can be alike by chance
_MAX_COMPARED = 1000
_NEIGHBOURS = 5  # on each side
_ALIKE = 0.25  # the share of examples, beyond chance, whose most similar one is such a neighbour
_STRETCHES = 20


def fit_model(
    data: Dataset,
    learner: Estimator = None,
    *,
    n_folds: int = 5,
    blocked: bool = False,
    exclusive: bool | str = "auto",
    seed: int = 0,
    unlisted: str | None = None,
) -> Model:
    """Do what ``miml fit`` does: fit a model on all the data, and estimate how good it is.

    The result has the ``estimate`` and a ``verdict``, and can call labels at a given precision.

    Parameters
    ----------
    data : Dataset
        As :func:`miml.datasets.read` gives it. Groups count in every choice and in the estimate.
    learner : estimator, optional
        By default :class:`~miml.AutoMIML`.
    n_folds : int
        Of the cross-validation; 0 for none. It stops once 1,000 examples have been held out.
    blocked : bool
        Hold out stretches of the data in its given order, such as that of time.
    exclusive : {"auto", False}
        With "auto", if every example has exactly one label, so has every prediction.
    seed : int
        Seeds the folds, and the default learner.
    unlisted : {"unknown", "absent"}, optional
        As in :func:`miml.datasets.read`. One of the two needs it if some examples are blank or not
        listed, and no other is without a label: the file then cannot tell "none" from "not known".

    Examples
    --------
    >>> from miml import MLkNN, datasets
    >>> fit_model(datasets.make_rows(200, random_state=0), MLkNN()).verdict  # doctest: +ELLIPSIS
    "The model is of use: its average precision is 0.9..."
    """
    data, _ = select_labels(with_unlisted(data, unlisted), 0, exclusive)
    model, _ = fit_and_estimate(data, learner, n_folds, blocked, exclusive, seed)
    return model


def fit_and_estimate(
    data: Dataset, learner: Estimator, n_folds: int, blocked: bool, exclusive: bool | str, seed: int
) -> tuple[Model, Evaluation | None]:
    """Do as :func:`fit_model` on checked labels. Also return the evaluation, if there is one."""
    check_count(option("n_folds"), n_folds, 0 if n_folds == 0 else 2)
    check_count(option("seed"), seed, 0)
    grouped = with_held_out_groups(data, n_folds or 5, blocked)
    learner = AutoMIML(random_state=seed) if learner is None else learner
    model = Model(learner, exclusive=exclusive).fit(data, grouped.groups)
    if not n_folds:
        return model, None
    try:
        folds = folds_for(grouped, n_folds, blocked, seed)
        _, outcome = out_of_fold(model, grouped, folds, _first_folds(folds, grouped))
    except ValueError as error:
        warnings.warn(f"No estimate could be made. {error}", stacklevel=3)
        return model, None
    return model, model.fit_estimate(outcome, len(data.Y))


def with_held_out_groups(data: Dataset, n_folds: int, blocked: bool) -> Dataset:
    """Group the examples that must be held out together, beside the groups that ``data`` has.

    Those are duplicates, and stretches of a file that is ``blocked`` or whose neighbours are alike.
    """
    groups = check_groups(data.groups, len(data.Y)) if data.groups else None
    groups = group_duplicates(data.X, groups)
    if blocked:
        n_blocks = min(_BLOCKS_IN_FOLD * n_folds, count_groups(data.Y, groups))
        groups = blocked_folds(data.Y, max(n_blocks, 2), groups)
    elif not data.groups:
        originals = np.arange(len(data.Y))
        if groups is not None:  # copies that stand side by side are held out together already
            originals = np.unique(groups, return_index=True)[1]
        stretches = autocorrelated_blocks(take(data.X, originals), data.Y[originals])
        if stretches is not None:
            warnings.warn(
                f"Neighbours in {data.name} are alike, so stretches of it are held out together. "
                f"If they are groups, such as patients, name their {option('group_column')}.",
                stacklevel=2,
            )
            groups = stretches if groups is None else stretches[groups]
    return data if groups is None else replace(data, groups=list(map(str, groups)))


def folds_for(data: Dataset, n_folds: int, blocked: bool, seed: int) -> Array:
    """Assign each example to a fold. There are fewer than ``n_folds`` if there are fewer groups."""
    n_groups = count_groups(data.Y, data.groups)
    if n_groups < 2:
        raise ValueError("It takes two labelled examples that are not in one group.")
    if blocked:
        return blocked_folds(data.Y, min(n_folds, n_groups), data.groups)
    return stratified_folds(data.Y, min(n_folds, n_groups), data.groups, seed)


def _first_folds(folds: Array, data: Dataset) -> list[int]:
    """Return the numbers of as many folds as an estimate needs."""
    numbers = []
    for number in _fold_numbers(folds, data):
        numbers.append(number)
        Y = np.where(np.isin(folds, numbers)[:, None], data.Y, np.nan)
        is_enough = is_labelled(Y).sum() >= _ENOUGH_EXAMPLES
        if is_enough and count_groups(Y, data.groups) >= _ENOUGH_GROUPS:
            break
    return numbers


def _fold_numbers(folds: Array, data: Dataset) -> list[int]:
    return sorted(set(folds[is_labelled(data.Y)].tolist()) - {NO_FOLD})


class _Fold(NamedTuple):
    """A fold's predictions: for the examples ``rows``, by a model fitted without them."""

    rows: Array
    decisions: Array
    scores: Array
    predicted: Array
    warned: str


def _run(model: Model, data: Dataset, is_held_out: Array) -> _Fold:
    rows = np.flatnonzero(is_held_out & is_labelled(data.Y))
    training = subset(data, np.flatnonzero(~is_held_out))
    held_out = subset(data, rows)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = Model(model.learner, exclusive=model.exclusive).fit(training)
        X = fitted.preparation.transform(fitted.matched(held_out))
        decisions = fitted._scores(X)
        scores, predicted = fitted.predict_prepared(X)
    warned = " ".join(sorted({str(warning.message) for warning in caught}))
    return _Fold(rows, decisions, scores, predicted, warned)


def _run_all(
    jobs: list[tuple[Model, int]], data: Dataset, folds: Array, n_jobs: int, progress: bool
) -> Iterator[_Fold]:
    tasks = (delayed(_run)(model, data, folds == number) for model, number in jobs)
    with parallel_config(backend="loky", inner_max_num_threads=1):
        results = Parallel(n_jobs, return_as="generator")(tasks)
        yield from tqdm(results, "folds", len(jobs), delay=_PROGRESS_DELAY, disable=not progress)


def out_of_fold(
    model: Model, data: Dataset, folds: Array, numbers: list[int] | None = None, n_jobs: int = 1
) -> tuple[Array, Outcome]:
    """Cross-validate a ``model`` on the folds ``numbers``. Return their rows, and the outcome."""
    unfitted = Model(clone(model.learner), exclusive=model.exclusive)
    jobs = [(unfitted, number) for number in numbers or _fold_numbers(folds, data)]
    parts = list(_run_all(jobs, data, folds, n_jobs, progress=False))
    rows, _, scores, predicted = map(np.concatenate, list(zip(*parts, strict=True))[:-1])
    groups = take(data.groups, rows) if data.groups else None
    # A fold's own frequencies would lean away from its held-out labels, and be too easy to beat.
    frequencies = np.tile(label_frequencies(data.Y), (len(rows), 1))
    order = np.argsort(rows)
    return rows[order], Outcome(data.Y[rows], scores, predicted, frequencies, groups).of(order)


def stratified_folds(Y: Labels, n_folds: int, groups: Any, seed: int) -> Array:
    """Assign folds, with every label spread as evenly as whole groups allow.

    This is iterative stratification (Sechidis, Tsoumakas & Vlahavas 2011) with groups as its units:
    the label with the fewest examples left is dealt out first, each unit to the fold that most
    lacks it. Units with no known label get −1, and are in no fold.
    """
    Y = check_labels(Y)
    group_of = _checked_groups(Y, n_folds, groups)
    counts = np.zeros((group_of.max() + 1, Y.shape[1] + 1))  # of examples, by unit and label
    np.add.at(counts, group_of, np.c_[Y == 1, is_labelled(Y)])
    return _iterative_stratification(counts, n_folds, np.random.RandomState(seed))[group_of]


def blocked_folds(Y: Labels, n_folds: int, groups: Any) -> Array:
    """Assign blocked folds: each is one stretch of the data in its given order.

    The folds have about equally many labelled groups. A group goes where it first occurs.
    """
    Y = check_labels(Y)
    group_of = _checked_groups(Y, n_folds, groups)
    is_usable = np.bincount(group_of, is_labelled(Y)) > 0
    place = (is_usable.cumsum() - 1).clip(min=0)
    return (place * n_folds // is_usable.sum())[group_of]


def autocorrelated_blocks(X: Examples, Y: Labels) -> Array | None:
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


def _checked_groups(Y: Labels, n_folds: int, groups: Any) -> Array:
    check_count("n_folds", n_folds, 2)
    n_usable = count_groups(Y, groups)
    if n_usable < n_folds:
        kind = "examples" if groups is None else "groups"
        raise ValueError(
            f"{option('n_folds')} is {n_folds}, but there are only {n_usable} labelled {kind}."
        )
    return group_index(groups, len(Y))


def _iterative_stratification(counts: Array, n_folds: int, rng: np.random.RandomState) -> Array:
    """Assign a fold to each group, given how many of its examples have each label."""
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
    """Return the label with the fewest examples left; ``_ANY_LABEL`` once those left have none."""
    by_label = undealt[:_ANY_LABEL]
    if not by_label.any():
        return _ANY_LABEL
    return int(np.where(by_label > 0, by_label, np.inf).argmin())


def _neediest_fold(lacking: Array, label: int, rng: np.random.RandomState) -> int:
    """Find the fold that most lacks ``label``. Ties go to the smallest, and then by chance."""
    lacks_label = lacking[:, label].round(6)  # rounding errors must not break ties
    lacks_examples = lacking[:, _ANY_LABEL].round(6)
    chance = rng.random(len(lacking))
    return int(np.lexsort((chance, lacks_examples, lacks_label))[-1])
