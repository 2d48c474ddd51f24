"""30 starts of each size from 1 to 10 tanh units on 100 noisy rows of a sine.

Against the same loop over scikit-learn's L-BFGS at its defaults, on standardized rows. Neither
holds rows out. The error is the training RMSE, as the mean over the sizes.

Then `grow=True` over fresh starts, for 5 starts of each size from 1 to 15, as geometric means over
five splits of two thirds to one third. Errors are RMSE: of the median start of the largest size on
its training rows, and of the chosen network on the third that the sweep never saw.
"""

import warnings

import numpy as np
import polars as pl
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.timing import best_time, geometric_mean, print_table, timed

SIZES, STARTS = range(1, 11), 30
TABLES = "yacht", "energy", "concrete", "airfoil", "wine"


def tables(data):
    X = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    y = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])
    yield "a smooth function", X, y
    yield "with noise of 0.2", X, y + np.random.default_rng(1).normal(0, 0.2, len(y))
    for name in TABLES if data else ():
        values = pl.read_csv(data / f"{name}.csv", infer_schema_length=None).to_numpy()
        yield name, values[:, :-1], values[:, -1]


def growth_ratios(X, y, solver):
    def figures(seed, grow):
        test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 3])
        model = talweg.MLPRegressor(solver=solver, random_state=seed)
        result = talweg.sweep(model, X[train], y[train], range(1, 16), restarts=5, grow=grow)
        error = np.mean((result.best_estimator.predict(X[test]) - y[test]) ** 2) ** 0.5
        return np.array([result.iterations.sum(), np.median(result.training_errors[-1]), error])

    ratios = [figures(seed, True) / figures(seed, False) for seed in range(5)]
    return [geometric_mean(column) for column in np.transpose(ratios)]


def run(data):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    x = rng.random(100)
    X, y = (
        (v - v.mean()) / v.std()
        for v in (x[:, None], np.sin(2 * np.pi * x) + rng.normal(0, 0.1, 100))
    )

    def theirs(size, seed):
        model = MLPRegressor(hidden_layer_sizes=size, activation="tanh", solver="lbfgs")
        model.set_params(random_state=seed).fit(X, y)
        return np.sqrt(np.mean((model.predict(X) - y) ** 2))

    def ours(**settings):
        model = talweg.MLPRegressor(solver="lm", early_stopping=False, random_state=0, **settings)
        return talweg.sweep(model, X, y, hidden=SIZES, restarts=STARTS).training_errors

    with threadpool_limits(1, user_api="blas"):
        peer, errors = timed(lambda: [[theirs(n, seed) for seed in range(STARTS)] for n in SIZES])
    results = [("scikit-learn", peer, errors)]
    for name, settings in {"Talweg": {}, "Talweg, `max_iter=15`": {"max_iter": 15}}.items():
        results.append((name, best_time(lambda s=settings: ours(**s)), ours(**settings)))
    print_table(
        ["", "seconds", "of scikit-learn's", "best start", "median start"],
        (
            (name, s, s / peer, f"{np.min(e, 1).mean():.4f}", f"{np.median(e, 1).mean():.4f}")
            for name, s, e in results
        ),
    )
    print_table(
        [
            "grown over fresh",
            "`lm`: iterations",
            "training",
            "test",
            "`lbfgs`: iterations",
            "training",
            "test",
        ],
        (
            (name, *growth_ratios(X, y, "lm"), *growth_ratios(X, y, "lbfgs"))
            for name, X, y in tables(data)
        ),
    )
