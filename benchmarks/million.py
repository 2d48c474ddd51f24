"""A default fit of many rows by 20 columns, each size in a process of its own."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.timing import print_table, timed

NOISE = 0.1


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + X[:, 4:10].mean(axis=1)
    return X, y + rng.normal(0, NOISE, n_rows)


def measure(n_rows):
    from talweg import MLPRegressor

    (X, y), (X_test, y_test) = table(n_rows, 0), table(20_000, 1)
    seconds, model = timed(lambda: MLPRegressor(random_state=0).fit(X, y))
    rmse = np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{n_rows:,}", seconds, peak, rmse / NOISE


def run(data):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = pool.map(measure, [100_000, 1_000_000])
        print_table(["rows", "seconds", "peak GB, with the table", "RMSE over the noise"], rows)
