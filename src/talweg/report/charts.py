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
    ends = np.concatenate([stated, center - reach, center + reach])
    ax.plot(*[[ends.min(), ends.max()]] * 2, **GUIDE)
    # For a rare class most bins lie near zero, and a square root spreads them out.
    if np.median(stated) < 0.1:
        top = min(1.05 * ends.max(), 1.02)
        ticks = [float(f"{tick:.1g}") for tick in top * np.array([0, 0.03, 0.15, 0.4, 0.8])]
        for name in "xy":
            getattr(ax, f"set_{name}scale")("function", functions=(_root, lambda x: x * np.abs(x)))
            getattr(ax, f"set_{name}ticks")(ticks, [f"{tick:g}" for tick in ticks])
        ax.set(xlim=(-top / 1000, top), ylim=(-top / 1000, top))
    ax.set(xlabel="predicted probability", ylabel="share that came true")


def roc(ax: Axes, rankings: list[dict[str, Any]]) -> None:
    for ranking in rankings:
        ax.plot(
            [0, *ranking["false_alarms"]], [0, *ranking["recall"]], label=f"{ranking['auc']:.3f}"
        )
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlabel="false alarms, as a share of the other rows", ylabel="recall")
    ax.legend(title="AUC", loc="lower right", handlelength=1, labelspacing=0.2)


def precision_recall(ax: Axes, rankings: list[dict[str, Any]]) -> None:
    for ranking in rankings:
        recall, precision = ranking["recall"], ranking["precision"]
        (line,) = ax.step([0, *recall], [precision[0], *precision], where="pre")
        ax.axhline(ranking["share"], **GUIDE).set_color(line.get_color())
    ax.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05))


def curve_fit(ax: Axes, detail: dict[str, Any], example: dict[str, Any]) -> None:
    """All examples get one scale, so that their errors compare."""
    places = _along(ax, detail)
    ax.plot(places, np.array(example["actual"], float), "o", color="0.25", ms=3, label="actual")
    ax.plot(places, example["predicted"], label="predicted")
    every = [other[key] for other in detail["examples"] for key in ("actual", "predicted")]
    ax.update_datalim([(0, y) for y in np.array(every, float).ravel()], updatex=False)
    ax.legend()


def errors_along(
    ax: Axes, detail: dict[str, Any], ours: Any, linear: Any, key: str, name: str
) -> None:
    places = _along(ax, detail)
    for label, errors in {"this model": ours, "linear model": linear}.items():
        if errors:
            values = [errors["targets"][target][key] for target in detail["curves"]]
            ax.plot(places, np.array(values, float), label=label)
    ax.set(ylabel=name, ylim=(0, None))
    ax.legend()


def curve_response(ax: Axes, detail: dict[str, Any], curve: dict[str, Any]) -> None:
    """The mean curve for a few values of an input, on the scale of the other inputs' charts."""
    places, x, y = _along(ax, detail), curve["x"], np.array(curve["y"], float)
    is_text = curve["kind"] == "text"
    shown = np.unique(
        np.linspace(0, len(x) - 1, min(len(x), 6 if is_text else 4)).round().astype(int)
    )
    colors = (
        COLORS if is_text else matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(shown)))
    )
    lines = [ax.plot(places, y[:, k], color=c)[0] for k, c in zip(shown, colors, strict=False)]
    style = {"text": "{}", "date": "{:.10}"}.get(curve["kind"], "{:.4g}")
    labels = [_shortened(style.format(x[k])) for k in shown]
    if curve["at_gap"]:
        lines += ax.plot(places, curve["at_gap"], ":", color="0.25")
        labels.append("missing")
    every = np.concatenate([np.ravel(other["y"]) for other in detail["responses"]]).astype(float)
    if every.size:
        ax.update_datalim([(0, np.nanmin(every)), (0, np.nanmax(every))], updatex=False)
    ax.legend(lines, labels, handlelength=1, labelspacing=0.2)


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
    ax.plot(training, label="training")
    if np.isfinite(validation).any():
        ax.plot(validation, label="validation")
        ax.plot(np.nanargmin(validation), np.nanmin(validation), "o", color=COLORS[1])
    _log_if_wide(ax, "y", np.append(training, validation), 10)
    ax.locator_params("x", integer=True)
    ax.set(xlabel="iteration", ylabel="loss")
    ax.legend(loc="upper right")


def score_range(ax: Axes, scores: list[float | None]) -> None:
    values = np.array(scores, float)
    ax.plot(np.arange(len(values)) + 1, values, "o", clip_on=False)
    if not _log_if_wide(ax, "y", values, 30):
        ax.update_datalim([(1, 0)])
    ax.locator_params("x", integer=True)
    ax.set(xlabel="restart or fold", ylabel="loss")


def _along(ax: Axes, detail: dict[str, Any]) -> Any:
    """Label the axis of a curve of targets, and return their places on it."""
    places, name = np.array(detail["axis"]["places"]), detail["axis"]["name"]
    if name is None:
        ticks = np.linspace(0, len(places) - 1, 3).astype(int)
        ax.set_xticks(ticks, [_shortened(detail["curves"][k]) for k in ticks])
    elif (
        np.ptp(places) > 10 * len(places) * np.diff(places)[0]
    ):  # The places are spaced by factors.
        _log_if_wide(ax, "x", places, 30)
    ax.set_xlabel(_shortened(name or ""))
    return places


def _root(x: Any) -> Any:
    return np.sign(x) * np.sqrt(np.abs(x))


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
