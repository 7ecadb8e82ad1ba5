"""The names of the types that bags, rows and labels have inside the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bags: TypeAlias = list[Array]
