"""Working past the sizes at which everything fits in memory: samples, batches and refusals."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from miml.utils.bags import count_examples, take
from miml.utils.progress import track
from miml.utils.types import Array, Examples, Seed

MAX_EXACT = 5000  # examples; a matrix over all their pairs takes 200 MB
FASTER_DENSE_CELLS = 4_000_000  # a sparse matrix up to this size is faster when dense
BATCH = 4096  # examples

_BYTES_PER_NUMBER = 8
_ALWAYS_ALLOWED_BYTES = 5e8  # up to this, free memory is not looked up
# A container's limit, use and statistics, and the prefix of those: in versions 2 and 1 of cgroups.
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat", ""),
    (
        "memory/memory.limit_in_bytes",
        "memory/memory.usage_in_bytes",
        "memory/memory.stat",
        "total_",
    ),
)


def sample(n: int, size: int, random_state: Seed) -> Array:
    """Draw a sorted sample of ``size`` indices below ``n``; all of them if n ≤ ``size``."""
    if n <= size:
        return np.arange(n)
    return np.sort(check_random_state(random_state).choice(n, size, replace=False))


def batches(n: int) -> list[Array]:
    """Return the indices below ``n``, cut into consecutive batches of at most ``BATCH``."""
    return [np.arange(start, min(start + BATCH, n)) for start in range(0, n, BATCH)]


def in_batches(function: Callable[[Any], Array], X: Examples, title: str) -> Array:
    """Compute ``function(X)`` a batch at a time. It must treat each example independently.

    ``title`` names the result in the progress bar and in errors.
    """
    n = count_examples(X)
    if n <= BATCH:
        return function(X)
    for rows in track(batches(n), title):
        part = function(take(X, rows))
        if rows[0] == 0:  # the first batch tells the result's shape and type
            require_memory(n * part[0].size, f"Computing {title} for {n:,} examples", "Use fewer.")
            out = np.empty((n, *part.shape[1:]), part.dtype)
        out[rows] = part
    return out


def require_memory(numbers: float, what: str, remedy: str) -> None:
    """Raise MemoryError unless this many float64 ``numbers`` fit in free memory.

    The message starts with ``what`` needs them, and ends with the ``remedy``.
    """
    needed = _BYTES_PER_NUMBER * numbers
    if needed <= _ALWAYS_ALLOWED_BYTES:
        return
    free = _free_bytes()
    if needed > free:
        raise MemoryError(
            f"{what} needs about {needed / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free. {remedy}"
        )


def _free_bytes() -> int:
    import psutil

    free = psutil.virtual_memory().available
    for limit, usage, statistics, prefix in _CGROUP_FILES:
        with suppress(OSError, ValueError):  # there is no container, or it has no limit
            free = min(free, allowed := int((_CGROUP / limit).read_bytes()))
            used = int((_CGROUP / usage).read_bytes())
            free = min(free, allowed - used + _cached_bytes(_CGROUP / statistics, prefix))
    return max(free, 0)


def _cached_bytes(statistics: Path, prefix: str) -> int:
    """Return the part of a container's memory that caches files, and is given back on demand."""
    lines = statistics.read_text(encoding="utf-8").splitlines() if statistics.exists() else []
    counts = dict(map(str.split, lines))
    return sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
