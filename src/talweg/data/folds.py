"""Which rows are held out.

Rows that must stay together form a block: a group, copies of one row, or else a single row. Each
block has a place around a circle, dealt so that any arc is an even sample of the targets. A fold
holds out one arc.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Cells, as_array, read_cells
from talweg.data.columns import reading
from talweg.data.copies import Ruler, find_copies, number_distinct, row_hashes
from talweg.data.survey import column_of_text
from talweg.network.rows import Rows, Shard
from talweg.optimize.objective import Indices, Matrix, Vector

GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this share of a circle fill it most evenly
DEALT_ROWS, DEALT_CELLS = 100_000, 10_000_000  # a cluster's table up to this size is dealt here
HASHED_PLACES = 1 << 16
HASHED_CELL = 0.02  # Rows are rounded to this share of each column's width.


@dataclass(frozen=True)
class Folds:
    n_keys: int  # the number of places
    seed: int
    keys: Indices | None = None  # each row's place; -1 is never held out
    last_keys: Indices | None = None  # only in time order: the latest place in each row's group
    starts: Indices | None = None  # the number of rows before each place, and of all rows
    rows_together: int | None = 0  # the rows that share a block with a copy; None if not counted

    def arc(self, fold: int, share: float) -> tuple[int, int]:
        """The places that a fold holds out. Fold 0 is the end: in time order, the latest rows."""
        starts = np.arange(self.n_keys + 1) if self.starts is None else self.starts
        n_folds = min(int(1 / share + 1e-9), self.n_keys)
        start = end = self.n_keys
        for count in range(1, fold + 2):
            wanted = (1 - count * share) * starts[-1]
            nearest = int(np.searchsorted(starts, math.ceil(wanted)))
            nearest -= bool(nearest and wanted - starts[nearest - 1] < starts[nearest] - wanted)
            # However unequal the blocks are, each fold gets one, and the first leaves one.
            start, end = max(min(nearest, start - 1), n_folds - count, int(count == 1), 0), start
        return start, end

    def places(self, shard: Shard) -> Indices:
        rows = shard.index + shard.first_row
        return _by_row_number(rows, self.n_keys) if self.keys is None else self.keys[rows]


@dataclass(frozen=True, kw_only=True)
class HashedFolds(Folds):
    """A row's place follows from its rounded values, so a worker need not see any other rows."""

    ruler: Ruler
    is_crowded: NDArray[np.bool_]  # places whose rows repeat by nature, and are dealt one by one

    def places(self, shard: Shard) -> Indices:
        places = _hashed_places(shard, self.ruler, self.seed)
        return np.where(self.is_crowded[places], super().places(shard), places)


def held_out(shard: Shard, folds: Folds, arc: tuple[int, int]) -> Shard:
    places = folds.places(shard)
    return shard.subset((places >= arc[0]) & (places < arc[1]))


def trained_on(shard: Shard, folds: Folds, arc: tuple[int, int]) -> Shard:
    if folds.last_keys is not None:
        return shard.subset(folds.last_keys[shard.index] < arc[0])
    places = folds.places(shard)
    return shard.subset((places < arc[0]) | (places >= arc[1]))


def local_folds(shard: Shard, seed: int, groups: Any, time: Any, classify: bool) -> Folds:
    """Folds that keep groups, or else copies of rows, together, and respect the order in time."""
    n_rows, index, together = len(shard.table), shard.index, 0
    if groups is not None:
        groups = number_distinct(_read(groups, "groups", n_rows)[index])[0]
    if time is not None:
        return _in_time_order(shard, seed, _read(time, "time", n_rows)[index], groups)
    blocks, targets = groups, shard.chosen(shard.targets)
    if groups is None:
        blocks, is_kept = find_copies(shard, classify)
        sizes = np.bincount(blocks)
        together = int(sizes[sizes > 1].sum())
        if classify and targets.shape[1] == 1:
            is_kept |= _is_whole_class(targets[:, 0].astype(np.intp), sizes[blocks])
        if is_kept.any() and len(np.unique(blocks[~is_kept])) > 1:
            index, targets = index[~is_kept], targets[~is_kept]
            blocks = number_distinct(blocks[~is_kept])[0]
    sizes, rng = np.bincount(blocks), np.random.default_rng(seed)
    order = np.argsort((_deal_classes if classify else _deal_numbers)(targets, blocks, rng))
    keys, places = np.full(n_rows, -1), np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    keys[index] = places[blocks]
    starts = np.append(0, np.cumsum(sizes[order]))
    return Folds(len(order), seed, keys, starts=starts, rows_together=together)


def cluster_folds(rows: Rows, seed: int, classify: bool) -> Folds:
    """The folds that one machine would make, or for a large table, folds by a hash of each row."""
    n_rows, n_cells = rows.add_up(_count)
    step = math.ceil(max(n_rows / DEALT_ROWS, n_cells / DEALT_CELLS))
    pieces = zip(*rows.add_up(_every, 1 if step == 1 else 10 * step), strict=True)
    table, targets, counts = map(np.concatenate, pieces)
    shard = Shard(table, targets, np.empty(0), np.flatnonzero(counts | ~counts.any()))
    if step == 1:
        return local_folds(shard, seed, None, None, classify)
    ruler = Ruler.of(shard, classify)
    tally = rows.add_up(_tally_places, ruler, seed)
    is_crowded = tally > 2 * tally.mean() + 30
    return HashedFolds(HASHED_PLACES, seed, rows_together=None, ruler=ruler, is_crowded=is_crowded)


def _is_whole_class(labels: Indices, block_sizes: Indices) -> NDArray[np.bool_]:
    """Holding out the only block of a class would leave that class unlearned."""
    return np.bincount(labels)[labels] == block_sizes


def _deal_classes(targets: Matrix, blocks: Indices, rng: np.random.Generator) -> Vector:
    """Each block's position on the circle. Those of one class are equally spaced around it."""
    classes = np.empty(blocks.max() + 1, np.uint64)
    classes[blocks] = row_hashes(targets, np.arange(len(targets)))
    shuffled = rng.permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    ordered = classes[order]
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    counts = np.diff(firsts, append=len(order))
    positions, turns = np.empty(len(order)), rng.random(len(counts)) - firsts
    positions[order] = (np.arange(len(order)) + turns.repeat(counts)) / counts.repeat(counts)
    return positions


def _deal_numbers(targets: Matrix, blocks: Indices, rng: np.random.Generator) -> Vector:
    """Each block's position on the circle: a golden step on from that of the next lower target."""
    if targets.shape[1] > 1:
        low, high = np.fmin.reduce(targets), np.fmax.reduce(targets)
        targets = (targets - low) / np.where(low < high, high - low, 1)
    means = np.bincount(blocks, np.nansum(targets, axis=1)) / np.bincount(blocks)
    shuffled = rng.permutation(len(means))
    # Neighbours trade turns at random, or every seed would give the same circle, only turned.
    turns = rng.permuted(np.arange(len(means) + -len(means) % 4).reshape(-1, 4), axis=1).ravel()
    positions = np.empty(len(means))
    positions[shuffled[np.argsort(means[shuffled])]] = turns[turns < len(means)] * GOLDEN
    return (positions + rng.random()) % 1


def _in_time_order(shard: Shard, seed: int, times: Any, groups: Indices | None) -> Folds:
    first = last = np.unique(times, return_inverse=True)[1]
    n_keys = int(first.max()) + 1
    if groups is not None:
        earliest, latest = np.full(len(groups), n_keys), np.zeros(len(groups), np.int64)
        np.minimum.at(earliest, groups, first)
        np.maximum.at(latest, groups, last)
        first, last = earliest[groups], latest[groups]
    keys, last_keys = np.full((2, len(shard.table)), -1)
    keys[shard.index], last_keys[shard.index] = first, last
    return Folds(n_keys, seed, keys, last_keys)


def _by_row_number(rows: Indices, n_keys: int) -> Indices:
    return (rows * GOLDEN % 1 * n_keys).astype(np.intp)


def _hashed_places(shard: Shard, ruler: Ruler, seed: int) -> Indices:
    cells = np.floor(ruler.sketch(shard, shard.index, seed) / HASHED_CELL + GOLDEN).T.copy()
    return (row_hashes(cells, np.arange(len(cells))) >> 32).astype(np.intp) % HASHED_PLACES


def _tally_places(shard: Shard, ruler: Ruler, seed: int) -> Indices:
    return np.bincount(_hashed_places(shard, ruler, seed), minlength=HASHED_PLACES)


def _count(shard: Shard) -> tuple[int, int]:
    return len(shard.table), shard.table.size + shard.targets.size


def _every(shard: Shard, step: int) -> list[tuple[Any, ...]]:
    """Every so many rows of the whole table, and whether each of them counts."""
    counts, rows = np.zeros(len(shard.table), bool), slice(-shard.first_row % step, None, step)
    counts[shard.index] = True
    return [(shard.table[rows], shard.targets[rows], counts[rows])]


def _read(values: Any, name: str, n_rows: int) -> Any:
    cells = values
    if not isinstance(values, Cells):
        array = as_array(values)
        if array.shape != (n_rows,):
            raise ValueError(f"X has {n_rows} rows, but {name} has the shape {array.shape}.")
        if array.dtype.kind in "iu":
            return array
        with reading(name):
            cells = read_cells(array, as_levels=name == "groups" and array.dtype == object)
    with reading(name):
        numbers = cells.values
        if name == "time" and cells.kind == "text":
            column = column_of_text(name, dict.fromkeys(map(str, cells.levels), 1))
            if column.kind == "text":
                raise ValueError(
                    f"it needs numbers or dates, not text such as {cells.levels[0]!r}."
                )
            numbers = column.numbers(cells)
    if (gaps := np.isnan(numbers)).any():
        raise ValueError(f"{name} is missing in row {gaps.argmax()}, counting from 0.")
    return numbers
