"""An estimator's parameters as JSON data, for the model file."""

import dataclasses
from typing import Any

import numpy as np

from talweg.optimize.method import Method
from talweg.optimize.methods.registry import METHODS


def to_json(value: Any) -> Any:
    """Functions and random generators cannot be kept, and become None."""
    if isinstance(value, Method):
        settings = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"method": value.name, "settings": to_json(settings)}
    if isinstance(value, dict):  # as pairs, since class labels need not be text
        return {"items": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.dtype) or value is np.float32 or value is np.float64:
        return np.dtype(value).name
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | range | np.ndarray):
        return [to_json(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if isinstance(value, dict) and "method" in value:
        return METHODS[value["method"]](**from_json(value["settings"]))
    return dict(from_json(value["items"])) if isinstance(value, dict) else value
