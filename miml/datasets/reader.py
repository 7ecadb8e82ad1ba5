"""``read``: recognise a file by its content, and hand it to the reader of its format."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from miml.datasets.dataset import Dataset
from miml.datasets.formats import folder, leakage, signs
from miml.datasets.formats.columns import Names, matcher, present
from miml.datasets.formats.delimited import NoHeader, TextSheet
from miml.datasets.formats.excel import read_worksheet
from miml.datasets.formats.label_file import keyed_labels
from miml.datasets.formats.label_names import with_label_names
from miml.datasets.formats.libsvm import is_libsvm, read_libsvm
from miml.datasets.formats.matlab import read_matlab
from miml.datasets.formats.mulan import read_arff
from miml.datasets.formats.parquet import read_parquet
from miml.datasets.formats.proteins import read_proteins
from miml.datasets.formats.sheet import Sheet, Stack
from miml.datasets.formats.tabular import read_table
from miml.datasets.formats.text import plain_name, read_utf8
from miml.datasets.options import ABOUT_LABELS, Options
from miml.datasets.wording import option

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

# For each format of data, the formats that its second file may have.
_LABEL_FORMATS = {
    "table": {"table"},
    "array": {"table"},
    "ARFF": {"XML"},
    "protein": {"protein", "table"},
}
# The options that only some formats can use. A table of labels brings its own.
_OF_LABEL_TABLES = {"id_column", "label_columns", "ignore_columns", "group_column", "header"}
_OF_ARRAYS = {"feature_columns", "ignore_columns", "data_variable"}
_OF_TABLES = {"feature_columns", "nominal_columns", "text_column", "instance_label_column"}
_USABLE = {
    "table": _OF_LABEL_TABLES | _OF_TABLES,
    "ARFF": (_OF_LABEL_TABLES - {"header"}) | {"feature_columns", "instance_label_column"},
    "MATLAB": _OF_ARRAYS | {"label_variable"},
    "array": _OF_ARRAYS,
}
_FILE_COLUMN = "file name"  # holds the ids of a folder of tables

_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_SIGNATURE = b"PK\x03\x04"  # an xlsx workbook is a zip archive
_PARQUET_SIGNATURE = b"PAR1\x15"
_MATLAB_SIGNATURE = re.compile(rb"MATLAB \d")
_ARFF_ATTRIBUTE = re.compile(rb"(?im)^@attribute\s")
_WORKBOOK_AND_SHEET = re.compile(r"(?i)(.*\.xls[xm])#(.*)")
_HEAD_BYTES = 100_000  # of a text file, from which its format is judged


def read(
    source: Source,
    labels: Source | None = None,
    *,
    id_column: str | None = None,
    label_columns: Names = None,
    feature_columns: Names = None,
    nominal_columns: Names = None,
    ignore_columns: Names = None,
    group_column: str | None = None,
    label_separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool = True,
    text_column: str | None = None,
    instance_label_column: str | None = None,
    extra_labels: str = "error",
    unlisted: str | None = None,
    label_names: PathLike[str] | Names = None,
    data_variable: Names = None,
    label_variable: Names = None,
) -> Dataset:
    """Read your own data: a table, raw text, a folder of bags, ARFF, MATLAB, LIBSVM or ``>ID``.

    A table has one row to an instance. Rows that share an id are a bag; if none do, the result
    holds plain rows. What is ambiguous or damaged raises a ValueError that gives the file and line,
    and what looks misread but may be right gives a warning. docs/formats.md describes each format
    and the limits.

    Parameters
    ----------
    source : path or DataFrame
        A table may be CSV, TSV, xlsx or Parquet; ``"book.xlsx#name"`` names a sheet. A folder has
        a file for each bag, named by its id. Text files may be compressed with gzip.
    labels : path or DataFrame, optional
        A second file, keyed by id; a bag that it lacks is unlabelled. For ARFF, Mulan's XML file.
    id_column : str, optional
        By default the one column that both files share, or one named ``bag_id``, ``bag`` or ``id``.
    label_columns : str or list of str, optional
        Several 0/1 columns, or one that lists labels as ``A|B``, where those not listed count as
        absent. An empty cell is unknown. By default all other columns of the second file, or those
        named ``labels``, ``tags`` or ``label_…``. In any list of columns, ``*`` is a wildcard.
    feature_columns, ignore_columns : str or list of str, optional
        By default every remaining column is a feature, but one that looks like an id, a group, a
        running number or a copy of the labels is an error. ``feature_columns`` overrules that.
    nominal_columns : str or list of str, optional
        Features that are categories although they hold numbers. Columns of words always are.
    group_column : str, optional
        Bags of one group, such as a patient or a protein family, stay in one fold.
    label_separator, decimal, encoding : str, optional
        Needed only if the file leaves them in doubt.
    header : bool
        False for a table without one. Its columns are then named 1, 2, ….
    text_column : str, optional
        A column of raw text. Its words are counted, and are the features.
    instance_label_column : str, optional
        The label or labels that each row stands for, or ``-`` or an empty cell. If there are no
        other labels, a bag has those of its rows.
    extra_labels : {"error", "ignore"}
        What to do with the labels of ids that the data lacks.
    unlisted : {"unknown", "absent"}, optional
        What an empty cell of labels means, and an id that the label file lacks. By default they
        are NaN, and :func:`miml.fit_model` asks if the file leaves their meaning in doubt.
    label_names : path or list of str, optional
        Names for labels that the data only numbers; in a file, one to a line.
    data_variable, label_variable : str or list of str, optional
        The MATLAB variables to use; several are joined in turn. The first also names the array in
        ``.npz`` and ``.h5`` files.

    Examples
    --------
    >>> calls = pd.DataFrame({"clip": ["007", "008", "007"], "pitch": [1.5, 0.2, 0.9]})
    >>> data = read(calls, pd.DataFrame({"clip": ["007"], "species": ["wren|jay"]}))
    >>> data.ids, data.label_names, data.Y.tolist()
    (['007', '008'], ['jay', 'wren'], [[1.0, 1.0], [nan, nan]])
    """
    options = {name: value for name, value in locals().items() if name not in ("source", "labels")}
    return read_with(source, labels, Options(**options))


def read_with(source: Source, labels: Source | None, options: Options) -> Dataset:
    """:func:`read`, with its keyword arguments in one object."""
    place = "the frame" if isinstance(source, pd.DataFrame) else str(source)
    if isinstance(source, str | PathLike) and Path(source).expanduser().is_dir():
        kind, data_file = _open_folder(Path(source).expanduser(), labels, options)
    else:
        kind, data_file = _open(source, place, options)
    label_kind, label_file = (
        (None, None) if labels is None else _open_labels(labels, data_file, options)
    )
    _check_fit(place, kind, label_kind, options)

    if isinstance(data_file, Stack):
        data = _read_stack(data_file, label_file, options)
    elif kind == "table":
        data = read_table(data_file, label_file, options)
    elif kind == "ARFF":
        data = read_arff(data_file, label_file, options)
    elif kind == "LIBSVM":
        content = read_utf8(data_file, options.encoding)
        data = read_libsvm(content, data_file, list(options.feature_columns or ()))
    else:
        data = _read_arrays(kind, data_file, label_file, place, options)
    if options.label_names is not None:
        data = with_label_names(data, options.label_names, options.encoding)
    if options.unlisted == "absent":
        data.Y = np.nan_to_num(data.Y)
        data.lists_labels = True
    layout = "ignore_columns", "decimal", "encoding", "header"
    data.reading = options.kept(*ABOUT_LABELS, *layout) | data.reading
    if "table" in (kind, label_kind):  # other formats have a sign of their own for "unknown"
        data.reading["unlisted"] = options.unlisted
    if data.id_name is None and label_kind == "table" and options.id_column:
        data.reading["label_id_column"] = options.id_column
    data.name = "data" if isinstance(source, pd.DataFrame) else plain_name(Path(source)).stem
    if not options.for_model:
        signs.warn_of_unique_labels(data, place)
        if not options.feature_columns:
            leakage.refuse_leaks(
                data, place, set(present(options.nominal_columns, data.feature_names))
            )
    return data


def _check_fit(place: str, kind: str, label_kind: str | None, options: Options) -> None:
    """Refuse two files that do not go together, and options that mean nothing for them."""
    if kind == "XML":
        raise ValueError(
            f"{place} is XML. Give the ARFF file first, and this one in {option('labels')}."
        )
    if label_kind and label_kind not in _LABEL_FORMATS.get(kind, ()):
        raise ValueError(f"{place} ({kind}) cannot take its labels from a {label_kind} file.")
    usable = _USABLE.get(kind, set()) | (_OF_LABEL_TABLES if label_kind == "table" else set())
    unusable = options.kept(*sorted(set().union(*_USABLE.values()) - usable))
    if unusable and not options.for_model:
        name = next(iter(unusable)).replace("header", "no_header")
        raise ValueError(f"{option(name)} does not apply to {place}, whose format is {kind}.")


def _read_arrays(
    kind: str, data_file: Any, label_file: Any, place: str, options: Options
) -> Dataset:
    """Data whose features have no names, perhaps with a table of labels."""
    has_table = isinstance(label_file, Sheet)
    if kind == "MATLAB":
        data = read_matlab(data_file, options)
    elif kind == "array":
        data = folder.read_arrays(data_file, next(iter(options.data_variable or ()), None))
    else:
        data = read_proteins(data_file, None if has_table else label_file, options.encoding)
    ignored = list(options.ignore_columns or ())
    in_table = list(filter(matcher(label_file.header), ignored)) if has_table else []
    if has_table:
        theirs = replace(options, ignore_columns=in_table, label_id_column=options.key_of_labels)
        is_grouped = bool(options.group_column)
        found = keyed_labels(label_file, None, data.ids, place, theirs, is_grouped)
        data = replace(data, **found._asdict())
    own = replace(options, ignore_columns=[name for name in ignored if name not in in_table])
    data.reading = own.kept("data_variable")
    if options.for_model:  # the model matches the features itself
        own = replace(own, feature_columns=None)
    if not own.kept("feature_columns", "ignore_columns"):
        return data
    names = own.features(data.feature_names, [], place)
    position = {name: j for j, name in enumerate(data.feature_names)}
    columns = [position[name] for name in names]
    data.reading["ignore_columns"] = [*in_table, *sorted(set(position) - set(names))]
    X = [bag[:, columns] for bag in data.X] if isinstance(data.X, list) else data.X[:, columns]
    return replace(data, X=X, feature_names=names)


def _read_stack(stack: Stack, label_file: Sheet | None, options: Options) -> Dataset:
    """A folder of tables. Their names are the ids, so ``id_column`` is that of the label file."""
    stacked = replace(options, id_column=_FILE_COLUMN, label_id_column=options.key_of_labels)
    data = read_table(stack, label_file, stacked)
    data.id_name = None
    return data


def _open_folder(path: Path, labels: Source | None, options: Options) -> tuple[str, Any]:
    """The files of a folder of arrays by id, or else all the tables of a folder as one."""
    named = [each for each in (labels, options.label_names) if isinstance(each, str | PathLike)]
    files = folder.bag_files(path, [Path(each).expanduser() for each in named])
    if next(iter(files.values())).suffix.lower() in folder.ARRAYS:
        return "array", files
    sheets = []
    for file in files.values():
        kind, sheet = _open(file, "", options)
        if kind != "table":
            raise ValueError(f"{file} is not a table; its format is {kind}.")
        sheets.append(sheet)
    return "table", Stack(sheets, list(files), _FILE_COLUMN, str(path))


def _open_labels(source: Source, data_file: Any, options: Options) -> tuple[str, Any]:
    """As :func:`_open`. Whether a label file has a header shows once the ids are known."""
    is_one_table = isinstance(data_file, Sheet) and not isinstance(data_file, Stack)
    has_no_ids = is_one_table and not options.header and options.id_column is None
    try:
        return _open(source, "the labels", replace(options, header=not has_no_ids))
    except NoHeader:
        return _open(source, "the labels", replace(options, header=False))


def _open(source: Source, frame_name: str, options: Options) -> tuple[str, Any]:
    """The name of the format, and what its reader takes: a Sheet for a table, or else the path."""
    if isinstance(source, pd.DataFrame):
        return "table", Sheet(source, frame_name, options.header)
    if not isinstance(source, str | PathLike):
        raise ValueError(f"Expected a path or a pandas DataFrame; got {type(source).__name__}.")
    path, sheet_title = _find_file(source)
    suffix = plain_name(path).suffix.lower()
    folder.refuse_pickle(path)
    if suffix in folder.ARRAYS:
        raise ValueError(f"{path} holds one bag. Give the folder that has a file for each bag.")
    with path.open("rb") as file:
        first_bytes = file.read(8)
    if first_bytes.startswith(_OLD_EXCEL_SIGNATURE):
        raise ValueError(f"{path} is an old or encrypted Excel workbook; save it as xlsx or CSV.")
    if first_bytes.startswith(_ZIP_SIGNATURE):
        return "table", read_worksheet(path, sheet_title, options.decimal, options.header)
    if suffix in (".parquet", ".pq") or first_bytes.startswith(_PARQUET_SIGNATURE):
        return "table", read_parquet(path)
    if suffix == ".mat" or _MATLAB_SIGNATURE.match(first_bytes):
        return "MATLAB", path

    content = read_utf8(path, options.encoding)
    head = content[:_HEAD_BYTES].lstrip()
    if suffix == ".arff" or _ARFF_ATTRIBUTE.search(head):
        return "ARFF", path
    if suffix == ".xml" or head.startswith((b"<?xml", b"<labels")):
        return "XML", path
    if head.startswith(b">"):
        return "protein", path
    if is_libsvm(head):
        return "LIBSVM", path
    return "table", TextSheet(
        content, str(path), options.decimal, options.header, options.text_column
    )


def _find_file(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """The path of an existing file, and the sheet's title if ``source`` is ``book.xlsx#title``."""
    path = Path(source).expanduser()
    sheet_title = None
    match = _WORKBOOK_AND_SHEET.fullmatch(str(path))
    if match and not path.exists():
        path = Path(match[1])
        sheet_title = match[2]
    if not path.exists():
        raise FileNotFoundError(f"{path} is not there.")
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    return path, sheet_title
