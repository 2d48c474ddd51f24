"""solver="auto": race several designs on held-out rows, and spend the rest on the winners."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from talweg.network.architecture import Architecture
from talweg.network.rows import LocalRows, Shard
from talweg.training.blending import is_clearly_worse
from talweg.training.committee import conclude, weigh
from talweg.training.examples import Examples, Split, gather
from talweg.training.options import Options
from talweg.training.plain import best_of
from talweg.training.planning import Planner
from talweg.training.portfolio import Candidate, portfolio
from talweg.training.race import Entry, Race
from talweg.training.result import Fit, Interrupted, Progress


class Effort(NamedTuple):
    work: float  # relative to "standard"
    candidates: int
    finalists: int
    scored_rows: int  # wanted for choosing among designs
    most_folds: int


EFFORTS = {
    "quick": Effort(0.085, 2, 2, 0, 1),
    "standard": Effort(1.0, 6, 4, 1200, 5),
    "thorough": Effort(5.0, 8, 5, 3000, 5),
}
LEAST_WORK = 1.5e11  # of standard effort, up to the rows that `WORK_A_ROW` gives as much
WORK_A_ROW = 3.5e7
FEW_ROWS, MANY_ROWS = 250, 50_000  # work shrinks below the one, and grows slowly above the other
RACING = 0.6, 0.25  # the share of the work for first runs, with five folds and with one
GROWTH = 4.0  # of the work, from a run to a longer one
NOISE_WORK = 0.03
WIDE_TARGET = 30.0  # the ratio of its high to its low values, from which a log scale is tried
LONGER = 0.85
KEEP = 0.25


def fit_automatically(examples: Examples, options: Options, progress: Progress | None) -> Fit:
    recipe = Recipe(examples, options, progress)
    race = recipe.race
    try:
        return recipe.run()
    except KeyboardInterrupt:
        if race.entries:
            raise Interrupted(conclude(race, recipe.shares(), 0.0)) from None
        if trained := [trainee for trainee in race.started if trainee.run.n_iter]:
            raise Interrupted(best_of(examples, trained)) from None
        raise


class Recipe:
    def __init__(self, examples: Examples, options: Options, progress: Progress | None) -> None:
        self.examples, self.options = examples, options
        self.effort, self.planner = EFFORTS[options.effort], Planner(examples, options)
        budget = _standard_work(examples.n_rows) * self.effort.work * self.planner.breadth()
        self.race = Race(examples, options, _splits(examples, options, self.effort), budget, progress)
        self.n_folds, self.n_rows = len(self.race.splits), self.race.splits[0].train.add_up(Shard.size)[0]
        self.log = False

    def run(self) -> Fit:
        race = self.race
        self._qualify()
        self._lengthen()
        shares = self.shares()
        self._refit(shares)
        return conclude(race, shares, NOISE_WORK * race.budget)

    def shares(self) -> dict[Entry, float]:
        """The blend of the entries that have got furthest."""
        entries = [entry for entry in self.race.entries if entry.design.log == self.log]
        n_folds = max(len(entry.trainees) for entry in entries)
        return weigh(self.race, [entry for entry in entries if len(entry.trainees) == n_folds])

    def _qualify(self) -> None:
        """Try each candidate on some folds, and the best of them on the rest."""
        race, effort, n_folds = self.race, self.effort, self.n_folds
        first_folds = ceil(0.4 * n_folds)
        runs = effort.candidates * first_folds + effort.finalists * (n_folds - first_folds)
        share = 1.0 if effort.candidates == 2 else np.interp(n_folds, [1, 5], RACING[::-1])
        work = share * race.budget / runs
        allowed = [c for c in portfolio(self.examples.n_rows) if self.planner.allows(c, self._work(c, work), self.n_rows)]
        entries = [self._entry(c, self._work(c, work)) for c in allowed[: effort.candidates]]
        if effort.candidates > 2 and _spans_magnitudes(self.examples):
            pilots = [entries[0], *(e for e in entries[1:] if e.candidate.solver == "lm")]
            logs = [self._entry(entry.candidate, entry.work, log=True) for entry in pilots]
            race.run(pilots + logs, first_folds)
            errors = [list(weigh(race, group).values()) @ race.errors(list(weigh(race, group))) for group in (logs, pilots)]
            self.log = not is_clearly_worse(*errors)
            if self.log:
                entries = logs + [self._entry(e.candidate, e.work) for e in entries if e not in pilots]
        race.run(entries, first_folds)
        shares, losses = weigh(race, entries), (race.errors(entries) ** 2).sum(axis=1)
        close = [entries[i] for i in np.argsort(losses) if losses[i] <= 1.3 * losses.min()]
        race.run(list(dict.fromkeys([*shares, *close]))[: effort.finalists], n_folds)

    def _work(self, candidate: Candidate, work: float) -> float:
        return work * (2 if candidate.solver == "lm" and self.n_folds == 1 else 1)

    def _lengthen(self) -> None:
        """Train again for longer, while the leaders were still improving at their end."""
        race, tried = self.race, set[Entry]()
        while True:
            spare = (1 - KEEP) * race.budget - race.spent
            hopeful = [e for e, share in self.shares().items() if e.useful_part >= LONGER and e not in tried and share >= 0.15]
            hopeful = hopeful[:2]
            if not hopeful:
                return
            cost = self.n_folds * sum(entry.work for entry in hopeful)
            if len(hopeful) == 2 and spare / cost < 2:
                hopeful.pop()
                cost = self.n_folds * hopeful[0].work
            growth = min(GROWTH, spare / cost)
            if growth < 2:
                return
            tried.update(hopeful)
            race.run([self._entry(e.candidate, growth * e.work) for e in hopeful], self.n_folds)

    def _refit(self, shares: dict[Entry, float]) -> None:
        """Spend what is left on networks that see all rows, for as long as was best on the folds."""
        race, n_rows = self.race, self.examples.n_rows
        spare = (1 - NOISE_WORK) * race.budget - race.spent
        # A shorter run covers the same distance, since its rate also falls to zero.
        works = {e: e.work * (2 - e.useful_part) * e.useful_part for e in shares}
        counts, chosen = dict.fromkeys(shares, 0), []
        while len(chosen) < 12:
            entry = max(shares, key=lambda e: shares[e] / (counts[e] + 0.7))
            if spare < works[entry] / 2:
                break
            spare -= works[entry]
            counts[entry] += 1
            chosen.append(entry)
        chosen.sort(key=lambda e: -works[e])
        everything = Split(self.examples.rows, None)
        jobs = [
            (self.planner.design(e.candidate, works[e], n_rows, self.log), everything,
             e.trainees[i % self.n_folds].run.point.x if e.candidate.solver == "lm" else None)
            for i, e in enumerate(chosen)
        ]
        for entry, trainee in zip(chosen, race.train(jobs, sum(map(works.get, chosen))), strict=True):
            entry.refits.append(trainee)

    def _entry(self, candidate: Candidate, work: float, log: bool = False) -> Entry:
        return Entry(candidate, work, self.planner.design(candidate, work, self.n_rows, log or self.log))


def _standard_work(n_rows: int) -> float:
    if n_rows > MANY_ROWS:
        return WORK_A_ROW * MANY_ROWS * (n_rows / MANY_ROWS) ** 0.4
    return max(LEAST_WORK * min(1.0, n_rows / FEW_ROWS), WORK_A_ROW * n_rows)


def _splits(examples: Examples, options: Options, effort: Effort) -> list[Split]:
    n_rows = examples.n_rows
    share = options.validation_fraction or float(np.clip(1500 / n_rows, 0.05, 0.2))
    if examples.validation is not None:
        return [examples.split(0, share)]
    folds = examples.folds
    most = min(effort.most_folds, int(1 / share), folds.n_keys, 2 if folds.in_time_order else 5)
    count = max(1, min(most, ceil(effort.scored_rows / (share * n_rows))))
    return [examples.split(fold, share) for fold in range(count)]


def _spans_magnitudes(examples: Examples) -> bool:
    if examples.blank.classes is not None or (examples.targets.low <= 0).any():
        return False
    low, high = np.quantile(gather(examples.rows, 10_000).targets, [0.02, 0.98], axis=0)
    return bool((high >= WIDE_TARGET * low).any())

MOST_WEIGHTS_FOR_LM = 600


def full_batch_solver(net: Architecture, options: Options) -> str:
    small = net.n_weights**2 * net.n_outputs <= MOST_WEIGHTS_FOR_LM**2
    return "lm" if small or options.alpha == "evidence" else "lbfgs"
