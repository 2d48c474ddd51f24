"""A classifier's labels as JSON data, and back with their types."""

import datetime
import decimal
import fractions
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DURATION = "days", "seconds", "microseconds"
_FROM_TEXT: dict[str, Callable[[Any], Any]] = {
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "Decimal": decimal.Decimal,
    "Fraction": fractions.Fraction,
    "UUID": uuid.UUID,
}
# A file can name only these of pandas' classes. Each is built from the attributes listed here.
_PANDAS = {
    "Interval": lambda label: (label.left, label.right, label.closed),
    "Period": lambda label: (str(label), label.freqstr),
    "Timedelta": lambda label: (label.to_timedelta64(),),
    "Timestamp": lambda label: (label.isoformat(),),
}


def describe_classes(classes: NDArray[Any]) -> dict[str, Any]:
    dtype = classes.dtype
    name = dtype.kind if dtype.kind in "UT" else str(dtype)  # Text takes the length that it needs.
    labels = classes.tolist() if dtype.kind in "biuUT" or name == "float64" else list(classes)
    return {"values": list(map(describe_label, labels)), "dtype": name}


def build_classes(entry: dict[str, Any]) -> NDArray[Any]:
    labels = list(map(build_label, entry["values"]))
    if entry["dtype"] == "object":
        return np.fromiter(labels, object)  # np.array would take tuples for rows.
    classes = np.array(labels, "T" if entry["dtype"].startswith("StringDType") else entry["dtype"])
    if classes.dtype.kind in "biuUT" and classes.tolist() != labels:
        raise ValueError("its classes do not fit their type")
    return classes


def describe_label(label: Any) -> Any:
    """A label of any other class becomes its text, since opening a file imports no user's code."""
    name = type(label).__name__
    if isinstance(label, np.generic) and not isinstance(label, str | bytes):
        little = np.array(label, label.dtype.newbyteorder("<"))
        return {"type": "numpy", "value": [little.dtype.str, little.tobytes().hex()]}
    if isinstance(label, str | int | float):
        return label
    if isinstance(label, bytes):
        return {"type": "bytes", "value": label.hex()}
    if isinstance(label, tuple):
        return {"type": "tuple", "value": list(map(describe_label, label))}
    if name in _PANDAS and type(label).__module__.startswith("pandas"):
        return {"type": name, "value": describe_label(_PANDAS[name](label)), "text": str(label)}
    if isinstance(label, datetime.timedelta):
        return {"type": "timedelta", "value": [getattr(label, unit) for unit in _DURATION]}
    if name in _FROM_TEXT and type(label).__module__ in (
        "datetime",
        "decimal",
        "fractions",
        "uuid",
    ):
        return {"type": name, "value": str(label)}
    return str(label)


def build_label(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    kind, value = entry["type"], entry["value"]
    if kind == "numpy":
        (label,) = np.frombuffer(bytes.fromhex(value[1]), value[0])
        return label
    if kind == "bytes":
        return bytes.fromhex(value)
    if kind == "tuple":
        return tuple(map(build_label, value))
    if kind == "timedelta":
        return datetime.timedelta(*value)
    if kind in _PANDAS:
        with suppress(ImportError):
            import pandas

            return getattr(pandas, kind)(*build_label(value))
        return entry["text"]
    return _FROM_TEXT[kind](value)
