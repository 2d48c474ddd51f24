"""Rows as the user gave them, with their targets and weights checked."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Cells, as_array, is_gap, read_cells
from talweg.data.columns import reading
from talweg.data.table import Table
from talweg.optimize.objective import Vector


class Part(NamedTuple):
    """Rows as the user gave them. `y` has a column for each target."""

    table: Table
    y: NDArray[Any]
    target_names: list[str]
    row_weights: Vector  # empty if none were given
    first_row: int

    def cells(self, name: str, as_levels: bool) -> Cells:
        if name not in (names := self.table.names or []):
            raise ValueError(f"X has no column named {name!r}.")
        with reading(name):
            return self.table.cells(names.index(name), as_levels)


def read_part(X: Any, y: Any, sample_weight: Any, classify: bool, first_row: int = 0) -> Part:
    table = Table(X)
    if y is None:
        raise ValueError("Training requires y to be passed, but the target y is None.")
    check_paired(X, y=y, sample_weight=sample_weight)
    y = y.toarray() if hasattr(y, "toarray") else y
    name, values = getattr(y, "name", None), as_array(y) if np.ma.is_masked(y) else np.asarray(y)
    if values.ndim not in (1, 2) or len(values) != table.shape[0]:
        raise ValueError(f"X has {table.shape[0]} rows, but y has the shape {values.shape}.")
    values = values[:, None] if values.ndim == 1 else values
    if hasattr(y, "columns") and values.shape[1] == len(y.columns):
        names = [str(column) for column in y.columns]
    elif values.shape[1] == 1:
        names = [str(name) if name else "y"]
    else:
        names = [f"y{k}" for k in range(values.shape[1])]
    if not names:
        raise ValueError("y has no columns.")
    weights = _read_weights(sample_weight, len(values))
    return Part(table, _check_targets(values, classify, first_row), names, weights, first_row)


def check_paired(X: Any, **others: Any) -> None:
    """Rows are paired by position, so pandas' labels must not say otherwise."""
    for name, other in others.items():
        if not (hasattr(X, "iloc") and hasattr(other, "iloc")) or X.index.equals(other.index):
            continue
        if len(X) == len(other) and X.index.isin(other.index).all():
            raise ValueError(
                f"X and {name} have the same index labels in another order. Pair them by label "
                f"with {name}.loc[X.index], or by position with {name}.to_numpy()."
            )


def _check_targets(y: NDArray[Any], classify: bool, first_row: int) -> NDArray[Any]:
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts as targets.")
    y = y if classify else _numeric_targets(y)
    is_missing = np.isnan(y) if y.dtype.kind == "f" else np.zeros(y.shape, bool)
    if y.dtype.kind in "OTmM" and any(map(_is_no_label, set(labels := y.ravel().tolist()))):
        is_missing = np.reshape(list(map(_is_no_label, labels)), y.shape)
    # A row with a gap in some of several targets still trains the others.
    is_bad = is_missing.all(axis=1) | (y.dtype.kind == "f" and np.isinf(y).any(axis=1))
    if is_bad.any():
        row = first_row + int(is_bad.argmax())
        raise ValueError(f"y is missing (NaN) or infinite in row {row}, counting from 0.")
    if classify and y.dtype.kind == "f" and (y % 1 > 0).any():
        raise ValueError("Unknown label type: y is continuous. Is this a regression?")
    return y


def _is_no_label(label: Any) -> bool:
    return not isinstance(label, str) and is_gap(label)


def _numeric_targets(y: NDArray[Any]) -> NDArray[Any]:
    """A duration or a time of day becomes seconds."""
    if y.dtype.kind in "fiub":
        return np.ascontiguousarray(y, np.float64)
    with reading("y"):
        columns = [read_cells(column) for column in y.T]
    for cells in columns:
        if cells.kind == "date":
            raise ValueError("y holds dates. Give it as numbers, such as the days since a start.")
        if cells.kind == "text":
            odd = next((level for level in cells.levels if not is_float(level)), "text")
            raise ValueError(
                f"A regressor's y must be numbers, but it holds {odd!r}. Is this a classification?"
            )
    return np.column_stack([cells.values for cells in columns])


def _read_weights(sample_weight: Any, n_rows: int) -> Vector:
    if sample_weight is None:
        return np.empty(0)
    weights = np.array(as_array(sample_weight), np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"X has {n_rows} rows, but sample_weight has the shape {weights.shape}.")
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    return weights if weights.ndim else np.full(n_rows, weights)


def code_labels(labels: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct labels, with None for a gap, and each row's position among them."""
    if labels.dtype.kind != "O":
        found, codes = np.unique(labels, return_inverse=True)
        distinct = found.tolist()
    else:
        items = labels.tolist()  # Sorting Python objects is many times slower than hashing them.
        positions = {label: position for position, label in enumerate(dict.fromkeys(items))}
        distinct = list(positions)
        codes = np.fromiter(map(positions.get, items), np.intp, len(items))
    return [None if _is_no_label(label) else label for label in distinct], codes


def is_float(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (TypeError, ValueError):
        return False
