"""Where inside the box of the columns' ranges the training rows were.

Two things are kept: a column's one empty stretch, if chance does not explain it, and balls that
cover the rows. A ball's center is the mean of several rows, so no row is stored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.schema import Schema
from talweg.optimize.objective import Matrix, Vector

MOST_BALLS, BALL_ROWS = 100, 3  # a center averages at least so many distinct rows
PLACED_ROWS = 600  # The centers and the usual spacing are found from so many rows.
MOST_NUMBERS = 50  # With more numeric columns, all rows are about equally far from each other.
ROUNDS = 4  # Lloyd's algorithm moves the centers so many times.
SPACING = 0.95  # the quantile of the distance between neighbours that every ball is widened by
# A table of evenly filled columns is given an empty stretch with at most this chance.
CHANCE = 0.05
EDGE = 0.1  # This share of a stretch, at each end, is still near the rows.
CHUNK_ROWS = 4096


class Territory(NamedTuple):
    """Distances are between rows of `(table − origin) × scales`, and leave gaps out."""

    origin: Vector
    scales: Vector  # 0 for a column that does not count
    stretches: Matrix  # the low and the high end for each column, equal if it has none
    centers: Matrix
    radii: Vector

    @classmethod
    def of(cls, schema: Schema, table: Matrix) -> "Territory | None":
        columns = schema.columns
        counts = np.array([c.used and c.kind != "text" and c.low < c.high for c in columns])
        if not 0 < counts.sum() <= MOST_NUMBERS:
            return None
        origin = np.array([column.low for column in columns], float) * counts
        scales = counts / np.where(counts, [column.high - column.low for column in columns], 1)
        points = ((table - origin) * scales)[:, counts]
        stretches = np.zeros((2, len(columns)))
        stretches[:, counts] = np.transpose([_stretch(each, counts.sum()) for each in points.T])
        return cls(origin, scales, stretches, *_cover(points))

    def is_far(self, table: Matrix) -> NDArray[np.bool_]:
        """Whether each row lies in an empty stretch, or in none of the balls."""
        is_far, counts = np.empty(len(table), bool), self.scales > 0
        low, high = self.stretches[:, counts]
        for first in range(0, len(table), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            points = (table[rows][:, counts] - self.origin[counts]) * self.scales[counts]
            is_far[rows] = ((low < points) & (points < high)).any(axis=1)
            is_far[rows] |= (_distances(points, self.centers) > self.radii).all(axis=1)
        return is_far

    def remoteness(self, table: Matrix) -> Vector:
        """How far each row is from the nearest ball's center, where 1 is at its surface."""
        points = ((table - self.origin) * self.scales)[:, self.scales > 0]
        return (_distances(points, self.centers) / self.radii).min(axis=1)


def _stretch(values: Vector, n_columns: int) -> tuple[float, float]:
    """Among n even values, some step is wider than w with a chance below n(1 − w)ⁿ⁻²."""
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 3:
        return 0.0, 0.0
    widest = np.diff(values).argmax()
    low, width = values[widest], values[widest + 1] - values[widest]
    if len(values) * (1 - width) ** (len(values) - 2) * n_columns > CHANCE:
        return 0.0, 0.0
    return low + EDGE * width, low + (1 - EDGE) * width


def _cover(points: Matrix) -> tuple[Matrix, Vector]:
    """The centers and radii of balls that hold every row, with room for new ones like them."""
    rng = np.random.default_rng(0)
    placed = points[rng.permutation(len(points))[:PLACED_ROWS]]
    placed = np.unique(np.where(np.isnan(placed), np.nanmean(points, axis=0), placed), axis=0)
    placed = rng.permutation(placed)
    centers = placed[: np.clip(len(placed) // BALL_ROWS, 1, MOST_BALLS)]
    for _ in range(ROUNDS):
        belongs = _distances(placed, centers).argmin(axis=1) == np.arange(len(centers))[:, None]
        sizes = belongs.sum(axis=1)
        kept = sizes >= min(BALL_ROWS, sizes.max())
        centers = belongs[kept] @ placed / sizes[kept, None]
    distances, radii = _distances(points, centers), np.zeros(len(centers))
    np.maximum.at(radii, distances.argmin(axis=1), distances.min(axis=1))
    between = _distances(placed, placed) + np.diag(np.full(len(placed), np.sqrt(points.shape[1])))
    return centers, radii + np.quantile(between.min(axis=1), SPACING)


def _distances(points: Matrix, centers: Matrix) -> Matrix:
    known = ~np.isnan(points)
    points = np.where(known, points, 0).clip(-1e100, 1e100)
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ centers.T + known @ centers.T**2
    return np.sqrt(squares.clip(0))
