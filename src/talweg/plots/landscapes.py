"""Plots of a function, and of where a method went on it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from talweg.optimize.objective import Matrix, Objective
from talweg.plots.canvas import axes, legend, literal

Range = tuple[float, float]
GRID = 81
MOST_OBLONG = 4  # the ratio of the axes' ranges up to which they get one scale


def plot_paths(
    fun: Any,
    runs: Any,
    ax: Axes | None = None,
    *,
    xlim: Range | None = None,
    ylim: Range | None = None,
    **style: Any,
) -> Axes:
    """Draw paths over the contours of a function of two variables.

    `runs` is a result of `minimize(..., keep_path=True)`, or a dict of them by their labels. Both
    axes get one scale, so that angles are true, unless their ranges differ widely. `style` is for
    the paths' lines, such as their `color`.
    """
    labelled = runs if isinstance(runs, Mapping) and "history" not in runs else {"": runs}
    paths = [np.array(run.history.path) for run in labelled.values()]
    if not paths or any(path.shape[1:] != (2,) for path in paths):
        raise ValueError("plot_paths needs runs in two variables, made with keep_path=True.")
    # Leaving out the points above the start keeps a diverging run from setting the scale.
    values = [np.array(run.history.value) for run in labelled.values()]
    seen = np.vstack([path[value <= value[0]] for path, value in zip(paths, values, strict=True)])
    span = np.ptp(seen, axis=0)
    margin = 0.2 * np.where(span > 0, span, span.max() or 1)
    around = np.transpose([seen.min(axis=0) - margin, seen.max(axis=0) + margin]).tolist()
    x, y, z = _sample(fun, xlim or around[0], ylim or around[1])
    drawn = axes(ax)
    levels = np.unique(np.quantile(z.compressed(), np.linspace(0.04, 0.97, 14) ** 1.6))
    drawn.contour(x, y, z, levels, colors="0.78", linewidths=0.8, linestyles="solid")
    for (label, run), path in zip(labelled.items(), paths, strict=True):
        ending = "diverged" if run.reason == "diverged" else "not converged"
        outcome = f"{run.nit:,} step{'s' * (run.nit != 1)}" + ("" if run.success else f", {ending}")
        name = f"{literal(label)}: {outcome}" if label != "" else outcome
        drawn.plot(*path.T, "o-", label=name)[0].set(
            **{"markersize": 2.5, "linewidth": 0.9} | style
        )
        drawn.plot(*path[0], "ko", markersize=5)
    drawn.set(xlim=x[0, [0, -1]], ylim=y[[0, -1], 0], xlabel="w₁", ylabel="w₂")
    if 1 / MOST_OBLONG <= np.ptp(x) / np.ptp(y) <= MOST_OBLONG:
        drawn.set_aspect("equal")
    legend(drawn, ncols=1 + (len(paths) > 3))
    return drawn


def plot_surface(fun: Any, xlim: Range, ylim: Range, ax: Axes | None = None) -> Axes:
    """Draw a function of two variables, or a fitted regressor with two inputs, on 3-D axes."""
    if ax is not None and ax.name != "3d":
        raise ValueError("plot_surface needs axes made with projection='3d'.")
    surface, drawn = _sample(fun, xlim, ylim), axes(ax, "3d")
    drawn.plot_surface(*surface, cmap="viridis", linewidth=0, antialiased=False)
    names = ["w₁", "w₂", "E"]
    if hasattr(fun, "predict"):
        names = [*getattr(fun, "feature_names_in_", ["x₁", "x₂"]), "prediction"]
    drawn.set(**dict(zip(("xlabel", "ylabel", "zlabel"), map(literal, names), strict=True)))
    drawn.locator_params(nbins=4)
    drawn.set_box_aspect(None, zoom=0.9)  # Layout engines leave no room for the third label.
    return drawn


def plot_line_search(f: Callable[[float], float], search: Any, ax: Axes | None = None) -> Axes:
    """Draw a function of one number, with the numbered probes of a search.

    `search` is a result of `bracket`, `golden_section` or `brent`. The bracket that it found, or
    began with, is shaded.
    """
    probes, values = np.array(search.history.path), np.array(search.history.value)
    a, b, c = search if isinstance(search, tuple) else probes[:3]
    span, drawn = np.ptp(probes), axes(ax)
    grid = np.union1d(np.linspace(probes.min(), probes.max(), 300), probes)
    drawn.axvspan(a, c, color="C0", alpha=0.1, linewidth=0, label="bracket")
    drawn.plot(grid, [f(x) for x in grid.tolist()], color="0.4", linewidth=1.2)
    drawn.plot(probes, values, "o", color="C1", markersize=4, label=f"{len(probes)} probes")
    best = search.x if hasattr(search, "x") else b
    drawn.plot(best, f(best), "*", color="C3", markersize=12, label=f"best: {best:.6g}")
    heights = np.ma.masked_invalid(values)
    places = np.transpose([probes / span, heights.filled(np.nan) / (heights.ptp() or 1)])
    numbered: list[int] = []
    for i in range(len(probes)):
        if not (np.abs(places[numbered] - places[i]).max(axis=1, initial=0) < 0.05).any():
            numbered.append(i)
            where = probes[i], values[i]
            drawn.annotate(str(i + 1), where, (4, 5), textcoords="offset points", fontsize="small")
    drawn.margins(y=0.1)
    drawn.set(xlabel="η", ylabel="E")
    legend(drawn, ncols=3, columnspacing=1, handletextpad=0.3)
    return drawn


def _sample(fun: Any, xlim: Any, ylim: Any) -> tuple[Matrix, Matrix, Any]:
    x, y = np.meshgrid(np.linspace(xlim[0], xlim[1], GRID), np.linspace(ylim[0], ylim[1], GRID))
    points = np.column_stack([x.ravel(), y.ravel()])
    if hasattr(fun, "predict"):
        values = fun.predict(points)
    else:
        with np.errstate(all="ignore"):
            results = map(fun.value if isinstance(fun, Objective) else fun, points)
            values = [result[0] if isinstance(result, tuple) else result for result in results]
    if np.size(values) != x.size:
        raise ValueError("The function or model must give one number at each point.")
    return x, y, np.ma.masked_invalid(np.reshape(values, x.shape).astype(float))
