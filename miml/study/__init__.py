"""Running methods on data sets. The other modules here serve the compendium's own notebooks."""

from miml.study.protocols import Folds, Holdout
from miml.study.reporting import report
from miml.study.runner import compare

__all__ = ["Folds", "Holdout", "compare", "report"]
