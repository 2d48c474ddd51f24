"""Default settings on 22 real tables: our test error and time over the peers'.

scikit-learn is timed in this run, and counts as at least 1 s. The peers' errors are those of
peers.csv. Means are geometric, of error ratios clipped to [0.5, 2].
"""

import numpy as np
import pandas as pd

import talweg
from benchmarks import tables
from benchmarks.timing import geometric_mean, print_table, timed

EFFORTS = ("quick", "standard", "thorough")
PEERS = {"sklearn_mlp": "scikit-learn", "lightgbm": "LightGBM", "realmlp": "RealMLP"}


def fit(name, X, y, effort):
    kind = talweg.MLPClassifier if name in tables.CLASSIFICATION else talweg.MLPRegressor
    return kind(effort=effort, random_state=0).fit(X, y)


def measure(data, name):
    """For each effort: the test error, the time over scikit-learn's, and the held-out error."""
    X, y, X_test, y_test = tables.split(*tables.read(data, name))
    theirs = max(timed(lambda: tables.fit_scikit_learn(name, X, y))[0], 1.0)
    results = {}
    for effort in EFFORTS:
        seconds, model = timed(lambda effort=effort: fit(name, X, y, effort))
        held = model.held_out_
        results[effort] = (
            tables.error(name, model.predict(X_test), y_test),
            seconds / theirs,
            held["rmse"] if "rmse" in held else 1 - held["accuracy"],
        )
    return len(y), theirs, results


def clipped_mean(ratios):
    return geometric_mean(np.clip(ratios, 0.5, 2).tolist())


def run(data):
    if data is None:
        print("Skipped: this needs --data.")
        return
    peers = pd.read_csv(data / "peers.csv", index_col=0)
    for name in ("yacht", "sonar"):  # loads the compiled code
        fit(name, *tables.read(data, name), "standard")
    results = {}

    def rows():
        for name in peers.index:
            n_rows, theirs, results[name] = measure(data, name)
            error, time, held = results[name]["standard"]
            ratios = (error / peers.loc[name, list(PEERS)]).tolist()
            yield name, n_rows, f"{error:.5g}", f"{held:.5g}", *ratios, time * theirs, theirs

    def means():
        for effort in EFFORTS:
            errors, times, held = np.array([result[effort] for result in results.values()]).T
            ratios = [clipped_mean(errors / peers[peer]) for peer in PEERS]
            honesty = clipped_mean(held / np.maximum(errors, 1e-300))
            yield effort, *ratios, geometric_mean(times.tolist()), honesty

    over = [f"over {peer}" for peer in PEERS.values()]
    print_table(["table", "rows", "test error", "held-out", *over, "s", "scikit-learn s"], rows())
    print_table(["effort", *over, "time over scikit-learn", "held-out over test error"], means())
