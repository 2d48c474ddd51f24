"""Seconds for whole commands, each in a new process, beside the import of scikit-learn's MLP."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import best_time, print_table, timed

BEAM = Path(__file__).parents[1] / "examples" / "beam.csv"


def rows(table, target, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return lambda: subprocess.run(command, env=environment, capture_output=True, check=True)

    model = folder / "model.talweg"
    fit = python("-m", "talweg", "fit", table, "--target", target, "-o", model)
    peer = best_time(python("-c", "from sklearn.neural_network import MLPRegressor"))
    for name, seconds in {
        f"first `talweg fit {table.name}`, which compiles": timed(fit)[0],
        f"`talweg fit {table.name}`": best_time(fit),
        f"`talweg predict` on {table.name}": best_time(
            python("-m", "talweg", "predict", model, table)
        ),
        "`talweg --help`": best_time(python("-m", "talweg", "--help")),
        "importing scikit-learn's MLP": peer,
    }.items():
        yield name, seconds, seconds / peer


def run(data):
    table, target = (
        (data / "concrete.csv", "compressive_strength") if data else (BEAM, "deflection")
    )
    with tempfile.TemporaryDirectory() as folder:
        print_table(["command", "seconds", "over that import"], rows(table, target, Path(folder)))
