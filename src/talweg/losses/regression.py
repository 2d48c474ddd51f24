"""What the losses for numbers share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.data.examples import Examples
from talweg.data.moments import Moments
from talweg.data.schema import Schema
from talweg.losses.link import Link, Mask, with_logs
from talweg.losses.loss import BadTarget, Loss, Scored, average
from talweg.losses.zero import lies_against_zero
from talweg.network.rows import Shard
from talweg.optimize.objective import Vector

WIDE_TARGET = 30.0  # the ratio of its high to its low values, from which a log scale is tried


@dataclass(frozen=True)
class Regression(Loss):
    task = "regression"

    def link(self, examples: Examples, logs: Mask) -> Link:
        offset, factor = self.scaling(examples, logs)
        low = np.where(lies_against_zero(examples) & ~logs, 0.0, -np.inf)
        # A constant target is then predicted exactly, whatever the network gives.
        is_constant = examples.targets.low >= examples.targets.high
        return Link.numbers(offset, np.where(is_constant, 0, factor), logs, low)

    def scaling(self, examples: Examples, logs: Mask) -> tuple[Vector, Vector]:
        """The link's offsets and factors."""
        moments = examples.rows.add_up(_moments, logs) if logs.any() else examples.targets
        return moments.mean, moments.std

    def may_take_logs(self, examples: Examples) -> Mask:
        is_positive = examples.targets.low > 0
        if not is_positive.any():
            return is_positive
        low, high = np.nanquantile(examples.sample.targets, [0.02, 0.98], axis=0)
        return is_positive & (high >= WIDE_TARGET * low)

    def check(self, examples: Examples, link: Link | None = None) -> None:
        if link is not None:
            need = "this model learned that target on a log scale; fit a new one"
            require_positive(examples, link.logs, need)

    def measure(self, schema: Schema, scored: Scored) -> dict[str, Any]:
        """`rmse`, `mae`, `r2` and the loss's own error, over all targets and under `targets`."""
        rows, actual, errors = scored.rows, scored.actual, scored.predicted - scored.actual
        squared, variance = (
            average(errors**2, rows),
            average((actual - average(actual, rows)) ** 2, rows),
        )
        varies = np.fmin.reduce(actual) < np.fmax.reduce(actual)
        figures = {
            self.error_name: average(self.values(scored.predicted, actual), rows),
            "rmse": np.sqrt(squared),
            "mae": average(np.abs(errors), rows),
            "r2": np.where(varies, 1 - squared / np.where(variance, variance, 1), np.nan),
        }
        table = np.where(np.isnan(actual).all(axis=0), np.nan, list(figures.values())).T
        overall = np.ma.masked_invalid(table).mean(axis=0).filled(np.nan)
        overall[list(figures).index("rmse")] = np.sqrt(squared.mean())

        def named(values: Vector) -> dict[str, float | None]:
            return {k: v if v == v else None for k, v in zip(figures, values.tolist(), strict=True)}

        targets = dict(zip(schema.targets, map(named, table), strict=True))
        return {"rows": len(actual), **named(overall), "targets": targets}


def require_positive(examples: Examples, which: Any, need: str, or_zero: bool = False) -> None:
    """Raise `BadTarget` for the first row in which one of these targets is too low."""
    least = 0.0 if or_zero else np.nextafter(0, 1)
    for k in np.flatnonzero(which & (examples.targets.low < least))[:1]:
        row, value = min(examples.rows.add_up(_first_below, k, least))
        raise BadTarget(examples.schema.targets[k], row, value, need)


def _first_below(shard: Shard, k: int, least: float) -> list[tuple[int, float]]:
    rows = shard.index[shard.targets[shard.index, k] < least][:1].tolist()
    return [(row + shard.first_row, float(shard.targets[row, k])) for row in rows]


def _moments(shard: Shard, logs: Mask) -> Moments:
    return Moments.of(with_logs(shard.targets, logs), shard.index)
