"""The forms in which a table is put to the kernel: its inputs and targets, with or without logs."""

from typing import NamedTuple

import numpy as np

from talweg.data.copies import number_distinct, row_hashes
from talweg.losses.link import Link, Mask, with_logs
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Matrix, Vector
from talweg.waves.kernel import SATURATED_ROWS, Sample
from talweg.waves.search import Form

NUMBERS = (Shape.LINEAR, Shape.SOFT, Shape.ASINH)
FAR = 5.0  # A column whose range is so many times that of its middle 80% is always compressed.
SHARP = 1e6  # above this, asinh is a logarithm to twelve digits
LOW_TAIL = 3.0  # the ratio of the lowest decile to the minimum, from which a log may be too harsh
COARSEST = 0.7  # The step between the flags of classes counts as so many standard deviations.
LEAST_WEIGHT = 1e-8  # No row weighs less than this share of the heaviest.
HANDICAP = 1.5  # Each use of logarithms must gain this much log evidence.


class Distinct(NamedTuple):
    """Rows without their exact copies, which would pass for proof that there is no noise."""

    table: Matrix
    targets: Matrix
    weights: Vector  # with a mean of one
    groups: Indices
    positions: Indices  # of each of the original rows among these

    @classmethod
    def of(cls, shard: Shard, groups: Indices, are_copies: bool) -> "Distinct":
        """`are_copies` says whether the rows of a group have the same inputs, or nearly."""
        table, targets = shard.chosen(shard.table), shard.chosen(shard.targets)
        identity = np.column_stack([groups, targets, *([] if are_copies else [table])])
        positions = number_distinct(row_hashes(identity, np.arange(len(table))))[0]
        first = np.unique(positions, return_index=True)[1]
        weights = np.bincount(positions, shard.weights())
        weights = np.maximum(weights, LEAST_WEIGHT * weights.max())
        return cls(table[first], targets[first], weights / weights.mean(), groups[first], positions)


class Inputs(NamedTuple):
    """The kernel sees `(features − center) / width`."""

    name: str
    features: Matrix
    center: Vector
    width: Vector
    values: Matrix


class Outputs(NamedTuple):
    """The kernel sees `(targets − center) / width`, after taking `logs`, where targets vary."""

    logs: Mask
    center: Vector
    width: Vector
    values: Matrix


class TableForm(Form):
    def __init__(self, rows: Distinct, inputs: Inputs, outputs: Outputs) -> None:
        self.inputs, self.outputs = inputs, outputs
        varies, logs = outputs.width > 0, outputs.logs
        unscaled = outputs.center + outputs.width * outputs.values
        shapes = [1 / rows.weights]
        if logs.all() and len(logs) == 1:  # noise of one size shrinks on a log scale
            shapes.append(np.exp(2 * (outputs.center - unscaled)[:, 0].clip(max=20)) / rows.weights)
        # A gap's flag and a date's cycles have lengths of their own.
        kinds = inputs.features[:, 0] * len(Shape) + inputs.features[:, 1]
        columns = np.unique(kinds, return_inverse=True)[1]
        targets = outputs.values[:, varies]
        super().__init__(
            Sample(
                inputs.values, columns, targets, np.array(shapes), rows.groups, _rounding(targets)
            ),
            np.log(outputs.width[varies]).sum() + unscaled[:, logs].sum(axis=1),
            HANDICAP * (int(logs.any()) + (inputs.name != "scaled")),
        )


def table_forms(rows: Distinct, features: Matrix, targets: Matrix, logs: bool) -> list[TableForm]:
    """Each distinct form, the plainest first. `logs` says whether `targets` may take any."""
    inputs: dict[bytes, Inputs] = {}
    for name in ("scaled", "logarithmic", "softly logarithmic"):
        recoded = np.array([_recode(Feature(*row), rows.table, name) for row in features.tolist()])
        if recoded.tobytes() not in inputs:
            inputs[recoded.tobytes()] = _inputs(name, recoded, rows.table)
    positive = (targets.min(axis=0) > 0) & (np.ptp(targets, axis=0) > 0) & logs
    outputs = [
        _outputs(targets, rows, which) for which in np.unique([positive & False, positive], axis=0)
    ]
    return [TableForm(rows, each, other) for each in inputs.values() for other in outputs]


def _rounding(targets: Matrix) -> Vector:
    """The variance of rounding to a target's finest step, if some of its values are equal.

    Equal targets at nearly equal inputs would otherwise pass for proof that there is no noise.
    """
    steps = np.diff(np.sort(targets, axis=0), axis=0)
    finest = np.where(steps > 0, steps, np.inf).min(axis=0, initial=COARSEST)
    return finest**2 / 12 * (steps == 0).any(axis=0) * (len(targets) > SATURATED_ROWS)


def _recode(feature: Feature, table: Matrix, name: str) -> Feature:
    column = int(feature.column)
    values = table[~np.isnan(table[:, column]), column]
    if feature.shape not in NUMBERS or not len(values):
        return feature
    least, low, middle, high, most = np.quantile(values, [0, 0.1, 0.5, 0.9, 1], method="nearest")
    shape, center, scale = Shape.LINEAR, middle, 1 / (most - least or 1)
    if name != "scaled" and least >= 0 and ((least < values) & (values < most)).any():
        soft = name != "logarithmic" and low >= LOW_TAIL * least
        if soft:
            shape, center, scale = Shape.ASINH, 0.0, 4 / np.median(values[values > 0])
        elif least > 0 and most < SHARP * least:
            shape, center, scale = Shape.ASINH, 0.0, SHARP / least
        elif least > 0:
            shape, center, scale = Shape.ASINH, 0.0, 1 / least
    if shape == Shape.LINEAR and most - least > FAR * (high - low) > 0:
        shape, scale = Shape.ASINH, 1 / (high - low)
    return Feature(column, shape, center, scale, (middle - center) * scale)


def _inputs(name: str, features: Matrix, table: Matrix) -> Inputs:
    count = len(features)
    net = Architecture(features, (), count, "identity")
    values = Member(net, np.eye(count + 1, count).ravel(), Link.numbers(np.zeros(count))).predict(
        table
    )
    low, high = values.min(axis=0), values.max(axis=0)
    center, width = (low + high) / 2, np.where(low < high, high - low, 1)
    return Inputs(name, features, center, width, (values - center) / width)


def _outputs(targets: Matrix, rows: Distinct, logs: Mask) -> Outputs:
    values = with_logs(targets, logs)
    varies = np.ptp(values, axis=0) > 0
    center = np.where(varies, np.average(values, axis=0, weights=rows.weights), values[0])
    width = values.std(axis=0) * varies if varies.any() else np.full(len(varies), 1e-100)
    return Outputs(logs, center, width, (values - center) / np.where(varies, width, 1))
