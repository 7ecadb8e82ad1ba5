"""What the cells of a label column mean: flags for one label, or lists of labels."""

import numpy as np

from miml.core.bags import Array
from miml.datasets.formats.columns import first_row, listing
from miml.datasets.formats.label_lists import flag, from_lists
from miml.datasets.formats.sheet import Sheet
from miml.datasets.wording import option


def read_labels(
    sheet: Sheet, columns: list[str], separator: str | None
) -> tuple[Array, Array, list[str]]:
    """Read several 0/1 columns, or one column of lists, as ``(codes, Y, label_names)``.

    Row ``i`` of the sheet has the labels ``Y[codes[i]]``, so a list that recurs is held once.
    """
    if len(columns) == 1:
        codes, texts = sheet.texts(columns[0])
        if separator or holds_lists(texts):
            Y, names = from_lists(sheet, codes, texts, separator)
            return codes, Y, names
    Y = _from_flags(sheet, columns)
    return np.arange(len(Y)), Y, columns


def _from_flags(sheet: Sheet, columns: list[str]) -> Array:
    """The label matrix of a sheet that has a column for each label."""
    Y = np.empty((len(sheet.lines), len(columns)), np.float16)
    row_with: dict[int, int] = {}  # for 0 and for −1, a row that writes "absent" that way
    for j, column in enumerate(columns):
        codes, texts = _texts(sheet, column)
        flags = [flag(text) for text in texts]
        if None in flags:
            code = flags.index(None)
            raise ValueError(
                f"{sheet.where(first_row(codes, code))}: {texts[code]!r} in the label column "
                f"{column!r} is not 0/1, yes/no, true/false or empty. Write 1 or 0 there, or "
                f"choose among {listing(columns)} in {option('label_columns')}; lists must stand "
                "alone."
            )
        for absent in (0, -1):
            if absent in flags:
                row_with[absent] = first_row(codes, flags.index(absent))
        Y[:, j] = np.array(flags).clip(min=0)[codes]
    if 0 in row_with and -1 in row_with:
        raise ValueError(
            f"{sheet.where(row_with[-1])}: a label is -1, and on {sheet.line(row_with[0])} one is "
            "0. Use 1 for present, 0 for absent and an empty cell for unknown."
        )
    return Y


def holds_lists(texts: list[str]) -> bool:
    """Whether a lone label column names labels, and does not flag one label with 0 and 1."""
    letters = {text.lower() for text in texts if len(text) == 1 and text.isalpha()}
    are_truth_values = letters <= {"t", "f"} or letters <= {"y", "n"}
    if len(letters) > 1 and not are_truth_values:
        return True  # T and N are two classes, as are F and N
    flags = [flag(text) for text in texts]
    if None not in flags:
        return False
    # Beside 0 and 1, another number is one more class, but a word is a slip to be reported.
    first_other = texts[flags.index(None)]
    is_damaged_flag = 0 in flags and 1 in flags and not first_other[0].isdecimal()
    return not is_damaged_flag


def _texts(sheet: Sheet, column: str) -> tuple[Array, list[str]]:
    """As ``sheet.texts``, but much faster for plain flags, of which there can be many columns."""
    cells = sheet.frame[column]
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(float, na_value=np.nan)
        if 0 in values and ((values == 0) | (values == 1)).all():
            return values.astype(int), ["0", "1"]
    return sheet.texts(column)
