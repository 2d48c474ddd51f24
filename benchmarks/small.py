"""max_weights=2000 against the full default, on the 15 regression tables; and the beam model.

The mean leaves aside tables on which the default's R² is above 0.9999. The beam model has 200
weights and is linked for a Cortex-M0 by arm-none-eabi-gcc -Os with newlib-nano, if that is there.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import talweg
from benchmarks import tables
from benchmarks.timing import geometric_mean, print_table, timed
from talweg.export.committee import count_weights

EXACT = 0.01  # of the target's standard deviation


def run(data):
    beam()
    if data is None:
        print("The tables are skipped: they need --data.")
        return
    names = pd.read_csv(data / "peers.csv", index_col=0).index.difference(tables.CLASSIFICATION)
    # A table for each core, since one small network trains on one thread.
    results = Parallel(-1)(delayed(measure)(data, name) for name in names)
    counted = [figures for is_exact, _, figures, _ in results if not is_exact]
    rows = [
        (f"{name} (left aside)" if is_exact else name, weights, *figures, seconds)
        for name, (is_exact, weights, figures, seconds) in zip(names, results, strict=True)
    ]
    mean = "mean", "", *map(geometric_mean, zip(*counted, strict=True)), ""
    header = "error over the default's", "held-out over test error", "90% intervals cover"
    print_table(["table", "default's weights", *header, "s on one core"], [*rows, mean])


def measure(data, name):
    X, y, X_test, y_test = tables.split(*tables.read(data, name))
    full = talweg.MLPRegressor(random_state=0, n_jobs=1).fit(X, y)
    small = talweg.MLPRegressor(max_weights=2000, random_state=0, n_jobs=1)
    seconds = timed(lambda: small.fit(X, y))[0]
    theirs, ours = (tables.error(name, m.predict(X_test), y_test) for m in (full, small))
    low, high = small.predict_interval(X_test)
    covered = float(np.mean((low <= y_test) & (y_test <= high)))
    figures = ours / theirs, small.held_out_["rmse"] / ours, covered
    return theirs < EXACT * y_test.std(), count_weights(full.model_), figures, seconds


def beam():
    table = pd.read_csv(Path(__file__).parents[1] / "examples" / "beam.csv")
    X, y, X_test, y_test = tables.split(table.iloc[:, :-1], table.iloc[:, -1].to_numpy())
    models = (talweg.MLPRegressor(max_weights=n, random_state=0).fit(X, y) for n in (None, 200))
    print_table(
        ["beam: weights", "median error", "bytes of flash"],
        (
            (
                count_weights(model.model_),
                f"{np.median(np.abs(model.predict(X_test) / y_test - 1)):.2%}",
                flash(model),
            )
            for model in models
        ),
    )


def flash(model):
    if not shutil.which("arm-none-eabi-gcc"):
        return "not measured"
    flags = "-mcpu=cortex-m0 -Os -specs=nano.specs -nostartfiles -e talweg_predict model.c -lm"
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder) / "model.c")
        subprocess.run(["arm-none-eabi-gcc", *flags.split()], cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", "a.out"], cwd=folder, text=True)
    return sum(map(int, sizes.splitlines()[1].split()[:2]))
