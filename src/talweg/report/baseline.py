"""The linear model that a network has to beat."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.compiled.threads import parallel_map, single_threaded_blas
from talweg.data.examples import Examples, Split, gather
from talweg.data.moments import Moments
from talweg.learners.trainee import Trainee
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.rows import LocalRows, Shard
from talweg.training.metrics import Scored
from talweg.training.options import Options
from talweg.training.plain import plain_design
from talweg.training.result import Fit

CELLS = 1_000_000  # of the table, over all folds
ROWS_A_COLUMN = 20  # at least, so that sampling adds under 3% to the RMSE
MOST_ROWS = 50_000
LARGEST_LM_STEP = 2e9  # multiply-adds


def linear_baseline(fit: Fit, held_out: Shard) -> Scored:
    """Least squares or logistic regression: one for each split, scoring the rows it held out."""
    model, options = fit.model, fit.trainees[0].options
    splits = list(
        {id(t.split.held): t.split for t in fit.trainees if t.split.held is not None}.values()
    )
    table = held_out.chosen(held_out.table)
    width = sum(len(column.levels) or 1 for column in model.schema.columns) + model.schema.n_outputs
    limit = min(max(CELLS // (width * len(splits)), ROWS_A_COLUMN * width), MOST_ROWS)
    linear = Options(
        options.task,
        hidden_layer_sizes=(),
        alpha=1.0 if options.classify else 1e-6,  # separable classes need the decay
        max_iter=100,
        dtype=options.dtype,
    )
    with single_threaded_blas():
        members = parallel_map(
            lambda split: _train(model, gather(split.train, limit), linear), splits, options.n_jobs
        )
    predicted = members[0].predict(table)
    marks = _fingerprints(held_out)
    for split, member in zip(splits[1:], members[1:], strict=True):
        assert split.held is not None
        held = split.held.add_up(_holds, marks)
        predicted[held] = member.predict(table[held])
    return Scored(held_out, predicted)


def _train(model: Model, shard: Shard, options: Options) -> Member:
    inputs, targets = Moments.of(shard.table, shard.index), Moments.of(shard.targets, shard.index)
    examples = Examples(model.schema, LocalRows(shard), len(shard.index), inputs, targets, seed=0)
    design = plain_design(examples, options, "lm")
    net = design.architecture
    if examples.n_rows * net.n_outputs * net.n_weights**2 > LARGEST_LM_STEP:
        design = replace(design, method=options.configure("lbfgs"))
    start = np.zeros(net.n_weights)  # so that a level missing from these rows has no effect
    return Trainee(design, Split(examples.rows, None), options, (0,), start).train().member()


def _holds(shard: Shard, marks: Any) -> Any:
    return np.isin(marks, _fingerprints(shard))


def _fingerprints(shard: Shard) -> Any:
    """A number for each row by its contents, since gathered rows have lost their row numbers."""
    rows = np.hstack([shard.chosen(shard.table), shard.chosen(shard.targets)])
    bits = np.ascontiguousarray(rows).view(np.uint64)
    mixers = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    return (bits ^ bits >> np.uint64(32)) @ mixers
