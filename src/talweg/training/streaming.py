"""Training on one batch of rows at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.auto.result import Fit, combine
from talweg.cluster import is_distributed
from talweg.compiled.threads import parallel_map, single_threaded_blas
from talweg.data.examples import Examples, Split
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.plain import Plain, plain_design
from talweg.learners.trainee import Trainee
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.optimize.minibatch.adam import Adam
from talweg.training.growth import Growth, closed, opened
from talweg.training.reading import read_examples
from talweg.training.resuming import Marks, inheriting, released, row_marks
from talweg.training.stand_in import without_waves


class Stream:
    """The state of the solver between the calls of `partial_fit`."""

    def __init__(self, options: Options, marks: Marks | None = None) -> None:
        if options.alpha == "evidence" or options.class_weight == "balanced":
            raise ValueError(
                "alpha='evidence' and class_weight='balanced' need all rows at once: use fit."
            )
        self.options, self.loss, self.trainees = options, options.loss_function, list[Trainee]()
        self.growth: Growth | None = None
        self.marks = marks  # These mark the rows of an earlier `fit`.
        solver: Any = options.configure(Adam(1e-3) if options.solver == "auto" else options.solver)
        if solver.stochastic and solver.schedule is None:  # There is no known end to fall toward.
            solver = replace(solver, schedule="constant")
        self.solver = solver

    def feed(self, X: Any, y: Any, model: Model | None, **rows: Any) -> Fit:
        """One more iteration for each network of the model, on these rows."""
        model = model and without_waves(model)
        # A committee's networks each have their own encoding, so only a single network grows.
        grows = model is None or len(model.members) == 1
        if model is not None and self.options.max_weights is not None:
            self.options.check_weights(sum(m.architecture.n_weights for m in model.members))
            grows = False
        examples = self._read(X, y, model, grows and not is_distributed(X), rows)
        members: list[Member | None] = [None]
        if model is not None:
            for link in {m.link.logs.tobytes(): m.link for m in model.members}.values():
                self.loss.check(examples, link)
            members = [released(member, examples) for member in model.members]
        if grows:
            growth = self.growth or Growth(model, examples)
            members, self.growth = [growth.take_in(examples, members[0], self.loss)], growth
        self.trainees = [self._trainee(examples, k, like) for k, like in enumerate(members)]
        is_free = [not (like and like.recalls_targets) for like in members]
        is_new = all(is_free) or not self._has_old_rows(examples)
        counts = [int(is_new or free) for free in is_free]
        turns = list(zip(self.trainees, counts, strict=True))
        with single_threaded_blas():
            parallel_map(lambda turn: turn[0].run.advance(turn[1]), turns, self.options.n_jobs)
        for trainee in self.trainees:
            if trainee.run.stop is None:  # The caller decides when to stop, so this step stands.
                trainee.run.best = trainee.run.point
        shares = [member.share for member in model.members] if model else [1.0]
        parts = [(t.result(), share) for t, share in zip(self.trainees, shares, strict=True)]
        fit = combine(examples, self.loss, Split(examples.rows), parts, "Trained by partial_fit.")
        if model is None:  # A column that is empty so far may be filled later too.
            fit.model.summary["constant_columns"] = fit.model.summary["unused_columns"]
            return fit
        return inheriting(fit, model)

    def _has_old_rows(self, examples: Examples) -> bool:
        found = None if self.marks is None else row_marks(examples.rows)
        return found is not None and bool(np.isin(found, self.marks).any())  # type: ignore[arg-type]

    def _read(self, X: Any, y: Any, model: Model | None, grows: bool, rows: Any) -> Examples:
        if model is None:
            seed = self.options.seed()
            first = read_examples(X, y, self.options, seed, reviewed=True, fewest_rows=1, **rows)
            return closed(first, None)
        schema, seed = model.schema, model.summary["seed"]
        unused = {column.name for column in schema.columns if not column.used}
        constant = unused.intersection(model.summary.get("constant_columns", ()))
        like = opened(schema, constant, X) if grows else schema
        examples = read_examples(X, y, self.options, seed, like=like, **rows)
        return closed(examples, schema) if constant else examples

    def _trainee(self, examples: Examples, position: int, like: Member | None) -> Trainee:
        """The network's trainee, on the new rows. Its solver starts afresh only if it has grown."""
        last = self.trainees[position] if self.trainees else None
        if last is not None and like is not None:
            design, net = last.design, like.architecture
            if net.n_weights == design.architecture.n_weights:
                if net is not design.architecture or like.link is not design.head.link:
                    last.design = plain_design(examples, self.options, self.solver, like)
                last.run.replace_objective(last.objective(examples.rows, design.alpha))
                return last
        design = plain_design(examples, self.options, self.solver, like)
        if like is None and design.head.link.kind == "numbers":
            # One batch cannot show that the targets end at zero.
            link = replace(design.head.link, low=np.full(design.head.link.n_outputs, -np.inf))
            design = replace(design, head=design.head._replace(link=link))
        start, seed = like.weights if like else None, (examples.seed, position)
        job = Job(Plain(design), Split(examples.rows), seed, 0.0, start, self.options.n_jobs)
        trainee = Trainee(design, job)
        if last is not None:
            trainee.run.history, trainee.run.n_iter = last.run.history, last.run.n_iter
            trainee.run.replace_objective(trainee.run.objective)
        return trainee
