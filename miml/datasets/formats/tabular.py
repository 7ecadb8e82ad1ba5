"""A data set from a table with one row to an instance, and perhaps a second table of labels."""

import re
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from miml.core.bags import Array, dense
from miml.datasets.dataset import Dataset, into_bags
from miml.datasets.formats import signs
from miml.datasets.formats.annotation import Annotation, annotate, instance_labels, of_instances
from miml.datasets.formats.columns import find, first_repeat, fold, identifiers, listing
from miml.datasets.formats.features import Features, count_words, read_features
from miml.datasets.formats.headers import ROW_NAME
from miml.datasets.formats.label_file import keyed_labels, label_columns_of, labels_in_order
from miml.datasets.formats.sheet import Sheet
from miml.datasets.limits import DENSE_CELLS
from miml.datasets.options import Options
from miml.datasets.wording import option

_STOCK_NAME = re.compile(r"[VX]?\d+")  # which pandas and R give to the columns of any matrix
_LABEL_NAME = re.compile(r"labels?|tags|label[_:.\d].*")


class Roles(NamedTuple):
    """The columns that are not features. A list is empty if no column has that role."""

    key: list[str]
    group: list[str]
    labels: list[str]
    instance_label: list[str]

    @property
    def taken(self) -> list[str]:
        """All of these columns."""
        return list(dict.fromkeys(self.key + self.group + self.labels + self.instance_label))


def read_table(sheet: Sheet, label_sheet: Sheet | None, options: Options) -> Dataset:
    """A data set of bags if some id has several rows, and otherwise of rows."""
    header = sheet.header
    label_header = label_sheet.header if label_sheet else []
    ignored = find(options.ignore_columns, header + label_header, sheet.name)
    label_options = _ignoring(ignored, label_header if options.header else [], options)
    options = _ignoring(ignored, header, options)
    roles = _roles(sheet, label_sheet, options)
    taken = roles.taken
    if label_sheet and options.header:  # a label is never a feature too
        theirs = set(map(fold, _listed_labels(label_sheet, roles, label_options)))
        copies = [column for column in header if fold(column) in theirs]
        taken += [column for column in copies if not _STOCK_NAME.fullmatch(column)]

    if options.text_column:
        features = _read_text(sheet, roles, taken, options)
    else:
        columns = options.features(header, taken, sheet.name)
        nominal = set(find(options.nominal_columns, header, sheet.name)).intersection(columns)
        sheet.load([*roles.taken, *nominal], [name for name in columns if name not in nominal])
        features = read_features(sheet, columns, nominal)
    if roles.key == [ROW_NAME] and options.id_column is None:
        roles = roles._replace(key=_index_as_key(sheet, bool(label_sheet)))
    if not (roles.key or options.text_column or options.feature_columns):
        signs.refuse_many_texts(sheet.name, features, nominal)
    data = gather(sheet, features, roles, options, label_sheet, label_options)
    if not label_sheet and not data.label_names and options.label_columns is None:
        signs.refuse_unnamed_labels(sheet.name, features)
    return data


def gather(
    sheet: Sheet,
    features: Features,
    roles: Roles,
    options: Options,
    label_sheet: Sheet | None = None,
    label_options: Options | None = None,
) -> Dataset:
    """The examples of a loaded sheet, with their ids, labels and groups.

    The features have a row for each of the sheet's or, in a relational ARFF file, a whole bag.
    """
    X = features.X
    n_rows = len(sheet.lines)
    owners, ids = identifiers(sheet, roles.key[0]) if roles.key else (np.arange(n_rows), [])
    if isinstance(X, list) and 0 < len(ids) < n_rows:
        raise ValueError(f"{first_repeat(sheet, owners, ids, 'id')} Each bag needs its own.")
    annotation = annotate(sheet, owners, ids, roles.labels, roles.group, options)
    if isinstance(X, np.ndarray):
        signs.refuse_footer(sheet, X, owners, ids, annotation)

    if label_sheet:
        listed = _from_label_file(label_sheet, sheet, roles, ids, label_options or options)
        annotation = listed._replace(groups=annotation.groups or listed.groups)
    elif roles.instance_label and not roles.labels:
        of_rows = of_instances(sheet, roles.instance_label[0], owners, options.label_separator)
        annotation = of_rows._replace(groups=annotation.groups)
    has_bags = 0 < len(ids) < n_rows
    by_instance = None
    if roles.instance_label:
        labels = instance_labels(
            sheet, roles.instance_label[0], owners, annotation, options.label_separator
        )
        by_instance = into_bags(labels, owners) if has_bags else None

    del sheet.frame  # free the memory before the bags copy X
    is_small = not isinstance(X, list) and n_rows * X.shape[1] <= DENSE_CELLS
    if has_bags:
        X = into_bags(dense(X) if is_small and not options.text_column else X, owners)
    return Dataset(
        X,
        annotation.Y,
        ids=ids,
        label_names=annotation.label_names,
        feature_names=features.names,
        instance_labels=by_instance,
        categories=features.categories,
        groups=annotation.groups,
        id_name=roles.key[0] if roles.key else None,
        reading=options.kept("text_column"),
        lists_labels=annotation.lists_labels,
        owners=owners if (np.diff(owners) < 0).any() else None,
    )


def _from_label_file(
    label_sheet: Sheet, sheet: Sheet, roles: Roles, ids: list[str], options: Options
) -> Annotation:
    if not roles.key:
        return labels_in_order(label_sheet, len(sheet.lines), sheet.name, options)
    if roles.group:
        options = replace(options, group_column=options.group_column if options.header else None)
    return keyed_labels(label_sheet, roles.key[0], ids, sheet.name, options, not roles.group)


def _roles(sheet: Sheet, label_sheet: Sheet | None, options: Options) -> Roles:
    header = sheet.header
    key = _id_column(sheet, label_sheet, options)
    groups_are_here = not label_sheet or fold(options.group_column or "") in map(fold, header)
    group = find(options.group_column, header, sheet.name) if groups_are_here else []
    instance_label = find(options.instance_label_column, header, sheet.name)[:1]
    roles = Roles(key, group, [], instance_label)
    if label_sheet:
        return roles
    if options.label_columns is None:
        candidates = usual_label_columns(header, options)
    else:
        candidates = find(options.label_columns, header, sheet.name)
    return roles._replace(labels=[column for column in candidates if column not in roles.taken])


def usual_label_columns(header: list[str], options: Options) -> list[str]:
    """The columns whose names say that they hold labels."""
    named = [column for column in header if _LABEL_NAME.fullmatch(fold(column))]
    return [column for column in named if column not in (options.ignore_columns or ())]


def _listed_labels(label_sheet: Sheet, roles: Roles, options: Options) -> list[str]:
    """The label file's columns of labels. None is known yet if it turns out to lack a header."""
    try:
        return label_columns_of(label_sheet, "".join(roles.key), options)
    except ValueError:  # reported when the file is read
        return []


def _id_column(sheet: Sheet, label_sheet: Sheet | None, options: Options) -> list[str]:
    """The id column in a list, which is empty if the table has none."""
    usual = options.usual_id(sheet.header, sheet.name)
    if options.id_column is not None or label_sheet is None or not options.header:
        return usual
    theirs = set(map(fold, label_sheet.header)) - {fold(options.group_column or "")}
    theirs -= {fold(options.instance_label_column or "")}
    shared = [column for column in sheet.header if fold(column) in theirs]
    if len(shared) > 1 and ROW_NAME in shared:
        shared.remove(ROW_NAME)
    both = f"{sheet.name} and {label_sheet.name}"
    if len(shared) > 1:
        raise ValueError(
            f"{both} share the columns {listing(shared)}. Name the id in {option('id_column')}."
        )
    if not shared and usual in ([], [ROW_NAME]):
        raise ValueError(
            f"{both} share no column. Their headers read {listing(sheet.header)}; and "
            f"{listing(label_sheet.header)}. Name the data's id in {option('id_column')}."
        )
    return shared or usual


def _index_as_key(sheet: Sheet, is_joined: bool) -> list[str]:
    """The index, if it holds ids. Plain row numbers are ids only in a join."""
    codes, names = sheet.texts(ROW_NAME)
    if len(names) == len(codes):
        numbers = [str(number) for number in range(len(names) + 1)]
        counts_rows = names in (numbers[:-1], numbers[1:])
        return [] if counts_rows and not is_joined else [ROW_NAME]
    message = (
        f"{first_repeat(sheet, codes, names, 'index')} If such rows are a bag, set "
        f"{option('id_column')} to {ROW_NAME!r}. If two tables were joined, name it in "
        f"{option('ignore_columns')}."
    )
    if restarts(codes, names):
        raise ValueError(message)
    warnings.warn(message, stacklevel=2)
    return [ROW_NAME]


def restarts(codes: Array, names: list[str]) -> bool:
    """Check whether an index of numbers starts again, as that of two stacked tables does."""
    return bool((np.diff(codes) < 0).any()) and all(name.isdecimal() for name in names)


def _ignoring(ignored: list[str], header: list[str], options: Options) -> Options:
    """The options for one of two files: they ignore only the columns that it has."""
    return replace(options, ignore_columns=[column for column in ignored if column in header])


def _read_text(sheet: Sheet, roles: Roles, taken: list[str], options: Options) -> Features:
    """The words of the text column, which are then the only features."""
    if options.nominal_columns or options.feature_columns not in (None, [], [options.text_column]):
        raise ValueError(
            f"With {option('text_column')} the words are the features, so leave out "
            f"{option('feature_columns')} and {option('nominal_columns')}."
        )
    (column,) = find(options.text_column, sheet.header, sheet.name)[:1]
    unused = [name for name in options.features(sheet.header, taken, sheet.name) if name != column]
    if unused:
        warnings.warn(
            f"{sheet.name}: beside the text, {listing(unused)} is not used. If it is the id or the "
            f"labels, say so in {option('id_column')} or {option('label_columns')}; if not, in "
            f"{option('ignore_columns')}.",
            stacklevel=2,
        )
    sheet.load(list(dict.fromkeys([*roles.taken, column])))
    return count_words(sheet, column)
