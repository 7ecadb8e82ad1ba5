"""A second table, which gives the labels of bags by their ids."""

import re
import warnings
from collections.abc import Collection
from itertools import compress
from pathlib import Path

import numpy as np

from miml.core.bags import Array
from miml.datasets.formats import literals
from miml.datasets.formats.annotation import Annotation, annotate, united
from miml.datasets.formats.columns import (
    find,
    first_repeat,
    first_row,
    fold,
    identifiers,
    listing,
    present,
)
from miml.datasets.formats.headers import ROW_NAME
from miml.datasets.formats.label_lists import flag
from miml.datasets.formats.labels import holds_lists
from miml.datasets.formats.sheet import Sheet, numbered
from miml.datasets.limits import MAX_CELLS, check_size
from miml.datasets.options import Options
from miml.datasets.wording import option

_MORE_THAN_FLAGS = 3  # different values; the flags 0 and 1 may be ids too
_TIGHT_COMMA = re.compile(r"[^\s\d],\S")  # as in a list, and not in a name
_FEW_REPEATED = 0.05  # of the ids; so few may be slips, and not a line for each label


def keyed_labels(
    sheet: Sheet, key: str | None, ids: list[str], data_name: str, options: Options, grouped: bool
) -> Annotation:
    """What a label file says of the bags ``ids``. Those that it does not list are unlabelled.

    ``key`` is the name of the ids' column in the data, and ``data_name`` what messages call that
    file. ``grouped`` says whether the groups are in the label file.
    """
    position = {name: i for i, name in enumerate(ids)}
    sheet = sheet.as_label_file(position)
    named = find(options.label_id_column, sheet.header, sheet.name)
    key = (
        named[0]
        if named
        else _key_column(sheet, key if options.header else None, position, options)
    )
    group = find(options.group_column, sheet.header, sheet.name) if grouped else []
    has_only_ids = sheet.header == [key]
    label_columns = [] if has_only_ids else label_columns_of(sheet, key, options)
    flag_columns = _unused_flags(sheet, [key, *group, *label_columns], options)
    sheet.load(list(dict.fromkeys([key, *group, *label_columns])))
    _drop_extra_ids(sheet, key, position, data_name, options.extra_labels)

    codes, listed_ids = identifiers(sheet, key)
    if has_only_ids:  # of the examples that have the one label, for which the file is named
        listed = Annotation(np.ones((len(listed_ids), 1)), [Path(sheet.name).stem], None, False)
    elif len(listed_ids) == len(codes):
        listed = annotate(sheet, codes, listed_ids, label_columns, group, options)
    else:
        _check_repeated_ids(sheet, codes, listed_ids, label_columns, options)
        if flag_columns:
            raise ValueError(
                f"{sheet.name}: every line counts as present, but {flag_columns[0]!r} holds 0 and "
                f"1. Remove the lines of absent labels, or name it in {option('ignore_columns')}."
            )
        groups = annotate(sheet, codes, listed_ids, [], group, options).groups
        listed = Annotation(*united(sheet, label_columns[0], codes), groups, True)

    n_labels = len(listed.label_names)
    check_size(f"{sheet.name}: bags × labels", len(ids) * n_labels, MAX_CELLS)
    Y = np.full((len(ids), n_labels), np.nan)
    Y[[position[name] for name in listed_ids]] = listed.Y
    if not listed.groups:
        return listed._replace(Y=Y)
    group_of = dict(zip(listed_ids, listed.groups, strict=True))
    return listed._replace(Y=Y, groups=[group_of.get(name, "") for name in ids])


def labels_in_order(sheet: Sheet, n_rows: int, data_name: str, options: Options) -> Annotation:
    """What a label file without ids says, where its rows go with the data's one by one."""
    label_columns = label_columns_of(sheet, "", options)
    sheet.load(label_columns)
    if len(sheet.lines) != n_rows:
        raise ValueError(
            f"{data_name} has {n_rows} rows, but {sheet.name} has {len(sheet.lines)}. If they have "
            f"ids, name the data's column in {option('id_column')}."
        )
    return annotate(sheet, np.arange(n_rows), [], label_columns, [], options)


def _key_column(sheet: Sheet, wanted: str | None, ids: Collection[str], options: Options) -> str:
    """The column named ``wanted``, or else the one whose first rows hold some of the ``ids``."""
    named = [column for column in sheet.header if fold(column) == fold(wanted or "")]
    if named:
        return named[0]
    other_roles = [options.group_column or "", *(options.label_columns or ())]
    taken = present(other_roles, sheet.header)
    free = [column for column in sheet.header if column not in taken] or sheet.header
    n_ids = {column: len({cell for cell in sheet.peek(column) if cell in ids}) for column in free}
    if any(count for column, count in n_ids.items() if column != ROW_NAME):
        n_ids.pop(ROW_NAME, None)
    first, *others = [column for column, count in n_ids.items() if count] or [free[0]]
    rivals = [column for column in others if n_ids[column] >= max(n_ids[first], _MORE_THAN_FLAGS)]
    if rivals and sheet.header != numbered(len(sheet.header)):
        raise ValueError(
            f"{sheet.name}: the ids could be in {listing([first, *rivals])}. Name their column in "
            f"{option('id_column')}; in two tables, give it the same name in both."
        )
    return first


def label_columns_of(sheet: Sheet, key: str, options: Options) -> list[str]:
    """The columns of a label file that hold labels."""
    candidates = find(options.label_columns, sheet.header, sheet.name) or sheet.header
    ignored = find(options.ignore_columns, sheet.header, sheet.name)
    not_labels = set(map(fold, [key, options.group_column or "", ROW_NAME, *ignored]))
    label_columns = [column for column in candidates if fold(column) not in not_labels]
    if not label_columns:
        raise ValueError(f"{sheet.name} has no label column beside {key!r}.")
    return label_columns


def _unused_flags(sheet: Sheet, used: list[str], options: Options) -> list[str]:
    """The other columns that could say whether a line's label is present."""
    left_out = {*used, *find(options.ignore_columns, sheet.header, sheet.name)}
    others = [column for column in sheet.header if column not in left_out]
    return [column for column in others if set(map(flag, sheet.peek(column))) in ({0, 1}, {-1, 1})]


def _drop_extra_ids(
    sheet: Sheet, key: str, ids: Collection[str], data_name: str, extra_labels: str
) -> None:
    """Refuse an id that the data lacks or, if the caller says so, pass over its rows."""
    codes, listed_ids = sheet.texts(key)
    is_extra = np.array([bool(name) and name not in ids for name in listed_ids])
    if not is_extra.any():
        return
    by_core = {_core(name): name for name in set(ids).difference(listed_ids)}
    extra = list(compress(listed_ids, is_extra))
    misspelt = [name for name in extra if _core(name) in by_core]
    if extra_labels == "ignore" and not misspelt and not is_extra.all():
        sheet.keep(np.flatnonzero(~is_extra[codes]))
        return
    name = (misspelt or extra)[0]
    if misspelt:
        hint = f"That has {by_core[_core(name)]!r}; spell them alike."
    elif is_extra.all():
        hint = f"Nor is any other in {key!r}. Name the ids' column in {option('id_column')}."
    else:
        hint = (
            f"To pass over such ids, set {option('extra_labels')} to ignore. If this file holds "
            "the features, swap the two files."
        )
    place = sheet.where(first_row(codes, listed_ids.index(name)))
    raise ValueError(f"{place}: the id {name!r} is not in {data_name}. {hint}")


def _core(name: str) -> str:
    """An id without what gets lost on the way: leading zeros, case, and a file's extension."""
    stem, dot, ending = name.rpartition(".")
    is_extension = bool(dot) and (ending == "0" or (ending[:1].isalpha() and len(ending) <= 7))
    return (stem if is_extension else name).casefold().lstrip("0")


def _check_repeated_ids(
    sheet: Sheet, codes: Array, ids: list[str], label_columns: list[str], options: Options
) -> None:
    """An id may repeat only in a file that has one label to a line."""
    repeat = first_repeat(sheet, codes, ids, "id")
    if len(label_columns) > 1:
        raise ValueError(
            f"{repeat} If each line has one label, choose its column among "
            f"{listing(label_columns)} in {option('label_columns')}. If this file holds the "
            "features, swap the two files."
        )
    _, texts = sheet.texts(label_columns[0])
    separators = options.label_separator or "|;"
    is_list = [any(map(text.count, separators)) or literals.is_surely_list(text) for text in texts]
    has_commas = not options.label_separator and any(map(_TIGHT_COMMA.search, texts))
    if any(is_list) or has_commas or not holds_lists(texts):
        raise ValueError(f"{repeat} Put all its labels on one line, or one label on every line.")
    if (np.bincount(codes) > 1).mean() <= _FEW_REPEATED:
        warnings.warn(f"{repeat} It gets the labels of both lines.", stacklevel=2)
