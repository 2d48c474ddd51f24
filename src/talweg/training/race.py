"""Designs trained on the same folds, and their predictions for the rows held out."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from talweg.compiled.threads import parallel_map
from talweg.model.member import Member
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector
from talweg.training.design import Design, target_scaling
from talweg.training.examples import Examples, Split, gather
from talweg.training.options import Options
from talweg.training.portfolio import Candidate
from talweg.training.result import Progress
from talweg.training.trainee import Trainee, train_all

MOST_SCORED = 50_000  # rows of a fold
SCORED_CELLS = 2_000_000  # rows times classes


@dataclass(eq=False)
class Entry:
    """A design, with a network and its held-out predictions for each fold so far."""

    candidate: Candidate
    work: float  # for one network
    design: Design
    trainees: list[Trainee] = field(default_factory=list)
    predicted: list[Matrix] = field(default_factory=list)
    refits: list[Trainee] = field(default_factory=list)  # on all rows

    @property
    def useful_part(self) -> float:
        """How far through their budget the networks were at their best, on average."""
        return float(np.mean([t.kept_iteration / max(t.run.max_iter, 1) for t in self.trainees]))


class Race:
    def __init__(
        self,
        examples: Examples,
        options: Options,
        splits: list[Split],
        budget: float,
        progress: Progress | None,
    ) -> None:
        self.examples, self.options, self.splits = examples, options, splits
        self.budget, self.spent, self.progress = budget, 0.0, progress
        classes = examples.blank.classes
        limit = MOST_SCORED if classes is None else min(MOST_SCORED, SCORED_CELLS // len(classes))
        self.held = [gather(split.held, limit) for split in splits if split.held is not None]
        self.entries: list[Entry] = []
        self.started: list[Trainee] = []

    def run(self, entries: list[Entry], n_folds: int) -> None:
        """Bring each entry up to `n_folds` folds."""
        jobs = [(entry, k) for entry in entries for k in range(len(entry.trainees), n_folds)]
        work = sum(entry.work for entry, _ in jobs)
        trainees = self.train([(entry.design, self.splits[k], None) for entry, k in jobs], work)
        predictions = parallel_map(
            lambda i: trainees[i].member().predict(self.held[jobs[i][1]].table),
            range(len(jobs)),
            self.options.n_jobs,
        )
        for (entry, _), trainee, predicted in zip(jobs, trainees, predictions, strict=True):
            entry.trainees.append(trainee)
            entry.predicted.append(predicted)
        self.entries += [entry for entry in entries if entry not in self.entries]

    def train(self, jobs: list[tuple[Design, Split, Vector | None]], work: float) -> list[Trainee]:
        """A network for each job: the best of as many starts as the user asked for."""
        first, starts, seed = len(self.started), self.options.restarts or 1, self.examples.seed
        trainees = [
            Trainee(design, split, self.options, (seed, first + i, k), None if k else start)
            for i, (design, split, start) in enumerate(jobs)
            for k in range(starts)
        ]
        self.started += trainees
        train_all(trainees, self.options.n_jobs, self.progress and partial(self._report, work))
        self.spent += work
        groups = [trainees[i : i + starts] for i in range(0, len(trainees), starts)]
        return [min(group, key=lambda trainee: trainee.score) for group in groups]

    def rows(self, n_folds: int) -> Shard:
        """The held-out rows of the first folds."""
        parts = zip(*(shard.arrays for shard in self.held[:n_folds]), strict=True)
        table, targets, weights = map(np.concatenate, parts)
        return Shard(table, targets, weights, np.arange(len(table)))

    def errors(self, entries: list[Entry]) -> Matrix:
        """A row for each entry, on the folds that all have, whose sum of squares is its loss."""
        n_folds = min(len(entry.predicted) for entry in entries)
        rows, classes = self.rows(n_folds), self.examples.blank.classes
        predicted = np.array([np.concatenate(entry.predicted[:n_folds]) for entry in entries])
        weights = rows.weights()[:, None] / rows.weights().sum()
        if classes is not None:
            errors = predicted - (rows.targets == np.arange(len(classes)))
        else:
            spread = target_scaling(self.examples, self.options)[1]
            errors = np.clip((predicted - rows.targets) / np.where(spread, spread, 1), -1e50, 1e50)
            if margin := entries[0].design.architecture.margin:  # Huber's loss, near its minimum
                weights = weights * margin / np.maximum(np.abs(errors).min(axis=0), margin)
        return (errors * np.sqrt(weights)).reshape(len(entries), -1)

    def _report(self, work: float, done: float) -> None:
        assert self.progress is not None
        self.progress(min(1.0, (self.spent + work * done) / self.budget))
