"""The page's charts: each draws a part of the findings, and `svg` turns it into markup."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLORS = ["#1f66ad", "#d9730d", "#2a9d6f", "#b4478f", "#7a6a53", "#56b4e9"]
GUIDE: dict[str, Any] = {"color": "#667085", "linewidth": 0.8, "linestyle": "--"}
DOTS: dict[str, Any] = {"markersize": 4, "markeredgewidth": 0, "alpha": 0.5, "rasterized": True}
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser then has the glyphs of every script
    "svg.hashsalt": "talweg",  # the same findings give the same bytes
    "text.parse_math": False,
    "font.size": 9,
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2b3",
    "axes.formatter.limits": (-3, 5),
    "xtick.color": "#475467",
    "ytick.color": "#475467",
    "legend.frameon": False,
    "figure.subplot.left": 0.2,  # fixed margins: a layout engine doubles the time
    "figure.subplot.right": 0.96,
    "figure.subplot.bottom": 0.16,
    "figure.subplot.top": 0.93,
}


def svg(chart: Callable[..., None], *data: Any, size: tuple[float, float] = (3.7, 3.0)) -> Markup:
    """What `chart(ax, *data)` draws, as an element. Matplotlib escapes the text in it."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure, text = Figure(size), io.StringIO()
        ax = figure.subplots()
        ax.locator_params(nbins=5)
        chart(ax, *data)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", dpi=200, metadata=blank)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])


def agreement(ax: Axes, points: dict[str, Any]) -> None:
    both = np.array([points["actual"], points["predicted"]], float)
    ax.plot(*both, "o", **DOTS)
    ax.plot(*[[both.min(), both.max()]] * 2, **GUIDE)
    _log_if_wide(ax, "xy", both, 300)
    ax.set(xlabel="actual", ylabel="predicted")


def residuals(ax: Axes, points: dict[str, Any]) -> None:
    actual, predicted = both = np.array([points["actual"], points["predicted"]], float)
    ax.plot(predicted, actual - predicted, "o", **DOTS)
    ax.axhline(0, **GUIDE)
    _log_if_wide(ax, "x", both, 300)
    ax.set(xlabel="predicted", ylabel="actual − predicted")


def histogram(ax: Axes, residuals: dict[str, Any]) -> None:
    ax.stairs(residuals["counts"], residuals["edges"], fill=True, alpha=0.8)
    ax.axvline(0, **GUIDE)
    ax.locator_params("y", integer=True)
    ax.set(xlabel="actual − predicted", ylabel="rows")


def calibration(ax: Axes, bins: list[dict[str, Any]]) -> None:
    stated, observed, rows = np.array([[b["stated"], b["observed"], b["rows"]] for b in bins]).T
    # Wilson's interval at two standard errors, which holds for few rows too.
    center = (rows * observed + 2) / (rows + 4)
    reach = 2 * np.sqrt(rows * observed * (1 - observed) + 1) / (rows + 4)
    ax.vlines(stated, center - reach, center + reach, alpha=0.35)
    ax.plot(stated, observed, "o")
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlabel="predicted probability", ylabel="share that came true")


def response(ax: Axes, curve: dict[str, Any], all_curves: list[dict[str, Any]]) -> None:
    """All responses of an output get one scale, so that a weak one looks flat."""
    x, y = curve["x"], np.array(curve["y"], float).T
    every = [value for other in all_curves for line in other["y"] for value in line]
    every += [value for other in all_curves for value in other["at_gap"]]
    for color, value in zip(COLORS, curve["at_gap"], strict=False):
        (ax.axvline if curve["kind"] == "text" else ax.axhline)(value, color=color, linestyle=":")
    if curve["kind"] == "text":
        ax.plot(y, range(len(x)), "o")
        ax.set_yticks(range(len(x)), [_shortened(level) for level in x])
        ax.set_ylim(max(len(x), 1) - 0.5, -0.5)
        ax.grid(axis="y", color="#eaecf0")
        ax.update_datalim([(value, 0) for value in every])
        ax.set_position((0.42, 0.16, 0.54, 0.77))
        ax.locator_params("x", nbins=3)
        return
    if curve["kind"] == "date":
        x = dates.date2num(np.array(x, "datetime64[s]"))
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    ax.plot(x, y, marker="o" if len(x) < 15 else None, markersize=4)
    ax.update_datalim([(0, value) for value in every], updatex=False)


def learning(ax: Axes, history: dict[str, Any]) -> None:
    training, validation = (np.array(history[key], float) for key in ("value", "validation"))
    ax.plot(training, label="training", marker="o" if len(training) < 3 else None)
    if np.isfinite(validation).any():
        ax.plot(validation, label="validation")
        ax.plot(np.nanargmin(validation), np.nanmin(validation), "o", color=COLORS[1])
    _log_if_wide(ax, "y", np.append(training, validation), 10)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="iteration", ylabel="loss")
    ax.legend(loc="upper right")


def spread(ax: Axes, scores: list[float | None]) -> None:
    values = np.array(scores, float)
    ax.plot(np.arange(len(values)) + 1, values, "o", clip_on=False)
    if not _log_if_wide(ax, "y", values, 30):
        ax.update_datalim([(1, 0)])
    ax.locator_params("x", integer=True)
    ax.set(xlabel="restart or fold", ylabel="loss")


def _log_if_wide(ax: Axes, names: str, values: Any, ratio: float) -> bool:
    values = values[np.isfinite(values)]
    if not (values.size and 0 < ratio * values.min() < values.max()):
        return False
    for name in names:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        steps = (1, 2, 5) if values.max() < 100 * values.min() else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(ticker.NullLocator())
    return True


def _shortened(label: str) -> str:
    """To the margin's width. Characters from U+2E80 on are mostly twice as wide."""
    room = 8 if any(character >= "\u2e80" for character in label) else 15
    label = "".join(character if character.isprintable() else " " for character in label)
    return label if len(label) <= room else label[: room // 2] + "…" + label[1 - room // 2 :]
