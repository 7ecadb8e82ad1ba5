"""Checks for leakage: features that name an example or its group, or give its label away.

A column is judged by its structure, never by its name. Each error names the options that settle it.
"""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from miml.io.dataset import Dataset
from miml.io.errors import option
from miml.io.features import ENTRY
from miml.io.sheet import quoted_list
from miml.utils.bags import dense, is_bags, is_labelled, sizes_of, take
from miml.utils.batching import sample
from miml.utils.groups import check_groups, fingerprints
from miml.utils.types import Array, Labels

_MIN_EXAMPLES = 8
_MAX_EXAMPLES = 20_000  # the first are looked at
_EDGE_COLUMNS = 300  # of a wider table, the numbers at both ends are looked at

_MOSTLY = 0.75  # a column with more values than this share of the examples has no groups
_MIN_ORDERED = 20  # examples, below which an order can be chance
_MIN_LEVELS = 8  # a feature with fewer values may well decide the labels
_SMALL_GROUP = 12  # a category with fewer examples to a value, on average, looks like groups
_LARGE_OFFSET = 5  # dates and serial numbers start this many times their range away from 0
_MIN_CROWDING = 25  # examples over the usual gap between their values; chance would repeat some
_MIN_GROUP_EFFECT = 0.3  # of the labels' variation

_MAX_COMPARED = 2000  # examples, on which features are compared with the labels
_MAX_CELLS_COMPARED = 2e7
_RAREST_COMPARED = 0.05  # a rare word may well coincide with a rare label
_CHANCE = 0.05  # at most, that some feature equals some label by luck


def refuse_leaks(data: Dataset, place: str, nominal: Collection[str]) -> None:
    """Raise ValueError for a feature that could leak. The user has vouched for the ``nominal``."""
    if is_labelled(data.Y).sum() < _MIN_EXAMPLES or "text_column" in data.reading:
        return
    first = data.X[0] if is_bags(data.X) else data.X
    if is_bags(data.X) and sparse.issparse(first):
        return
    found = _identifier(data, nominal)
    if not (found or _holds_word_counts(first)):  # a word may well decide a label
        found = _copy_of_labels(data, nominal)
    if found:
        raise ValueError(
            f"{place}: {found} If it is a feature after all, list the {option('feature_columns')}; "
            "'*' stands for all."
        )


def _holds_word_counts(X: Array) -> bool:
    is_wide = X.shape[1] > 2 * _EDGE_COLUMNS
    return sparse.issparse(X) or bool(is_wide and np.count_nonzero(X) < X.size / 10)


def _identifier(data: Dataset, nominal: Collection[str]) -> str | None:
    """Describe the first column that acts as an id, a group or a counter."""
    names = data.feature_names
    edges = {*names[:_EDGE_COLUMNS], *names[-_EDGE_COLUMNS:], *data.categories}
    columns = [
        j
        for j, name in enumerate(names)
        if name in edges and name not in nominal and not ENTRY.fullmatch(name)
    ]
    examples = data.X[:_MAX_EXAMPLES]
    if is_bags(examples):
        n_rows = sizes_of(data.X).sum()
        first, last = (np.array([bag[row, columns] for bag in examples]) for row in (0, -1))
    else:
        n_rows = len(data.Y)
        first = last = dense(examples[:, columns])
    Y = data.Y[:_MAX_EXAMPLES]
    classes = np.where(is_labelled(Y), np.unique(fingerprints(Y), return_inverse=True)[1], -1)
    groups = check_groups(data.groups[:_MAX_EXAMPLES], len(Y)) if data.groups else None
    # Copies of a row agree in every column, which says nothing about any one of them.
    originals = np.sort(np.unique(fingerprints(first), return_index=True)[1])
    if len(columns) < 3 or len(originals) < len(first) / _SMALL_GROUP:
        originals = np.arange(len(first))

    as_id = f"Name it in {option('id_column')} or {option('ignore_columns')}."
    as_group = (
        f"Name it in {option('group_column')} if its examples belong together, as a patient's do, "
        f"in {option('id_column')} if its rows are a bag, or in {option('ignore_columns')}."
    )
    for j, values, last_values in zip(columns, first.T, last.T, strict=True):
        name, levels = names[j], data.categories.get(names[j])
        rows = _one_to_a_group(values, groups, originals)
        describes_examples = np.array_equal(values, last_values, equal_nan=True)
        n_described = len(rows) if describes_examples else n_rows
        if levels and len(levels) > max(_MIN_LEVELS - 1, _MOSTLY * n_described):
            as_text = f"If it is text, name it in {option('text_column')}."
            return f"nearly every value of {name!r} is different, like an id. {as_id} {as_text}"
        if describes_examples and _marks_groups(values[rows], classes[rows], bool(levels)):
            return f"rows that agree in {name!r} look like a group. {as_group}"
        if not levels and _counts_examples(values[rows], classes[rows]):
            return f"{name!r} numbers the examples, or runs with their order. {as_id}"
    return None


def _one_to_a_group(values: Array, groups: Array | None, rows: Array) -> Array:
    """Keep the ``rows`` that have a value; of a group's rows with one value, only the first."""
    rows = rows[~np.isnan(values[rows])]
    if groups is None:
        return rows
    return rows[np.sort(np.unique(groups[rows] + 1j * values[rows], return_index=True)[1])]


def _counts_examples(values: Array, classes: Array) -> bool:
    """Check for a running number or a date, even in a file that has been shuffled."""
    distinct = np.unique(values)
    if len(values) < _MIN_ORDERED or len(distinct) < _MIN_LEVELS:
        return False
    are_serial = len(distinct) == len(values) and (distinct % 1 == 0).all()
    if are_serial:
        gaps = np.diff(distinct)
        if len(values) * gaps.min() >= _MIN_CROWDING * np.median(gaps) and _is_crowded(gaps):
            return True
    steps = np.diff(values)
    if (abs(steps) == 1).mean() > 0.95 and abs(steps[abs(steps) == 1].mean()) > 0.9:
        return True  # a counter, which may start again
    # A file may also be sorted by a measurement, such as age.
    return _is_sorted(values) and (are_serial or _has_offset(distinct) or _are_sorted(classes))


def _is_crowded(gaps: Array) -> bool:
    """Check whether many values are one step apart. Among measurements, few are."""
    return bool((gaps == gaps.min()).mean() > 0.1 and (gaps % gaps.min() == 0).all())


def _is_sorted(values: Array) -> bool:
    """Check whether the values rise or fall with their position, but for a few."""
    ranks = np.searchsorted(np.sort(values), values)
    return bool(abs(np.corrcoef(ranks, np.arange(len(values)))[0, 1]) > 0.98)


def _has_offset(distinct: Array) -> bool:
    return bool(distinct[0] > max(1000, _LARGE_OFFSET * np.ptp(distinct)))


def _are_sorted(classes: Array) -> bool:
    """Check whether the labels change far less often than they would in a random order."""
    known = classes[classes >= 0]
    if len(known) < _MIN_ORDERED:
        return False
    return bool((np.diff(known) != 0).mean() < _impurity(known) / 4)


def _impurity(classes: Array) -> float:
    """Compute the Gini impurity: the probability that two examples differ in their labels."""
    return float(1 - np.square(np.bincount(classes) / len(classes)).sum())


def _marks_groups(values: Array, classes: Array, is_nominal: bool) -> bool:
    """Check whether the examples that share a value look like those of one patient."""
    distinct, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    n, n_levels = len(values), len(distinct)
    if n_levels <= 4 or n_levels > _MOSTLY * n or sizes.max() > n / 2:
        return False
    is_in_runs = int(np.count_nonzero(np.diff(codes))) < 1.1 * n_levels - 1
    is_pure, is_erratic = _effect_on_labels(codes[classes >= 0], classes[classes >= 0])
    if n_levels < _MIN_LEVELS:
        return is_nominal and is_in_runs and is_pure
    if is_nominal:
        are_small = n_levels > _SMALL_GROUP and n < _SMALL_GROUP * n_levels
        return are_small or is_in_runs or is_pure
    are_even = sizes.var() < sizes.mean() / 4  # chance would make them vary by their mean
    are_consecutive = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    if is_in_runs and (is_pure or are_even or are_consecutive or not _is_sorted(values)):
        return True
    return is_erratic or (is_pure and are_even and n_levels > _SMALL_GROUP)


def _effect_on_labels(codes: Array, classes: Array) -> tuple[bool, bool]:
    """Test whether a value all but decides the labels, and whether neighbouring values disagree.

    Neighbouring ages have much the same labels, but neighbouring patient numbers do not.
    """
    if not len(codes):
        return False, False
    counts = sparse.csr_array((np.ones(len(codes)), (codes, classes)))
    counts = counts[np.flatnonzero(counts.sum(axis=1) > 1)]
    sizes, impurity = counts.sum(axis=1), _impurity(classes)
    if len(sizes) <= 4 or (sizes - 1).sum() * impurity < 5:  # too few pairs to tell
        return False, False
    within = ((counts * counts).sum(axis=1) - sizes) / (sizes * (sizes - 1))
    between = (counts[1:] * counts[:-1]).sum(axis=1) / (sizes[1:] * sizes[:-1])
    is_pure = bool(np.average(1 - within, weights=sizes) < 0.1 * impurity)
    # The two largest are left out, as a measurement may have sharp limits.
    jumps = np.sort((within[1:] + within[:-1]) / 2 - between)[:-2]
    is_clear = is_pure or jumps.mean() > 4 * jumps.std() / np.sqrt(len(jumps))
    return is_pure, bool(is_clear and jumps.mean() > _MIN_GROUP_EFFECT * impurity)


def _copy_of_labels(data: Dataset, nominal: Collection[str]) -> str | None:
    """Describe features that spell out a label or the classes. A bag's greatest value counts."""
    labelled = np.flatnonzero(is_labelled(data.Y))
    has_bags = is_bags(data.X)
    cells_each = len(data.feature_names) * (sizes_of(data.X).mean() if has_bags else 1)
    n_compared = np.clip(_MAX_CELLS_COMPARED // cells_each, 30, _MAX_COMPARED)
    rows = labelled[sample(len(labelled), int(n_compared), random_state=0)]
    X, Y = take(data.X, rows), data.Y[rows]
    if has_bags:
        X = np.array([np.fmax.reduce(bag) for bag in X])
    n_values = 1 + (np.diff(np.sort(X, axis=0), axis=0) != 0).sum(axis=0)
    two_valued = np.flatnonzero(n_values == 2)
    is_high = X[:, two_valued] == X[:, two_valued].max(axis=0, initial=-np.inf)
    found = {two_valued[j]: repr(data.label_names[k]) for j, k in _equal_columns(is_high, Y)}

    _, classes = np.unique(np.nan_to_num(Y, nan=-1), axis=0, return_inverse=True)
    n_classes = classes.max() + 1
    if 2 < n_classes <= len(rows) / 4:
        for j in np.flatnonzero(n_values == n_classes):
            if len(set(zip(X[:, j], classes, strict=True))) == n_classes:
                found[j] = "the labels"
    found = {j: label for j, label in found.items() if data.feature_names[j] not in nominal}
    if not found:
        return None
    names = quoted_list([data.feature_names[j] for j in found])
    return (
        f"the feature {names} says exactly the same as {next(iter(found.values()))}. If it is a "
        f"copy, name it in {option('ignore_columns')}."
    )


def _equal_columns(flags: Array, Y: Labels) -> Array:
    """Find the columns of ``flags`` and of ``Y`` that always agree or disagree, beyond luck."""
    signs = np.nan_to_num(2 * Y - 1)
    n_present, n_absent = (Y == 1).sum(axis=0), (Y == 0).sum(axis=0)
    n_known = n_present + n_absent
    log_patterns = gammaln(n_known + 1) - gammaln(n_present + 1) - gammaln(n_absent + 1)
    is_telling = log_patterns > np.log(max(flags.shape[1], 1) * Y.shape[1] / _CHANCE)
    is_telling &= np.minimum(n_present, n_absent) >= _RAREST_COMPARED * n_known
    agreement = abs((2.0 * flags - 1).T @ signs)
    return np.argwhere((agreement == n_known) & is_telling)
