"""Cross-validation on a user's data: an honest estimate for a model, and a comparison of learners.

Each fold's model is fitted from the start, with its scaling, vocabulary and every choice that its
learner makes. So the scores have no part in choosing anything.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.base import clone
from sklearn.exceptions import UndefinedMetricWarning
from tqdm import tqdm

from miml import metrics
from miml.core.bags import Array, is_labelled, label_frequencies, take
from miml.core.duplicates import group_duplicates
from miml.core.groups import check_groups
from miml.core.parameters import check_count
from miml.datasets.dataset import Dataset
from miml.datasets.wording import option
from miml.learners.auto.auto_miml import AutoMIML
from miml.practice.choosing import for_fitting, subset, with_unlisted
from miml.practice.evaluation import Evaluation, Outcome
from miml.practice.folds import (
    NO_FOLD,
    blocked_folds,
    count_units,
    stratified_folds,
    stretches_of_alike,
)
from miml.practice.model import Model

_PROGRESS_DELAY = 30  # seconds before a progress bar appears
_BLOCKS_IN_FOLD = 4  # which the learner holds out in turn
# Further folds are not run once this many examples, in this many groups, have been held out.
_ENOUGH_EXAMPLES = 1000
_ENOUGH_GROUPS = 100


def fit_model(
    data: Dataset,
    learner: Any = None,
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
    data, _ = for_fitting(with_unlisted(data, unlisted), 0, exclusive)
    model, _ = fit_and_estimate(data, learner, n_folds, blocked, exclusive, seed)
    return model


def fit_and_estimate(
    data: Dataset, learner: Any, n_folds: int, blocked: bool, exclusive: bool | str, seed: int
) -> tuple[Model, Evaluation | None]:
    """As :func:`fit_model` on checked labels, and also the evaluation, if one could be made."""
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
        n_blocks = min(_BLOCKS_IN_FOLD * n_folds, count_units(data.Y, groups))
        groups = blocked_folds(data.Y, max(n_blocks, 2), groups)
    elif not data.groups:
        originals = np.arange(len(data.Y))
        if groups is not None:  # copies that stand side by side are held out together already
            originals = np.unique(groups, return_index=True)[1]
        stretches = stretches_of_alike(take(data.X, originals), data.Y[originals])
        if stretches is not None:
            warnings.warn(
                f"Neighbours in {data.name} are alike, so stretches of it are held out together. "
                f"If they are groups, such as patients, name their {option('group_column')}.",
                stacklevel=2,
            )
            groups = stretches if groups is None else stretches[groups]
    return data if groups is None else replace(data, groups=list(map(str, groups)))


def folds_for(data: Dataset, n_folds: int, blocked: bool, seed: int) -> Array:
    """A fold for each example. There are fewer than ``n_folds`` if there are fewer groups."""
    n_units = count_units(data.Y, data.groups)
    if n_units < 2:
        raise ValueError("It takes two labelled examples that are not in one group.")
    if blocked:
        return blocked_folds(data.Y, min(n_folds, n_units), data.groups)
    return stratified_folds(data.Y, min(n_folds, n_units), data.groups, seed)


def _first_folds(folds: Array, data: Dataset) -> list[int]:
    """The numbers of as many folds as an estimate needs."""
    numbers = []
    for number in _fold_numbers(folds, data):
        numbers.append(number)
        Y = np.where(np.isin(folds, numbers)[:, None], data.Y, np.nan)
        is_enough = is_labelled(Y).sum() >= _ENOUGH_EXAMPLES
        if is_enough and count_units(Y, data.groups) >= _ENOUGH_GROUPS:
            break
    return numbers


def _fold_numbers(folds: Array, data: Dataset) -> list[int]:
    return sorted(set(folds[is_labelled(data.Y)].tolist()) - {NO_FOLD})


class _Fold(NamedTuple):
    """What a model that was fitted without the examples ``rows`` said of them."""

    rows: Array
    decisions: Array
    scores: Array
    called: Array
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
        scores, called = fitted.predict_prepared(X)
    warned = " ".join(sorted({str(warning.message) for warning in caught}))
    return _Fold(rows, decisions, scores, called, warned)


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
    """The labelled examples of the folds ``numbers``, and what such a ``model`` says of them."""
    unfitted = Model(clone(model.learner), exclusive=model.exclusive)
    jobs = [(unfitted, number) for number in numbers or _fold_numbers(folds, data)]
    parts = list(_run_all(jobs, data, folds, n_jobs, progress=False))
    rows, _, scores, called = map(np.concatenate, list(zip(*parts, strict=True))[:-1])
    groups = take(data.groups, rows) if data.groups else None
    # A fold's own frequencies would lean away from its held-out labels, and be too easy to beat.
    frequencies = np.tile(label_frequencies(data.Y), (len(rows), 1))
    order = np.argsort(rows)
    return rows[order], Outcome(data.Y[rows], scores, called, frequencies, groups).of(order)


class Validation(NamedTuple):
    """Metrics by method and fold, and each method's held-out scores and predictions."""

    rows: pd.DataFrame
    scores: dict[str, Array]
    predicted: dict[str, Array]


def cross_validate(
    learners: Mapping[str, Any],
    data: Dataset,
    folds: Array,
    n_jobs: int = -1,
    progress: bool = True,
    exclusive: bool | str = "auto",
) -> Validation:
    """Fit a :class:`Model` of each learner without each fold, and score it on that fold."""
    runs = [(name, number) for number in _fold_numbers(folds, data) for name in learners]
    jobs = [(Model(learners[name], exclusive=exclusive), number) for name, number in runs]
    rows = []
    scores = {name: np.zeros(data.Y.shape) for name in learners}
    predicted = {name: np.zeros(data.Y.shape) for name in learners}
    results = _run_all(jobs, data, folds, n_jobs, progress)
    for (name, number), fold in zip(runs, results, strict=True):
        values = fold_metrics(data.Y[fold.rows], fold.decisions, fold.called)
        rows.append({"method": name, "split": number, **values, "warnings": fold.warned})
        scores[name][fold.rows] = fold.decisions
        predicted[name][fold.rows] = fold.called
    return Validation(pd.DataFrame(rows), scores, predicted)


def fold_metrics(Y: Array, scores: Array, called: Array) -> dict[str, float]:
    """The papers' metrics and those of protein-function prediction; NaN for those undefined."""
    with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
        return {
            name: metric.of(Y, scores, called)
            for name, metric in (metrics.STUDIED | metrics.PROTEIN).items()
        }


def by_fold(method: str, outcome: Outcome, folds: Array) -> pd.DataFrame:
    """Rows like those of :func:`cross_validate`. ``folds`` has the fold of each example."""
    rows = [
        {
            "method": method,
            "split": number,
            **fold_metrics(*outcome.of(np.flatnonzero(folds == number))[:3]),
        }
        for number in np.unique(folds)
    ]
    return pd.DataFrame(rows).assign(warnings="")
