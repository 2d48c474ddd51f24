"""The learner that trains one given design, as a named solver does."""

from dataclasses import dataclass, replace

import numpy as np

from talweg.data.examples import Examples, Split
from talweg.learners.design import Design, Setup
from talweg.learners.encoding import Encoding, plain_features
from talweg.learners.learner import Job, Trained, Watch
from talweg.learners.options import Options
from talweg.learners.trainee import Trainee
from talweg.losses.loss import Head
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.optimize.method import Method

DEFAULT_ALPHA = 1e-4
HELD_OUT_SHARE = 0.1
FEWEST_TO_STOP_EARLY = 50  # rows
MOST_WEIGHTS_FOR_LM = 600


@dataclass(frozen=True)
class Plain:
    design: Design

    def cost(self, n_rows: int) -> float:
        """The arithmetic of one iteration. Its design, and not a job's work, says how many."""
        net, is_lm = self.design.architecture, self.design.method.name == "lm"
        if self.design.method.stochastic:  # its steps add to the gradients' arithmetic
            return 10 * n_rows * net.gradient_cost
        return n_rows * (net.gauss_newton_cost if is_lm else net.gradient_cost)

    def fit(self, job: Job, watch: Watch | None) -> Trained:
        return Trainee(self.design, job).train(watch)


def full_batch_solver(net: Architecture, options: Options) -> str:
    return "lm" if suits_gauss_newton(net, options) else "lbfgs"


def suits_gauss_newton(net: Architecture, options: Options) -> bool:
    small = net.n_weights**2 * net.n_outputs <= MOST_WEIGHTS_FOR_LM**2
    return small or options.alpha == "evidence"


def plain_design(
    examples: Examples, options: Options, solver: str | Method, like: Member | None = None
) -> Design:
    """A design from the options alone, or one that carries on with the network `like`."""
    method, loss = options.configure(solver), options.loss_function
    loss.check(examples, like.link if like else None)
    if like is None:
        setup = Setup(options, Encoding(plain_features(examples)), loss.head(examples))
        net = setup.network((20,) if method.name == "lm" else (100,), "tanh")
    else:
        net, head = like.architecture, Head(like.link, loss.formulas(examples, like.link))
        if like.weights.dtype == np.float64:
            options = replace(options, dtype="float64")
        setup = Setup(options, Encoding(net.features), head)
    options.check_weights(net.n_weights)
    alpha = DEFAULT_ALPHA if options.alpha is None else options.alpha
    design = setup.design(net, method, options.stopping(), alpha)
    return replace(design, derived=like.derived) if like else design


def plain_split(examples: Examples, options: Options) -> Split:
    """Hold rows out, unless the user turned early stopping off or they are too few."""
    wanted = options.early_stopping
    if wanted is None:
        wanted = examples.n_rows >= FEWEST_TO_STOP_EARLY or options.validation_fraction is not None
    if not wanted and examples.validation is None:
        return Split(examples.rows)
    share = options.validation_fraction or min(0.2, max(HELD_OUT_SHARE, 30 / examples.n_rows))
    return examples.split(0, share)
