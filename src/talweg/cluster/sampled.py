"""solver="auto" on a cluster: choose on a sample, then go on with full batches of all rows."""

from dataclasses import replace

from talweg.auto.recipe import Recipe
from talweg.auto.result import Fit, combine
from talweg.data.examples import Examples, gather
from talweg.data.moments import Moments
from talweg.learners.learner import Job
from talweg.learners.options import EFFORTS, Options
from talweg.learners.plain import Plain, full_batch_solver, plain_design, plain_split
from talweg.learners.trainer import Trainer
from talweg.model.summary import in_words
from talweg.network.rows import LocalRows

MOST_ROWS, MOST_CELLS = 100_000, 10_000_000  # of the sample
MOST_NETWORKS = 2


class SampledRecipe:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.examples, self.options, self.trainer = examples, options, trainer
        self.split = plain_split(examples, options)
        sample = gather(
            self.split.train, min(MOST_ROWS, MOST_CELLS // len(examples.schema.columns))
        )
        inputs = Moments.of(sample.table, sample.index)
        local = replace(
            examples,
            rows=LocalRows(sample),
            n_rows=len(sample.index),
            inputs=inputs,
            validation=None,
        )
        self.recipe, self.shares = Recipe(local, options, trainer), list[float]()

    def train(self) -> None:
        self.trainer.span = 0.0, 0.5
        self.recipe.train()
        self.trainer.span = 0.5, 1.0
        options, limit = self.options, EFFORTS[self.options.effort].cluster_iterations
        brief = replace(options, max_iter=limit if options.max_iter is None else options.max_iter)
        jobs = []
        for entry, share in list(self.recipe.shares().items())[:MOST_NETWORKS]:
            trained = (entry.folds + entry.refits)[-1]  # the last saw the most rows
            like = trained.members[0]
            design = plain_design(
                self.examples, brief, full_batch_solver(like.architecture, options), like
            )
            learner = Plain(replace(design, encoding=trained.description["encoding"]))
            jobs.append(Job(learner, self.split, (self.examples.seed,), start=like.weights))
            self.shares.append(share)
        self.trainer.run(jobs)

    def conclude(self, interrupted: bool) -> Fit:
        results = [trained for job, trained in self.trainer.finished if job.split is self.split]
        if not results:
            return self.recipe.conclude(interrupted)
        shares = self.shares[: len(results)]
        parts = [
            (trained, share / sum(shares)) for trained, share in zip(results, shares, strict=True)
        ]
        explanation = (
            f"Chosen on a sample of {self.recipe.examples.n_rows:,} rows, and trained further on "
            f"all: {' and '.join(in_words(trained.description) for trained in results)}."
        )
        return combine(self.examples, self.options.loss_function, self.split, parts, explanation)
