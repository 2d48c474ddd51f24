"""A model exported by Talweg. It needs only NumPy: call `predict(X)`.

A model with error bars also has `predict_std(X)` and `predict_interval(X, coverage=0.9)`.

X is a data frame, a dict of columns, or rows with a cell for each of `COLUMNS`, in that order.
None and NaN are gaps. A date is a date object, text, or days since 1970. A time of day or a
duration is such an object, text such as 21:30, or seconds.
"""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from talweg.data.cells import as_array, read_cells
from talweg.data.columns import Column, find_columns, reading

CHUNK_ROWS = 1024  # so that a layer stays in cache

SHAPES: dict[str, Any] = {
    "linear": lambda z: z,
    "soft": lambda z: z / np.sqrt(1 + z * z),
    "ramp": lambda z: z.clip(-1, 1),
    "level": lambda z: z == 0,
    "asinh": np.arcsinh,
    "wave": lambda z: np.sin(2 * np.pi * z),
}


def _logistic(z: Any) -> Any:
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5
    return z


def _softmax(z: Any) -> Any:
    odds = np.exp(z - z.max(axis=0))
    return odds / odds.sum(axis=0)


# These may overwrite their argument.
FUNCTIONS: dict[str, Any] = {
    "identity": lambda z: z,
    "tanh": lambda z: np.tanh(z, out=z),
    "relu": lambda z: np.maximum(z, 0, out=z),
    "silu": lambda z: np.multiply(z, _logistic(z.copy()), out=z),
    "sine": lambda z: np.sin(z, out=z),
    "logistic": _logistic,
    "softmax": _softmax,
}


def _contrast(table: Any, first: int, second: int, is_relative: bool) -> Any:
    a, b = table[first], table[second]
    with np.errstate(invalid="ignore"):  # 0 / 0 is a gap.
        return (a - b) / (abs(a) + abs(b)) if is_relative else a - b


def _look_up(table: Any, columns: Any, strides: Any, keys: Any, values: Any) -> Any:
    """Further lines for the table. A key's digit is a level's code plus 2, or 0 at a gap."""
    wanted = strides @ np.fmax(table[columns] + 2, 0).astype(np.int64)
    found = np.searchsorted(keys[:-1], wanted)
    return values[found].T * (keys[found] == wanted)


def array(dtype: str, shape: tuple[int, ...], encoded: str) -> Any:
    return np.frombuffer(base64.b64decode(encoded), dtype).reshape(shape)


class Predictor:
    """The column encoding and the committee. Inside, an array has a line for each unit."""

    def __init__(
        self, columns: Any, named: bool, classes: Any, committee: Any, z_limit: float
    ) -> None:
        self.columns = [Column(**column) for column in columns]
        self.named, self.classes, self.z_limit = named, classes, z_limit
        self.contrasts, self.lookups = committee["contrasts"], committee["lookups"]
        self.groups = committee["groups"]
        self.dtype = self.groups[0]["networks"][0]["heights"].dtype
        self.has_levels = any(column.levels for column in self.columns)

    def predict(self, X: Any) -> Any:
        """The target of each row, a column for each of several targets, or the likeliest label."""
        result = self.outputs(X)
        if self.classes is not None:
            return self.classes[result.argmax(axis=1)]
        return result[:, 0] if result.shape[1] == 1 else result

    def predict_labels(self, X: Any) -> Any:
        """A column for each of several labels that a row can have."""
        return self.classes[(self.outputs(X) > 0.5).astype(int)]

    def outputs(self, X: Any) -> Any:
        """A column for each target, or with the probability of each class."""
        table = self.table(X)
        result = np.zeros((table.shape[1], len(self.groups[0]["networks"][0]["offset"])))
        for first in range(0, len(result), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            chunk = np.ascontiguousarray(table[:, rows], np.float64)
            for share, values in self.terms(chunk):
                result[rows] += share * values
        return result

    def terms(self, chunk: Any) -> Any:
        """Each network's share and its predictions, for some rows of `table`."""
        for column, is_infinite in zip(self.columns, np.isinf(chunk).any(axis=1), strict=False):
            if is_infinite and column.used:
                raise ValueError(f"Column {column.name!r} is infinite. Use NaN for a gap.")
        derived = [_contrast(chunk, **contrast) for contrast in self.contrasts]
        derived += [_look_up(chunk, **lookup) for lookup in self.lookups]
        chunk = np.vstack([chunk, *derived]) if derived else chunk
        for group in self.groups:
            parts = [self._features(chunk, **inputs) for inputs in group["inputs"]]
            features = np.concatenate(parts, dtype=self.dtype)
            for network in group["networks"]:
                yield network["share"], _term(features, **network).T

    def table(self, X: Any) -> Any:
        """A line of numbers for each column."""
        lines: Any
        labels = list(X) if isinstance(X, dict) else getattr(X, "columns", None)
        if labels is not None:
            labels, lines = list(labels), [X[label] for label in labels]
        elif (lines := as_array(X).T).ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {lines.T.shape}.")
        if (labels is None or not self.named) and len(lines) != len(self.columns):
            raise ValueError(f"X has {len(lines)} columns, but the model has {len(self.columns)}.")
        if labels is None and lines.dtype.kind in "fiub" and not self.has_levels:
            return lines
        positions = find_columns(labels, len(lines), self.columns, self.named)
        table = np.full((len(self.columns), max(map(len, lines), default=0)), np.nan)
        for position, column in enumerate(self.columns):
            if column.used:
                with reading(column.name):
                    table[position] = _numbers(lines[positions[position]], column)
        return table

    def _features(
        self, table: Any, shape: str, column: Any, center: Any, scale: Any, fill: Any
    ) -> Any:
        z = table[column]
        gaps = np.isnan(z)
        if shape == "gap":
            return gaps
        z -= center[:, None]
        z *= scale[:, None]
        np.copyto(z, fill[:, None], where=gaps)
        if shape == "wave":
            z -= np.rint(z)
        return SHAPES[shape](z.clip(-self.z_limit, self.z_limit, out=z).astype(self.dtype))


def _term(
    z: Any,
    heights: Any,
    matrices: Any,
    biases: Any,
    activation: str,
    link: str,
    **ends: Any,
) -> Any:
    z = z * heights[:, None] if len(heights) else z
    for depth, matrix in enumerate(matrices):
        z = matrix.T @ (FUNCTIONS[activation](z) if depth else z)
        z += biases[depth][:, None]
    offset, scale, low, high, logs = (
        ends[name][:, None] for name in ("offset", "scale", "low", "high", "logs")
    )
    z = (offset + scale * z).clip(low, high)
    return np.exp(z, out=z, where=logs.astype(bool)) if link == "exp" else FUNCTIONS[link](z)


def _numbers(line: Any, column: Column) -> Any:
    # Polars would hand NumPy its times without their zone, and round its largest integers.
    is_exact = column.kind == "text" or getattr(getattr(line, "dtype", None), "time_zone", None)
    values = np.fromiter(line, object) if is_exact and hasattr(line, "to_list") else as_array(line)
    cells = read_cells(values, column.kind == "text")
    return cells.values if cells.kind == "number" else column.numbers(cells)
