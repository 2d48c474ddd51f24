"""A small network or a linear model, trained by Levenberg-Marquardt with the evidence rule."""

from dataclasses import dataclass, replace
from math import inf

from talweg.learners.costs import lm_iteration
from talweg.learners.design import Setup
from talweg.learners.learner import Job, Trained, Watch
from talweg.learners.trainee import Trainee
from talweg.optimize.methods.levenberg import LevenbergMarquardt

FEWEST_ITERATIONS = 15
LINEAR_ITERATIONS = 25  # enough for the evidence to settle


@dataclass(frozen=True)
class FullBatch:
    setup: Setup
    hidden: tuple[int, ...] = ()
    activation: str = "identity"

    def cost(self, n_rows: int) -> float:
        options = self.setup.options
        if not self.hidden and (options.hidden is not None or options.activation is not None):
            return inf
        if options.alpha == "evidence":  # no other learner can take its place
            return 0.0
        if options.method_settings():
            return inf
        return FEWEST_ITERATIONS * lm_iteration(
            self.setup.network(self.hidden, self.activation), n_rows
        )

    def fit(self, job: Job, watch: Watch | None) -> Trained:
        setup, options = self.setup, self.setup.options
        net = setup.network(self.hidden, self.activation)
        count = max(int(job.work / lm_iteration(net, job.split.n_training_rows)), FEWEST_ITERATIONS)
        count = setup.at_most(count if net.hidden else LINEAR_ITERATIONS)
        stopping = replace(options.stopping(), max_iter=count)
        alpha = "evidence" if options.alpha is None else options.alpha
        return Trainee(setup.design(net, LevenbergMarquardt(), stopping, alpha), job).train(watch)
