"""The columns that a model knows, and a table as a matrix of them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Cells, Kind, Table, level_name
from talweg.limits import check_memory
from talweg.optimize.objective import Vector

UNSEEN = -1.0  # the code of a level that the model does not know


class Column(NamedTuple):
    """In a matrix, text is a position in `levels`, a date is days since 1970, and a gap is NaN."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    low: float = 0.0  # the range in training
    high: float = 0.0
    used: bool = True  # false if it was constant or empty; it need not be given then


def to_matrix(table: Table, columns: Sequence[Column], by_name: bool) -> NDArray[Any]:
    """The table's numbers in the order of `columns`. It may share the table's memory."""
    positions: Sequence[int] = range(len(columns))
    if by_name and table.names is not None:
        found = {name: position for position, name in enumerate(table.names)}
        if missing := [c.name for c in columns if c.used and c.name not in found]:
            raise ValueError(f"X lacks the column {', '.join(map(repr, missing))}.")
        positions = [found.get(column.name, -1) for column in columns]
    elif table.shape[1] != len(columns):
        raise ValueError(
            f"X has {table.shape[1]} features, "
            f"but Talweg is expecting {len(columns)} features as input."
        )
    plain = not any(c.levels or (c.kind == "date" and table.numbers is None) for c in columns)
    if plain and (numbers := table.numeric_columns(positions)) is not None:
        return numbers
    check_memory(8.0 * table.shape[0] * len(columns), "The table")
    matrix = np.empty((len(columns), table.shape[0]))
    for values, position, column in zip(matrix, positions, columns, strict=True):
        text = column.kind == "text"
        values[:] = _numbers(table.cells(position, text), column) if column.used else np.nan
    return matrix.T


def refuse_infinity(matrix: NDArray[Any], columns: Sequence[Column]) -> None:
    for row, position in np.argwhere(np.isinf(matrix))[:1]:
        raise ValueError(
            f"Column {columns[position].name!r} is infinite in row {row}, counting from 0. "
            "Use NaN for a missing value."
        )


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _numbers(cells: Cells, column: Column) -> Vector:
    if cells.kind == column.kind != "text" or np.isnan(cells.values).all():
        return cells.values
    values, levels, gaps = cells.values, cells.levels, np.isnan(cells.values)
    if cells.kind == "number" and column.kind == "text":
        distinct, positions = np.unique(values, return_inverse=True)
        values, levels = positions.astype(float), tuple(map(level_name, distinct.tolist()))
    elif cells.kind != "text":
        raise ValueError(
            f"Column {column.name!r} holds {cells.kind}s, but in training it was {column.kind}."
        )
    if column.kind == "text":
        codes = {level: code for code, level in enumerate(column.levels)}
        lookup = [codes.get(level, UNSEEN) for level in levels]
    else:
        lookup = [_parse(level, column) for level in levels]
    return np.array([*lookup, math.nan])[np.where(gaps, -1, values).astype(np.intp)]


def _parse(text: str, column: Column) -> float:
    try:
        if column.kind == "number":
            return float(text)
        return float((np.datetime64(text) - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    except ValueError:
        raise ValueError(
            f"Column {column.name!r} holds {text!r}, which is not a {column.kind}."
        ) from None
