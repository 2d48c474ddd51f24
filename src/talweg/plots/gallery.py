"""Six figures that show how the methods behave, each from real runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from talweg.learners.options import Options
from talweg.optimize.methods.gradient_descent import GradientDescent, Momentum
from talweg.optimize.minibatch.sgd import SGD
from talweg.optimize.minibatch.terms import SumOfTerms
from talweg.optimize.multivariate import minimize
from talweg.optimize.objective import Indices, Vector
from talweg.optimize.univariate import bracket, golden_section
from talweg.plots.canvas import saving
from talweg.plots.landscapes import plot_line_search, plot_paths, plot_surface
from talweg.plots.runs import plot_history, plot_sweep
from talweg.training.sweep import sweep

START = np.array([1.0, 2.0])
VIEW: dict[str, Any] = {"xlim": (-1.3, 1.3), "ylim": (-1.2, 2.3)}


def valley(w: Vector) -> float:
    return 20 * w[0] ** 2 + w[1] ** 2


def well(w: Vector) -> float:
    return -np.expm1(-5 * w[0] ** 2 - w[1] ** 2)


GRADIENTS = {
    valley: lambda w: w * [40, 2],
    well: lambda w: w * [10, 2] * np.exp(-5 * w[0] ** 2 - w[1] ** 2),
}


def descend(fun: Any, method: Any) -> Any:
    """From (1, 2) until √E < 1e-6."""
    settings: dict[str, Any] = {"max_iter": 1000, "tol": 0, "target": 1e-12, "keep_path": True}
    return minimize(fun, START, GRADIENTS[fun], method=method, **settings)


def learning_rates(figure: Figure) -> None:
    figure.suptitle("Gradient descent on E = 20w₁² + w₂² needs η < 2/λmax = 0.05")
    for ax, rate in zip(figure.subplots(1, 3), (0.01, 0.04, 0.05), strict=True):
        run = descend(valley, GradientDescent(rate))
        plot_paths(valley, {f"η = {rate}": run}, ax, **VIEW)
        ax.legend(loc="lower center", fontsize="small")
        ax.label_outer()


def momentum(figure: Figure) -> None:
    figure.suptitle("Momentum on E = 20w₁² + w₂²: some helps, and too much overshoots")
    pairs = (0.01, 0.5), (0.01, 0.9), (0.04, 0.5), (0.04, 0.9)
    for ax, (rate, mu) in zip(figure.subplots(2, 2).flat, pairs, strict=True):
        run = descend(valley, Momentum(rate, mu))
        plot_paths(valley, {f"η = {rate}, μ = {mu}": run}, ax, xlim=(-1.5, 1.5), ylim=(-1.8, 2.3))
        ax.legend(loc="lower center")
        ax.label_outer()


def line_search(figure: Figure) -> None:
    def along(step: float) -> float:
        return well(START - step * GRADIENTS[well](START))

    found = bracket(along, 0.0, 0.01)
    surface = figure.add_subplot(131, projection="3d", elev=18)
    plot_surface(well, (-1.5, 1.5), (-2.5, 2.5), surface)
    surface.set_box_aspect(None, zoom=0.92)
    surface.set_title("The well, E = 1 − exp(−5w₁² − w₂²)")
    plot_line_search(along, found, figure.add_subplot(132)).set_title("Bracketing, from (1, 2)")
    narrowed = golden_section(along, found, tol=1e-6)
    plot_line_search(along, narrowed, figure.add_subplot(133)).set_title("Golden section")


def steps_and_cost(figure: Figure) -> None:
    figure.suptitle("A search along the line takes fewer steps, but each costs more")
    for row, fun, rate in zip(figure.subplots(2, 3), (valley, well), (0.04, 0.19), strict=True):
        methods = {f"gd, η = {rate}": GradientDescent(rate), "steepest": "steepest", "cg": "cg"}
        runs = {label: descend(fun, method) for label, method in methods.items()}
        plot_paths(fun, runs, row[0], **VIEW).legend(loc="lower center", fontsize="small")
        row[0].set_title(f"The {fun.__name__}", loc="left")
        for ax, by in zip(row[1:], ("steps", "cost"), strict=True):
            plot_history(runs, by, ax).set_ylim(1e-13, 100)


def stochastic(figure: Figure) -> None:
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 2)) * [2, 1]
    noise = rng.normal(size=200)
    # Noise that no line explains puts the minimum at w = 0, so the excess error is known exactly.
    noise -= inputs @ np.linalg.lstsq(inputs, noise)[0]

    def value_and_gradient(w: Vector, rows: Indices) -> tuple[float, Vector]:
        misses = inputs[rows] @ w - noise[rows]
        return np.mean(misses**2 - noise[rows] ** 2) / 2, misses @ inputs[rows] / len(rows)

    error = SumOfTerms(value_and_gradient, len(noise))
    methods = {
        "all rows, η = 0.1": GradientDescent(0.1),
        "4 rows, η = 0.1": SGD(0.1, batch_size=4, schedule="constant"),
        "4 rows, η falling": SGD(0.1, batch_size=4, schedule="exponential"),
    }
    runs = {
        label: minimize(error, START, method=method, max_iter=40, tol=0, keep_path=True)
        for label, method in methods.items()
    }
    figure.suptitle("Mini-batches get near in one pass, and settle only if the rate falls")
    left, right = figure.subplots(1, 2)
    plot_paths(error, runs, left).legend().remove()
    plot_history(runs, "steps", right).set(xlabel="passes over 200 rows", ylabel="E − min E")


def hidden_units(figure: Figure) -> None:
    rng = np.random.default_rng(0)
    x = np.append(np.linspace(0, 1, 15), rng.random(1000))[:, None]
    y = np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.2, len(x))
    options = Options(
        solver="scg", restarts=30, alpha=0.0, max_iter=100, early_stopping=False, random_state=0
    )
    result = sweep(x[:15], y[:15], options, range(1, 11), X_val=x[15:], y_val=y[15:])
    figure.suptitle("30 starts for each size, on 15 samples of a sine with noise of 0.2")
    plot_sweep(result, figure.subplots())


FIGURES = [
    (learning_rates, (10, 3.6)),
    (momentum, (8, 6.5)),
    (line_search, (12, 3.9)),
    (steps_and_cost, (11, 6.8)),
    (stochastic, (10, 4.2)),
    (hidden_units, (7, 4.5)),
]


def write_gallery(
    folder: str | os.PathLike[str], progress: Callable[[float], None] | None = None
) -> list[Path]:
    """Write the figures as PNG files in `folder`, which is made if need be. Returns their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for number, (draw, size) in enumerate(FIGURES, 1):
        paths.append(Path(folder, f"{number}-{draw.__name__.replace('_', '-')}.png"))
        with saving(paths[-1], size) as figure:
            draw(figure)
        if progress is not None:
            progress(number / len(FIGURES))
    return paths
