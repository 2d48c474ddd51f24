"""Many starts for each size of network."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from talweg.auto.result import Fit
from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import MOST_SCORED, gather
from talweg.learners.learner import Job, Watch
from talweg.learners.options import Options
from talweg.learners.plain import Plain, full_batch_solver, plain_design, plain_split
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix
from talweg.training.fitting import fit_best
from talweg.training.reading import read_examples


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
    watch: Watch | None = None,
    **rows: Any,
) -> Sweep:
    """Train `options.restarts` plain networks of each size in `hidden`, on one split."""
    examples = read_examples(X, y, options, options.seed(), **rows)
    split, restarts, jobs = plain_split(examples, options), options.restarts or 1, []
    sized = [replace(options, hidden_layer_sizes=size) for size in hidden]
    if not sized:
        raise ValueError("hidden must name at least one size.")
    for settings in sized:
        solver = options.solver
        if solver == "auto":
            solver = full_batch_solver(plain_design(examples, settings, "lm").architecture, options)
        learner = Plain(plain_design(examples, settings, solver))
        jobs += [Job(learner, split, (examples.seed, i)) for i in range(restarts)]
    trainer = Trainer(options.n_jobs, watch)
    with single_threaded_blas():
        fit = fit_best(examples, options, trainer, jobs)

    def errors(shard: Shard) -> Matrix:
        predictions = (trained.members[0].predict(shard.table) for _, trained in trainer.finished)
        values = [fit.model.loss.error(Scored(shard, predicted)) for predicted in predictions]
        return np.reshape(values, (len(sized), restarts))

    sizes = [settings.hidden or () for settings in sized]
    held = None if split.scored is None else errors(split.scored)
    return Sweep(sizes, errors(gather(split.train, MOST_SCORED)), held, fit)
