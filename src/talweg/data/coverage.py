"""What a model keeps of the runs behind it, to choose new ones. No row can be read from it."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.columns import Column
from talweg.data.moments import Moments
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

MOST_ROWS = 5000  # At most so many rows are looked at, and a larger table gets no marks.
RESOLUTION = 1e-4  # Runs that agree within this share of each column's range count as the same.
SPARE_BITS = 12  # With so many spare bits in a mark, one new run in 4,096 passes for an old one.
LOG_RANGE = 30  # the ratio of high to low from which a column may be spread evenly in its logarithm
DAY = 86_400  # seconds


class Scale(NamedTuple):
    """Maps the range of each column to [0, 1], through the logarithm where `logs` is set."""

    low: Vector
    high: Vector
    logs: NDArray[np.bool_]

    def to_unit(self, values: Matrix) -> Matrix:
        return (self._warp(values) - self._warp(self.low)) / self._width()

    def from_unit(self, unit: Matrix) -> Matrix:
        values = self._warp(self.low) + unit * self._width()
        np.exp(values, out=values, where=self.logs)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, values))

    def slopes(self, values: Matrix) -> Matrix:
        """The derivative of `from_unit`, where it gives `values`."""
        return self._width() * np.where(self.logs, values, 1)

    def cells(self, values: Matrix) -> Matrix:
        """Rows that count as the same run are the same here, bit for bit."""
        cells = np.rint(self.to_unit(values) / RESOLUTION) + 0.0  # -0.0 becomes 0.0
        return np.where(np.isnan(cells), np.inf, cells)

    def _warp(self, values: Matrix) -> Matrix:
        if not self.logs.any():
            return values
        return np.where(self.logs, np.log(np.maximum(values, 1e-300)), values)

    def _width(self) -> Vector:
        return np.where(self.low < self.high, self._warp(self.high) - self._warp(self.low), 1)


class Coverage(NamedTuple):
    """Of the rows of one fit."""

    low: Vector
    high: Vector
    logs: NDArray[np.bool_]
    steps: Vector  # by which each column's values went, such as 1 for whole numbers; else 0
    marks: NDArray[np.uint32]  # a short hash of each distinct row of inputs
    target_range: Matrix  # the lowest and the highest value of each
    is_noisy: NDArray[np.bool_]  # whether some run was repeated with another result

    @classmethod
    def of(cls, rows: Shard, columns: list[Column], targets: Moments, is_all: bool) -> "Coverage":
        """`rows` is a compact sample of the training rows, or all of them."""
        table = rows.table
        low, high = np.array([(column.low, column.high) for column in columns], float).T.copy()
        logs = np.array([column.kind == "number" for column in columns])
        logs &= (low > 0) & (high >= LOG_RANGE * low)
        logs[logs] = _are_even_in_logarithm(table[:, logs], low[logs], high[logs])
        hashes = _hashes(Scale(low, high, logs).cells(table))
        distinct, first, places = np.unique(hashes, return_index=True, return_inverse=True)
        is_noisy = np.array([(np.abs(rows.targets - rows.targets[first[places]]) > 0).any()])
        marks = _shorten(distinct, len(distinct)) if is_all else distinct[:0]
        steps, target_range = _steps(table, columns, low, high), [targets.low, targets.high]
        return cls(low, high, logs, steps, marks, np.array(target_range), is_noisy)

    @property
    def scale(self) -> Scale:
        return Scale(self.low, self.high, self.logs)

    def has_run(self, table: Matrix) -> NDArray[np.bool_]:
        """Whether training had each of these rows. It seldom says so of one that it had not."""
        return np.isin(_shorten(_hashes(self.scale.cells(table)), len(self.marks)), self.marks)

    def fits(self, n_columns: int, n_targets: int) -> bool:
        return (
            all(array.shape == (n_columns,) and np.isfinite(array).all() for array in self[:4])
            and self.logs.dtype == bool
            and self.target_range.shape == (2, n_targets)
            and bool((self.steps >= 0).all())
            and len(self.marks) <= 2 * MOST_ROWS
        )


def _are_even_in_logarithm(table: Matrix, low: Vector, high: Vector) -> Any:
    """Whether most values lie nearer to the geometric middle of the range than to the plain one."""
    border = np.sqrt(np.sqrt(low) * np.sqrt(high) * (low + high) / 2)
    return (table < border).sum(axis=0) > (table >= border).sum(axis=0)


def _steps(table: Matrix, columns: list[Column], low: Vector, high: Vector) -> Vector:
    values = np.vstack([table, low, high])
    steps = 1.0 * ~(values != np.rint(values)).any(axis=0, where=~np.isnan(values))
    for k, column in enumerate(columns):
        if column.kind in ("date", "time"):
            unit = DAY if column.kind == "date" else 1
            seconds = np.nan_to_num(values[:, k] - low[k]) * unit
            sizes = (DAY, 3600, 60, 1) if column.kind == "date" else (60, 1)
            even = (s for s in sizes if np.abs(seconds - s * np.rint(seconds / s)).max() < 1e-4)
            steps[k] = next(even, 0) / unit
    return steps


def _hashes(cells: Matrix) -> NDArray[np.uint32]:
    return np.fromiter(map(zlib.crc32, np.ascontiguousarray(cells, "<f8")), np.uint32, len(cells))


def _shorten(hashes: NDArray[np.uint32], n_marks: int) -> NDArray[np.uint32]:
    """So many other rows share a mark that trying them all does not bring the training rows out."""
    return hashes >> np.uint32(32 - SPARE_BITS - n_marks.bit_length())
