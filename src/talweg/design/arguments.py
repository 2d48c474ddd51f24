"""The user's bounds, fixed inputs and steps, as the space that they describe."""

import difflib
import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from talweg.data.cells import is_gap, read_cells
from talweg.data.columns import UNSEEN, Column
from talweg.data.coverage import DAY
from talweg.design.space import Range, Space
from talweg.model.model import Model

_LISTED = 12


def read_space(model: Model, bounds: Any, fixed: Any, steps: Any) -> Space:
    """What the arguments leave open is as it was in training."""
    columns, coverage = model.schema.columns, model.coverage
    bounds = _by_position(_as_dict(bounds, len(columns)), columns, "bounds")
    fixed, steps = _by_position(fixed, columns, "fixed"), _by_position(steps, columns, "steps")
    row, ranges, levels = np.full(len(columns), np.nan), {}, {}
    constant = model.summary.get("constant_columns", ())
    for k, column in enumerate(columns):
        if k in steps and column.kind == "text":
            raise ValueError(f"{column.name!r} holds text, so it has no step.")
        if k in fixed:
            row[k] = _number(column, fixed[k])
        elif not column.used and column.name not in constant:
            continue  # An identifier or an empty column stays empty.
        elif column.kind == "text":
            levels[k] = _levels(column, bounds.get(k))
        else:
            step = min((each.steps[k] for each in coverage), default=0) if column.used else 0
            step = step or (1 / DAY if column.kind == "date" else 0)
            step = _step(column, steps[k]) if k in steps else step
            is_logarithmic = any(each.logs[k] for each in coverage)
            ranges[k] = _range(column, bounds.get(k), step, is_logarithmic)
    return Space(row, ranges, levels)


def find_name(wanted: Any, names: Sequence[str], what: str) -> int:
    """The position of a name; a position from 0 stands for itself."""
    if str(wanted) in names:
        return names.index(str(wanted))
    if isinstance(wanted, Integral) and 0 <= int(wanted) < len(names):
        return int(wanted)
    close = difflib.get_close_matches(str(wanted), names, n=1)
    guess = f" (is it {close[0]!r}?)" if close else ""
    raise ValueError(f"The model has no {what} {wanted!r}{guess}. It has {listing(names)}.")


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more


def _is_several(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "items")
    )


def _as_dict(bounds: Any, n_columns: int) -> Any:
    if hasattr(bounds, "lb"):  # SciPy's Bounds
        ends = (np.repeat(e, n_columns) if np.size(e) == 1 else e for e in (bounds.lb, bounds.ub))
        bounds = zip(*ends, strict=True)
    if not _is_several(bounds):
        return bounds
    pairs = list(bounds)
    if n_columns == 1 and len(pairs) == 2 and not any(map(_is_several, pairs)):
        pairs = [pairs]
    if len(pairs) != n_columns:
        raise ValueError(
            f"bounds needs a (low, high) pair for each of the {n_columns} columns, but it has "
            f"{len(pairs)}. To bound only some, give a dict by name."
        )
    return {_Position(k): pair for k, pair in enumerate(pairs)}


class _Position(int):
    """Never taken for a name, as 3 is where a column is called "3"."""


def _by_position(given: Any, columns: list[Column], argument: str) -> dict[int, Any]:
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise ValueError(f"{argument} must be a dict by column name, not {given!r}.")
    names = [column.name for column in columns]
    return {
        key if isinstance(key, _Position) else find_name(key, names, "input"): value
        for key, value in given.items()
    }


def _number(column: Column, value: Any) -> float:
    """One value as the model's matrix holds it."""
    if not isinstance(value, str) and not _is_several(value) and is_gap(value):
        return math.nan
    if column.kind == "date" and isinstance(value, Real) and column.zoned is None:
        return float(value)
    try:
        cells = read_cells(np.fromiter([value], object), column.kind == "text")
        (number,) = column.numbers(cells).tolist()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{value!r} is no value for {column.name!r}: {error}") from None
    if column.kind == "text" and number == UNSEEN:
        known = listing(column.levels) or "none"
        raise ValueError(f"{column.name!r} has no level {value!r}. The model knows {known}.")
    if math.isinf(number):
        raise ValueError(f"{column.name!r} needs a finite value, not {value!r}.")
    return number


def _levels(column: Column, allowed: Any) -> Any:
    allowed = list(allowed) if _is_several(allowed) else [allowed]
    if not allowed:
        raise ValueError(f"The bounds of {column.name!r} allow no level.")
    if all(level is None for level in allowed):
        return np.arange(len(column.levels), dtype=float) if column.levels else np.array([np.nan])
    return np.unique([_number(column, level) for level in allowed])


def _step(column: Column, step: Any) -> float:
    unit = {"date": " of days", "time": " of seconds"}.get(column.kind, "")
    if not (isinstance(step, Real) and 0 <= float(step) < math.inf):
        raise ValueError(f"The step of {column.name!r} must be a number{unit} ≥ 0, not {step!r}.")
    return float(step)


def _range(column: Column, pair: Any, step: float, is_logarithmic: bool) -> Range:
    ends = list(pair) if _is_several(pair) else [None, None] if pair is None else []
    if len(ends) != 2:
        raise ValueError(f"The bounds of {column.name!r} must be (low, high), not {pair!r}.")
    low, high = (
        usual if end is None else _number(column, end)
        for end, usual in zip(ends, (column.low, column.high), strict=True)
    )
    if not low <= high:
        why = " An end that is left out is that of the training range." * (None in ends)
        raise ValueError(f"The bounds of {column.name!r} are not in order: {pair!r}.{why}")
    # Dates count from the first one, which keeps the time of day that they all have.
    origin = 0.0 if column.kind == "number" else column.low
    if step and low < high:
        first, last = ((end - origin) / step for end in (low, high))
        first, last = math.ceil(first - 1e-5), math.floor(last + 1e-5)
        if first > last:
            raise ValueError(
                f"{column.name!r} goes by steps of {step:g}, and no such value lies within its "
                "bounds. Give it a smaller step, or a step of 0 to allow any value."
            )
        low, high = max(low, origin + first * step), min(high, origin + last * step)
    return Range(low, max(low, high), step, is_logarithmic and low > 0, column.kind == "number")
