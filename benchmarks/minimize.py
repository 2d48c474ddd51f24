"""`minimize` beside SciPy on standard problems, with exact gradients.

Calls are counted until the value first falls below 1e-10, with both sides' convergence tests off.
Overhead is the time outside the user's function, per iteration. BLAS has one thread, since more
only slow SciPy at these sizes. L-BFGS has the same memory on both sides.
"""

import contextlib
import time

import scipy.optimize
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.timing import best_time, print_table
from tests.optimize.problems import LARGER, PROBLEMS

TARGET = 1e-10
PEERS = {
    "cg": ("CG", {"gtol": 0}),
    "bfgs": ("BFGS", {"gtol": 0}),
    "lbfgs": ("L-BFGS-B", {"gtol": 0, "ftol": 0, "maxcor": talweg.LBFGS.memory}),
}


def ours(method, function, start, max_iter):
    return talweg.minimize(function, start, jac=True, method=method, max_iter=max_iter, tol=0)


def scipys(method, function, start, max_iter):
    name, options = PEERS[method]
    options = {**options, "maxiter": max_iter}
    return scipy.optimize.minimize(function, start, jac=True, method=name, options=options)


class Reached(Exception):
    pass


def count_calls(solve, method, problem):
    values = []

    def function(x):
        value, gradient = problem.both(x)
        values.append(value)
        if value < TARGET:
            raise Reached
        return value, gradient

    with contextlib.suppress(Reached):
        solve(method, function, problem.start, 20_000)
    return len(values) if values[-1] < TARGET else float("inf")


def overhead(solve, method, problem, max_iter):
    """Microseconds per iteration, set-up included."""
    inside, shares = 0.0, []

    def function(x):
        nonlocal inside
        start = time.perf_counter()
        result = problem.both(x)
        inside += time.perf_counter() - start
        return result

    def once():
        start = time.perf_counter() - inside
        iterations = solve(method, function, problem.start, max_iter).nit
        shares.append((time.perf_counter() - inside - start) / iterations)

    best_time(once, seconds=0.1)
    return 1e6 * min(shares)


def rows(method):
    totals = [0, 0]
    for name, problem in (PROBLEMS | LARGER).items():
        calls = [count_calls(solve, method, problem) for solve in (ours, scipys)]
        totals = [total + count for total, count in zip(totals, calls, strict=True)]
        steps = talweg.minimize(problem.both, problem.start, True, method=method, target=TARGET).nit
        times = [overhead(solve, method, problem, steps) for solve in (ours, scipys)]
        yield name, *calls, *times, times[1] / times[0]
    yield "total", *totals, "", "", ""


def run(data):
    for method in PEERS:
        header = [method, "calls", "SciPy's calls", "overhead, µs", "SciPy's, µs", "ratio"]
        with threadpool_limits(1):
            print_table(header, rows(method))
