"""A user's output files: checked before any work, and written with nothing lost or altered."""

import hashlib
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path

from miml.io.errors import check_size, option
from miml.io.sheet import quoted_list
from miml.utils.files import (
    as_csv_text,
    check_writable,
    digest_of,
    is_stream,
    refuse_overwriting,
    replacing,
    unused_path,
    write_csv,
)

_WRITERS = {".parquet": "pyarrow", ".xlsx": "openpyxl"}
_NOT_WRITTEN = (".xls", ".arff", ".mat", ".miml")
_EXCEL_LIMITS = {"rows": 2**20 - 1, "columns": 2**14, "characters in a cell": 2**15 - 1}
_INSIDE_EXCEL_ESCAPE = re.compile("(?<=_)(?=x[0-9A-Fa-f]{4}_)")
_NOT_IN_EXCEL = re.compile("[\x00-\x08\x0b-\x1f]")


def check_output(out: Path, inputs: Sequence[str | Path | None], flag: str = "out") -> None:
    """Refuse an ``out`` that cannot be written, or that is one of the ``inputs`` or in one."""
    out = out.expanduser()
    if is_stream(out):
        return
    refuse_overwriting(inputs, [out], option(flag))
    for whole in (Path(given).expanduser() for given in inputs if given):
        if whole.is_dir() and out.resolve().parent == whole.resolve():
            raise ValueError(
                f"{option(flag)} would overwrite or add a bag in {whole}; write elsewhere."
            )
    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder; give the name of a file in {option(flag)}.")
    check_writable(out)


def check_table_output(out: Path, inputs: Sequence[str | Path | None], flag: str = "out") -> None:
    """Do as :func:`check_output`, and refuse a format that :func:`write_table` cannot write."""
    check_output(out, inputs, flag)
    suffix = out.suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise ValueError(
            f"Results are written as CSV, Parquet or xlsx; try {option(flag)} "
            f"{out.with_suffix('.csv')}."
        )
    if suffix in _WRITERS and not find_spec(_WRITERS[suffix]):
        raise ValueError(
            f"Writing {out} needs {_WRITERS[suffix]}; in a clone: pip install '.[formats]'."
        )


def write_table(table: pd.DataFrame, out: Path) -> None:
    """Write ``table`` in the format of the suffix. Keep a copy of any other file in the way."""
    out = out.expanduser()
    back_up(out, _is_unchanged_output)
    if out.suffix.lower() == ".parquet":
        with replacing(out) as draft:
            table.to_parquet(draft, index=False)
    elif out.suffix.lower() == ".xlsx":
        _write_workbook(table, out)
    else:
        write_csv(table, out)
        _report_escapes(table, out)
    if not is_stream(out):
        with suppress(OSError):  # without a receipt, the next run keeps a copy
            _receipt(out).parent.mkdir(parents=True, exist_ok=True)
            _receipt(out).write_text(digest_of(out), encoding="utf-8")


def _texts(table: pd.DataFrame) -> list[str]:
    """Return the distinct titles and cells that are text."""
    cells = table.select_dtypes(exclude="number").to_numpy().ravel()
    return [text for text in dict.fromkeys([*cells, *table]) if isinstance(text, str)]


def _report_escapes(table: pd.DataFrame, out: Path) -> None:
    escaped = [text for text in _texts(table) if as_csv_text(text) != text]
    if escaped:
        warnings.warn(
            f"In {out}, {quoted_list(escaped)} got a leading apostrophe, so that a spreadsheet "
            "takes it for text. A .parquet or .xlsx file holds every id and label exactly.",
            stacklevel=3,
        )


def _write_workbook(table: pd.DataFrame, out: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.rich_text import CellRichText

    texts = _texts(table)
    sizes = *table.shape, max(map(len, texts))
    for (what, limit), size in zip(_EXCEL_LIMITS.items(), sizes, strict=True):
        check_size(f"{out} would have to be .csv or .parquet: the number of {what}", size, limit)
    if unfit := list(filter(_NOT_IN_EXCEL.search, texts)):
        raise ValueError(f"A workbook cannot hold {quoted_list(unfit)}; write .parquet, not {out}.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        # Excel reads _x0041_ as the letter A, unless it is split over two runs of text.
        runs = _INSIDE_EXCEL_ESCAPE.split(value)
        cell = WriteOnlyCell(sheet, CellRichText(runs) if len(runs) > 1 else value)
        cell.data_type = "s"  # and never a formula
        return cell

    for row in [table.columns, *table.itertuples(index=False)]:
        sheet.append(list(map(as_cell, row)))
    with replacing(out) as draft:
        book.save(draft)


def back_up(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Before a file is replaced that may hold someone's work, keep a copy beside it and say so."""
    path = path.expanduser()
    if is_stream(path) or not path.is_file() or not path.stat().st_size or is_ours(path):
        return
    kept = unused_path(path.with_name(f"{path.name}.bak"))
    with replacing(kept) as draft:
        shutil.copy2(path, draft)
    message = f"{path} was edited, or not written by this command. It is kept as {kept}."
    warnings.warn(message, stacklevel=2)


def is_model(path: Path) -> bool:
    """Check whether the file is a saved model."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "miml.json" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def _is_unchanged_output(path: Path) -> bool:
    try:
        return _receipt(path).read_text(encoding="utf-8") == digest_of(path)
    except OSError:
        return False


def _receipt(path: Path) -> Path:
    """Locate the cached file that holds the digest of what was last written to ``path``."""
    return user_cache_path("miml") / "outputs" / hashlib.sha256(bytes(path.resolve())).hexdigest()
