"""MATLAB files of any version, in the layouts that the field's code uses."""

import math
import warnings
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from miml.io.dataset import Dataset, into_bags
from miml.io.errors import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_DEPTH,
    check_size,
    check_unpacked,
    option,
    reading,
)
from miml.io.options import Options
from miml.io.sheet import quoted_list
from miml.utils.types import Array, Labels
from miml.utils.validation import check_labels

Scope = dict[str, Any]  # the variables, or a struct's fields, that have not been used yet

# Variables by role, in order of preference. Case and underscores are ignored.
_EXAMPLES = ("bags", "bag", "data", "X", "features", "feature", "instances")
_LABELS = ("targets", "target", "YB", "Y", "labels", "label", "bag_labels")
_BAG_INDEX = ("XtB", "bag_ids", "bag_id")  # the bag of each row of a matrix of instances
_INSTANCE_LABELS = ("YR", "y", "instance_labels")
_LABEL_NAMES = ("class_name", "class_names", "label_names")
_PARTS = ("train", "test", "val", "valid", "validation", "dev", "tr", "te", "t")
_MAX_CELLS_NAMED = 8  # a cell array of so few may hold views or parts, and not bags
_MAX_LISTED = 30


_VERSION_4, _VERSION_7_3 = 0, 2  # as SciPy numbers them
_CELLS_PER_ARRAY = 100  # counted for each array, so that a great many tiny ones are refused too
_TAG = slice(128, 136)  # of a variable, after the file's header: its type and its length
_COMPRESSED = 15  # such a type
_CHUNK_BYTES = 2**14


def read_matlab(path: Path, options: Options | None = None) -> Dataset:
    """Read examples and labels, whole or as ``train_…`` and ``test_…``, perhaps in a struct."""
    options = options or Options()
    variables = load_variables(path)
    named = dict(_by_address(variables))
    for name in [name for name in variables if _fold(name) in _PARTS]:
        if isinstance(variables[name], dict):  # a struct for each part
            variables |= {f"{name}_{field}": value for field, value in variables.pop(name).items()}
    structs = [value for value in variables.values() if isinstance(value, dict)]
    try:
        for scope in map(dict, (variables, *structs)):
            if parts := _parts(scope, named, options):
                data = _join(parts, _label_names(scope, path))
                if not options.data_variable:
                    _warn_of_unused_parts(scope, path)
                return data
        raise ValueError(f"expected examples in one of {', '.join(_EXAMPLES)}.")
    except (ValueError, TypeError, AttributeError) as error:
        found = [f"{name} ({_shape(value)})" for name, value in named.items()]
        listed = ", ".join(found[:_MAX_LISTED]) or "no variable"
        raise ValueError(
            f"{path}: {error} It has {listed}. Name those to use "
            f"in {option('data_variable')} and {option('label_variable')}."
        ) from None


def _by_address(scope: Scope, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield all that a caller can name, as MATLAB would: ``X``, ``set.X`` and ``view{2}``."""
    for name, value in scope.items():
        if isinstance(value, dict):
            yield from _by_address(value, f"{prefix}{name}.")
            continue
        yield prefix + name, value
        cells = _flat(value)
        if isinstance(value, list) and len(cells) <= _MAX_CELLS_NAMED:
            for number, cell in enumerate(cells, start=1):
                if not isinstance(cell, str):
                    yield f"{prefix}{name}{{{number}}}", cell


def _shape(value: Any) -> str:
    if isinstance(value, Unreadable):
        return f"a MATLAB {value.kind}"
    if isinstance(value, list):
        return f"{len(_flat(value))} cells"
    return "×".join(map(str, value.shape)) if hasattr(value, "shape") else "text"


def _take(scope: Scope, names: tuple[str, ...], part: str = "") -> Any:
    """Remove and return the first of ``names`` that is there, with ``part`` before or after it."""
    for name in names:
        spellings = {_fold(part + name), _fold(name + part)}
        keys = [key for key in scope if _fold(key) in spellings]
        keys.sort(key=lambda key: key != name)  # the exact spelling first: Y and y can both occur
        for key in keys:
            if not isinstance(scope[key], dict) and (
                names == _LABEL_NAMES or type(scope[key]) is not str
            ):
                value = scope.pop(key)
                return value if names in (_LABEL_NAMES, _INSTANCE_LABELS) else _usable(key, value)
    return None


def _usable(name: str, value: Any) -> Any:
    if isinstance(value, Unreadable):
        raise ValueError(
            f"{name} is a MATLAB {value.kind}, which only MATLAB can read. Save it as a matrix or "
            "as CSV."
        )
    if getattr(value, "ndim", 2) > 3:
        raise ValueError(f"{name} has {value.ndim} dimensions.")
    return value


def _fold(name: str) -> str:
    return name.replace("_", "").lower()


def _parts(scope: Scope, named: Scope, options: Options) -> list[Dataset]:
    """Return the whole data set, or else its parts in turn; empty if there are no examples."""
    examples = _named(options.data_variable, named) or _usual_examples(scope)
    labels = list(_named(options.label_variable, named).values())
    if examples and labels and len(labels) != len(examples):
        raise ValueError(f"{len(examples)} variables of examples need as many of labels.")
    parts = []
    for i, (name, X) in enumerate(examples.items()):
        part = next((each for each in ("train", "test") if each in name.lower()), "")
        Y = _take(scope, _LABELS, part) if options.label_variable is None else None
        Y = labels[i] if labels else Y
        parts.append(_read_part(X, Y, scope, part))
    for data in parts:
        wants_labels = options.label_variable is None and options.label_columns != []
        if wants_labels and not data.label_names:
            _refuse_unnamed_labels(scope, len(data.Y), examples)
    return parts


def _named(names: Any, named: Scope) -> Scope:
    for name in names or ():
        if name not in named:
            raise ValueError(f"there is no variable {name}.")
    return {name: _usable(name, named[name]) for name in names or ()}


def _usual_examples(scope: Scope) -> Scope:
    """Return the variables of examples under their usual names, by the part that they are."""
    for part_names in (("",), ("train", "test")):
        _unpack_pairs(scope, part_names)
        found = {part: _take(scope, _EXAMPLES, part) for part in part_names}
        if any(X is not None for X in found.values()):
            return {part: X for part, X in found.items() if X is not None}
    return {}


def _unpack_pairs(scope: Scope, part_names: tuple[str, ...]) -> None:
    """Give names to the two cells of a variable such as ``train = {X, Y}``."""
    for name in [name for name in scope if _fold(name) in part_names]:
        if len(_flat(scope[name])) == 2:
            scope[f"{name}_X"], scope[f"{name}_Y"] = _flat(scope.pop(name))


def _refuse_unnamed_labels(scope: Scope, n_examples: int, examples: Scope) -> None:
    """Refuse to leave examples unlabelled beside a matrix of flags that would fit them."""
    for name, value in scope.items():
        if name not in examples and n_examples in getattr(value, "shape", ()):
            entries = value.data if sparse.issparse(value) else value
            if entries.dtype.kind in "biuf" and np.isin(entries, (0, 1, -1)).all():
                raise ValueError(f"no variable has a usual name for labels, but {name} would fit.")


def _warn_of_unused_parts(scope: Scope, path: Path) -> None:
    usual = {_fold(name) for name in _EXAMPLES}
    usual = {both for name in usual for part in _PARTS for both in (name + part, part + name)}
    unused = [name for name in scope if _fold(name) in usual]
    if unused:
        warnings.warn(
            f"{path}: {quoted_list(unused)} is not read. To add it, name all parts in "
            f"{option('data_variable')} and {option('label_variable')}.",
            stacklevel=2,
        )


def _label_names(scope: Scope, path: Path) -> list[Any]:
    names = _take(scope, _LABEL_NAMES)
    if isinstance(names, Unreadable):
        message = f"{path}: the labels' names are a MATLAB {names.kind}, so they are numbered."
        warnings.warn(f"{message} Give them in {option('label_names')}.", stacklevel=2)
        return []
    if isinstance(names, np.ndarray):
        return [f"{number:.15g}" for number in names.flat]
    cells = _flat(names or [])
    return [cell if isinstance(cell, str) else f"{cell.item():.15g}" for cell in cells]


def _read_part(X: Any, Y: Any, scope: Scope, part: str) -> Dataset:
    bag_index = _take(scope, _BAG_INDEX, part)
    instance_flags = _take(scope, _INSTANCE_LABELS, part)

    if Y is None and isinstance(X, list) and len(X) > 1 and len(X[0]) == 2:  # {bag, its labels}
        Y = [row[1:] for row in X]
        X = [row[:1] for row in X]
    if isinstance(Y, list):
        Y = np.array([_dense(cell).ravel() for cell in _flat(Y)]).T
    if isinstance(X, list):
        X = _bags_from_cells(X)
    elif sparse.issparse(X):
        X.check_format()
    if bag_index is not None:
        _, bag_index = np.unique(_dense(bag_index).ravel(), return_inverse=True)
        if len(bag_index) != X.shape[0]:
            raise ValueError(f"there are {X.shape[0]} instances, but {len(bag_index)} bag numbers.")
        X = into_bags(_dense(X), bag_index)

    n_examples = len(X) if isinstance(X, list) else X.shape[0]
    if Y is None:
        return Dataset(X, np.empty((n_examples, 0)))
    X, Y = _with_examples_in_rows(X, _dense(Y), n_examples)
    Y = check_labels(Y, name="The label matrix")
    return Dataset(X, Y, instance_labels=_instance_labels(instance_flags, bag_index, X, Y.shape[1]))


def _bags_from_cells(cells: list[Any]) -> list[Array]:
    bags = [_dense(cell) for cell in _flat(cells)]
    heights = {bag.shape[0] for bag in bags}
    widths = {bag.shape[1] for bag in bags}
    instances_in_columns = len(heights) == 1 and len(widths) > 1
    return [bag.T for bag in bags] if instances_in_columns else bags


def _with_examples_in_rows(X: Any, Y: Labels, n: int) -> tuple[Any, Array]:
    """Transpose ``X`` and ``Y`` as needed. ``n`` is the length of ``X`` as it is."""
    if n not in Y.shape and not isinstance(X, list) and X.shape[1] in Y.shape:
        X = X.T
        n = X.shape[0]
    sizes = f"the labels are {Y.shape[0]}×{Y.shape[1]} for {n} examples"
    if n not in Y.shape:
        raise ValueError(f"{sizes}: neither side fits.")
    if Y.shape == (n, n) and n > 1:
        raise ValueError(f"{sizes}: either side could be the examples.")
    return X, (Y if len(Y) == n else Y.T)


def _instance_labels(flags: Any, bag_index: Any, X: Any, n_labels: int) -> list[Array] | None:
    """Find each instance's label, or −1. None unless ``flags`` has a row for each instance."""
    if flags is None or isinstance(flags, Unreadable) or not isinstance(X, list):
        return None
    if isinstance(flags, list):
        by_bag = [_dense(cell) for cell in _flat(flags)]
    elif bag_index is not None:
        by_bag = into_bags(flags, bag_index)
    else:
        return None
    if [rows.shape for rows in by_bag] != [(len(bag), n_labels) for bag in X]:
        return None
    return [np.where((rows > 0).any(axis=1), rows.argmax(axis=1), -1) for rows in by_bag]


def _join(parts: list[Dataset], label_names: list[Any]) -> Dataset:
    """Concatenate the parts. In a part without labels, they are unknown."""
    n_labels = max(part.Y.shape[1] for part in parts)
    Y = np.vstack(
        [part.Y if part.Y.size else np.full((len(part.Y), n_labels), np.nan) for part in parts]
    )
    X: Any
    if isinstance(parts[0].X, list):
        X = [bag for part in parts for bag in part.X]
    elif any(sparse.issparse(part.X) for part in parts):
        X = sparse.vstack([part.X for part in parts])
    else:
        X = np.vstack([part.X for part in parts])
    by_bag = [labels for part in parts for labels in part.instance_labels or ()]
    instance_labels = by_bag if len(by_bag) == len(Y) else None
    return Dataset(X, Y, label_names=label_names, instance_labels=instance_labels)


def _flat(cells: Any) -> list[Any]:
    """Return the cells of a cell array in one list. Anything else counts as a single cell."""
    return [cell for row in cells for cell in row] if isinstance(cells, list) else [cells]


def _dense(matrix: Any) -> Array:
    if sparse.issparse(matrix):
        matrix.check_format()
        check_size("the size of a matrix", matrix.shape[0] * matrix.shape[1], MAX_CELLS)
        return matrix.toarray()
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        raise ValueError("a bag or the labels are not a matrix of numbers.")
    return matrix


class Unreadable(NamedTuple):
    """Stands for an object that only MATLAB can open. It matters only if it is needed."""

    kind: str  # such as "table" or "string"


def load_variables(path: Path) -> dict[str, Any]:
    """Load the variables by name. A cell array becomes a list of rows, each a list of cells."""
    from scipy.io import matlab  # slow to import, and needed only here

    with reading(path, "a MATLAB file"), path.open("rb") as file:
        check_size("its size in bytes", path.stat().st_size, MAX_BYTES)
        version, _ = matlab.matfile_version(file)
        if version == _VERSION_7_3:
            return _load_hdf5(path)
        parts = [file] if version == _VERSION_4 else _one_for_each_variable(file)
        variables: dict[str, Any] = {}
        for part in parts:
            variables |= _load(part)
    return variables


def _one_for_each_variable(file: Any) -> list[BytesIO]:
    """Split the file by variable, as SciPy would give all objects the same name."""
    from scipy.io import matlab

    parts = [part for _, part in matlab.varmats_from_mat(file)]
    packed = file.tell()
    unpacked = 0
    for part in parts:
        content = part.getvalue()
        if _COMPRESSED in content[_TAG][:4]:
            unpacking = zlib.decompressobj()
            for start in range(_TAG.stop, len(content), _CHUNK_BYTES):
                unpacked += len(unpacking.decompress(content[start : start + _CHUNK_BYTES]))
                check_unpacked(unpacked, packed)
    return parts


def _load(file: Any) -> dict[str, Any]:
    from scipy.io import matlab

    try:
        stated = matlab.whosmat(file)
    except TypeError:  # an object states no shape
        stated = []
    for name, shape, kind in stated:
        size = max(shape) if kind == "sparse" else math.prod(shape)
        check_size(f"the size of {name}", size, MAX_CELLS)
    variables = {}
    for name, value in matlab.loadmat(file, spmatrix=False).items():
        if isinstance(value, matlab.MatlabOpaque) and name == "None":
            name = value["s0"].item().decode()
        if not name.startswith("__"):
            variables[name] = _plain(value, depth=0)
    return variables


def _plain(value: Any, depth: int) -> Any:
    """Convert structs to dicts, cell arrays to lists, and characters to text."""
    check_size("the depth of nesting", depth, MAX_DEPTH)
    if not isinstance(value, np.ndarray):
        return value
    if type(value).__name__ == "MatlabOpaque":
        return Unreadable(value["s2"].item().decode() if "s2" in value.dtype.fields else "object")
    if value.dtype.names and value.size == 1:
        return {name: _plain(value[name].item(), depth + 1) for name in value.dtype.names}
    if value.dtype == object:
        return _cells(value, lambda cell: _plain(cell, depth + 1))
    if value.dtype.kind == "U":
        return [[text.strip()] for text in value.flat] if value.size > 1 else "".join(value.flat)
    return value


def _cells(array: Any, convert: Callable[[Any], Any]) -> list[list[Any]]:
    return [list(map(convert, row.flat)) for row in np.atleast_2d(array)]


def _load_hdf5(path: Path) -> dict[str, Any]:
    """Load version 7.3: HDF5, with every array transposed and cells held by reference."""
    import h5py

    n_cells = 0
    size = path.stat().st_size

    def read_array(node: Any) -> Any:
        nonlocal n_cells
        n_cells += node.size + _CELLS_PER_ARRAY  # references can name one array many times
        check_size("the number of cells", n_cells, MAX_CELLS)
        check_unpacked(n_cells, size)
        if node.external or node.is_virtual:
            raise ValueError("it refers to data in another file.")
        return np.asarray(node[()]).T

    def read_sparse(node: Any) -> sparse.csc_array:
        values, rows, column_starts = (
            read_array(node[part]) if part in node else np.empty(0, int)
            for part in ("data", "ir", "jc")
        )
        n_rows = int(node.attrs["MATLAB_sparse"])
        n_columns = len(column_starts) - 1
        check_size("the size of a sparse matrix", n_rows, MAX_CELLS)
        return sparse.csc_array((values, rows, column_starts), shape=(n_rows, n_columns))

    def is_variable(group: Any, name: str) -> bool:
        """Exclude a link, which can lead to another file, and MATLAB's own ``#refs#``."""
        is_stored_here = isinstance(group.get(name, getlink=True), h5py.HardLink)
        return is_stored_here and not name.startswith("#")

    def convert(node: Any, depth: int) -> Any:
        check_size("the depth of nesting", depth, MAX_DEPTH)
        if "MATLAB_object_decode" in node.attrs:
            return Unreadable(np.bytes_(node.attrs.get("MATLAB_class", "object")).decode())
        if "MATLAB_sparse" in node.attrs:
            return read_sparse(node)
        if isinstance(node, h5py.Group):
            names = [name for name in node if is_variable(node, name)]
            return {name: convert(node[name], depth + 1) for name in names}
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        value = read_array(node)
        if value.dtype == object:
            return _cells(value, lambda reference: convert(node.file[reference], depth + 1))
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            texts = [row.astype("<u2").tobytes().decode("utf-16-le").strip() for row in value]
            return [[text] for text in texts] if len(texts) > 1 else texts[0]
        return value

    with h5py.File(path, "r") as file:
        return convert(file, depth=0)
