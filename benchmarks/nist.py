"""NIST's 27 nonlinear regressions from two starts each, at default settings with no Jacobian.

A run counts if every parameter has four correct digits. Standard errors are compared with the
certified ones, except on Lanczos1, whose residuals are rounding.
"""

import re

import numpy as np
import scipy.optimize

import talweg
from benchmarks.timing import print_table, timed

DIGITS = 4
NAMES = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "arctan", "pi")}


def read(path):
    """The residual function, two starts, and the certified parameters and errors of one file."""
    lines = path.read_text().splitlines()
    header = "\n".join(lines[:60])
    table = np.array([row.split() for row in re.findall(r"^ *b\d+ =(.*)", header, re.M)], float)
    y, *columns = np.loadtxt(lines[60:]).T
    model = re.search(r"^ *(y|log\[y\]) += (.*?)\+ +e *$", header, re.M | re.S)
    formula = " ".join(f"{model[2]} - {model[1]}".replace("[", "(").replace("]", ")").split())
    code = compile(re.sub(r"b(\d)", r"b[\1 - 1]", formula), path.name, "eval")
    if not set(code.co_names) <= {*NAMES, "b", "x", "x1", "x2", "y"}:
        raise ValueError(f"{path} has an unknown model: {formula}")
    known = {**NAMES, "y": y, "x": columns[0], "x1": columns[0], "x2": columns[-1]}
    return lambda b: eval(code, known, {"b": b}), table.T[:2], table.T[2:]


def correct_digits(found, certified):
    return -np.log10(max(np.abs(found / certified - 1).max(), 1e-11))


def score(solve, runs):
    digits, seconds, calls = {}, 0.0, 0

    def counted(b):
        nonlocal calls
        calls += 1
        return residuals(b)

    for name, (residuals, start, (certified, _)) in runs.items():  # noqa: B007
        with np.errstate(all="ignore"):
            took, result = timed(lambda start=start: solve(counted, start))
        seconds += took
        digits[name] = correct_digits(result.x, certified)
    missed = [name for name, count in digits.items() if not count >= DIGITS]
    median = float(np.median(list(digits.values())))
    return f"{len(runs) - len(missed)} of {len(runs)}", median, calls, seconds, ", ".join(missed)


def problems(data):
    runs = {}
    for path in sorted((data / "nist").glob("*.dat")):
        residuals, starts, certified = read(path)
        for number, start in enumerate(starts, 1):
            runs[f"{path.stem}/{number}"] = residuals, start, certified
    return runs


def run(data):
    if data is None or not (runs := problems(data)):
        print("\nSkipped: this needs NIST's .dat files in the folder nist/ under --data.")
        return
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 20_000, "jac": "3-point"}
    tight["diff_step"] = 6e-6
    solvers = {
        "Talweg": talweg.least_squares,
        "SciPy": scipy.optimize.least_squares,
        "SciPy, lm": lambda f, x: scipy.optimize.least_squares(f, x, method="lm"),
        "SciPy, tuned": lambda f, x: scipy.optimize.least_squares(f, x, **tight),
    }
    for solve in solvers.values():
        solve(lambda x: x - 1, np.zeros(2))
    print_table(
        ["solver", "right", "median digits", "calls", "seconds", "missed"],
        ((name, *score(solve, runs)) for name, solve in solvers.items()),
    )
    digits = {
        name: correct_digits(talweg.least_squares(residuals, start).standard_errors, errors)
        for name, (residuals, start, (_, errors)) in runs.items()
        if not name.startswith("Lanczos1")
    }
    worst = min(digits, key=digits.get)
    print(
        f"Standard errors have a median of {np.median(list(digits.values())):.1f} correct digits, "
        f"and at least {digits[worst]:.1f} ({worst})."
    )
