"""solver="auto": race several designs on held-out rows, and spend the rest on the winners."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from math import ceil
from typing import Any

import numpy as np

from talweg.auto.blending import excess_loss
from talweg.auto.budget import first_work, total_work
from talweg.auto.committee import NOISE_WORK, conclude
from talweg.auto.portfolio import CLEAN, SMALL, Candidate, pilots, portfolio, specialists, stand_ins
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
RARE_ROWS = 150  # wanted in a fold, of the rows outside the commonest class
MOST_FOLDS = 6
NOISY_WORK = 0.6  # of the budget: there, more folds pay better than longer runs
STRETCH = 3.0  # times its work, which a candidate may take to get anywhere
SCREENINGS = 2  # for wild targets, since the wildest can hide others
REACH, LOG_REACH = 10.0, 3.0  # ranges beyond the targets; times the highest, on a log scale
CLOSE = 1.3  # times the leader's loss, within which an entry stays in the race
GROWTH = 4.0  # of the work, from one run of a candidate to the next
LATE = 0.85  # of a run: a best point beyond this asks for a longer one
LONGEST_REFIT = 1.5, 2.5  # times the run that was tested, if it had peaked and if not
LATER_WORK = 0.33, 0.8  # at least, over that of the first runs, if the leader had peaked and if not
LEADING = 0.15  # the share in the blend from which a longer run is worth its work
REFIT_WORK = 0.25  # of the budget, at least
MOST_REFITS = 12


class Recipe:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.options, self.effort, self.trainer = options, EFFORTS[options.effort], trainer
        options.loss_function.check(examples)
        self._begin(examples)

    def _begin(self, examples: Examples) -> None:
        self.examples, self.encoder = examples, Encoder(examples)
        self.logs = (False,) * len(examples.schema.targets)
        self.head = cache(partial(bounded_head, self.options.loss_function, examples))
        setup = Setup(self.options, Encoding(self.encoder.narrow), self.head(self.logs))
        sizes = self.effort, examples.n_rows, setup.network((64, 64), "tanh")
        self.first_work, self.splits = first_work(*sizes), self._splits()
        self.race = Race(examples, self.options, self.splits, total_work(*sizes), self.trainer)
        self.n_folds = self._count_folds(is_noisy=False)
        self.race.expected = 12 * self.n_folds * self.first_work * bool(self.effort.candidates[0])
        self.first_folds = ceil(0.4 * self.n_folds)

    def train(self) -> None:
        tried = self.try_pilots()
        for _ in range(SCREENINGS):
            if not (wild_rows := self._wild_rows()):
                break
            self._begin(self.examples.without(wild_rows))
            tried = self.try_pilots()
        self.qualify(tried)
        self.lengthen()
        self.refit()

    def conclude(self, interrupted: bool) -> Fit:
        if not self.race.entries:
            return best_of(self.examples, self.race.judge.loss, self.trainer.finished)
        return conclude(self.race, self.finalists(), self.encoder, interrupted)

    def try_pilots(self) -> list[Entry]:
        """The first entries, on the targets' scales that they found best."""
        race, entries = self.race, list(self._entries(pilots()))
        if not any("hidden" in entry.candidate.settings for entry in entries):
            entries += islice(self._entries(stand_ins()), 1)
        logs = race.judge.loss.may_take_logs(self.examples)
        rivals = [
            self._entry(e.candidate, e.work, tuple(logs.tolist())) for e in entries if logs.any()
        ]
        race.run(entries + rivals, self.first_folds)
        if not rivals:
            return entries
        # The log scale is right at a positive target's small end, so there it wins a close race.
        rows, predicted = race.predictions(rivals + entries)
        worse = excess_loss(race.judge, rows, *np.split(predicted, 2)) > 2 * (
            self.examples.targets.low > 0
        )
        self.logs = tuple((logs & ~worse).tolist())
        if not (chosen := [entry for entry in entries + rivals if entry.logs == self.logs]):
            chosen = [self._entry(entry.candidate, entry.work) for entry in entries]
            race.run(chosen, self.first_folds)
        return chosen

    def qualify(self, tried: list[Entry]) -> None:
        """Try the candidates for this kind of table on some folds, and the best on the rest."""
        race, effort, examples = self.race, self.effort, self.examples
        is_noisy = max(map(race.explained, tried)) < CLEAN
        listed = portfolio(examples.n_rows, is_noisy)
        others = self._entries([c for c in listed if all(c != e.candidate for e in tried)])
        entries = [*tried, *islice(others, effort.candidates[is_noisy])]
        if len(entries) > len(tried):
            entries += self._entries(specialists(len(examples.schema.columns)))
        elif not is_noisy and examples.n_rows <= SMALL and not race.judge.loss.is_robust:
            # A few weights fit a smooth law to many digits, at little cost. Under a loss with a
            # kink they would pass through the rows, and so miss the quantile.
            entries += self._entries(stand_ins()[-1:])
        self.n_folds, n_finalists = self._count_folds(is_noisy), effort.finalists + is_noisy
        race.budget *= NOISY_WORK if is_noisy else 1
        first_folds, works = ceil(0.4 * self.n_folds), sorted(entry.work for entry in entries)
        planned = first_folds * sum(works) + (self.n_folds - first_folds) * sum(
            works[-n_finalists:]
        )
        race.expected = max(race.budget, planned / (1 - REFIT_WORK))
        race.run(entries, first_folds)
        scores = race.scores(entries)
        close = [entries[i] for i in np.argsort(scores) if scores[i] <= CLOSE * scores.min()]
        ranked = list(dict.fromkeys([*race.weigh(entries), *close]))
        race.run(ranked[:n_finalists], self.n_folds)
        if effort.candidates[is_noisy]:
            is_unfinished = next(iter(self.shares())).is_unfinished(LATE)
            race.budget = max(race.budget, race.spent * (LATER_WORK[is_unfinished] + 1))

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
        longest = {e: LONGEST_REFIT[e.is_unfinished(LATE)] for e in shares}
        works = {e: e.work * min(stretch * e.useful_part, longest[e]) for e in shares}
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
        examples, n_wanted = self.examples, float(FOLD_ROWS)
        if self.options.classify:
            n_wanted = max(n_wanted, RARE_ROWS / _rarer_share(examples))
        self.share = self.options.validation_fraction or min(
            max(n_wanted / examples.n_rows, 0.05), 0.2
        )
        count = 1
        if examples.validation is None and examples.time is None:
            count = min(MOST_FOLDS, int(1 / self.share), examples.folds.n_keys)
        count = min(count, ceil(max(self.effort.scored_rows) / (self.share * examples.n_rows)))
        return [examples.split(fold, self.share) for fold in range(count)]

    def _count_folds(self, is_noisy: bool) -> int:
        wanted = self.effort.scored_rows[is_noisy] / (self.share * self.examples.n_rows)
        return min(ceil(wanted), len(self.splits))

    def _entries(self, candidates: list[Candidate]) -> Iterator[Entry]:
        """Those that agree with the user's settings, and can get anywhere with their work."""
        for candidate in candidates:
            entry = self._entry(candidate, candidate.work * self.first_work)
            if entry.learner.cost(self.splits[0].n_training_rows) <= STRETCH * entry.work:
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


def _rarer_share(examples: Examples) -> float:
    counts = np.unique(examples.sample.targets[:, 0], return_counts=True)[1]
    return max(1 - counts.max() / counts.sum(), 1e-6)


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
