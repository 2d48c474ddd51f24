"""A small network that learns where a model's held-out errors are larger."""

import numpy as np

from talweg.auto.budget import soap_step
from talweg.auto.calibration import calibrate, constant_spread, mean_square
from talweg.data.examples import Split
from talweg.learners.design import Design
from talweg.learners.encoding import Encoder
from talweg.learners.trainee import Trainee, train_all
from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.kernels.noise import Noise
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Matrix, Vector
from talweg.optimize.stopping import Stopping
from talweg.training.metrics import Scored
from talweg.training.options import Options

FEWEST_ROWS = 50
FOLDS = 4
CHECKPOINTS, BATCH = 10, 128
STEPS = 2, 20  # between checkpoints, at least and at most
FLOOR = 0.02  # of the mean squared error: a few lucky rows must not promise certainty
BLUR = 0.2  # noise on its inputs


def learn_spread(
    encoder: Encoder, options: Options, held_out: Scored, disagreement: Matrix, work: float
) -> Spread:
    """Error bars that vary with the columns and the prediction, given enough rows and work."""
    (rows, predicted), variance = held_out, mean_square(held_out)
    if len(predicted) < FEWEST_ROWS or not work:
        return constant_spread(held_out, options.dtype, disagreement)
    squares = np.maximum((predicted - rows.targets) ** 2 / variance, FLOOR)
    shard = Shard(np.hstack([rows.table, predicted]), squares, rows.row_weights, rows.index)
    design, folds = _design(encoder, predicted, work), rows.index % FOLDS
    trainees = [
        Trainee(
            design,
            Split(LocalRows(shard.subset(folds != k)), LocalRows(shard.subset(folds == k))),
            Options(dtype=options.dtype),
            (encoder.examples.seed, k),
        )
        for k in range(FOLDS)
    ]
    train_all(trainees, options.n_jobs)
    members, noise = [trainee.member() for trainee in trainees], np.empty_like(predicted)
    for k, member in enumerate(members):
        noise[folds == k] = variance * np.exp(member.predict(shard.table[folds == k]))
    return calibrate(_merge(members, variance), held_out, noise, disagreement)


def _design(encoder: Encoder, predicted: Matrix, work: float) -> Design:
    features, width = [*encoder.encode(Shape.SOFT).features], predicted.shape[1]
    for column, values in enumerate(predicted.T, len(encoder.examples.schema.columns)):
        least, low, middle, high = np.quantile(values, [0, 0.1, 0.5, 0.9])
        if low < high:
            features.append(Feature(column, Shape.ASINH, middle, 4 / (high - low)))
        if high > 3 * least > 0:  # much like a logarithm, for errors in proportion to the target
            features.append(Feature(column, Shape.ASINH, 0, 1 / least))
    net = Architecture(np.reshape(features, (-1, FIELDS)), (16,), width, "tanh", "spread")
    steps = int(np.clip(work / (FOLDS * CHECKPOINTS * soap_step(net, BATCH)), *STEPS))
    return Design(
        net,
        np.repeat([[0.0], [1.0]], width, axis=1),
        SOAP(
            0.01, batch_size=BATCH, schedule="linear", steps_per_iteration=steps, weight_decay=0.1
        ),
        Stopping(CHECKPOINTS, tol=0, patience=4),
        noise=Noise(np.full(len(features), BLUR), 0.0),
    )


def _merge(members: list[Member], variance: Vector) -> Member:
    """One network, with their units side by side, for `variance` times the exp of their mean."""
    like = members[0].architecture
    firsts, lasts = zip(*(like.layers(member.weights) for member in members), strict=True)
    last = np.vstack([*(layer[:-1] for layer in lasts), sum(layer[-1] for layer in lasts)])
    net = Architecture(like.features, [len(last) - 1], like.n_outputs, like.activation, like.loss)
    scaling = np.array([np.log(variance), np.full(len(variance), 1 / len(members))])
    return Member(net, np.append(np.hstack(firsts), last), scaling, log=True)
