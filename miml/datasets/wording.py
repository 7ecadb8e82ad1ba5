"""How a message names a damaged file, and an option: as a keyword in Python, or as a flag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


def _as_keyword(name: str) -> str:
    return "`header=False`" if name == "no_header" else f"`{name}`"


_spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=_as_keyword)


def option(name: str, value: str | None = None) -> str:
    """The option ``name``, perhaps with a ``value``, as the reader of the message would type it."""
    spelt = _spelling.get()(name)
    if value is None:
        return spelt
    return f"`{name}={value!r}`" if _spelling.get() is _as_keyword else f"{spelt} {value}"


@contextmanager
def spelling_options(spell: Callable[[str], str]) -> Iterator[None]:
    """Inside this block, ``option(name)`` returns ``spell(name)``."""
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
