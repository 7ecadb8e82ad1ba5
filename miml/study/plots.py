"""The figure style, shared by all notebooks."""

from typing import Any

import matplotlib as mpl
import pandas as pd
from cycler import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9",
)  # fmt: skip
GREY = "#666666"

COLOURS = {
    "MIMLELM": BLUE,
    "MIMLSVM+": RED,
    "MIMLSVMPlus": ORANGE,
    "SS-MLTSVM": GREEN,
    "MLTSVM": PURPLE,
    "KernelELMCV": "black",
    "MIMLSVM": RED,
    "MIMLkNN": SKY,
    "MIMLRBF": "#882255",
    "Label frequency": GREY,
}

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


def use_style() -> None:
    """Apply the style to every figure drawn from now on."""
    mpl.rcParams.update(_STYLE)


def band(ax: Any, centre: pd.Series, low: pd.Series, high: pd.Series, **style: Any) -> None:
    """Draw a line against its index, with a shaded band of the same colour."""
    marker = "x" if style.get("color") == PURPLE else "."  # the colour most easily taken for green
    (line,) = ax.plot(centre.index, centre, **{"marker": marker, **style})
    ax.fill_between(centre.index, low, high, color=line.get_color(), alpha=0.13, linewidth=0)
