"""Multi-instance and semi-supervised multi-label learning: the compendium's algorithms."""

from miml import datasets, learners, metrics, stats, study
from miml.geometry.distances import hausdorff_distances
from miml.learners import (
    BPMLL,
    MIMLELM,
    MIMLRBF,
    MIMLSVM,
    MLSTSVM,
    MLTSVM,
    SSMLTSVM,
    AutoMIML,
    KernelELMCV,
    MedoidEmbedding,
    MIMLkNN,
    MIMLPool,
    MIMLSVMPlus,
    MLkNN,
    RankSVM,
)
from miml.practice.estimate import fit_model
from miml.practice.saving import load_model, save_model

__all__ = [
    "BPMLL",
    "MIMLELM",
    "MIMLRBF",
    "MIMLSVM",
    "MLSTSVM",
    "MLTSVM",
    "SSMLTSVM",
    "AutoMIML",
    "KernelELMCV",
    "MIMLPool",
    "MIMLSVMPlus",
    "MIMLkNN",
    "MLkNN",
    "MedoidEmbedding",
    "RankSVM",
    "datasets",
    "fit_model",
    "hausdorff_distances",
    "learners",
    "load_model",
    "metrics",
    "save_model",
    "stats",
    "study",
]
