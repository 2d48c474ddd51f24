"""Full-batch steps on a local Dask cluster of one-thread workers, with 10 columns.

A step's time is the median over a fit. The client's memory is its peak during the fits, above
what it held before, in a new process for each row.
"""

import logging
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.timing import print_table

NETWORKS = {"lm": (20,), "lbfgs": (64, 64)}
RUNS = [(2, 2_000), (2, 500_000), (1, 5_000_000), (2, 5_000_000)]  # workers, rows


def measure(run):
    import dask.array as da
    from distributed import Client

    from talweg import MLPRegressor

    def fit(solver, rows):
        X = da.random.default_rng(0).normal(size=(rows, 10), chunks=(250_000, -1))
        y = da.sin(X[:, 0]) + X[:, 1] * X[:, 2]
        settings = {"max_iter": 10, "early_stopping": False, "random_state": 0}
        model = MLPRegressor(NETWORKS[solver], solver=solver, **settings).fit(X, y)
        return float(np.median(np.diff(model.history_.seconds)))

    workers, rows = run
    settings = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": logging.ERROR}
    with Client(n_workers=workers, host="127.0.0.1", **settings):
        for solver in NETWORKS:
            fit(solver, 1000)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        steps = [fit(solver, rows) for solver in NETWORKS]
        return *steps, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def run(data):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = list(pool.map(measure, RUNS))
    rows = [(w, f"{n:,}", *result) for (w, n), result in zip(RUNS, results, strict=True)]
    rows.append(("2 against 1", "", *np.divide(results[-2][:2], results[-1][:2]), ""))
    steps = [f"`{name}` step on {'×'.join(map(str, n))} units, s" for name, n in NETWORKS.items()]
    print_table(["workers", "rows", *steps, "client MB"], rows)
