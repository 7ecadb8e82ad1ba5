"""What the notebook on your own data reads: the columns that you name, or else an example."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from miml.core.parameters import check_choice
from miml.datasets.formats.columns import Names
from miml.datasets.options import OPTIONS, takes_names
from miml.datasets.registry import load

_DIGITS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
_N_BAGS = 120
_N_LABELLED = 80


def example_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Bags of handwritten digits as a spreadsheet would hold them: the images, and the labels.

    The label table lacks the last 40 of the 120 bags, so they are unlabelled.
    """
    digits = load("digit_bags")
    bags = digits.X[:_N_BAGS]
    ids = np.array([f"{i:03}" for i in range(_N_BAGS)])
    images = pd.DataFrame(np.vstack(bags)).add_prefix("pixel ")
    images["bag"] = ids.repeat([len(bag) for bag in bags])
    label_lists = ["|".join(_DIGITS[y == 1]) for y in digits.Y[:_N_LABELLED]]
    labels = pd.DataFrame({"bag": ids[:_N_LABELLED], "digits": label_lists})
    return images, labels


def as_flag(name: str, parameter: bool | str) -> bool:
    """A parameter that is True or False, perhaps as the text of a command."""
    check_choice(name, str(parameter).lower(), ("true", "false"))
    return str(parameter).lower() == "true"


def reading_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options of ``read`` from a notebook's parameters, which may all be text."""
    options = {name: parameters[name] for name in OPTIONS}
    options |= {name: column_names(options[name]) for name in OPTIONS if takes_names(name)}
    return options | {"header": as_flag("header", options["header"])}


def column_names(parameter: Names) -> Names:
    """The names in a parameter: a string is split at its commas, and a list or None is kept."""
    return parameter.split(",") if isinstance(parameter, str) else parameter
