"""solver="auto" on a cluster: choose on a sample, then go on with full batches of all rows."""

from dataclasses import replace
from typing import Any

from talweg.auto.budget import EFFORTS
from talweg.auto.recipe import fit_automatically
from talweg.data.examples import Examples, gather
from talweg.data.moments import Moments
from talweg.learners.trainee import Trainee, train_all
from talweg.network.rows import LocalRows
from talweg.training.options import Options
from talweg.training.plain import finish, full_batch_solver, plain_design, plain_split
from talweg.training.result import Fit, Interrupted, Progress, in_words

MOST_ROWS, MOST_CELLS = 100_000, 10_000_000  # of the sample
MOST_NETWORKS = 2


def fit_from_sample(examples: Examples, options: Options, progress: Progress | None) -> Fit:
    split = plain_split(examples, options)
    sample = gather(split.train, min(MOST_ROWS, MOST_CELLS // len(examples.schema.columns)))
    local = replace(
        examples,
        rows=LocalRows(sample),
        n_rows=len(sample.index),
        inputs=Moments.of(sample.table, sample.index),
        validation=None,
    )
    first = fit_automatically(local, options, progress and (lambda done: progress(done / 2)))
    leaders = [entry for entry in first.model.summary["candidates"] if entry["share"]][
        :MOST_NETWORKS
    ]
    limit = EFFORTS[options.effort].cluster_iterations
    brief = replace(options, max_iter=limit if options.max_iter is None else options.max_iter)
    trainees, position = [], -1
    for entry in leaders:
        position += entry["networks"]  # a design's members lie together; the last saw the most rows
        like = first.model.members[position]
        design = plain_design(examples, brief, full_batch_solver(like.architecture, options), like)
        design = replace(design, encoding=entry["encoding"])
        trainees.append(Trainee(design, split, options, (examples.seed,), like.weights))
    try:
        train_all(trainees, 1, progress and (lambda done: progress((1 + done) / 2)))
    except KeyboardInterrupt:
        if not trainees[0].run.n_iter:
            raise Interrupted(first) from None
        raise Interrupted(_finish(examples, trainees, leaders, local.n_rows)) from None
    return _finish(examples, trainees, leaders, local.n_rows)


def _finish(examples: Examples, trainees: list[Trainee], leaders: list[Any], n_rows: int) -> Fit:
    total = sum(entry["share"] for entry in leaders)
    designs = " and ".join(in_words(trainee.design.describe()) for trainee in trainees)
    explanation = f"Chosen on a sample of {n_rows:,} rows, and trained further on all: {designs}."
    return finish(
        examples, trainees, [entry["share"] / total for entry in leaders], explanation, []
    )
