"""How a model's predictions depend on each of its columns."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.columns import Column
from talweg.model.model import Model
from talweg.optimize.objective import Indices, Matrix, Vector
from talweg.report.pairs import pair_up

WORK = 2e10  # multiply-adds for each of the predictions, the importances and the responses
MOST_ROWS = 20_000
# At most so many cells are copied, since even a cheap model reads every column.
MOST_CELLS = 40_000_000
# Each of these is a least and a most, between which the work decides.
RECEIVERS = 4096, 16_384  # rows that take a column from another
# Every column is first measured on so many pairs of rows, at least and at most.
FIRST_PAIRS = 50, 1024
LEADING_PAIRS = 8000, 32_000  # The leading columns then share so many more, at least and at most.
CURVE_ROWS = 30, 100
CURVE_POINTS = 30
MOST_LEVELS = 10


class Importance(NamedTuple):
    by_output: Matrix  # [output, column]
    overall: Vector  # of the variance of all outputs together


class Response(NamedTuple):
    x: NDArray[Any]  # numbers, levels or dates
    y: Matrix  # [value, output]
    at_gap: Vector | None  # None if the column has no gaps


def affordable_rows(model: Model) -> int:
    return int(WORK / sum(member.architecture.row_cost for member in model.members))


def shuffled(table: NDArray[Any]) -> Matrix:
    """A sample of the rows in random order, as the functions below take them."""
    if not len(table):
        raise ValueError("X has no rows.")
    order = np.random.default_rng(0).permutation(len(table))
    return np.asarray(table[order[:MOST_ROWS]], np.float64)


def importance(model: Model, table: Matrix) -> Importance:
    """The share of the predictions' variance that each column has a part in.

    It is half the mean squared change when a row takes the column from another row, over the
    variance of those same predictions (Janon et al. 2014). For independent columns that is the
    total Sobol index. It needs no targets, so rows that the model trained on do not flatter it.
    """
    used = np.flatnonzero([column.used for column in model.schema.columns])
    model = _thinned(model, FIRST_PAIRS[0] * len(used))
    budget = min(affordable_rows(model), MOST_CELLS // max(table.shape[1], model.schema.n_outputs))
    table, n_receivers, donors = pair_up(table, used, int(np.clip(budget // 4, *RECEIVERS)))
    predicted, rows = model.predict(table[:n_receivers]), np.arange(len(donors)) % n_receivers
    # For each column and output: the sums of squared changes, of predictions and of their squares.
    sums = np.zeros((3, table.shape[1], predicted.shape[1]))
    counts, center = np.zeros(table.shape[1], int), predicted.mean(axis=0)

    def extend(wanted: Indices) -> Importance:
        for position, count in zip(used, np.minimum(wanted, len(donors)), strict=True):
            if count > counts[position]:
                new = slice(counts[position], count)
                mixed = table[rows[new]]
                mixed[:, position] = table[donors[new], position]
                a, b = predicted[rows[new]] - center, model.predict(mixed) - center
                sums[:, position] += np.sum([(a - b) ** 2, a + b, a**2 + b**2], axis=1)
                counts[position] = count
        change, variation = sums[0], sums[2] - sums[1] ** 2 / np.maximum(2 * counts, 1)[:, None]
        return Importance(_share(change, variation).T, _share(change.sum(1), variation.sum(1)))

    # A first look at every column shows which deserve the rest of the work.
    first = np.full(len(used), np.clip(budget // (4 * len(used) or 1), *FIRST_PAIRS))
    lead = extend(first).by_output.max(axis=0)[used]
    more = np.clip(budget // 2, *LEADING_PAIRS) * lead / (lead.sum() or 1)
    return extend(first + more.astype(int))


def response(model: Model, table: Matrix, position: int, n_curves: int = 1) -> Response:
    """The mean predictions when one column is set to each of some values in every row.

    The work is shared with the other `n_curves` that are drawn.
    """
    column, values = model.schema.columns[position], table[:, position]
    known = values[values >= 0] if column.kind == "text" else values[~np.isnan(values)]
    grid, counts = np.unique(known, return_counts=True)
    if column.kind == "text":
        grid = grid[np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])]
    elif len(grid) > CURVE_POINTS:
        grid = np.linspace(np.quantile(known, 0.01), np.quantile(known, 0.99), CURVE_POINTS)
    model = _thinned(model, n_curves * CURVE_POINTS * CURVE_ROWS[0])
    n_rows = int(np.clip(affordable_rows(model) // (n_curves * CURVE_POINTS), *CURVE_ROWS))
    settings = np.append(grid, np.nan)[:, None]
    # Dates far apart keep each row's weekday and hour, or the grid would beat against those cycles.
    span = np.ptp(grid) if column.kind == "date" and len(grid) == CURVE_POINTS else 0
    if cycle := 7 if span > 100 else 1 if span > 14 else 0:
        shift = (values[:n_rows] - settings + cycle / 2) % cycle - cycle / 2
        settings = settings + np.nan_to_num(shift)
    rows = np.repeat(table[None, :n_rows], len(settings), axis=0)
    rows[:, :, position] = settings
    predicted = model.predict(rows.reshape(-1, table.shape[1]))
    means = predicted.reshape(*rows.shape[:2], -1).mean(axis=1)
    at_gap = means[-1] if np.isnan(values).any() else None
    return Response(_in_user_terms(grid, column), means[:-1], at_gap)


def find_column(model: Model, column: str | int) -> int:
    """The position of a column that is given by its name, or by that position."""
    names = [each.name for each in model.schema.columns]
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, str) or not -len(names) <= column < len(names):
        raise ValueError(f"The model has no column {column!r}.")
    return column % len(names)


def _thinned(model: Model, n_rows: int) -> Model:
    """The model, or if so many rows would cost too much, an even sample of its members by share."""
    members = model.members
    count = max(len(members) * affordable_rows(model) // max(n_rows, 1), 1)
    if count >= len(members):
        return model
    ends = np.cumsum([member.share for member in members])
    picks = np.bincount(np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1]))
    kept = [replace(members[k], share=picks[k] / count) for k in np.flatnonzero(picks)]
    return replace(model, members=kept)


def _share(change: NDArray[Any], variation: NDArray[Any]) -> NDArray[Any]:
    """Chance can take the estimate for a column that decides everything a little beyond 1."""
    return np.minimum(change / np.where(variation > 0, variation, np.inf), 1)


def _in_user_terms(grid: Vector, column: Column) -> NDArray[Any]:
    if column.kind == "text":
        return np.array([column.levels[int(code)] for code in grid], object)
    return np.rint(grid * 86_400).astype("datetime64[s]") if column.kind == "date" else grid
