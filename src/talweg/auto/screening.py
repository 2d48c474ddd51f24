"""A first look for wild targets, by a small network that they cannot mislead.

A network that is trained on the squared error bends toward a wild target or learns it by heart, and
either hides it. The pilot network is trained briefly, on the absolute error of scaled targets.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from talweg.auto.wild import FEWEST_ROWS, Surroundings, apart_from_the_rest, is_harmful, most_wild
from talweg.data.examples import Examples, Split, gather, join
from talweg.learners.costs import soap_step
from talweg.learners.design import Design
from talweg.learners.encoding import FEW_FLAGS, FLAG_ROWS, plain_features
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.plain import Plain
from talweg.losses.link import Link
from talweg.losses.loss import Head, formulas
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import Shape
from talweg.network.kernels.losses import Formula
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Indices, Matrix, Vector
from talweg.optimize.stopping import Stopping

HIDDEN, BATCH, STEPS, MOST_WORK = (16, 16), 64, 300, 1e9
# Beyond this share of the targets' extent, an error counts by its size and not its square.
MARGIN = 0.1
SKEWED = 2.0  # the upper half's range over the lower half's, from which the scale is logarithmic
ENOUGH_ROWS = 400  # With fewer rows, a wild error must exceed the targets' extent by more.
# A row so many extents from the median may be right, and only beyond the pilot's reach.
FAR_INPUT = 6.0
# Where a table is larger than its sample, each part adds so many of its worst rows.
WORST_ROWS = 200


class Scale(NamedTuple):
    """Targets on a scale that a few wild ones leave as it is."""

    knee: Vector  # above which the scale is logarithmic; 0 if it is not
    center: Vector
    extent: Vector

    @classmethod
    def of(cls, targets: Matrix) -> "Scale":
        tail = max(0.03, (most_wild(len(targets)) + 0.5) / len(targets))
        low, middle, high = np.nanquantile(targets, [tail, 0.5, 1 - tail], axis=0)
        knee = np.zeros(len(low))
        for k in np.flatnonzero((low >= 0) & (high - middle > SKEWED * (middle - low))):
            knee[k] = np.quantile(targets[targets[:, k] > 0, k], 0.03)
        bent = cls(knee, 0 * knee, 0 * knee + 1).apply(np.array([low, middle, high]))
        extent = (bent[2] - bent[0]) / (-2 * NormalDist().inv_cdf(tail))
        return cls(knee, bent[1], np.where(low < high, extent, 1))

    def apply(self, targets: Matrix) -> Matrix:
        bent = np.where(self.knee, np.arcsinh(targets / np.where(self.knee, self.knee, 1)), targets)
        return (bent - self.center) / self.extent

    def undo(self, scaled: Matrix) -> Matrix:
        bent = self.center + self.extent * scaled
        return np.where(self.knee, self.knee * np.sinh(np.clip(bent, -300, 300)), bent)


def without_wild_rows(examples: Examples, options: Options) -> Examples:
    """The examples without the rows whose targets are slips, unless the loss withstands those."""
    loss, sample = options.loss_function, examples.sample
    if options.classify or loss.is_robust or examples.n_rows < FEWEST_ROWS:
        return examples
    loss.check(examples)
    if np.isnan(sample.targets).all(axis=0).any():
        return examples
    scale = Scale.of(sample.targets)
    pilot, rows = _train_pilot(examples, scale), sample
    if len(sample.index) < examples.n_rows:
        rows = join([sample, *examples.rows.add_up(_worst, pilot, scale)])
        once = np.unique(rows.row_numbers(), return_index=True)[1]
        rows = gather(LocalRows(rows.subset(once)), len(once))
    predicted, scaled = pilot.predict(rows.table), scale.apply(rows.targets)
    errors = np.nan_to_num(scaled - predicted)
    raw = np.nan_to_num(rows.targets - scale.undo(predicted))
    is_large = np.abs(errors) > max(1.0, np.sqrt(ENOUGH_ROWS / examples.n_rows))
    surroundings, wild = Surroundings(examples, rows.table), set[int]()
    for k in np.flatnonzero(is_large.any(axis=0)):
        suspects = apart_from_the_rest(np.abs(errors[:, k]))
        if scale.knee[k]:
            more = _skewed_suspects(errors[:, k] * scale.extent[k], raw[:, k], rows.targets[:, k])
            suspects = np.union1d(suspects, more)
        if len(suspects := suspects[is_large[suspects, k]]) and is_harmful(raw[:, k], suspects):
            suspects = suspects[~_has_far_input(rows.table, suspects, examples)]
            wild.update(surroundings.slips(suspects, scaled[:, k], errors[:, k]).tolist())
    return examples.without(rows.row_numbers()[sorted(wild)].tolist()) if wild else examples


def _train_pilot(examples: Examples, scale: Scale) -> Member:
    sample, features = examples.sample, plain_features(examples, FEW_FLAGS, FLAG_ROWS)
    features[features[:, 1] == Shape.LINEAR, 1] = Shape.ASINH
    width = sample.targets.shape[1]
    net = Architecture(features, HIDDEN, width, "silu")
    steps = int(np.clip(MOST_WORK / soap_step(net, BATCH), STEPS / 6, STEPS))
    batches: Any = {"batch_size": BATCH, "steps_per_iteration": steps}
    design = Design(
        net,
        Head(Link.unscaled("numbers", width), formulas(width, Formula.PINBALL, MARGIN, 0.5)),
        SOAP(0.03, schedule="linear", weight_decay=0.1, **batches),
        Stopping(1, tol=0),
        "float32",
    )
    targets = np.clip(scale.apply(sample.targets), -20, 20)
    rows = LocalRows(replace(sample, targets=targets, row_weights=np.empty(0)))
    job = Job(Plain(design), Split(rows), (examples.seed,), n_jobs=1)
    return job.learner.fit(job, None).members[0]


def _skewed_suspects(log_errors: Vector, errors: Vector, targets: Vector) -> Indices:
    """Rows that stand apart by their errors, or by their ratios to the prediction.

    A small ratio does no harm, unless the target has crossed zero.
    """
    ratios = np.exp(np.minimum(np.where(targets < 0, np.abs(log_errors), log_errors), 700))
    return np.union1d(apart_from_the_rest(ratios), apart_from_the_rest(np.abs(errors)))


def _has_far_input(table: Matrix, rows: Indices, examples: Examples) -> Indices:
    """Whether each of these rows is the extreme of a column, and far from all but a few rows."""
    ordered = np.sort(table, axis=0)  # Gaps come last.
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    ranks = np.rint(np.outer([0, 0.03, 0.5, 0.97, 1], last)).astype(np.intp)
    least, low, middle, high, most = np.take_along_axis(ordered, ranks, axis=0)
    cells, is_number = table[rows], [column.kind != "text" for column in examples.schema.columns]
    is_far = np.abs(cells - middle) > FAR_INPUT * (high - low) / 3.8
    return (is_far & (low < high) & is_number & ((cells == least) | (cells == most))).any(axis=1)


def _worst(shard: Shard, pilot: Member, scale: Scale) -> list[Shard]:
    errors = scale.apply(shard.chosen(shard.targets)) - pilot.predict(shard.chosen(shard.table))
    worst = np.argsort(-np.abs(np.nan_to_num(errors)).max(axis=1, initial=0))[:WORST_ROWS]
    return [gather(LocalRows(shard.subset(worst)), WORST_ROWS)] if len(worst) else []
