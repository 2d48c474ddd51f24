"""Training on one batch of rows at a time."""

from dataclasses import replace
from typing import Any

from talweg.auto.result import Fit, combine
from talweg.compiled.threads import parallel_map, single_threaded_blas
from talweg.data.examples import Examples, Split
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.plain import Plain, plain_design
from talweg.learners.trainee import Trainee
from talweg.model.model import Model
from talweg.optimize.minibatch.adam import Adam
from talweg.training.reading import read_examples


class Stream:
    """The state of the solver between the calls of `partial_fit`."""

    def __init__(self, options: Options) -> None:
        if options.alpha == "evidence" or options.class_weight == "balanced":
            raise ValueError(
                "alpha='evidence' and class_weight='balanced' need all rows at once: use fit."
            )
        self.options, self.trainees = options, list[Trainee]()

    def feed(self, X: Any, y: Any, model: Model | None, **rows: Any) -> Fit:
        """One more iteration for each network of the model, on these rows."""
        options = self.options
        seed = model.summary["seed"] if model else options.seed()
        examples = read_examples(X, y, options, seed, like=model.schema if model else None, **rows)
        for trainee in self.trainees:
            trainee.run.replace_objective(trainee.objective(examples.rows, trainee.design.alpha))
        self.trainees = self.trainees or self._start(examples, model)
        with single_threaded_blas():
            parallel_map(lambda trainee: trainee.run.advance(1), self.trainees, options.n_jobs)
        for trainee in self.trainees:
            if trainee.run.stop is None:  # the caller decides when to stop, so the last step stands
                trainee.run.best = trainee.run.point
        shares = [member.share for member in model.members] if model else [1.0]
        parts = [(t.result(), share) for t, share in zip(self.trainees, shares, strict=True)]
        return combine(
            examples, options.loss_function, Split(examples.rows), parts, "Trained by partial_fit."
        )

    def _start(self, examples: Examples, model: Model | None) -> list[Trainee]:
        options, trainees = self.options, []
        solver: Any = options.configure(Adam(1e-3) if options.solver == "auto" else options.solver)
        if solver.stochastic and solver.schedule is None:  # there is no known end to fall toward
            solver = replace(solver, schedule="constant")
        for position, like in enumerate(model.members if model else [None]):
            design, start = (
                plain_design(examples, options, solver, like),
                like.weights if like else None,
            )
            job = Job(
                Plain(design),
                Split(examples.rows),
                (examples.seed, position),
                0.0,
                start,
                options.n_jobs,
            )
            trainees.append(Trainee(design, job))
        return trainees
