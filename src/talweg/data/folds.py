"""Which rows are held out.

Rows that must stay together share a key, which is otherwise the global row number. Keys are
dealt around a circle in steps of its golden section, so that any arc is an even sample of the
table, and a worker can tell its rows' places without seeing any others.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.compiled.jit import kernel
from talweg.data.cells import Table
from talweg.network.rows import Shard
from talweg.optimize.objective import Indices

FEWEST_DISTINCT = 50  # with fewer distinct rows, repeats are the nature of the table


@dataclass(frozen=True)
class Folds:
    n_keys: int
    seed: int
    keys: Indices | None = None  # for each row; -1 is never held out
    last_keys: Indices | None = None  # only in time order: the latest key in each row's group

    @property
    def in_time_order(self) -> bool:
        return self.last_keys is not None

    def arc(self, fold: int, share: float) -> tuple[int, int]:
        """The places that a fold holds out. Fold 0 is the end: in time order, the latest rows."""
        length = min(max(share * self.n_keys, 1), self.n_keys - 1)
        return max(self.n_keys - round((fold + 1) * length), 0), self.n_keys - round(fold * length)

    def places(self, shard: Shard) -> Indices:
        keys = shard.index + shard.first_row if self.keys is None else self.keys[shard.index]
        if self.in_time_order:
            return keys
        step = round(self.n_keys * (math.sqrt(5) - 1) / 2)
        while math.gcd(step, self.n_keys) > 1:
            step += 1
        turn = self.seed * 2654435761 % 2**32 * self.n_keys >> 32
        return np.where(keys < 0, -1, (keys * step + turn) % self.n_keys)


def held_out(shard: Shard, folds: Folds, arc: tuple[int, int]) -> Shard:
    places = folds.places(shard)
    return shard.subset((places >= arc[0]) & (places < arc[1]))


def trained_on(shard: Shard, folds: Folds, arc: tuple[int, int]) -> Shard:
    if folds.last_keys is not None:
        return shard.subset(folds.last_keys[shard.index] < arc[0])
    places = folds.places(shard)
    return shard.subset((places < arc[0]) | (places >= arc[1]))


def local_folds(shard: Shard, seed: int, groups: Any, time: Any, classify: bool) -> Folds:
    """Folds that keep groups, or else duplicate rows, together, and respect the order in time."""
    n_rows, index = len(shard.table), shard.index
    keys = np.full(n_rows, -1)
    if time is not None:
        keys[index] = np.unique(_read(time, "time", n_rows)[index], return_inverse=True)[1]
        n_keys, last_keys = int(keys.max()) + 1, keys
        if groups is not None:
            group = np.unique(_read(groups, "groups", n_rows)[index], return_inverse=True)[1]
            first, last = np.full(len(index), n_keys), np.zeros(len(index), np.int64)
            np.minimum.at(first, group, keys[index])
            np.maximum.at(last, group, keys[index])
            last_keys = keys.copy()
            keys[index], last_keys[index] = first[group], last[group]
        return Folds(n_keys, seed, keys, last_keys)
    if groups is not None:
        keys[index] = _number_in_order(_read(groups, "groups", n_rows)[index])
        return Folds(int(keys.max()) + 1, seed, keys)
    if classify:  # holding out a class's only row would leave it unlearned
        labels = shard.targets[index, 0].astype(np.intp)
        common = np.bincount(labels)[labels] > 1
        index = index[common] if common.sum() > 1 else index
    hashes = np.zeros(len(index), np.uint64)
    for matrix in (shard.table, shard.targets):
        _hash_rows[None](matrix.view(np.uint64), index, hashes)
    keys[index] = _number_in_order(hashes)
    if keys.max() < min(FEWEST_DISTINCT, len(index) / 2):
        keys[index] = np.arange(len(index))
    return Folds(int(keys.max()) + 1, seed, keys)


def _number_in_order(values: Any) -> Indices:
    """Number the distinct values in the order of their first rows."""
    ordered = np.sort(values)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(values))
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _read(values: Any, name: str, n_rows: int) -> Any:
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but {name} has the shape {array.shape}.")
    if array.dtype.kind in "iu":
        return array
    cells = Table(array[:, None]).cells(0)
    if (gaps := np.isnan(cells.values)).any():
        raise ValueError(f"{name} is missing in row {gaps.argmax()}, counting from 0.")
    if name == "time" and cells.kind == "text":
        raise ValueError(f"time must hold numbers or dates, not text such as {cells.levels[0]!r}.")
    return cells.values


@kernel(writes=("hashes",))
def _hash_rows(bits: Any, index: Any, hashes: Any) -> None:
    for i in range(len(index)):
        state = hashes[i]
        for j in range(bits.shape[1]):
            state ^= bits[index[i], j]
            for _ in range(2):
                state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes[i] = state
