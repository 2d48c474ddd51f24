"""Seconds for the report's figures and its page, beside those of the fit that it judges.

Importing Matplotlib, which a process does once, is timed apart.
"""

import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.timing import best_time, print_table, timed
from talweg.report.findings import judge
from talweg.training.fitting import Options, fit

# rows, columns, targets, classes
SHAPES = [
    (600, 5, 1, None),
    (1_000_000, 20, 1, None),
    (5000, 500, 1, None),
    (5000, 20, 7, None),
    (20_000, 16, 1, 100),
]


def measure(rows, columns, targets, classes):
    from talweg.report.page import write_report

    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = np.sin(X[:, :targets]) + X[:, [-1]] * X[:, [-2]] + rng.normal(0, 0.1, (rows, targets))
    if classes:
        y = np.digitize(y[:, 0], np.quantile(y, np.arange(1, classes) / classes))
    task = "classification" if classes else "regression"
    fitting, result = timed(lambda: fit(X, y, Options(task, effort="quick", random_state=0)))
    judging, findings = best_time(lambda: judge(result), calls=1), judge(result)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        writing = timed(lambda: write_report(findings, page))[0]
        size = page.stat().st_size // 1000
    return f"{rows:,} × {columns}", targets, classes or "–", fitting, judging, writing, size


def run(data):
    print(f"Importing: {timed(lambda: import_module('talweg.report.page'))[0]:.2f} s")
    measure(*SHAPES[0])  # compiles
    header = ["table", "targets", "classes", "quick fit", "figures", "page", "kB"]
    print_table(header, (measure(*shape) for shape in SHAPES))
