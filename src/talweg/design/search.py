"""Lowering a cost over a space from many starts, all of which share each call of the model."""

from collections.abc import Callable

import numpy as np

from talweg.design.space import Space
from talweg.optimize.multivariate import minimize
from talweg.optimize.objective import Matrix, Vector

FIRST_MOVE, LEAST_MOVE, DIFFERENCE = 0.03, 1e-5, 1e-6  # These are shares of an input's range.
MOST_ROUNDS = 5  # A round changes levels and whole numbers, and then the other numbers.
MOST_LEVEL_STARTS, GENERATIONS = 32, 150
APART = 0.5  # Starts keep this share of the usual spacing between them.


class Search:
    """`slopes` gives the costs with their derivatives by `space.to_unit`; else differences do."""

    def __init__(
        self,
        space: Space,
        rng: np.random.Generator,
        costs: Callable[[Matrix], Vector],
        slopes: Callable[[Matrix], tuple[Vector, Matrix]] | None = None,
    ) -> None:
        self.space, self.rng, self.costs = space, rng, costs
        self._slopes = slopes or self._by_differences

    def starts(self, table: Matrix, costs: Vector, count: int) -> Matrix:
        """The best rows that lie apart, and the best with each of the leading levels."""
        table = table[np.argsort(costs, kind="stable")]
        least, chosen = (APART * self.space.spacing(count)) ** 2, list[int]()
        leaders = table[: 16 * count]
        is_near = self.space.squared_distances(leaders, leaders) < least
        for k in range(len(leaders)):
            if len(chosen) < count and not is_near[k, chosen].any():
                chosen.append(k)
        firsts = [np.unique(table[:, k], return_index=True)[1] for k in self.space.levels]
        by_level = np.unique(np.concatenate([[0], *firsts]))[: min(count, MOST_LEVEL_STARTS)]
        return table[np.union1d(chosen, by_level)]

    def improve(self, table: Matrix, max_iter: int) -> tuple[Matrix, Vector]:
        """A local minimum near each row, and its cost."""
        space, is_smooth = self.space, self.space.steps == 0
        before = self.costs(table)
        relaxed, costs = self._descend(table, np.ones_like(is_smooth), max_iter)
        if is_smooth.all() and not space.levels:
            return relaxed, costs
        if not is_smooth.all():
            relaxed, costs = self._descend(space.snapped(relaxed), is_smooth, max_iter)
        table, costs = np.where((costs <= before)[:, None], relaxed, table), np.fmin(costs, before)
        rows = np.arange(len(table))
        for _ in range(MOST_ROUNDS):
            table[rows], switched = self._switch(table[rows], costs[rows])
            rows = rows[switched < costs[rows]]
            if not len(rows):
                break
            table[rows], costs[rows] = self._descend(table[rows], is_smooth, max_iter)
        return table, costs

    def polish(self, row: Vector, max_iter: int) -> Vector:
        """Finish with a quasi-Newton method, which can follow a narrow valley."""
        is_smooth, unit = self.space.steps == 0, self.space.to_unit(row[None])[0].clip(0, 1)
        if not is_smooth.any():
            return row

        def at(x: Vector) -> Matrix:
            unit[is_smooth] = x
            return self._moved(row[None], unit[None], is_smooth)

        def value_and_slopes(x: Vector) -> tuple[float, Vector]:
            costs, slopes = self._finite_slopes(at(x))
            return costs[0], slopes[0, is_smooth]

        start = unit[is_smooth]
        bounds = [(0, 1)] * len(start)
        result = minimize(value_and_slopes, start, True, (), "bfgs", max_iter, bounds=bounds)
        return at(result.x)[0]

    def evolve(self, row: Vector) -> Vector:
        """Follow a kink or a wall, at which gradients stall, as at the edge of a constraint.

        Each generation is drawn with the covariance of the steps that led to the best of the last
        (the rank-μ update of Hansen, Müller and Koumoutsakos 2003).
        """
        is_smooth, unit = self.space.steps == 0, self.space.to_unit(row[None]).clip(0, 1)
        if not (size := is_smooth.sum()):
            return row
        count, lowest = 24 + 8 * size, self.costs(row[None])[0]
        table, unit, center = row[None].repeat(count, 0), unit.repeat(count, 0), unit[0, is_smooth]
        covariance = FIRST_MOVE**2 * np.eye(size)
        for _ in range(GENERATIONS):
            tried = self.rng.multivariate_normal(center, covariance, count, method="eigh")
            unit[:, is_smooth] = tried = tried.clip(0, 1)
            table = self._moved(table, unit, is_smooth)
            order = np.argsort(costs := self.costs(table))
            if costs[order[0]] < lowest:
                row, lowest = table[order[0]], costs[order[0]]
            moves = tried[order[: count // 4]] - center
            center, covariance = (
                center + moves.mean(axis=0),
                covariance + moves.T @ moves / len(moves),
            )
            covariance /= 2
            if np.trace(covariance) < DIFFERENCE**2:
                break
        return row

    def _descend(self, table: Matrix, is_free: Vector, max_iter: int) -> tuple[Matrix, Vector]:
        """Projected gradient steps, each row with its own length (Barzilai and Borwein 1988)."""
        if not is_free.any():
            return table.copy(), self.costs(table)
        table, unit = table.copy(), self.space.to_unit(table).clip(0, 1)
        costs, slopes = self._finite_slopes(table)
        slopes *= is_free
        rates = FIRST_MOVE / np.abs(slopes).max(axis=1).clip(1e-300)
        for _ in range(max_iter):
            wanted = (unit - rates[:, None] * slopes).clip(0, 1)
            rows = np.flatnonzero(np.abs(wanted - unit).max(axis=1) > LEAST_MOVE)
            if not len(rows):
                break
            tried = self._moved(table[rows], wanted[rows], is_free)
            new_costs, new_slopes = self._finite_slopes(tried)
            new_slopes *= is_free
            moves, is_lower = wanted[rows] - unit[rows], new_costs < costs[rows]
            curvature = (moves * (new_slopes - slopes[rows])).sum(axis=1) / (moves**2).sum(axis=1)
            longer = np.where(curvature > 0, 1 / curvature.clip(1e-300), 4 * rates[rows])
            rates[rows] = np.where(is_lower, longer, rates[rows] / 4)
            kept = rows[is_lower]
            table[kept], unit[kept] = tried[is_lower], wanted[kept]
            costs[kept], slopes[kept] = new_costs[is_lower], new_slopes[is_lower]
        return table, costs

    def _switch(self, table: Matrix, costs: Vector) -> tuple[Matrix, Vector]:
        """The best value for each column of levels or of steps in turn."""
        space, costs = self.space, costs.copy()
        for k in (*space.levels, *space.numbers[space.steps > 0].tolist()):
            values = space.neighbours(table, k, self.rng)
            tried = table.repeat(values.shape[1], axis=0)
            tried[:, k] = values.ravel()
            results = self.costs(tried).reshape(values.shape)
            rows = np.flatnonzero(results.min(axis=1) < costs)
            best = rows, results[rows].argmin(axis=1)
            table[rows, k], costs[rows] = values[best], results[best]
        return table, costs

    def _moved(self, table: Matrix, unit: Matrix, is_free: Vector) -> Matrix:
        """The columns that are not free keep their exact values."""
        moved, held = self.space.moved(table, unit), self.space.numbers[is_free == 0]
        moved[:, held] = table[:, held]
        return moved

    def _finite_slopes(self, table: Matrix) -> tuple[Vector, Matrix]:
        with np.errstate(invalid="ignore"):
            costs, slopes = self._slopes(table)
        return costs, np.where(np.isfinite(slopes), slopes, 0)

    def _by_differences(self, table: Matrix) -> tuple[Vector, Matrix]:
        unit = self.space.to_unit(table)
        size = unit.shape[1]
        inward = np.where(unit < 0.5, DIFFERENCE, -DIFFERENCE)
        probes = unit[:, None] + inward[:, None] * np.eye(size + 1, size, -1)
        tried = self.space.moved(table.repeat(size + 1, axis=0), probes.reshape(-1, size))
        costs = self.costs(tried).reshape(len(table), size + 1)
        return costs[:, 0].copy(), (costs[:, 1:] - costs[:, :1]) / inward
