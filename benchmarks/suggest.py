"""`suggest` beside scikit-optimize's Gaussian process, and beside space-filling designs.

To find a minimum, both start from the same Latin hypercube and then choose one run at a time. The
regret is the best result less the true minimum. The peer uses expected improvement and is told that
there is no noise; Talweg has default settings and is not told. Times are CPU seconds on one thread
for each chosen run, fitting included.

To improve a model everywhere, a Latin hypercube of 8 or of 4 runs an input gets batches of 4 an
input until it has 16. The space-filling designs have all those runs at once, and the hypercubes are
optimized for discrepancy. An error is the default model's test RMSE over the output's deviation.

With QUICK=1 in the environment there is one seed, which is enough to compare times.
"""

import os
import time
import warnings
from functools import partial

import numpy as np
from numpy import exp, pi, sin, sqrt
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.simulators import TUNED, UNSEEN, Simulator, ackley, goldstein_price
from benchmarks.timing import geometric_mean, print_table


def above_zero(simulator):
    """Its formula divides by an input, and a suggested run may lie at the bound of 0."""
    return simulator._replace(function=lambda *x: simulator.function(*np.maximum(x, 1e-12)))


SIMULATORS = TUNED | UNSEEN
SIMULATORS |= {name: above_zero(SIMULATORS[name]) for name in ("Currin", "Park")}


def hartmann6(*x):
    rates = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centers = np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    distances = (rates * (np.transpose(x)[:, None] - centers / 1e4) ** 2).sum(axis=2)
    return -exp(-distances) @ [1, 1.2, 3, 3.2]


def levy(*x):
    w = 1 + (np.array(x) - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * sin(pi * w[:-1] + 1) ** 2)).sum(axis=0)
    return sin(pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


# Each has its minimum, and the number of runs at the start and in all.
PROBLEMS = {
    "Branin": (SIMULATORS["Branin"], 5 / (4 * pi), 8, 30),
    "Hartmann 3": (SIMULATORS["Hartmann 3"], -3.8627797873, 8, 30),
    "Hartmann 6": (Simulator(hartmann6, [(0, 1)] * 6), -3.3223680114, 14, 50),
    "six-hump camel": (SIMULATORS["six-hump camel"], -1.0316284535, 8, 30),
    "Goldstein-Price": (Simulator(goldstein_price, [(-2, 2)] * 2), 3.0, 8, 30),
    "Ackley 3": (Simulator(ackley, [(-5, 10)] * 3), 0.0, 8, 30),
    "Levy 4": (Simulator(levy, [(-10, 10)] * 4), 0.0, 10, 30),
}
MODELLED = (
    *("Branin", "Franke", "Ishigami", "Friedman", "borehole"),
    *("Currin", "Hartmann 3", "Dette-Pepelyshev", "Park", "cantilever"),
)
RUNS_AN_INPUT, BATCH_AN_INPUT, TEST_ROWS = 16, 4, 2000


def first_runs(simulator, count, seed, **settings):
    return simulator.run(
        qmc.LatinHypercube(len(simulator.bounds), seed=seed, **settings).random(count)
    )


def fit(X, y, seed):
    return talweg.MLPRegressor(random_state=seed, n_jobs=1).fit(X, y)


def extend(simulator, X, y, seed, count, goal=None):
    runs = fit(X, y, seed).suggest(count, goal, simulator.bounds)
    return np.vstack([X, runs]), np.append(y, simulator.function(*runs.T))


def by_talweg(simulator, X, y, count, seed):
    for _ in range(count):
        X, y = extend(simulator, X, y, seed, 1, "min")
    return y.min()


def by_skopt(simulator, X, y, count, seed):
    from skopt import gp_minimize

    return gp_minimize(
        lambda x: float(simulator.function(*np.array(x)[:, None])[0]),
        [(float(low), float(high)) for low, high in simulator.bounds],
        x0=X.tolist(),
        y0=y.tolist(),
        n_initial_points=0,
        n_calls=count,
        acq_func="EI",
        noise=1e-10,
        random_state=seed,
    ).fun


def seek(method, name, seed):
    """The regret, and the seconds for each chosen run."""
    simulator, minimum, first, total = PROBLEMS[name]
    X, y = first_runs(simulator, first, seed)
    start = time.process_time()
    best = method(simulator, X, y, total - first, seed)
    return best - minimum, (time.process_time() - start) / (total - first)


def suggested_design(first_share, simulator, count, seed):
    X, y = latin_design(simulator, round(first_share * count), seed)
    while len(X) < count:
        X, y = extend(simulator, X, y, seed, BATCH_AN_INPUT * X.shape[1])
    return X, y


def latin_design(simulator, count, seed):
    return first_runs(simulator, count, seed, optimization="random-cd")


def sobol_design(simulator, count, seed):
    return simulator.run(qmc.Sobol(len(simulator.bounds), seed=seed).random(128)[:count])


def model_error(design, name, seed):
    simulator = SIMULATORS[name]
    size = len(simulator.bounds)
    tests, truth = simulator.run(np.random.default_rng(seed).random((TEST_ROWS, size)))
    model = fit(*design(simulator, RUNS_AN_INPUT * size, seed), seed)
    return sqrt(np.mean((model.predict(tests) - truth) ** 2)) / truth.std()


def regret_rows(seeds):
    for name, (_, _, first, total) in PROBLEMS.items():
        ours, theirs = (
            np.array([seek(method, name, seed) for seed in seeds])
            for method in (by_talweg, by_skopt)
        )
        regrets, seconds = np.median([ours, theirs], axis=1).T.tolist()
        wins = f"{(ours[:, 0] < theirs[:, 0]).sum()} of {len(seeds)}"
        yield name, f"{first} + {total - first}", *regrets, wins, *seconds


def error_rows(seeds):
    designs = partial(suggested_design, 0.5), partial(suggested_design, 0.25)
    designs, table = (*designs, latin_design, sobol_design), []
    for name in MODELLED:
        table.append([float(np.median([model_error(d, name, s) for s in seeds])) for d in designs])
        yield name, RUNS_AN_INPUT * len(SIMULATORS[name].bounds), *table[-1]
    yield "geometric mean", "", *map(geometric_mean, zip(*table, strict=True))


def run(data=None):
    seeds = range(1 if os.environ.get("QUICK") else 10)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for method in (by_talweg, by_skopt):  # Imports and compiling are not timed.
            method(SIMULATORS["Branin"], *first_runs(SIMULATORS["Branin"], 12, 0), 1, 0)
        header = (
            "function",
            "runs",
            "regret",
            "scikit-optimize",
            "lower in",
            "seconds",
            "its seconds",
        )
        print_table(header, regret_rows(seeds))
        if len(seeds) > 1:
            header = "function", "runs", "from 8 an input", "from 4", "Latin hypercube", "Sobol"
            print_table(header, error_rows(seeds))
