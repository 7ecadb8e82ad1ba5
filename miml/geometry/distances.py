"""Hausdorff distances between bags.

A compiled loop folds each tile of squared distances into nearest-neighbour distances, and
recomputes directly the few entries where the matrix product loses digits.
"""

from typing import Any

import numpy as np

from miml.geometry.tiles import Side, for_each_pair, lay_out, scatter, slot_edges
from miml.utils.batching import require_memory
from miml.utils.jit import compiled
from miml.utils.types import Array, ExamplesLike
from miml.utils.validation import check_bags, check_choice

KINDS = ("max", "average", "min")
_MAX, _AVERAGE, _MIN = range(len(KINDS))  # compiled code takes a kind by its index

_CANCELLED = 1e-4  # a squared distance below this share of |x|² has lost four digits


def hausdorff_distances(
    bags: ExamplesLike, other: ExamplesLike = None, kind: str = "max", *, n_jobs: int | None = None
) -> Array:
    """Compute the Hausdorff distances between all of ``bags`` and all of ``other``.

    Time is proportional to the number of instance pairs; working memory, apart from the result,
    to the number of instances.

    Parameters
    ----------
    bags, other : lists of (instances, features) arrays
        Without ``other``, ``bags`` is compared with itself and the result is exactly symmetric.
    kind : {"max", "average", "min"}
        Each instance of two bags has a Euclidean distance to its nearest neighbour in the other
        bag. The result is the largest of these (equation 6 of Yin et al. 2016), their mean, or
        the smallest.
    n_jobs : int, optional
        Threads; -1 for one per core. The default is as many as BLAS may use, so a limit set by
        joblib or threadpoolctl is respected. The result does not depend on it.

    Returns
    -------
    ndarray of shape (len(bags), len(other))

    Examples
    --------
    >>> hausdorff_distances([[[0, 0], [3, 4]], [[0, 0]]])
    array([[0., 5.],
           [5., 0.]])
    """
    check_choice("kind", kind, KINDS)
    symmetric = other is None
    bags = check_bags(bags, name="bags")
    if not symmetric:
        other = check_bags(other, bags[0].shape[1], name="other")
    n_rows = len(bags)
    n_columns = n_rows if symmetric else len(other)
    require_memory(
        n_rows * n_columns,
        f"A matrix of {n_rows:,} × {n_columns:,} distances",
        "Pass fewer bags as the second argument, or use MedoidEmbedding.",
    )
    rows, columns, scale = lay_out(bags, other)
    distances = np.empty((n_rows, n_columns))
    kind_index = KINDS.index(kind)

    def fill(i: int, j: int, tile: Array) -> None:
        _fill(distances, rows, columns, i, j, tile, kind_index, scale, symmetric)

    for_each_pair(fill, rows, columns, symmetric, n_jobs)
    return distances


@compiled()
def _fill(
    out: Array, a: Side, b: Side, i: int, j: int, tile: Array, kind: int, scale: float, mirror: bool
) -> None:
    """Write to ``out`` the distances between block ``i`` of ``a`` and block ``j`` of ``b``."""
    a_bags = a.order[a.blocks[i] : a.blocks[i + 1]]
    b_bags = b.order[b.blocks[j] : b.blocks[j + 1]]
    a_starts = a.starts[a.blocks[i] : a.blocks[i + 1] + 1]
    b_starts = b.starts[b.blocks[j] : b.blocks[j + 1] + 1]
    columns = slice(b_starts[0], b_starts[-1])
    edges = slot_edges(b_starts)

    values = np.full((len(a_bags), len(b_bags)), np.inf if kind == _MIN else 0.0)
    to_b = np.empty(len(b_bags))
    to_a = np.full(tile.shape[1], np.inf)
    for top in range(a_starts[0], a_starts[-1], len(tile)):
        rows = slice(top, min(top + len(tile), a_starts[-1]))
        squares = tile[: rows.stop - top]
        np.dot(a.factors[rows], b.factors[columns].T, squares)
        floors = _CANCELLED * a.factors[rows, -1]  # the last factor is |x|²
        _repair(squares, floors, a.points[rows], b.points, b.source[columns])
        _fold(values, squares, a_starts - top, edges, to_b, to_a, kind)

    for p in range(len(a_bags)):
        a_size = a_starts[p + 1] - a_starts[p]
        for q in range(len(b_bags)):
            if kind == _AVERAGE:
                b_size = b_starts[q + 1] - b_starts[q]
                distance = values[p, q] / (a_size + b_size)
            else:
                distance = np.sqrt(values[p, q])
            values[p, q] = distance / scale
    scatter(out, values, a_bags, b_bags, mirror)


@compiled()
def _repair(squares: Array, floors: Array, points: Array, others: Array, source: Array) -> None:
    """Recompute from coordinate differences the squared distances under their row's floor."""
    for row in range(len(squares)):
        floor = floors[row]
        n_suspect = 0  # counting vectorises, and most rows have none
        for column in range(squares.shape[1]):
            n_suspect += squares[row, column] <= floor
        if n_suspect == 0:
            continue
        for column in range(squares.shape[1]):
            if squares[row, column] <= floor:
                total = 0.0
                for f in range(points.shape[1]):
                    total += (points[row, f] - others[source[column], f]) ** 2
                squares[row, column] = total


@compiled(fastmath={"nnan", "nsz"})
def _fold(
    values: Array, squares: Array, starts: Array, edges: Array, to_b: Array, to_a: Array, kind: int
) -> None:
    """Accumulate in ``values`` the nearest-neighbour distances of a tile of ``squares``.

    Rows ``starts[p]:starts[p + 1]`` of the tile are bag p. ``to_b`` holds the least square from the
    current row to each bag of the columns. ``to_a`` holds the least from each column to bag p, and
    carries over to the next tile if that bag does.
    """
    p = 0
    for row in range(len(squares)):
        while starts[p + 1] <= row:
            p += 1
        for q in range(len(to_b)):
            to_b[q] = np.inf
        if len(to_b) == 1:  # one large bag, whose slots are too short to loop over
            nearest = np.inf
            for column in range(len(to_a)):
                square = squares[row, column]
                nearest = min(nearest, square)
                to_a[column] = min(to_a[column], square)
            to_b[0] = nearest
        else:
            for slot in range(len(edges) - 1):
                start = edges[slot]
                for k in range(edges[slot + 1] - start):
                    square = squares[row, start + k]
                    # Reading both before writing either is markedly faster than two statements.
                    to_b[k], to_a[start + k] = min(to_b[k], square), min(to_a[start + k], square)
        _accumulate(values, p, to_b, edges[0], edges[1], kind)  # the first slot spans every bag
        if row + 1 == starts[p + 1]:  # bag p is complete
            for slot in range(len(edges) - 1):
                _accumulate(values, p, to_a, edges[slot], edges[slot + 1] - edges[slot], kind)
            for column in range(len(to_a)):
                to_a[column] = np.inf


@compiled(inline="always")
def _accumulate(values: Array, p: int, squares: Array, start: Any, count: Any, kind: int) -> None:
    """Update row ``p`` with ``count`` squared nearest-neighbour distances, one for each bag.

    ``values`` holds the largest square, the sum of the distances, or the smallest square.
    """
    if kind == _MAX:
        for q in range(count):
            values[p, q] = max(values[p, q], squares[start + q])
    elif kind == _AVERAGE:
        for q in range(count):
            values[p, q] += np.sqrt(squares[start + q])
    else:
        for q in range(count):
            values[p, q] = min(values[p, q], squares[start + q])
