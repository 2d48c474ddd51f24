"""The way in to training."""

from typing import Any

from talweg.auto.few_rows import FewRows
from talweg.auto.holes import with_holes
from talweg.auto.recipe import Recipe
from talweg.auto.result import Fit, Interrupted, best_of, run_to_end
from talweg.auto.screening import without_wild_rows
from talweg.cluster.sampled import SampledRecipe
from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import Examples
from talweg.learners.learner import Job, Watch
from talweg.learners.options import Options
from talweg.learners.plain import Plain, plain_design, plain_split
from talweg.learners.trainer import Trainer
from talweg.network.rows import LocalRows
from talweg.training.by_evidence import ByEvidence
from talweg.training.reading import read_examples, with_coverage
from talweg.training.resuming import Start
from talweg.training.small.recipe import SmallRecipe
from talweg.training.stand_in import has_waves, without_waves
from talweg.training.warm import WarmStart

__all__ = ["Fit", "Interrupted", "Options", "fit"]


def fit(
    X: Any,
    y: Any,
    options: Options,
    *,
    start: Start | None = None,
    watch: Watch | None = None,
    **rows: Any,
) -> Fit:
    """Train a model. Ctrl-C raises `Interrupted` once there are weights to keep.

    `rows` may be `sample_weight`, `groups`, `time`, `X_val` and `y_val`. With `start`, training
    goes on from that model's networks.
    """
    seed = start.model.summary["seed"] if start else options.seed()
    examples = read_examples(X, y, options, seed, like=start and start.model.schema, **rows)
    examples = with_coverage(examples, X, start.model.coverage if start else ())
    trainer = Trainer(options.n_jobs, watch)
    with single_threaded_blas():
        if options.solver == "auto":
            examples = without_wild_rows(examples, options)
        if start is not None and not _solves_afresh(examples, options, start):
            start = start._replace(model=without_waves(start.model))
            return WarmStart(examples, options, trainer, start).fit()
        if options.max_weights is not None:
            return with_holes(
                SmallRecipe(examples, options, watch, _full_fit).fit(), examples, False
            )
        fit = _full_fit(examples, options, trainer)
        is_default = options.solver == "auto" or options.alpha == "evidence"
        # Mapping the rows can take longer than a bare fit, which has no figure of trust anyway.
        if not is_default and options.early_stopping is False:
            return fit
        return with_holes(fit, examples, is_default)


def _full_fit(examples: Examples, options: Options, trainer: Trainer) -> Fit:
    if options.solver != "auto" and not ByEvidence.suits(examples, options):
        return fit_named(examples, options, trainer)
    recipe = _recipe(examples, options, trainer)
    return run_to_end(trainer, recipe.train, recipe.conclude)


def _solves_afresh(examples: Examples, options: Options, start: Start) -> bool:
    """Waves are solved exactly, so a start is of use only if it knows more rows than these."""
    is_as_large = examples.n_rows >= start.model.summary["rows"]
    return options.solver == "auto" and is_as_large and has_waves(start.model)


def _recipe(
    examples: Examples, options: Options, trainer: Trainer
) -> ByEvidence | FewRows | Recipe | SampledRecipe:
    if options.solver != "auto":
        return ByEvidence(examples, options, trainer)
    if not isinstance(examples.rows, LocalRows):
        return SampledRecipe(examples, options, trainer)
    return FewRows.for_table(examples, options, trainer) or Recipe(examples, options, trainer)


def fit_named(examples: Examples, options: Options, trainer: Trainer) -> Fit:
    """One network from a named solver: the best of as many starts as the user asked for."""
    learner = Plain(plain_design(examples, options, options.solver))
    split, loss = plain_split(examples, options), options.loss_function
    jobs = [Job(learner, split, (examples.seed, i)) for i in range(options.restarts or 1)]
    return run_to_end(
        trainer, lambda: trainer.run(jobs), lambda _: best_of(examples, loss, trainer.finished)
    )
