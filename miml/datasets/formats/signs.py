"""Signs that a file was misread, whatever its format. Each names the option that settles it.

Where the reading may be right after all, the sign is a warning, and otherwise an error.
"""

import re
import warnings
from collections.abc import Collection

import numpy as np
from scipy import sparse

from miml.core.bags import Array, is_labelled
from miml.datasets.dataset import Dataset
from miml.datasets.formats.annotation import Annotation
from miml.datasets.formats.columns import listing
from miml.datasets.formats.features import Features
from miml.datasets.formats.sheet import Sheet
from miml.datasets.wording import option

_TOTAL = re.compile("(?i)((grand )?totals?|sum|mean|average):?")

# A column of words looks like an id if it has more than one value to every 12 rows. But 4 values
# never do, and more than 50 always do.
_ROWS_PER_LEVEL = 12
_FEW_LEVELS = 4
_MANY_LEVELS = 50

_NEARLY_ALL = 0.9
_MIN_EXAMPLES = 8


def refuse_footer(
    sheet: Sheet, X: Array, owners: Array, ids: list[str], annotation: Annotation
) -> None:
    """Refuse a last row that is a total or a note, and would pass for an example of its own."""
    if len(owners) < 2 or owners[-1] in owners[:-1]:
        return
    Y = annotation.Y
    if ids:
        words = [ids[-1]]
    else:
        only_in_last_row = (Y[-1] == 1) & ~(Y[:-1] == 1).any(axis=0)
        words = [annotation.label_names[j] for j in np.flatnonzero(only_in_last_row)]
    is_total = any(_TOTAL.fullmatch(word) for word in words)
    is_blank = np.isnan(X[-1]).all() and np.isnan(Y[-1]).all()
    id_is_prose = bool(ids) and " " in ids[-1] and " " not in ids[0]
    if is_total or (is_blank and id_is_prose):
        raise ValueError(f"{sheet.where(-1)}: this looks like a total or a note. Remove the line.")


def refuse_many_texts(place: str, features: Features, nominal: Collection[str]) -> None:
    """In a table with no id, refuse a column of many different words, unless it is ``nominal``."""
    n_rows = len(features.X)
    max_levels = min(_MANY_LEVELS, max(_FEW_LEVELS, n_rows / _ROWS_PER_LEVEL))
    for column, levels in features.categories.items():
        if column not in nominal and len(levels) > max_levels:
            raise ValueError(
                f"{place}: the column {column!r} has {len(levels)} different texts, like an id. "
                f"Name it in {option('id_column')}, {option('label_columns')}, "
                f"{option('group_column')}, {option('text_column')}, "
                f"{option('nominal_columns')} or "
                f"{option('ignore_columns')}."
            )


def refuse_unnamed_labels(place: str, features: Features) -> None:
    """With no labels named, a column that could hold them must not pass for a feature."""
    if sparse.issparse(features.X):
        return
    suspects = []
    for name, values in zip(features.names, features.X.T, strict=True):
        holds_flags = np.isin(values[~np.isnan(values)], (0, 1, -1)).all()
        if holds_flags or name in features.categories:
            suspects.append(name)
    if suspects:
        raise ValueError(
            f"{place}: which columns are labels? {listing(suspects)} could be. Name them in "
            f"{option('label_columns')} (an empty list for none), or give a second file in "
            f"{option('labels')}."
        )


def warn_of_unique_labels(data: Dataset, place: str) -> None:
    """Warn if nearly every example has a label of its own."""
    n_labelled = is_labelled(data.Y).sum()
    n_unique = ((data.Y == 1).sum(axis=0) == 1).sum()
    if n_labelled >= _MIN_EXAMPLES and n_unique >= _NEARLY_ALL * max(n_labelled, data.Y.shape[1]):
        warnings.warn(
            f"{place}: there are {data.Y.shape[1]:,} labels for {n_labelled:,} examples, such as "
            f"{data.label_names[0]!r}, and nearly all occur once. Check {option('label_columns')} "
            f"and {option('label_separator')}.",
            stacklevel=4,
        )
