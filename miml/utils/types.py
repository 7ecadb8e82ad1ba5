"""The types that bags, rows and labels have inside the package, once they are validated."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = Array | sparse.csr_array  # (examples or instances, features)
Bags: TypeAlias = list[Rows]  # the instances of each bag
Examples: TypeAlias = Bags | Rows
Labels: TypeAlias = NDArray[np.float64]  # (examples, labels): 1, 0, or NaN for unknown
Estimator: TypeAlias = BaseEstimator
Seed: TypeAlias = int | np.random.RandomState | None

# What a caller may pass for those, such as frames and nested lists: validation decides.
ExamplesLike: TypeAlias = Any
LabelsLike: TypeAlias = Any
