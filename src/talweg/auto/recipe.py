"""solver="auto": race several designs on held-out rows, and spend the rest on the winners."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from math import ceil

import numpy as np

from talweg.auto.blending import is_clearly_worse
from talweg.auto.budget import total_work
from talweg.auto.committee import NOISE_WORK, conclude, weigh
from talweg.auto.portfolio import Candidate, portfolio, specialists
from talweg.auto.race import Entry, Race
from talweg.auto.result import Fit, best_of
from talweg.data.examples import Examples, Split, gather
from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder, Encoding
from talweg.learners.learner import Job
from talweg.learners.options import EFFORTS, Options
from talweg.learners.trainer import Trainer

FOLD_ROWS = 1500  # enough to stop a network by
WIDE_TARGET = 30.0  # the ratio of its high to its low values, from which a log scale is tried
CLOSE = 1.3  # times the leader's loss, within which an entry stays in the race
GROWTH = 4.0  # of the work, from one run of a candidate to the next
LATE = 0.85  # of a run: a best point beyond this asks for a longer one
LONGEST_REFIT = 1.5  # times the run that was tested
LEADING = 0.15  # the share in the blend from which a longer run is worth its work
REFIT_WORK = 0.25  # of the budget, at least
MOST_REFITS = 12


class Recipe:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.examples, self.options, self.effort = examples, options, EFFORTS[options.effort]
        self.encoder, splits = Encoder(examples), self._splits()
        self.head = cache(partial(options.loss_function.head, examples))
        usual = Setup(options, Encoding(self.encoder.plain), self.head(False)).network(
            (64, 64), "tanh"
        )
        budget = total_work(self.effort, examples.n_rows, usual)
        self.race = Race(examples, options, splits, budget, trainer)
        self.n_folds, self.n_rows = len(splits), splits[0].n_training_rows
        self.log = False

    def train(self) -> None:
        self.qualify()
        self.lengthen()
        self.refit()

    def conclude(self, interrupted: bool) -> Fit:
        if not self.race.entries:
            return best_of(self.examples, self.race.loss, self.race.trainer.finished)
        return conclude(self.race, self.finalists(), self.encoder, interrupted)

    def qualify(self) -> None:
        """Try each candidate on some folds, and the best of them on the rest."""
        race, effort, first_folds = self.race, self.effort, ceil(0.4 * self.n_folds)
        try_log = _spans_magnitudes(self.examples)
        extras = specialists(len(self.examples.schema.columns))
        runs = (
            effort.candidates + sum("hidden" in c.settings for c in extras) + 2 * try_log
        ) * first_folds
        runs += effort.finalists * (self.n_folds - first_folds)
        work = np.interp(self.n_folds, [1, 5], effort.racing) * race.budget / runs
        listed = self._first_entries(portfolio(self.examples.n_rows), work)
        entries = list(islice(listed, effort.candidates))
        entries += self._first_entries(extras, work)
        if try_log:
            entries = self._choose_scale(entries, first_folds)
        race.run(entries, first_folds)
        losses = (race.errors(entries) ** 2).sum(axis=(1, 2))
        close = [entries[i] for i in np.argsort(losses) if losses[i] <= CLOSE * losses.min()]
        ranked = list(dict.fromkeys([*weigh(race, entries), *close]))
        race.run(ranked[: effort.finalists], self.n_folds)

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
            Job(
                e.learner,
                everything,
                (),
                works[e],
                e.folds[i % self.n_folds].weights,
                None,
                examples.n_rows,
            )
            for i, e in enumerate(chosen)
        ]
        for entry, trained in zip(chosen, race.train(jobs), strict=True):
            entry.refits.append(trained)

    def finalists(self) -> list[Entry]:
        """The entries on the chosen scale that have run the most folds."""
        entries = [entry for entry in self.race.entries if entry.log == self.log]
        n_folds = max(len(entry.folds) for entry in entries)
        return [entry for entry in entries if len(entry.folds) == n_folds]

    def shares(self) -> dict[Entry, float]:
        return weigh(self.race, self.finalists())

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

    def _choose_scale(self, entries: list[Entry], n_folds: int) -> list[Entry]:
        """Take the log scale, which keeps predictions positive, unless it is clearly worse."""
        race = self.race
        pilots = [entries[0], *(entry for entry in entries[1:] if entry.candidate.slow_start)]
        logs = [self._entry(entry.candidate, entry.work, log=True) for entry in pilots]
        race.run(pilots + logs, n_folds)
        self.log = not is_clearly_worse(race.errors(logs), race.errors(pilots))
        if not self.log:
            return entries
        return logs + [self._entry(e.candidate, e.work) for e in entries if e not in pilots]

    def _entry(self, candidate: Candidate, work: float, log: bool = False) -> Entry:
        log = log or self.log
        return Entry(
            candidate, candidate.build(self.options, self.encoder, self.head(log)), work, log
        )


def _spans_magnitudes(examples: Examples) -> bool:
    if examples.schema.classes is not None or (examples.targets.low <= 0).any():
        return False
    low, high = np.quantile(gather(examples.rows, 10_000).targets, [0.02, 0.98], axis=0)
    return bool((high >= WIDE_TARGET * low).any())
