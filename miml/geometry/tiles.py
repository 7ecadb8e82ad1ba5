"""All pairs of instances of two lists of bags, a cache-sized tile at a time.

BLAS gives a tile's squared distances as |x|² + |y|² − 2x·y. Bags are sorted by size and cut into
blocks. A tile's rows go bag by bag. Its columns go slot by slot: the first instance of every bag
of a block, then the second of those that have one, and so on. A reduction over the instances of
either bag is then an elementwise operation on long runs, which the compiler vectorises.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from miml.utils.jit import compiled
from miml.utils.threads import on_threads
from miml.utils.types import Array, Bags

_BLOCK = 512  # instances, roughly
_VECTOR = 16  # a block of a multiple of this many bags fills the vector registers

# The shape of a tile. It is taller where there are many features, since the product then dominates.
_MANY_FACTORS = 64
_SHORT_TILE = 64  # rows
_TALL_TILE = 256
_SHORTEST_TILE = 16  # however large a bag of the columns is


class Side(NamedTuple):
    """One list of bags, laid out as rows or as columns."""

    order: Array  # the bags, largest first
    starts: Array  # the first i of those hold starts[i] instances
    blocks: Array  # block j is the bags order[blocks[j]:blocks[j + 1]]
    points: Array  # the instances as given, bag by bag
    source: Array  # the place in points of each row of factors
    factors: Array  # a row of one side's times a row of the other's is a squared distance


def safe_scale(arrays: Iterable[Array]) -> float:
    """Return a power of two that brings all values below 1 in size.

    Multiplying by it is exact, and keeps squares from overflowing.
    """
    largest = max(max(array.max(), -array.min()) for array in arrays)
    _, exponent = np.frexp(max(largest, 1e-300))
    return 2.0**-exponent


def lay_out(bags: Bags, other: Bags | None, scale: float | None = None) -> tuple[Side, Side, float]:
    """Lay out ``bags`` as rows and ``other`` as columns. Also return the factor that scaled them.

    Without ``other``, the columns are ``bags`` too. The default ``scale`` is :func:`safe_scale`.
    """
    rows = _sorted_into_blocks(bags)
    columns = rows if other is None else _sorted_into_blocks(other)
    stacks = [rows.points] if other is None else [rows.points, columns.points]
    if scale is None:
        scale = safe_scale(stacks)
    for points in stacks:
        points *= scale
    centre = columns.points.mean(axis=0)
    by_slot = _slot_order(columns.starts, columns.blocks)
    row_factors = _factors(rows.points, rows.source, centre, True)
    column_factors = _factors(columns.points, by_slot, centre, False)
    rows = rows._replace(factors=row_factors)
    columns = columns._replace(source=by_slot, factors=column_factors)
    return rows, columns, scale


def _sorted_into_blocks(bags: Bags) -> Side:
    """Sort the bags by size, and cut them into blocks. The ``factors`` come later."""
    sizes = np.fromiter(map(len, bags), np.int64, len(bags))
    order = np.argsort(-sizes, kind="stable")
    blocks = [0]
    while blocks[-1] < len(bags):
        first = blocks[-1]
        blocks.append(min(len(bags), first + _bags_per_block(sizes[order[first]])))
    points = np.ascontiguousarray(np.concatenate([bags[i] for i in order.tolist()]))
    starts = np.r_[0, sizes[order].cumsum()]
    source = np.arange(len(points))
    return Side(order, starts, np.array(blocks), points, source, factors=points)


def _bags_per_block(largest_size: int) -> int:
    n_fitting = _BLOCK // largest_size
    if n_fitting == 0:
        return 1
    nearest_multiple = (n_fitting + _VECTOR // 2) // _VECTOR * _VECTOR
    return max(_VECTOR, nearest_multiple)


def _slot_order(starts: Array, blocks: Array) -> Array:
    """Order the instances block by block, and slot by slot within a block."""
    bag_sizes = np.diff(starts)
    block_sizes = np.diff(starts[blocks])
    slot = np.arange(starts[-1]) - starts[:-1].repeat(bag_sizes)
    block_start = starts[blocks[:-1]].repeat(block_sizes)
    return np.argsort(block_start + slot, kind="stable")


@compiled(fastmath={"reassoc"})
def _factors(points: Array, source: Array, centre: Array, as_rows: bool) -> Array:
    """Write each centred point x as (−2x, 1, |x|²) if ``as_rows``, or else as (x, |x|², 1)."""
    n_features = len(centre)
    out = np.ones((len(points), n_features + 2))
    multiplier = -2.0 if as_rows else 1.0
    norm_column = n_features + 1 if as_rows else n_features
    for i in range(len(out)):
        point = points[source[i]]
        row = out[i]
        squared_norm = 0.0
        for f in range(n_features):
            x = point[f] - centre[f]
            row[f] = multiplier * x
            squared_norm += x * x
        row[norm_column] = squared_norm
    return out


@compiled()
def slot_edges(starts: Array) -> Array:
    """Return the columns at which a block's slots start and end, given its bags' ``starts``.

    They are unsigned, which spares the loops a check for negative indices.
    """
    n_slots = starts[1] - starts[0]  # the first bag is the largest
    edges = np.zeros(n_slots + 1, np.uint64)
    n_bags = len(starts) - 1  # that have an instance in the slot
    for slot in range(n_slots):
        while starts[n_bags] - starts[n_bags - 1] <= slot:
            n_bags -= 1
        edges[slot + 1] = edges[slot] + np.uint64(n_bags)
    return edges


@compiled()
def scatter(out: Array, values: Array, rows: Array, columns: Array, mirror: bool) -> None:
    """Write ``values`` to these rows and columns of ``out``; if ``mirror``, of ``out.T`` too."""
    if mirror and rows[0] == columns[0]:  # on the diagonal, the two triangles differ by rounding
        for p in range(len(rows)):
            for q in range(p):
                values[p, q] = values[q, p]
    for p in range(len(rows)):
        for q in range(len(columns)):
            out[rows[p], columns[q]] = values[p, q]
    if mirror:
        for q in range(len(columns)):
            for p in range(len(rows)):
                out[columns[q], rows[p]] = values[p, q]


def for_each_pair(
    fill: Callable[[int, int, Array], None], a: Side, b: Side, symmetric: bool, n_jobs: int | None
) -> None:
    """Call ``fill(i, j, tile)`` on threads, for each block i of ``a`` and block j of ``b``.

    ``tile`` is scratch space with a column for each instance of block j. If ``symmetric``, only
    the pairs with i ≤ j are visited.
    """
    full_height = _SHORT_TILE if a.factors.shape[1] < _MANY_FACTORS else _TALL_TILE
    widths = np.diff(b.starts[b.blocks]).tolist()

    def fill_row_of_blocks(i: int) -> None:
        scratch = np.empty(max(full_height * 2 * _BLOCK, _SHORTEST_TILE * max(widths)))
        first = i if symmetric else 0
        for j in range(first, len(widths)):
            height = min(full_height, len(scratch) // widths[j])
            tile = scratch[: height * widths[j]].reshape(height, -1)
            fill(i, j, tile)

    on_threads(fill_row_of_blocks, range(len(a.blocks) - 1), "bags", n_jobs)
