"""Plots of errors: along runs, and over sizes of network."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from talweg.model.summary import FIGURE_NAMES
from talweg.optimize.history import History
from talweg.optimize.method import check_choice
from talweg.plots.canvas import axes, legend, literal

if TYPE_CHECKING:
    from talweg.training.compare import Contender
    from talweg.training.sweep import Sweep

VALUE_COST = 0.4  # A value alone takes 2 operations a weight, and 5 with its gradient.
MEASURES = {"steps": "steps", "cost": "cost, in gradients", "seconds": "seconds"}
MOST_LINES = 5  # More lines cannot be told apart where they cross.
FAMILIES = {
    "Gradient steps, and a step for each weight": (
        "gd",
        "momentum",
        "steepest",
        "rprop",
        "quickprop",
    ),
    "Steps that use curvature": ("cg", "scg", "bfgs", "lbfgs", "lm"),
    "Mini-batches, where a step is an epoch": ("sgd", "rmsprop", "adam", "soap"),
}


def plot_history(runs: Any, by: str = "steps", ax: Axes | None = None) -> Axes:
    """Draw the error against "steps", "cost" or "seconds". Validation error is dotted.

    `runs` is a result of `minimize` or `least_squares`, a fitted estimator or a history, or a dict
    of them by their labels. In the cost, a value alone counts as 0.4 of a gradient.
    """
    labelled = runs if isinstance(runs, Mapping) and "history" not in runs else {"training": runs}
    histories = {
        label: getattr(run, "history_", getattr(run, "history", run))
        for label, run in labelled.items()
    }
    spent = {label: _spent(history, by) for label, history in histories.items()}
    drawn = axes(ax)
    for position, (label, history) in enumerate(histories.items()):
        style = "--" if position >= 10 else "-"  # the colours start again
        (line,) = drawn.plot(spent[label], history.value, style, label=literal(label))
        if history.validation:
            name = "validation" if len(histories) == 1 else None
            drawn.plot(spent[label], history.validation, ":", color=line.get_color(), label=name)
    # A run that lands on zero exactly then leaves through the bottom of the plot.
    if all(min(history.value) >= 0 < history.value[0] for history in histories.values()):
        drawn.set_yscale("log")
    drawn.set(xlabel=MEASURES[by], ylabel="error")
    legend(drawn, ncols=3, columnspacing=1, handlelength=1.5)
    return drawn


def plot_comparison(
    results: Mapping[str, "Contender"],
    by: str = "seconds",
    ax: Axes | None = None,
    *,
    highlight: Collection[str] | None = None,
) -> Axes:
    """Draw each solver's lowest training loss so far, with its held-out error in the legend.

    Those not in `highlight` are pale. Of over five, by default each family's best stands out.
    """
    ranked = sorted(
        results, key=lambda name: results[name].error or min(results[name].history.value)
    )
    if highlight is None:
        leaders = [min(names, key=ranked.index) for names in families(ranked).values()]
        highlight = ranked if len(ranked) <= MOST_LINES else leaders
    for name in highlight:
        check_choice("highlight", name, results)
    drawn, pale = axes(ax), [name for name in ranked if name not in highlight]
    for name in [name for name in ranked if name in highlight] + pale:
        history, error = results[name].history, results[name].error
        style: dict[str, Any] = {
            "label": literal(name if error is None else f"{name}: {error:.3g}")
        }
        if name in pale:
            label = f"{len(pale)} more" if name == pale[0] else None
            style = {"color": "0.85", "linewidth": 1, "zorder": 1, "label": label}
        drawn.plot(_spent(history, by), np.fmin.accumulate(history.value), **style)
    drawn.set_xscale("log", nonpositive="mask")
    drawn.set(yscale="log", xlabel=MEASURES[by], ylabel="lowest training loss")
    if by == "cost" and "lm" in results:
        drawn.set_xlabel(f"{MEASURES[by]} (without lm's matrices)")
    title = None if results[ranked[0]].error is None else "held-out error"
    legend(drawn, beside=True, title=title)
    return drawn


def draw_comparison(results: Mapping[str, "Contender"], figure: Figure) -> None:
    """Fill a figure with a column for each measure and, for many solvers, a row for each family."""
    groups = families(results) if len(results) > MOST_LINES else {"": list(results)}
    figure.set_size_inches(13, 1.5 + 2.5 * len(groups))
    grid = figure.subplots(len(groups), len(MEASURES), sharex="col", sharey=True, squeeze=False)
    for row, (title, names) in zip(grid, groups.items(), strict=True):
        row[0].set_title(title, loc="left")
        for ax, by in zip(row, MEASURES, strict=True):
            plot_comparison(results, by, ax, highlight=names).label_outer()
            if ax is not row[-1]:
                ax.get_legend().remove()


def families(solvers: Iterable[str]) -> dict[str, list[str]]:
    """The solvers by the titles of their families."""
    titles = {name: title for title, names in FAMILIES.items() for name in names}
    groups: dict[str, list[str]] = {title: [] for title in [*FAMILIES, "Others"]}
    for name in solvers:
        groups[titles.get(name, "Others")].append(name)
    return {title: names for title, names in groups.items() if names}


def plot_sweep(sweep: "Sweep", ax: Axes | None = None) -> Axes:
    """Draw the error of every start against the size of its network."""
    held_out = sweep.held_out_errors is not None
    errors = sweep.training_errors if sweep.held_out_errors is None else sweep.held_out_errors
    places, drawn = np.arange(len(errors)), axes(ax)
    # Side by side, since many starts end in the same minimum.
    offsets = np.linspace(-0.25, 0.25, errors.shape[1] + 2)[1:-1]
    starts = (places[:, None] + offsets).ravel(), errors.ravel()
    drawn.plot(*starts, "+", color="C0", markersize=5, alpha=0.7, label="each start")
    drawn.plot(places, np.median(errors, axis=1), color="C1", label="median")
    if held_out:
        best = sweep.training_errors.min(axis=1)
        drawn.plot(places, best, ":", color="0.4", label="lowest on training rows")
    if 0 < 10 * errors.min() < errors.max():
        drawn.set_yscale("log")
    # Large networks can fit the training rows exactly, which would squeeze all else together.
    if drawn.get_yscale() == "log" and drawn.get_ylim()[0] < errors.min() / 10:
        drawn.set_ylim(errors.min() / 10, errors.max() * 1.5)
    drawn.set_xticks(places, ["×".join(map(str, size)) or "0" for size in sweep.sizes])
    name = FIGURE_NAMES[sweep.model.loss.error_name]
    drawn.set(xlabel="hidden units", ylabel=f"{'held-out' if held_out else 'training'} {name}")
    legend(drawn, ncols=3)
    return drawn


def _spent(history: History, by: str) -> Any:
    check_choice("by", by, MEASURES)
    if not isinstance(history, History):
        raise TypeError(f"A {type(history).__name__} has no history: pass a result or a fit.")
    if by == "steps":
        return np.arange(len(history.value))
    if not history.seconds:
        raise ValueError(f"This history has no record of {by}, as with a model loaded from a file.")
    if by == "seconds":
        return history.seconds
    return VALUE_COST * np.array(history.n_values) + (1 - VALUE_COST) * np.array(
        history.n_gradients
    )
