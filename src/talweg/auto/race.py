"""Learners trained on the same folds, and their predictions for the rows held out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.auto.portfolio import Candidate
from talweg.data.examples import Examples, Split
from talweg.learners.learner import Job, Learner, Trained
from talweg.learners.options import Options
from talweg.learners.trainer import Trainer
from talweg.network.rows import Shard


@dataclass(eq=False)
class Entry:
    """A candidate with an amount of work, and its result on each fold so far."""

    candidate: Candidate
    learner: Learner
    work: float  # for one job
    log: bool
    folds: list[Trained] = field(default_factory=list)
    refits: list[Trained] = field(default_factory=list)  # on all rows

    @property
    def useful_part(self) -> float:
        return float(np.median([trained.useful_part for trained in self.folds]))

    def is_unfinished(self, late: float) -> bool:
        return bool(self.folds[0].members[0].architecture.hidden) and self.useful_part >= late


class Race:
    def __init__(
        self,
        examples: Examples,
        options: Options,
        splits: list[Split],
        budget: float,
        trainer: Trainer,
    ) -> None:
        self.examples, self.options, self.splits = examples, options, splits
        self.budget, self.spent, self.trainer = budget, 0.0, trainer
        self.loss = options.loss_function
        self.link = self.loss.head(examples).link
        self.entries: list[Entry] = []
        self._n_started = 0

    def run(self, entries: list[Entry], n_folds: int) -> None:
        """Bring each entry up to `n_folds` folds."""
        wanted = [(entry, k) for entry in entries for k in range(len(entry.folds), n_folds)]
        n_rows = self.splits[0].n_training_rows
        jobs = [Job(e.learner, self.splits[k], (), e.work, planned_rows=n_rows) for e, k in wanted]
        for (entry, _), trained in zip(wanted, self.train(jobs), strict=True):
            entry.folds.append(trained)
        self.entries += [entry for entry in entries if entry not in self.entries]

    def train(self, jobs: list[Job]) -> list[Trained]:
        """For each job, the best of as many starts as the user asked for."""
        first, starts, seed = self._n_started, self.options.restarts or 1, self.examples.seed
        seeded = [
            job._replace(seed=(seed, first + i, k), start=None if k else job.start)
            for i, job in enumerate(jobs)
            for k in range(starts)
        ]
        self._n_started += len(seeded)
        end = self.spent + sum(job.work for job in jobs)
        results = self.trainer.run(seeded, (self.spent / self.budget, end / self.budget))
        self.spent += sum(trained.spent for trained in results) / starts
        groups = [results[i : i + starts] for i in range(0, len(results), starts)]
        return [min(group, key=lambda trained: trained.score) for group in groups]

    def is_longest(self, entry: Entry) -> bool:
        return all(e.work <= entry.work for e in self.entries if e.candidate == entry.candidate)

    def predictions(self, entries: list[Entry]) -> tuple[Shard, NDArray[Any]]:
        """The held-out rows of the folds that all have run, and [entry, row, output] for them."""
        n_folds = min(len(entry.folds) for entry in entries)
        parts = zip(*(s.scored.arrays for s in self.splits[:n_folds] if s.scored), strict=True)
        table, targets, weights = map(np.concatenate, parts)
        predicted: Any = [[trained.predicted for trained in e.folds[:n_folds]] for e in entries]
        return Shard(table, targets, weights, np.arange(len(table))), np.array(
            list(map(np.concatenate, predicted))
        )

    def errors(self, entries: list[Entry]) -> NDArray[Any]:
        """The errors of `predictions`, as the functions of `blending` take them."""
        return self._errors(*self.predictions(entries))

    def explained(self, entry: Entry) -> float:
        """The share of the targets' variance that it predicts on held-out rows."""
        rows, predicted = self.predictions([entry])
        actual = (
            rows.targets == np.arange(self.link.width) if self.options.classify else rows.targets
        )
        mean = np.average(actual, axis=0, weights=rows.weights())
        total = (self._errors(rows, np.broadcast_to(mean, predicted.shape)) ** 2).sum()
        return max(0.0, 1 - (self._errors(rows, predicted) ** 2).sum() / total) if total else 0.0

    def _errors(self, rows: Shard, predicted: NDArray[Any]) -> NDArray[Any]:
        weights = rows.weights()[:, None] / rows.weights().sum()
        return self.loss.residuals(rows, predicted, self.link) * np.sqrt(weights)
