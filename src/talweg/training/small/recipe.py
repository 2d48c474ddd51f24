"""The fit of a model with few weights, and its held-out error."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import numpy as np

from talweg.auto.calibration import calibrate
from talweg.auto.noise_model import learn_noise
from talweg.auto.result import Fit, Interrupted, assemble
from talweg.data.examples import Examples, Split, join, without_rows
from talweg.learners.learner import Step, Trained, Watch
from talweg.learners.options import EFFORTS, Options
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Scored
from talweg.model.model import Model
from talweg.model.summary import Summary, in_words
from talweg.training.small.lessons import local_encoder
from talweg.training.small.student import teach

FullFit = Callable[[Examples, Options, Trainer], Fit]
FEWEST_SCORED, MOST_SCORED = 300, 2000  # rows, if need be from several folds; from one
PLENTY = 40_000  # rows, from which the held-out twentieth is not missed
# These shares of the standard work are for "quick", and for after Ctrl-C.
LEAST_EFFORT, HASTY = 0.15, 0.02
NOISE_WORK = 4e9


class SmallRecipe:
    """A held-out row must be new to the small network, and to the teacher that it learned from.

    So each fold has a teacher and a small network of its own, which are only scored.
    """

    def __init__(
        self, examples: Examples, options: Options, watch: Watch | None, full_fit: FullFit
    ) -> None:
        least = 2 * options.loss_function.head(examples).link.n_outputs
        if (options.max_weights or 0) < least:
            raise ValueError(f"max_weights must be at least {least} for this model's outputs.")
        self.examples, self.options, self.watch, self.full_fit = examples, options, watch, full_fit
        self.splits = _splits(examples, options)
        has_plenty = bool(self.splits) and examples.n_rows >= PLENTY and examples.time is None
        self.scores_the_model = has_plenty or examples.validation is not None
        # The model learns from the first of these.
        self.courses = [split.train for split in self.splits]
        if not self.scores_the_model:
            self.courses.insert(0, examples.rows)
        self.teacher: Fit | None = None
        self.students: list[Trained] = []
        self.was_stopped = False

    def fit(self) -> Fit:
        try:
            self._train()
        except KeyboardInterrupt:
            if self.teacher is None:
                raise
            if not self.was_stopped:
                raise Interrupted(self._conclude(self.teacher)) from None
        assert self.teacher is not None
        return self._conclude(self.teacher)

    def _train(self) -> None:
        options, unlimited = self.options, replace(self.options, max_weights=None)
        for position, rows in enumerate(self.courses):
            examples = self.examples.on(rows)
            try:
                teacher = self.full_fit(examples, unlimited, self._trainer(position))
            except Interrupted as interruption:
                self.teacher = self.teacher or interruption.fit
                raise
            self.teacher = self.teacher or teacher
            if self.was_stopped or self._is_small(self.teacher.model):
                return
            examples = examples.without(teacher.model.summary["wild_rows"])
            effort = max(EFFORTS[options.effort].work, LEAST_EFFORT)
            trainer = self._trainer(position + 0.5)
            self.students.append(teach(examples, teacher.model, options, effort, trainer))

    def _trainer(self, start: float) -> Trainer:
        """A trainer for half of one course."""
        if (watch := self.watch) is None:
            return Trainer(self.options.n_jobs)

        def tell(step: Step) -> None:
            try:
                watch(step._replace(done=(start + step.done / 2) / len(self.courses)))
            except StopIteration:
                self.was_stopped = True
                raise

        return Trainer(self.options.n_jobs, tell)

    def _is_small(self, model: Model) -> bool:
        (member, *others), most = model.members, self.options.max_weights or 0
        return not (others or member.recalls_targets) and member.architecture.n_weights <= most

    def _conclude(self, teacher: Fit) -> Fit:
        if self._is_small(teacher.model):
            return teacher
        options, wild_rows = self.options, teacher.model.summary["wild_rows"]
        examples = self.examples.without(wild_rows)
        is_complete = len(self.students) == len(self.courses)
        if not self.students:
            final = teach(examples, teacher.model, options, HASTY, Trainer(options.n_jobs))
        else:
            final = self.students[0]
        splits, held_out = self._score(wild_rows)
        spread = None
        if held_out is not None and not options.classify:
            noise = learn_noise(local_encoder(examples), options, held_out, NOISE_WORK)
            spread = calibrate(examples, final.members, held_out, noise)
        n_teachers, n_weights = len(teacher.model.members), final.members[0].architecture.n_weights
        source = f"a committee of {n_teachers}" if n_teachers > 1 else "a larger one"
        stop = f"The work of effort '{options.effort}' is done."
        summary = Summary(
            candidates=[{**final.description, "networks": 1, "share": 1.0, "error": None}],
            explanation=(
                f"One network of {n_weights:,} weights: {in_words(final.description)}. It learned "
                f"the predictions of {source}, and was pruned to size."
            ),
            scores=[final.score],
            stop=stop if is_complete else "Interrupted.",
        )
        loss, splits = options.loss_function, splits or [Split(examples.rows)]
        fit = assemble(examples, loss, final.members, final, splits, held_out, spread, summary)
        return replace(fit, trained_on=self.courses[0])

    def _score(self, wild_rows: list[int]) -> tuple[list[Split], Scored | None]:
        """The folds that have their small network, and its predictions for them."""
        students = self.students if self.scores_the_model else self.students[1:]
        splits = self.splits[: len(students)]
        if self.examples.validation is None:
            held = (s.held and s.held.map(without_rows, wild_rows) for s in splits)
            splits = [replace(s, held=rows) for s, rows in zip(splits, held, strict=True)]
        shards = [split.scored for split in splits if split.scored]
        pairs = zip(students, shards, strict=True)
        predicted = [trained.members[0].predict(rows.table) for trained, rows in pairs]
        return splits, Scored(join(shards), np.concatenate(predicted)) if shards else None


def _splits(examples: Examples, options: Options) -> list[Split]:
    n_rows = examples.n_rows
    share = options.validation_fraction or min(max(MOST_SCORED / n_rows, 0.05), 0.2)
    if examples.validation is not None:
        return [examples.split(0, share)]
    if n_rows < 5 or (options.solver != "auto" and options.early_stopping is False):
        return []
    count = min(ceil(FEWEST_SCORED / (share * n_rows)), 5, int(1 / share), examples.folds.n_keys)
    return [examples.split(fold, share) for fold in range(count if examples.time is None else 1)]
