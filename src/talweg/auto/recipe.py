"""solver="auto": race several designs on held-out rows, and spend the rest on the winners."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from math import ceil
from typing import Any

import numpy as np

from talweg.auto.blending import is_clearly_worse
from talweg.auto.budget import total_work
from talweg.auto.committee import NOISE_WORK, conclude
from talweg.auto.portfolio import Candidate, portfolio, specialists
from talweg.auto.race import Entry, Race
from talweg.auto.result import Fit, best_of
from talweg.auto.wild import find_wild_rows
from talweg.data.examples import Examples, Split
from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder, Encoding
from talweg.learners.learner import Job
from talweg.learners.options import EFFORTS, Options
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Head, Loss

FOLD_ROWS = 1500  # enough to stop a network by
SCREENINGS = 2  # for wild targets, since the wildest can hide others
REACH, LOG_REACH = 10.0, 3.0  # ranges beyond the targets; times the highest, on a log scale
CLOSE = 1.3  # times the leader's loss, within which an entry stays in the race
GROWTH = 4.0  # of the work, from one run of a candidate to the next
LATE = 0.85  # of a run: a best point beyond this asks for a longer one
LONGEST_REFIT = 1.5  # times the run that was tested
LEADING = 0.15  # the share in the blend from which a longer run is worth its work
REFIT_WORK = 0.25  # of the budget, at least
MOST_REFITS = 12


class Recipe:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.options, self.effort, self.trainer = options, EFFORTS[options.effort], trainer
        options.loss_function.check(examples)
        self._begin(examples)

    def _begin(self, examples: Examples) -> None:
        self.examples = examples
        self.encoder, splits = Encoder(examples), self._splits()
        self.logs = (False,) * len(examples.schema.targets)
        self.head = cache(partial(bounded_head, self.options.loss_function, examples))
        setup = Setup(self.options, Encoding(self.encoder.plain), self.head(self.logs))
        budget = total_work(self.effort, examples.n_rows, setup.network((64, 64), "tanh"))
        self.race = Race(examples, self.options, splits, budget, self.trainer)
        self.n_folds, self.n_rows = len(splits), splits[0].n_training_rows

    def train(self) -> None:
        entries = self.try_out()
        for _ in range(SCREENINGS):
            if not (wild_rows := self._wild_rows()):
                break
            self._begin(self.examples.without(wild_rows))
            entries = self.try_out()
        self.qualify(entries)
        self.lengthen()
        self.refit()

    def conclude(self, interrupted: bool) -> Fit:
        if not self.race.entries:
            return best_of(self.examples, self.race.judge.loss, self.trainer.finished)
        return conclude(self.race, self.finalists(), self.encoder, interrupted)

    def try_out(self) -> list[Entry]:
        """The first entries, on the targets' scales that a few of them found best."""
        race, effort, first_folds = self.race, self.effort, ceil(0.4 * self.n_folds)
        logs = race.judge.loss.may_take_logs(self.examples)
        extras = specialists(len(self.examples.schema.columns))
        runs = effort.candidates + sum("hidden" in c.settings for c in extras) + 2 * logs.any()
        runs = runs * first_folds + effort.finalists * (self.n_folds - first_folds)
        work = np.interp(self.n_folds, [1, 5], effort.racing) * race.budget / runs
        listed = self._first_entries(portfolio(self.examples.n_rows), work)
        entries = [*islice(listed, effort.candidates), *self._first_entries(extras, work)]
        pilots = [entries[0], *(entry for entry in entries[1:] if entry.candidate.slow_start)]
        rivals = [
            self._entry(e.candidate, e.work, tuple(logs.tolist())) for e in pilots if logs.any()
        ]
        race.run(pilots + rivals, first_folds)
        if not rivals:
            return entries
        # The log scale keeps predictions positive, so it is taken unless it is clearly worse.
        rows, predicted = race.predictions(rivals + pilots)
        worse = is_clearly_worse(race.judge, rows, *np.split(predicted, 2))
        self.logs = tuple((logs & ~worse).tolist())
        tried = {id(e.candidate): e for e in pilots + rivals if e.logs == self.logs}
        entries = [tried.get(id(e.candidate)) or self._entry(e.candidate, e.work) for e in entries]
        race.run(entries[:1], first_folds)
        return entries

    def qualify(self, entries: list[Entry]) -> None:
        """Try each entry on some folds, and the best of them on the rest."""
        race = self.race
        race.run(entries, ceil(0.4 * self.n_folds))
        scores = race.scores(entries)
        close = [entries[i] for i in np.argsort(scores) if scores[i] <= CLOSE * scores.min()]
        ranked = list(dict.fromkeys([*race.weigh(entries), *close]))
        race.run(ranked[: self.effort.finalists], self.n_folds)

    def lengthen(self) -> None:
        """Train again for longer, while the leaders were still improving at their end."""
        race = self.race
        while True:
            late = [
                entry
                for entry, share in self.shares().items()
                if share >= LEADING and entry.is_unfinished(LATE) and race.is_longest(entry)
            ][:2]
            spare = ((1 - REFIT_WORK) * race.budget - race.spent) / self.n_folds
            while late and spare < GROWTH / 2 * sum(entry.work for entry in late):
                late.pop()
            if not late:
                return
            growth = min(GROWTH, spare / sum(entry.work for entry in late))
            race.run([self._entry(e.candidate, growth * e.work) for e in late], self.n_folds)

    def refit(self) -> None:
        """Spend what is left on networks that see all rows."""
        race, examples, shares = self.race, self.examples, self.shares()
        # A run whose rate falls to zero takes twice as long to get to the folds' best point. A
        # committee gains from members that go beyond it, unless the target is mostly noise.
        stretch = 2 + 5 * race.explained(next(iter(shares))) ** 2
        works = {e: e.work * min(stretch * e.useful_part, LONGEST_REFIT) for e in shares}
        counts = {entry: 0 for entry in shares if works[entry]}
        spare, chosen = (1 - NOISE_WORK) * race.budget - race.spent, list[Entry]()
        while counts and len(chosen) < MOST_REFITS:
            entry = max(counts, key=lambda entry: shares[entry] / (counts[entry] + 0.7))
            # In time order no fold has trained on the latest rows, which matter most.
            if spare < works[entry] / 2 and (chosen or examples.time is None):
                break
            spare -= works[entry]
            counts[entry] += 1
            chosen.append(entry)
        chosen.sort(key=lambda entry: -works[entry])
        everything = Split(examples.rows)
        jobs = [
            Job(entry.learner, everything, (), works[entry], entry.folds[i % self.n_folds].weights)
            for i, entry in enumerate(chosen)
        ]
        for entry, trained in zip(chosen, race.train(jobs), strict=True):
            entry.refits.append(trained)

    def finalists(self) -> list[Entry]:
        """The entries on the chosen scale that have run the most folds."""
        entries = [e for e in self.race.entries if e.logs == self.logs] or self.race.entries
        n_folds = max(len(entry.folds) for entry in entries)
        return [entry for entry in entries if len(entry.folds) == n_folds]

    def shares(self) -> dict[Entry, float]:
        return self.race.weigh(self.finalists())

    def _splits(self) -> list[Split]:
        examples, effort = self.examples, self.effort
        share = self.options.validation_fraction or min(max(FOLD_ROWS / examples.n_rows, 0.05), 0.2)
        splits = [examples.split(0, share)]
        if examples.validation is None and examples.time is None:
            wanted = ceil(effort.scored_rows / (share * examples.n_rows))
            count = min(wanted, 5, int(1 / share), examples.folds.n_keys)
            splits += [examples.split(fold, share) for fold in range(1, count)]
        return splits

    def _first_entries(self, candidates: list[Candidate], work: float) -> Iterator[Entry]:
        for candidate in candidates:
            entry = self._entry(
                candidate, work * (1 + (candidate.slow_start and self.n_folds == 1))
            )
            if entry.learner.cost(self.n_rows) <= entry.work:
                yield entry

    def _wild_rows(self) -> list[int]:
        if self.options.classify or self.race.judge.loss.is_robust:
            return []
        return find_wild_rows(self.examples, next(iter(self.shares())).folds[0].members)

    def _entry(self, candidate: Candidate, work: float, logs: tuple[bool, ...] = ()) -> Entry:
        logs = logs or self.logs
        return Entry(
            candidate, candidate.build(self.options, self.encoder, self.head(logs)), work, logs
        )


def bounded_head(loss: Loss, examples: Examples, logs: Any) -> Head:
    """A head whose predictions stay within reach of the targets, however wild an input is."""
    link, formulas = loss.head(examples, logs)
    if link.kind != "numbers":
        return Head(link, formulas)
    low, high = examples.targets.low, examples.targets.high
    ceiling = np.where(
        link.logs, np.log(np.maximum(LOG_REACH * high, 1e-300)), high + REACH * (high - low)
    )
    floor = np.where(link.logs, -np.inf, np.maximum(link.low, low - REACH * (high - low)))
    return Head(replace(link, low=floor, high=ceiling), formulas)
