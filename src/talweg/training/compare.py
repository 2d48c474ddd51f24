"""Every solver from the same starting weights."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from talweg.compiled.threads import single_threaded_blas
from talweg.learners.learner import Job, Watch
from talweg.learners.options import Options
from talweg.learners.plain import Plain, plain_design, plain_split
from talweg.learners.trainee import Trainee
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Scored
from talweg.optimize.history import History
from talweg.optimize.methods.registry import METHODS
from talweg.training.reading import read_examples


class Contender(NamedTuple):
    """`history` has the loss on standardized targets; `error` is the held-out RMSE or log-loss."""

    history: History
    error: float | None
    stop: str


def compare(
    X: Any,
    y: Any,
    options: Options,
    solvers: Iterable[str] = METHODS,
    *,
    watch: Watch | None = None,
    **rows: Any,
) -> dict[str, Contender]:
    """Train one network, of ten units unless set, with each solver in turn."""
    if options.hidden is None:
        options = replace(options, hidden_layer_sizes=10)
    examples = read_examples(X, y, options, options.seed(), **rows)
    split, names, results = plain_split(examples, options), list(solvers), {}
    trainer, loss = Trainer(options.n_jobs, watch), options.loss_function
    with single_threaded_blas():
        for position, name in enumerate(names):
            design = plain_design(examples, replace(options, solver=name), name)
            job = Job(Plain(design), split, (examples.seed, 0))
            # A few steps, thrown away, keep compiling and loading off the clock.
            Trainee(design, job).run.advance(3)
            (trained,) = trainer.run([job], (position / len(names), (position + 1) / len(names)))
            error = None
            if split.scored is not None and trained.predicted is not None:
                error = loss.error(Scored(split.scored, trained.predicted))
            results[name] = Contender(trained.history, error, trained.stop)
    return results
