"""The way in to training."""

from typing import Any

from talweg.auto.recipe import Recipe
from talweg.auto.result import Fit, Interrupted, best_of, run_to_end
from talweg.cluster.sampled import SampledRecipe
from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import Examples
from talweg.learners.learner import Job, Watch
from talweg.learners.options import Options
from talweg.learners.plain import Plain, full_batch_solver, plain_design, plain_split
from talweg.learners.trainer import Trainer
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.rows import LocalRows
from talweg.training.reading import read_examples

__all__ = ["Fit", "Interrupted", "Options", "fit"]


def fit(
    X: Any,
    y: Any,
    options: Options,
    *,
    start: Model | None = None,
    watch: Watch | None = None,
    **rows: Any,
) -> Fit:
    """Train a model. Ctrl-C raises `Interrupted` once there are weights to keep.

    `rows` may be `sample_weight`, `groups`, `time`, `X_val` and `y_val`. With `start`, training
    goes on from that model's leading network, and holds out the same rows as it did.
    """
    seed = start.summary["seed"] if start else options.seed()
    examples = read_examples(X, y, options, seed, like=start.schema if start else None, **rows)
    trainer = Trainer(options.n_jobs, watch)
    with single_threaded_blas():
        if start is None and options.solver == "auto":
            kind = Recipe if isinstance(examples.rows, LocalRows) else SampledRecipe
            recipe = kind(examples, options, trainer)
            return run_to_end(trainer, recipe.train, recipe.conclude)
        return fit_best(
            examples,
            options,
            trainer,
            _starts(examples, options, start.members[0] if start else None),
        )


def fit_best(examples: Examples, options: Options, trainer: Trainer, jobs: list[Job]) -> Fit:
    """Run jobs that share a split, and keep the best."""
    loss = options.loss_function
    return run_to_end(
        trainer, lambda: trainer.run(jobs), lambda _: best_of(examples, loss, trainer.finished)
    )


def _starts(examples: Examples, options: Options, like: Member | None) -> list[Job]:
    solver = options.solver
    if like is not None:
        net = like.architecture
        if options.hidden not in (None, net.hidden) or options.activation not in (
            None,
            net.activation,
        ):
            raise ValueError(
                f"A warm start must keep the network's {net.hidden} {net.activation} units."
            )
        solver = full_batch_solver(net, options) if solver == "auto" else solver
    learner, split = (
        Plain(plain_design(examples, options, solver, like)),
        plain_split(examples, options),
    )
    starts = [like.weights if like else None, *[None] * ((options.restarts or 1) - 1)]
    return [Job(learner, split, (examples.seed, i), start=x) for i, x in enumerate(starts)]
