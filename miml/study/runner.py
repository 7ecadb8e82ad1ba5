"""The runner: methods × data sets × splits, in parallel, into a store that it can resume."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from miml.datasets.registry import REGISTRY, ROWS, load
from miml.geometry.distances import KINDS, hausdorff_distances
from miml.io.dataset import Dataset, checksum
from miml.io.sheet import quoted_list
from miml.learners.auto.auto_miml import AutoMIML
from miml.learners.base import DistanceLearner
from miml.study import paths
from miml.study.identity import describe, fitting, is_trusted
from miml.study.protocols import Folds, Holdout, Splitter, WithInstances, usual_protocol
from miml.study.runs import Payload, Run, common_step, may_be_member, protocol_checksum
from miml.study.store import COLUMNS, Row, Store
from miml.study.workers import Tasks, compute
from miml.utils.batching import MAX_EXACT
from miml.utils.types import Examples
from miml.utils.validation import check_choice

Source = str | Dataset
Rows = dict[str, Row]


def compare(
    methods: Mapping[str, Any],
    datasets: Iterable[Source] | Source,
    protocol: Splitter | None = None,
    *,
    against: bool | Iterable[str] = False,
    store: str | Path | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run every method on every split of every data set, and return one row to a run.

    Parameters
    ----------
    methods : dict from a name to a scikit-learn-style estimator
        A ``random_state`` left at None gets a seed that belongs to the split.
    datasets : list of names for ``datasets.load``, or of ``Dataset`` objects
    protocol : Holdout, Folds, FixedSplit or WithInstances, optional
        By default 30 random 1:1 splits or, with ``against``, each data set's on the leaderboard.
    against : bool or list of str
        Also return the compendium's stored rows for the same splits, without computing them: those
        of all methods, or of the methods named. One with the name of one of yours gains "(stored)".
    store : path of a CSV file, optional
        Each row is appended as it finishes, and rows already there are not computed again.
        A file that another study is writing to raises an error.
    n_jobs : int
        Worker processes of one thread each; -1 for one per core. Results do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the runs. An active joblib ``"dask"``
        backend is used too.
    progress : bool
        Show a bar with the time remaining.

    Examples
    --------
    >>> from miml import MIMLSVM
    >>> rows = compare({"SVM": MIMLSVM()}, ["digit_bags"], Holdout(2), n_jobs=1, progress=False)
    >>> rows[["dataset", "method", "split", "n_test"]]
          dataset method  split  n_test
    0  digit_bags    SVM      0     254
    1  digit_bags    SVM      1     254
    """
    sources = by_name(datasets)
    wanted = _baselines_wanted(against)
    runs: list[Run] = []
    baselines: list[Row] = []
    for name, source in sources.items():
        splitter = protocol or Holdout()
        if wanted:
            splitter, found = committed_rows(name, checksum_of(source), protocol, wanted)
            baselines += found
        runs += plan(lambda _: methods, {name: source}, [splitter])
    for row in baselines:
        while row["method"] in methods:
            row["method"] += " (stored)"
    rows = complete(runs, sources, Store(store) if store else None, n_jobs, progress, scheduler)
    return as_frame(runs, rows, *baselines)


def _baselines_wanted(against: bool | Iterable[str]) -> bool | list[str]:
    if against and isinstance(against, str):
        return [against]
    return list(against) if isinstance(against, Iterable) else bool(against)


def holds_bags(source: Source) -> bool:
    """Check whether a data set holds bags, and not rows. This needs no data file."""
    return REGISTRY[source].kind != ROWS if isinstance(source, str) else isinstance(source.X, list)


def checksum_of(source: Source) -> str:
    """Return the digest of a data set's arrays. This needs no data file."""
    return REGISTRY[source].checksum if isinstance(source, str) else checksum(source)


def by_name(datasets: Iterable[Source] | Source) -> dict[str, Source]:
    """Index data sets by the name that their rows will carry."""
    sources: dict[str, Source] = {}
    for source in [datasets] if isinstance(datasets, Source) else datasets:
        if not isinstance(source, Dataset):
            check_choice("A data set that is not a Dataset", source, REGISTRY)
        name = source if isinstance(source, str) else source.name
        if name in sources:
            raise ValueError(f"Two data sets are named {name!r}; give each its own name.")
        sources[name] = source
    return sources


def resolve(source: Source) -> Dataset:
    """Load a data set if it is given by name."""
    return load(source) if isinstance(source, str) else source


def plan(
    methods_for: Callable[[str], Mapping[str, Any]],
    sources: Mapping[str, Source],
    protocols: Iterable[Splitter],
    timed: bool = False,
) -> list[Run]:
    """List the runs of a study. This needs no data file."""
    protocols = list(protocols)
    runs = []
    for name, source in sources.items():
        digest = checksum_of(source)
        digests = [protocol_checksum(digest, source, protocol) for protocol in protocols]
        methods = methods_for(name)
        if not isinstance(methods, Mapping):
            raise TypeError("methods must be a dict from a name to an estimator.")
        for method, estimator in methods.items():
            description = describe(estimator)
            runs += [
                Run(name, digest, method, estimator, description, protocol, split, timed)
                for protocol, digest in zip(protocols, digests, strict=True)
                for split in range(protocol.n_splits)
            ]
    return runs


def complete(
    runs: list[Run],
    sources: Mapping[str, Source],
    store: Store | None,
    n_jobs: int | None,
    progress: bool,
    scheduler: str | None = None,
) -> Rows:
    """Compute the rows that ``store`` lacks, and return all rows by key."""
    rows = store.rows if store else {}
    if all(run.key in rows for run in runs):
        return rows
    with store.writing() if store else nullcontext():
        # Splits go outermost: cheap and costly runs then mix, which steadies the time estimate.
        pending = [run for run in sorted(runs, key=lambda run: run.split) if run.key not in rows]
        tasks = _tasks(pending, sources)
        n_runs = sum(len(own) for own, _ in tasks.values())
        bar = tqdm(total=n_runs, unit="run", smoothing=0, mininterval=1, disable=not progress)

        def keep(finished: list[Row]) -> None:
            for row in finished:
                if store:
                    store.add(row)
                rows[row["key"]] = row
                bar.update()

        with bar, fitting():
            compute(tasks, keep, n_jobs, scheduler)
    return rows


def _tasks(runs: list[Run], sources: Mapping[str, Source]) -> Tasks:
    """Pair the runs with their data. Distances between bags use no label, so runs share them."""

    @cache
    def examples(name: str) -> Payload:
        data = resolve(sources[name])
        return Payload(data.X, data.Y, data.instance_labels)

    @cache
    def distances(name: str, kind: str) -> Payload:
        data = examples(name)
        return Payload(hausdorff_distances(data.X, kind=kind), data.Y, precomputed=True)

    tasks = {}
    for key, together in _shared_tasks(runs).items():
        run = together[0]
        payload = examples(run.dataset)
        if _can_share_distances(run, payload.X):
            payload = distances(run.dataset, run.estimator.metric)
        tasks[key] = together, payload
    return tasks


def _shared_tasks(runs: list[Run]) -> dict[str, list[Run]]:
    """Group the runs on a split that have a step in common, and AutoMIML with its members."""

    def place(run: Run) -> tuple[Any, ...]:
        return run.checksum, run.protocol.name, run.protocol.seed, run.split, run.timed

    distinct = {run.key: run for run in runs}.values()
    stacks = {place(run): run for run in distinct if type(run.estimator) is AutoMIML}
    first_with: dict[Any, Run] = {}
    together = {run.key: [run] for run in distinct}
    for run in distinct:
        leader = run
        if may_be_member(run.estimator):
            leader = stacks.get(place(run), run)
        elif step := common_step(run.estimator):
            leader = first_with.setdefault((place(run), step), run)
        if leader is not run and not run.timed:
            together[leader.key] += together.pop(run.key)
    return together


def _can_share_distances(run: Run, X: Examples) -> bool:
    model = run.estimator
    if run.timed or isinstance(run.protocol, WithInstances):
        return False
    if not isinstance(X, list) or len(X) > MAX_EXACT:
        return False
    is_ours = isinstance(model, DistanceLearner) and is_trusted(type(model).__module__)
    scales_instances = getattr(model, "scaling", None) == "instances"  # anew in each split
    return is_ours and model.metric in KINDS and not scales_instances


def as_frame(runs: list[Run], rows: Rows, *others: Row) -> pd.DataFrame:
    """Tabulate the rows of ``runs``, in order and under their present names; then ``others``."""
    ours = [rows[run.key] | run.identity for run in runs]
    return pd.DataFrame([*ours, *others], columns=list(COLUMNS))


def committed_rows(
    dataset: str, checksum: str, protocol: Splitter | None, against: bool | list[str]
) -> tuple[Splitter, list[Row]]:
    """Find the committed rows on this data, under ``protocol`` or else the leaderboard's.

    ``against=True`` takes the first study with that protocol; names are sought in all of them.
    """
    studies = _studies(checksum)
    if not studies:
        raise ValueError(f"No results are stored for {dataset!r}; leave out `against`.")
    protocol = protocol or studies[0][0]
    matching = [rows for theirs, rows in studies if _is_part_of(protocol, theirs)]
    if not matching:
        choices = " or ".join(repr(theirs) for theirs, _ in studies)
        raise ValueError(f"The stored results on {dataset!r} use {choices}, not {protocol!r}.")
    if against is True:
        matching = matching[:1]

    # Of two rows with one name, the later in a file counts, and that of the earlier study.
    latest = {(row["method"], row["split"]): row for rows in reversed(matching) for row in rows}
    complete = [method for method, split in latest if split == protocol.n_splits - 1]
    methods = against if isinstance(against, list) else complete
    absent = [method for method in methods if method not in complete]
    if absent:
        raise ValueError(
            f"{absent[0]!r} has no stored rows on {dataset!r}: {quoted_list(complete)} do."
        )
    splits = range(protocol.n_splits)
    return protocol, [latest[m, split] | {"dataset": dataset} for m in methods for split in splits]


def _studies(checksum: str) -> list[tuple[Splitter, list[Row]]]:
    """Return the protocol and rows of each study on this data, in order of preference."""
    name = next((name for name, entry in REGISTRY.items() if entry.checksum == checksum), None)
    if name is None:
        return []
    protocols: dict[str, Splitter] = {
        "30_leaderboard": usual_protocol(name),
        "12_elm_against_svm": Holdout(),
        "21_twin_comparison": Folds(labelled=0.5),
    }
    studies: list[tuple[Splitter, list[Row]]] = []
    for notebook, protocol in protocols.items():
        design = checksum, protocol.name, protocol.seed
        rows: list[Row] = [
            row | {"test_size": getattr(protocol, "test_size", None)}
            for row in Store(paths.RESULTS / f"{notebook}.csv").rows.values()
            if (row["checksum"], row["protocol"], row["seed"]) == design
        ]
        if rows:
            n_run = 1 + max(row["split"] for row in rows)  # perhaps only the first
            if isinstance(protocol, Holdout):
                protocol = replace(protocol, n_splits=n_run)
            elif isinstance(protocol, Folds) and protocol.repeats > 1:
                protocol = replace(protocol, repeats=n_run // protocol.n_folds)
            studies.append((protocol, rows))
    return studies


def _is_part_of(protocol: Splitter, whole: Splitter) -> bool:
    """Check whether the splits of ``protocol`` are the first ones of ``whole``."""
    is_alike = protocol.name == whole.name and protocol.seed == whole.seed
    return is_alike and protocol.n_splits <= whole.n_splits
