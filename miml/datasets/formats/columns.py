"""Finding a sheet's columns by name, and its ids."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np

from miml.core.bags import Array
from miml.datasets.formats.sheet import Sheet
from miml.datasets.formats.text import clean

Names = str | Iterable[str] | None

_WORD_BREAK = re.compile(r"[\s_]+")
_TRAILING = re.compile(r"(?<=\d)\.0+$|(?<=\w)\.$")
_NUL = "\0"  # joins texts safely, because no cell can hold it
_MAX_LISTED = 6  # names in a message
_MAX_COMPARED = 5000  # columns that are searched for a near miss


def find(names: Names, header: list[str], place: str) -> list[str]:
    """The columns that ``names`` stand for: exactly, in another case, or as patterns with ``*``."""
    if isinstance(names, str | int):
        names = [names]
    exact, matching = set(header), matcher(header)
    found = []
    for given in names or ():
        name = clean(str(given))
        matches = [name] if name in exact else matching(name)
        if not matches:
            near = get_close_matches(name, header[:_MAX_COMPARED], n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"It has {listing(header)}."
            raise ValueError(f"{place} has no column {name!r}. {hint}")
        found += matches
    return list(dict.fromkeys(found))


def matcher(header: list[str]) -> Callable[[str], list[str]]:
    """Index ``header``, to find the columns that a name stands for in any case or as a pattern."""
    by_folded = defaultdict(list)
    for column in header:
        by_folded[fold(column)].append(column)

    def matching(name: str) -> list[str]:
        if fold(name) in by_folded or "*" not in name:
            return by_folded.get(fold(name), [])
        return [column for column in header if fnmatchcase(column, name)]

    return matching


def present(names: Iterable[str] | None, header: list[str]) -> list[str]:
    """As :func:`find`, but passing over the ``names`` that stand for no column."""
    return find(list(filter(matcher(header), names or ())), header, "")


def fold(name: str) -> str:
    """``name`` in lower case, with one underscore between its words."""
    return _WORD_BREAK.sub("_", name.casefold())


def listing(names: list[str]) -> str:
    """The first few names in quotes, and how many more there are."""
    shown = ", ".join(map(repr, names[:_MAX_LISTED]))
    n_more = len(names) - _MAX_LISTED
    return f"{shown} and {n_more} more" if n_more > 0 else shown


def loosely(text: str) -> str:
    """``text`` without what varies between spellings: case, a final stop, and the .0 of 10.0."""
    return fold(_TRAILING.sub("", text))


def unified(texts: Iterable[str], sheet: Sheet, what: str) -> dict[str, str]:
    """Map each text to one spelling of it: ``Ill``, ``ILL`` and ``ill.`` to ``ill``.

    Codes, such as the alleles ``Aa`` and ``aa``, stay apart, with a warning.
    """
    spelling = {text: text for text in texts}
    alike = defaultdict(list)
    for text in spelling:
        stem = _TRAILING.sub("", text)
        is_usual = stem in (stem.lower(), stem.upper(), stem.title(), stem.capitalize())
        is_word = is_usual and len(stem) > 2 and not any(map(str.isdigit, stem))
        alike[stem.casefold() if is_word else stem].append(text)
    for variants in alike.values():
        plainest = max(variants, key=lambda text: (-len(text), text))
        spelling |= dict.fromkeys(variants, plainest)
    warn_of_lookalikes(dict.fromkeys(spelling.values()), sheet, what)
    return spelling


def warn_of_lookalikes(texts: Iterable[str], sheet: Sheet, what: str) -> None:
    """Warn of the first two texts that differ only in case, Unicode form or a final full stop.

    ``A`` and ``a`` can be two alleles, so they are kept apart; but often one is a slip.
    """
    # One long string is much faster to fold than many short ones.
    folded = unicodedata.normalize("NFKC", _NUL.join(texts)).casefold() + _NUL
    keys = folded.replace("." + _NUL, _NUL).split(_NUL)[:-1]
    if len(set(keys)) == len(keys):
        return
    seen: dict[str, str] = {}
    for key, text in zip(keys, texts, strict=False):
        first = seen.setdefault(key, text)
        if first != text:
            message = f"{sheet.name}: {first!r} and {text!r} are read as different {what}."
            warnings.warn(message, stacklevel=2)
            return


def first_row(codes: Array, code: int) -> int:
    """The position of the first of ``codes`` that equals ``code``."""
    return int((codes == code).argmax())


def first_repeat(sheet: Sheet, codes: Array, texts: list[str], what: str) -> str:
    """A sentence on the first row whose text an earlier row has too."""
    row = np.flatnonzero(codes != np.arange(len(codes)))[0]  # new texts get the codes 0, 1, 2, …
    earlier = sheet.line(first_row(codes, codes[row]))
    return f"{sheet.where(row)}: the {what} {texts[codes[row]]!r} is already on {earlier}."


def identifiers(sheet: Sheet, column: str) -> tuple[Array, list[str]]:
    """As ``sheet.texts``, but an empty cell is an error."""
    codes, ids = sheet.texts(column)
    if "" in ids:
        row = first_row(codes, ids.index(""))
        raise ValueError(f"{sheet.where(row)}: {column!r} is empty.")
    warn_of_lookalikes(ids, sheet, "ids")
    return codes, ids
