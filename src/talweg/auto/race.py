"""Designs trained on the same folds, and their predictions for the rows held out."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.auto.budget import iteration_work
from talweg.auto.portfolio import Candidate
from talweg.compiled.threads import parallel_map
from talweg.data.examples import Examples, Split, gather
from talweg.learners.design import HUBER_MARGIN, Design, target_scaling
from talweg.learners.trainee import Trainee, train_all
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector
from talweg.training.options import Options
from talweg.training.result import Progress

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
    def is_stochastic(self) -> bool:
        return self.design.method.stochastic

    @property
    def useful_part(self) -> float:
        """How far through their budget the networks were at their best, in the median."""
        return float(np.median([t.kept_iteration / max(t.run.max_iter, 1) for t in self.trainees]))

    def is_unfinished(self, late: float) -> bool:
        return bool(self.design.architecture.hidden) and self.useful_part >= late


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
        classes = examples.schema.classes
        limit = MOST_SCORED if classes is None else min(MOST_SCORED, SCORED_CELLS // len(classes))
        self.held = [gather(split.held, limit) for split in splits if split.held is not None]
        self.spread = target_scaling(examples, options)[1]
        self.entries: list[Entry] = []
        self.started: list[Trainee] = []

    def run(self, entries: list[Entry], n_folds: int) -> None:
        """Bring each entry up to `n_folds` folds."""
        jobs = [(entry, k) for entry in entries for k in range(len(entry.trainees), n_folds)]
        trainees = self.train([(entry.design, self.splits[k], None) for entry, k in jobs])
        predictions = parallel_map(
            lambda i: trainees[i].member().predict(self.held[jobs[i][1]].table),
            range(len(jobs)),
            self.options.n_jobs,
        )
        for (entry, _), trainee, predicted in zip(jobs, trainees, predictions, strict=True):
            entry.trainees.append(trainee)
            entry.predicted.append(predicted)
        self.entries += [entry for entry in entries if entry not in self.entries]

    def train(self, jobs: list[tuple[Design, Split, Vector | None]]) -> list[Trainee]:
        """A network for each job: the best of as many starts as the user asked for."""
        first, starts, seed = len(self.started), self.options.restarts or 1, self.examples.seed
        trainees = [
            Trainee(design, split, self.options, (seed, first + i, k), None if k else start)
            for i, (design, split, start) in enumerate(jobs)
            for k in range(starts)
        ]
        self.started += trainees
        costs = np.array([iteration_work(t.design, t.n_rows) for t in trainees]) / starts
        work = costs @ [trainee.run.max_iter for trainee in trainees]
        train_all(trainees, self.options.n_jobs, self.progress and partial(self._report, work))
        self.spent += costs @ [trainee.run.n_iter for trainee in trainees]
        groups = [trainees[i : i + starts] for i in range(0, len(trainees), starts)]
        return [min(group, key=lambda trainee: trainee.score) for group in groups]

    def is_longest(self, entry: Entry) -> bool:
        return all(e.work <= entry.work for e in self.entries if e.candidate == entry.candidate)

    def predictions(self, entries: list[Entry]) -> tuple[Shard, NDArray[Any]]:
        """The held-out rows of the folds that all have run, and [entry, row, output] for them."""
        n_folds = min(len(entry.predicted) for entry in entries)
        parts = zip(*(shard.arrays for shard in self.held[:n_folds]), strict=True)
        table, targets, weights = map(np.concatenate, parts)
        predicted = np.array([np.concatenate(entry.predicted[:n_folds]) for entry in entries])
        return Shard(table, targets, weights, np.arange(len(table))), predicted

    def errors(self, entries: list[Entry]) -> NDArray[Any]:
        """The errors of `predictions`, as the functions of `blending` take them."""
        return self._errors(*self.predictions(entries))

    def explained(self, entry: Entry) -> float:
        """The share of the targets' variance that it predicts on held-out rows."""
        rows, predicted = self.predictions([entry])
        errors = self._errors(rows, predicted)
        mean = np.average(self._actual(rows), axis=0, weights=rows.weights())
        total = (self._errors(rows, np.broadcast_to(mean, predicted.shape)) ** 2).sum()
        return max(0.0, 1 - (errors**2).sum() / total) if total else 0.0

    def _actual(self, rows: Shard) -> Matrix:
        classes = self.examples.schema.classes
        return rows.targets if classes is None else rows.targets == np.arange(len(classes))

    def _errors(self, rows: Shard, predicted: NDArray[Any]) -> NDArray[Any]:
        errors = (predicted - self._actual(rows)) / np.where(self.spread, self.spread, 1)
        errors = np.clip(errors, -1e50, 1e50)  # a log-scale network can be that far off
        weights = rows.weights()[:, None] / rows.weights().sum()
        if self.options.loss == "huber":  # as a sum of squares, near its minimum
            weights = weights / np.maximum(np.abs(errors).min(axis=0), HUBER_MARGIN)
        return errors * np.sqrt(weights)

    def _report(self, work: float, done: float) -> None:
        assert self.progress is not None
        self.progress(min(1.0, (self.spent + work * done) / self.budget))
