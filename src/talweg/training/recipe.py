"""solver="auto"."""

from talweg.network.architecture import Architecture
from talweg.training.examples import Examples
from talweg.training.options import Options
from talweg.training.plain import fit_plain, plain_design
from talweg.training.result import Fit, Progress

MOST_WEIGHTS_FOR_LM = 600


def full_batch_solver(net: Architecture, options: Options) -> str:
    small = net.n_weights**2 * net.n_outputs <= MOST_WEIGHTS_FOR_LM**2
    return "lm" if small or options.alpha == "evidence" else "lbfgs"


def fit_automatically(examples: Examples, options: Options, progress: Progress | None) -> Fit:
    solver = full_batch_solver(plain_design(examples, options, "lm").architecture, options)
    return fit_plain(examples, options, solver, None, progress)
