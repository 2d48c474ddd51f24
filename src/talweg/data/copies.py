"""Finding the rows that are copies of one another, exactly or but for their last digits.

Closeness alone does not make a copy, since a dense table has close neighbours everywhere. Near
copies show as pairs that are far closer than the table's other neighbours. Equality does not make
a copy either: in a table of a few discrete columns, equal rows come about by chance.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Matrix, Vector

CHUNK_CELLS = 1 << 15  # so that the work on a chunk stays in the processor's cache
SAMPLED_CELLS, SAMPLED_ROWS = 1_000_000, 1000
SKETCHED_COLUMNS = 12  # those with the most distinct values suffice to bring copies together
WIDEST = 0.1  # the most by which copies differ in any column, in units of its width
GAP = 4.0  # other neighbours must be this many times as far apart as copies are
ODDS = 1e4  # against such a gap by chance, even among rows that lie on a line
MOST_PASSES = 8
BY_CHANCE = 0.1  # the expected number of rows like it, from which a repeated row is no copy


def row_hashes(matrix: Matrix, index: Indices) -> NDArray[np.uint64]:
    """A number for each of these rows, which only equal rows share."""
    mixers = np.random.default_rng(0).integers(2**64, size=matrix.shape[1], dtype=np.uint64) | 1
    hashes = np.empty(len(index), np.uint64)
    for chunk in _chunks(len(index), matrix.shape[1]):
        bits = matrix.take(index[chunk], axis=0).view(np.uint64)
        bits ^= bits >> 32
        bits *= mixers
        bits ^= bits >> 32
        hashes[chunk] = bits @ mixers
    return hashes


def number_distinct(values: Any) -> tuple[Indices, Indices]:
    """Number the distinct values in the order of their first rows, and give those rows too."""
    ordered = np.sort(values)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(values)), np.arange(len(values))
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[inverse], first[order]


class Ruler(NamedTuple):
    """Distances between rows, inputs and targets alike, in units of each column's width."""

    center: Vector
    scale: Vector
    sketched: Indices

    @classmethod
    def of(cls, shard: Shard, classify: bool) -> "Ruler":
        width = shard.table.shape[1] + shard.targets.shape[1]
        count = min(len(shard.index), SAMPLED_ROWS, max(SAMPLED_CELLS // width, 20))
        chosen = np.random.default_rng(0).choice(len(shard.index), count, replace=False)
        ordered = np.sort(_rows(shard, shard.index[chosen]), axis=0)  # gaps come last
        last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
        ranks = np.rint(np.outer([0, 0.1, 0.5, 0.9, 1], last)).astype(np.intp)
        least, low, center, high, most = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
        extent = np.where(low < high, high - low, most - least) / 2.5
        if classify:
            extent[shard.table.shape[1] :] = 1
        variety = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
        sketched = np.sort(np.argsort(-variety, kind="stable")[:SKETCHED_COLUMNS])
        return cls(center, 1 / np.where(extent > 1e-150, extent, 1), sketched)

    def sketch(self, shard: Shard, rows: Indices, seed: int) -> Matrix:
        """Three random mixtures of the columns, each with a line. Close rows are close in them."""
        columns, n_inputs = self.sketched, shard.table.shape[1]
        inputs, targets = columns[columns < n_inputs], columns[columns >= n_inputs] - n_inputs
        center, scale = self.center[columns, None], self.scale[columns, None]
        mixtures = np.random.default_rng(seed).normal(size=(3, len(columns)))
        mixtures /= np.linalg.norm(mixtures, axis=1, keepdims=True)
        sketch = np.empty((3, len(rows)))
        for chunk in _chunks(len(rows), n_inputs // 8 + len(columns)):
            table, y = (matrix.take(rows[chunk], axis=0) for matrix in (shard.table, shard.targets))
            z = np.concatenate([table.T[inputs], y.T[targets]])
            z -= center
            z *= scale
            # A gap becomes 30.
            sketch[:, chunk] = mixtures @ np.fmax(np.fmin(z, 30, out=z), -30, out=z)
        return sketch

    def distances(self, shard: Shard, these: Indices, those: Indices) -> Vector:
        """The largest difference in any column. Far from the center, it is a relative one."""
        result = np.empty(len(these))
        for chunk in _chunks(len(these), len(self.center)):
            a, b = (
                np.fmin(np.arcsinh((_rows(shard, rows[chunk]) - self.center) * self.scale), 1e3)
                for rows in (these, those)
            )
            result[chunk] = np.abs(a - b).T.copy().max(axis=0)
        return result


def find_copies(shard: Shard, classify: bool) -> tuple[Indices, NDArray[np.bool_]]:
    """A block number for each row that counts, shared by copies, and which rows lie in a heap.

    A heap is a block so much larger than the others that it would dominate a fold.
    """
    index = shard.index
    inputs = row_hashes(shard.table, index)
    blocks, first = number_distinct(3 * inputs + row_hashes(shard.targets, index))
    merged, kept = _merge_near_copies(shard, index[first], classify)
    blocks, first = merged[blocks], first[kept]
    if len(first) == len(index):
        return blocks, np.zeros(len(index), bool)
    sizes = np.bincount(blocks)
    is_heap = sizes > max(len(index) / 100, 4 * np.median(sizes))
    is_natural = _repeats_by_chance(shard, index[first], sizes) | (len(first) < 10)
    # Inputs that many rows share, with more than one target, are a common case and not a copy.
    for block in np.flatnonzero(is_heap):
        is_natural[block] |= (blocks[inputs == inputs[first[block]]] != block).any()
    blocks_or_rows = np.where(is_natural[blocks], len(first) + np.arange(len(index)), blocks)
    return number_distinct(blocks_or_rows)[0], (is_heap & ~is_natural)[blocks]


def _merge_near_copies(shard: Shard, rows: Indices, classify: bool) -> tuple[Indices, Indices]:
    """A block number for each of these distinct rows, and the position of each block's first."""
    ruler, each = Ruler.of(shard, classify), np.arange(len(rows))
    neighbours = _neighbours(shard, ruler, rows, 0, GAP * WIDEST)
    for tolerance in _tolerances(neighbours[1]):
        blocks, kept, (order, distances) = each, each, neighbours
        # An order through space may part two copies, so other orders follow while any are found.
        for seed in range(1, MOST_PASSES):
            runs = np.empty(len(kept), np.intp)
            runs[order] = np.cumsum(np.append(False, distances > tolerance))
            numbers, first = number_distinct(runs)
            blocks, kept = numbers[blocks], kept[first]
            order, distances = _neighbours(shard, ruler, rows[kept], seed, tolerance)
            if not (distances <= tolerance).any():
                break
        # Dense rows, and those of a fine grid, form chains that lead far from their first row.
        merged = np.flatnonzero(kept[blocks] != each)[:: 1 + (len(rows) - len(kept)) // 10_000]
        reach = ruler.distances(shard, rows[merged], rows[kept[blocks[merged]]])
        if np.mean(reach <= tolerance) >= 0.95:
            return blocks, kept
    return each, each


def _neighbours(
    shard: Shard, ruler: Ruler, rows: Indices, seed: int, limit: float
) -> tuple[Indices, Vector]:
    """An order in which close rows mostly follow each other, and the distance of each step.

    A step that is plainly longer than `limit` is not measured, and counts as infinite.
    """
    sketch = ruler.sketch(shard, rows, seed)
    order = np.argsort(_along_a_curve(sketch))
    steps = np.abs(np.diff(sketch.take(order, axis=1))).max(axis=0)
    distances, close = np.full(len(steps), np.inf), np.flatnonzero(steps < 3 * limit)
    distances[close] = ruler.distances(shard, rows[order[close]], rows[order[close + 1]])
    return order, distances


def _tolerances(distances: Vector) -> Iterator[float]:
    """The distances that set some neighbours well apart from all others, the widest first."""
    ranked = np.append(np.sort(distances[distances < 1]), 1.0).clip(1e-15)
    tolerance = WIDEST
    while count := int(np.searchsorted(ranked, tolerance, "right")):
        beyond = ranked[min(count + count // 4, len(ranked) - 1)]
        if beyond >= GAP * tolerance and count * np.log(beyond / ranked[count - 1]) >= np.log(ODDS):
            yield tolerance
        tolerance /= 2


def _along_a_curve(sketch: Matrix) -> NDArray[np.uint64]:
    """Each point's position on Morton's curve through space, which interleaves their bits."""
    bits = ((sketch / (2 + np.abs(sketch)) + 1) * 2**20).astype(np.uint64)
    for shift, mask in (
        (32, 0x001F00000000FFFF),
        (16, 0x001F0000FF0000FF),
        (8, 0x100F00F00F00F00F),
        (4, 0x10C30C30C30C30C3),
        (2, 0x1249249249249249),
    ):
        bits |= bits << shift
        bits &= mask
    return bits[0] | bits[1] << 1 | bits[2] << 2


def _repeats_by_chance(shard: Shard, rows: Indices, sizes: Indices) -> NDArray[np.bool_]:
    """Which repeated rows would be likely to come about if the columns were independent."""
    n_rows, n_inputs = len(shard.index), shard.table.shape[1]
    expected = np.where(sizes > 1, float(n_rows), 0.0)
    for position, column in enumerate([*shard.table.T, *shard.targets.T]):
        if not len(likely := np.flatnonzero(expected >= BY_CHANCE)):
            break
        ordered, values = np.sort(column[shard.index]), column[rows[likely]]
        counts = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
        # A measured input that no other row has is no level of its column.
        is_unique = (position < n_inputs) & (values % 1 > 0) & (counts <= sizes[likely])
        expected[likely] *= np.where(is_unique, 0, counts / n_rows)
    return expected >= BY_CHANCE


def _rows(shard: Shard, rows: Indices) -> Matrix:
    return np.hstack([shard.table.take(rows, axis=0), shard.targets.take(rows, axis=0)])


def _chunks(n_rows: int, width: int) -> Iterator[slice]:
    step = CHUNK_CELLS // width + 1
    return (slice(first, first + step) for first in range(0, n_rows, step))
