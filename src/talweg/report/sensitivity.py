"""How a model's predictions depend on each of its columns."""

from typing import Any

import numpy as np

from talweg.data.columns import Column
from talweg.model.model import Model
from talweg.optimize.objective import Matrix, Vector

WORK = 5e9  # multiply-adds for all columns
CURVE_ROWS = 100
CURVE_POINTS = 30
MOST_LEVELS = 10


def shuffle_effects(model: Model, table: Matrix) -> tuple[Matrix, Matrix]:
    """For [column, output], the variance that the column has a part in; and each output's whole.

    The first is half the mean squared change when the column is shuffled (Jansen 1999). It needs no
    targets, so rows that the model trained on do not flatter it.
    """
    cost = len(model.schema.columns) * sum(member.architecture.row_cost for member in model.members)
    table = table[: max(int(WORK / cost), 50)].copy()
    base = model.predict(table)
    effects = np.zeros((len(model.schema.columns), base.shape[1]))
    for position in np.flatnonzero([column.used for column in model.schema.columns]):
        values = table[:, position].copy()
        table[:, position] = np.roll(values, 1)  # the rows come in random order
        effects[position] = np.mean((model.predict(table) - base) ** 2, axis=0) / 2
        table[:, position] = values
    return effects, np.mean((np.roll(base, 1, axis=0) - base) ** 2, axis=0) / 2


def response(model: Model, table: Matrix, position: int, outputs: list[int]) -> dict[str, Any]:
    """The mean predictions `y[output]` when one column is set to each of `x` in every row.

    `at_gap[output]` is the same for a gap, and is empty if the column has none.
    """
    column, values = model.schema.columns[position], table[:, position]
    known = values[values >= 0] if column.kind == "text" else values[~np.isnan(values)]
    grid, counts = np.unique(known, return_counts=True)
    if column.kind == "text":
        grid = grid[np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])]
    elif len(grid) > CURVE_POINTS:
        grid = np.linspace(np.quantile(known, 0.01), np.quantile(known, 0.99), CURVE_POINTS)
    rows, means = table[:CURVE_ROWS].copy(), []
    # Dates far apart keep each row's weekday and hour, or the grid would beat against those cycles.
    span = np.ptp(grid) if column.kind == "date" and len(grid) == CURVE_POINTS else 0
    cycle = 7 if span > 100 else 1 if span > 14 else 0
    for x in grid:
        shift = (values[:CURVE_ROWS] - x + cycle / 2) % cycle - cycle / 2 if cycle else 0
        rows[:, position] = x + np.nan_to_num(shift)
        means.append(model.predict(rows)[:, outputs].mean(axis=0))
    rows[:, position], has_gaps = np.nan, np.isnan(values).any()
    return {
        "at_gap": model.predict(rows)[:, outputs].mean(axis=0).tolist() if has_gaps else [],
        "column": column.name,
        "kind": column.kind,
        "x": _in_user_terms(grid, column),
        "y": np.reshape(means, (len(grid), len(outputs))).T.tolist(),
    }


def _in_user_terms(grid: Vector, column: Column) -> list[Any]:
    if column.kind == "text":
        return [column.levels[int(code)] for code in grid]
    if column.kind == "date":
        return np.rint(grid * 86_400).astype("datetime64[s]").astype(str).tolist()
    return grid.tolist()
