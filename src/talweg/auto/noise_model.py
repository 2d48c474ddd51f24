"""A small network that learns where a model's held-out errors are larger."""

from typing import Any

import numpy as np

from talweg.auto.calibration import constant_noise
from talweg.data.examples import Split
from talweg.learners.costs import soap_step
from talweg.learners.design import Design
from talweg.learners.encoding import Encoder
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.plain import Plain
from talweg.learners.trainer import Trainer
from talweg.losses.link import Link
from talweg.losses.loss import Head, Scored, average, formulas
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.kernels.jitter import Jitter
from talweg.network.kernels.losses import Formula
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Matrix, Vector
from talweg.optimize.stopping import Stopping

FEWEST_ROWS = 50
FOLDS = 4
CHECKPOINTS, BATCH = 10, 128
STEPS = 2, 20  # between checkpoints, at least and at most
# No error counts as less than this share of the mean one, or luck would promise certainty.
FLOOR = 0.1
BLUR = 0.2  # noise on its inputs


def learn_noise(
    encoder: Encoder, options: Options, held_out: Scored, work: float
) -> tuple[Member, Matrix]:
    """A network for the variance at given columns and predictions, and that for the held-out rows.

    It learns the mean absolute error, which a long tail disturbs less than the mean square.
    """
    rows, predicted = held_out
    if len(predicted) < FEWEST_ROWS or not work:
        return constant_noise(held_out)
    errors = np.abs(predicted - rows.targets)
    size = np.maximum(average(errors, rows), 1e-150)
    logs = np.log(np.maximum(errors / size, FLOOR))
    shard = Shard(np.hstack([rows.table, predicted]), logs, rows.row_weights, rows.index)
    learner, folds = Plain(_design(encoder, predicted, work, options.dtype)), rows.index % FOLDS
    splits = (
        Split(LocalRows(shard.subset(folds != k)), LocalRows(shard.subset(folds == k)))
        for k in range(FOLDS)
    )
    jobs = [Job(learner, split, (encoder.examples.seed, k), work) for k, split in enumerate(splits)]
    members = [trained.members[0] for trained in Trainer(options.n_jobs).run(jobs)]
    noise = np.empty_like(predicted)
    for k, member in enumerate(members):
        noise[folds == k] = size**2 * np.exp(2 * member.predict(shard.table[folds == k]))
    return _merge(members, size), noise


def _design(encoder: Encoder, predicted: Matrix, work: float, dtype: Any) -> Design:
    features, width = [*encoder.encode().features], predicted.shape[1]
    for column, values in enumerate(predicted.T, len(encoder.examples.schema.columns)):
        least, low, middle, high = np.quantile(values, [0, 0.1, 0.5, 0.9])
        if low < high:
            features.append(Feature(column, Shape.ASINH, middle, 4 / (high - low)))
        if high > 3 * low > 0 <= least:
            # This is much like a logarithm, for errors in proportion to the prediction.
            features.append(Feature(column, Shape.ASINH, 0, 1 / max(least, low / 100)))
    net = Architecture(np.reshape(features, (-1, FIELDS)), (16,), width, "tanh")
    steps = int(np.clip(work / (FOLDS * CHECKPOINTS * soap_step(net, BATCH)), *STEPS))
    return Design(
        net,
        Head(Link.unscaled("numbers", width), formulas(width, Formula.GAMMA, 1.0)),
        SOAP(
            0.01, batch_size=BATCH, schedule="linear", steps_per_iteration=steps, weight_decay=0.1
        ),
        Stopping(CHECKPOINTS, tol=0, patience=4),
        dtype,
        jitter=Jitter(np.full(len(features), BLUR), 0.0),
    )


def _merge(members: list[Member], size: Vector) -> Member:
    """One network, with their units side by side, for the square of their mean error."""
    like = members[0].architecture
    firsts, lasts = zip(*(like.layers(member.weights) for member in members), strict=True)
    last = np.vstack([*(layer[:-1] for layer in lasts), sum(layer[-1] for layer in lasts)])
    net = Architecture(like.features, [len(last) - 1], like.n_outputs, like.activation)
    return Member(
        net,
        np.append(np.hstack(firsts), last),
        Link.numbers(2 * np.log(size), 2 / len(members), logs=True),
    )
