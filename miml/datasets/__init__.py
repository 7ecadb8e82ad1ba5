"""Benchmark data sets by name, your own files, and generated data."""

from miml.datasets.generated import make_bags, make_needles, make_rows
from miml.datasets.registry import load
from miml.io.dataset import Dataset
from miml.io.reader import read

__all__ = ["Dataset", "load", "make_bags", "make_needles", "make_rows", "read"]
