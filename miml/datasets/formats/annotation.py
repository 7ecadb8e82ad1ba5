"""From what a sheet's rows say to the labels and group of each bag, and of each instance."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from miml.core.bags import Array
from miml.datasets.formats.columns import first_row, listing, loosely, unified
from miml.datasets.formats.label_lists import NO_LABEL, flag, from_lists
from miml.datasets.formats.labels import read_labels
from miml.datasets.formats.sheet import Sheet
from miml.datasets.formats.text import GAPS
from miml.datasets.limits import MAX_CELLS, check_size
from miml.datasets.options import Options


class Annotation(NamedTuple):
    """What a table says about each bag."""

    Y: Array
    label_names: list[str]
    groups: list[str] | None
    lists_labels: bool


def annotate(
    sheet: Sheet,
    owners: Array,
    ids: list[str],
    label_columns: list[str],
    group: list[str],
    options: Options,
) -> Annotation:
    """The labels and group of each bag. Row ``i`` of the sheet is in the bag ``owners[i]``."""
    n_bags = owners.max() + 1

    def by_bag(values: Array, what: str) -> Array:
        """The value on which the rows of each bag agree. NaN agrees with anything."""
        rows = np.flatnonzero(~np.isnan(values))
        backwards = rows[::-1]  # so that a bag's first value is written last, and stays
        merged = np.full(n_bags, np.nan)
        merged[owners[backwards]] = values[backwards]
        conflicts = rows[merged[owners[rows]] != values[rows]]
        if conflicts.size:
            row = conflicts[0]
            earlier = rows[first_row(owners[rows], owners[row])]
            raise ValueError(
                f"{sheet.where(row)}: the bag {ids[owners[row]]!r} has conflicting {what}; "
                f"compare {sheet.line(earlier)}."
            )
        return merged

    codes, label_rows, names = read_labels(sheet, label_columns, options.label_separator)
    check_size(f"{sheet.name}: bags × labels", n_bags * len(names), MAX_CELLS)
    are_lists = names != label_columns
    if not are_lists:  # a column for each label
        Y = np.empty((n_bags, len(names)))
        for j, name in enumerate(names):
            flags = label_rows[:, j].astype(float)[codes]
            Y[:, j] = by_bag(flags, f"values of the label {name!r}")
    else:  # lists, which must agree as whole sets
        chosen = by_bag(_first_equal_rows(label_rows)[codes], "labels")
        is_unlabelled = np.isnan(chosen)
        Y = label_rows[np.nan_to_num(chosen).astype(int)]
        Y[is_unlabelled] = np.nan
    if not group:
        return Annotation(Y, names, None, are_lists)

    codes, texts = sheet.texts(group[0])
    first_spelt: dict[str, int] = {}  # P01 and p01 are one patient
    alike = [first_spelt.setdefault(loosely(text), code) for code, text in enumerate(texts)]
    code_or_gap = np.where([text not in GAPS for text in texts], alike, np.nan)
    bag_codes = by_bag(code_or_gap[codes], f"values of {group[0]!r}")
    groups = ["" if np.isnan(code) else texts[int(code)] for code in bag_codes]
    return Annotation(Y, names, groups, are_lists)


def _first_equal_rows(Y: Array) -> Array:
    """For each row, the index of the first that equals it; NaN if all its labels are unknown."""
    first_seen: dict[bytes, int] = {}
    indices = np.full(len(Y), np.nan)
    for i, row in enumerate(Y):
        if not np.isnan(row).all():
            indices[i] = first_seen.setdefault(row.tobytes(), i)
    return indices


def united(sheet: Sheet, column: str, owners: Array) -> tuple[Array, list[str]]:
    """The labels of each bag and their names, where each of its rows names one label or none.

    A bag whose cells are all gaps is unlabelled.
    """
    codes, texts = sheet.texts(column)
    spelling = unified((text for text in texts if text not in {*GAPS, NO_LABEL}), sheet, "labels")
    names = sorted(set(spelling.values()))
    n_bags = owners.max() + 1
    check_size(f"{sheet.name}: bags × labels", n_bags * len(names), MAX_CELLS)
    Y = np.full((n_bags, len(names)), np.nan)
    Y[owners[np.array([text not in GAPS for text in texts])[codes]]] = 0
    labels = _columns_of([spelling.get(text, "") for text in texts], names)[codes]
    Y[owners[labels >= 0], labels[labels >= 0]] = 1
    return Y, names


def of_instances(sheet: Sheet, column: str, owners: Array, separator: str | None) -> Annotation:
    """Give each bag the labels of its rows. A bag whose cells are all gaps is unlabelled."""
    codes, label_rows, names = read_labels(sheet, [column], separator)
    check_size(f"{sheet.name}: bags × labels", (owners.max() + 1) * len(names), MAX_CELLS)
    Y = np.full((owners.max() + 1, len(names)), np.nan)
    for bag, code in set(zip(owners.tolist(), codes.tolist(), strict=True)):
        Y[bag] = np.fmax(Y[bag], label_rows[code])
    return Annotation(Y, names, None, lists_labels=names != [column])


def instance_labels(
    sheet: Sheet, column: str, owners: Array, annotation: Annotation, separator: str | None
) -> Array:
    """Each row's column of the bags' labels; −1 if it has none, or several.

    With a single label, the cells may be flags.
    """
    codes, texts = sheet.texts(column)
    Y, names = annotation.Y, annotation.label_names
    flags = [flag(text) for text in texts]
    if len(names) == 1 and None not in flags:
        listed, own_names = np.array(flags)[:, None], names
    else:
        are_single = set(texts) <= {*names, *GAPS, NO_LABEL}
        listed, own_names = from_lists(sheet, codes, texts, "\0" if are_single else separator)
    positions = _columns_of(own_names, names)
    has_label = sparse.csr_array(listed == 1)[codes]
    rows, columns = has_label.nonzero()
    wrong = np.flatnonzero((positions[columns] < 0) | (Y[owners[rows], positions[columns]] == 0))
    if wrong.size:
        place, j = sheet.where(rows[wrong[0]]), columns[wrong[0]]
        if positions[j] < 0:
            raise ValueError(
                f"{place}: the instance's label {own_names[j]!r} is none of the bags', which are "
                f"{listing(names)}. Write - for no label."
            )
        raise ValueError(
            f"{place}: the instance has the label {own_names[j]!r}, but its bag lacks it."
        )
    return np.where(has_label.sum(axis=1) == 1, has_label @ positions, -1)


def _columns_of(texts: list[str], names: list[str]) -> Array:
    """The position in ``names`` of each text, or else of another spelling of it; or −1."""
    position = {spell(name): j for spell in (loosely, str) for j, name in enumerate(names)}
    return np.array([position.get(text, position.get(loosely(text), -1)) for text in texts], int)
