"""An estimator's parameters as JSON data, for the model file."""

import dataclasses
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from talweg.model.labels import build_label, describe_label
from talweg.optimize.method import Method
from talweg.optimize.methods.registry import METHODS


def to_json(value: Any) -> Any:
    """Functions and random generators become None, and a method of the user's own "auto"."""
    if isinstance(value, Method):
        if METHODS.get(value.name) is not type(value):
            return "auto"
        settings = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"method": value.name, "settings": to_json(settings)}
    if isinstance(value, dict):  # These are pairs, since class labels need not be text.
        return {"items": [[describe_label(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.dtype) or value is np.float32 or value is np.float64:
        return np.dtype(value).name
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [to_json(item) for item in value]
    if isinstance(value, str | int):
        return value
    return float(value) if isinstance(value, Real) else None


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {build_label(key): from_json(item) for key, item in value["items"]}
    # Files of format 1 may hold the name and settings of a method of the user's own.
    with suppress(KeyError, TypeError):
        return METHODS[value["method"]](**from_json(value["settings"]))
    return "auto"
