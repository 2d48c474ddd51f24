"""A named solver with alpha="evidence", which needs no held-out rows to stop by.

The network trains on all rows. Its held-out error comes from more networks like it, on folds, and
its uncertainty about the function from a layer of waves.
"""

from math import ceil, inf

import numpy as np

from talweg.auto.calibration import calibrate, constant_noise
from talweg.auto.doubt import calibrate_with_doubt
from talweg.auto.few_rows import FOLDS, MOST_ROWS
from talweg.auto.result import Fit, assemble, best_of
from talweg.data.examples import Examples, Split, held_out_rows
from talweg.learners.design import Setup
from talweg.learners.encoding import Encoding
from talweg.learners.learner import Job, Trained
from talweg.learners.options import Options
from talweg.learners.plain import Plain, plain_design
from talweg.learners.trainer import Trainer
from talweg.learners.waves import Solved, Waves
from talweg.losses.loss import Scored
from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.network.rows import LocalRows

SCORED_ROWS = 60  # Folds are added until they hold so many rows.


class ByEvidence:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.examples, self.options, self.trainer = examples, options, trainer
        self.learner = Plain(plain_design(examples, options, options.solver))
        self.whole, self.folds = Split(examples.rows), list[Trained]()
        wanted = 1 if examples.time is not None else ceil(SCORED_ROWS * FOLDS / examples.n_rows)
        share = 1 / min(FOLDS, examples.folds.n_keys)
        self.splits = [examples.split(k, share) for k in range(min(wanted, round(1 / share)))]

    @staticmethod
    def suits(examples: Examples, options: Options) -> bool:
        """Not if the user says which rows to hold out, nor if none can be."""
        return (
            options.alpha == "evidence"
            and not options.early_stopping
            and options.validation_fraction is examples.validation is None
            and examples.folds.n_keys > 1
        )

    def train(self) -> None:
        seed, starts = self.examples.seed, self.options.restarts or 1
        folds = [Job(self.learner, split, (seed, k, 1)) for k, split in enumerate(self.splits)]
        middle = len(folds) / (len(folds) + starts)
        self.folds = self.trainer.run(folds, (0, middle))
        # One fold is of a large table, and its weights are most of the way to those for all rows.
        first = self.folds[0].weights if len(folds) == 1 else None
        jobs = [
            Job(self.learner, self.whole, (seed, i), start=None if i else first)
            for i in range(starts)
        ]
        self.trainer.run(jobs, (middle, 1))

    def conclude(self, interrupted: bool) -> Fit:
        examples, loss, finished = self.examples, self.options.loss_function, self.trainer.finished
        results = [(job, trained) for job, trained in finished if job.split is self.whole]
        fit = best_of(examples, loss, results or finished[:1])
        if not results:
            return fit
        predicted = [trained.predicted for trained in self.folds if trained.predicted is not None]
        held_out, members = (
            Scored(held_out_rows(self.splits), np.vstack(predicted)),
            fit.model.members,
        )
        spread = None if self.options.classify else self._spread(members, held_out, interrupted)
        summary = fit.model.summary
        return assemble(examples, loss, members, fit.leader, self.splits, held_out, spread, summary)

    def _spread(self, members: list[Member], held_out: Scored, interrupted: bool) -> Spread:
        examples, design, noise = self.examples, self.learner.design, constant_noise(held_out)
        options = Options(effort="quick", loss=self.options.loss, quantile=self.options.quantile)
        setup = Setup(options, Encoding(design.architecture.features), design.head)
        learner = Waves.for_table(setup, examples)
        if (
            interrupted
            or not isinstance(examples.rows, LocalRows)
            or examples.n_rows > MOST_ROWS["standard"]
            or learner.cost(examples.n_rows) == inf
        ):
            return calibrate(examples, members, held_out, noise)
        waves: Solved = learner.fit(Job(learner, self.whole, (examples.seed,)), None)
        assert waves.error_bars is not None
        unseen = waves.unseen(held_out.rows)
        return calibrate_with_doubt(examples, members, held_out, noise, waves.error_bars, *unseen)
