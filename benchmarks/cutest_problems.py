"""CUTEst's small problems, from their Python translation S2MPJ (Gratton and Toint) in optiprofiler.

S2MPJ's own evaluation takes milliseconds, nearly all of it in sparse matrices. So its element and
group functions are called directly here, and the result is checked against its own at the start.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

import numpy as np
import pandas as pd

MOST_VARIABLES = 20
MOST_PARTS = 1000  # elements and groups; a problem with more is slow to evaluate


def _folder():
    package = importlib.util.find_spec("optiprofiler").submodule_search_locations[0]
    return Path(package) / "problem_libs" / "s2mpj"


def names():
    """The names of the unconstrained, the bounded and the residual problems."""
    table = pd.read_csv(_folder() / "probinfo_python.csv").query(f"dim <= {MOST_VARIABLES}")
    queries = {
        "unconstrained": "ptype == 'u' and isfeasibility == 0",
        "with bounds": "ptype == 'b' and isfeasibility == 0",
        "residual": "isfeasibility == 1 and m_ub == 0 and mb == 0",
        "residual with bounds": "isfeasibility == 1 and m_ub == 0 and mb > 0",
    }
    return {kind: list(table.query(query).problem_name) for kind, query in queries.items()}


def _entry(source, name, index, default):
    values = getattr(source, name, ())
    return default if index >= len(values) or values[index] is None else values[index]


class Problem:
    """`evaluate(x)` gives the value and gradient, or the residuals and their Jacobian."""

    def __init__(self, name, residual):
        if (path := str(_folder() / "src")) not in sys.path:
            sys.path.append(path)
        source = getattr(importlib.import_module(f"python_problems.{name}"), name)()
        source.getglobs()
        self.source, self.residual = source, residual
        low, high = source.xlower.ravel(), source.xupper.ravel()
        self.low, self.high = (
            np.where(low > -1e20, low, -np.inf),
            np.where(high < 1e20, high, np.inf),
        )
        self.start = np.clip(source.x0.ravel(), self.low, self.high)
        groups = [int(g) for g in getattr(source, "congrps" if residual else "objgrps", ())]
        self.slow = len(groups) + len(getattr(source, "elftype", ())) > MOST_PARTS
        if not self.slow:
            self._read(source, groups)
            self._check()

    def _read(self, source, groups):
        self.linear = np.zeros((len(groups), source.n))
        matrix = source.A.toarray() if hasattr(source, "A") else np.zeros((0, 0))
        self.constants = np.array([np.ravel(_entry(source, "gconst", g, 0.0))[0] for g in groups])
        self.scales = np.array([_entry(source, "gscale", g, 1.0) or 1.0 for g in groups], float)
        self.elements, self.outer, places = [], [], []
        for row, group in enumerate(groups):
            if group < len(matrix):
                self.linear[row, : matrix.shape[1]] = matrix[group, : source.n]
            if (kind := _entry(source, "grftype", group, "TRIVIAL")) != "TRIVIAL":
                self.outer.append((row, getattr(source, kind), group))
            members = _entry(source, "grelt", group, ())
            weights = _entry(source, "grelw", group, np.ones(len(members)))
            for element, weight in zip(members, weights, strict=False):
                columns = np.array(source.elvar[element], int)
                function = getattr(source, source.elftype[element])
                self.elements.append((function, columns, element, row, float(weight)))
                places += [(row, column, float(weight)) for column in columns]
        rows, columns, self.weights = np.array(places).reshape(-1, 3).T
        self.places = rows.astype(int), columns.astype(int)

    def evaluate(self, x):
        source, column = self.source, x[:, None]
        sums, rows, slopes = self.linear @ x - self.constants, self.linear.copy(), [[]]
        for function, columns, element, row, weight in self.elements:
            value, slope = function(source, 2, column[columns], element)
            sums[row] += weight * value
            slopes.append(slope[: len(columns)])
        np.add.at(rows, self.places, self.weights * np.concatenate(slopes, axis=None))
        factors = np.ones(len(sums))
        for row, function, group in self.outer:
            sums[row], factors[row] = function(source, 2, sums[row], group)
        sums, rows = sums / self.scales, rows * (factors / self.scales)[:, None]
        if self.residual:
            return sums, rows
        product = source.H @ x if hasattr(source, "H") else 0 * x
        return sums.sum() + product @ x / 2, rows.sum(axis=0) + product

    def _check(self):
        value, derivative = (self.source.cJx if self.residual else self.source.fgx)(self.start)
        theirs = np.ravel(value), derivative.toarray() if self.residual else derivative.ravel()
        for ours, reference in zip(self.evaluate(self.start), theirs, strict=True):
            np.testing.assert_allclose(
                ours, reference, 1e-7, 1e-10 * max(np.abs(reference).max(), 1)
            )
