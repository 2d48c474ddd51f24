"""A warm start: every network of a model goes on, and is scored only on rows that are new to it."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.auto.budget import total_work
from talweg.auto.calibration import calibrate, constant_noise
from talweg.auto.result import Fit, assemble, run_to_end, to_members
from talweg.data.examples import Examples
from talweg.learners import costs
from talweg.learners.design import Design
from talweg.learners.learner import Job, Trained
from talweg.learners.options import EFFORTS, Options
from talweg.learners.plain import (
    Plain,
    full_batch_solver,
    plain_design,
    plain_split,
    suits_gauss_newton,
)
from talweg.learners.trainer import Trainer
from talweg.losses.loss import Scored
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.model.spread import Spread
from talweg.model.summary import Summary, in_words
from talweg.network.rows import LocalRows, Rows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.training.resuming import Marks, Start, inheriting, new_rows, released

FEWEST_NEW_ROWS = 10  # An error is worth printing only if so many held-out rows are new.
COMMITTEE_WORK = 0.5  # A committee goes on for this share of the work of a fresh fit.
CHECKPOINTS, BATCH, RATE = 8, 128, 0.005
# One network of a committee gets so many full-batch iterations, at least and at most.
ITERATIONS = 3, 100


class WarmStart:
    def __init__(
        self, examples: Examples, options: Options, trainer: Trainer, start: Start
    ) -> None:
        self.options, self.trainer, self.earlier = options, trainer, start.model
        members = start.model.members
        _check_networks(members, options)
        options.check_weights(sum(member.architecture.n_weights for member in members))
        self.examples, self.members = examples, [released(each, examples) for each in members]
        self.split, self.is_new = plain_split(examples, options), examples.validation is not None
        self.is_known = False  # whether the model has met every row before
        if not self.is_new and self.split.held is not None and start.marks is not None:
            self._hold_out_new_rows(self.split.held, start.marks)
        fresh_rows = None
        if any(member.recalls_targets for member in members):
            fresh_rows = new_rows(self.split.train, start.marks)
        self.jobs = []
        for position, member in enumerate(self.members):
            design, split = self._design(member), self.split
            if member.recalls_targets and fresh_rows is not None:
                split = replace(split, train=fresh_rows)
            elif member.recalls_targets:
                design = replace(design, stopping=replace(design.stopping, max_iter=0))
            seed = examples.seed, position
            self.jobs.append(Job(Plain(design), split, seed, start=member.weights))
        if len(members) == 1:
            fresh = range(1, options.restarts or 1)
            self.jobs += [self.jobs[0]._replace(seed=(examples.seed, i), start=None) for i in fresh]

    def fit(self) -> Fit:
        return run_to_end(self.trainer, lambda: self.trainer.run(self.jobs), self._conclude)

    def _hold_out_new_rows(self, held: Rows, marks: Marks) -> None:
        """If there are too few, the usual rows still stop the training, but are not scored."""
        if not isinstance(held, LocalRows):
            return
        if (new := new_rows(held, marks)) is None:
            self.is_known = new_rows(self.examples.rows, marks) is None
        elif new.add_up(Shard.size)[0] >= min(FEWEST_NEW_ROWS, len(held.part.index)):
            self.split, self.is_new = replace(self.split, held=new), True

    def _design(self, member: Member) -> Design:
        examples, options, net = self.examples, self.options, member.architecture
        solver: Any = options.solver
        if solver == "auto":
            solver = full_batch_solver(net, options)
        if len(self.members) == 1 or options.max_iter is not None:
            return plain_design(examples, options, solver, member)
        # The networks of a committee share a budget, however many they are.
        n_rows, work = self.split.n_training_rows, COMMITTEE_WORK / len(self.members)
        work *= total_work(EFFORTS[options.effort], examples.n_rows, net)
        is_large = options.solver == "auto" and not suits_gauss_newton(net, options)
        if is_large and isinstance(examples.rows, LocalRows):
            size = min(BATCH, n_rows)
            steps = max(round(work / (CHECKPOINTS * costs.soap_step(net, size))), 1)
            solver = SOAP(RATE, batch_size=size, schedule="linear", steps_per_iteration=steps)
            brief = replace(options, max_iter=CHECKPOINTS)
        else:
            count = work / costs.iteration(net, options.configure(solver), n_rows)
            brief = replace(options, max_iter=int(np.clip(count, *ITERATIONS)))
        return plain_design(examples, brief, solver, member)

    def _conclude(self, interrupted: bool) -> Fit:
        examples, earlier, results = self.examples, self.earlier, self.trainer.finished
        scores = [trained.score for _, trained in results]
        if len(self.members) == 1:
            leader = results[int(np.argmin(scores))][1]
            members, subject = leader.members, f"One network: {in_words(leader.description)}"
        else:
            leader, scores = results[0][1], []
            members, subject = self._committee(results), f"A committee of {len(self.members)}"
        held_out, spread, note = None, None, ""
        if self.is_new and (rows := self.split.scored) is not None:
            held_out = Scored(rows, blend(members, rows.table)[0])
            spread = self._calibrate(members, held_out)
        keeps_error = self.is_known and self.options.early_stopping is not False
        if keeps_error:
            note = " It had trained on all these rows, so the held-out error is the earlier fit's."
        elif held_out is None and self.split.held is not None:
            note = " It may have trained on these rows before, so none are scored."
        summary = Summary(
            candidates=[{**leader.description, "networks": 1, "share": 1.0, "error": None}],
            explanation=f"{subject}, trained further from a warm start.{note}",
            scores=scores,
            stop="Interrupted." if interrupted else leader.stop,
        )
        loss, splits = self.options.loss_function, [self.split]
        fit = assemble(examples, loss, members, leader, splits, held_out, spread, summary)
        if keeps_error:
            fit.model.summary["held_out"] = earlier.summary["held_out"]
        return inheriting(replace(fit, trained_on=self.split.train), earlier)

    def _committee(self, results: list[tuple[Job, Trained]]) -> list[Member]:
        """A network that Ctrl-C kept from its turn stays as it was."""
        members = list(self.members)
        for job, trained in results:
            position = job.seed[1]
            (members[position],) = to_members([(trained, members[position].share)])
        return members

    def _calibrate(self, members: list[Member], held_out: Scored) -> Spread | None:
        """The earlier model's noise network, if it has one, still says where errors are larger."""
        if self.options.classify:
            return None
        table, spread = held_out.rows.table, self.earlier.spread
        noise = constant_noise(held_out)
        if spread is not None and spread.noise.architecture.hidden:
            noise = spread.noise, spread.noise.predict(np.hstack([table, held_out.predicted]))
        disagreement = blend(members, table, with_variance=True)[1]
        return calibrate(self.examples, members, held_out, noise, disagreement)


def _check_networks(members: list[Member], options: Options) -> None:
    for net in (member.architecture for member in members):
        is_same = options.hidden in (None, net.hidden)
        if not (is_same and options.activation in (None, net.activation)):
            raise ValueError(
                f"A warm start must keep the network's {net.hidden} {net.activation} units."
            )
