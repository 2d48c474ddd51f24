"""Learners trained on the same folds, and their predictions for the rows held out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.auto.blending import choose_shares
from talweg.auto.portfolio import Candidate
from talweg.compiled.threads import parallel_map
from talweg.data.examples import Examples, Split, held_out_rows
from talweg.learners.checkpoints import stop_together
from talweg.learners.learner import Job, Learner, Trained
from talweg.learners.options import Options
from talweg.learners.trainer import Trainer
from talweg.losses.judge import Judge
from talweg.network.rows import Shard
from talweg.optimize.objective import Vector


@dataclass(eq=False)
class Entry:
    """A candidate with an amount of work, and its result on each fold so far."""

    candidate: Candidate
    learner: Learner
    work: float  # for one job
    logs: tuple[bool, ...]  # the targets that it learns on a log scale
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
        self.judge = Judge.of(options.loss_function, examples)
        self.entries: list[Entry] = []
        self.expected = 0.0  # the work of the whole race, if that may exceed the budget
        self._n_started, self._done = 0, 0.0

    def run(self, entries: list[Entry], n_folds: int) -> None:
        """Bring each entry up to `n_folds` folds."""
        wanted = [(entry, k) for entry in entries for k in range(len(entry.folds), n_folds)]
        results = self.train([Job(e.learner, self.splits[k], (), e.work) for e, k in wanted])
        added: dict[Entry, list[Trained]] = {}
        for (entry, _), trained in zip(wanted, results, strict=True):
            added.setdefault(entry, []).append(trained)
        stopped = parallel_map(
            lambda entry: stop_together(entry.folds + added[entry], self.splits),
            list(added),
            self.options.n_jobs,
        )
        for entry, folds in zip(added, stopped, strict=True):
            entry.folds = folds
        self.entries += [entry for entry in entries if entry not in self.entries]

    def train(self, jobs: list[Job]) -> list[Trained]:
        """For each job, the best of as many starts as the user asked for."""
        first, starts, seed = self._n_started, self.options.restarts or 1, self.examples.seed
        seeded = [
            job._replace(
                seed=(seed, first + i, k), start=None if k else job.start, judge=self.judge
            )
            for i, job in enumerate(jobs)
            for k in range(starts)
        ]
        self._n_started += len(seeded)
        end = self.spent + sum(job.work for job in jobs)
        # Progress never goes back, although the work expected may grow.
        part = self._done, max(self._done, min(end / max(self.expected, self.budget), 1.0))
        self._done = part[1]
        results = self.trainer.run(seeded, part)
        self.spent += sum(trained.spent for trained in results) / starts
        groups = [results[i : i + starts] for i in range(0, len(results), starts)]
        return [min(group, key=lambda trained: trained.score) for group in groups]

    def is_longest(self, entry: Entry) -> bool:
        return all(e.work <= entry.work for e in self.entries if e.candidate == entry.candidate)

    def predictions(self, entries: list[Entry]) -> tuple[Shard, NDArray[Any]]:
        """The held-out rows of the folds that all have run, and [entry, row, output] for them."""
        n_folds = min(len(entry.folds) for entry in entries)
        rows = held_out_rows(self.splits[:n_folds])
        predicted: Any = [[trained.predicted for trained in e.folds[:n_folds]] for e in entries]
        return rows, np.array(list(map(np.concatenate, predicted)))

    def scores(self, entries: list[Entry]) -> Vector:
        rows, predicted = self.predictions(entries)
        return (rows.weights() @ self.judge.scores(predicted, rows.targets)).sum(1) / rows.size()[1]

    def weigh(self, entries: list[Entry]) -> dict[Entry, float]:
        """The entries that earn a share in the blend, largest first."""
        shares = choose_shares(self.judge, *self.predictions(entries))
        return {
            entries[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable") if shares[i]
        }

    def explained(self, entry: Entry) -> float:
        """The share of a blind prediction's loss that it saves on held-out rows."""
        blind = self.judge.blind_score
        return max(0.0, 1 - float(self.scores([entry])[0]) / blind) if blind else 0.0
