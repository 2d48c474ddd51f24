"""Every solver at its defaults, on networks and on test functions.

On a table, each solver trains the same tanh network from the same weights. A cell has the error on
5,000 new rows and the seconds, as medians over the seeds; * marks runs that were cut off at 2 s.
On a function, a cell has the calls that brought the value below 1e-10; – is never in 20,000 steps.
"""

import time
from statistics import median

import numpy as np

import talweg
from benchmarks.timing import print_table, timed
from talweg.optimize.methods.registry import METHODS
from talweg.training.fitting import Options, fit
from tests.optimize.problems import LARGER, PROBLEMS

TEST_ROWS = 5000
CUTOFF = 2.0  # seconds
TARGET = 1e-10
FUNCTIONS = ["rosenbrock", "powell", "wood", "rosenbrock 30", "quadratic 100, κ = 1e4"]


def friedman(X):
    """Friedman's first function (1991), of inputs in [0, 1]."""
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def arm(X):
    """How far a flat arm of equal links reaches, with each joint within a right angle."""
    return np.abs(np.exp(1j * np.pi * np.cumsum(X - 0.5, axis=1)).sum(axis=1))


# rows, columns, target, noise, classes, hidden layers, seeds
TABLES = {
    "smooth": (400, 5, friedman, 0.0, None, (20,), 3),
    "noisy": (400, 10, friedman, 3.0, None, (20,), 3),
    "many rows": (40_000, 8, arm, 0.05, None, (48, 48), 1),
    "classes": (4000, 6, arm, 0.05, 4, (32,), 1),
}


def trial(solver, seed, rows, columns, target, noise, classes, hidden):
    """The RMSE against the noise-free target, or the share of wrong classes; and the seconds."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows + TEST_ROWS, columns))
    truth = target(X)
    y = truth + rng.normal(0, noise, len(X))
    if classes:
        edges = np.quantile(truth, np.arange(1, classes) / classes)
        truth, y = np.digitize(truth, edges), np.digitize(y, edges)
    task = "classification" if classes else "regression"
    options = Options(task, hidden, "tanh", solver, random_state=seed)
    deadline = time.perf_counter() + CUTOFF

    def watch(share_done):
        if time.perf_counter() > deadline:
            raise StopIteration

    seconds, result = timed(lambda: fit(X[:rows], y[:rows], options, watch=watch))
    predicted, truth = result.model.predict(X[rows:]), truth[rows:]
    if classes:
        return np.mean(predicted.argmax(axis=1) != truth), seconds
    return np.sqrt(np.mean((predicted[:, 0] - truth) ** 2)), seconds


def on_tables(solver):
    trial(solver, 0, 100, 5, friedman, 3.0, None, (2,))  # compiles
    for *table, seeds in TABLES.values():
        errors, times = zip(*(trial(solver, seed, *table) for seed in range(seeds)), strict=True)
        yield f"{median(errors):#.3g} in {median(times):.2g} s" + "*" * (max(times) > CUTOFF)


def on_function(solver, problem):
    limits = {"max_iter": 20_000, "tol": 0}
    if solver == "lm":  # its value is half the sum of squares
        result = talweg.least_squares(
            problem.residuals, problem.start, problem.jacobian, target=TARGET / 2, **limits
        )
    else:
        result = talweg.minimize(
            problem.value, problem.start, problem.gradient, method=solver, target=TARGET, **limits
        )
    return f"{result.nfev:,}" if result.reason == "target" else "–"


def run(data):
    print_table(["solver", *TABLES], ([f"`{name}`", *on_tables(name)] for name in METHODS))
    problems = [(PROBLEMS | LARGER)[name] for name in FUNCTIONS]
    full_batch = [name for name, method in METHODS.items() if not method.stochastic]
    print_table(
        ["method", *FUNCTIONS],
        ([f"`{name}`", *(on_function(name, p) for p in problems)] for name in full_batch),
    )
