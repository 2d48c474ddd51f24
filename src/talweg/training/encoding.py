"""Choosing a network's features from the statistics of its columns."""

import numpy as np

from talweg.model.columns import Column
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix
from talweg.training.examples import Examples

CYCLES = (1.0, 7.0, 365.2425)  # in days


def plain_features(examples: Examples) -> Matrix:
    """Standardized numbers, a flag for each level and for gaps, and the cycles of dates."""
    inputs, features = examples.inputs, []
    statistics = zip(inputs.count.tolist(), inputs.mean.tolist(), inputs.std.tolist(), strict=True)
    for position, (column, (count, mean, std)) in enumerate(
        zip(examples.blank.columns, statistics, strict=True)
    ):
        if not column.used:
            continue
        features += [
            Feature(position, Shape.LEVEL, code, fill=1) for code in range(len(column.levels))
        ]
        if column.kind != "text" and column.low < column.high:
            features.append(Feature(position, Shape.LINEAR, mean, 1 / std))
        if column.kind == "date":
            features += _cycles(
                position, column, examples.rows.add_up(_count_times_of_day, position) > 0
            )
        if count < examples.n_rows:
            features.append(Feature(position, Shape.GAP))
    return np.array(features, np.float64).reshape(-1, FIELDS)


def _cycles(position: int, column: Column, has_hours: bool) -> list[Feature]:
    periods = [p for p in CYCLES if column.high - column.low >= p and (p > 1 or has_hours)]
    return [Feature(position, Shape.WAVE, p * phase, 1 / p) for p in periods for phase in (0, 0.25)]


def _count_times_of_day(shard: Shard, position: int) -> int:
    return int(np.count_nonzero(shard.table[shard.index, position] % 1 > 0))
