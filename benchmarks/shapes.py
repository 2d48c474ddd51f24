"""Whole fits of 64 relu units on tables of many shapes, beside scikit-learn's with the same solver.

`lbfgs` takes 30 iterations and `adam` 5 epochs in batches of 200, on 10,000 rows. scikit-learn gets
standardized arrays of the same dtype, and the better of one BLAS thread and all. The last columns
show how our time and the memory that we allocate grow with ten times the rows.
"""

import tracemalloc
import warnings

import numpy as np
from sklearn import neural_network
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.timing import best_time, print_table

ROWS = 10_000
SOLVERS = {"lbfgs": 30, "adam": 5}
CASES = {  # columns, outputs, whether they are classes, dtype
    "regression": (20, 1, False, "float32"),
    "regression, float64": (20, 1, False, "float64"),
    "2 classes": (20, 2, True, "float32"),
    "100 classes": (20, 100, True, "float32"),
    "100 classes, float64": (20, 100, True, "float64"),
    "50 outputs": (20, 50, False, "float32"),
    "1,000 columns": (1000, 1, False, "float32"),
}


def table(rows, columns, outputs, classify, dtype):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), dtype)
    y = np.tanh(X @ rng.standard_normal((columns, outputs), dtype) / columns**0.5)
    return X, y.argmax(axis=1) if classify else y.squeeze()


def fitter(library, solver, rows, case):
    kind = library.MLPClassifier if case[2] else library.MLPRegressor
    own = {"dtype": case[3], "early_stopping": False} if library is talweg else {}
    settings = {"activation": "relu", "batch_size": 200, "tol": 0, "random_state": 0} | own
    model = kind(hidden_layer_sizes=64, solver=solver, max_iter=SOLVERS[solver], **settings)
    X, y = table(rows, *case)
    return lambda: model.fit(X, y)


def peak_memory(fit):
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows():
    for name, case in CASES.items():
        for solver in SOLVERS:
            small, large = (fitter(talweg, solver, n, case) for n in (ROWS, 10 * ROWS))
            seconds, growth = best_time(small), best_time(large, calls=1)
            peer = []
            for threads in (1, None):
                with threadpool_limits(threads, user_api="blas"):
                    peer.append(best_time(fitter(neural_network, solver, ROWS, case), calls=2))
            memory = peak_memory(large) / peak_memory(small)
            yield name, solver, seconds, min(peer) / seconds, growth / seconds, memory


def run(data):
    warnings.simplefilter("ignore")
    print_table(["table", "solver", "seconds", "ratio", "time at 10×", "memory at 10×"], rows())
