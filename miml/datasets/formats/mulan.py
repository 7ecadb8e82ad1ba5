"""A data set from an ARFF file, with its labels named as Mulan or MEKA names them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
import pandas as pd

from miml.core.bags import Array
from miml.datasets.dataset import Dataset
from miml.datasets.formats.arff import Arff, Attribute, parse
from miml.datasets.formats.columns import find
from miml.datasets.formats.features import Features
from miml.datasets.formats.labels import holds_lists
from miml.datasets.formats.sheet import Sheet
from miml.datasets.formats.tabular import Roles, gather, usual_label_columns
from miml.datasets.formats.text import TRUTH, plain_name, read_utf8
from miml.datasets.limits import MAX_CELLS, MAX_DEPTH, check_size
from miml.datasets.options import Options
from miml.datasets.wording import option

_PART_SUFFIX = re.compile(r"(?i)[-_.](train|test)\w*$")  # yeast-train.arff goes with yeast.xml
_MEKA_COUNT = re.compile(r"(?<![\w-])-[Cc]\s*(-?\d{1,9})")  # -C 3: the first three; -C -3: the last
_LABEL_LIKE = re.compile("(?i)class|label|tag")
_FLAG = re.compile(r"[+-]?[01](\.0*)?")


def read_mulan(xml: Path, *paths: Path) -> Dataset:
    """The rows of all the ARFF files in turn."""
    parts = [read_arff(parse(path), xml, Options()) for path in paths]
    if len(parts) == 1:
        return parts[0]
    X = np.vstack([part.X for part in parts])
    Y = np.vstack([part.Y for part in parts])
    return replace(parts[0], X=X, Y=Y, ids=[], n_train=len(parts[0].Y))


class _Columns:
    """The attributes of a file and their values, by name."""

    def __init__(self, arff: Arff) -> None:
        self.attributes = {attribute.name: attribute for attribute in arff.attributes}
        self._position = {name: j for j, name in enumerate(self.attributes)}
        self._values = arff.values.tocsc()

    def values(self, names: list[str]) -> Any:
        """A sparse matrix with these columns."""
        return self._values[:, [self._position[name] for name in names]]

    def texts(self, name: str) -> list[str]:
        """A column as it was written, with ``""`` for a gap."""
        words = {code: word for word, code in self.attributes[name].levels.items()}
        codes = self.values([name]).toarray().ravel()
        return ["" if np.isnan(code) else words.get(code, f"{code:.15g}") for code in codes]


def read_arff(arff: Arff, xml: Path | None, options: Options) -> Dataset:
    """The data set of one ARFF file. Labels are matched by name, and keep that file's order."""
    path = arff.path
    columns = _Columns(arff)
    header = list(columns.attributes)

    named = set(_label_names(arff, path, xml, options))
    labels = [name for name in header if name in named]
    check_size(f"{path}: rows × labels", arff.values.shape[0] * len(labels), MAX_CELLS)
    outer = [attribute for attribute in arff.attributes if attribute.kind != "relational"]
    levels = {attribute.name: attribute.levels for attribute in arff.inner + outer}
    options = replace(options, ignore_columns=find(options.ignore_columns, list(levels), str(path)))
    roles = _roles(arff, labels, options, str(path))

    cells: dict[str, Any] = {name: columns.texts(name) for name in roles.taken if name not in named}
    if len(labels) == 1 and _holds_classes(columns.attributes[labels[0]]):
        # As a list of one, a declared class is taken for neither a gap nor several labels.
        cells[labels[0]] = [[text] if text else "" for text in columns.texts(labels[0])]
    else:
        for name, values in zip(labels, columns.values(labels).toarray().T, strict=True):
            cells[name] = _as_flags(values, columns.attributes[name], path)
    sheet = Sheet(pd.DataFrame(cells, range(len(arff.lines))), str(path), lines=arff.lines)

    chosen = options.features(list(levels), roles.taken, str(path))
    X, names = _features(arff, columns, chosen)
    categories = {name: levels[name] for name in names if set(levels[name]) - {"0", "1"}}
    return gather(sheet, Features(X, names, categories), roles, options)


def _roles(arff: Arff, labels: list[str], options: Options, place: str) -> Roles:
    header = [attribute.name for attribute in arff.attributes if attribute.kind != "relational"]
    key = [name for name in options.usual_id(header, place) if name not in labels]
    if options.id_column is None:  # "id" and "bag" may be words that are counted
        many_valued = [each.name for each in arff.attributes if len(each.levels) > 2]
        key = [name for name in key if name in many_valued or name.lower() not in ("id", "bag")]
    if options.id_column is None and _starts_with_id(arff) and header[0] not in labels:
        key = header[:1]
    group = find(options.group_column, header, place)
    return Roles(key, group, labels, find(options.instance_label_column, header, place))


def _holds_classes(attribute: Attribute) -> bool:
    """Whether a lone label names a class for each row, and is no flag."""
    words = [word.lower() for word in attribute.levels]
    return holds_lists(words) or not all(word in TRUTH or _FLAG.fullmatch(word) for word in words)


def _starts_with_id(arff: Arff) -> bool:
    """Whether the first attribute is a string, or stands before the bags."""
    kind = arff.attributes[0].kind
    return kind == "string" or (bool(arff.bags) and kind != "relational")


def _features(arff: Arff, columns: _Columns, chosen: list[str]) -> tuple[Any, list[str]]:
    """The bags or rows, and the names of their columns: those of instances come first."""
    inner_position = {attribute.name: j for j, attribute in enumerate(arff.inner)}
    inner = [name for name in chosen if name in inner_position]
    outer = [name for name in chosen if name not in inner_position]
    rows = columns.values(outer)
    if not arff.bags:
        return rows, outer
    kept = [inner_position[name] for name in inner]
    bags = []
    for bag, row in zip(arff.bags, rows.toarray(), strict=True):
        repeated = np.tile(row, (len(bag), 1))  # what is said of a bag is said of each instance
        bags.append(np.hstack([bag[:, kept], repeated]))
    return bags, inner + outer


def _label_names(arff: Arff, path: Path, xml: Path | None, options: Options) -> list[str]:
    """The labels that the caller names, or else an XML file, the relation or their names."""
    header = [attribute.name for attribute in arff.attributes]
    if options.label_columns is not None:
        return find(options.label_columns, header, str(path))
    xml = xml or _xml_beside(path)
    if xml is None:
        usual = [] if _MEKA_COUNT.search(arff.relation) else usual_label_columns(header, options)
        return usual or _meka_labels(arff.relation, header, path)
    names = read_label_list(xml)
    absent = set(names) - set(header)
    if absent:
        raise ValueError(f"{xml} names the label {min(absent)!r}, which {path} does not have.")
    return names


def _xml_beside(path: Path) -> Path | None:
    path = plain_name(path)
    for stem in (path.stem, _PART_SUFFIX.sub("", path.stem)):
        xml = path.with_name(f"{stem}.xml")
        if xml.is_file():
            return xml
    return None


def _meka_labels(relation: str, header: list[str], path: Path) -> list[str]:
    """The attributes that ``-C n`` in the relation's name makes labels."""
    remedy = (
        f"Give Mulan's XML file in {option('labels')}, or name them in {option('label_columns')}."
    )
    match = _MEKA_COUNT.search(relation)
    if not match:
        raise ValueError(f"{path} does not say which attributes are labels. {remedy}")
    n = int(match[1])
    count = abs(n)
    if not 0 < count < len(header):
        raise ValueError(f"{path}: -C {n} does not fit its {len(header)} attributes.")
    first, last = header[:count], header[-count:]
    stated = first if n > 0 else last
    opposite = last if n > 0 else first
    # Weka's filters reorder attributes and keep the relation's name.
    if all(map(_LABEL_LIKE.match, opposite)) and not all(map(_LABEL_LIKE.match, stated)):
        raise ValueError(
            f"{path}: -C {n} makes {stated[0]!r} a label, but {opposite[0]!r} looks more like one. "
            f"{remedy}"
        )
    return stated


def _as_flags(values: Array, attribute: Attribute, path: Path) -> Array:
    """A label's column as 1, 0 and NaN, from 0/1, −1/1 or words for true and false."""
    is_gap = np.isnan(values)
    if attribute.levels and all(word.lower() in TRUTH for word in attribute.levels):
        truth = np.array([TRUTH[word.lower()] for word in attribute.levels])
        positions = np.nan_to_num(values).astype(int)
        return np.where(is_gap, np.nan, truth[positions])
    levels_are_flags = all(_FLAG.fullmatch(word) for word in attribute.levels)
    found = {*values[~is_gap], *attribute.levels.values()}
    if not levels_are_flags or not (found <= {0, 1} or found <= {-1, 1}):
        raise ValueError(
            f"{path}: the label {attribute.name!r} is not binary: it has values other than 0 and 1."
        )
    return values.clip(min=0)


def read_label_list(path: Path) -> list[str]:
    """The names in Mulan's XML file, however they are nested. Entities are never expanded."""
    names: list[str] = []
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(tag)
        check_size("the depth of nesting", len(open_tags), MAX_DEPTH)
        if tag.rpartition(":")[2] == "label":  # with or without a namespace
            names.append(attributes.get("name", ""))

    def refuse(*_: Any) -> None:
        raise ValueError("it declares an entity, which a list of labels never needs.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_tags.pop()
    parser.EntityDeclHandler = refuse
    text = read_utf8(path).decode()
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(f"{path} is not well-formed XML: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}, line {parser.CurrentLineNumber}: {error}") from None
    if not names:
        raise ValueError(f"{path} lists no <label> element.")
    return names
