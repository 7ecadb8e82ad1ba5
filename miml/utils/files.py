"""Writing files safely: whole or not at all, one writer at a time, and with text kept as text."""

import hashlib
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import psutil
from filelock import FileLock, Timeout

# Text that starts with an apostrophe gets another, so that reading can always remove one.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_PLAIN_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DRAFT = re.compile(r"\.[0-9a-f]{32}(?:\.(?P<process>(?P<pid>\d+)-\d+))?\.part")
_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def as_csv_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    could_run = isinstance(value, str) and value.startswith(_ESCAPED_STARTS)
    return f"'{value}" if could_run and not _PLAIN_NUMBER.fullmatch(value) else value


def _as_csv_column(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "biuf" else column.map(as_csv_text)


def _from_csv_text(value: Any) -> Any:
    return value.removeprefix("'") if type(value) is str else value


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other studies from writing to ``path``. The lock ends with its process.

    The lock's empty file may stay. To delete it could let two writers in.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        message = f"{path} is in use by another study. Wait until it ends, or write elsewhere."
        raise RuntimeError(message) from None
    try:
        yield
    finally:
        lock.release()


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of ``frame``, keeping text that looks like a formula as text."""
    safe = frame.apply(_as_csv_column).rename(columns=as_csv_text)
    with replacing(path) as draft:
        packing = "gzip" if path.suffix.lower() == ".gz" else None
        separator = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
        layout = {"index": False, "lineterminator": "\n", "float_format": "%.10g"}
        safe.to_csv(draft, sep=separator, compression=packing, **layout)


def read_csv(path: Path, **options: Any) -> pd.DataFrame:
    """Read what :func:`write_csv` wrote."""
    return pd.read_csv(path, **options).map(_from_csv_text)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new file beside ``path``, which takes its place only if the block succeeds."""
    path = path.expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    try:
        with _sending(path) if is_stream(path) else _drafting(path.resolve()) as draft:
            yield draft
    except OSError as error:
        is_of_writing = error.errno or type(error) is OSError  # and not of a download, say
        if isinstance(error, ConnectionError) or not is_of_writing:
            raise
        raise OSError(f"{path} could not be written: {error.strerror or error}.") from error


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.{_process_name(os.getpid())}.part")
    try:
        if path.exists():  # which may be private
            draft.touch(0o600)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of processes that were killed."""
    for draft in folder.glob(".*.part"):
        name = _DRAFT.fullmatch(draft.name)
        if name and not (name["pid"] and _process_name(int(name["pid"])) == name["process"]):
            with suppress(OSError):  # it may be another user's
                draft.unlink()


def _process_name(pid: int) -> str | None:
    """Name a running process by its id and starting time, as ids are reused; or return None."""
    try:
        return f"{pid}-{psutil.Process(pid).create_time():.0f}"
    except psutil.Error:
        return None


def is_stream(path: Path) -> bool:
    """Check for standard output, a pipe or a device, which cannot be replaced."""
    name = path.as_posix()
    if name in _STANDARD_OUTPUT or name.startswith(("/dev/fd/", "/dev/stderr")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _sending(stream: Path) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield (draft := Path(folder, "draft"))
        with draft.open("rb") as source:
            if stream.as_posix() in _STANDARD_OUTPUT:
                sys.stdout.flush()
                shutil.copyfileobj(source, sys.stdout.buffer)
                sys.stdout.buffer.flush()
            else:
                with stream.open("ab") as target:
                    shutil.copyfileobj(source, target)


def check_writable(path: Path) -> None:
    """Raise OSError unless a file can be made at ``path``. Nothing is left behind."""
    try:
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        with TemporaryDirectory(dir=nearest) as trial:
            Path(trial, path.name).touch()
    except OSError as error:
        raise OSError(f"{path} cannot be written: {error.strerror}.") from None


def refuse_overwriting(
    inputs: Iterable[str | Path | None], outputs: Iterable[Path], what: str = "The output"
) -> None:
    """Raise FileExistsError if one of the ``outputs`` is one of the ``inputs``, by any name."""
    names = [str(given) for given in inputs if given]
    names += [name.rpartition("#")[0] for name in names]  # book.xlsx#sheet
    files = [path for path in map(os.path.expanduser, names) if os.path.isfile(path)]
    for output, path in product(outputs, files):
        if output.is_file() and output.samefile(path):
            raise FileExistsError(f"{what} would overwrite the input {path}. Write elsewhere.")


def digest_of(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unused_path(path: Path) -> Path:
    """Return ``path`` or, if that exists, the same with a number after it."""
    numbered = (path.with_name(f"{path.name}{number}") for number in count(2))
    return next(each for each in chain([path], numbered) if not os.path.lexists(each))
