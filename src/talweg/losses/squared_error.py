"""The squared error, whose best prediction is the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.data.moments import Moments
from talweg.data.schema import Schema
from talweg.losses.link import Link, with_logs
from talweg.losses.loss import Loss, Scored, formulas
from talweg.network.kernels.losses import Formula
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix


@dataclass(frozen=True)
class SquaredError(Loss):
    name = "squared_error"
    task = "regression"

    def link(self, examples: Examples, logs: NDArray[np.bool_]) -> Link:
        moments = examples.rows.add_up(_moments, logs) if logs.any() else examples.targets
        # A constant target is then predicted exactly, whatever the network gives.
        factor = np.where(moments.low < moments.high, moments.std, 0)
        return Link("numbers", moments.mean, factor, logs)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.SQUARED)

    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        actual, predicted, share = scored.actual, scored.predicted, scored.rows.weights()
        share = share / share.sum()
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

    def error(self, scored: Scored) -> float:
        squares, weights = (scored.predicted - scored.actual) ** 2, scored.rows.weights()
        return float((weights @ squares).mean() / weights.sum()) ** 0.5

    def residuals(self, rows: Shard, predicted: NDArray[Any], link: Link) -> NDArray[Any]:
        errors = (predicted - rows.targets) / np.where(link.factor, link.factor, 1)
        return np.clip(errors, -1e50, 1e50)  # a log-scale network can be that far off


def _moments(shard: Shard, logs: NDArray[np.bool_]) -> Moments:
    return Moments.of(with_logs(shard.targets, logs), shard.index)
