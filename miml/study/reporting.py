"""From the rows of a comparison to what a paper needs: tables, tests and a diagram."""

import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from miml import metrics, stats
from miml.migrations import share_tested
from miml.study.differences import margin_of, paired_difference
from miml.study.tables import PROSE_NAMES, TITLES, Table, by_dataset, interval_text
from miml.utils.validation import check_choice

ScoreTables = Mapping[str, pd.DataFrame]  # by measure: data sets × methods, larger is better


def report(
    rows: pd.DataFrame,
    folder: str | Path,
    *,
    control: str | None = None,
    metric: str = "average_precision",
) -> dict[str, Table]:
    """Write the tables of a comparison as CSV and LaTeX, and return them by name.

    There is a table for each metric, one of the paired ``differences`` between ``control`` and each
    other method, and one of those differences ``pooled`` over the data sets. With two data sets or
    more there are also Friedman's ``ranks``, ``holm``'s test, and a critical-difference diagram as
    ``diagram.pdf`` and ``diagram.png``, which needs matplotlib. Those cover the methods that ran on
    every data set.

    Parameters
    ----------
    rows : DataFrame
        What :func:`compare` returned.
    folder : path
        Where to write; it is made if need be.
    control : str, optional
        The method that the others are compared with. By default, the first.
    metric : str
        The metric of the differences and of the diagram.
    """
    control = rows.method.iloc[0] if control is None else control
    folder = Path(folder).expanduser()
    recorded = [name for name in metrics.NAMES if name in rows]
    check_choice("control", control, list(rows.method.unique()))
    check_choice("metric", metric, recorded)
    _check_paired(rows)

    tables = {name: by_dataset(rows, name, TITLES[name]) for name in recorded}
    beside_control = rows[rows.dataset.isin(rows.dataset[rows.method == control])]
    if beside_control.method.nunique() > 1:
        tables["differences"] = _differences(beside_control, control, metric)
        tables["pooled"] = _pooled(beside_control, control, metric)
    score_tables = _score_tables(rows, recorded, control)
    if PROSE_NAMES[metric] in score_tables:
        tables["ranks"] = ranked(score_tables, "Friedman's test")
        tables["holm"] = tested(score_tables, control, f"Holm's test against {control}")

    for name, table in tables.items():
        table.save(folder, name)
    _warn_of_earlier_files(folder, tables)
    if "ranks" in tables:
        _save_diagram(
            score_tables[PROSE_NAMES[metric]], f"Mean rank by {PROSE_NAMES[metric]}", folder
        )
    return tables


def _check_paired(rows: pd.DataFrame) -> None:
    """Require one protocol to a data set, and one row to a method and split."""
    designs = rows.filter(["dataset", "protocol", "seed", "checksum"]).drop_duplicates()
    if designs.dataset.duplicated().any():
        raise ValueError("rows mixes several protocols on one data set; report each on its own.")
    repeated = rows.method[rows.duplicated(["dataset", "method", "split"])]
    if len(repeated):
        raise ValueError(
            f"rows has {repeated.iloc[0]!r} twice on one split. A store keeps the runs of every "
            "version of a method; report the rows that compare returns, which are those of the "
            "present one."
        )


def _score_tables(rows: pd.DataFrame, names: list[str], control: str) -> ScoreTables:
    """Tabulate, for each metric that ``control`` has, the methods that ran on all data sets."""
    means = rows.pivot_table(names, "dataset", "method", sort=False, dropna=False)
    score_tables = {
        PROSE_NAMES[name]: metrics.sign(name) * means[name].dropna(axis=1) for name in names
    }
    return {name: m for name, m in score_tables.items() if min(m.shape) > 1 and control in m}


def _test_size(runs: pd.DataFrame) -> float:
    """Return the share of the examples that the runs on one data set tested on."""
    if "test_size" in runs and runs.test_size.notna().any():
        return runs.test_size.max()
    if runs.split.nunique() == 1:  # it overlaps no other, so the share plays no part
        return 0.0
    return share_tested(runs.protocol.iloc[0])


def _differences(rows: pd.DataFrame, control: str, metric: str) -> Table:
    intervals = {}
    for dataset, runs in rows.groupby("dataset", sort=False):
        signed = metrics.sign(metric) * runs.pivot(index="split", columns="method", values=metric)
        for method in runs.method.unique():
            ahead = (signed[control] - signed[method]).dropna()
            if method != control and len(ahead):
                intervals[method, dataset] = stats.corrected_interval(ahead, _test_size(runs))
    index = pd.MultiIndex.from_tuples(intervals, names=["Method", None])
    values = pd.DataFrame(intervals.values(), index)
    cells = values.apply(interval_text, axis=1).unstack()
    excludes_zero = (values.low > 0) | (values.high < 0)
    return Table(
        cells.reindex(index=index.unique(0), columns=index.unique(1)),
        f"The lead of {control} in {PROSE_NAMES[metric]}",
        "Paired differences, with 95% corrected resampled intervals. Bold: one that excludes 0.",
        excludes_zero.unstack(fill_value=False),
        values.unstack(),
    )


def _pooled(rows: pd.DataFrame, control: str, metric: str) -> Table:
    sizes = {dataset: _test_size(runs) for dataset, runs in rows.groupby("dataset")}
    rows = rows.assign(test_size=rows.dataset.map(sizes))
    values = {}
    cells = {}
    for method in rows.method.unique():
        ahead = paired_difference(rows, control, method, metric)
        if method != control and ahead.differences:
            pooled = ahead.pooled()
            values[method] = pooled
            chances = [f"{p:.2f}" for p in (pooled.p_better, pooled.p_equivalent, pooled.p_worse)]
            cells[method] = [len(ahead.differences), ahead.text(pooled), *chances]
    columns = ["Data sets", "Lead (95% interval)", "P(better)", "P(equivalent)", "P(worse)"]
    margin = margin_of(metric)
    size = f"{margin.size:.0%}" if margin.relative else f"{margin.size:g}"
    return Table(
        pd.DataFrame.from_dict(cells, "index", columns=columns).rename_axis("Method"),
        f"The lead of {control} in {PROSE_NAMES[metric]}, pooled over the data sets",
        f"The probabilities are those of a lead above, within and below ±{size}.",
        values=pd.DataFrame(values.values(), index=pd.Index(list(values), name="Method")),
    )


def _warn_of_earlier_files(folder: Path, tables: dict[str, Table]) -> None:
    unwritten = [name for name in ("differences", "pooled", "holm", "ranks") if name not in tables]
    earlier = [name for name in unwritten if (folder / f"{name}.tex").exists()]
    if "ranks" in earlier:
        earlier.append("diagram")
    if earlier:
        names = ", ".join(earlier)
        message = f"In {folder}, these are from an earlier report, not from these rows: {names}."
        warnings.warn(message, stacklevel=3)


def _save_diagram(signed: pd.DataFrame, title: str, folder: Path) -> None:
    if not find_spec("matplotlib"):
        warnings.warn("The diagram is left out: it needs matplotlib installed.", stacklevel=3)
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1.6 + 0.14 * signed.shape[1]), layout="constrained")
    stats.critical_difference_diagram(signed, True, ax=figure.subplots())
    figure.suptitle(title)
    figure.savefig(folder / "diagram.pdf")
    figure.savefig(folder / "diagram.png", dpi=130)


def ranked(score_tables: ScoreTables, caption: str) -> Table:
    """Return mean ranks and Friedman's test for each measure."""
    tests = {
        statistic: stats.friedman(table, higher_is_better=True)
        for statistic, table in score_tables.items()
    }
    ranks = pd.DataFrame({statistic: test.ranks for statistic, test in tests.items()})
    summary = {
        statistic: {"χ²": test.chi2, "F": test.f, "p": test.p} for statistic, test in tests.items()
    }
    values = pd.concat([ranks, pd.DataFrame(summary)]).rename_axis("Method")
    note = "Mean ranks over the data sets, the best in bold; then Friedman's test."
    cells = values.map("{:.3g}".format)
    return Table(cells, caption, note, bold=ranks == ranks.min(), values=values, rules=("χ²",))


def tested(score_tables: ScoreTables, control: str, caption: str) -> Table:
    """Return holm's test against ``control`` for each measure."""
    tests = {
        statistic: stats.holm(table, higher_is_better=True, control=control)
        for statistic, table in score_tables.items()
    }
    values = pd.concat(tests, axis=1).rename_axis("Method")
    cells = values.drop(columns="reject", level=1).map("{:.3g}".format)
    bold = pd.DataFrame({(statistic, "p"): test.reject for statistic, test in tests.items()})
    note = f"A positive z means worse than {control}. Bold: Holm's procedure finds a difference."
    return Table(cells, caption, note, bold, values)
