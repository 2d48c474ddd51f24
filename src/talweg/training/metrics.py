"""Errors of predictions, as JSON data."""

from typing import Any, NamedTuple

import numpy as np

from talweg.data.examples import to_shard
from talweg.data.schema import Schema
from talweg.data.survey import read_part
from talweg.model.model import Model
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

TINY = 1e-15  # the least probability that a logarithm sees


class Scored(NamedTuple):
    """Rows and their predictions. A class in `rows.targets` is its position among the classes."""

    rows: Shard
    predicted: Matrix


def evaluate(model: Model, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
    """The model's errors on labelled rows."""
    shard = to_shard(read_part(X, y, sample_weight, model.schema.classes is not None), model.schema)
    if not len(shard.index):
        raise ValueError("There are no rows to score.")
    return measure(model.schema, Scored(shard, model.predict(shard.chosen(shard.table))))


def measure(schema: Schema, scored: Scored) -> dict[str, Any]:
    """`rows`, then `accuracy`, `log_loss` and `auc`, or `rmse`, `mae` and `r2`.

    A regression also has those three for each target, under `targets`. None is undefined.
    """
    shard, predicted = scored
    actual, share = shard.chosen(shard.targets), shard.weights()
    share = share / share.sum()
    if schema.classes is not None:
        labels = actual[:, 0].astype(np.intp)
        present = np.unique(labels).tolist()
        # One class against the rest, for each class; with two, both give the same area.
        areas = [_auc(predicted[:, k], labels == k, share) for k in present[len(present) <= 2 :]]
        return {
            "rows": len(labels),
            "accuracy": float(share @ (predicted.argmax(axis=1) == labels)),
            "log_loss": float(share @ log_losses(predicted, actual)),
            "auc": float(np.mean(areas)) if areas else None,
        }
    squared, absolute = share @ (predicted - actual) ** 2, share @ np.abs(predicted - actual)
    variance = np.where(np.ptp(actual, axis=0) > 0, share @ (actual - share @ actual) ** 2, 0)
    targets = {
        name: {"rmse": mse**0.5, "mae": mae, "r2": 1 - mse / spread if spread else None}
        for name, mse, mae, spread in zip(
            schema.targets, squared.tolist(), absolute.tolist(), variance.tolist(), strict=True
        )
    }
    r2 = [errors["r2"] for errors in targets.values() if errors["r2"] is not None]
    return {
        "rows": len(actual),
        "rmse": float(squared.mean()) ** 0.5,
        "mae": float(absolute.mean()),
        "r2": sum(r2) / len(r2) if r2 else None,
        "targets": targets,
    }


def headline_error(scored: Scored, classify: bool) -> float:
    """The log-loss, or the RMSE over all targets."""
    shard, predicted = scored
    actual, weights = shard.chosen(shard.targets), shard.weights()
    if classify:
        return float(weights @ log_losses(predicted, actual) / weights.sum())
    return float((weights @ (predicted - actual) ** 2).mean() / weights.sum()) ** 0.5


def log_losses(probabilities: Matrix, targets: Matrix) -> Vector:
    chosen = np.take_along_axis(probabilities, targets.astype(np.intp), axis=1)[:, 0]
    return -np.log(np.maximum(chosen, TINY))


def _auc(scores: Vector, positive: Any, weights: Vector) -> float:
    """The chance that a positive row outscores a negative one, with ties counting half."""
    order = np.argsort(scores[positive])
    ranked, below = scores[positive][order], np.append(0, weights[positive][order].cumsum())
    lower, upper = (
        below[np.searchsorted(ranked, scores[~positive], side)] for side in ("left", "right")
    )
    return float(1 - np.average(lower + upper, weights=weights[~positive]) / (2 * below[-1]))
