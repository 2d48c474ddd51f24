"""Plots of a fitted model among its rows."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from talweg.data.cells import level_name
from talweg.data.columns import Column
from talweg.data.examples import to_shard
from talweg.data.part import read_part
from talweg.model.model import Model
from talweg.optimize.objective import Matrix, Vector
from talweg.plots.canvas import axes, legend, literal

CURVE_POINTS, GRID = 400, 150
MARGIN = 0.08  # A map of classes reaches beyond the rows by this share of their range.
MARKERS = "os^Dv"


def plot_fit(
    model: Any,
    X: Any = None,
    y: Any = None,
    ax: Axes | None = None,
    *,
    coverage: float | None = 0.9,
    xlim: tuple[float, float] | None = None,
) -> Axes:
    """Draw a regressor of one input over its training range or `xlim`, with the rows if given.

    A band holds the share `coverage` of new targets, if the model has error bars.
    """
    fitted: Model = model._fitted()
    if fitted.schema.classes is not None:
        raise ValueError("plot_fit draws a regressor. For classes, use plot_decision_boundary.")
    ((position, column),) = _inputs(fitted, 1, "plot_fit", "For more, use response_curve.")
    rows, names = _rows(fitted, X, y), fitted.schema.targets
    grid = np.linspace(*(xlim or _range(column, rows[0][:, position])), CURVE_POINTS)
    table = np.full((len(grid), len(fitted.schema.columns)), np.nan)
    table[:, position] = grid
    bounds: list[Matrix] = []
    if coverage is not None and fitted.spread is not None:
        _, *bounds = fitted.predict_with_interval(table, coverage)
    mean, drawn = fitted.predict(table), axes(ax)
    x, seen = _shown(grid, column), _shown(rows[0][:, position], column)
    for k, name in enumerate(names):
        (line,) = drawn.plot(x, mean[:, k], label=literal(name) if names[1:] else "prediction")
        color, size = line.get_color() if names[1:] else "0.15", 5 if len(seen) < 50 else 2.5
        drawn.plot(seen, rows[1][:, k], "o", color=color, markersize=size, alpha=0.7, zorder=1.5)
        if bounds:
            label = None if k else f"{100 * (coverage or 0):g}% interval"
            band = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0, "label": label}
            drawn.fill_between(x, bounds[0][:, k], bounds[1][:, k], **band)
    drawn.set(xlabel=literal(column.name), ylabel="" if names[1:] else literal(names[0]))
    if bounds or names[1:]:
        legend(drawn, ncols=2)
    return drawn


def plot_decision_boundary(
    model: Any, X: Any = None, y: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw where a classifier of two inputs predicts each class, with the rows if given.

    The colours pale where it is unsure.
    """
    fitted: Model = model._fitted()
    if fitted.schema.classes is None or len(fitted.schema.targets) > 1:
        raise ValueError("plot_decision_boundary draws a classifier with one label for each row.")
    inputs, (table, labels) = _inputs(fitted, 2, "plot_decision_boundary"), _rows(fitted, X, y)
    positions, columns = map(list, zip(*inputs, strict=True))
    ranges = [_range(column, table[:, position], MARGIN) for position, column in inputs]
    mesh = np.meshgrid(*(np.linspace(*ends, GRID) for ends in ranges))
    points = np.full((GRID**2, len(fitted.schema.columns)), np.nan)
    points[:, positions] = np.reshape(mesh, (2, -1)).T
    probabilities = fitted.predict(points).reshape(GRID, GRID, -1)
    count, drawn = probabilities.shape[-1], axes(ax)
    few = [f"C{k}" for k in range(count)]
    colors = to_rgba_array(few) if count <= 10 else colormaps["turbo"](np.linspace(0, 1, count))
    ranked, winner = np.sort(probabilities), probabilities.argmax(axis=-1)
    lead = ranked[..., -1] - ranked[..., -2] if count > 1 else ranked[..., -1]
    across = [_shown(values, column) for values, column in zip(mesh, columns, strict=True)]
    shades = 1 - 0.35 * lead[..., None] * (1 - colors[winner, :3])
    drawn.pcolormesh(*across, shades, shading="nearest", rasterized=True)
    for k in np.unique(winner)[:-1]:
        signed = np.where(winner == k, lead, probabilities[..., k] - ranked[..., -1])
        drawn.contour(*across, signed, [0], colors="0.15", linewidths=1.2)
    for k, name in enumerate(fitted.schema.classes.tolist()):
        own = [_shown(table[labels[:, 0] == k, position], column) for position, column in inputs]
        style = {"color": colors[k], "markersize": 4.5, "mec": "white", "mew": 0.4}
        drawn.plot(*own, MARKERS[k % len(MARKERS)], label=literal(level_name(name)), **style)
    drawn.set(xlabel=literal(inputs[0][1].name), ylabel=literal(inputs[1][1].name))
    legend(drawn, ncols=min(count, 5))
    return drawn


def _inputs(model: Model, count: int, caller: str, advice: str = "") -> list[tuple[int, Column]]:
    used = [(position, c) for position, c in enumerate(model.schema.columns) if c.used]
    if len(used) != count:
        wanted = "one input" if count == 1 else "two inputs"
        raise ValueError(f"{caller} needs a model of {wanted}, not {len(used)}. {advice}".strip())
    for _, column in used:
        if column.kind == "text":
            raise ValueError(f"{caller} needs numbers or dates, but {column.name!r} is text.")
    return used


def _rows(model: Model, X: Any, y: Any) -> tuple[Matrix, Matrix]:
    schema = model.schema
    if (X is None) != (y is None):
        raise ValueError("X and y must be given together.")
    if X is None:
        return np.empty((0, len(schema.columns))), np.empty((0, len(schema.targets)))
    shard = to_shard(read_part(X, y, None, schema.classes is not None), schema)
    return shard.table, shard.targets


def _range(column: Column, values: Vector, margin: float = 0.0) -> tuple[float, float]:
    low, high = np.nanquantile([column.low, column.high, *values], [0, 1])
    return low - margin * (high - low), high + margin * (high - low)


def _shown(values: Any, column: Column) -> Any:
    return np.rint(values * 86_400).astype("datetime64[s]") if column.kind == "date" else values
