"""The rows by which a model is judged, with its predictions and a linear model's errors."""

from typing import Any, Literal, NamedTuple

import numpy as np

from talweg.auto.result import Fit
from talweg.data.examples import MOST_SCORED, SCORED_CELLS, Examples, gather
from talweg.learners.options import Options
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.network.rows import LocalRows, Rows
from talweg.report.baseline import cross_validated_errors, linear_errors, linear_width
from talweg.report.held_out import HeldOut
from talweg.report.sensitivity import affordable_rows
from talweg.training.reading import read_examples
from talweg.training.resuming import Marks, row_marks

TRAINING_ROWS = 1000, 10_000  # So many training rows are predicted, at least and at most.
FEWEST_GIVEN_ROWS = 5000  # So many given rows are predicted, however costly the model is.
ROWS_A_WEIGHT = 10  # with fewer, a linear fit to new rows alone would be no fair rival


class Basis(NamedTuple):
    """`kind` says whether `scored` are held-out rows, training rows, or others that were given."""

    kind: Literal["held_out", "training", "given"]
    scored: Scored
    training: Scored | None
    linear: dict[str, Any] | None
    n_seen: int | None = None  # given rows that equal training rows, if those are known


def basis_of_fit(fit: Fit, linear: dict[str, Any] | None) -> Basis:
    training = _sample(fit.model, fit.splits[0].train, *TRAINING_ROWS)
    return Basis(
        "held_out" if fit.held_out else "training", fit.held_out or training, training, linear
    )


def basis_of_rows(
    model: Model,
    X: Any,
    y: Any,
    options: Options,
    sample_weight: Any = None,
    held_out: HeldOut | None = None,
    marks: Marks | None = None,
) -> Basis:
    """Judge a model by these rows. Only a fitted estimator has `held_out` and `marks`."""
    examples = read_examples(X, y, options, 0, like=model.schema, sample_weight=sample_weight)
    if not _are_training_rows(model, examples):
        most = min(MOST_SCORED, SCORED_CELLS // model.schema.n_outputs)
        given = _sample(model, examples.rows, min(FEWEST_GIVEN_ROWS, most), most)
        is_fair = len(given.predicted) >= ROWS_A_WEIGHT * linear_width(model.schema)
        linear = cross_validated_errors(model, given.rows) if is_fair else None
        own = row_marks(LocalRows(given.rows))
        n_seen = None if marks is None or own is None else int(np.isin(own, marks).sum())
        return Basis("given", given, None, linear, n_seen)
    if wild_rows := model.summary.get("wild_rows"):
        examples = examples.without(wild_rows)
    if held_out and (found := held_out.find(examples.rows)):
        splits, scored = found
        training = _sample(model, splits[0].train, *TRAINING_ROWS)
        return Basis("held_out", scored, training, linear_errors(model, splits, scored.rows))
    training, linear = _sample(model, examples.rows, *TRAINING_ROWS), None
    if model.summary["held_out"]:
        linear = cross_validated_errors(model, gather(examples.rows, TRAINING_ROWS[1]))
    return Basis("training", training, training, linear)


def _sample(model: Model, rows: Rows, fewest: int, most: int) -> Scored:
    sample = gather(rows, int(np.clip(affordable_rows(model), fewest, most)))
    return Scored(sample, model.predict(sample.table))


def _are_training_rows(model: Model, examples: Examples) -> bool:
    """A model holds no rows, but it knows how many there were, and the range of each column."""
    summary, inputs = model.summary, examples.inputs
    if examples.n_rows != summary["rows"] + len(summary.get("wild_rows", ())):
        return False
    return all(
        np.allclose([low, high], [column.low, column.high], rtol=1e-7, atol=0)
        for column, low, high in zip(model.schema.columns, inputs.low, inputs.high, strict=True)
        if column.used and column.kind != "text"
    )
