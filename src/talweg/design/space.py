"""The rows that a design may be chosen from, as rows of a model's matrix."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from talweg.data.coverage import RESOLUTION, Scale
from talweg.optimize.objective import Matrix, Vector

MOST_TRIED_LEVELS = 256  # One round of a search tries at most so many levels of a column.
FEW_STEPS = 32  # up to which every value of a column is a neighbour


class Range(NamedTuple):
    low: float
    high: float
    step: float  # from `low`; 0 allows any value
    is_logarithmic: bool
    is_decimal: bool  # as a count of days or seconds is not


class Space:
    """`row` has the values of the columns that have neither a range nor levels."""

    def __init__(self, row: Vector, ranges: dict[int, Range], levels: dict[int, Vector]) -> None:
        self.row = row.copy()
        for k, first in ({k: v[0] for k, v in (ranges | levels).items()}).items():
            self.row[k] = first
        self.ranges = {k: each for k, each in ranges.items() if each.low < each.high}
        self.levels = {k: codes for k, codes in levels.items() if len(codes) > 1}
        self.numbers = np.array(list(self.ranges), np.intp)
        low, high, self.steps, logs, _ = np.reshape(list(self.ranges.values()), (-1, 5)).T
        self.scale = Scale(low, high, logs.astype(bool))
        self.n_free = len(self.ranges) + len(self.levels)

    def without(self, columns: list[int], values: Vector) -> "Space":
        """The space in which these columns stay as near to their `values` as they may."""
        row, ranges = self.row.copy(), dict(self.ranges)
        for k in set(columns).intersection(ranges):
            row[k] = np.clip(values[k], *ranges.pop(k)[:2])
        return Space(row, ranges, self.levels)

    def size(self) -> float:
        """The number of rows in it."""
        counts = [_count(each) for each in self.ranges.values()]
        return math.prod([*counts, *(float(len(codes)) for codes in self.levels.values())])

    def to_unit(self, table: Matrix) -> Matrix:
        """The columns that have ranges, with each range as [0, 1]."""
        return self.scale.to_unit(table[:, self.numbers])

    def moved(self, table: Matrix, unit: Matrix) -> Matrix:
        """`table` with new values, which may lie between steps, in the columns that have ranges."""
        table = table.copy()
        table[:, self.numbers] = self.scale.from_unit(unit).clip(self.scale.low, self.scale.high)
        return table

    def snapped(self, table: Matrix) -> Matrix:
        """The nearest rows that keep to the steps."""
        table = table.copy()
        for k, (low, high, step, *_) in self.ranges.items():
            if step:
                table[:, k] = (low + step * np.rint((table[:, k] - low) / step)).clip(low, high)
        return table

    def tidied(self, table: Matrix, shorten: bool = False) -> Matrix:
        """Steps as one would write them. With `shorten`, other numbers lose their idle digits."""
        table, spans = table.copy(), self.scale.slopes(table[:, self.numbers])
        for (k, each), span in zip(self.ranges.items(), spans.T, strict=True):
            values = table[:, k].tolist()
            if each.is_decimal and each.step:
                places = 6 - math.floor(math.log10(each.step))
                table[:, k] = [round(value, places) for value in values]
            elif each.is_decimal and shorten:
                places = -np.floor(np.log10(RESOLUTION * span)).astype(int)
                rounded = np.array(list(map(round, values, places.tolist())))
                is_inside = (each.low < table[:, k]) & (table[:, k] < each.high)
                table[is_inside, k] = rounded[is_inside].clip(each.low, each.high)
        return table

    def sample(self, count: int, rng: np.random.Generator, overhang: float = 0.0) -> Matrix:
        """About `count` rows, spread evenly; or all of them, if there are no more.

        The share `overhang` of each column's values lies at each of its bounds.
        """
        if self.size() <= count:
            return self._all()
        points = qmc.Sobol(self.n_free, seed=rng).random_base2(math.ceil(math.log2(count)))
        table = np.tile(self.row, (len(points), 1))
        for (k, codes), draws in zip(self.levels.items(), points.T[::-1], strict=False):
            table[:, k] = codes[(draws * len(codes)).astype(np.intp)]
        # The first and the last step are to be as likely as the others.
        shares = np.maximum([0.5 / _count(each) for each in self.ranges.values()], overhang)
        unit = (points[:, : len(self.numbers)] - shares) / (1 - 2 * shares)
        return self.snapped(self.moved(table, unit))

    def neighbours(self, table: Matrix, column: int, rng: np.random.Generator) -> Matrix:
        """Other values for a column of levels or of steps, as [row, value]."""
        if column in self.levels:
            codes = rng.permutation(self.levels[column])[:MOST_TRIED_LEVELS]
            return np.tile(codes, (len(table), 1))
        each = self.ranges[column]
        if _count(each) <= FEW_STEPS:
            return np.tile(_values(each), (len(table), 1))
        jumps = each.step * np.outer([-1, 1], [1, 2, 3, 5, 8, 16, 32]).ravel()
        return (table[:, [column]] + jumps).clip(each.low, each.high)

    def squared_distances(self, table: Matrix, others: Matrix) -> Matrix:
        """As [row, other]. Another level is as far as a whole range, and a gap lies midway."""
        a, b = (np.nan_to_num(self.to_unit(rows), nan=0.5) for rows in (table, others))
        squares = ((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T).clip(0)
        for k in self.levels:
            squares += table[:, [k]] != others[:, k]
        return squares

    def spacing(self, n_rows: float) -> float:
        """About the distance between neighbours among so many evenly spread rows."""
        n_numbers = max(len(self.numbers), 1)
        return math.sqrt(n_numbers / 2) * max(n_rows, 2) ** (-1 / n_numbers)

    def _all(self) -> Matrix:
        table = self.row[None]
        for k, values in ({k: _values(r) for k, r in self.ranges.items()} | self.levels).items():
            table = table.repeat(len(values), axis=0)
            table[:, k] = np.resize(values, len(table))
        return table.copy()


def _count(each: Range) -> float:
    return 1.0 + round((each.high - each.low) / each.step) if each.step else math.inf


def _values(each: Range) -> Vector:
    return np.linspace(each.low, each.high, int(_count(each)))
