"""One network in training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from talweg.cluster.backends import has_process_backend, train_on_backend
from talweg.compiled.threads import parallel_map
from talweg.data.examples import Split
from talweg.learners.design import Design, scale_targets
from talweg.learners.evidence import Evidence
from talweg.model.member import Member
from talweg.network.objective import NetworkObjective
from talweg.network.rows import LocalRows, Rows
from talweg.network.start import starting_weights
from talweg.optimize.driver import Run
from talweg.optimize.objective import Vector
from talweg.optimize.stopping import Reason
from talweg.training.options import Options

EVIDENCE_ITERATIONS = 300
SMALL_STEP = 1e6  # multiply-adds: below this the interpreter's share is most of a step


class Trainee:
    """A design at work on a split. Held-out rows stop it early, unless the options say not to."""

    def __init__(
        self,
        design: Design,
        split: Split,
        options: Options,
        seed: Sequence[int],
        start: Vector | None = None,
    ) -> None:
        if design.method.stochastic and not isinstance(split.train, LocalRows):
            raise ValueError(
                f"Dask input needs a full-batch solver such as 'lm', not {design.method.name!r}."
            )
        self.design, self.split, self.options = design, split, options
        rng = np.random.default_rng(seed)
        start = starting_weights(design.architecture, rng) if start is None else start
        by_evidence = design.alpha == "evidence"
        objective = self.objective(split.train, 0.0 if by_evidence else design.alpha)
        self.n_rows = objective.n_terms
        self.evidence = Evidence(objective) if by_evidence else None
        self.validate = None if split.held is None else self.objective(split.held).value
        stopping = design.stopping
        if by_evidence or options.early_stopping is False:
            stopping = replace(stopping, patience=2**62)
        if by_evidence and stopping.max_iter is None:
            stopping = replace(stopping, max_iter=EVIDENCE_ITERATIONS)
        revise = self.evidence.update if self.evidence else None
        self.run = Run(
            objective,
            design.method,
            start,
            stopping,
            validate=self.validate,
            revise=revise,
            rng=rng,
        )

    def objective(self, rows: Rows, alpha: Any = 0.0) -> NetworkObjective:
        design, options = self.design, self.options
        if not options.classify:
            rows = rows.map(scale_targets, design.scaling, design.log)
        return NetworkObjective(
            design.architecture, rows, alpha, options.dtype, options.n_jobs, design.noise
        )

    def train(self) -> "Trainee":
        self.run.advance()
        return self

    @property
    def _keeps_last(self) -> bool:
        """Whether held-out rows only watch, so that their best point is not the one to keep."""
        watching = self.validate is not None and self.options.early_stopping is False
        diverged = self.run.stop is not None and self.run.stop.reason is Reason.DIVERGED
        return (watching or self.evidence is not None) and not diverged

    @property
    def kept_iteration(self) -> int:
        return self.run.n_iter if self._keeps_last else self.run.best_iteration

    @property
    def score(self) -> float:
        """The loss of `member` on held-out rows, or else on the training rows."""
        if self.validate is not None and self._keeps_last and self.run.history.validation:
            return self.run.history.validation[-1]
        return self.run.best_score if self.evidence is None else self.evidence.score

    @property
    def stop_message(self) -> str:
        if self.evidence is not None:
            return (
                f"Stopped after {self.run.n_iter} of at most {self.run.max_iter} iterations, with "
                f"{self.evidence.effective_weights:.1f} weights determined by the data."
            )
        return self.run.stop.message if self.run.stop else "Interrupted."

    @property
    def step_cost(self) -> float:
        """About the multiply-adds of an iteration."""
        net, per_row = self.design.architecture, 3 * self.design.architecture.row_cost
        if self.design.method.name == "lm":
            per_row += net.n_outputs * net.n_weights**2 // 2
        return per_row * self.n_rows

    def member(self) -> Member:
        point = self.run.point if self._keeps_last else self.run.best
        return self.design.member(point.x.astype(self.options.dtype))


def train_all(
    trainees: list[Trainee], n_jobs: int | None, progress: Callable[[float], None] | None = None
) -> None:
    """Train to the end: on threads, or on the backend of an enclosing `joblib.parallel_config`.

    `progress` gets the share of the work that is done.
    """
    local = all(isinstance(trainee.split.train, LocalRows) for trainee in trainees)
    if len(trainees) > 1 and local and has_process_backend():
        train_on_backend(trainees, n_jobs, progress)
        return
    done = [0.0] * len(trainees)

    def train(position: int) -> None:
        trainee = trainees[position]
        if progress is None:
            trainee.train()
            return

        def report(run: Run) -> None:
            done[position] = run.n_iter / run.max_iter
            progress(sum(done) / len(done))

        trainee.run.callback = report
        try:
            trainee.train()
        finally:
            trainee.run.callback = None
        done[position] = 1.0

    # Threads that mostly run Python only wait for each other.
    worthwhile = any(t.step_cost > SMALL_STEP or t.design.method.stochastic for t in trainees)
    parallel_map(train, range(len(trainees)), n_jobs if worthwhile else 1)
