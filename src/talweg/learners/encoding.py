"""Choosing a network's features from the statistics of its columns."""

from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from talweg.data.columns import Column
from talweg.data.examples import Examples
from talweg.learners.derivation import Derivation
from talweg.learners.level_statistics import MANY_LEVELS
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

CYCLES = (1.0, 7.0, 365.2425)  # in days
DAY = 86_400.0  # in seconds, as times of day are
CLIP = 3.0  # standard deviations, which a softly clipped number approaches
FAR = 10.0  # Values beyond so many times the range of the middle 90% have no say in the scale.
RAMP_HEIGHT = 0.3  # low, so that a network leans on ramps only where it must
MOST_RAMPS = 240  # over all columns
MOST_FLAGS = 1000  # With a named solver, a column gets at most so many flags.
RACED_FLAGS, FEW_FLAGS = 400, 16  # over all columns of many levels; for one that has statistics
FLAG_ROWS = 20  # a rarer level's flag would let a network memorize its rows
SHAPE_NAMES = {Shape.LINEAR: "standardized", Shape.SOFT: "softly clipped", Shape.ASINH: "asinh"}


def plain_features(examples: Examples, most_flags: int = MOST_FLAGS, least_rows: int = 0) -> Matrix:
    """Standardized numbers, flags for levels and for gaps, and the cycles of dates.

    Among many levels, only the commonest have a flag, and only those with `least_rows` rows.
    """
    inputs, features = examples.inputs, []
    statistics = zip(inputs.count.tolist(), inputs.mean.tolist(), inputs.std.tolist(), strict=True)
    for position, (column, (count, mean, std)) in enumerate(
        zip(examples.schema.columns, statistics, strict=True)
    ):
        if not column.used:
            continue
        codes: Any = range(len(column.levels))
        if len(codes) > (MANY_LEVELS if least_rows else most_flags):
            cells = examples.sample.table[:, position]
            counts = np.bincount(cells[cells >= 0].astype(np.intp), minlength=len(codes))
            common = np.argsort(-counts, kind="stable")[:most_flags]
            codes = np.sort(common[counts[common] >= least_rows])
        features += [Feature(position, Shape.LEVEL, code, fill=1) for code in codes]
        if column.kind != "text" and column.low < column.high:
            features.append(Feature(position, Shape.LINEAR, mean, 1 / std))
        if column.kind == "date":
            features += _cycles(
                position, column, examples.rows.add_up(_count_times_of_day, position) > 0
            )
        if column.kind == "time" and column.low >= 0 and DAY / 2 < column.high <= DAY:
            features += [Feature(position, Shape.WAVE, start, 1 / DAY) for start in (0, DAY / 4)]
        if count < examples.n_rows:
            features.append(Feature(position, Shape.GAP))
    return np.array(features, np.float64).reshape(-1, FIELDS)


class Encoding(NamedTuple):
    features: Matrix
    name: str = "standardized"
    is_number: Vector | float = 0.0  # for each feature
    is_ramp: Vector | float = 0.0
    derivation: Derivation | None = None


class Encoder:
    """The encodings that the candidates of one table choose among.

    A ramp is a feature that rises between two neighbouring quantiles of a column, and is flat
    elsewhere. With ramps, a network easily learns a step or a bend at a certain value.
    """

    def __init__(self, examples: Examples) -> None:
        self.examples, self.derivation = examples, Derivation(examples)
        n_many = sum(len(column.levels) > MANY_LEVELS for column in examples.schema.columns)
        self.plain = plain_features(
            examples, max(RACED_FLAGS // max(n_many, 1), FEW_FLAGS), FLAG_ROWS
        )
        self.narrow = plain_features(examples, FEW_FLAGS, FLAG_ROWS) if n_many else self.plain
        self.encode = cache(self._encode)

    def _encode(
        self,
        numbers: str = "soft",
        ramps: int = 0,
        ramp: str = "ramp",
        most_ramps: int = MOST_RAMPS,
        derived: bool = False,
    ) -> Encoding:
        """Numbers through one shape, and up to `ramps` ramps for each column.

        With `derived`, it reads contrasts, and statistics take the place of most flags.
        """
        shape, ramp_shape = Shape[numbers.upper()], Shape[ramp.upper()]
        n_columns, derivation = len(self.examples.schema.columns), self.derivation
        contrasts = [Feature(j, Shape.LINEAR) for j in self._samples if derived and j >= n_columns]
        statistics = (
            derivation.statistics.features(n_columns + derivation.contrasts.width) * derived
        )
        plain = self.narrow if statistics else self.plain
        ramps = min(ramps, most_ramps // max(len(self._samples), 1))
        features, roles = [], []
        for column, *fields in [*plain.tolist(), *contrasts]:
            feature = Feature(int(column), *fields)
            is_number = feature.shape == Shape.LINEAR
            values = self._samples.get(feature.column) if is_number else None
            extra = [] if values is None else _ramps(feature.column, values, ramps, ramp_shape)
            features += [feature if values is None else _recode(feature, values, shape), *extra]
            roles += [(is_number, False)] + [(False, True)] * len(extra)
        is_number, is_ramp = np.reshape(roles + [(True, False)] * len(statistics), (-1, 2)).T * 1.0
        additions = {"ramped": is_ramp.any(), "contrasted": contrasts, "target-encoded": statistics}
        name = ", ".join([SHAPE_NAMES[shape], *(word for word in additions if additions[word])])
        table = np.array(features + statistics, float).reshape(-1, FIELDS)
        return Encoding(
            table, name, is_number, is_ramp, derivation if contrasts or statistics else None
        )

    @cached_property
    def _samples(self) -> dict[int, Vector]:
        """The sorted values of each number and each contrast that has more than two."""
        table, samples = self.derivation.contrasts.extend(self.examples.sample.table), {}
        numbers = self.plain[self.plain[:, 1] == Shape.LINEAR, 0].astype(int).tolist()
        for column in [*numbers, *range(len(self.examples.schema.columns), table.shape[1])]:
            values = np.sort(table[:, column])
            values = values[: np.searchsorted(values, np.nan)]
            if np.count_nonzero(np.diff(values)) > 1:
                samples[column] = values
        return samples


def _quantiles(ordered: Vector, levels: Vector | list[float]) -> Vector:
    return ordered[np.rint(np.multiply(levels, len(ordered) - 1)).astype(int)]


def _recode(plain: Feature, values: Vector, shape: Shape) -> Feature:
    low, lower, middle, upper, high = _quantiles(values, [0.05, 0.25, 0.5, 0.75, 0.95]).tolist()
    if shape == Shape.ASINH and lower < upper:
        scale = 2 / (upper - lower)
        spread = np.arcsinh((values - middle) * scale).std()
        return Feature(plain.column, shape, middle, scale, height=1 / spread)
    if low < high:
        values = values[np.abs(values - middle) <= FAR * (high - low)]
    center, std = values.mean(), values.std()
    if shape == Shape.LINEAR:
        return Feature(plain.column, shape, center, 1 / std)
    return Feature(plain.column, Shape.SOFT, center, 1 / (CLIP * std), height=CLIP)


def _ramps(column: int, values: Vector, count: int, shape: Shape) -> list[Feature]:
    if not count:
        return []
    # One value that fills most rows, such as zero, must not take the ramps from the others.
    distinct, repeats = np.unique(values, return_counts=True)
    for _ in range(3):
        repeats = np.minimum(repeats, np.ceil(repeats.sum() / count).astype(int))
    edges = np.unique(_quantiles(distinct.repeat(repeats), np.linspace(0, 1, count + 1))).tolist()
    if len(edges) < 3:
        return []
    middle, slope = values[len(values) // 2], 2.0 if shape == Shape.RAMP else 1.2
    return [
        Feature(column, shape, center, scale, (middle - center) * scale, RAMP_HEIGHT)
        for center, scale in (((a + b) / 2, slope / (b - a)) for a, b in pairwise(edges))
    ]


def _cycles(position: int, column: Column, has_hours: bool) -> list[Feature]:
    periods = [p for p in CYCLES if column.high - column.low >= p and (p > 1 or has_hours)]
    return [Feature(position, Shape.WAVE, p * phase, 1 / p) for p in periods for phase in (0, 0.25)]


def _count_times_of_day(shard: Shard, position: int) -> int:
    return int(np.count_nonzero(shard.table[shard.index, position] % 1 > 0))
