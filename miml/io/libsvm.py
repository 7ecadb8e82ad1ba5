"""LIBSVM's multi-label format: ``2,5 1:0.3 7:1.5`` is a row with two labels and two features."""

import math
import re
from array import array
from pathlib import Path

import numpy as np
from scipy import sparse

from miml.io.dataset import Dataset
from miml.io.errors import MAX_CELLS, MAX_COLUMNS, check_size
from miml.io.text import numbered_lines
from miml.utils.types import Array

_ROW = re.compile(
    rb"^[\d,.+\- \t]*?"  # labels
    rb"(?<![\d,.+-])\d+:[-+.\deE]+"  # the first index:value
    rb"(?:[ \t]+\d+:|[ \t]*$)",  # the next index, or the end of the line
    re.MULTILINE,
)
_COMMENT = re.compile(rb"#.*")
_ROWS_WITHOUT_FEATURES = re.compile(rb"[-+\d,.\s]*")
_SIZES = re.compile(r"\d+\s+\d+\s+\d+")  # a first line may count the rows, features and labels
_SPACED_COMMA = re.compile(r",\s+")
_POINT_ZERO = re.compile(r"\.0*$")
_FEATURE_NAME = re.compile(r"feature_(\d{1,7})")


def is_libsvm(head: bytes) -> bool:
    """Check for a row of LIBSVM's among the first lines, with nothing else before it."""
    head = _COMMENT.sub(b"", head)
    row = _ROW.search(head)
    return bool(row and _ROWS_WITHOUT_FEATURES.fullmatch(head[: row.start()]))


def read_libsvm(content: bytes, path: Path, features: list[str] | None = None) -> Dataset:
    """Read a data set whose features and labels are named by their numbers.

    ``features`` chooses columns by such names; one that the file never mentions is zero.
    """
    label_lists: list[list[int]] = []
    indices = array("i")
    values = array("d")
    row_starts = [0]
    last_index = 0
    sizes: list[int] = []
    for number, line in numbered_lines(content):
        if not label_lists and _SIZES.fullmatch(line):
            sizes = [int(size) for size in line.split()]
            continue
        fields = _SPACED_COMMA.sub(",", line.partition("#")[0]).split()
        if not fields:
            continue
        try:
            labels, row = _parse_row(fields)
        except ValueError:
            expected = "labels such as 2,5 and then index:value pairs, each index once"
            raise ValueError(f"{path}, line {number}: expected {expected}.") from None
        last_index = max([last_index, *row])
        check_size(f"{path}, line {number}: an index", max([last_index, *labels]), MAX_COLUMNS)
        label_lists.append(labels)
        indices.extend(row.keys())
        values.extend(row.values())
        row_starts.append(len(values))

    label_numbers = {label for labels in label_lists for label in labels}
    n_rows, n_features, n_labels = sizes or (len(label_lists), None, None)
    if n_rows != len(label_lists):
        raise ValueError(f"{path} has {len(label_lists)} rows, but its first line says {n_rows}.")
    numbers = _numbering(label_numbers, n_labels, f"{path}: the number of labels")
    Y = _label_matrix(label_lists, numbers, path)
    label_names = [str(number) for number in numbers]
    wanted = _feature_indices(features or [])
    if not wanted:
        wanted = _numbering(set(indices), n_features, f"{path}: the number of features")
    width = max([last_index, *wanted]) + 1
    X = sparse.csr_array((values, indices, row_starts), shape=(len(Y), width))
    feature_names = [f"feature_{i}" for i in wanted]
    return Dataset(
        X[:, wanted], Y, label_names=label_names, feature_names=feature_names, lists_labels=True
    )


def _parse_row(fields: list[str]) -> tuple[list[int], dict[int, float]]:
    """Parse the labels, and the values by index. Raises ValueError for any other line."""
    labels = []
    if ":" not in fields[0]:
        labels = [int(_POINT_ZERO.sub("", label)) for label in fields[0].split(",") if label]
        fields = fields[1:]
    row = {}
    for field in fields:
        index, _, value = field.partition(":")
        row[int(index)] = float(value)
    repeats_an_index = len(row) < len(fields)
    if repeats_an_index or min(row, default=0) < 0 or any(map(math.isinf, row.values())):
        raise ValueError
    return labels, row


def _numbering(used: set[int], stated: int | None, what: str) -> list[int]:
    """List all numbers of labels or features, from 0 or 1. One that no row has still counts."""
    if used and min(used) < 0:
        return sorted(used)
    last = max(used, default=0)
    if stated is None:
        return list(range(0 if 0 in used else 1, last + 1))
    check_size(what, stated, MAX_COLUMNS)
    first = 1 if last == stated and 0 not in used else 0
    if used and last >= first + stated:
        raise ValueError(f"{what} is {stated} on the first line, but one is numbered {last}.")
    return list(range(first, first + stated))


def _label_matrix(label_lists: list[list[int]], numbers: list[int], path: Path) -> Array:
    """Return the 0/1 matrix, with a column for each of ``numbers``."""
    check_size(f"{path}: rows × labels", len(label_lists) * len(numbers), MAX_CELLS)
    column_of = {number: j for j, number in enumerate(numbers)}
    Y = np.zeros((len(label_lists), len(numbers)))
    for i, labels in enumerate(label_lists):
        Y[i, [column_of[label] for label in labels]] = 1
    return Y


def _feature_indices(names: list[str]) -> list[int]:
    """Parse the indices of names such as ``feature_7``. Other names are passed over."""
    matches = map(_FEATURE_NAME.fullmatch, names)
    return [int(match[1]) for match in matches if match]
