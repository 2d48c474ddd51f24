"""Many starts for each size of network."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import gather, read_examples
from talweg.learners.trainee import Trainee, train_all
from talweg.model.model import Model
from talweg.optimize.objective import Matrix
from talweg.training.metrics import Scored, headline_error
from talweg.training.options import Options
from talweg.training.plain import MOST_SCORED, best_of, full_batch_solver, plain_design, plain_split
from talweg.training.result import Fit, Interrupted, Progress


@dataclass(frozen=True)
class Sweep:
    """Errors as [size, start]: the RMSE in the target's units, or the log-loss.

    `held_out_errors` is None if no rows were held out. `fit` is the start with the lowest error.
    """

    sizes: list[tuple[int, ...]]
    training_errors: Matrix
    held_out_errors: Matrix | None
    fit: Fit

    @property
    def model(self) -> Model:
        return self.fit.model

    def table(self) -> list[dict[str, Any]]:
        """A row for each size, with the best, median and worst error of its starts."""
        errors = self.training_errors if self.held_out_errors is None else self.held_out_errors
        return [
            {"hidden": size, "best_training": float(training.min())}
            | dict(
                zip(
                    ("best", "median", "worst"), np.quantile(row, [0, 0.5, 1]).tolist(), strict=True
                )
            )
            for size, training, row in zip(self.sizes, self.training_errors, errors, strict=True)
        ]


def sweep(
    X: Any,
    y: Any,
    options: Options,
    hidden: Iterable[Any],
    *,
    progress: Progress | None = None,
    **rows: Any,
) -> Sweep:
    """Train `options.restarts` plain networks of each size in `hidden`, on one split."""
    examples = read_examples(X, y, options, options.seed(), **rows)
    split, restarts, trainees = plain_split(examples, options), options.restarts or 1, []
    sized = [replace(options, hidden_layer_sizes=size) for size in hidden]
    if not sized:
        raise ValueError("hidden must name at least one size.")
    for settings in sized:
        solver = options.solver
        if solver == "auto":
            solver = full_batch_solver(plain_design(examples, settings, "lm").architecture, options)
        design = plain_design(examples, settings, solver)
        trainees += [Trainee(design, split, settings, (examples.seed, i)) for i in range(restarts)]
    try:
        with single_threaded_blas():
            train_all(trainees, options.n_jobs, progress)
    except KeyboardInterrupt:
        raise Interrupted(best_of(examples, trainees)) from None
    members = [trainee.member() for trainee in trainees]

    def errors(part: Any) -> Matrix:
        shard = gather(part, MOST_SCORED)
        values = [
            headline_error(Scored(shard, m.predict(shard.table)), options.classify) for m in members
        ]
        return np.reshape(values, (len(sized), restarts))

    sizes = [settings.hidden or () for settings in sized]
    held = None if split.held is None else errors(split.held)
    return Sweep(sizes, errors(split.train), held, best_of(examples, trainees))
