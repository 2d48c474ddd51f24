"""One network in training."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.learners import costs
from talweg.learners.design import Design
from talweg.learners.evidence import Evidence
from talweg.learners.learner import Checkpoint, Job, Step, Trained, Unfinished, Watch
from talweg.model.derived import Derived
from talweg.model.model import blend
from talweg.network.objective import NetworkObjective
from talweg.network.rows import LocalRows, Rows, Shard
from talweg.network.sharing import SharedObjective
from talweg.network.start import starting_weights
from talweg.optimize.driver import Run
from talweg.optimize.objective import Vector
from talweg.optimize.stopping import Reason

EVIDENCE_ITERATIONS = 300
MOST_CHECKPOINTS = 32


class Trainee:
    """A design at work on a job."""

    def __init__(self, design: Design, job: Job) -> None:
        if design.method.stochastic and not isinstance(job.split.train, LocalRows):
            raise ValueError(
                f"Dask input needs a full-batch solver such as 'lm', not {design.method.name!r}."
            )
        rng, rows, held = np.random.default_rng(job.seed), job.split.train, job.split.held
        if design.derivation is not None:
            derived, shard = rows.add_up(design.derivation.fit)
            rows, design = LocalRows(shard), replace(design, derivation=None, derived=derived)
        self.design, self.job, start = design, job, job.start
        if start is None:
            start = (
                design.sharing.start(rng)
                if design.sharing
                else starting_weights(design.architecture, rng)
            )
        by_evidence = design.alpha == "evidence"
        objective = self.objective(rows, 0.0 if by_evidence else design.alpha)
        self.evidence = Evidence(objective) if by_evidence else None
        stopping = design.stopping
        if by_evidence or not design.stops_early:
            stopping = replace(stopping, patience=2**62)
        if by_evidence and stopping.max_iter is None:
            stopping = replace(stopping, max_iter=EVIDENCE_ITERATIONS)
        self.checkpoints: list[Checkpoint] = []
        judged = job.judge is not None and design.stops_early and not by_evidence
        validate = None
        if held is not None and (judged or design.sharing):
            validate = self._judge
        elif held is not None:
            validate = self.objective(held).value
        revise = self.evidence.update if self.evidence else None
        self.run = Run(
            objective, design.method, start, stopping, validate=validate, revise=revise, rng=rng
        )

    def objective(self, rows: Rows, alpha: Any = 0.0) -> NetworkObjective:
        design, (link, formulas) = self.design, self.design.head
        n_read = design.architecture.features[:, 0].max(initial=0) + 1
        if design.derived is not None:
            rows = rows.map(_with_derived, design.derived, n_read)
        arguments = (
            formulas,
            rows.map(link.scale_targets),
            alpha,
            design.dtype,
            self.job.n_jobs,
            design.jitter,
        )
        if design.sharing is not None:
            return SharedObjective(design.sharing, *arguments)
        return NetworkObjective(design.architecture, *arguments)

    def train(self, watch: Watch | None = None) -> Trained:
        run = self.run
        run.callback = watch and (lambda _: watch(self._step()))
        try:
            run.advance()
        except KeyboardInterrupt:
            if run.n_iter:
                raise Unfinished(self.result()) from None
            raise
        finally:
            run.callback = run.validate = None  # They refer to this object, which holds the rows.
        return self.result()

    def result(self) -> Trained:
        design, run, split = self.design, self.run, self.job.split
        reason = run.stop.reason if run.stop else None
        watched = split.held is not None and not design.stops_early
        keeps_last = (watched or self.evidence is not None) and reason is not Reason.DIVERGED
        point = run.point if keeps_last else run.best
        members, rows = design.members(point.x), None if self.checkpoints else split.scored
        score = run.best_score if self.evidence is None else self.evidence.score
        return Trained(
            members,
            None if rows is None else blend(members, rows.table)[0],
            run.history.validation[-1] if keeps_last and run.history.validation else score,
            run.n_iter
            * costs.iteration(
                design.architecture, design.method, split.n_training_rows, design.sharing
            ),
            (run.n_iter if keeps_last else run.best_iteration) / max(run.max_iter, 1),
            design.describe(),
            run.history,
            self._why_it_ended(),
            run.point.x,
            reason in (Reason.DIVERGED, Reason.NOT_FINITE),
            self.checkpoints,
            design.members,
        )

    def _judge(self, x: Vector) -> float:
        run, judge, rows = self.run, self.job.judge, self.job.split.scored
        assert judge is not None and rows is not None
        scores = judge.part_scores(blend(self.design.members(x), rows.table)[0], rows)
        n_iter = len(run.history.validation)
        is_due = not n_iter or (run.max_iter - n_iter) % (1 + run.max_iter // MOST_CHECKPOINTS) == 0
        if is_due and self.design.stops_early:
            part = n_iter / max(run.max_iter, 1)
            self.checkpoints.append(Checkpoint(part, x.astype(self.design.dtype), scores))
        return float(scores.sum() / rows.size()[1])

    def _step(self) -> Step:
        run = self.run
        validation = run.history.validation[-1] if run.history.validation else None
        return Step(run.n_iter / run.max_iter, run.n_iter, run.point.value, validation)

    def _why_it_ended(self) -> str:
        if self.evidence is not None:
            return (
                f"Stopped after {self.run.n_iter} of at most {self.run.max_iter} iterations, with "
                f"{self.evidence.effective_weights:.1f} weights determined by the data."
            )
        return self.run.stop.message if self.run.stop else "Interrupted."


def _with_derived(shard: Shard, derived: Derived, n_read: int) -> Shard:
    """Rows that a derivation was fitted to have their columns already."""
    return shard if shard.table.shape[1] >= n_read else derived.extend_shard(shard)
