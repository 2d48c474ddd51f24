"""The gallery's figures. The page prints this code, and each docstring as title and caption."""

# Settings are plain dicts here, as a reader would write them.
# mypy: disable-error-code="arg-type, union-attr"

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import talweg


def valley(w: np.ndarray) -> float:
    return 20 * w[0] ** 2 + w[1] ** 2


def well(w: np.ndarray) -> float:
    return -np.expm1(-5 * w[0] ** 2 - w[1] ** 2)


GRADIENTS = {
    valley: lambda w: w * [40, 2],
    well: lambda w: w * [10, 2] * np.exp(-5 * w[0] ** 2 - w[1] ** 2),
}


def descend(fun: Any, method: Any) -> Any:
    """From (1, 2) until E < 1e-12, or for 1,000 steps."""
    limits = {"max_iter": 1000, "tol": 0, "target": 1e-12}
    return talweg.minimize(fun, [1, 2], GRADIENTS[fun], method=method, keep_path=True, **limits)


def learning_rates(figure: Figure) -> None:
    """Gradient descent needs η < 2/λmax

    The valley E = 20w₁² + w₂² has curvatures of 40 across and 2 along, so the rate must stay below
    2/40 = 0.05. A small rate crawls along the floor. A larger one zigzags, but arrives sooner. At
    the limit w₁ flips between 1 and −1 for ever, and just beyond it every swing is wider than the
    last.
    """
    for ax, rate in zip(figure.subplots(1, 4, sharey=True), (0.01, 0.04, 0.05, 0.051), strict=True):
        run = descend(valley, talweg.GradientDescent(rate))
        talweg.plot_paths(valley, run, ax, xlim=(-2, 2), ylim=(-0.8, 2.4))
        ax.set_title(f"η = {rate}")
        ax.label_outer()


def momentum(figure: Figure) -> None:
    """Some momentum helps, and too much overshoots

    Each step keeps the share μ of the one before. In the same valley, that builds up speed along
    the floor, where plain descent took 719 steps at η = 0.01 and 175 at η = 0.04. With μ = 0.9 the
    path swings past the minimum, and μ alone decides how slowly those swings die down.
    """
    pairs = (0.01, 0.5), (0.04, 0.5), (0.01, 0.9), (0.04, 0.9)
    for ax, (rate, mu) in zip(figure.subplots(1, 4, sharey=True), pairs, strict=True):
        run = descend(valley, talweg.Momentum(rate, mu))
        talweg.plot_paths(valley, run, ax, xlim=(-1.7, 1.7), ylim=(-1.7, 2.3))
        ax.set_title(f"η = {rate}, μ = {mu}")
        ax.label_outer()


def line_search(figure: Figure) -> None:
    """A line search finds the step for itself

    At (1, 2) the well E = 1 − exp(−5w₁² − w₂²) is almost flat, and the best step along the gradient
    is about 900. Bracketing lengthens its steps until the error rises again. Golden section then
    shrinks that bracket by the same factor with every probe. The numbers give the probes' order.
    """

    def along(step: float) -> float:
        start = np.array([1.0, 2.0])
        return well(start - step * GRADIENTS[well](start))

    found = talweg.bracket(along, 0.0, 0.01)
    narrowed = talweg.golden_section(along, found, tol=1e-6)
    surface = figure.add_subplot(131, projection="3d", elev=18)
    talweg.plot_surface(well, (-1.5, 1.5), (-2.5, 2.5), surface).set_title("The well")
    talweg.plot_line_search(along, found, figure.add_subplot(132)).set_title("Bracketing")
    talweg.plot_line_search(along, narrowed, figure.add_subplot(133)).set_title("Golden section")


def steps_and_cost(figure: Figure) -> None:
    """Searching along the line takes fewer steps, but each costs more

    With an exact search, each step of steepest descent is at a right angle to the last, so it
    zigzags down a valley. Conjugate gradients finish a quadratic of two variables in two steps. The
    well is quadratic only near its floor, so there they need a few more. The cost counts a value as
    0.4 of a gradient, as in a network.
    """
    exact = {"steepest": talweg.SteepestDescent("brent"), "cg": talweg.ConjugateGradient("brent")}
    view = {"xlim": (-1.2, 1.2), "ylim": (-0.2, 2.2)}
    for row, fun, rate in zip(figure.subplots(2, 4), (valley, well), (0.04, 0.19), strict=True):
        methods = exact | {f"gd, η = {rate}": talweg.GradientDescent(rate)}
        runs = {label: descend(fun, method) for label, method in methods.items()}
        for k, label in enumerate(exact):
            talweg.plot_paths(fun, {label: runs[label]}, row[k], color=f"C{k}", **view)
        for ax, by in zip(row[2:], ("steps", "cost"), strict=True):
            talweg.plot_history(runs, by, ax).set_ylim(1e-13, 100)
        row[0].set_title(f"The {fun.__name__}", loc="left")


def stochastic(figure: Figure) -> None:
    """Mini-batches get near at once, and settle only if the rate falls

    A line is fitted to 200 noisy rows, in six passes. Each dot is one update, and those of the last
    pass are black. A full batch walks smoothly, but reads all rows for every step. Batches of four
    stumble to the minimum within one pass. At a constant rate they then keep wandering around it,
    while a falling rate lets them come to rest.
    """
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)) * [2, 1], rng.normal(0, 2, 200)
    y -= X @ np.linalg.lstsq(X, y)[0]  # This puts the minimum at w = 0.

    def value_and_gradient(w: Any, rows: Any) -> Any:
        misses = X[rows] @ w - y[rows]
        return np.mean(misses**2) / 2, misses @ X[rows] / len(rows)

    error, (*panels, last) = talweg.SumOfTerms(value_and_gradient, 200), figure.subplots(1, 4)
    view = {"xlim": (-1.4, 1.4), "ylim": (-0.8, 2.2), "alpha": 0.5}
    for k, (size, schedule) in enumerate([(200, "constant"), (4, "constant"), (4, "exponential")]):
        method = talweg.SGD(0.1, batch_size=size, schedule=schedule, steps_per_iteration=1)
        limits = {"max_iter": 6 * 200 // size, "tol": 0}
        run = talweg.minimize(error, [1, 2], method=method, keep_path=True, **limits)
        ax, path = talweg.plot_paths(error, run, panels[k], c=f"C{k}", **view), run.history.path
        ax.plot(*np.transpose(path[-200 // size :]), "k.", markersize=4)
        ax.set_title(
            f"{run.nit} updates of {size} rows\nat a {'falling' if k == 2 else 'constant'} rate"
        )
        ax.get_legend().remove()
        excess = [np.mean((X @ w) ** 2) / 2 for w in path]
        last.semilogy(np.linspace(0, 6, len(path)), excess, f"C{k}", linewidth=1)
    last.set(xlabel="passes over the rows", ylabel="E − min E")


def hidden_units(figure: Figure) -> None:
    """Too few hidden units miss the curve, and too many fit the noise

    Networks are trained with no weight decay and no early stopping on 30 noisy samples of a sine,
    which is dashed. Below, each size gets 30 random starts. The training error keeps falling with
    the size, while the error on new rows rises again, and depends more and more on the start. The
    worst starts lie above the frame.
    """
    rng = np.random.default_rng(0)
    x = np.append(np.linspace(0, 1, 30), rng.random(500))[:, None]
    y = np.sin(3 * np.pi * x[:, 0]) + rng.normal(0, 0.25, len(x))
    settings = {"solver": "lm", "alpha": 0, "max_iter": 200, "early_stopping": False}
    model = talweg.MLPRegressor(random_state=0, **settings)
    panels, grid = figure.subplot_mosaic("abc;ddd"), np.linspace(0, 1, 100)
    for name, size in zip("abc", (1, 3, 12), strict=True):
        model.set_params(hidden_layer_sizes=size).fit(x[:30], y[:30])
        ax = talweg.plot_fit(model, x[:30], y[:30], panels[name])
        ax.plot(grid, np.sin(3 * np.pi * grid), "--", color="0.5")
        ax.set(title=f"hidden units: {size}", xlabel="x", ylim=(-2, 2))
    sweep = talweg.sweep(model, x[:30], y[:30], range(1, 13), 30, X_val=x[30:], y_val=y[30:])
    sweep.plot(panels["d"]).set(yscale="linear", ylim=(0, 0.8))


def growing(figure: Figure) -> None:
    """A network can grow a unit at a time

    On the left, every size starts afresh. On the right, each goes on from the weights of the one
    before, with a new unit that has no say at first. That takes fewer iterations, and a larger
    network starts out as good as the smaller one ended. But a poor start is inherited too.
    """
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    y = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])
    model = talweg.MLPRegressor(solver="lm", max_iter=100, random_state=0)
    for ax, grow in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        sweep = talweg.sweep(model, X, y, range(1, 13), restarts=8, grow=grow)
        sweep.plot(ax).set_title(f"grow={grow}: {sweep.iterations.sum():,.0f} iterations")


def fitted_models(figure: Figure) -> None:
    """A fitted curve with its interval, and a decision boundary

    The noise on the left grows with x, and the interval that is meant to hold 90% of new points
    grows with it. On the right, the line is where both classes are equally likely, and the shading
    pales where the model is unsure.
    """
    rng, (left, right) = np.random.default_rng(0), figure.subplots(1, 2)
    x = rng.uniform(0, 10, (400, 1))
    y = np.sin(x[:, 0]) + rng.normal(0, 0.05 + 0.05 * x[:, 0])
    talweg.plot_fit(talweg.MLPRegressor(random_state=0).fit(x, y), x, y, left).set_xlabel("x")
    X, labels = make_moons(400, noise=0.25, random_state=0)
    classifier = talweg.MLPClassifier(effort="quick", random_state=0).fit(X, labels)
    talweg.plot_decision_boundary(classifier, X, labels, right)
