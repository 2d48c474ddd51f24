"""solver="auto" on a cluster: choose on a sample, then go on with full batches of all rows."""

from dataclasses import replace

from talweg.auto.recipe import Recipe
from talweg.auto.result import Fit, combine
from talweg.data.examples import Examples, gather, without_rows
from talweg.data.moments import Moments
from talweg.learners.learner import Job, Trained
from talweg.learners.options import EFFORTS, Options
from talweg.learners.plain import Plain, full_batch_solver, plain_design, plain_split
from talweg.learners.trainer import Trainer
from talweg.model.member import Member
from talweg.model.summary import in_words
from talweg.network.rows import LocalRows, Shard

# The sample that is brought to this machine has at most so many rows and cells.
MOST_ROWS, MOST_CELLS = 100_000, 10_000_000
# So many designs go on to the whole table, with so many networks each.
MOST_DESIGNS, MOST_NETWORKS = 2, 3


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
        networks = self._networks()
        left_out = list(self.recipe.examples.wild_rows)
        self.examples = self.examples.without(left_out) if left_out else self.examples
        if any(like.recalls_targets for _, like, _ in networks):
            if 2 * self.recipe.examples.n_rows > self.split.n_training_rows:
                return  # Few rows would be left to go on with, so the sample's committee stands.
            left_out += self.recipe.examples.rows.add_up(Shard.row_numbers).tolist()
        if left_out:
            self.split = replace(self.split, train=self.split.train.map(without_rows, left_out))
        jobs = []
        for trained, like, share in networks:
            solver = full_batch_solver(like.architecture, options)
            design = plain_design(self.examples, brief, solver, like)
            learner = Plain(replace(design, encoding=trained.description["encoding"]))
            jobs.append(Job(learner, self.split, (self.examples.seed,), start=like.weights))
            self.shares.append(share)
        self.trainer.run(jobs)

    def _networks(self) -> list[tuple[Trained, Member, float]]:
        """Networks of the leading designs to go on with, and their shares."""
        networks = []
        for entry, share in list(self.recipe.shares().items())[:MOST_DESIGNS]:
            trained = (entry.folds + entry.refits)[-1]  # The last saw the most rows.
            members = trained.members[:MOST_NETWORKS]
            networks += [(trained, member, share / len(members)) for member in members]
        return networks

    def conclude(self, interrupted: bool) -> Fit:
        results = [trained for job, trained in self.trainer.finished if job.split is self.split]
        if not results:
            return self.recipe.conclude(interrupted)
        shares = self.shares[: len(results)]
        parts = [
            (trained, share / sum(shares)) for trained, share in zip(results, shares, strict=True)
        ]
        designs = dict.fromkeys(in_words(trained.description) for trained in results)
        explanation = (
            f"Chosen on a sample of {self.recipe.examples.n_rows:,} rows, and trained further on "
            f"all: {' and '.join(designs)}."
        )
        return combine(self.examples, self.options.loss_function, self.split, parts, explanation)
