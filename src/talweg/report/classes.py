"""The figures of a classifier: confusions, rankings and calibration."""

from typing import Any

import numpy as np

from talweg.losses.log_loss import auc
from talweg.optimize.objective import Indices, Matrix, Vector

MOST_CLASSES = 30  # in the confusion matrix
MOST_CURVES = 6
CURVE_POINTS = 200
RECALLS = 0.25, 0.5, 0.75, 0.9, 0.99  # A threshold is given for each of these recalls.
BINS = 3, 10  # at least and at most
ROWS_A_BIN = 20


def describe_classes(
    names: list[str],
    actual: Indices,
    probabilities: Matrix,
    weights: Vector,
    positive: int | None = None,
) -> tuple[list[int], dict[str, Any]]:
    """The classes that get curves, and the figures.

    Of two classes that is `positive` or else the rarer, and of many the commonest and the rarest.
    """
    counts, predicted = np.bincount(actual, minlength=len(names)), probabilities.argmax(axis=1)
    commonest = np.argsort(-counts, kind="stable").tolist()
    present = commonest[: np.count_nonzero(counts)]
    if len(names) == 2:
        shown = [commonest[1] if positive is None else positive]
        claimed = np.full_like(predicted, shown[0])
    else:
        half = MOST_CURVES // 2
        shown, claimed = sorted({*present[:half], *present[-half:]}), predicted
    stated = probabilities[np.arange(len(actual)), claimed]
    return shown, {
        "curves": [names[k] for k in shown],
        "confusion": _confusion(actual, predicted, names, sorted(commonest[:MOST_CLASSES])),
        "calibration": _calibration(stated, claimed == actual, weights),
        "rankings": [
            {"class": names[k], **_ranking(probabilities[:, k], actual == k, weights)}
            for k in shown
            if len(present) > 1
        ],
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
    """The mean probability and how often it came true, in bins of equally many rows."""
    count = int(np.clip(len(stated) // ROWS_A_BIN, *BINS))
    bins = np.searchsorted(np.quantile(stated, np.arange(1, count) / count), stated)
    return [
        {
            "stated": float(np.average(stated[inside], weights=weights[inside])),
            "observed": float(np.average(right[inside], weights=weights[inside])),
            "rows": int(inside.sum()),
        }
        for inside in (bins == k for k in np.unique(bins))
    ]


def _ranking(scores: Vector, positive: Any, weights: Vector) -> dict[str, Any]:
    """The ROC and precision-recall curves of one class against the rest, as the threshold falls."""
    thresholds, step = np.unique(-scores, return_inverse=True)
    hits, alarms = (np.bincount(step, weights * rows).cumsum() for rows in (positive, ~positive))
    recall, false_alarms, precision = hits / hits[-1], alarms / alarms[-1], hits / (hits + alarms)
    # The points that are kept lie evenly along the ROC curve.
    along = recall + false_alarms
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)))
    return {
        "auc": auc(scores, positive, weights),
        "average_precision": float(np.diff(recall, prepend=0) @ precision),
        "share": float(precision[-1]),
        "operating_points": [
            {
                "threshold": -thresholds[k],
                "recall": recall[k],
                "precision": precision[k],
                "false_alarms": false_alarms[k],
            }
            for k in np.unique(np.searchsorted(recall, RECALLS))
        ],
        "recall": recall[kept].tolist(),
        "false_alarms": false_alarms[kept].tolist(),
        "precision": precision[kept].tolist(),
    }
