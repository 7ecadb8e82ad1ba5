"""Running methods on data sets, and comparing them."""

from miml.study.protocols import FixedSplit, Folds, Holdout, WithInstances
from miml.study.reporting import report
from miml.study.runner import compare

__all__ = ["FixedSplit", "Folds", "Holdout", "WithInstances", "compare", "report"]
