"""Default settings on the 22 tables that the recipe was tuned on, over the peers' error and time.

Lower is better. scikit-learn is timed in this run. The peers' errors are those of peers.csv, for
the first split. Means are geometric. Error ratios are given both clipped to [0.5, 2], so that one
table cannot carry the mean, and whole. A class error counts as at least half a row, since a ratio
cannot take zero. EFFORTS and SPLIT are as in the arena's benchmark.
"""

import numpy as np
import pandas as pd

import talweg
from benchmarks import tables
from benchmarks.arena import EFFORTS, SPLIT
from benchmarks.timing import geometric_mean, print_table, timed

PEERS = {"sklearn_mlp": "scikit-learn", "lightgbm": "LightGBM", "realmlp": "RealMLP"}


def fit(name, X, y, effort):
    kind = talweg.MLPClassifier if name in tables.CLASSIFICATION else talweg.MLPRegressor
    return kind(effort=effort, random_state=0).fit(X, y)


def measure(data, name):
    """For each effort: the test error, the seconds, and the held-out error."""
    X, y, X_test, y_test = tables.split(*tables.read(data, name), SPLIT)
    theirs = np.nan if SPLIT else timed(lambda: tables.fit_scikit_learn(name, X, y))[0]
    least, results = 0.5 / len(y_test) * (name in tables.CLASSIFICATION), {}
    for effort in EFFORTS:
        seconds, model = timed(lambda effort=effort: fit(name, X, y, effort))
        error, held = tables.error(name, model.predict(X_test), y_test), model.held_out_
        held = held["rmse"] if "rmse" in held else 1 - held["accuracy"]
        results[effort] = max(error, least), seconds, max(held, least)
    return len(y), theirs, results


def run(data):
    if data is None:
        print("Skipped: this needs --data.")
        return
    peers = pd.read_csv(data / "peers.csv", index_col=0)[list(PEERS)] * (np.nan if SPLIT else 1)
    for name in ("yacht", "sonar"):  # loads the compiled code
        fit(name, *tables.read(data, name), "standard")
    results, theirs = {}, {}

    def rows():
        for name in peers.index:
            n_rows, theirs[name], results[name] = measure(data, name)
            error, seconds, held = results[name].get("standard") or results[name][EFFORTS[0]]
            ratios = (error / peers.loc[name]).tolist()
            yield name, n_rows, f"{error:.5g}", f"{held:.5g}", *ratios, seconds, theirs[name]

    def means():
        for effort in EFFORTS:
            errors, seconds, held = np.array([result[effort] for result in results.values()]).T
            ratios = [errors / peers[peer] for peer in PEERS]
            both = [
                f"{geometric_mean(r.clip(0.5, 2)):.3f} ({geometric_mean(r):.3f})" for r in ratios
            ]
            times = geometric_mean(seconds / list(theirs.values()))
            yield (
                effort,
                *(["–"] * 4 if SPLIT else [*both, times]),
                f"{geometric_mean(held / errors):.3f}",
            )

    over = [f"over {peer}" for peer in PEERS.values()]
    print_table(["table", "rows", "test error", "held-out", *over, "s", "scikit-learn s"], rows())
    print_table(["effort", *over, "time over scikit-learn", "held-out over test error"], means())
