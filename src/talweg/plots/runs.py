"""Plots of errors: along runs, and over sizes of network."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from talweg.optimize.history import History
from talweg.optimize.method import check_choice
from talweg.plots.canvas import axes, literal

if TYPE_CHECKING:
    from talweg.training.compare import Contender
    from talweg.training.sweep import Sweep

VALUE_COST = 0.4  # of a value with its gradient: 2 operations a weight against 5
MEASURES = {"steps": "steps", "cost": "cost, in gradients", "seconds": "seconds"}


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
    drawn.legend(fontsize="small")
    return drawn


def plot_comparison(
    results: Mapping[str, "Contender"], by: str = "seconds", ax: Axes | None = None
) -> Axes:
    """Draw each solver's training loss from `compare`, with its held-out error in the legend."""
    ranked = sorted(results.items(), key=lambda item: item[1].error or min(item[1].history.value))
    histories = {
        name if error is None else f"{name}: {error:.3g}": replace(history, validation=[])
        for name, (history, error, _) in ranked
    }
    drawn = plot_history(histories, by, ax)
    drawn.set_xscale("log", nonpositive="mask")
    drawn.set_ylabel("training loss")
    if by == "cost" and "lm" in results:
        drawn.set_xlabel(f"{MEASURES[by]} (lm's matrices are not counted)")
    title = None if ranked[0][1].error is None else "held-out error"
    drawn.legend(title=title, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return drawn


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
    drawn.set_xticks(places, ["×".join(map(str, size)) or "0" for size in sweep.sizes])
    name = "RMSE" if sweep.model.schema.classes is None else "log-loss"
    drawn.set(xlabel="hidden units", ylabel=f"{'held-out' if held_out else 'training'} {name}")
    drawn.legend(fontsize="small")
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
