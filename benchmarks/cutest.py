"""CUTEst's problems of up to 20 variables, with exact derivatives and at most 1,000 calls.

A solver has solved a problem once it covers all but 1e-7 of the fall from the start to the lowest
value that any solver saw. Calls are those of the function. Their ratios are geometric means over
the problems that both solve, and lower is better for Talweg. Everyone is at defaults, except that
"tuned" has its convergence tests off and, for L-BFGS-B, our memory of 20. Talweg was developed
on these problems, so all are run again from starts that are moved at random.
"""

import contextlib
import warnings
from functools import partial

import numpy as np
import scipy.optimize

import talweg
from benchmarks.cutest_problems import Problem, names
from benchmarks.timing import geometric_mean, print_table

BUDGET = 1000
SHORTFALL = 1e-7


def minimizer(minimize, **settings):
    def solve(fun, jac, problem):
        bounded = np.isfinite([problem.low, problem.high]).any()
        bounds = scipy.optimize.Bounds(problem.low, problem.high) if bounded else None
        return minimize(fun, problem.start, jac=jac, bounds=bounds, **settings)

    return solve


def our_fitter(fun, jac, problem):
    return talweg.least_squares(fun, problem.start, jac, bounds=(problem.low, problem.high))


def scipys_fitter(**settings):
    """SciPy refuses equal bounds, so it gets the problem without its fixed parameters."""

    def solve(fun, jac, problem):
        free = problem.low < problem.high

        def whole(x):
            point = problem.start.copy()
            point[free] = x
            return point

        return scipy.optimize.least_squares(
            lambda x: fun(whole(x)),
            problem.start[free],
            lambda x: jac(whole(x))[:, free],
            (problem.low[free], problem.high[free]),
            **settings,
        )

    return solve


scipys = partial(minimizer, scipy.optimize.minimize)
LIMITED = {
    "L-BFGS-B": scipys(method="L-BFGS-B"),
    "L-BFGS-B, tuned": scipys(method="L-BFGS-B", tol=0, options={"maxcor": 20}),
}
OURS = {"Talweg": minimizer(talweg.minimize)}
FITTERS = {
    "Talweg": our_fitter,
    "trf": scipys_fitter(),
    "trf, tuned": scipys_fitter(ftol=1e-15, xtol=1e-15, gtol=1e-15, max_nfev=BUDGET),
    "dogbox": scipys_fitter(method="dogbox"),
}
SOLVERS = {
    "unconstrained": OURS
    | {"BFGS": scipys(method="BFGS"), "BFGS, tuned": scipys(method="BFGS", tol=0)}
    | LIMITED,
    "with bounds": OURS | LIMITED | {name: scipys(method=name) for name in ("TNC", "SLSQP")},
    "residual": FITTERS | {"lm": scipys_fitter(method="lm")},
    "residual with bounds": FITTERS,
}


class Spent(Exception):
    pass


def trace(solve, problem):
    """The value at each call that a solver makes."""
    values, known = [], {}

    def both(x):
        if (key := x.tobytes()) not in known:
            known[key] = problem.evaluate(x)
        return known[key]

    def fun(x):
        if len(values) == BUDGET:
            raise Spent
        output = both(x)[0]
        inside = (problem.low <= x).all() and (x <= problem.high).all()
        value = output @ output / 2 if problem.residual else output
        values.append(value if inside and np.isfinite(value) else np.inf)
        return output.copy()

    # SciPy's lm refuses a problem with fewer residuals than parameters.
    refusals = () if solve in (*OURS.values(), FITTERS["Talweg"]) else (ValueError,)
    with contextlib.suppress(Spent, *refusals):
        solve(fun, lambda x: both(x)[1].copy(), problem)
    return np.array(values or [np.inf])


def calls_to_solve(traces):
    """For each solver, the calls until it had solved the problem, or None."""
    first, lowest = traces["Talweg"][0], min(values.min() for values in traces.values())
    enough = lowest + SHORTFALL * (first - lowest)
    return {
        name: int(np.argmax(values <= enough)) + 1 if values.min() <= enough else None
        for name, values in traces.items()
    }


def rows(runs):
    solved = [calls_to_solve(traces) for traces in runs]
    for name in runs[0]:
        both = [i for i, calls in enumerate(solved) if calls[name] and calls["Talweg"]]
        yield (
            name,
            sum(calls[name] is not None for calls in solved),
            geometric_mean(solved[i]["Talweg"] / solved[i][name] for i in both),
            geometric_mean(len(runs[i]["Talweg"]) / len(runs[i][name]) for i in both),
        )


def move_start(problem, rng):
    """Change each variable by about 30%, or by about 0.1 if it is zero."""
    start, noise = problem.start, rng.normal(size=problem.start.size)
    moved = np.where(start == 0, 0.1 * noise, start * np.exp(0.3 * noise))
    moved = np.clip(moved, problem.low, problem.high)
    if np.isfinite(problem.evaluate(moved)[0]).all():
        problem.start = moved


def run(data):
    warnings.simplefilter("ignore")  # trial points overflow
    rng = np.random.default_rng(100)
    for kind, listed in names().items():
        problems = [Problem(name, kind.startswith("residual")) for name in listed]
        problems = [problem for problem in problems if not problem.slow]
        for starts in "CUTEst's starts", "moved starts":
            solvers = SOLVERS[kind].items()
            runs = [
                {name: trace(solve, problem) for name, solve in solvers} for problem in problems
            ]
            ratios = ["Talweg's calls over its, until solved", "until each stops"]
            print_table([f"{len(runs)} {kind}, {starts}", "solved", *ratios], rows(runs))
            for problem in problems:
                move_start(problem, rng)
