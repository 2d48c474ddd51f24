"""Every solver from the same starting weights."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import read_examples
from talweg.learners.trainee import Trainee
from talweg.optimize.history import History
from talweg.optimize.methods.registry import METHODS
from talweg.training.metrics import headline_error
from talweg.training.options import Options
from talweg.training.plain import best_of, plain_design, plain_split
from talweg.training.result import Progress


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
    progress: Progress | None = None,
    **rows: Any,
) -> dict[str, Contender]:
    """Train one network, of ten units unless set, with each solver in turn."""
    if options.hidden is None:
        options = replace(options, hidden_layer_sizes=10)
    examples = read_examples(X, y, options, options.seed(), **rows)
    split, names, results = plain_split(examples, options), list(solvers), {}
    with single_threaded_blas():
        for name in names:
            design = plain_design(examples, replace(options, solver=name), name)
            # A first step, thrown away, keeps compiling and loading off the clock.
            Trainee(design, split, options, (examples.seed, 0)).run.advance(1)
            trainee = Trainee(design, split, options, (examples.seed, 0)).train()
            held_out = best_of(examples, [trainee]).held_out
            error = None if held_out is None else headline_error(held_out, options.classify)
            results[name] = Contender(trainee.run.history, error, trainee.stop_message)
            if progress is not None:
                progress(len(results) / len(names))
    return results
