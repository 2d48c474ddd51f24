"""One column of any type, brought to one form."""

import contextlib
import datetime
import re
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np

Kind = Literal["number", "text", "date", "time"]
COMPLEX = "Complex data not supported: give real and imaginary parts as columns."
TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}

_ONE_DAY = np.timedelta64(1, "D")

_SPREADSHEET_ERROR = r"#[A-Z][A-Z/0_]+[!?]|#N/A|#NV"
GAP_WORDS = rf"|\?|NA|(?i:n/a|nan|null|<na>)|NaT|\\N|{_SPREADSHEET_ERROR}"
# "None" or "-" may well be a category, but neither is a number or a date.
GAP_WORDS_AMONG_VALUES = rf"{GAP_WORDS}|(?i:na|n\.a\.?|none|missing|-nan)|[-\u2013\u2014.]+"
_GAP_WORD = re.compile(rf"\s*(?:{GAP_WORDS_AMONG_VALUES})\s*")


class Cells(NamedTuple):
    """Numbers, days since 1970, the seconds of a time, or positions in `levels`. NaN is a gap."""

    kind: Kind
    values: Any
    levels: tuple[Any, ...] = ()
    declared: bool = False  # whether the user made it categorical, whatever its levels look like
    zoned: bool = False  # whether its dates came with a time zone


class UnreadableCell(TypeError, ValueError):
    """A cell holds an object that has no meaning as an input."""


def is_gap(value: Any) -> bool:
    """Whether a value is missing, or is text that stands for a missing number or date."""
    if isinstance(value, str):
        return _GAP_WORD.fullmatch(value) is not None
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def level_name(value: Any) -> str:
    """A level as text. 3.0 is "3", since a gap turns a column of integers into floats."""
    whole = isinstance(value, (float, np.floating)) and float(value).is_integer()
    return str(int(value) if whole else value)


def as_array(values: Any) -> Any:
    """Any sequence or table as a plain array, in which masked cells are gaps."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        if values.dtype.kind in "mM":
            return values.filled(values.dtype.type("NaT"))
        gap: Any = np.nan if values.dtype.kind in "fiu" else None
        return np.where(values.mask, gap, values.data)
    array = np.asarray(values)
    # A gap beside text would otherwise become the text "nan".
    return np.asarray(values, object) if array.dtype.kind == "U" else array


def read_cells(values: Any, as_levels: bool = False) -> Cells:
    """The cells of a flat array. With `as_levels`, even numbers are levels, and keep all digits."""
    code = values.dtype.kind
    if code == "c":
        raise ValueError(COMPLEX)
    if code == "m":
        return Cells("time", values / np.timedelta64(1, "s"))
    if code == "M":
        return Cells("date", (values.astype("M8[us]") - np.datetime64(0, "us")) / _ONE_DAY)
    if code in "fiub" and not as_levels:
        return Cells("number", values.astype(np.float64, copy=False))
    items = values.tolist()
    types = set(map(type, items))
    for odd in types:
        if odd.__hash__ is None or (issubclass(odd, tuple) and not as_levels):
            raise UnreadableCell(
                f"a cell holds a {odd.__name__}, but each argument must be a string, a date, "
                "a time or a number."
            )
    if not as_levels and types <= {float, int, bool, str, type(None)}:
        with contextlib.suppress(ValueError):
            return Cells("number", np.array(items, np.float64))
    cells = read_levels(items)
    if as_levels or any(isinstance(level, str) for level in cells.levels):
        return cells
    kinds = set(map(_kind_of_object, cells.levels)) or {"number"}
    if len(kinds) > 1 or "text" in kinds:
        return cells
    zones = {getattr(level, "tzinfo", None) is not None for level in cells.levels}
    zoned = "date" in kinds and has_zone(zones)
    return Cells(kinds.pop(), look_up(cells, list(map(from_object, cells.levels))), zoned=zoned)


def read_levels(items: list[Any]) -> Cells:
    """Cells whose levels are the distinct items, in their own types."""
    levels = [item for item in dict.fromkeys(items) if isinstance(item, str) or not is_gap(item)]
    codes = {level: code for code, level in enumerate(levels)}
    values = np.fromiter(map(codes.get, items, [np.nan] * len(items)), np.float64, len(items))
    return Cells("text", values, tuple(levels))


def look_up(cells: Cells, by_level: Any) -> Any:
    """The number that `by_level` has for each cell's level."""
    codes = np.where(np.isnan(cells.values), -1, cells.values).astype(np.intp)
    return np.concatenate([by_level, [np.nan]])[codes]


def has_zone(zones: set[bool]) -> bool:
    if len(zones) > 1:
        raise ValueError("some of its times have a time zone and others have none.")
    return True in zones


def from_object(item: Any) -> float:
    """A date in days since 1970, a time or a duration in seconds, or a number as it is."""
    item = getattr(item, "start_time", item)  # A period counts from its start.
    if isinstance(item, datetime.datetime) and item.tzinfo:
        return item.timestamp() / 86_400
    if isinstance(item, (datetime.date, np.datetime64)):
        return float((np.array(item, "M8[us]") - np.datetime64(0, "us")) / _ONE_DAY)
    if isinstance(item, (datetime.timedelta, np.timedelta64)):
        return float(np.timedelta64(item) / np.timedelta64(1, "s"))
    if isinstance(item, datetime.time):
        return 3600 * item.hour + 60 * item.minute + item.second + item.microsecond / 1e6
    if isinstance(item, (complex, np.complexfloating)):
        raise ValueError(COMPLEX)
    return float(item)


def _kind_of_object(item: Any) -> Kind:
    if isinstance(item, (datetime.date, np.datetime64)) or hasattr(item, "start_time"):
        return "date"
    if isinstance(item, (datetime.time, datetime.timedelta, np.timedelta64)):
        return "time"
    return "number" if isinstance(item, (Number, np.bool_)) else "text"
