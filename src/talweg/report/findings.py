"""The figures by which a model is judged, as JSON data."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np

from talweg.data.cells import level_name
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.optimize.objective import Vector
from talweg.report.basis import Basis
from talweg.report.classes import describe_classes
from talweg.report.sensitivity import importance, response, shuffled
from talweg.report.target_curves import describe_curves, find_axis

POINTS, WORST_POINTS = 1000, 20
MOST_TARGETS = 8
RESPONSES, RESPONSES_A_TARGET = 8, 3  # for a single target, and for each of several

Detail = dict[str, Any]


def judge(model: Model, basis: Basis) -> dict[str, Any]:
    """The model's summary, and these keys. A figure that is undefined or not finite is None.

    targets, classes: their names
    loss: its `name`, its settings, and the key of its figure in `error_name`
    basis: the rows that `details` are on: "held_out", "training" or "given"
    training, given: errors on such rows in the form of `held_out`, or None
    given_rows_seen: how many given rows equal training rows; None if that is unknown
    linear: a linear model's errors on the held-out or given rows, or None
    details: for each target (of many, the hardest), or for all if they form a curve:
        name, importance (`column` and `share`, largest first), responses, and `curves`, which
        names the rows of each response's `y`; then `points` and `residuals`, or `axis` and
        `examples`, or `confusion`, `calibration` and `rankings`
    """
    schema, loss = model.schema, model.loss
    errors = loss.measure(schema, basis.scored)
    classes = None if schema.classes is None else list(map(level_name, schema.classes.tolist()))
    findings = {
        **model.summary,
        "targets": schema.targets,
        "classes": classes,
        "loss": {"name": loss.name, "error_name": loss.error_name, **asdict(loss)},
        "networks": len(model.members),
        "basis": basis.kind,
        "training": basis.training and loss.measure(schema, basis.training),
        "given": errors if basis.kind == "given" else None,
        "given_rows_seen": basis.n_seen,
        "linear": basis.linear,
        "details": _details(model, basis, classes, errors),
    }
    return json.loads(json.dumps(findings), parse_constant=lambda _: None)


def _details(
    model: Model, basis: Basis, classes: list[str] | None, errors: dict[str, Any]
) -> list[Detail]:
    names, scored, columns = model.schema.targets, basis.scored, model.schema.columns
    table = shuffled(
        max(scored, basis.training or scored, key=lambda s: len(s.predicted)).rows.table
    )
    by_output, overall = importance(model, table)
    # Each part has its figures, the importances, and the outputs whose responses it shows.
    parts: list[tuple[Detail, Vector, list[int]]] = []
    if classes and len(names) == 1:
        actual = scored.actual[:, 0].astype(np.intp)
        outputs, detail = describe_classes(classes, actual, scored.predicted, scored.rows.weights())
        parts.append(({"name": names[0], **detail}, overall, outputs))
    elif not classes and (axis := find_axis(names, scored.actual)):
        along = [names[k] for k in axis.order]
        detail = {"name": f"{along[0]} to {along[-1]}", "curves": along}
        parts.append((detail | describe_curves(axis, scored), overall, axis.order.tolist()))
    else:
        for k in _hardest(names, scored, errors, "auc" if classes else "r2"):
            detail = {"name": names[k], **_describe_target(scored, k, classes)}
            parts.append((detail | {"curves": [names[k]]}, by_output[k], [k]))

    count = RESPONSES if len(parts) == 1 else RESPONSES_A_TARGET
    n_curves = min(count * len(parts), len(columns))
    respond = cache(lambda position: response(model, table, position, n_curves))

    def curve(position: int, outputs: list[int]) -> Detail:
        (x, y, at_gap), column = respond(position), columns[position]
        return {
            "column": column.name,
            "kind": column.kind,
            "x": (x.astype(str) if column.kind == "date" else x).tolist(),
            "y": y[:, outputs].T.tolist(),
            "at_gap": [] if at_gap is None else at_gap[outputs].tolist(),
        }

    for detail, shares, outputs in parts:
        ranked = [j for j in np.argsort(-shares, kind="stable").tolist() if columns[j].used]
        detail["importance"] = [{"column": columns[j].name, "share": shares[j]} for j in ranked]
        detail["responses"] = [curve(j, outputs) for j in ranked[:count]]
    return [detail for detail, _, _ in parts]


def _hardest(names: list[str], scored: Scored, errors: dict[str, Any], figure: str) -> list[int]:
    figures = np.array([errors["targets"][name][figure] for name in names], float)
    has_rows: Any = ~np.isnan(scored.actual).all(axis=0)
    return sorted([k for k in np.argsort(figures).tolist() if has_rows[k]][:MOST_TARGETS])


def _describe_target(scored: Scored, k: int, classes: list[str] | None) -> Detail:
    """One of several numbers or labels, on the rows that have it."""
    known = ~np.isnan(scored.actual[:, k])
    actual, predicted = scored.actual[known, k], scored.predicted[known, k]
    if classes is None:
        return _residuals(actual, predicted)
    both, weights = np.column_stack([1 - predicted, predicted]), scored.rows.weights()[known]
    return describe_classes(classes, actual.astype(np.intp), both, weights, positive=1)[1]


def _residuals(actual: Vector, predicted: Vector) -> Detail:
    """`points` are a sample of the rows, with the worst ones added."""
    residuals = actual - predicted
    sampled = np.random.default_rng(0).permutation(len(actual))[:POINTS]
    shown = np.union1d(sampled, np.argsort(np.abs(residuals))[-WORST_POINTS:])
    reach = np.abs(residuals).max() or 1.0
    bins = 2 * min(int(len(actual) ** 0.5 / 2) + 2, 20) + 1
    counts, edges = np.histogram(residuals, bins, (-reach, reach))
    return {
        "points": {"actual": actual[shown].tolist(), "predicted": predicted[shown].tolist()},
        "residuals": {
            "edges": edges.tolist(),
            "counts": counts.tolist(),
            "below": float(np.mean(residuals <= 0)),
        },
    }
