"""solver="auto" on a small table: waves on all rows, and other learners where they may do better.

Waves are judged by leaving out one row at a time, with its copies or its group. Their rivals are
judged on folds, and the model is the blend with the lowest error on those same rows.
"""

from dataclasses import replace
from math import inf

import numpy as np

from talweg.auto.recipe import SCREENINGS, Recipe, bounded_head
from talweg.auto.result import Fit, to_members
from talweg.auto.rivals import Rival, conclude_with_waves
from talweg.auto.slips import find_slips
from talweg.data.examples import Examples, Split, gather, held_out_rows
from talweg.learners.costs import lm_iteration
from talweg.learners.design import Setup
from talweg.learners.encoding import Encoder, Encoding
from talweg.learners.full_batch import FullBatch
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.trainer import Trainer
from talweg.learners.waves import Solved, Waves
from talweg.losses.judge import Judge
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix

FEWEST_BLOCKS = 4  # rows, groups or times
MOST_ROWS = {"quick": 200, "standard": 2000, "thorough": 4000}
# With more rows than these, waves run only on few inputs, or if a pilot leaves little of the loss.
ALWAYS_ROWS = {"quick": 200, "standard": 500, "thorough": 4000}
FEW_FEATURES, PILOT_ROWS, PILOT_LEFT = 3, 100, 0.15
FOLDS = 5
# The race joins in from so many rows, if waves leave this share of a blind guess's loss.
RACED = {"quick": (), "standard": ((60, 0.15), (200, 1e-4)), "thorough": ((30, 1e-6),)}
RACED_CLASSES = 12  # rows, from which it joins in anyway: least squares suits classes less well
SMALL_NETWORKS = (((5,), "silu"), ((4,), "tanh"))
SMALL_ITERATIONS = 60
# A network has at most so many weights a row, and the evidence switches most off.
WEIGHTS_A_ROW = 1.7
# A small network that expects less than this share of the waves' loss is tested on folds.
PROMISING = 0.6
SOLVED = 1e-4  # Below this share of a blind guess's loss, a table counts as solved.


class FewRows:
    def __init__(self, examples: Examples, options: Options, trainer: Trainer) -> None:
        self.options, self.trainer, self.loss = options, trainer, options.loss_function
        self.loss.check(examples)
        self.small: Rival | None = None
        self.race: Recipe | None = None
        # These are held out as a whole, where otherwise each row is in turn.
        self.has_one_split = examples.validation is not None or examples.time is not None
        self._begin(examples)

    @classmethod
    def for_table(cls, examples: Examples, options: Options, trainer: Trainer) -> "FewRows | None":
        """The recipe, if it suits these rows in this process's memory and the user's settings."""
        if examples.n_rows > MOST_ROWS[options.effort] or examples.folds.n_keys < FEWEST_BLOCKS:
            return None
        recipe = cls(examples, options, trainer)
        is_possible = recipe.waves.cost(examples.n_rows) < inf
        return recipe if is_possible and recipe._is_worthwhile() else None

    def _is_worthwhile(self) -> bool:
        """On many noisy rows, waves would double the time and gain nothing over the race."""
        examples, n_features = self.examples, len(self.setup.encoding.features)
        if examples.n_rows <= ALWAYS_ROWS[self.options.effort] or n_features <= FEW_FEATURES:
            return True
        pilot = replace(
            self.waves,
            setup=self.setup._replace(options=Options(self.options.task, effort="quick")),
        )
        chosen = np.random.default_rng(examples.seed).permutation(examples.n_rows)[:PILOT_ROWS]
        split = Split(examples.rows.map(Shard.subset, np.sort(chosen)))
        left_out = pilot.fit(Job(pilot, split, (examples.seed,)), None).left_out
        return self._share_left(gather(split.train, PILOT_ROWS), left_out) < PILOT_LEFT

    def train(self) -> None:
        rules = [
            least for rows, least in RACED[self.options.effort] if self.examples.n_rows >= rows
        ]
        if self.options.classify and self.options.effort != "quick":
            rules += [SOLVED] * (self.examples.n_rows >= RACED_CLASSES)
        first = 0.3 if rules else 0.7  # the waves' part of the progress
        self._solve(0, first)
        for _ in range(0 if self.options.classify else SCREENINGS):
            shard = self.examples.rows.add_up(lambda part: part)
            if not (slips := find_slips(self.waves, shard, self._latest(), self.examples.seed)):
                break
            self._begin(self.examples.without(slips))
            self._solve(first, first)
        rows, self.trainer.span = held_out_rows(self.splits), (first, 1.0)
        left = self._share_left(rows, self._tested().unseen(rows)[0])
        if left > min(rules, default=inf):
            self.race = Recipe(self.examples, self.options, self.trainer)
            self.race.train()
            if self.race.examples.wild_rows != self.examples.wild_rows:
                self._begin(self.race.examples)
                self._solve(1, 1)
        elif left > SOLVED and RACED[self.options.effort] and not self.options.classify:
            self._try_small_networks(left)

    def conclude(self, interrupted: bool) -> Fit:
        rival, splits = self.small, self.splits
        if self.race is not None and self.race.race.entries:
            # As if interrupted, it spends no work on error bars of its own.
            raced = self.race.conclude(interrupted=True)
            rival, splits = Rival.of_fit(raced), raced.splits
        waves = self._tested(), self._latest()
        return conclude_with_waves(self.encoder, self.options, splits, waves, rival, interrupted)

    def _begin(self, examples: Examples) -> None:
        self.examples, self.encoder = examples, Encoder(examples)
        head = bounded_head(self.loss, examples, False)
        self.setup = Setup(self.options, Encoding(self.encoder.plain), head)
        self.waves = Waves.for_table(self.setup, examples)
        count = 1 if self.has_one_split else min(FOLDS, examples.folds.n_keys)
        share = 1 / (FOLDS if self.has_one_split else count)
        self.splits = [examples.split(fold, share) for fold in range(count)]

    def _solve(self, start: float, end: float) -> None:
        examples, learner = self.examples, self.waves
        # In time order the latest rows are held out first, and then learned too.
        splits = self.splits if self.has_one_split else []
        splits = splits if examples.validation is not None else [*splits, Split(examples.rows)]
        marks = np.linspace(start, end, len(splits) + 1).tolist()
        for k, split in enumerate(splits):
            self.trainer.run([Job(learner, split, (examples.seed,))], (marks[k], marks[k + 1]))

    def _solved(self) -> list[Solved]:
        """It includes waves that Ctrl-C cut short, and leaves out any in the race."""
        return [t for job, t in self.trainer.finished if isinstance(t, Solved) and not job.work]

    def _latest(self) -> Solved:
        return self._solved()[-1]

    def _tested(self) -> Solved:
        """The latest waves that can predict the held-out rows without having seen them."""
        return [t for t in self._solved() if (t.predicted is not None) == self.has_one_split][-1]

    def _share_left(self, rows: Shard, predicted: Matrix) -> float:
        """The loss of these predictions, as a share of a blind guess's."""
        judge = Judge.of(self.loss, self.examples)
        scores = judge.scores(predicted, rows.targets).sum(axis=1)
        return float(np.average(scores, weights=rows.weights()) / (judge.blind_score or 1))

    def _try_small_networks(self, left: float) -> None:
        """A few units can follow a slanted kink or step, which takes many waves."""
        setup = self.setup._replace(options=replace(self.options, dtype="float64"))
        examples, jobs = self.examples, []
        for design in SMALL_NETWORKS:
            net = setup.network(*design)
            if net.n_weights <= WEIGHTS_A_ROW * examples.n_rows:
                work = SMALL_ITERATIONS * lm_iteration(net, examples.n_rows)
                learner = FullBatch(setup, *design)
                jobs.append(Job(learner, Split(examples.rows), (examples.seed,), work))
        trials = zip(jobs, self.trainer.run(jobs, (0, 0.3)), strict=True)
        # A score is the evidence's estimate of half the squared error, on a scaled target.
        promising = [(job, t) for job, t in trials if 2 * t.score < PROMISING * left]
        if not promising:
            return
        job, whole = min(promising, key=lambda trial: trial[1].score)
        jobs = [job._replace(split=s, seed=(*job.seed, k)) for k, s in enumerate(self.splits, 1)]
        folds = self.trainer.run(jobs, (0.3, 1))
        share = 1 / (2 + len(folds))
        members = to_members([(whole, 2 * share), *((trained, share) for trained in folds)])
        predicted = np.concatenate([t.predicted for t in folds if t.predicted is not None])
        self.small = Rival.of_design(whole, members, predicted)
