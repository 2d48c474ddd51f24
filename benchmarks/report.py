"""Seconds for the report's figures and its page, beside those of the fit that it judges.

Importing Matplotlib, which a process does once, is timed apart. The last row repeats the members
of the row before, to stand for a large committee. Then the importances of the default model of
Ishigami's function: their largest miss of the exact total Sobol indices, for five seeds.
"""

import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

import talweg
from benchmarks.timing import print_table, timed
from talweg.report.baseline import linear_errors_of
from talweg.report.basis import basis_of_fit
from talweg.report.findings import judge
from talweg.training.fitting import Options, fit

# rows, columns, targets, classes, and how often each member is repeated
SHAPES = [
    (600, 5, 1, None),
    (1_000_000, 20, 1, None),
    (5000, 20, 7, None),
    (20_000, 16, 1, 100),
    (5000, 500, 1, None),
    (5000, 500, 1, None, 100),
]


def measure(rows, columns, targets, classes, repeats=1):
    from talweg.report.page import write_report

    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = np.sin(X[:, :targets]) + X[:, [-1]] * X[:, [-2]] + rng.normal(0, 0.1, (rows, targets))
    if classes:
        y = np.digitize(y[:, 0], np.quantile(y, np.arange(1, classes) / classes))
    task = "classification" if classes else "regression"
    fitting, result = timed(lambda: fit(X, y, Options(task, effort="quick", random_state=0)))
    members = [replace(m, share=m.share / repeats) for m in result.model.members] * repeats
    result = replace(result, model=replace(result.model, members=members))
    rival, linear = timed(lambda: linear_errors_of(result))
    judging, findings = timed(lambda: judge(result.model, basis_of_fit(result, linear)))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        writing = timed(lambda: write_report(findings, page))[0]
        size = page.stat().st_size // 1000
    shape = f"{rows:,} × {columns}", targets, classes or "–", len(members)
    return *shape, fitting, rival, judging, writing, size


def ishigami(rows):
    """The function of Ishigami and Homma (1990), with a = 7 and b = 0.1."""
    first, second, joint = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22_500
    exact, found = np.array([first + joint, second, joint]) / (first + second + joint), []
    for seed in range(5):
        X = np.random.default_rng(seed).uniform(-np.pi, np.pi, (rows, 3))
        y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
        model = talweg.MLPRegressor(random_state=seed).fit(X, y)
        new = np.random.default_rng(5 + seed).uniform(-np.pi, np.pi, (20_000, 3))
        found.append([model.importance(X), model.importance(new)])
    own, on_new = np.abs(found - exact).max(axis=2).T
    return rows, *(f"{miss:.3f}" for miss in (np.median(own), own.max(), on_new.max()))


def run(data):
    print(f"Importing: {timed(lambda: import_module('talweg.report.page'))[0]:.2f} s")
    measure(*SHAPES[0])  # compiles
    header = ["table", "targets", "classes", "networks", "quick fit", "linear", "figures", "page"]
    print_table([*header, "kB"], (measure(*shape) for shape in SHAPES))
    header = ["training rows", "median miss on them", "worst", "worst on 20,000 new rows"]
    print_table(header, map(ishigami, (200, 500, 1000, 2000)))
