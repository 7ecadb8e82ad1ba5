"""Multi-instance and semi-supervised multi-label learning: the compendium's algorithms."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from miml import metrics
from miml.distances import hausdorff_distances
from miml.learners.bpmll import BPMLL
from miml.learners.embedding import MedoidEmbedding
from miml.learners.kernel_elm import KernelELMCV
from miml.learners.mlknn import MLkNN
from miml.learners.prototypes import MIMLRBF, MIMLkNN
from miml.learners.ranksvm import RankSVM
from miml.learners.set_kernel_svm import MIMLSVMPlus
from miml.learners.twin import MLSTSVM, MLTSVM, SSMLTSVM
from miml.learners.two_phase import MIMLELM, MIMLSVM

if TYPE_CHECKING:
    from miml import datasets, stats, study
    from miml.practice.storage import load_model, save_model

__all__ = [
    "BPMLL",
    "MIMLELM",
    "MIMLRBF",
    "MIMLSVM",
    "MLSTSVM",
    "MLTSVM",
    "SSMLTSVM",
    "KernelELMCV",
    "MIMLSVMPlus",
    "MIMLkNN",
    "MLkNN",
    "MedoidEmbedding",
    "RankSVM",
    "datasets",
    "hausdorff_distances",
    "load_model",
    "metrics",
    "save_model",
    "stats",
    "study",
]


def __getattr__(name: str) -> Any:
    """Import what needs pandas or skops only when it is first used."""
    if name in ("datasets", "stats", "study"):
        return import_module(f"miml.{name}")
    if name in ("load_model", "save_model"):
        return getattr(import_module("miml.practice.storage"), name)
    raise AttributeError(f"module 'miml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
