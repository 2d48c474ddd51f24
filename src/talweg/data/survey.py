"""A first look at the user's rows: the kinds of columns, their levels, and the classes."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Kind, Table, is_gap
from talweg.data.columns import Column, as_number
from talweg.limits import check_limit
from talweg.optimize.objective import Vector

MOST_LEVELS = 1000  # rarer levels count as unseen
FEW_LEVELS = 20  # up to this many, even a level seen once gets an input


class Part(NamedTuple):
    """Rows as the user gave them. `y` has a column for each target."""

    table: Table
    y: NDArray[Any]
    target_names: list[str]
    row_weights: Vector  # empty if none were given
    first_row: int


def read_part(X: Any, y: Any, sample_weight: Any, classify: bool, first_row: int = 0) -> Part:
    table = Table(X)
    if y is None:
        raise ValueError("Training requires y to be passed, but the target y is None.")
    name, values = getattr(y, "name", None), np.asarray(y)
    if values.ndim not in (1, 2) or len(values) != table.shape[0]:
        raise ValueError(f"X has {table.shape[0]} rows, but y has the shape {values.shape}.")
    values = values[:, None] if values.ndim == 1 else values
    if hasattr(y, "columns") and values.shape[1] == len(y.columns):
        names = [str(column) for column in y.columns]
    elif values.shape[1] == 1:
        names = [name if isinstance(name, str) and name else "y"]
    else:
        names = [f"y{k}" for k in range(values.shape[1])]
    if not names or (classify and len(names) > 1):
        raise ValueError(
            f"y has {len(names)} columns; a regressor takes one or more, a classifier one."
        )
    weights = _read_weights(sample_weight, len(values))
    return Part(table, _check_targets(values, classify, first_row), names, weights, first_row)


def _check_targets(y: NDArray[Any], classify: bool, first_row: int) -> NDArray[Any]:
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts as targets.")
    if y.dtype.kind == "O" and any(map(is_gap, set(y.ravel().tolist()))):
        y = np.array([[np.nan if is_gap(item) else 0.0 for item in row] for row in y])
    if not classify:
        try:
            y = np.ascontiguousarray(y, np.float64)
        except ValueError as error:
            raise ValueError(
                f"A regressor's y must be numbers ({error}). Is this a classification?"
            ) from None
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = first_row + int(np.argmin(np.isfinite(y).all(axis=1)))
        raise ValueError(f"y is missing (NaN) or infinite in row {row}, counting from 0.")
    if classify and y.dtype.kind == "f" and (y != np.round(y)).any():
        raise ValueError("Unknown label type: y is continuous. Is this a regression?")
    return y


def _read_weights(sample_weight: Any, n_rows: int) -> Vector:
    if sample_weight is None:
        return np.empty(0)
    weights = np.array(sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"X has {n_rows} rows, but sample_weight has the shape {weights.shape}.")
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    return weights if weights.ndim else np.full(n_rows, weights)


@dataclass(frozen=True)
class Survey:
    n_rows: int
    names: list[str] | None
    target_names: list[str]
    kinds: list[Kind]
    declared: set[int]  # columns that the user made categorical
    levels: dict[int, Counter[str]]
    labels: Counter[Any]  # the total weight of each class
    label_type: np.dtype[Any]

    @classmethod
    def of(cls, part: Part, classify: bool) -> "Survey":
        table, (n_rows, n_columns) = part.table, part.table.shape
        kinds: list[Kind] = ["number"] * n_columns
        declared, levels, labels = set(), {}, Counter[Any]()
        for position in range(n_columns if table.numbers is None else 0):
            kinds[position], values, names, is_declared = table.cells(position)
            if kinds[position] == "text":
                counts = np.bincount(
                    values[~np.isnan(values)].astype(np.intp), minlength=len(names)
                )
                levels[position] = Counter(dict(zip(names, counts.tolist(), strict=True)))
                declared |= {position} if is_declared else set()
        if classify:
            classes, codes = code_labels(part.y[:, 0])
            weights = np.bincount(codes, part.row_weights if len(part.row_weights) else None)
            labels.update(dict(zip(classes, weights.tolist(), strict=True)))
        return cls(
            n_rows, table.names, part.target_names, kinds, declared, levels, labels, part.y.dtype
        )

    def __add__(self, other: "Survey") -> "Survey":
        levels = {k: Counter[str]() for k in self.levels | other.levels}
        labels = Counter[Any]()
        for survey in (self, other):
            labels.update(survey.labels)
            for position, counts in survey.levels.items():
                levels[position].update(counts)
        # A part whose column is empty cannot tell its kind.
        kinds = [b if a == "number" else a for a, b in zip(self.kinds, other.kinds, strict=True)]
        label_type = np.promote_types(self.label_type, other.label_type)
        rows, declared = self.n_rows + other.n_rows, self.declared | other.declared
        return Survey(
            rows, self.names, self.target_names, kinds, declared, levels, labels, label_type
        )

    def columns(self) -> list[Column]:
        names = self.names or [f"x{position}" for position in range(len(self.kinds))]
        return [
            Column(name, kind, self._kept_levels(position, name) if kind == "text" else ())
            for position, (name, kind) in enumerate(zip(names, self.kinds, strict=True))
        ]

    def classes(self) -> NDArray[Any]:
        check_limit("classes", len(self.labels))
        if not self.labels.total():
            raise ValueError("Every row's weight is zero.")
        if sum(weight > 0 for weight in self.labels.values()) < 2:
            raise ValueError("y has only one class; a classifier needs at least two classes.")
        if len(self.labels) > max(FEW_LEVELS, self.n_rows / 2):
            warnings.warn(
                "Most rows have a class of their own. Is this a regression?", stacklevel=2
            )
        try:
            return np.array(sorted(self.labels), self.label_type)
        except TypeError:
            raise ValueError(
                "y mixes labels of different types, such as text and numbers."
            ) from None

    def _kept_levels(self, position: int, name: str) -> tuple[str, ...]:
        counts = self.levels[position]
        if position not in self.declared:
            _refuse_numbers_as_text(name, counts)
        least = 1 if len(counts) <= FEW_LEVELS else 2
        ranked = sorted((-count, level) for level, count in counts.items() if count >= least)
        return tuple(sorted(level for _, level in ranked[:MOST_LEVELS]))


def code_labels(labels: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct labels, and each row's position among them."""
    if labels.dtype.kind != "O":
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct.tolist(), codes
    items = labels.tolist()  # sorting Python objects is many times slower than hashing them
    positions = {label: position for position, label in enumerate(dict.fromkeys(items))}
    return list(positions), np.fromiter(map(positions.get, items), np.intp, len(items))


def _refuse_numbers_as_text(name: str, counts: Counter[str]) -> None:
    numbers = {level: as_number(level) for level in counts}
    odd = [level for level, number in numbers.items() if number is None]
    if len(counts) - len(odd) < 5 or sum(counts[level] for level in odd) > counts.total() / 4:
        return
    if odd or any(number and not number.is_integer() for number in numbers.values()):
        exception = f", apart from {odd[0]!r}" if odd else ""
        raise ValueError(
            f"Column {name!r} is text but holds numbers{exception}. "
            "Convert it to numbers, with NaN for a gap, or give it a categorical dtype."
        )
