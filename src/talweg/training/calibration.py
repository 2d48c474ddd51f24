"""Fitting error bars to held-out errors."""

import numpy as np

from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.noise import Noise
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Matrix, Vector
from talweg.optimize.stopping import Stopping
from talweg.training.design import Design
from talweg.training.encoding import Encoder
from talweg.training.examples import Examples, Split
from talweg.training.metrics import Scored
from talweg.training.options import Options
from talweg.training.trainee import Trainee, train_all

MOST_LEVELS = 200
FEWEST_FOR_NOISE = 50  # held-out rows
NOISE_FOLDS = 4
FLOOR = 0.02
STEPS=20
RATE=0.01
DECAY=0.1
BLUR=0.2
FACTORS = 2 ** np.arange(-4, 2.1, 0.125)


def constant_spread(held_out: Scored, dtype: str, disagreement: Matrix | float = 0.0) -> Spread:
    """Error bars of one width."""
    errors, weights = held_out.predicted - held_out.rows.targets, held_out.rows.weights()
    variance = np.maximum(weights @ errors**2 / weights.sum(), np.finfo(float).tiny)
    net = Architecture(np.empty((0, FIELDS)), (), len(variance), "identity", "spread")
    factor, curve = _balance(errors, variance, disagreement, weights)
    scaling = np.array([np.log(variance * factor), np.ones_like(variance)])
    noise = Member(net, np.zeros(net.n_weights, dtype), scaling, log=True)
    return Spread(noise, *curve)


def fit_spread(
    examples: Examples, options: Options, held_out: Scored, disagreement: Matrix, work: float
) -> Spread:
    """Error bars from a small network that learns the squared errors, given enough rows and work."""
    rows, predicted = held_out
    errors, weights = predicted - rows.targets, rows.weights()
    variance = np.maximum(weights @ errors**2 / weights.sum(), np.finfo(float).tiny)
    if len(errors) < FEWEST_FOR_NOISE or not work:
        return constant_spread(held_out, options.dtype, disagreement)
    table = np.hstack([rows.table, predicted])
    squares = np.maximum(errors**2 / variance, FLOOR)
    shard = Shard(table, squares, rows.row_weights, rows.index)
    net = Architecture(_noise_features(examples, predicted), (16,), len(variance), "tanh", "spread")
    steps = int(np.clip(work / (NOISE_FOLDS * 10 * 1000 * net.row_cost), 3, STEPS))
    method = SOAP(RATE, batch_size=128, schedule="linear", steps_per_iteration=steps, weight_decay=DECAY)
    unscaled = np.repeat([[0.0], [1.0]], len(variance), axis=1)
    design = Design(net, unscaled, method, Stopping(10, 0, patience=4), noise=Noise(np.full(net.sizes[0], BLUR), 0.0))
    folds = np.arange(len(table)) % NOISE_FOLDS
    plain = Options(dtype=options.dtype, n_jobs=options.n_jobs)
    trainees = [
        Trainee(design, Split(LocalRows(shard.subset(folds != k)), LocalRows(shard.subset(folds == k))), plain, (examples.seed, k))
        for k in range(NOISE_FOLDS)
    ]
    train_all(trainees, options.n_jobs)
    members = [trainee.member() for trainee in trainees]
    noise = np.empty_like(errors)
    for k, member in enumerate(members):
        noise[folds == k] = variance * np.exp(member.predict(table[folds == k]))
    factor, curve = _balance(errors, noise, disagreement, weights)
    return Spread(_merge(members, variance * factor), *curve)


def _balance(errors: Matrix, noise: Matrix, disagreement: Matrix, weights: Vector) -> tuple[Vector, tuple[Vector, Matrix]]:
    """The factor on the noise that makes the errors most likely, and their coverage curve."""
    losses = [
        weights @ (np.log(total) + errors**2 / total)
        for total in (factor * noise + disagreement for factor in FACTORS)
    ]
    factor = FACTORS[np.argmin(losses, axis=0)]
    return factor, _coverage_curve(errors / np.sqrt(factor * noise + disagreement))


def _noise_features(examples: Examples, predicted: Matrix) -> Matrix:
    """The columns, and the predictions after them."""
    features, first = [*Encoder(examples).encode(Shape.SOFT).features], len(examples.blank.columns)
    for k, (low, middle, high) in enumerate(np.quantile(predicted, [0.1, 0.5, 0.9], axis=0).T):
        if low < high:
            features.append(Feature(first + k, Shape.ASINH, middle, 4 / (high - low)))
            if (least := predicted[:, k].min()) > 0:  # as a logarithm, for errors in proportion
                features.append(Feature(first + k, Shape.ASINH, 0, 1 / least))
    return np.array(features, float).reshape(-1, FIELDS)


def _merge(members: list[Member], variance: Vector) -> Member:
    """One network for `variance` times the exp of the mean of these, side by side."""
    like = members[0].architecture
    firsts, lasts = zip(*(like.layers(member.weights) for member in members), strict=True)
    last = np.vstack([*(layer[:-1] for layer in lasts), sum(layer[-1] for layer in lasts)])
    net = Architecture(like.features, [len(last) - 1], like.n_outputs, like.activation, like.loss)
    scaling = np.array([np.log(variance), np.full(len(variance), 1 / len(members))])
    return Member(net, np.append(np.hstack(firsts), last), scaling, log=True)


def _coverage_curve(scores: Matrix) -> tuple[Vector, Matrix]:
    """A new row's score falls below the i-th of n with chance i / (n + 1)."""
    count = len(scores)
    ranked = np.sort(np.abs(np.vstack([np.zeros_like(scores[0]), scores])), axis=0)
    ranks = np.arange(count + 1)
    if count > MOST_LEVELS:  # dense near the top, where the curve is steep
        ranks = np.unique(count + 1 - np.geomspace(1, count + 1, MOST_LEVELS).round().astype(int))
    return ranks / (count + 1), ranked[ranks]
