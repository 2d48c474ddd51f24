"""Targets that are points along one curve, such as a spectrum or a response over time."""

import re
from typing import Any, NamedTuple

import numpy as np

from talweg.losses.loss import Scored
from talweg.optimize.objective import Indices, Matrix, Vector

FEWEST_TARGETS = 5
SMOOTH = 0.4  # the mean squared difference of neighbours, over that of any two targets
RELATED = 0.5  # the correlation of neighbours
EXAMPLES = {"A close fit": 0.1, "A typical fit": 0.5, "A poor fit": 0.9, "The worst fit": 1.0}


class Axis(NamedTuple):
    order: Indices  # of the targets along it
    places: Vector  # in that order
    name: str | None  # None if the places are only positions


def find_axis(names: list[str], actual: Matrix) -> Axis | None:
    """Targets form a curve if each moves with its neighbours, far more than with the others."""
    if len(names) < FEWEST_TARGETS or len(actual) < 3:
        return None
    axis = _axis_in_names(names) or Axis(
        np.arange(len(names)), np.arange(len(names), dtype=float), None
    )
    known = np.ma.masked_invalid(actual[:, axis.order])
    values = known - known.mean(axis=0)
    left, right = values[:, :-1], values[:, 1:]
    correlation = (left * right).mean(0) / np.ma.sqrt((left**2).mean(0) * (right**2).mean(0))
    steps, any_two = ((left - right) ** 2).mean(), 2 * values.var(axis=1, ddof=1).mean()
    return axis if np.ma.median(correlation) > RELATED and steps < SMOOTH * any_two else None


def describe_curves(axis: Axis, scored: Scored) -> dict[str, Any]:
    """The axis, and rows from across the range of errors. Their points are in its order."""
    actual, predicted = scored.actual[:, axis.order], scored.predicted[:, axis.order]
    errors = np.sqrt(np.ma.masked_invalid((actual - predicted) ** 2).mean(axis=1)).filled(0)
    ranked, numbers = np.argsort(errors), scored.rows.row_numbers()
    rows = {title: ranked[round(level * (len(ranked) - 1))] for title, level in EXAMPLES.items()}
    return {
        "axis": {"name": axis.name, "places": axis.places.tolist()},
        "examples": [
            {
                "title": title,
                "row": int(numbers[row]),
                "rmse": float(errors[row]),
                "actual": actual[row].tolist(),
                "predicted": predicted[row].tolist(),
            }
            for title, row in rows.items()
        ],
    }


def _axis_in_names(names: list[str]) -> Axis | None:
    """Names such as "t=0.5" and "t=10" differ in just one number, which is the place."""
    parts = [re.split(r"((?:(?<![\w.])-)?\d+(?:\.\d+)?)", name) for name in names]
    if len(set(map(len, parts))) > 1:
        return None
    varying = [k for k, texts in enumerate(zip(*parts, strict=True)) if len(set(texts)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:
        return None
    (k,) = varying
    places = np.array([float(part[k]) for part in parts])
    order = np.argsort(places, kind="stable")
    pattern = "".join([*parts[0][:k], "…", *parts[0][k + 1 :]])
    return Axis(order, places[order], pattern.strip("…=_: "))
