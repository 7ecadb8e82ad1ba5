"""The syntax of ARFF files: dense, sparse and relational."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from miml.core.bags import Array
from miml.datasets.formats.text import numbered_lines, read_utf8
from miml.datasets.limits import MAX_COLUMNS, check_size

# The possessive quantifiers (++ and *+) never backtrack, which keeps long lines fast.
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)", re.IGNORECASE)
_FIELD = re.compile(rf"((?:{_QUOTED}|[^,'\"]++)*+)(?:,|$)")
_BEFORE_COMMENT = re.compile(rf"((?:{_QUOTED}|[^%'\"]++)*+)%")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,'\"]++|['\"]")
_WEIGHT = re.compile(r"(?<=[\s,}'\"])\{\s*([-+.\deE]+)\s*\}[\s,]*$")
_NUMERIC_TYPE = re.compile(r"(?i)(numeric|real|integer)\b")
_NUMERIC_LEVEL = re.compile(r"[+-]?\d{1,15}\.?\d*")
_ESCAPED = re.compile(r"\\(.)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_MAX_INDEX_DIGITS = 9


class Attribute(NamedTuple):
    """A declared column.

    ``levels`` maps each nominal value to its number: the one it spells, or else its position.
    """

    name: str
    kind: str  # numeric, nominal, string or relational
    levels: dict[str, float]


class Arff(NamedTuple):
    """A parsed file. ``values`` has a column for each attribute, and NaN for ``?``."""

    path: Path
    relation: str
    attributes: list[Attribute]
    values: Any  # sparse
    inner: list[Attribute]  # of the relational attribute
    bags: list[Array]
    lines: list[int]  # of the rows


def parse(path: Path, encoding: str | None = None) -> Arff:
    """Read the header and all rows."""
    header = _Header()
    body = None
    for number, line in numbered_lines(read_utf8(path, encoding)):
        line = _without_comment(line)
        if not line:
            continue
        try:
            if body is not None:
                body.add_row(line, number)
            elif header.ends_with(line):
                body = _Body(header)
            else:
                header.add_line(line)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if body is None or not body.columns:
        raise ValueError(f"{path} has no rows after an @data line.")
    if body.weighted_line:
        message = f"{path}, line {body.weighted_line}: rows have weights, which are not used."
        warnings.warn(message, stacklevel=2)
    return Arff(
        path, header.relation, body.attributes, body.matrix(), body.inner, body.bags, body.lines
    )


class _Header:
    """The declarations so far. ``inner`` attributes describe the instances of a bag."""

    def __init__(self) -> None:
        self.relation = ""
        self.outer: dict[str, Attribute] = {}
        self.inner: dict[str, Attribute] = {}
        self._inside_relational = False

    def ends_with(self, line: str) -> bool:
        """Whether ``line`` is the ``@data`` after a complete header."""
        return _keyword(line) == "@data" and bool(self.outer) and not self._inside_relational

    def add_line(self, line: str) -> None:
        keyword = _keyword(line)
        if keyword == "@relation":
            self.relation = line
        elif keyword == "@end" and self._inside_relational:
            self._inside_relational = False
        else:
            self._declare(_attribute(line))

    def _declare(self, attribute: Attribute) -> None:
        if attribute.name in self.outer or attribute.name in self.inner:
            raise ValueError(f"two attributes are named {attribute.name!r}.")
        is_relational = attribute.kind == "relational"
        if is_relational and (self._inside_relational or self.inner):
            raise ValueError("only one relational attribute is read, with none inside it.")
        if self._inside_relational:
            self.inner[attribute.name] = attribute
        else:
            self.outer[attribute.name] = attribute
            self._inside_relational = is_relational
        check_size("the number of attributes", len(self.outer) + len(self.inner), MAX_COLUMNS)


class _Body:
    """The rows so far: for each, its values, the columns that they are in, and its bag if any."""

    def __init__(self, header: _Header) -> None:
        self.attributes = list(header.outer.values())
        self.inner = list(header.inner.values())
        self.columns: list[Array] = []
        self.values: list[Array] = []
        self.bags: list[Array] = []
        self.lines: list[int] = []
        self.weighted_line: int | None = None  # the first on which a weight is not 1
        # What a sparse row omits is zero or the first level, whose number need not be zero.
        self._omitted: dict[int, float] = {}
        for column, attribute in enumerate(self.attributes):
            first_level = next(iter(attribute.levels.values()), 0)
            if first_level != 0:
                self._omitted[column] = first_level

    def add_row(self, line: str, number: int) -> None:
        self.lines.append(number)
        line = self._without_weight(line)
        if _is_braced(line):
            texts = _sparse_fields(line[1:-1], len(self.attributes))
            row = dict(self._omitted)
        else:
            texts = dict(enumerate(_dense_fields(line, len(self.attributes))))
            row = {}
        for column, text in texts.items():
            attribute = self.attributes[column]
            if attribute.kind != "relational":
                row[column] = _value(text, attribute)
            elif text != "?":
                self._add_bag(text)
        self.columns.append(np.fromiter(row.keys(), np.int32))
        self.values.append(np.fromiter(row.values(), float))
        if self.inner and len(self.bags) != len(self.values):
            raise ValueError("the row has no bag.")

    def _without_weight(self, line: str) -> str:
        """A row without the ``{2}`` or the commas that may end it."""
        line = line.rstrip(", \t")
        weight = _WEIGHT.search(line, max(line.rfind("{"), 0)) if line.endswith("}") else None
        if not weight:
            return line
        if float(weight[1]) != 1:
            self.weighted_line = self.weighted_line or self.lines[-1]
        return line[: weight.start()].rstrip(", \t")

    def _add_bag(self, text: str) -> None:
        instances = []
        for line in _unquote(text).split("\n"):
            if line.strip():
                fields = _dense_fields(self._without_weight(line), len(self.inner))
                instances.append(list(map(_value, fields, self.inner)))
        if instances:
            self.bags.append(np.array(instances))

    def matrix(self) -> sparse.csr_array:
        starts = np.cumsum([0, *map(len, self.values)])
        entries = np.concatenate(self.values), np.concatenate(self.columns), starts
        return sparse.csr_array(entries, shape=(len(self.values), len(self.attributes)))


def _without_comment(line: str) -> str:
    if "%" not in line:
        return line
    declared = _ATTRIBUTE.match(line)  # a name may hold a per cent sign
    match = _BEFORE_COMMENT.match(line, declared.start(2) if declared else 0)
    return line[: match.end(1)].strip() if match else line


def _keyword(line: str) -> str:
    return line.split()[0].lower()


def _is_braced(text: str) -> bool:
    return text.startswith("{") and text.endswith("}")


def _attribute(line: str) -> Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    if not match:
        raise ValueError("expected @relation, @attribute or @data.")
    name = _unquote(match[1])
    kind = match[2]
    if _NUMERIC_TYPE.match(kind):
        return Attribute(name, "numeric", {})
    if kind.lower() in ("string", "relational"):
        return Attribute(name, kind.lower(), {})
    if not _is_braced(kind):
        raise ValueError(f"{name!r} has the type {kind}, which is not read.")
    by_commas = [field for field in _fields(kind[1:-1]) if field]
    words = by_commas if len(by_commas) > 1 else _tokens(kind[1:-1])
    words = list(dict.fromkeys(map(_unquote, words)))
    spelled = {word: float(word) for word in words if _NUMERIC_LEVEL.fullmatch(word)}
    all_distinct_numbers = len(set(spelled.values())) == len(words)
    if all_distinct_numbers:
        return Attribute(name, "nominal", spelled)
    return Attribute(name, "nominal", {word: float(i) for i, word in enumerate(words)})


def _sparse_fields(pairs: str, n_attributes: int) -> dict[int, str]:
    """The texts by column: ``"1 x, 4 y"`` gives ``{1: "x", 4: "y"}``."""
    tokens = _tokens(pairs)
    fields = list(zip(tokens[::2], tokens[1::2], strict=False))
    if len(tokens) % 2 or not all(index.isdecimal() for index, _ in fields):
        parts = (field.replace("\t", " ").partition(" ") for field in _fields(pairs))
        fields = [(index, text) for index, _, text in parts]
    texts = {}
    for index, text in fields:
        if not index.isdecimal() or len(index) > _MAX_INDEX_DIGITS or int(index) >= n_attributes:
            raise ValueError(f"{index!r} is not an index below {n_attributes}.")
        if int(index) in texts:
            raise ValueError(f"the index {index} occurs twice.")
        texts[int(index)] = text.strip()
    return texts


def _dense_fields(line: str, n_attributes: int) -> list[str]:
    """A text for each attribute. Unlike Weka, we also take unquoted spaces between commas."""
    fields = _tokens(line)
    if len(fields) > n_attributes:
        fields = list(_fields(line if "," in line else line.replace("\t", ",")))
        fields = fields if len(fields) > 1 else _tokens(line)
    if len(fields) != n_attributes:
        raise ValueError(f"found {len(fields)} values for {n_attributes} attributes.")
    return fields


def _value(text: str, attribute: Attribute) -> float:
    """The number for ``text``. A string attribute gains a level for each new text."""
    if text == "?":
        return np.nan
    word = _unquote(text)
    levels = attribute.levels
    if attribute.kind == "string":
        return levels.setdefault(word, float(len(levels)))
    try:
        value = levels[word] if levels else float(word)
    except (KeyError, ValueError):
        value = None
    if value is None or math.isinf(value):
        raise ValueError(f"{text[:60]!r} is not a value of {attribute.name!r}.")
    return value


def _tokens(text: str) -> list[str]:
    """Split as Weka does: at any run of spaces and commas that is outside quotes."""
    if "'" not in text and '"' not in text:
        return text.replace(",", " ").split()
    tokens = _TOKEN.findall(text)
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is not closed.")
    return tokens


def _fields(text: str) -> Iterator[str]:
    """Split at the commas that are outside quotes."""
    if "'" not in text and '"' not in text:
        yield from map(str.strip, text.split(","))
        return
    position = 0
    while position <= len(text):
        match = _FIELD.match(text, position)
        if not match:
            raise ValueError("a quote is not closed.")
        yield match[1].strip()
        position = match.end(1) + 1


def _unquote(text: str) -> str:
    if text[:1] not in "'\"" or not re.fullmatch(_QUOTED, text):
        return text
    return _ESCAPED.sub(lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])
