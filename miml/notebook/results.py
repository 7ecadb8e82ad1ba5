"""The files in which one notebook keeps its results, and how a fresh run replaces them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from miml.core.files import locked, read_csv
from miml.study import paths
from miml.study.runs import Run
from miml.study.store import TIMES, Row, Store


@dataclass(frozen=True)
class Results:
    """The store and the summaries of the notebook ``name``, in ``folder``."""

    folder: Path
    name: str

    @property
    def store_path(self) -> Path:
        return self.folder / f"{self.name}.csv"

    def summary_path(self, summary: str) -> Path:
        return self.folder / f"{self.name}.{summary}.csv"

    def summary_paths(self) -> list[Path]:
        return sorted(self.folder.glob(self.summary_path("*").name))

    def datasets(self) -> set[str]:
        """The data sets that have rows in the store or in a summary."""
        found = {row["dataset"] for row in Store(self.store_path).rows.values()}
        for path in self.summary_paths():
            found.update(read_csv(path).get("dataset", ()))
        return found

    def clear(self) -> None:
        """Delete these files."""
        with locked(self.store_path):
            for path in [self.store_path, *self.summary_paths()]:
                path.unlink(missing_ok=True)

    @property
    def draft(self) -> "Results":
        """Where a fresh run writes until it is complete."""
        return Results(self.folder / paths.UNFINISHED, self.name)

    @property
    def has_draft(self) -> bool:
        """Whether a fresh run has begun, and not ended."""
        return self.draft.store_path.exists()

    def start_draft(self) -> None:
        """Begin a fresh run. Paper runs then continue it, until one of them completes."""
        self.draft.clear()
        if self.store_path.exists() or self.summary_paths():  # otherwise there is nothing to guard
            self.draft.store_path.touch()

    def accept_draft(self, runs: Sequence[Run], left_out: Collection[str]) -> None:
        """Replace these results by those of a complete fresh run, which consisted of ``runs``.

        Rows on the data sets ``left_out`` have no replacement, and stay. Rows keep their order.
        """
        new = Store(self.draft.store_path).rows
        store = Store(self.store_path)
        with store.writing():
            replacements = {
                run.key: _renewed(store.rows.get(run.key), new[run.key] | run.identity, run)
                for run in runs
            }
            kept = {
                key: row
                for key, row in store.rows.items()
                if key in replacements or row["dataset"] in left_out
            }
            if store.rows or replacements:
                store.rewrite((kept | replacements).values())
            summaries = {path.name for path in self.draft.summary_paths()}
            for name in summaries:
                (self.draft.folder / name).replace(self.folder / name)
            for path in self.summary_paths():
                if path.name not in summaries and not left_out:
                    path.unlink()
        self.draft.clear()


def _renewed(old: Row | None, new: Row, run: Run) -> Row:
    """The row to store. An untimed run that repeated itself keeps its times, and so its line."""
    if old is None or run.timed:
        return new
    compared = [column for column in old if column not in TIMES]
    if pd.Series(old)[compared].equals(pd.Series(new).reindex(compared)):
        return new | {column: old[column] for column in TIMES}
    return new
