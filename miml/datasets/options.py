"""What the caller of ``read`` says about a file."""

from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

from miml.core.parameters import check_choice
from miml.datasets.formats.columns import Names, find, fold, present
from miml.datasets.formats.features import ENTRY
from miml.datasets.formats.headers import ROW_NAME

_ID_NAMES = ("bag_id", "bagid", "bag", "id")
# The options that say where the labels and groups are, and what they mean.
ABOUT_LABELS = (
    "label_columns",
    "label_variable",
    "label_names",
    "label_separator",
    "instance_label_column",
    "group_column",
    "extra_labels",
    "unlisted",
    "label_id_column",
)


@dataclass(frozen=True)
class Options:
    """The keyword arguments of :func:`miml.datasets.read`. Columns become lists of names."""

    id_column: str | None = None
    label_columns: Names = None
    feature_columns: Names = None
    nominal_columns: Names = None
    ignore_columns: Names = None
    group_column: str | None = None
    label_separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool = True
    text_column: str | None = None
    instance_label_column: str | None = None
    extra_labels: str = "error"
    unlisted: str | None = None
    label_names: PathLike[str] | Names = None
    data_variable: Names = None
    label_variable: Names = None
    label_id_column: str | None = None  # the label file's, where the data has no columns for ids
    # True if a model named the columns. Options that a format cannot use are then no mistake.
    for_model: bool = False

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("header", self.header, (True, False))
        check_choice("extra_labels", self.extra_labels, ("error", "ignore"))
        check_choice("unlisted", self.unlisted, (None, "unknown", "absent"))
        for name, value in vars(self).items():
            if value is not None and name.endswith(("_columns", "_variable")):
                names = [value] if isinstance(value, str | int) else value
                vars(self)[name] = [str(each) for each in names]
            elif value is not None and name.endswith("_column"):
                vars(self)[name] = str(value)

    @property
    def key_of_labels(self) -> str | None:
        """The label file's column of ids, for data whose ids are in no column."""
        return self.id_column or self.label_id_column

    def kept(self, *names: str) -> dict[str, Any]:
        """Those of these options that the caller has set."""
        defaults = {field.name: field.default for field in fields(self)}
        given = {name: getattr(self, name) for name in names}
        return {name: value for name, value in given.items() if value not in (defaults[name], [])}

    def usual_id(self, header: list[str], place: str) -> list[str]:
        """The column that the caller names as the id, or else one whose name says so; or none."""
        if self.id_column is not None:
            return find(self.id_column, header, place)[:1]
        ignored = present(self.ignore_columns, header)
        names = (*_ID_NAMES, fold(ROW_NAME))
        usual = [column for name in names for column in header if fold(column) == name]
        return [column for column in usual if column not in ignored][:1]

    def ignored(self, header: list[str], place: str) -> list[str]:
        """The columns to ignore. Those that a model's training files had may be lacking now."""
        if self.for_model:
            return present(self.ignore_columns, header)
        return find(self.ignore_columns, header, place)

    def features(self, header: list[str], taken: list[str], place: str) -> list[str]:
        """The columns that are features, given those ``taken`` for ids, groups and labels."""
        left_out = {*taken, ROW_NAME, *self.ignored(header, place)}
        if self.feature_columns is None:
            candidates = header
        else:
            exact = set(header)
            wanted = (_column_of(name, exact) for name in self.feature_columns)
            candidates = find(dict.fromkeys(wanted), header, place)
        features = [name for name in candidates if name not in left_out]
        if not features:
            raise ValueError(f"{place} has no column left for features.")
        return features


def _column_of(feature: str, header: set[str]) -> str:
    """The feature ``embedding[3]`` comes from the column ``embedding``."""
    entry = ENTRY.fullmatch(feature)
    return entry[1] if entry and feature not in header else feature
