"""The readers' errors: limits of size, and how a message names a file or an option.

A few bytes can ask for terabytes, so readers check a size before they build anything.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from zipfile import ZipFile

MAX_BYTES = 8 * 10**9  # of a file that is read into memory, also once it is unpacked
MAX_CELLS = 500_000_000  # of a dense array in memory: 4 GB
MAX_COLUMNS = 2_000_000  # features, or labels
MAX_DEPTH = 50  # of XML elements, and of MATLAB cells and structs
MAX_FILES = 2_000_000  # in a folder of bags
MAX_CELL_LENGTH = 10**7  # characters
DENSE_CELLS = 50_000_000  # a sparse matrix with more cells than this stays sparse

# A file may unpack to this many times its size, and this many bytes more.
_MAX_COMPRESSION = 300
_SPARE_BYTES = 2 * 10**7


def check_size(what: str, size: float, limit: int) -> None:
    """Refuse ``size`` beyond ``limit``. ``what`` names the place and the quantity."""
    if size > limit:
        raise ValueError(f"{what} is {size:,}; the limit is {limit:,}.")


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse a file of ``packed`` bytes that would unpack to vastly more. The caller names it."""
    limit = min(MAX_BYTES, _SPARE_BYTES + _MAX_COMPRESSION * packed)
    check_size("its unpacked size in bytes", unpacked, limit)


def check_archive(archive: ZipFile, packed: int) -> None:
    """Refuse a zip archive that unpacks too far. No member yields more than its stated size."""
    check_unpacked(sum(member.file_size for member in archive.infolist()), packed)


def _as_keyword(name: str) -> str:
    return "`header=False`" if name == "no_header" else f"`{name}`"


_spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=_as_keyword)


def option(name: str, value: str | None = None) -> str:
    """Spell the option ``name``, perhaps with a ``value``, as the user would type it."""
    spelt = _spelling.get()(name)
    if value is None:
        return spelt
    return f"`{name}={value!r}`" if _spelling.get() is _as_keyword else f"{spelt} {value}"


@contextmanager
def spelling_options(spell: Callable[[str], str]) -> Iterator[None]:
    """Make ``option(name)`` return ``spell(name)`` inside this block."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report any failure of a library inside this block as a ValueError that names the file."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(
            f"Reading {path} needs {error.name}, which is in miml's formats extra: "
            "pip install 'miml-compendium[formats]', or in a clone '.[formats]'."
        ) from None
    except Exception as error:  # damaged files fail in many ways
        cause = str(error.__cause__ or error).splitlines() or [type(error).__name__]
        raise ValueError(f"{path} cannot be read as {kind}: {cause[0]}") from None
