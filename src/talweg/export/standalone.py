"""A model exported by Talweg. It needs only NumPy: call `predict(X)`.

X is a data frame, a dict of columns, or rows with a cell for each of `COLUMNS`, in that order.
None and NaN are gaps. A date is a date object, ISO text, or days since 1970.
"""

from __future__ import annotations

import base64
import datetime
from typing import Any

import numpy as np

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
    "logistic": _logistic,
    "softmax": _softmax,
}


def array(dtype: str, shape: tuple[int, ...], encoded: str) -> Any:
    return np.frombuffer(base64.b64decode(encoded), dtype).reshape(shape)


class Predictor:
    """The column encoding and the committee. Inside, an array has a line for each unit."""

    def __init__(
        self, columns: Any, named: bool, classes: Any, groups: Any, z_limit: float
    ) -> None:
        self.columns, self.named, self.classes, self.groups = columns, named, classes, groups
        self.z_limit = z_limit
        self.dtype = groups[0]["networks"][0]["layers"][0].dtype
        self.codes = [{level: i for i, level in enumerate(c["levels"])} for c in columns]

    def predict(self, X: Any) -> Any:
        """The target of each row, a column for each of several targets, or the likeliest label."""
        result = self.outputs(X)
        if self.classes is not None:
            return self.classes[result.argmax(axis=1)]
        return result[:, 0] if result.shape[1] == 1 else result

    def outputs(self, X: Any) -> Any:
        """A column for each target, or with the probability of each class."""
        table = self._table(X)
        result = np.zeros((table.shape[1], len(self.groups[0]["networks"][0]["offset"])))
        for first in range(0, len(result), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            chunk = np.ascontiguousarray(table[:, rows], np.float64)
            for position in np.flatnonzero(np.isinf(chunk).any(axis=1)):
                if (column := self.columns[position])["used"]:
                    raise ValueError(f"Column {column['name']!r} is infinite. Use NaN for a gap.")
            for group in self.groups:
                parts = [self._features(chunk, **inputs) for inputs in group["inputs"]]
                features = np.concatenate(parts, dtype=self.dtype)
                for network in group["networks"]:
                    result[rows] += self._term(features, **network).T
        return result

    def _table(self, X: Any) -> Any:
        if isinstance(X, dict) or hasattr(X, "columns"):
            names = list(X if isinstance(X, dict) else X.columns)
            if self.named and all(isinstance(name, str) for name in names):
                for column in self.columns:
                    if column["used"] and column["name"] not in names:
                        raise ValueError(f"X lacks the column {column['name']!r}.")
                names = [column["name"] for column in self.columns]
            lines: Any = [X[name] if name in X else None for name in names]  # noqa: SIM401
        elif (lines := _as_array(X).T).ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {lines.T.shape}.")
        if len(lines) != len(self.columns):
            raise ValueError(f"X has {len(lines)} columns, but the model has {len(self.columns)}.")
        if isinstance(lines, np.ndarray) and lines.dtype.kind in "fiub" and not any(self.codes):
            return lines
        n_rows = max((len(line) for line in lines if line is not None), default=0)
        table = np.full((len(lines), n_rows), np.nan)
        for position, column in enumerate(self.columns):
            try:
                if column["used"]:
                    table[position] = _numbers(lines[position], column, self.codes[position])
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {column['name']!r} cannot be read: {error}") from None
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
        self, z: Any, layers: Any, activation: str, link: str, share: float, **ends: Any
    ) -> Any:
        for depth, layer in enumerate(layers):
            z = layer[:-1].T @ (FUNCTIONS[activation](z) if depth else z)
            z += layer[-1, :, None]
        offset, scale, low, high, logs = (
            ends[name][:, None] for name in ("offset", "scale", "low", "high", "logs")
        )
        z = (offset + scale * z).clip(low, high)
        return share * (np.exp(z, out=z, where=logs > 0) if link == "exp" else FUNCTIONS[link](z))


def _as_array(values: Any) -> Any:
    result = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values
    result = np.asarray(result)
    return np.asarray(values, object) if result.dtype.kind == "U" else result


def _numbers(line: Any, column: Any, codes: dict[str, int]) -> Any:
    """Numbers, days since 1970, or positions among the levels, where an unknown level is -1."""
    values = _as_array(line)
    if values.dtype.kind == "M" and column["kind"] == "date":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind in "cM":
        raise TypeError(f"it holds {values.dtype}, but in training it was {column['kind']}")
    if values.dtype.kind in "fiub":
        values = values.astype(np.float64, copy=False)
        if column["kind"] != "text":
            return values
    cells = values.tolist()
    numbers = {cell: _number(cell, column["kind"], codes) for cell in set(cells)}
    return [numbers[cell] for cell in cells]


def _number(cell: Any, kind: str, codes: dict[str, int]) -> Any:
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return np.nan
    if kind == "text":
        whole = isinstance(cell, (float, np.floating)) and float(cell).is_integer()
        return codes.get(str(int(cell) if whole else cell), -1)
    if kind == "date" and isinstance(cell, datetime.datetime) and cell.tzinfo:
        return cell.timestamp() / 86_400
    if kind == "date" and isinstance(cell, (str, datetime.date, np.datetime64)):
        return (np.datetime64(cell) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return float(cell)
