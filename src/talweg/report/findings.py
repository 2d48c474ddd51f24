"""The figures by which a fit is judged, as JSON data."""

import json
from typing import Any

import numpy as np

from talweg.auto.result import Fit
from talweg.data.cells import level_name
from talweg.data.examples import gather
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.optimize.objective import Matrix, Vector
from talweg.report.baseline import linear_baseline
from talweg.report.sensitivity import response, shuffle_effects

SAMPLED_ROWS = 10_000
PROBED_ROWS = 2000
POINTS, WORST_POINTS = 1000, 20
MOST_TARGETS = 8
MOST_CLASSES = 30  # in the confusion matrix
MOST_CLASS_CURVES = 6


def judge(fit: Fit) -> dict[str, Any]:
    """The model's summary, and these keys. A figure that is undefined or not finite is None.

    targets, classes: their names
    training: errors on a sample of training rows, in the form of `held_out`
    linear: a linear model's errors on the held-out rows; None if there are none
    details: for the classifier, or for each target (of many, those with the lowest R²):
        name, importance (`column` and `share`, largest first), responses, and `curves`, which
        names the rows of each response's `y`; then `confusion` and `calibration`, or `points` and
        `residuals`, all four on held-out rows if there are any, and otherwise on training rows
    """
    model, rng = fit.model, np.random.default_rng(0)
    sample = gather(fit.splits[0].train, SAMPLED_ROWS)
    training = Scored(sample, model.predict(sample.table))
    findings: dict[str, Any] = {
        **model.summary,
        "targets": model.schema.targets,
        "classes": None
        if model.schema.classes is None
        else list(map(level_name, model.schema.classes.tolist())),
        "training": model.loss.measure(model.schema, training),
        "linear": fit.held_out
        and model.loss.measure(model.schema, Scored(fit.held_out.rows, linear_baseline(fit))),
    }
    table = sample.table[rng.permutation(len(sample.table))[:PROBED_ROWS]]
    describe = _describe_targets if model.schema.classes is None else _describe_classes
    findings["details"] = describe(model, fit.held_out or training, table, findings)
    return json.loads(json.dumps(findings), parse_constant=lambda _: None)


def _describe_targets(
    model: Model, scored: Scored, table: Matrix, findings: dict[str, Any]
) -> list[dict[str, Any]]:
    errors = (findings["held_out"] or findings["training"])["targets"]
    r2 = np.array([errors[name]["r2"] for name in model.schema.targets], float)
    shown = sorted(np.argsort(r2)[:MOST_TARGETS].tolist())
    actual, (effects, totals) = (
        scored.rows.chosen(scored.rows.targets),
        shuffle_effects(model, table),
    )
    return [
        {"name": model.schema.targets[k], "curves": [model.schema.targets[k]]}
        | _residuals(actual[:, k], scored.predicted[:, k])
        | _dependence(model, table, effects[:, k], totals[k], [k], 8 if len(shown) == 1 else 3)
        for k in shown
    ]


def _describe_classes(
    model: Model, scored: Scored, table: Matrix, findings: dict[str, Any]
) -> list[dict[str, Any]]:
    names, (rows, probabilities) = findings["classes"], scored
    actual = rows.chosen(rows.targets)[:, 0].astype(np.intp)
    predicted = probabilities.argmax(axis=1)
    commonest = np.argsort(-np.bincount(actual, minlength=len(names)), kind="stable").tolist()
    # With two classes one curve says it all.
    curves = [1] if len(names) == 2 else sorted(commonest[:MOST_CLASS_CURVES])
    claimed = np.ones_like(predicted) if len(names) == 2 else predicted
    stated = probabilities[np.arange(len(actual)), claimed]
    effects, totals = shuffle_effects(model, table)
    return [
        {
            "name": model.schema.targets[0],
            "curves": [names[k] for k in curves],
            "confusion": _confusion(actual, predicted, names, sorted(commonest[:MOST_CLASSES])),
            "calibration": _calibration(stated, claimed == actual, rows.weights()),
        }
        | _dependence(model, table, effects.sum(axis=1), totals.sum(), curves, 8)
    ]


def _dependence(
    model: Model, table: Matrix, effects: Vector, total: Any, outputs: list[int], count: int
) -> dict[str, Any]:
    ranked = [
        j for j in np.argsort(-effects, kind="stable").tolist() if model.schema.columns[j].used
    ]
    return {
        "importance": [
            {"column": model.schema.columns[j].name, "share": float(effects[j] / (total or 1))}
            for j in ranked
        ],
        "responses": [response(model, table, j, outputs) for j in ranked[:count]],
    }


def _residuals(actual: Vector, predicted: Vector) -> dict[str, Any]:
    """`points` are a sample of the rows, with the worst ones added."""
    residuals = actual - predicted
    sampled = np.random.default_rng(0).permutation(len(actual))[:POINTS]
    shown = np.union1d(sampled, np.argsort(np.abs(residuals))[-WORST_POINTS:])
    reach = np.abs(residuals).max() or 1.0
    bins = 2 * min(int(len(actual) ** 0.5 / 2) + 2, 20) + 1
    counts, edges = np.histogram(residuals, bins, (-reach, reach))
    return {
        "points": {"actual": actual[shown].tolist(), "predicted": predicted[shown].tolist()},
        "residuals": {"edges": edges.tolist(), "counts": counts.tolist()},
    }


def _confusion(actual: Any, predicted: Any, names: list[str], shown: list[int]) -> dict[str, Any]:
    """`counts[actual][predicted]`. A last class of None stands for all those not shown."""
    classes = [names[k] for k in shown] + [None] * (len(shown) < len(names))
    place = np.full(len(names), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (place[actual], place[predicted]), 1)
    return {"classes": classes, "counts": counts.tolist()}


def _calibration(stated: Vector, right: Any, weights: Vector) -> list[dict[str, Any]]:
    """For each tenth of the scale, the mean probability and how often it came true."""
    tenths = np.minimum(stated * 10, 9).astype(int)
    return [
        {
            "stated": float(np.average(stated[inside], weights=weights[inside])),
            "observed": float(np.average(right[inside], weights=weights[inside])),
            "rows": int(inside.sum()),
        }
        for inside in (tenths == tenth for tenth in np.unique(tenths))
    ]
