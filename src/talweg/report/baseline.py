"""The linear model that a network has to beat."""

from typing import Any

import numpy as np

from talweg.auto.result import Fit
from talweg.compiled.threads import parallel_map, single_threaded_blas
from talweg.data.examples import Examples, Split, gather, held_out_rows
from talweg.data.moments import Moments
from talweg.data.schema import Schema
from talweg.learners.design import Design
from talweg.learners.encoding import plain_features
from talweg.learners.learner import Job
from talweg.learners.plain import Plain
from talweg.losses.loss import Scored
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.methods.registry import resolve
from talweg.optimize.objective import Matrix
from talweg.optimize.stopping import Stopping

CELLS = 1_000_000  # of the table, over all folds
ROWS_A_COLUMN = 20  # at least, so that sampling adds under 3% to the RMSE
MOST_ROWS = 50_000
FOLDS = 5
LARGEST_LM_STEP = 1e9  # multiply-adds


def linear_errors_of(fit: Fit) -> dict[str, Any] | None:
    """A linear model's errors on the rows that the fit held out, if any."""
    return fit.held_out and linear_errors(fit.model, fit.splits, fit.held_out.rows)


def linear_errors(model: Model, splits: list[Split], held: Shard) -> dict[str, Any]:
    """A linear model's errors on `held`, which are the scored rows of each split in turn."""
    return model.loss.measure(model.schema, Scored(held, linear_baseline(model, splits)))


def cross_validated_errors(model: Model, rows: Shard) -> dict[str, Any] | None:
    """A linear model's errors on these rows, each predicted from the other folds of them."""
    if len(rows.index) < 2 * FOLDS:
        return None
    fold = np.random.default_rng(0).permutation(len(rows.index)) % FOLDS
    splits = [
        Split(LocalRows(rows.subset(fold != k)), LocalRows(rows.subset(fold == k)))
        for k in range(FOLDS)
    ]
    return linear_errors(model, splits, held_out_rows(splits))


def linear_baseline(model: Model, splits: list[Split]) -> Matrix:
    """Predictions for the scored rows, from one linear model of the same loss for each split."""
    width = linear_width(model.schema) + model.schema.n_outputs
    limit = min(max(CELLS // (width * len(splits)), ROWS_A_COLUMN * width), MOST_ROWS)

    def predict(split: Split) -> Matrix:
        assert split.scored is not None
        return _train(model, gather(split.train, limit)).predict(split.scored.table)

    with single_threaded_blas():
        return np.concatenate(parallel_map(predict, splits, None))


def linear_width(schema: Schema) -> int:
    return sum(len(column.levels) or 1 for column in schema.columns if column.used)


def _train(model: Model, shard: Shard) -> Member:
    inputs, targets = Moments.of(shard.table, shard.index), Moments.of(shard.targets, shard.index)
    examples = Examples(model.schema, LocalRows(shard), len(shard.index), inputs, targets, seed=0)
    head = model.loss.head(examples)
    net = Architecture(plain_features(examples), (), head.link.n_outputs, "identity")
    method = resolve("lm" if examples.n_rows * net.gauss_newton_cost < LARGEST_LM_STEP else "lbfgs")
    alpha = 1e-6 if model.schema.classes is None else 1.0  # separable classes need the decay
    learner = Plain(Design(net, head, method, Stopping(100, 1e-5), "float32", alpha))
    start = np.zeros(net.n_weights)  # From zero, a level that these rows lack has no effect.
    return learner.fit(Job(learner, Split(examples.rows), (0,), start=start), None).members[0]
